"""A permit table, and where each of its rows is under any choice of columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import shapely

from changecap.arrays import Shapes
from changecap.errors import VectorError
from changecap.imagery.grid import Grid
from changecap.imagery.projection import WGS84, parse_crs, project_shapes
from changecap.reports.options import ReportOptions
from changecap.reports.parcels.records import Zone
from changecap.reports.parcels.zones import Zones
from changecap.vectors.files import file_name, stored_layers
from changecap.vectors.filters import FILTERED, Where
from changecap.vectors.placing import Placer, features_of
from changecap.vectors.tables import places
from changecap.vectors.tables.addresses import AddressIndex
from changecap.vectors.tables.keys import KeyIndex

Fields = tuple[str, ...]  # the columns that fill one role; none where it is empty
Homes = dict[int, list[Zone]]  # by a row's position
OWN_SHAPES: Fields = ("the layer's shapes",)
_AROUND_M = 50_000  # how far from the imagery an office's permits lie


class PermitTable:
    def __init__(self, path: str, zones: Zones | None, grid: Grid, options: ReportOptions) -> None:
        self.file, self.zones, self.ground = file_name(path), zones, grid.outline()
        self._placer = Placer(self.file, grid.crs, self.ground, options.known_crs, "--known-crs")
        where = Where(options.known_where, "--known-where")
        layers = list(stored_layers(path, bool, options.encoding, where))
        for layer in layers:
            layer.shapes = self._placer.placed(layer.shapes, layer.crs, layer.warnings)
        self.features = features_of(self.file, layers)
        self.columns, self.rows = self.features.columns, len(self.features.shapes)
        if not self.rows:
            if self.features.set_aside[FILTERED]:
                raise VectorError(f"No row of {path} passes the filter. Correct --known-where.")
            raise VectorError(f"{path} has no rows. Export it again.")
        self.shapes: dict[Fields, Shapes] = {(): np.full(self.rows, shapely.Polygon())}
        if not shapely.is_empty(self.features.shapes).all():
            self.shapes[OWN_SHAPES] = self.features.shapes
        self.said_of: dict[Fields, list[str]] = defaultdict(list)  # warnings, for a place if used
        self.coarse: set[Fields] = set()  # places whose coordinates miss a house's parcel
        self._homes: dict[tuple[str, Fields], Homes] = {}

    def cells(self, fields: Fields) -> list[str]:
        if len(fields) == 1:
            return self.columns[fields[0]]
        return [" ".join(filter(None, row)) for row in self.parts(fields)] or [""] * self.rows

    def parts(self, fields: Fields) -> list[tuple[str, ...]]:
        return list(zip(*(self.columns[name] for name in fields), strict=True))

    def sample(self, fields: Fields) -> list[tuple[str, ...]]:
        """About a hundred rows, from all over the table."""
        step = max(1, self.rows // 100)
        return list(zip(*(self.columns[name][::step] for name in fields), strict=True))

    def add_place(self, place: places.Place) -> None:
        fields = place.fields
        self.shapes[fields] = self._placer.placed(place.shapes, place.crs, self.said_of[fields])
        xy = shapely.get_coordinates(place.shapes)
        if len(xy) and (np.abs(xy) <= 180).all() and (xy.round(3) == xy).mean() > 0.9:
            self.coarse.add(fields)

    def possible_places(self) -> Iterator[tuple[places.Place, bool]]:
        """Each with whether its name or spelling gives it away, and not only its numbers."""
        named = list(places.named_places(self.columns))
        yield from ((place, True) for place in named)
        taken = {name for place in named for name in place.fields}
        rest = {name: column for name, column in self.columns.items() if name not in taken}
        yield from ((place, False) for place in places.unnamed_places(rest, self._surroundings()))

    def _surroundings(self) -> list[tuple[float, ...]]:
        """In the imagery's CRS and in degrees."""
        crs = self._placer.crs
        if not crs or not parse_crs(crs).geodetic_crs:
            return []
        around = self.ground.buffer(_AROUND_M).envelope
        in_degrees = project_shapes(around, crs, WGS84).bounds
        # Near a grid's origin, any two columns of numbers would pass for coordinates.
        if around.distance(shapely.Point(0, 0)) == 0:
            return [in_degrees]
        return [in_degrees, around.bounds]

    @cached_property
    def keys(self) -> KeyIndex:
        return KeyIndex(self.zones.ids if self.zones else [])

    @cached_property
    def addresses(self) -> AddressIndex:
        zones = self.zones
        return AddressIndex(list(map(zones.address, zones.all)) if zones else [])

    def homes(self, role: str, fields: Fields) -> Homes:
        """The zones that the rows name by these columns, as their parcel, address or place."""
        if not fields or not self.zones:
            return {}
        if (role, fields) not in self._homes:
            homes = defaultdict(list)
            for row, zone in self._found(role, fields, self.zones):
                homes[row].append(self.zones.all[zone])
            self._homes[role, fields] = dict(homes)
        return self._homes[role, fields]

    def _found(self, role: str, fields: Fields, zones: Zones) -> Iterator[tuple[int, int]]:
        if role == "parcel":
            for row, found in enumerate(self.keys.find_rows(self.parts(fields))):
                yield from ((row, zone) for zone in found)
        elif role == "address":
            for row, cell in enumerate(self.cells(fields)):
                if cell and (zone := self.addresses.find(cell)) is not None:
                    yield row, zone
        elif zones.are_parcels:  # one point must not clear a ward
            shapes = self.shapes[fields]
            points = np.where(shapely.area(shapes) > 0, shapely.point_on_surface(shapes), shapes)
            yield from zip(*(side.tolist() for side in zones.meeting(points)), strict=True)
