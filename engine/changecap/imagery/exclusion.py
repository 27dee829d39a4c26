"""Ground to leave out, such as cloud or water: polygons, or a raster that is non-zero there."""

from __future__ import annotations

import os

import numpy as np
import shapely
from rasterio import Affine
from rasterio.enums import Resampling
from rasterio.features import rasterize
from rasterio.vrt import WarpedVRT

from changecap.errors import RasterError
from changecap.imagery.bands import Pixels
from changecap.imagery.grid import Grid
from changecap.imagery.rasters import open_raster, placement_of
from changecap.imagery.reader import Area
from changecap.imagery.vectors import read_features

_ANY_CRS = "EPSG:3857"  # stands for both sides where there is none, so that nothing is reprojected


class Exclusion:
    def __init__(self, path: str | os.PathLike[str], grid: Grid) -> None:
        self.path, self.grid = os.fspath(path), grid
        self._polygons = None
        try:
            dataset = open_raster(self.path)
        except RasterError:
            self._polygons = shapely.STRtree(read_features(path, grid.crs).shapes)
            return
        with dataset:
            self._placement = placement_of(dataset, self.path, grid.crs)
        if grid.crs and not self._placement.crs:
            raise RasterError(f"The mask {self.path} has no georeferencing. Georeference it.")

    def excluded(self, area: Area) -> Pixels:
        grid = self.grid
        west, north = grid.to_map(area.left, area.top)
        transform = Affine(grid.pixel, 0, west, 0, -grid.pixel, north)
        if self._polygons is None:
            return self._from_raster(area, transform)
        box = shapely.box(west, north, *grid.to_map(area.left + area.width, area.top + area.height))
        shapes = self._polygons.geometries[self._polygons.query(box)]
        if not len(shapes):
            return np.zeros((area.height, area.width), bool)
        return rasterize(shapes, (area.height, area.width), transform=transform, dtype="uint8") > 0

    def _from_raster(self, area: Area, transform: Affine) -> Pixels:
        with (
            open_raster(self.path) as dataset,
            WarpedVRT(
                dataset,
                src_crs=self._placement.crs if self.grid.crs else _ANY_CRS,
                src_transform=self._placement.transform,
                crs=self.grid.crs or _ANY_CRS,
                transform=transform,
                width=area.width,
                height=area.height,
                resampling=Resampling.nearest,
            ) as warped,
        ):
            return np.nan_to_num(warped.read(1, masked=True).filled(0)) != 0
