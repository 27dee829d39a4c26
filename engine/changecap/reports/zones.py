"""Change summed by the user's polygons, and change that permits already account for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely

from changecap.errors import VectorError
from changecap.imagery.grid import Grid
from changecap.imagery.vectors import read_features
from changecap.reports.options import ReportOptions
from changecap.results.reading import Row
from changecap.results.schema import KINDS

_ID_FIELDS = ("zone_id", "parcel_id", "parcel", "apn", "ward", "name", "id", "code")


@dataclass
class Zone:
    zone_id: str
    shape: Any
    area_m2: float
    footprints: list[Row] = field(default_factory=list)  # those that lie mostly in it
    m2_by_kind: dict[str, float] = field(default_factory=lambda: dict.fromkeys(KINDS, 0.0))

    def row(self) -> Row:
        changed = sum(self.m2_by_kind.values())
        return {
            "zone_id": self.zone_id,
            "footprints": len(self.footprints),
            "changed_m2": round(changed, 1),
            **{f"{kind}_m2": round(self.m2_by_kind[kind], 1) for kind in KINDS},
            "changed_percent": round(100 * changed / self.area_m2, 2),
        }


def _text(value: Any) -> str:
    if isinstance(value, float):  # an integer column with gaps is read as floats
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value)


def _zone_ids(attributes: Sequence[dict[str, Any]], options: ReportOptions) -> list[str]:
    names = {name.lower(): name for row in attributes for name in row}
    if options.zone_field and options.zone_field.lower() not in names:
        raise VectorError(
            f"{options.zones} has no field {options.zone_field}. Use one of: "
            f"{', '.join(names.values())}."
        )
    filled = [name for name in names if any(_text(row.get(names[name])) for row in attributes)]
    likely = [name for name in _ID_FIELDS if name in filled]
    chosen = names.get(options.zone_field.lower() or next(iter(likely + filled), ""), "")
    return [_text(row.get(chosen)) or f"#{number}" for number, row in enumerate(attributes, 1)]


def sum_by_zone(footprints: Sequence[Row], grid: Grid, options: ReportOptions) -> list[Zone]:
    """A footprint's area is shared among the zones it lies in; it takes the id of its main one."""
    assert options.zones  # nosec B101
    features = read_features(options.zones, grid.crs)
    parts: dict[str, list[Any]] = {}
    for zone_id, shape in zip(
        _zone_ids(features.attributes, options), features.shapes, strict=True
    ):
        if shape.area > 0:
            parts.setdefault(zone_id, []).append(shape)
    if not parts:
        raise VectorError(
            f"{options.zones} has no polygons on this imagery. Give parcels, wards or the like."
        )
    shapes = [own[0] if len(own) == 1 else shapely.union_all(own) for own in parts.values()]
    unit_m2 = (grid.pixel_m / grid.pixel) ** 2
    zones = [
        Zone(zone_id, shape, shape.area * unit_m2)
        for zone_id, shape in zip(parts, shapes, strict=True)
    ]
    tree = shapely.STRtree(shapes)
    for footprint in footprints:
        shape = footprint["shape"]
        near = np.sort(tree.query(shape, "intersects"))
        shares = shapely.area(shapely.intersection(tree.geometries[near], shape)) / shape.area
        for index, share in zip(near, shares, strict=True):
            zones[index].m2_by_kind[footprint["kind"]] += float(share * footprint["area_m2"])
        if shares.any():
            home = zones[near[shares.argmax()]]
            home.footprints.append(footprint)
            footprint["zone_id"] = home.zone_id
    return zones


def mark_known(
    tiles: Sequence[Row], footprints: Sequence[Row], grid: Grid, options: ReportOptions
) -> None:
    """A polygon accounts for what lies half in it; a point, for the nearest footprint in reach."""
    assert options.known  # nosec B101
    permits = read_features(options.known, grid.crs).shapes
    areas, points = permits[shapely.area(permits) > 0], permits[shapely.area(permits) == 0]
    with_footprint = {footprint["tile_id"] for footprint in footprints}
    bare = [tile for tile in tiles if tile["tile_id"] not in with_footprint]
    tree = shapely.STRtree(areas)
    for row in (*footprints, *bare):
        cover = shapely.union_all(areas[tree.query(row["shape"], "intersects")])
        row["known"] = (cover & row["shape"]).area >= 0.5 * row["shape"].area
    reach = max(1e-9, options.known_distance * grid.pixel / grid.pixel_m)
    for rows, distance in ((footprints, reach), (bare, 1e-9)):
        tree = shapely.STRtree([row["shape"] for row in rows])
        for index in tree.query_nearest(shapely.get_parts(points), distance)[1]:
            rows[index]["known"] = True
