"""Which permits account for which changes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from changecap.arrays import Mask, Shapes
from changecap.reports.changes import TILE, Change, in_zones, shapes_of
from changecap.reports.parcels.records import MATCHED, UNCHANGED, Permit, Zone

Pairs = Iterator[tuple[Change, int]]  # a change, and a permit's position


def describe(permit: Permit) -> str:
    """Enough to find it in the table."""
    details = filter(
        None, (permit.number, permit.key or permit.address, permit.type, permit.issued)
    )
    return ", ".join((f"row {permit.row_number}", *details))


@dataclass(frozen=True)
class Whereabouts:
    shapes: Shapes  # each permit's; empty where it has none
    homes: dict[int, list[Zone]]  # by a permit's position
    polygons_clear_homes: bool  # or only what lies in them
    reach: float  # of a point without a home, in the map's unit


def _in_polygons(changes: Sequence[Change], places: Shapes, rows: Mask) -> Pairs:
    """Polygons account for what lies at least half in them."""
    if not rows.any():
        return
    numbers, shapes, polygons = np.flatnonzero(rows).tolist(), shapes_of(changes), places[rows]
    covers = defaultdict(list)
    for polygon, change in shapely.STRtree(shapes).query(polygons, "intersects").T.tolist():
        covers[change].append(polygon)
    for index, own in covers.items():
        cover = polygons[own[0]] if len(own) == 1 else shapely.union_all(polygons[own])
        shapely.prepare(cover)
        shape = shapes[index]
        if cover.covers(shape) or (cover & shape).area >= 0.5 * shape.area:
            yield from ((changes[index], numbers[polygon]) for polygon in own)


def _near_points(changes: Sequence[Change], places: Shapes, rows: Mask, reach: float) -> Pairs:
    """Each accounts for the nearest of the changes within reach."""
    numbers = np.flatnonzero(rows).tolist()
    points, owners = shapely.get_parts(places[rows], return_index=True)
    if len(points) and len(changes):
        nearest = shapely.STRtree(shapes_of(changes)).query_nearest(points, max(1e-9, reach))
        yield from ((changes[change], numbers[owners[n]]) for n, change in nearest.T.tolist())


def accounted(changes: Sequence[Change], where: Whereabouts, counting: Mask) -> Pairs:
    """Each change that a counting permit accounts for, with that permit."""
    places = where.shapes
    polygons, placed = shapely.area(places) > 0, counting & ~shapely.is_empty(places)
    by_zone = in_zones(changes)
    for row, zones in where.homes.items():
        if counting[row] and (where.polygons_clear_homes or not polygons[row]):
            yield from ((change, row) for zone in zones for change in by_zone.get(zone, ()))
    yield from _in_polygons(changes, places, placed & polygons)
    points = placed & ~polygons
    loose = points.copy()
    loose[list(where.homes)] = False
    yield from _near_points([c for c in changes if c.is_structure], places, loose, where.reach)
    rest = [c for c in changes if not c.is_structure and not c.is_overhang]
    yield from _near_points([c for c in rest if c.kind != TILE], places, loose, 0)
    yield from _near_points([c for c in rest if c.kind == TILE], places, points, 0)


def _match_overhangs(changes: Sequence[Change]) -> None:
    """A tile that only holds the edge of a neighbour's building goes with that building."""
    if tiles := [change for change in changes if change.is_overhang]:
        unknown = shapes_of([c for c in changes if c.is_building and not c.known])
        touched = shapely.STRtree(unknown).query(shapes_of(tiles), "intersects")[0]
        for index in set(range(len(tiles))) - set(touched.tolist()):
            tiles[index].known = True


def match(changes: Sequence[Change], permits: Sequence[Permit], where: Whereabouts) -> None:
    """Marks the changes that are accounted for, and the permits that found a change or a zone."""
    for row, zones in where.homes.items():
        permit = permits[row]
        permit.zone_id, permit.outcome = "; ".join(zone.zone_id for zone in zones), UNCHANGED
        for zone in zones:
            zone.permits.append(permit)
    counting = np.array([not permit.objection for permit in permits])
    for change, row in accounted(changes, where, counting):
        if permits[row] not in change.permits:
            change.permits += (permits[row],)
        change.known, permits[row].outcome = True, MATCHED
    _match_overhangs(changes)
