"""The user's areas, masks, parcels and permits, put in their right place on the imagery."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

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
from changecap.vectors.files import Columns, FieldFilter, StoredLayer, stored_layers
from changecap.vectors.tables import cells

if TYPE_CHECKING:
    from changecap.imagery.grid import Grid

_BENDS_FROM = 1000  # map units; a shorter edge is as straight in any CRS
_FEW_TILES = 64
Geometry = TypeVar("Geometry", BaseGeometry, Shapes)


@dataclass(frozen=True)
class Features:
    file: str  # its name, for messages
    shapes: Shapes  # an empty one where a row has no place
    columns: Columns
    row_numbers: list[int]
    warnings: list[str]
    unread: list[str]  # the fields that were not wanted

    def field(self, name: str) -> str:
        """The field that the user means, whatever its case and spacing."""
        found = [name] if name in self.columns else cells.named(self.columns, [cells.folded(name)])
        if not found:
            names = ", ".join(dict.fromkeys([*self.unread, *self.columns]))
            raise VectorError(f"{self.file} has no field {name}. Use one of: {names}.")
        return found[0]


def mended(shapes: Geometry) -> Geometry:
    if isinstance(shapes, BaseGeometry):
        return mended(np.array([shapes]))[0]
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


def _near(shapes: Shapes, ground: BaseGeometry) -> Mask:
    bounds, (west, south, east, north) = shapely.bounds(shapes), ground.bounds
    return (bounds[:, :2] <= (east, north)).all(1) & (bounds[:, 2:] >= (west, south)).all(1)


def _placed_without_crs(
    layer: StoredLayer, file: str, crs: str, ground: BaseGeometry | None, remedy: str
) -> Shapes:
    """Only a reading that puts the shapes on the imagery is believed."""
    shapes = layer.shapes
    readings = [(f"in the imagery's CRS, {crs_name(crs)}", shapes, crs)]
    swapped = shapely.transform(shapes, lambda xy: xy[:, ::-1])
    for words, reading in (("latitude and longitude", swapped), ("longitude and latitude", shapes)):
        if 2 * _in_degrees(reading).sum() > (~shapely.is_empty(shapes)).sum():
            readings.insert(0, (f"as {words}", reading, WGS84))
    for words, reading, source in readings:
        moved = _projected(reading, source, crs)
        if ground is None or _near(moved, ground).any():
            layer.warnings.append(f"{file} names no CRS, so it was read {words}.")
            return moved
    raise VectorError(
        f"{file} names no CRS, and lies off the imagery both as longitude and latitude and in the "
        f"imagery's CRS, {crs_name(crs)}. {remedy}"
    )


def _placed(
    layer: StoredLayer, file: str, crs: str | None, ground: BaseGeometry | None, crs_flag: str
) -> Shapes:
    remedy = f"Name its CRS with {crs_flag}." if crs_flag else "Export it again with its real CRS."
    # GeoJSON claims WGS 84 even when it was drawn over a plain image.
    if not crs or shapely.is_empty(layer.shapes).all():
        return layer.shapes
    if not layer.crs:
        return _placed_without_crs(layer, file, crs, ground, remedy)
    placed = ~shapely.is_empty(layer.shapes)
    if parse_crs(layer.crs).is_geographic and 2 * _in_degrees(layer.shapes).sum() < placed.sum():
        raise VectorError(
            f"{file} claims to be in degrees, but its coordinates are not longitude and latitude. "
            f"{remedy}"
        )
    if ground is not None and (inexact := datum_warning(layer.crs, crs, ground)):
        layer.warnings.append(f"{file}: {inexact}")
    return _projected(layer.shapes, layer.crs, crs)


def read_features(
    path: str | os.PathLike[str],
    crs: str | None,
    ground: BaseGeometry | None = None,
    *,
    fields: FieldFilter | None = None,
    own_crs: str = "",
    crs_flag: str = "",
    encoding: str = "",
    keep_unplaced: bool = False,
) -> Features:
    """Every layer's features, mended and in `crs`. `FILE|layername=NAME` picks one layer.

    `ground` is the imagery's outline, against which a file without a CRS is checked. `own_crs`
    overrules the file's CRS, and `crs_flag` is how the user would give it.
    """
    file = Path(os.fspath(path).partition("|")[0]).name
    layers = [layer for layer in stored_layers(path, fields, encoding) if len(layer.shapes)]
    for layer in layers:
        layer.crs = own_crs or layer.crs
        layer.shapes[shapely.is_missing(layer.shapes)] = shapely.Polygon()
        layer.shapes = mended(_placed(layer, file, crs, ground, crs_flag))
    shapes = np.concatenate([np.zeros(0, object), *(layer.shapes for layer in layers)])
    placed = ~shapely.is_empty(shapes)
    if not (len(shapes) if keep_unplaced else placed.any()):
        raise VectorError(
            f"{path} has no rows. Export it again."
            if keep_unplaced
            else f"{path} holds no geometry. Draw at least one shape in it and save it."
        )
    warnings = [warning for layer in layers for warning in layer.warnings]
    if len(layers) > 1:
        warnings.append(
            f"All the layers of {file} were used: {', '.join(layer.name for layer in layers)}. "
            f"Name one as {file}|layername=NAME."
        )
    if ground is not None and placed.any() and not _near(shapes, ground).any():
        warnings.append(f"Nothing in {file} lies on the imagery. Check its CRS.")
    kept = range(len(shapes)) if keep_unplaced else np.flatnonzero(placed).tolist()
    columns = {}
    for name in dict.fromkeys(name for layer in layers for name in layer.columns):
        parts = (layer.columns.get(name) or [""] * len(layer.shapes) for layer in layers)
        column = [cell for part in parts for cell in part]
        columns[name] = [column[row] for row in kept]
    numbers = [number for layer in layers for number in layer.row_numbers]
    numbers = [numbers[row] for row in kept]
    unread = [name for layer in layers for name in layer.unread]
    return Features(file, shapes[kept], columns, numbers, list(dict.fromkeys(warnings)), unread)


def clipped(shapes: Shapes, ground: BaseGeometry) -> Shapes:
    """The parts of the shapes that lie on the ground."""
    shapely.prepare(ground)
    shapes = shapes[_near(shapes, ground)]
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
    readings: list[tuple[BaseGeometry, str | None, bool]] = []
    if crs and south < north and max(abs(west), abs(east)) <= 180 and max(-south, north) <= 90:
        readings.append(
            (
                shapely.box(west, south, east + 360 * (east < west), north),
                WGS84,
                east < west - 180 or west < east,
            )
        )
    readings.append((shapely.box(*bbox), own_crs, west < east and south < north))
    readings = [reading for reading in readings if reading[2]]
    if not readings:
        raise VectorError("The box is empty or inside out. Give it as west, south, east, north.")
    for box, box_crs, _ in readings:
        area = project_shapes(densified(box), box_crs, crs)
        if np.isfinite(area.bounds).all() and mended(area).intersects(ground):
            return mended(area)
    extent = " ".join(f"{edge:.5f}" for edge in project_shapes(ground, crs, WGS84).bounds)
    raise NoOverlapError(
        f"The box {' '.join(f'{edge:.10g}' for edge in bbox)} misses the imagery, which covers "
        f"{extent}. Give west, south, east, north in degrees or in the after image's CRS."
    )
