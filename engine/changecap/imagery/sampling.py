"""Fits a date's stretch to a fixed sample of the ground that a run can look at.

The sample lies on a lattice over the ground that all dates cover, less what is excluded. It never
depends on the area of interest, and its size does not grow with the raster.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

import cv2
import numpy as np
import shapely
from rasterio import Affine, features
from rasterio.errors import RasterioError
from rasterio.windows import Window

from changecap.arrays import FloatMap, Mask
from changecap.imagery.exclusion import Exclusion
from changecap.imagery.projection import project_shapes
from changecap.imagery.rasters import open_raster
from changecap.imagery.source import Part, Source
from changecap.imagery.stretch import CELL, Stretch, fit_stretch, ground_cells

_SIDE = 2 * CELL
_READ_WHOLE = 1600**2  # pixels
_LATTICES = (8, 20)  # windows each way; the second where the first finds little ground
_ENOUGH_CELLS = 48
_FEW_FILES = 16
_FINEST_M = 0.25  # finer pixels are averaged, so that a cell holds more than one roof's tiles


def _factor(part: Part) -> int:
    return min(4, max(1, int(_FINEST_M / part.layout.pixel_m)))


def _covering(source: Source, ground: shapely.Geometry, crs: str | None) -> list[list[Window]]:
    """For each part, the one window that holds all of its `ground`, if it has any."""
    windows: list[list[Window]] = []
    for part in source.parts:
        place, factor = part.placement, _factor(part)
        inside = place.outline(crs, ground) & ground
        if not inside.area:
            windows.append([])
            continue
        x, y = shapely.get_coordinates(inside).T
        columns, rows = place.to_pixels(x, y, crs)
        spans = [
            (max(0, round(at.min()) // factor * factor), min(size, math.ceil(at.max() - 0.01)))
            for at, size in ((rows, place.height), (columns, place.width))
        ]
        windows.append([Window.from_slices(*spans)] if all(a < b for a, b in spans) else [])
    return windows


def _lattice(
    source: Source, ground: shapely.Geometry, crs: str | None, across: int
) -> list[list[Window]]:
    west, south, east, north = ground.bounds
    # More points where the ground fills little of its box, as a corridor does.
    across = min(2000, math.ceil(across * math.sqrt(ground.envelope.area / ground.area)))
    steps = (np.arange(across) + 0.5) / across
    x, y = np.meshgrid(west + (east - west) * steps, north - (north - south) * steps)
    inside = shapely.contains_xy(ground, x, y)
    x, y = x[inside], y[inside]
    windows = []
    for part in source.parts:
        place, side = part.placement, _SIDE * _factor(part)
        columns, rows = place.to_pixels(x, y, crs)
        on = (columns >= 0) & (columns < place.width) & (rows >= 0) & (rows < place.height)
        corners = np.column_stack([columns[on], rows[on]]).astype(int) // side * side
        windows.append(
            [
                Window(left, top, min(side, place.width - left), min(side, place.height - top))
                for left, top in np.unique(corners, axis=0).tolist()
            ]
        )
    return windows


def _with_pictures(source: Source, crs: str | None) -> shapely.Geometry:
    """Roughly where the files are not flat. Unlike a lattice, this passes over all of them."""
    places = []
    for part in source.parts[:: math.ceil(len(source.parts) / _FEW_FILES)]:
        place = part.placement
        step = math.ceil(max(place.width, place.height) / 512)
        shape = (math.ceil(place.height / step), math.ceil(place.width / step))
        with open_raster(part.path) as dataset, contextlib.suppress(RasterioError):
            glimpse = dataset.read(part.layout.bands[0], out_shape=shape, out_dtype="float32")
            varied = cv2.morphologyEx(np.nan_to_num(glimpse), cv2.MORPH_GRADIENT, None) > 0
            varied = cv2.morphologyEx(varied.view(np.uint8), cv2.MORPH_OPEN, None)
            scale = Affine.scale(place.width / shape[1], place.height / shape[0])
            found = features.shapes(varied, varied > 0, transform=place.transform * scale)
            places += [
                project_shapes(shapely.geometry.shape(outline), place.crs, crs)
                for outline, _ in found
            ]
    return shapely.union_all(shapely.make_valid(places)) if places else shapely.Polygon()


def _attempts(
    source: Source, ground: shapely.Geometry, crs: str | None
) -> Iterator[list[list[Window]]]:
    """Samples that look ever harder, for a file that is mostly blank."""
    yield _lattice(source, ground, crs, _LATTICES[0])
    yield _lattice(source, ground, crs, _LATTICES[1])
    pictured = _with_pictures(source, crs) & ground
    if 0 < pictured.area < ground.area / 4:
        yield _lattice(source, pictured, crs, _LATTICES[1])


def _cut(array: FloatMap | Mask) -> FloatMap:
    """Into cells, with zeros where one is not whole."""
    rows, columns = (math.ceil(side / CELL) for side in array.shape[:2])
    padded = np.zeros((rows * CELL, columns * CELL, *array.shape[2:]), array.dtype)
    padded[: array.shape[0], : array.shape[1]] = array
    cells = padded.reshape(rows, CELL, columns, CELL, *array.shape[2:]).swapaxes(1, 2)
    return cells.reshape(-1, *cells.shape[2:])


def _cells(
    part: Part, windows: list[Window], exclusion: Exclusion | None, fills: bool
) -> Iterator[tuple[FloatMap, FloatMap]]:
    with open_raster(part.path) as dataset:
        for window in windows:
            try:
                values, valid = part.layout.read(dataset, window, _factor(part), fills)
            except RasterioError:
                continue  # the run will report it, tile by tile
            valid &= values.any(-1)
            if exclusion and valid.any():
                valid &= ~exclusion.within_file(part.placement, window, valid.shape)
            yield _cut(np.where(valid[..., None], values, 0).astype(np.float32)), _cut(valid)


def _sample(
    source: Source, windows: list[list[Window]], exclusion: Exclusion | None, fills: bool
) -> tuple[FloatMap, Mask]:
    pieces = [(np.zeros((0, CELL, CELL, 3), np.float32), np.zeros((0, CELL, CELL), bool))]
    for part, some in zip(source.parts, windows, strict=True):
        if some:
            pieces += _cells(part, some, exclusion, fills)
    cells, valid = zip(*pieces, strict=True)
    return np.concatenate(cells), np.concatenate(valid)


def fitted_stretch(
    source: Source, ground: shapely.Geometry, crs: str | None, exclusion: Exclusion | None = None
) -> Stretch:
    """`ground` is in `crs`."""
    first = source.parts[0]
    if first.dtype == "uint8" or first.layout.palette:
        return Stretch()
    if not ground.area:
        return Stretch(reason="no valid pixel was found to fit one")
    windows = _covering(source, ground, crs) if len(source.parts) <= _FEW_FILES else []
    pixels = sum(window.width * window.height for some in windows for window in some)
    if windows and pixels <= _READ_WHOLE * _factor(first) ** 2:
        cells, valid = _sample(source, windows, exclusion, fills=True)
    else:
        # Following a fill out of each small window would cost more than the sample. A filled
        # cell is flat, and is dropped for that.
        for windows in _attempts(source, ground, crs):
            cells, valid = _sample(source, windows, exclusion, fills=False)
            whole = cells[valid.all((1, 2))]
            if len(whole) and np.count_nonzero(ground_cells(whole)) >= _ENOUGH_CELLS:
                break
    with open_raster(first.path) as dataset:
        scales = [dataset.scales[band - 1] or 1.0 for band in first.layout.bands]
        offsets = [dataset.offsets[band - 1] for band in first.layout.bands]
    return fit_stretch(cells, valid, scales, offsets)
