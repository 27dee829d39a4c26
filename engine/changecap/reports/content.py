"""What a report holds, whatever its format: changes with their zones and permits, in sites."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from changecap.errors import RasterError, ResultError
from changecap.imagery.source import Source
from changecap.reports.changes import GROUND, Change, read_changes, select
from changecap.reports.options import ReportOptions
from changecap.reports.parcels import register
from changecap.reports.parcels.permits import match_permits
from changecap.reports.parcels.records import Facts, Permits
from changecap.reports.parcels.zones import Zones, assign, read_zones
from changecap.reports.sites import Site, locate, order, stored_sites, zone_sites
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
        return self.zones.noun if self.zones and self.options.per_zone else "site"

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
        dates[0] = self.options.before_date or dates[0]
        dates[-1] = self.options.after_date or dates[-1]
        return dates

    @property
    def is_series(self) -> bool:
        return len(self.dates) > 2

    @property
    def date_labels(self) -> list[str]:
        if self.is_series:
            return [date or f"Date {number}" for number, date in enumerate(self.dates, 1)]
        return [f"Before {self.dates[0]}".strip(), f"After {self.dates[1]}".strip()]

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

    @property
    def warnings(self) -> list[str]:
        return [*self.result.run["warnings"], *self.cautions]

    @property
    def terms(self) -> str:
        return " ".join(dict.fromkeys(model["terms"] for model in self.result.run["models"]))

    def open_source(self, date: int) -> Source | None:
        """None, with a caution, where the imagery is gone or is no longer what the run read."""
        given = {0: self.options.before, len(self.dates) - 1: self.options.after}.get(date)
        try:
            source = self.result.open_source(date, given)
        except RasterError as error:
            if given:
                raise
            label = self.date_labels[date]
            self.cautions.append(f"This report has no pictures of “{label}”. {error}")
            return None
        if source.stale:
            self.cautions.append(source.stale)
        return source


def gather(result: Result, options: ReportOptions) -> Report:
    """The changes with their zones, permits and register entries, not yet grouped."""
    if result.run["task"] == "describe":
        raise ResultError(
            f"{result.path} describes one date. Report on a result of `changecap caption`."
        )
    report, grid = Report(result, options, read_changes(result)), result.grid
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
            f"No footprint lies in any of the {report.zones.noun}s. Check their CRS."
        )
    return report


def build_report(result: Result, options: ReportOptions) -> Report:
    report = gather(result, options)
    by_zone = zone_sites(report.changes, report.zones.are_parcels) if report.zones else []
    if options.per_zone:
        outside = [c for c in report.changes if not c.zone and not c.is_overhang]
        groups = [by_zone, stored_sites(outside)]
    else:
        groups = [stored_sites(report.changes)]
    for group in groups:
        order(group, options.sort)
        report.sites += group
    for number, site in enumerate(report.sites, 1):
        site.number = number
    locate(report.sites, result.grid)
    report.changed_zones = sorted(by_zone, key=lambda site: (site.doubtful, -site.area_m2))
    return report
