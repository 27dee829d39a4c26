"""The user's parcels or wards, and which of them each change lies in."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import shapely

from changecap.arrays import Integers, Mask, Shapes
from changecap.errors import VectorError
from changecap.imagery.grid import Grid
from changecap.options import NO_COLUMN
from changecap.reports.changes import TILE, Change, metre_on, shapes_of
from changecap.reports.options import ReportOptions
from changecap.reports.parcels import zone_fields
from changecap.reports.parcels.records import Facts, Zone
from changecap.vectors.filters import Where
from changecap.vectors.gdal import closed_outlines
from changecap.vectors.placing import mended, read_features
from changecap.vectors.stored import Features, FieldFilter, rows_in_words

# Parcel lines and roofs lie a metre or two apart, so a lesser part of an outline is a sliver.
_LEAST_M2, _LEAST_GROUND_M2, _LEAST_WIDTH_M = 30, 100, 4
_MOST = 0.6  # of an outline
_LARGEST_USUAL_PARCEL_M2 = 200_000


@dataclass
class Zones:
    all: list[Zone]
    ids: list[str]  # as the file has them; "" for a zone that is numbered by its row
    id_field: str
    columns: dict[str, list[str]]  # those that are carried through
    address_field: str
    are_parcels: bool
    warnings: list[str]
    facts: Facts = field(default_factory=list)

    @property
    def noun(self) -> str:
        return "parcel" if self.are_parcels else zone_fields.district_noun(self.id_field)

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
        is_name = not self.are_parcels and re.search(r"[^\W\d]{3}", zone.zone_id)
        numbered = zone.zone_id if is_name else f"{self.noun.capitalize()} {zone.zone_id}"
        return self.address(zone) or numbered


def _polygons(features: Features) -> Shapes:
    if shapely.area(features.shapes).any():
        return features.shapes
    return mended(closed_outlines(features.shapes))


def _read(path: str, grid: Grid, options: ReportOptions, wanted: FieldFilter) -> Features:
    return read_features(
        path,
        grid.crs,
        grid.outline(),
        fields=wanted,
        own_crs=options.zones_crs,
        crs_flag="--zones-crs",
        encoding=options.encoding,
        where=Where(options.zones_where, "--zones-where"),
    )


def _joined(features: Features, fields: Sequence[str], mark: str) -> list[str]:
    rows = zip(*(features.columns[name] for name in fields), strict=True)
    return [mark.join(filter(None, row)) for row in rows] or [""] * len(features.shapes)


def _address_field(features: Features, carried: list[str], options: ReportOptions) -> str:
    if given := options.zone_address_field:
        if given.lower() == NO_COLUMN:
            return ""
        fields = features.fields(given)
        if len(fields) > 1:
            features.columns[given] = _joined(features, fields, " ")
        return given if len(fields) > 1 else fields[0]
    shown = {name: features.columns[name] for name in carried}
    return zone_fields.address_field(shown) or zone_fields.address_field(features.columns)


def _are_parcels(id_field: str, usual_m2: float, options: ReportOptions) -> bool:
    if options.zone_kind != "auto":
        return options.zone_kind == "parcel"
    if kind := zone_fields.kind_named(id_field):
        return kind == "parcel"
    return options.known_key.lower() not in ("", NO_COLUMN) or usual_m2 < _LARGEST_USUAL_PARCEL_M2


def _facts(zones: Zones, features: Features, polygons: int, where: str) -> Facts:
    name, others = zones.noun.capitalize(), len(features.shapes) - polygons
    set_aside = features.set_aside + Counter({"no polygon": others})
    id_words, address = zones.id_field.replace(",", " + ") or NO_COLUMN, zones.address_field
    facts = [
        (f"{name} rows", rows_in_words(features.file, polygons, set_aside)),
        (f"{name} columns", f"id: {id_words}; address: {address or NO_COLUMN}"),
    ]
    return [*facts, (f"{name} filter", where)] if where else facts


def read_zones(path: str, grid: Grid, options: ReportOptions) -> Zones:
    features = _read(path, grid, options, zone_fields.wanted(options))
    carried = [features.field(name) for name in options.zone_columns]
    address = _address_field(features, carried, options)
    if options.known and features.unread and not (address or options.zone_address_field):
        features = _read(path, grid, options, bool)  # permits may need an address by any name
        address = _address_field(features, carried, options)
    shapes, warnings = _polygons(features), list(features.warnings)
    areas = shapely.area(shapes)
    if not areas.any():
        raise VectorError(f"{path} has no polygons. Give parcels, wards or the like.")
    id_fields = zone_fields.id_fields(features, options.zone_field, warnings)
    ids = _joined(features, id_fields, "-")
    rows_by_id: dict[str | int, list[int]] = defaultdict(list)
    for row in np.flatnonzero(areas).tolist():
        rows_by_id[ids[row] or row].append(row)
    found = [
        Zone(
            ids[rows[0]] or f"#{rows[0] + 1}",
            shapes[rows[0]] if len(rows) == 1 else shapely.union_all(shapes[rows]),
            rows[0],
        )
        for rows in rows_by_id.values()
    ]
    id_field, usual_m2 = ",".join(id_fields), np.median(areas[areas > 0]) / metre_on(grid) ** 2
    columns = {name: features.columns[name] for name in (*carried, address) if name}
    are_parcels = _are_parcels(id_field, float(usual_m2), options)
    own_ids = [ids[zone.row] for zone in found]
    zones = Zones(found, own_ids, id_field, columns, address, are_parcels, warnings)
    zones.facts = _facts(zones, features, int(np.count_nonzero(areas)), options.zones_where)
    return zones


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
    leans_out = parcels and change.is_structure and shares.max() > 1 - shares.sum()
    if shares.sum() < 0.999 and not leans_out:
        outside = change.shape - shapely.union_all(parts)
        zones, parts = [*zones, None], np.append(parts, np.array([outside]))
        shares = np.append(shares, outside.area / change.shape.area)
    main = int(shares.argmax())
    lesser = np.flatnonzero(np.arange(len(parts)) != main)
    least_m2 = _LEAST_M2 if change.is_structure else _LEAST_GROUND_M2
    # Stacked flats each hold most of their building, however small it is.
    others = lesser[is_substantial(parts[lesser], least_m2, metre) | (shares[lesser] > _MOST)]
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
    plain = tiles | (rest < np.minimum(_LEAST_M2 * metre**2, _MOST * largest))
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
