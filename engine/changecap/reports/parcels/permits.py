"""Reads the permits, matches them to the changes, and says what became of each row."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import shapely

from changecap.errors import VectorError
from changecap.imagery.grid import Grid
from changecap.reports.changes import Change, metre_on
from changecap.reports.options import ReportOptions
from changecap.reports.parcels import matching
from changecap.reports.parcels.doubts import Doubts
from changecap.reports.parcels.records import MATCHED, UNCHANGED, UNMATCHED, Facts, Permit, Permits
from changecap.reports.parcels.roles import Roles, find_roles
from changecap.reports.parcels.rules import UNDATED, UNDECIDED, Rules
from changecap.reports.parcels.table import PermitTable
from changecap.reports.parcels.trial import Reading, Trial
from changecap.reports.parcels.zones import Zones
from changecap.reports.wording import some_of
from changecap.resultfile.summaries import counted
from changecap.vectors.placing import off_the_imagery
from changecap.vectors.stored import rows_in_words
from changecap.vectors.tables.keys import is_rounded

_SAYS = {
    "parcel": "its number is that of",
    "address": "its address is that of",
    "place": "its point lies on",
}


def _settle_dates(permits: list[Permit], trial: Trial, reading: Reading) -> Iterator[str]:
    """Spells each date as YYYY-MM-DD. Yields warnings."""
    file, window = trial.table.file, trial.rules.window
    days = trial.rules.days({permit.issued for permit in permits})
    if permit := next((p for p in permits if p.objection == UNDECIDED), None):
        raise VectorError(
            f"In row {permit.row_number} of {file}, {permit.issued} may be "
            f"{' or '.join(map(str, days[permit.issued]))}, and only one of them counts. Say "
            "whether the day, the month or the year comes first with --known-date-order."
        )
    if window and (ambiguous := [cell for cell, own in days.items() if len(own) > 1]):
        yield (
            f"Day and month are ambiguous in {file}, as in {min(ambiguous)}; the same permits "
            "count either way. Settle it with --known-date-order."
        )
    if undated := [permit for permit in permits if permit.objection == UNDATED]:
        rows = [f"row {permit.row_number} ({permit.issued or 'empty'})" for permit in undated]
        yield (
            f"{counted(len(rows), 'permit')} in {file} had no readable {reading['date'][0]} and "
            f"did not count: {some_of(rows)}."
        )
    spelled = {cell: own[0].isoformat() for cell, own in days.items() if len(own) == 1}
    for permit in permits:
        permit.issued = spelled.get(permit.issued, permit.issued)


def _mark_conflicts(permits: list[Permit], table: PermitTable, reading: Reading) -> None:
    homes = {role: table.homes(role, reading[role]) for role in _SAYS}
    polygons = (shapely.area(table.shapes[reading["place"]]) > 0).tolist()
    homes["place"] = {row: own for row, own in homes["place"].items() if not polygons[row]}
    for row in homes["parcel"] | homes["address"]:
        named = {role: own[row] for role, own in homes.items() if row in own}
        first, *others = named.values()
        if any(map(set(first).isdisjoint, others)):
            says = (f"{_SAYS[role]} {own[0].zone_id}" for role, own in named.items())
            permits[row].conflict = ", but ".join(says)


def _explain_misses(permits: list[Permit], table: PermitTable, reading: Reading) -> None:
    shapes, noun = table.shapes[reading["place"]], table.zones.noun if table.zones else "parcel"
    placed, on_imagery = ~shapely.is_empty(shapes), shapely.intersects(table.ground, shapes)
    for row, permit in enumerate(permits):
        if permit.objection:
            permit.outcome = permit.objection
        elif not permit.outcome:
            if placed[row]:
                why = "no change is near it" if on_imagery[row] else "it lies off the imagery"
            elif permit.key:
                why = f"no {noun} has its number"
            elif permit.address:
                why = f"no one {noun} has its address"
            else:
                why = "it has no readable place"
            permit.outcome = f"{UNMATCHED}: {why}"


def _warn_of_matches(permits: Permits, table: PermitTable, reading: Reading) -> Iterator[str]:
    zones, shapes = table.zones, table.shapes[reading["place"]]
    yield from table.said_of[reading["place"]]
    yield from off_the_imagery(table.file, shapes, table.ground)
    points = ~shapely.is_empty(shapes) & (shapely.area(shapes) == 0)
    if zones and not zones.are_parcels and points.any() and not reading["parcel"]:
        yield (
            "The zones look like wards rather than parcels, so a permit point accounts for the "
            "nearest building only. If they are parcels, give --zone-kind parcel."
        )
    numbered = table.homes("parcel", reading["parcel"])
    keys = (permit.key for row, permit in enumerate(permits.all) if row not in numbered)
    if rounded := list(filter(is_rounded, keys)):
        yield (
            f"A spreadsheet has rounded {counted(len(rounded), 'number')} in the field "
            f"{permits.roles['parcel']}, such as {rounded[0]}, so that they name no one parcel. "
            "Export the permits again with that column as text."
        )
    if clashing := permits.conflicts:
        rows = [f"row {permit.row_number}: {permit.conflict}" for permit in clashing]
        yield (
            f"{counted(len(rows), 'permit')} in {table.file} named two parcels, and went to the "
            f"first: {some_of(rows, 5, '; ')}."
        )
    if missed := permits.unmatched:
        yield (
            f"{counted(len(missed), 'permit')} in {table.file} matched nothing: "
            f"{some_of([matching.describe(permit) for permit in missed], 3, '; ')}."
        )


def _statuses_in_words(trial: Trial, reading: Reading) -> str:
    counts = Counter(trial.statuses(reading))
    objections = trial.rules.by_status(set(counts))
    groups: dict[str, list[str]] = {}
    for status, count in counts.most_common():
        verdict = "not counted" if objections[status] else "counted"
        groups.setdefault(verdict, []).append(f"{status} ({count:,})")
    return "; ".join(f"{verdict}: {some_of(groups[verdict], 20)}" for verdict in sorted(groups))


def _facts(permits: Permits, trial: Trial, roles: Roles) -> Facts:
    table, reading, where = trial.table, roles.chosen, trial.rules.options.known_where
    outcomes = Counter(permit.outcome for permit in permits.all)
    objections = Counter(permit.objection for permit in permits.all if permit.objection)
    counting, set_aside = table.rows - objections.total(), objections + table.features.set_aside
    found = [f"{outcomes[MATCHED]:,} matched a change"]
    if table.zones and outcomes[UNCHANGED]:
        found.append(f"{outcomes[UNCHANGED]:,} matched an unchanged {table.zones.noun}")
    found.append(f"{len(permits.unmatched):,} matched nothing")
    rule = trial.rules.in_words(bool(reading["date"]))
    facts = [
        ("Permits that count", f"{rule}, where {where}" if where else rule),
        ("Permit rows", rows_in_words(table.file, counting, set_aside, "counted")),
        ("Permit columns", "; ".join(f"{role}: {roles.in_words(role)}" for role in reading)),
        ("Permits found", f"{counting:,} of {table.rows:,} count: {', '.join(found)}"),
    ]
    if reading["status"]:
        facts.append(("Permit statuses", _statuses_in_words(trial, reading)))
    used = {name for fields in reading.values() for name in fields}
    if unused := [name for name in table.columns if name not in used]:
        facts.append(("Permit columns without a role", some_of(unused, 40)))
    if clashing := len(permits.conflicts):
        words = "a parcel number outranks an address, and an address a point"
        facts.append(("Permit conflicts", f"{clashing:,} named two parcels; {words}"))
    return facts


def match_permits(
    changes: Sequence[Change],
    path: str,
    zones: Zones | None,
    grid: Grid,
    options: ReportOptions,
    dates: Sequence[str],
) -> Permits:
    """Marks the changes that have a permit. `dates` are the images'; "" where one is unknown."""
    rules, table = Rules.of(options, dates), PermitTable(path, zones, grid, options)
    roles, trial = find_roles(table, options), Trial(table, rules, changes, metre_on(grid))
    reading, doubts = roles.chosen, Doubts(trial, roles).warnings()
    shown = ("number", "type", "date", "status", "parcel", "address")
    columns: list[Sequence[Any]] = [
        table.features.row_numbers,
        *(table.cells(reading[role]) for role in shown),
    ]
    rows = [Permit(*row) for row in zip(*columns, trial.objections(reading), strict=True)]
    permits = Permits(rows, roles.as_options())
    permits.warnings = [*table.features.warnings, *doubts, *_settle_dates(rows, trial, reading)]
    matching.match(changes, rows, trial.whereabouts(reading))
    _mark_conflicts(rows, table, reading)
    _explain_misses(rows, table, reading)
    permits.warnings += _warn_of_matches(permits, table, reading)
    permits.facts = _facts(permits, trial, roles)
    return permits
