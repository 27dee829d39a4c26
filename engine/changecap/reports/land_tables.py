"""The planner's tables and charts: from what to what, overall and in each zone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from changecap.reports import land, listings, overview
from changecap.reports.changes import Change, Covers, count_of, in_zones, metre_on, total_m2
from changecap.reports.columns import Column, Sheet
from changecap.reports.content import Report
from changecap.reports.listings import Bar, Chart, Listing
from changecap.reports.parcels.records import Zone
from changecap.reports.sites import natural
from changecap.reports.wording import capitalized, noun_for, shortened
from changecap.resultfile.colours import COVER, OTHER_COVER
from changecap.resultfile.cover_words import class_name

_MOST_BARS, _FEW_ZONES = 15, 50
_ALL = "All"
Sums = dict[str | None, float]  # square metres, by what they became


@dataclass(frozen=True)
class _Line:
    """Of a from-and-to table."""

    zone: str
    was: str
    sums: Sums


@dataclass(frozen=True)
class _Group:
    name: str
    changes: list[Change]
    flows: dict[Covers, float]  # for the net figures
    examined_percent: float | None = None


def _name(cover: str | None) -> str:
    return capitalized(class_name(cover))


def _in_order(classes: Iterable[str | None]) -> list[str | None]:
    """The usual classes, then a model's own, then the unknown."""
    rank = {name: number for number, name in enumerate(COVER)}
    return sorted(set(classes), key=lambda c: (c is None, rank.get(c or "", len(rank)), c))


def _became(sums: dict[Covers, float]) -> Sums:
    totals: Sums = defaultdict(float)
    for (_, after), m2 in sums.items():
        totals[after] += m2
    return dict(totals)


def _lines(zone: str, changes: Sequence[Change]) -> list[_Line]:
    sums = land.flows(changes)
    lines = [
        _Line(
            zone, _name(was), {after: m2 for (before, after), m2 in sums.items() if before == was}
        )
        for was in _in_order(before for before, _ in sums)
    ]
    return [*lines, _Line(zone, _ALL, _became(sums))] if lines else []


def _matrix(report: Report, lines: Sequence[_Line], first: list[Column[_Line]]) -> Sheet[_Line]:
    unit, size = report.units.areas[1]

    def became(cover: str | None) -> Column[_Line]:
        name = f"To {class_name(cover)}"
        return Column(name, float, lambda line: line.sums.get(cover, 0) / size or None, 2)

    columns = [
        *first,
        Column[_Line]("From", str, lambda line: line.was),
        *map(became, _in_order(cover for line in lines for cover in line.sums)),
        Column[_Line](f"Total, {unit}", float, lambda line: sum(line.sums.values()) / size, 2),
    ]
    return Sheet(columns, lines)


def _chart(report: Report, title: str, rows: Sequence[tuple[str, Sums]]) -> Chart:
    rows = sorted(rows, key=lambda row: -sum(row[1].values()))[:_MOST_BARS]
    longest = sum(rows[0][1].values())
    classes = _in_order(cover for _, sums in rows for cover in sums)
    colours = {cover: COVER.get(cover or "", OTHER_COVER) for cover in classes}
    bars = [
        Bar(
            shortened(label, 30),
            [(colours[cover], sums[cover] / longest) for cover in classes if cover in sums],
            land.area_in_words(sum(sums.values()), report.units, True),
        )
        for label, sums in rows
    ]
    return Chart(title, bars, {f"to {class_name(c)}": colour for c, colour in colours.items()})


def _net_note(report: Report) -> str:
    notes = ["Sealed ground is buildings, paving and pools."]
    if report.nets_more:
        notes.append("Net figures count all change, not only what is listed.")
    if report.is_series:
        notes.append("What a later date does not confirm is in no net figure.")
    sums = land.flows(report.netted)
    if unknown := sum(m2 for covers, m2 in sums.items() if not all(covers)):
        area = land.area_in_words(unknown, report.units, True)
        notes.append(f"Net figures leave out {area} whose cover is unknown on one of the dates.")
    return " ".join(notes)


def from_and_to(report: Report) -> Listing:
    lines = _lines("", report.changes)
    nets = [f"{capitalized(name)}: {net}." for net, name in overview.land_figures(report)]
    return Listing(
        f"Land change, in {report.land_unit}",
        _matrix(report, lines, []),
        " ".join([*nets, _net_note(report)]),
        _chart(report, "What each cover became", [(line.was, line.sums) for line in lines[:-1]]),
        lambda line: line.was == _ALL,
    )


def _examined_m2(report: Report, zones: Sequence[Zone]) -> list[float]:
    """A ward without change may only lie off the imagery."""
    grid = report.result.grid
    tiles = report.result.query("SELECT tile_id, valid_m2 FROM tiles WHERE status <> 'skipped'")
    bounds = np.column_stack(grid.bounds(np.array([tile["tile_id"] for tile in tiles], int)))
    squares, valid = shapely.box(*bounds.T), np.array([tile["valid_m2"] for tile in tiles], float)
    tree, areas = shapely.STRtree(squares), []
    for zone in zones:
        inside = tree.query(zone.shape, "covers")
        crossing = np.setdiff1d(tree.query(zone.shape, "intersects"), inside)
        parts = [shapely.clip_by_rect(zone.shape, *bounds[n]).area for n in crossing]
        parts_m2 = np.minimum(np.array(parts) / metre_on(grid) ** 2, valid[crossing])
        areas.append(float(valid[inside].sum() + parts_m2.sum()))
    return areas


def _groups(report: Report) -> list[_Group]:
    """Each zone that was examined, then what lies outside them all."""
    if not (zones := report.zones):
        return []
    changes = defaultdict(list, in_zones(report.changes))
    groups, metre = [], metre_on(report.result.grid)
    for zone, m2 in zip(zones.all, _examined_m2(report, zones.all), strict=True):
        if changes[zone] or (m2 and not zones.are_parcels):
            percent = min(100.0, 100 * m2 * metre**2 / zone.shape.area)
            flows = report.zone_flows.get(zone, {})
            groups.append(_Group(zone.zone_id, changes[zone], flows, percent))
    groups.sort(key=lambda group: natural(group.name))
    outside = report.zone_flows.get(None, {})
    if outside or any(change.area_m2 for change in changes[None]):
        groups.append(_Group(f"Outside the {zones.noun}s", changes[None], outside))
    return groups


def _zone_totals(report: Report, groups: list[_Group], noun: str) -> Listing:
    unit, size = report.units.areas[1]

    def count(kind: str, phrase: str) -> Column[_Group]:
        def value(group: _Group) -> int:
            return count_of([c for c in group.changes if c.is_structure and c.kind == kind])

        return Column(capitalized(noun_for(2, phrase)), int, value)

    def net(name: str, classes: Sequence[str]) -> Column[_Group]:
        title = f"{capitalized(name)}, {unit}"
        return Column(title, float, lambda g: land.net_m2(g.flows, classes) / size, 2, signed=True)

    kinds = {change.kind for change in report.changes if change.is_structure}
    columns: list[Column[_Group]] = [
        Column(noun.capitalize(), str, lambda group: group.name),
        Column("Examined, %", float, lambda group: group.examined_percent),
        Column(f"Changed, {unit}", float, lambda group: total_m2(group.changes) / size, 2),
        *(count(kind, phrase) for kind, phrase in report.phrases.items() if kind in kinds),
    ]
    note, chart = f"A building on a line counts in each {noun}, and once in all.", None
    if report.has_land:
        columns += [net(*balance) for balance in report.balances.items()]
        rows = [(group.name, _became(land.flows(group.changes))) for group in groups]
        chart = _chart(report, f"What ground became in each {noun}", [r for r in rows if r[1]])
    whole = _Group(_ALL, report.changes, land.flows(report.netted))
    sheet = Sheet(columns, [*groups, whole])
    return Listing(f"Change by {noun}", sheet, note, chart, lambda group: group is whole)


def by_zone(report: Report) -> list[Listing]:
    """For wards and the like: their totals, then from and to in each."""
    if not report.zones or not report.changes:
        return []
    # Small wards are taken for parcels, but parcels are many or come with permits.
    few = len(report.zones.all) <= _FEW_ZONES and not report.permits
    if report.has_parcels and not (few and report.has_land):
        return []
    groups, noun = _groups(report), report.zones.noun
    totals = _zone_totals(report, groups, noun)
    if not report.has_land:
        return [totals]
    lines = [line for group in groups for line in _lines(group.name, group.changes)]
    sheet = _matrix(report, lines, [Column(noun.capitalize(), str, lambda line: line.zone)])
    title = f"Land change in each {noun}, in {report.land_unit}"
    return [totals, Listing(title, sheet, is_total=lambda line: line.was == _ALL)]


def for_pivots(report: Report) -> Sheet[tuple[Zone | None, Covers, list[Change]]]:
    """A row for each zone and pair of classes, and no totals."""
    unit, size = report.units.areas[1]
    changes = in_zones(report.changes)
    rows = [
        (zone, covers, own)
        for zone in sorted(changes, key=lambda z: (z is None, natural(z.zone_id if z else "")))
        for covers, own in land.by_covers(changes[zone]).items()
    ]

    def net(name: str, classes: Sequence[str]) -> Column:
        def value(row: tuple[Zone | None, Covers, list[Change]]) -> float:
            netted = report.zone_flows.get(row[0], {}).get(row[1], 0.0)
            return land.net_m2({row[1]: netted}, classes) / size

        return Column(f"{capitalized(name)}, {unit}", float, value, 2, signed=True)

    columns: list[Column] = []
    if zones := report.zones:
        outside = f"Outside the {zones.noun}s"
        columns = [
            Column(zones.noun.capitalize(), str, lambda r: r[0].zone_id if r[0] else outside)
        ]
    columns += [
        Column("From", str, lambda row: _name(row[1][0])),
        Column("To", str, lambda row: _name(row[1][1])),
        Column(f"Area, {unit}", float, lambda row: total_m2(row[2]) / size, 2),
        Column("Outlines", int, lambda row: count_of(row[2])),
    ]
    if not report.nets_more:  # the sum of what a filter leaves would be no net figure
        columns += [net(*balance) for balance in report.balances.items()]
    return Sheet(columns, rows)


def answers(report: Report) -> list[Listing]:
    """What follows page one: the table that was asked for comes first."""
    if not report.sites:
        return []
    of_land = [from_and_to(report)] if report.has_land else []
    of_land += by_zone(report)
    if all(site.is_district for site in report.sites):
        return of_land
    if not overview.land_leads(report) and (report.has_parcels or report.permits):
        return [listings.findings(report), *of_land]
    return [*of_land, listings.findings(report)]
