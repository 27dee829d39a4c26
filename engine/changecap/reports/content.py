"""What a report holds, whatever its format: changes with their zones and permits, in sites."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property

from changecap.errors import InputError, RasterError, ResultError
from changecap.imagery.source import Source
from changecap.options import flag_of
from changecap.reports import land
from changecap.reports.changes import GROUND, Change, Covers, in_zones, read_changes, select
from changecap.reports.options import ReportOptions
from changecap.reports.parcels import register
from changecap.reports.parcels.permits import match_permits
from changecap.reports.parcels.records import Facts, Permits, Zone
from changecap.reports.parcels.zones import Zones, assign, read_zones
from changecap.reports.sites import Site, locate, order, outline_sites, stored_sites, zone_sites
from changecap.reports.wording import REGISTER_STRUCTURES, STRUCTURES, for_readers
from changecap.resultfile.cover_words import classes_of
from changecap.resultfile.summaries import counted
from changecap.resultfile.units import UNITS, Units
from changecap.results.reading import Result


@dataclass
class Report:
    result: Result
    options: ReportOptions
    found: list[Change] = field(default_factory=list)  # whatever the reviews and filters say
    changes: list[Change] = field(default_factory=list)  # those reported
    left_out: Counter[str] = field(default_factory=Counter)
    zones: Zones | None = None
    permits: Permits | None = None
    sites: list[Site] = field(default_factory=list)  # a card and a row each
    entries: list[Site] = field(default_factory=list)  # of the plain list
    changed_zones: list[Site] = field(default_factory=list)  # the largest change first
    cautions: list[str] = field(default_factory=list)  # for the reader
    notes: list[str] = field(default_factory=list)  # on the input files, for whoever wrote it
    input_facts: Facts = field(default_factory=list)  # how permits, zones and register were read

    @property
    def units(self) -> Units:
        return UNITS[self.options.units]

    @property
    def paper(self) -> str:
        return self.options.paper or ("letter" if self.options.units == "us" else "a4")

    @property
    def noun(self) -> str:
        """What each card stands for."""
        if self.zones and self.options.per_zone:
            return self.zones.noun
        return "building" if self.is_reconciled else "site"

    @property
    def is_reconciled(self) -> bool:
        """A register then stands for the first date."""
        return bool(self.result.run["task"] == "reconcile")

    @property
    def phrases(self) -> dict[str, str]:
        return REGISTER_STRUCTURES if self.is_reconciled else STRUCTURES

    @property
    def has_parcels(self) -> bool:
        return bool(self.zones and self.zones.are_parcels)

    @property
    def cards(self) -> list[Site]:
        return self.sites[: self.options.max_cards]

    @property
    def cards_note(self) -> str:
        more = len(self.sites) - len(self.cards)
        left_out = f"{counted(more, self.noun)} left out of the cards; the CSV and XLSX list all."
        return left_out if more else ""

    @cached_property
    def buildings(self) -> list[Change]:
        return [change for change in self.changes if change.is_building]

    @cached_property
    def ground(self) -> list[Change]:
        return [change for change in self.changes if change.kind == GROUND]

    @cached_property
    def dates(self) -> list[str]:
        """Of each image, in order; "" where it is unknown."""
        dates = [
            source.get("label") or source["date"] or "" for source in self.result.run["sources"]
        ]
        if self.is_reconciled:
            dates.insert(0, "")
        dates[0] = self.options.before_date or dates[0]
        dates[-1] = self.options.after_date or dates[-1]
        return dates

    @property
    def source_names(self) -> list[str]:
        run = self.result.run
        names = [source["name"] for source in run["sources"]]
        return [run["settings"]["register"]["name"], *names] if self.is_reconciled else names

    @property
    def is_series(self) -> bool:
        return len(self.dates) > 2

    @property
    def date_labels(self) -> list[str]:
        if self.is_series:
            return [date or f"Date {number}" for number, date in enumerate(self.dates, 1)]
        words = ("Register", "Image") if self.is_reconciled else ("Before", "After")
        return [f"{word} {date}".strip() for word, date in zip(words, self.dates, strict=True)]

    @cached_property
    def classes(self) -> set[str]:
        """Of land cover: those that the model or a reviewer gave to any change."""
        rows = (change.row for change in self.found)
        return {c for row in rows for c in (row.get("cover_before"), row.get("cover_after")) if c}

    @property
    def has_cover(self) -> bool:
        return bool(self.classes) and not self.is_reconciled

    @property
    def has_land(self) -> bool:
        """Whether it has from-and-to tables."""
        outlined = bool(self.buildings or self.ground)
        return self.has_cover and outlined and not self.options.buildings_only

    @property
    def filters_cover(self) -> bool:
        return bool(self.options.cover_before or self.options.cover_after)

    @property
    def land_unit(self) -> str:
        return "acres" if self.options.units == "us" else "hectares"

    @property
    def balances(self) -> dict[str, tuple[str, ...]]:
        """What net gain or loss is given for, as far as the model has the classes."""
        known = {*classes_of(self.result.run), *self.classes}
        return {name: own for name, own in land.BALANCES.items() if known.intersection(own)}

    @property
    def nets_more(self) -> bool:
        """Whether net figures count change that is not listed: they need gains and losses alike."""
        return self.filters_cover or self.options.hide_known

    @cached_property
    def netted(self) -> list[Change]:
        changes = self.changes
        if self.nets_more:
            options = replace(self.options, cover_before=[], cover_after=[], hide_known=False)
            changes = select(self.found, options)[0]
        return [change for change in changes if change.persists is not False]

    @cached_property
    def zone_flows(self) -> dict[Zone | None, dict[Covers, float]]:
        return {zone: land.flows(own) for zone, own in in_zones(self.netted).items()}

    @cached_property
    def tile_m2(self) -> dict[int, float]:
        """The area of each tile's outlines, but for the rejected ones."""
        sums: dict[int, float] = defaultdict(float)
        for change in self.found:
            if not change.is_rejected:
                sums[change.row["tile_id"]] += change.area_m2
        return sums

    @cached_property
    def site_of(self) -> dict[Change, Site]:
        return {change: site for site in self.sites for change in site.changes}

    def zones_of(self, site: Site) -> list[Zone]:
        """Its ground counts too in wards, though not on its neighbours' parcels."""
        if self.has_parcels:
            return site.zones
        return [zone for zone in in_zones(sorted(site.changes, key=lambda c: -c.area_m2)) if zone]

    def listed_as(self, site: Site) -> Site:
        """The numbered site that holds a zone's largest change."""
        return self.site_of[max(site.leading, key=lambda change: change.area_m2)]

    def link_to(self, site: Site) -> str:
        """Its card, or "" where that is left out."""
        number = self.listed_as(site).number
        return f"#site-{number}" if number <= self.options.max_cards else ""

    @property
    def warnings(self) -> list[str]:
        return [for_readers(text) for text in (*self.result.run["warnings"], *self.cautions)]

    @property
    def terms(self) -> str:
        return " ".join(dict.fromkeys(model["terms"] for model in self.result.run["models"]))

    def open_source(self, date: int) -> Source | None:
        """None, with a caution, where the imagery is gone or is no longer what the run read."""
        given = {0: self.options.before, len(self.dates) - 1: self.options.after}.get(date)
        if self.is_reconciled and date == 0:
            return None
        try:
            source = self.result.open_source(-1 if self.is_reconciled else date, given)
        except RasterError as error:
            if given:
                raise
            label = self.date_labels[date]
            self.cautions.append(f"This report has no pictures of “{label}”. {error}")
            return None
        if source.stale:
            self.cautions.append(source.stale)
        return source


def _check_cover_filters(report: Report) -> None:
    if report.filters_cover and not report.classes and any(c.area_m2 for c in report.found):
        raise InputError(
            f"{report.result.path.name} has no land cover to filter by, since its model maps none. "
            "Run it again with a model that does, or leave out --cover-before and --cover-after."
        )
    known = dict.fromkeys([*classes_of(report.result.run), *sorted(report.classes)])
    for name in ("cover_before", "cover_after"):
        if unknown := [cover for cover in getattr(report.options, name) if cover not in known]:
            raise InputError(
                f"{flag_of(name)} {unknown[0]} is no class of this result. "
                f"Choose from: {', '.join(known)}."
            )


def gather(result: Result, options: ReportOptions) -> Report:
    """The changes with their zones, permits and register entries, not yet grouped."""
    if result.run["task"] == "describe":
        raise ResultError(
            f"{result.path} describes one date. Report on a result of `changecap caption`, "
            "or compare the image with a building register by `changecap reconcile`."
        )
    report, grid = Report(result, options, read_changes(result)), result.grid
    _check_cover_filters(report)
    if result.run["partial"]:
        report.cautions.append("The run was stopped early, so part of the area was not examined.")
    if options.zones:
        report.zones = read_zones(options.zones, grid, options)
        report.found = assign(report.found, report.zones, grid)
        report.notes += report.zones.warnings
        report.input_facts += report.zones.facts
    standing = [change for change in report.found if not change.is_rejected]
    if options.known:
        report.permits = match_permits(
            standing, options.known, report.zones, grid, options, report.dates
        )
        report.notes += report.permits.warnings
        report.input_facts = report.permits.facts + report.input_facts
    if options.register:
        facts, warnings = register.compare(standing, options.register, grid, options)
        report.input_facts += facts
        report.notes += warnings
    report.changes, report.left_out = select(report.found, options)
    if report.zones and report.buildings and not any(c.zone for c in report.buildings):
        report.cautions.append(
            f"No building lies in any of the {report.zones.noun}s. Check their CRS."
        )
    return report


def _ungrouped(report: Report, changes: list[Change]) -> list[Site]:
    """A register's keeper acts on single buildings, and in a town all of them would be one site."""
    if report.is_reconciled:
        return outline_sites([change for change in changes if not change.is_overhang])
    return stored_sites(changes)


def _in_order(groups: list[list[Site]], report: Report) -> list[Site]:
    for group in groups:
        order(group, report.options.sort)
    sites = [site for group in groups for site in group]
    locate(sites, report.result.grid)
    return sites


def build_report(result: Result, options: ReportOptions) -> Report:
    report = gather(result, options)
    by_zone = zone_sites(report.changes, report.has_parcels)
    if options.per_zone or report.has_parcels:
        outside = [c for c in report.changes if not c.zone and not c.is_overhang]
        report.entries = _in_order([by_zone, _ungrouped(report, outside)], report)
    if options.per_zone:
        report.sites = report.entries
    else:
        report.sites = _in_order([_ungrouped(report, report.changes)], report)
    report.entries = report.entries or report.sites
    for number, site in enumerate(report.sites, 1):
        site.number = number
    report.changed_zones = sorted(by_zone, key=lambda site: (site.doubtful, -site.area_m2))
    return report
