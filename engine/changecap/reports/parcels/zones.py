"""The user's parcels or wards, and which of them each change lies in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from changecap.arrays import Integers, Mask, Shapes
from changecap.errors import VectorError
from changecap.imagery.grid import Grid
from changecap.reports.changes import GROUND, TILE, Change, metre_on, outline_of, shapes_of
from changecap.reports.options import ReportOptions
from changecap.reports.parcels import zone_fields
from changecap.reports.parcels.records import Zone
from changecap.vectors.files import closed_outlines
from changecap.vectors.placing import Features, mended, read_features

# Parcel lines and roofs lie a metre or two apart, so a lesser part of an outline is a sliver.
_LEAST_M2, _LEAST_GROUND_M2, _LEAST_WIDTH_M = 30, 100, 4
_LARGEST_USUAL_PARCEL_M2 = 200_000


@dataclass
class Zones:
    all: list[Zone]
    id_field: str
    columns: dict[str, list[str]]  # those that are carried through
    address_field: str
    are_parcels: bool
    warnings: list[str]

    @property
    def noun(self) -> str:
        return "parcel" if self.are_parcels else "zone"

    @cached_property
    def shapes(self) -> Shapes:
        return np.fromiter((zone.shape for zone in self.all), object, len(self.all))

    def meeting(self, shapes: Shapes) -> tuple[Integers, Integers]:
        """Each pair of a shape and a zone that meet. Asked this way round, GEOS indexes the
        zone's edges, which a ward of 20,000 vertices needs."""
        zones, found = shapely.STRtree(shapes).query(self.shapes, "intersects")
        order = np.argsort(found, kind="stable")
        return found[order], zones[order]

    def values(self, zone: Zone) -> dict[str, str]:
        return {name: column[zone.row] for name, column in self.columns.items()}

    def address(self, zone: Zone) -> str:
        return self.columns[self.address_field][zone.row] if self.address_field else ""

    def title(self, zone: Zone) -> str:
        return self.address(zone) or f"{self.noun.capitalize()} {zone.zone_id}"


def _polygons(features: Features) -> Shapes:
    if shapely.area(features.shapes).any():
        return features.shapes
    return mended(closed_outlines(features.shapes))


def read_zones(path: str, grid: Grid, options: ReportOptions) -> Zones:
    features = read_features(
        path,
        grid.crs,
        outline_of(grid),
        fields=zone_fields.wanted(options),
        own_crs=options.zones_crs,
        crs_flag="--zones-crs",
        encoding=options.encoding,
    )
    shapes, warnings = _polygons(features), list(features.warnings)
    areas = shapely.area(shapes)
    if not areas.any():
        raise VectorError(f"{path} has no polygons. Give parcels, wards or the like.")
    id_field = zone_fields.id_field(features, options.zone_field, warnings)
    ids = features.columns.get(id_field) or [""] * len(shapes)
    rows_by_id = defaultdict(list)
    for row in np.flatnonzero(areas).tolist():
        rows_by_id[ids[row] or f"#{row + 1}"].append(row)
    zones = [
        Zone(name, shapes[rows[0]] if len(rows) == 1 else shapely.union_all(shapes[rows]), rows[0])
        for name, rows in rows_by_id.items()
    ]
    carried = [features.field(name) for name in options.zone_columns]
    address = zone_fields.address_field(carried) or zone_fields.address_field(features.columns)
    carried += [address] if address and address not in carried else []
    kind = options.zone_kind
    if kind == "auto":
        usual_m2 = np.median(areas[areas > 0]) / metre_on(grid) ** 2
        by_size = "parcel" if usual_m2 < _LARGEST_USUAL_PARCEL_M2 else "zone"
        kind = zone_fields.kind_named(id_field) or ("parcel" if options.known_key else by_size)
    columns = {name: features.columns[name] for name in carried}
    return Zones(zones, id_field, columns, address, kind == "parcel", warnings)


def is_substantial(shapes: Shapes, least_m2: float, metre: float) -> Mask:
    """Whether each is more than a sliver: large enough, and somewhere wide enough."""
    large = shapely.area(shapes) >= least_m2 * metre**2
    cores = shapely.buffer(shapes[large], -_LEAST_WIDTH_M / 2 * metre, join_style="mitre")
    large[large] = ~shapely.is_empty(cores)
    return large


def _cut(
    change: Change, zones: Sequence[Zone | None], parts: Shapes, metre: float, parcels: bool
) -> list[Change]:
    """One piece for each zone that holds a real part. Slivers go to the largest piece."""
    shares = shapely.area(parts) / change.shape.area
    # A house that reaches into the street is still wholly its parcel's.
    leans_out = parcels and change.is_building and shares.max() > 1 - shares.sum()
    if shares.sum() < 0.999 and not leans_out:
        outside = change.shape - shapely.union_all(parts)
        zones, parts = [*zones, None], np.append(parts, np.array([outside]))
        shares = np.append(shares, outside.area / change.shape.area)
    main = int(shares.argmax())
    lesser = np.flatnonzero(np.arange(len(parts)) != main)
    least_m2 = _LEAST_GROUND_M2 if change.kind == GROUND else _LEAST_M2
    others = lesser[is_substantial(parts[lesser], least_m2, metre)]
    if not len(others):
        change.zone = zones[main]
        return [change]
    shares[main] = max(shares[main], 1 - shares[others].sum())
    return [
        replace(
            change,
            zone=zones[n],
            shape=parts[n],
            area_m2=float(shares[n] * change.area_m2),
        )
        for n in (main, *others)
    ]


def assign(changes: Sequence[Change], zones: Zones, grid: Grid) -> list[Change]:
    """The changes with their zones, cut where one reaches well into several."""
    shapes, metre = shapes_of(changes), metre_on(grid)
    tiles = np.array([change.kind == TILE for change in changes], bool)
    # A tile without outlines says where in a ward, but not on which parcel.
    shapes[tiles] = None if zones.are_parcels else shapely.centroid(shapes[tiles])
    found, met = zones.meeting(shapes)
    borders = zones.shapes[met]
    intricate = borders[shapely.get_num_coordinates(borders) > 50]
    shapely.prepare(intricate)
    crossing = ~shapely.covers(borders, shapes[found])
    parts = shapes[found]
    parts[crossing] = shapely.intersection(parts[crossing], borders[crossing])
    starts = np.searchsorted(found, np.arange(len(changes) + 1))
    # Most outlines lie in one zone but for a small corner, and need no closer look.
    areas = shapely.area(parts)
    largest = np.zeros(len(changes))
    np.maximum.at(largest, found, areas)
    rest = np.maximum(np.bincount(found, areas, len(changes)), shapely.area(shapes)) - largest
    plain = tiles | (rest < np.minimum(_LEAST_M2 * metre**2, largest))
    for index in np.flatnonzero(plain[found] & (areas == largest[found])).tolist():
        changes[found[index]].zone = zones.all[met[index]]
    pieces = []
    for index, change in enumerate(changes):
        if plain[index] or starts[index] == starts[index + 1]:
            pieces.append(change)
        else:
            own = slice(starts[index], starts[index + 1])
            sharing = [zones.all[n] for n in met[own]]
            pieces += _cut(change, sharing, parts[own], metre, zones.are_parcels)
    return pieces
