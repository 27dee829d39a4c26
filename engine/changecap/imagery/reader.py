"""Reads any window of the grid from one date, as 8-bit RGB with a validity mask.

Pixels are resampled with OpenCV through a mesh of exactly projected points. That covers any CRS,
rotation and the antimeridian in one path, and is two to nine times as quick as GDAL's warper
(benchmarks/warping.py).
"""

from __future__ import annotations

import copy
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from changecap.arrays import FloatMap, Image, Mask
from changecap.errors import RasterError
from changecap.imagery.grid import Grid
from changecap.imagery.rasters import open_raster
from changecap.imagery.source import Part, Source

_MESH = 32
_OPEN_FILES = 32


class UnreadableWindow(Exception):
    """A file is damaged or gone at this place."""


@dataclass(frozen=True)
class Patch:
    pixels: Image
    valid: Mask


@dataclass(frozen=True)
class Area:
    """In the grid's pixels."""

    left: int
    top: int
    width: int
    height: int

    def moved(self, across: int, down: int) -> Area:
        return Area(self.left + across, self.top + down, self.width, self.height)


def _blank(area: Area) -> Patch:
    shape = (area.height, area.width)
    return Patch(np.zeros((*shape, 3), np.uint8), np.zeros(shape, bool))


def _upsampled(mesh: FloatMap, area: Area) -> FloatMap:
    """Linear interpolation of a mesh whose nodes are `_MESH` pixels apart."""
    steps = np.arange(_MESH, dtype=np.float32) / _MESH
    mesh = mesh.astype(np.float32)
    wide = (mesh[:, :-1, None] + np.diff(mesh, axis=1)[..., None] * steps).reshape(len(mesh), -1)
    wide = wide[:, : area.width]
    full = wide[:-1, None] + np.diff(wide, axis=0)[:, None] * steps[:, None]
    return full.reshape(-1, area.width)[: area.height]


class SourceReader:
    """Threads may share one, and read at the same time."""

    def __init__(self, source: Source, grid: Grid) -> None:
        self.source, self.grid = source, grid
        self._idle: list[tuple[str, DatasetReader]] = []  # open files; the last was used last
        self._lock, self._strips_lock = threading.Lock(), threading.Lock()
        self._index = None
        if len(source.parts) > 1:
            self._index = shapely.STRtree([p.placement.outline(grid.crs) for p in source.parts])

    def through(self, grid: Grid) -> SourceReader:
        """The same open files on another grid of the same CRS."""
        view = copy.copy(self)
        view.grid = grid
        return view

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop()[1].close()

    def read(self, area: Area) -> Patch:
        parts = list(self.source.parts)
        if self._index is not None:
            corner = self.grid.to_map(area.left + area.width, area.top + area.height)
            box = shapely.box(*self.grid.to_map(area.left, area.top), *corner)
            parts = [parts[index] for index in sorted(self._index.query(box))]
        patch = self._read_part(parts[0], area) if parts else _blank(area)
        for part in parts[1:]:
            if patch.valid.all():
                break
            other = self._read_part(part, area)
            gaps = other.valid & ~patch.valid
            patch.pixels[gaps], patch.valid[gaps] = other.pixels[gaps], True
        return patch

    @contextmanager
    def _opened(self, path: str) -> Iterator[DatasetReader]:
        """For this thread alone, since GDAL's datasets are not thread-safe."""
        with self._lock:
            found = [index for index, (name, _) in enumerate(self._idle) if name == path]
            dataset = self._idle.pop(found[-1])[1] if found else open_raster(path)
        try:
            yield dataset
        except BaseException:
            dataset.close()  # GDAL would serve the half-filled blocks from its cache next time
            raise
        with self._lock:
            self._idle.append((path, dataset))
            if len(self._idle) > _OPEN_FILES:
                self._idle.pop(0)[1].close()

    def _fetch(self, part: Part, window: Window, factor: int = 1) -> Patch:
        # Neighbouring blocks need the same strips, and each open dataset would decode them anew.
        turn = self._strips_lock if part.striped else nullcontext()
        try:
            with turn, self._opened(part.path) as dataset:
                values, valid = part.layout.read(dataset, window, factor)
        except (RasterioError, RasterError) as error:
            raise UnreadableWindow(f"{part.name}: {error.__cause__ or error}") from error
        return Patch(self.source.stretch(values), valid)

    def _read_part(self, part: Part, area: Area) -> Patch:
        across = area.left + 0.5 + _MESH * np.arange(math.ceil(area.width / _MESH) + 1)
        down = area.top + 0.5 + _MESH * np.arange(math.ceil(area.height / _MESH) + 1)
        x, y = self.grid.to_map(*np.meshgrid(across, down))
        columns, rows = part.placement.to_pixels(x, y, self.grid.crs)
        if not (np.isfinite(columns).all() and np.isfinite(rows).all()):
            return _blank(area)
        offsets = np.stack([columns - across, rows - down[:, None]])
        whole = offsets[:, :1, :1].round()
        if np.abs(offsets - whole).max() < 0.02:
            return self._copy(part, area.moved(int(whole[0, 0, 0]), int(whole[1, 0, 0])))
        return self._resample(part, area, columns, rows)

    def _copy(self, part: Part, area: Area) -> Patch:
        """`area` is in the file's own pixels."""
        left, top = max(0, area.left), max(0, area.top)
        width = min(part.placement.width, area.left + area.width) - left
        height = min(part.placement.height, area.top + area.height) - top
        if (width, height) == (area.width, area.height):
            return self._fetch(part, Window(left, top, width, height))
        patch = _blank(area)
        if width > 0 and height > 0:
            inside = self._fetch(part, Window(left, top, width, height))
            box = np.s_[top - area.top :, left - area.left :]
            patch.pixels[box][:height, :width] = inside.pixels
            patch.valid[box][:height, :width] = inside.valid
        return patch

    def _resample(self, part: Part, area: Area, columns: FloatMap, rows: FloatMap) -> Patch:
        steps = [
            math.hypot(columns[at] - columns[0, 0], rows[at] - rows[0, 0])
            for at in ((0, 1), (1, 0))
        ]
        scale = min(steps) / _MESH  # file pixels in a grid pixel
        factor = max(1, int(scale + 0.01))

        def span(places: FloatMap, size: int) -> tuple[int, int]:
            start = max(0, (math.floor(places.min() / factor) - 3) * factor)
            return start, min(size, (math.ceil(places.max() / factor) + 3) * factor) - start

        (left, width), (top, height) = (
            span(columns, part.placement.width),
            span(rows, part.placement.height),
        )
        if width <= 0 or height <= 0:
            return _blank(area)
        read = self._fetch(part, Window(left, top, width, height), factor)
        pixels, shape = read.pixels, read.valid.shape
        if (rest := scale / factor) > 1.25:
            pixels = cv2.GaussianBlur(pixels, (0, 0), 0.4 * math.sqrt(rest**2 - 1))
        x = _upsampled((columns - left) * shape[1] / width - 0.5, area)
        y = _upsampled((rows - top) * shape[0] / height - 0.5, area)
        if not read.valid.all():
            pixels = _bled_outward(pixels, read.valid)
        pixels = cv2.remap(pixels, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        return Patch(pixels, cv2.remap(read.valid.view(np.uint8), x, y, cv2.INTER_NEAREST) > 0)


def _bled_outward(pixels: Image, valid: Mask) -> Image:
    """Fills the rim of no-data with its neighbours, so that interpolation draws no dark seam."""
    kept = pixels * valid[..., None]
    return np.where(valid[..., None], pixels, cv2.dilate(kept, np.ones((5, 5), np.uint8)))
