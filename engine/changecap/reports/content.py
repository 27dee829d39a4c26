"""What a report says, whatever its format: the reviews and filters applied, summed and sorted."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from changecap.errors import ResultError
from changecap.imagery.projection import crs_name
from changecap.reports.options import ReportOptions
from changecap.reports.sites import Site, is_reviewed, sites_of_tiles, sites_of_zones
from changecap.reports.zones import Zone, mark_known, sum_by_zone
from changecap.results.reading import Result, Row
from changecap.results.schema import ACCEPTED, CHANGED, KINDS, MISSED, REJECTED

Facts = list[tuple[str, str]]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _square_km(m2: float) -> str:
    return f"{m2 / 1e6:,.2f} km²" if m2 >= 1e5 else f"{m2 / 1e4:,.1f} ha"


def _natural(text: str) -> list[Any]:
    return [
        int(part) if index % 2 else part
        for index, part in enumerate(re.split(r"(\d+)", text.lower()))
    ]


@dataclass
class Report:
    result: Result
    options: ReportOptions
    sites: list[Site] = field(default_factory=list)
    zones: list[Zone] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    notices: list[str] = field(default_factory=list)

    @property
    def cards(self) -> list[Site]:
        return self.sites[: self.options.max_cards]

    @property
    def footprints(self) -> list[Row]:
        return [row | {"site": site.number} for site in self.sites for row in site.footprints]

    @property
    def changed_zones(self) -> list[Row]:
        rows = [row for zone in self.zones if (row := zone.row())["changed_m2"]]
        return sorted(rows, key=lambda row: -row["changed_m2"])

    @property
    def dates(self) -> list[str]:
        given = (self.options.before_date, self.options.after_date)
        return [
            date or source["date"] or ""
            for date, source in zip(given, self.result.run["sources"], strict=True)
        ]

    @property
    def subtitle(self) -> str:
        names = [source["name"] for source in self.result.run["sources"]]
        before, after = (date or name for date, name in zip(self.dates, names, strict=True))
        return " · ".join(filter(None, (f"{before} to {after}", self.options.author)))

    @property
    def headline(self) -> str:
        if not self.sites:
            return (
                "No change is left after the reviews and filters."
                if self.left_out
                else "No change was found."
            )
        area = sum(site.area_m2() for site in self.sites) / 1e4
        return (
            f"Change at {counted(len(self.sites), 'site')}, with "
            f"{counted(len(self.footprints), 'building footprint')} on {area:,.2f} ha."
        )

    @property
    def cards_note(self) -> str:
        more = len(self.sites) - len(self.cards)
        return (
            f"{counted(more, 'site')} left out of the cards; the CSV and XLSX list all."
            if more
            else ""
        )

    def summary(self) -> Facts:
        (sums,) = self.result.query(
            "SELECT total(valid_m2) AS m2, total(status <> 'skipped') AS examined, "
            "total(status = 'skipped') AS skipped, total(status = 'changed') AS changed, "
            "total(status = 'changed' AND lower(trim(review)) = 'accepted') AS accepted, "
            "total(status = 'changed' AND lower(trim(review)) = 'rejected') AS rejected, "
            "total(lower(trim(review)) = 'missed') AS missed FROM tiles"
        )
        n = {name: int(value) for name, value in sums.items()}
        tile_m2 = (
            self.result.grid.tile_size * self.result.grid.pixel_m / self.result.grid.pixel
        ) ** 2
        listed = len({tile["tile_id"] for site in self.sites for tile in site.tiles})
        facts = [
            ("Area examined", f"{_square_km(sums['m2'])} in {counted(n['examined'], 'tile')}"),
            (
                "Area skipped",
                f"{_square_km(n['skipped'] * tile_m2)} in {counted(n['skipped'], 'tile')}",
            ),
            ("Changed tiles", f"{n['changed']:,} found, {listed:,} in this report"),
        ]
        footprints = self.footprints
        for kind in KINDS:
            areas = [row["area_m2"] for row in footprints if row["kind"] == kind]
            facts.append(
                (
                    kind.capitalize(),
                    f"{counted(len(areas), 'footprint')}, {sum(areas) / 1e4:,.2f} ha",
                )
            )
        progress = (
            f"{n['accepted'] + n['rejected']:,} of {n['changed']:,} changed tiles: "
            f"{n['accepted']:,} "
            f"accepted, {n['rejected']:,} rejected; {n['missed']:,} missed by the model"
        )
        facts.append(("Reviewed", progress))
        if self.options.known and not self.options.hide_known:
            facts.append(
                ("Already known", counted(sum(row["known"] for row in footprints), "footprint"))
            )
        if self.left_out:
            facts.append(
                ("Left out", "; ".join(f"{why}: {count:,}" for why, count in self.left_out.items()))
            )
        return facts

    def method(self) -> Facts:
        run, grid = self.result.run, self.result.grid
        facts = []
        for label, source, date in zip(
            ("Before", "After"), run["sources"], self.dates, strict=True
        ):
            reading = (
                f"bands {', '.join(map(str, source['bands']))}; stretch: {source['stretch_reason']}"
            )
            facts.append(
                (label, f"{source['name']}, {date or 'undated'}; {source['crs']}; {reading}")
            )
        facts.append(
            ("Grid", f"Tiles of 256 × 256 pixels of {grid.pixel_m:.3g} m; {crs_name(grid.crs)}")
        )
        for model in run["models"]:
            text = f"{model['name']} ({model['hash'][:12]}). {model['terms']}"
            facts.append((f"{model['kind'].capitalize()} model", text))
        settings = run["settings"]
        return [
            *facts,
            (
                "Settings",
                f"A tile is changed from a score of {settings['threshold']:g}. Footprints under "
                f"{settings['min_area']:g} m² are dropped. Scene captions: {settings['scenes']}.",
            ),
            ("Run", f"{run['created'][:10]}, ChangeCap {run['changecap_version']}"),
            (
                "Reading it",
                "Footprints outline buildings only. Scene captions, and change captions marked "
                "machine-written, come from a model and can be wrong.",
            ),
        ]

    def warning_facts(self) -> Facts:
        return [("Warnings", "\n".join(self.warnings) or "none")]

    def zone_table(self) -> list[list[str]]:
        """A heading row, then each zone with change."""
        heading = [
            "Zone",
            "Footprints",
            *(f"{kind.capitalize()}, m²" for kind in KINDS),
            "Of the zone",
        ]
        return [heading] + [
            [row["zone_id"], f"{row['footprints']:,}"]
            + [f"{row[f'{kind}_m2']:,.0f}" for kind in KINDS]
            + [f"{row['changed_percent']:.1f}%"]
            for row in self.changed_zones
        ]

    def overview_footprints(self, step: float) -> list[Row]:
        """Those that are more than a speck on a map with pixels of `step`."""
        return [row for row in self.footprints if row["shape"].area > 9 * step**2]

    @property
    def warnings(self) -> list[str]:
        return [*self.result.run["warnings"], *self.notices]


def _selected(report: Report) -> tuple[list[Row], list[Row]]:
    """A footprint's own verdict outranks its tile's."""
    result, options = report.result, report.options
    tiles = result.rows("tiles", "status = ? OR lower(trim(review)) = ?", CHANGED, MISSED)
    by_id = {tile["tile_id"]: tile for tile in tiles}
    footprints = [f for f in result.rows("changes") if f["tile_id"] in by_id and f["shape"].area]
    for footprint in footprints:
        footprint["area_m2"] = footprint["area_m2"] or 0.0
        footprint["kind"] = footprint["kind"] if footprint["kind"] in KINDS else "altered"
    if options.known:
        mark_known(tiles, footprints, result.grid, options)

    def objection(row: Row, tile: Row) -> str:
        verdict = row["review"] or tile["review"]
        objections = {
            "rejected": verdict == REJECTED,
            "unreviewed": options.accepted_only and verdict not in (ACCEPTED, MISSED),
            "low-scoring": verdict != MISSED and (tile["change_score"] or 0) < options.min_score,
            "known": options.hide_known and row.get("known"),
        }
        return next((why for why, holds in objections.items() if holds), "")

    kept = []
    dropped: dict[int, set[str]] = {}
    for footprint in footprints:
        if why := objection(footprint, by_id[footprint["tile_id"]]):
            report.left_out[f"{why} footprints"] += 1
            dropped.setdefault(footprint["tile_id"], set()).add(why)
        else:
            kept.append(footprint)
    needed, listed = {footprint["tile_id"] for footprint in kept}, []
    for tile in tiles:
        reasons = dropped.get(tile["tile_id"], set())
        emptied = (
            "known"
            if "known" in reasons
            else "rejected"
            if reasons and not is_reviewed(tile)
            else ""
        )
        if tile["tile_id"] in needed or not (why := objection(tile, tile) or emptied):
            listed.append(tile)
        else:
            report.left_out[f"{why} tiles"] += 1
    for tile in listed:
        if tile["review"] == REJECTED:  # kept for a footprint that was accepted on its own
            tile |= {
                "review": ACCEPTED,
                "review_caption": tile["review_caption"] or "a single accepted footprint",
            }
    return listed, kept


def build_report(result: Result, options: ReportOptions) -> Report:
    if result.run["task"] != "caption":
        raise ResultError(
            f"{result.path} describes one date. Report on a result of `changecap caption`."
        )
    report = Report(result, options)
    tiles, footprints = _selected(report)
    if options.zones:
        report.zones = sum_by_zone(footprints, result.grid, options)
        if footprints and not report.changed_zones:
            report.notices.append("No footprint lies in any of the zones. Check the zones' CRS.")
    if options.per_zone:
        report.sites = sites_of_zones(report.zones, tiles, footprints, result.grid)
    else:
        report.sites = sites_of_tiles(tiles, footprints, result.grid)
    report.sites.sort(key=lambda site: (-round(site.score, 2), -site.area_m2()))
    if options.sort == "area":
        report.sites.sort(key=lambda site: -site.area_m2())
    elif options.sort == "zone":
        report.sites.sort(key=lambda site: (not (zone := site.row()["zone_id"]), _natural(zone)))
    for number, site in enumerate(report.sites, 1):
        site.number = number
    return report
