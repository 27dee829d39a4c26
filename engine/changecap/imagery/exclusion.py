"""Ground to leave out, such as cloud or water: polygons, or a raster that is non-zero there."""

from __future__ import annotations

import os

import numpy as np
import shapely
from rasterio import Affine
from rasterio._err import CPLE_BaseError
from rasterio.enums import Resampling
from rasterio.errors import RasterioError
from rasterio.features import rasterize
from rasterio.windows import Window

from changecap.arrays import Mask
from changecap.errors import RasterError
from changecap.imagery.datums import datum_warning
from changecap.imagery.delivery.listing import RASTER_SUFFIXES
from changecap.imagery.grid import Grid
from changecap.imagery.rasters import Placement, open_raster, placement_of, read_warped
from changecap.imagery.reader import Area
from changecap.imagery.stamps import Stamp
from changecap.vectors.placing import read_features


class Exclusion:
    def __init__(self, path: str | os.PathLike[str], grid: Grid) -> None:
        self.path, self.grid = os.fspath(path), grid
        self._polygons = None
        self._ground = grid.outline()
        try:
            dataset = open_raster(self.path)
        except RasterError as error:
            if self.path.lower().endswith(RASTER_SUFFIXES) and os.path.exists(self.path):
                raise self._damaged(error) from error
            self._read_polygons()
            return
        with dataset:
            self._files = list(dataset.files)
            placement = placement_of(dataset, self.path, grid.crs)
            self._placement = placement.in_unit(grid.pixel_m / grid.pixel)
            try:  # a file that was cut short has lost its last block
                dataset.read(1, window=Window(dataset.width - 1, dataset.height - 1, 1, 1))
            except RasterioError as error:
                raise self._damaged(error) from error
        if grid.crs and not self._placement.crs:
            raise RasterError(f"The mask {self.path} has no georeferencing. Georeference it.")

    def _read_polygons(self) -> None:
        features = read_features(self.path, self.grid.crs, self._ground)
        self._polygons, self._warnings = shapely.STRtree(features.shapes), list(features.warnings)
        self._files = [self.path.partition("|")[0]]

    def _damaged(self, error: BaseException) -> RasterError:
        return RasterError(
            f"The --exclude mask {self.path} is damaged or cut short: its pixels cannot be read "
            f"({error.__cause__ or error}). Copy or make it again."
        )

    def stamp(self) -> Stamp:
        return Stamp.of(self._files)

    def warnings(self) -> list[str]:
        if self._polygons is not None:
            return self._warnings
        if self._placement.outline(self.grid.crs, self._ground).intersects(self._ground):
            return [datum_warning(self._placement.crs, self.grid.crs, self._ground)]
        return [
            f"The --exclude mask {self.path} lies outside the imagery, so it masks nothing. "
            "Check its CRS."
        ]

    def excluded(self, area: Area) -> Mask:
        west, north = self.grid.to_map(area.left, area.top)
        transform = Affine(self.grid.pixel, 0, west, 0, -self.grid.pixel, north)
        return self._on(transform, (area.height, area.width))

    def within_file(self, placement: Placement, window: Window, shape: tuple[int, ...]) -> Mask:
        """For a small window of an image, read in `shape`."""
        (top, bottom), (left, right) = window.toranges()
        columns, rows = np.array([[left, right, left], [top, top, bottom]], float)
        (x, x1, x2), (y, y1, y2) = placement.to_map(columns, rows, self.grid.crs)
        height, width = shape
        transform = Affine(
            (x1 - x) / width, (x2 - x) / height, x, (y1 - y) / width, (y2 - y) / height, y
        )
        return self._on(transform, (height, width))

    def _on(self, transform: Affine, shape: tuple[int, int]) -> Mask:
        if self._polygons is None:
            try:
                crs, nearest = self.grid.crs, Resampling.nearest
                values = read_warped(self.path, self._placement, 1, crs, transform, shape, nearest)
            except (RasterioError, CPLE_BaseError) as error:
                raise self._damaged(error) from error
            return values != 0
        corners = [transform * (x, y) for x in (0, shape[1]) for y in (0, shape[0])]
        shapes = self._polygons.geometries[self._polygons.query(shapely.MultiPoint(corners))]
        if not len(shapes):
            return np.zeros(shape, bool)
        return rasterize(shapes, shape, transform=transform, dtype="uint8") > 0
