"""The user's areas, masks, parcels and permits, put in their right place on the imagery."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from changecap.arrays import Integers, Mask, Shapes
from changecap.errors import NoOverlapError, VectorError
from changecap.imagery.datums import datum_warning
from changecap.imagery.projection import (
    WGS84,
    crs_name,
    densified,
    parse_crs,
    project_shapes,
    same_crs,
)
from changecap.vectors.files import file_name, stored_layers
from changecap.vectors.filters import EVERY_ROW, FILTERED, Where
from changecap.vectors.stored import Columns, Features, FieldFilter, StoredLayer
from changecap.vectors.tables.places import named_places

if TYPE_CHECKING:
    from changecap.imagery.grid import Grid

_BENDS_FROM = 1000  # map units; a shorter edge is as straight in any CRS
_FEW_TILES = 64


def mended(shapes: Shapes) -> Shapes:
    broken = ~shapely.is_valid(shapes)
    shapes = shapes.copy()
    # The default method would make a hole wherever two parts overlap.
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure")
    return shapes


def _in_degrees(shapes: Shapes) -> Mask:
    return (np.abs(shapely.bounds(shapes)) <= (360, 90, 360, 90)).all(1)


def _projected(shapes: Shapes, source: str | None, target: str | None) -> Shapes:
    """What the target cannot hold comes out empty."""
    if same_crs(source, target):
        return shapes
    moved = project_shapes(shapes, source, target)
    west, south, east, north = shapely.bounds(moved).T
    with np.errstate(invalid="ignore"):
        long = np.maximum(east - west, north - south) > _BENDS_FROM
    bent = np.array([densified(shape) for shape in mended(shapes[long])], object)
    moved[long] = project_shapes(bent, source, target)
    moved[~np.isfinite(shapely.bounds(moved)).all(1)] = shapely.Polygon()
    return moved


def near(shapes: Shapes, ground: BaseGeometry) -> Mask:
    bounds, (west, south, east, north) = shapely.bounds(shapes), ground.bounds
    return (bounds[:, :2] <= (east, north)).all(1) & (bounds[:, 2:] >= (west, south)).all(1)


@dataclass(frozen=True)
class Placer:
    """Brings a file's shapes into `crs`.

    `ground` is the imagery's outline, against which a file without a CRS is checked. `own_crs`
    overrules the file's CRS, and `crs_flag` is how the user would give it.
    """

    file: str
    crs: str | None
    ground: BaseGeometry | None = None
    own_crs: str = ""
    crs_flag: str = ""

    @property
    def _remedy(self) -> str:
        flag = self.crs_flag
        return f"Name its CRS with {flag}." if flag else "Export it again with its real CRS."

    def _without_crs(self, shapes: Shapes, crs: str, warnings: list[str]) -> Shapes:
        """Only a reading that puts the shapes on the imagery is believed."""
        readings = [(f"in the imagery's CRS, {crs_name(crs)}", shapes, crs)]
        swapped = shapely.transform(shapes, lambda xy: xy[:, ::-1])
        orders = (("latitude and longitude", swapped), ("longitude and latitude", shapes))
        for words, reading in orders:
            if 2 * _in_degrees(reading).sum() > (~shapely.is_empty(shapes)).sum():
                readings.insert(0, (f"as {words}", reading, WGS84))
        for words, reading, source in readings:
            moved = _projected(reading, source, crs)
            if self.ground is None or near(moved, self.ground).any():
                warnings.append(f"{self.file} names no CRS, so it was read {words}.")
                return moved
        raise VectorError(
            f"{self.file} names no CRS, and lies off the imagery both as longitude and latitude "
            f"and in the imagery's CRS, {crs_name(crs)}. {self._remedy}"
        )

    def placed(self, shapes: Shapes, source: str | None, warnings: list[str]) -> Shapes:
        """Mended, and empty where a row has none."""
        shapes = np.where(shapely.is_missing(shapes), shapely.Polygon(), shapes)
        source, filled = self.own_crs or source, (~shapely.is_empty(shapes)).sum()
        # GeoJSON claims WGS 84 even when it was drawn over a plain image.
        if not self.crs or not filled:
            return mended(shapes)
        if not source:
            return mended(self._without_crs(shapes, self.crs, warnings))
        if parse_crs(source).is_geographic and 2 * _in_degrees(shapes).sum() < filled:
            raise VectorError(
                f"{self.file} claims to be in degrees, but its coordinates are not longitude and "
                f"latitude. {self._remedy}"
            )
        if self.ground is not None and (inexact := datum_warning(source, self.crs, self.ground)):
            warnings.append(f"{self.file}: {inexact}")
        return mended(_projected(shapes, source, self.crs))

    def place(self, layer: StoredLayer) -> None:
        """A table's shapes come from the first of its columns that has any."""
        if shapely.is_missing(layer.shapes).all() and (
            found := next(named_places(layer.columns), None)
        ):
            layer.shapes, layer.crs = found.shapes, found.crs
            if found.is_wkt:
                del layer.columns[found.fields[0]]
        layer.shapes = self.placed(layer.shapes, layer.crs, layer.warnings)


def features_of(file: str, layers: Sequence[StoredLayer]) -> Features:
    """The rows of all the layers, one after another."""
    columns: Columns = {name: [] for layer in layers for name in layer.columns}
    for layer in layers:
        for name, column in columns.items():
            column += layer.columns.get(name) or [""] * len(layer.shapes)
    return Features(
        np.concatenate([np.zeros(0, object), *(layer.shapes for layer in layers)]),
        columns,
        [number for layer in layers for number in layer.row_numbers],
        [fid for layer in layers for fid in layer.fids],
        list(dict.fromkeys(warning for layer in layers for warning in layer.warnings)),
        [name for layer in layers for name in layer.unread],
        sum((layer.set_aside for layer in layers), Counter[str]()),
        file,
    )


def off_the_imagery(file: str, shapes: Shapes, ground: BaseGeometry | None) -> list[str]:
    """A warning, if there are shapes and none is near."""
    if ground is None or shapely.is_empty(shapes).all() or near(shapes, ground).any():
        return []
    return [f"Nothing in {file} lies on the imagery. Check its CRS."]


def read_features(
    path: str | os.PathLike[str],
    crs: str | None,
    ground: BaseGeometry | None = None,
    *,
    fields: FieldFilter | None = None,
    own_crs: str = "",
    crs_flag: str = "",
    encoding: str = "",
    where: Where = EVERY_ROW,
) -> Features:
    """The features that have a shape, of every layer or of `FILE|layername=NAME`, in `crs`."""
    placer = Placer(file_name(path), crs, ground, own_crs, crs_flag)
    layers = list(stored_layers(path, fields, encoding, where))
    for layer in layers:
        placer.place(layer)
        layer.keep(np.flatnonzero(~shapely.is_empty(layer.shapes)).tolist(), "no shape")
    features = features_of(placer.file, layers)
    if not len(features.shapes):
        if features.set_aside[FILTERED]:
            raise VectorError(f"No shape in {path} passes the filter. Correct {where.flag}.")
        raise VectorError(f"{path} holds no geometry. Draw at least one shape in it and save it.")
    features.warnings.extend(off_the_imagery(placer.file, features.shapes, ground))
    return features


def clipped(shapes: Shapes, ground: BaseGeometry) -> Shapes:
    """The parts of the shapes that lie on the ground."""
    shapely.prepare(ground)
    shapes = shapes[near(shapes, ground)]
    crossing = ~shapely.contains_properly(ground, shapes)
    shapes[crossing] = shapely.intersection(shapes[crossing], ground)
    return shapes[~shapely.is_empty(shapes)]


def tiles_entered(grid: Grid, shapes: Shapes, ground: BaseGeometry) -> Integers:
    """Ids of the tiles that any shape enters on the ground. A county's parcels need no union."""
    shapes = clipped(shapes, ground)
    west, south, east, north = shapely.bounds(shapes).T
    left, right = np.clip(
        (np.array([west, east]) - grid.left) // grid.tile_size, 0, grid.columns - 1
    )
    top, bottom = np.clip((grid.top - np.array([north, south])) // grid.tile_size, 0, grid.rows - 1)
    across = (right - left + 1).astype(np.int64)
    counts = across * (bottom - top + 1).astype(np.int64)
    small = (counts <= _FEW_TILES) & (shapely.area(shapes) > 0)
    owners = np.repeat(np.flatnonzero(small), counts[small])
    nth = np.arange(len(owners)) - np.searchsorted(owners, owners)
    rows, columns = np.divmod(nth, across[owners])
    ids = grid.tile_id(top[owners] + rows, left[owners] + columns).astype(np.int64)
    candidates, which = np.unique(ids, return_inverse=True)
    x0, y0, x1, y1 = grid.bounds(candidates)
    slack = 0.01 * grid.pixel  # brushing an edge is not enough
    boxes = shapely.box(x0 + slack, y0 + slack, x1 - slack, y1 - slack)
    entered = ids[shapely.intersects(boxes[which], shapes[owners])]
    others = [grid.tiles_in(part) for part in shapely.get_parts(shapes[~small])]
    return np.unique(np.concatenate([entered, *others]))


def box_area(
    bbox: Sequence[float], own_crs: str | None, crs: str | None, ground: BaseGeometry
) -> BaseGeometry:
    """West, south, east, north: in degrees if that meets the `ground`, else in the raster's CRS."""
    west, south, east, north = bbox
    readings: list[tuple[BaseGeometry, str | None]] = []
    if crs and south < north and max(abs(west), abs(east)) <= 180 and max(-south, north) <= 90:
        if west < east:
            readings.append((shapely.box(*bbox), WGS84))
        elif east < west - 180:  # across the antimeridian
            readings.append((shapely.box(west, south, east + 360, north), WGS84))
    if west < east and south < north:
        readings.append((shapely.box(*bbox), own_crs))
    if not readings:
        raise VectorError("The box is empty or inside out. Give it as west, south, east, north.")
    for box, box_crs in readings:
        area = project_shapes(densified(box), box_crs, crs)
        if np.isfinite(area.bounds).all():
            (area,) = mended(np.array([area]))
            if area.intersects(ground):
                return area
    extent = " ".join(f"{edge:.5f}" for edge in project_shapes(ground, crs, WGS84).bounds)
    raise NoOverlapError(
        f"The box {' '.join(f'{edge:.10g}' for edge in bbox)} misses the imagery, which covers "
        f"{extent}. Give west, south, east, north in degrees or in the after image's CRS."
    )
