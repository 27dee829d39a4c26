"""Which permits account for which changes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import shapely

from changecap.arrays import Mask
from changecap.errors import VectorError
from changecap.imagery.grid import Grid
from changecap.reports.changes import TILE, Change, metre_on, outline_of, shapes_of
from changecap.reports.options import ReportOptions
from changecap.reports.parcels.permits import Permits
from changecap.reports.parcels.records import Permit, Zone
from changecap.reports.parcels.zone_fields import is_parcel_id
from changecap.reports.parcels.zones import Zones
from changecap.reports.wording import some_of
from changecap.resultfile.summaries import counted
from changecap.vectors.tables import cells
from changecap.vectors.tables.keys import KeyIndex, is_rounded

MATCHED, UNCHANGED = "accounts for a change", "no change found on its parcel"
_UNMATCHED = "matched nothing"
Homes = dict[int, list[Zone]]  # by a permit's position


def unmatched(permits: Permits) -> list[Permit]:
    return [permit for permit in permits.all if permit.outcome.startswith(_UNMATCHED)]


def conflicts(permits: Permits) -> list[Permit]:
    return [permit for permit in permits.all if permit.conflict]


def describe(permit: Permit) -> str:
    """Enough to find it in the table."""
    details = filter(None, (permit.number, permit.key, permit.type, permit.issued))
    return ", ".join((f"row {permit.row_number}", *details))


def _guess_key(permits: Permits, zones: Zones) -> str:
    fields = permits.features.columns
    same = cells.named(fields, [cells.folded(zones.id_field)])
    # Both tables may have an `id` or a `name`, and mean different things by it.
    same = [name for name in same if cells.folded(name) not in ("id", "name", "fid", "objectid")]
    return next(iter([*same, *filter(is_parcel_id, fields)]), "") if zones.id_field else ""


def _by_number(permits: Permits, zones: Zones, rows: Iterable[int]) -> Homes:
    index, homes, rounded = KeyIndex([zone.zone_id for zone in zones.all]), {}, []
    for row in rows:
        key = permits.all[row].key
        if key and (found := index.find(key)) is not None:
            homes[row] = [zones.all[found]]
        elif is_rounded(key):
            rounded.append(key)
    if rounded:
        permits.warnings.append(
            f"A spreadsheet has rounded {counted(len(rounded), 'number')} in the field "
            f"{permits.key_field}, such as {rounded[0]}, so that they name no one "
            f"{zones.noun}. Export the permits again with that column as text."
        )
    return homes


def _by_place(permits: Permits, zones: Zones) -> Homes:
    shapes, homes = permits.features.shapes, defaultdict(list)
    points = np.where(shapely.area(shapes) > 0, shapely.point_on_surface(shapes), shapes)
    for row, found in zip(*(side.tolist() for side in zones.meeting(points)), strict=True):
        homes[row].append(zones.all[found])
    return dict(homes)


def _homes(permits: Permits, zones: Zones, options: ReportOptions, placed: Mask) -> Homes:
    """By place, and failing that by number; the other way round if the user named the key."""
    features, rows = permits.features, range(len(permits.all))
    key = features.field(options.known_key) if options.known_key else _guess_key(permits, zones)
    permits.key_field = key
    for permit, number in zip(permits.all, features.columns.get(key, ()), strict=False):
        permit.key = number
    homes = _by_place(permits, zones) if zones.are_parcels else {}
    if options.known_key:
        if numbered := _by_number(permits, zones, rows):
            return homes | numbered
        example = next(filter(None, (permit.key for permit in permits.all)), "nothing")
        raise VectorError(
            f"No {key} in {features.file} (such as {example}) is the id of a {zones.noun} "
            f"(such as {zones.all[0].zone_id}). Check --known-key and --zone-field."
        )
    if not zones.are_parcels and (placed & (shapely.area(features.shapes) == 0)).any():
        permits.warnings.append(
            "The zones look like wards rather than parcels, so a permit point accounts for the "
            "nearest building only. If they are parcels, give --zone-kind parcel."
        )
    rest = [row for row in rows if row not in homes and (zones.are_parcels or not placed[row])]
    numbered = _by_number(permits, zones, rest) if key and rest else {}
    if key and (numbered or not placed.all()):
        permits.warnings.append(
            f"The field {key} was taken as the {zones.noun}'s number in {features.file}. "
            "Name another with --known-key."
        )
    return homes | numbered


def _account(change: Change, permit: Permit) -> None:
    if permit not in change.permits:
        change.permits += (permit,)
    change.known = True
    permit.outcome = MATCHED


def _match_polygons(changes: Sequence[Change], permits: Permits, rows: Mask) -> None:
    """Polygons account for what lies at least half in them."""
    numbers, shapes = np.flatnonzero(rows), shapes_of(changes)
    polygons = permits.features.shapes[numbers]
    covers = defaultdict(list)
    for polygon, change in shapely.STRtree(shapes).query(polygons, "intersects").T.tolist():
        covers[change].append(polygon)
    for index, own in covers.items():
        cover = polygons[own[0]] if len(own) == 1 else shapely.union_all(polygons[own])
        shapely.prepare(cover)
        shape = shapes[index]
        if cover.covers(shape) or (cover & shape).area >= 0.5 * shape.area:
            for polygon in own:
                _account(changes[index], permits.all[numbers[polygon]])


def _match_points(changes: Sequence[Change], permits: Permits, rows: Mask, reach: float) -> None:
    """Each accounts for the nearest of the changes within reach."""
    numbers = np.flatnonzero(rows)
    points, owners = shapely.get_parts(permits.features.shapes[numbers], return_index=True)
    if len(points) and len(changes):
        nearest = shapely.STRtree(shapes_of(changes)).query_nearest(points, max(1e-9, reach))
        for point, change in nearest.T.tolist():
            _account(changes[change], permits.all[numbers[owners[point]]])


def _match_overhangs(changes: Sequence[Change]) -> None:
    """A tile that only holds the edge of a neighbour's building goes with that building."""
    if tiles := [change for change in changes if change.is_overhang]:
        unknown = shapes_of([c for c in changes if c.is_building and not c.known])
        touched = shapely.STRtree(unknown).query(shapes_of(tiles), "intersects")[0]
        for index in set(range(len(tiles))) - set(touched.tolist()):
            tiles[index].known = True


def _say_what_missed(permits: Permits, placed: Mask, grid: Grid, noun: str) -> None:
    on_imagery = shapely.intersects(outline_of(grid), permits.features.shapes)
    for row, permit in enumerate(permits.all):
        if permit.objection:
            permit.outcome = permit.objection
        elif not permit.outcome:
            if placed[row]:
                why = "no change is near it" if on_imagery[row] else "it lies off the imagery"
            else:
                why = f"no {noun} has its number" if permit.key else "it has no readable place"
            permit.outcome = f"{_UNMATCHED}: {why}"
    if missed := unmatched(permits):
        permits.warnings.append(
            f"{counted(len(missed), 'permit')} in {permits.features.file} matched nothing: "
            f"{some_of([describe(permit) for permit in missed], 3, '; ')}."
        )


def match(
    changes: Sequence[Change],
    permits: Permits,
    zones: Zones | None,
    grid: Grid,
    options: ReportOptions,
) -> None:
    """Marks the changes that are accounted for, and gives each permit its outcome."""
    features = permits.features
    placed, polygons = ~shapely.is_empty(features.shapes), shapely.area(features.shapes) > 0
    homes = _homes(permits, zones, options, placed) if zones else {}
    if not placed.any() and not permits.key_field:
        raise VectorError(
            f"{features.file} has no coordinates or WKT, so its permits can only be found by "
            f"parcel number. {'Name that field' if zones else 'Give --zones, and name the field'} "
            f"with --known-key, from: {', '.join(features.columns)}."
        )
    by_zone = defaultdict(list)
    for change in changes:
        by_zone[change.zone].append(change)
    for row, own in homes.items():
        permit = permits.all[row]
        permit.zone_id = "; ".join(zone.zone_id for zone in own)
        permit.outcome = UNCHANGED
        for zone in own:
            zone.permits.append(permit)
            if not permit.objection and (options.known_key or not polygons[row]):
                for change in by_zone.get(zone, ()):
                    _account(change, permit)
    counting = np.array([not permit.objection for permit in permits.all]) & placed
    loose = counting & ~polygons
    loose[list(homes)] = False
    _match_polygons(changes, permits, counting & polygons)
    reach = options.known_distance * metre_on(grid)
    _match_points([c for c in changes if c.is_building], permits, loose, reach)
    rest = [c for c in changes if not c.is_building and not c.is_overhang]
    _match_points([c for c in rest if c.kind != TILE], permits, loose, 0)
    _match_points([c for c in rest if c.kind == TILE], permits, counting & ~polygons, 0)
    _match_overhangs(changes)
    _say_what_missed(permits, placed, grid, zones.noun if zones else "parcel")
