"""Opens one raster, and says where it lies."""

from __future__ import annotations

import math
import os
import re
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import rasterio
import shapely
import shapely.affinity
from rasterio import Affine
from rasterio.enums import Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT

from changecap.arrays import FloatMap, Samples
from changecap.errors import RasterError
from changecap.imagery.delivery.archives import read_sidecar
from changecap.imagery.proj_data import check_proj_data, use_own_proj_data
from changecap.imagery.projection import (
    Coordinates,
    densified,
    ground_distance,
    parse_crs,
    project,
    same_crs,
)

use_own_proj_data()

_DATE_TAG = re.compile(r"acqui|capture|sensing|image_?date|datetimeoriginal", re.IGNORECASE)
# QGIS draws an image without georeferencing at one unit a pixel, downward from the origin.
PIXEL_SPACE = Affine(1, 0, 0, 0, -1, 0)
_ANY_CRS = "EPSG:3857"  # stands for both sides where there is none, so that nothing is reprojected
UNREADABLE_CODE = "unreadable"  # of an error that a copy made by QGIS may get around
Number = TypeVar("Number", float, FloatMap)


def open_raster(path: str) -> DatasetReader:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            # As a Path, a name with "!", "#" or "?" is not taken for a URL.
            return rasterio.open(Path(path) if os.path.exists(path) else path)
    except (RasterioError, OSError) as error:
        if not os.path.exists(path) and not re.match(r"/vsi|<VRT|\w\w+:", path):
            raise RasterError(
                f"{path} does not exist. Check the file's name and folder."
            ) from error
        raise RasterError(
            f"{path} is not a raster that can be read ({error}). "
            "Give a GeoTIFF, JPEG 2000, VRT, PNG or JPEG; QGIS can export other layers as GeoTIFF.",
            code=UNREADABLE_CODE,
        ) from error


@dataclass(frozen=True)
class Placement:
    """Where one file lies."""

    crs: str | None
    transform: Affine
    width: int
    height: int
    georeferenced: bool
    unit_m: float | None = None  # of a local CRS, which has a unit but no place on the globe

    def to_pixels(self, x: Number, y: Number, crs: str | None) -> Coordinates:
        east, north = project(x, y, crs, self.crs)
        with np.errstate(invalid="ignore"):
            if self.crs and parse_crs(self.crs).is_geographic:
                # A raster across the antimeridian counts its longitudes past 180.
                middle = self.centre[0]
                east = (east - middle + 180) % 360 - 180 + middle
            return apply(~self.transform, east, north)

    def to_map(self, column: Number, row: Number, crs: str | None) -> Coordinates:
        return project(*apply(self.transform, column, row), self.crs, crs)

    @property
    def centre(self) -> tuple[float, float]:
        return apply(self.transform, self.width / 2, self.height / 2)

    def pixel_size(self, metres_per_unit: float = 1.0) -> float:
        """Ground metres; infinite off the globe. `metres_per_unit` serves where there is no CRS."""
        if not self.crs:
            return math.sqrt(abs(self.transform.determinant)) * metres_per_unit
        column, row = self.width / 2, self.height / 2
        steps = (apply(self.transform, column + 1, row), apply(self.transform, column, row + 1))
        return math.sqrt(math.prod(ground_distance(self.crs, self.centre, end) for end in steps))

    def in_unit(self, unit_m: float | None) -> Placement:
        """The same place in a local CRS that counts in another unit."""
        if not unit_m or not self.unit_m or math.isclose(unit_m, self.unit_m, rel_tol=1e-9):
            return self
        scaled = Affine.scale(self.unit_m / unit_m) * self.transform
        return replace(self, transform=scaled, unit_m=unit_m)

    def outline(self, crs: str | None, within: shapely.Geometry | None = None) -> shapely.Geometry:
        """The file's rim in `crs`; with `within`, a shape in `crs`, only the part near it."""
        rim = shapely.box(0, 0, self.width, self.height)
        if same_crs(self.crs, crs) and not (crs and parse_crs(crs).is_geographic):
            return shapely.affinity.affine_transform(rim, self.transform.to_shapely())
        if within is not None:
            # A continental raster's own rim may not survive the trip into a local CRS.
            x, y = shapely.get_coordinates(densified(within.envelope)).T
            near = np.column_stack(self.to_pixels(x, y, crs))
            if np.isfinite(near).all():
                rim = rim & shapely.Polygon(near).convex_hull.buffer(2, join_style="mitre")
        if rim.area == 0:
            return shapely.Polygon()
        columns, rows = shapely.get_coordinates(densified(rim)).T
        points = np.column_stack(self.to_map(columns, rows, crs))
        points = points[np.isfinite(points).all(1)]
        return shapely.Polygon(points).buffer(0) if len(points) > 3 else shapely.Polygon()


def apply(transform: Affine, x: Number, y: Number) -> tuple[Number, Number]:
    a, b, c, d, e, f = transform[:6]
    return a * x + b * y + c, d * x + e * y + f


def placement_of(
    dataset: DatasetReader, path: str, fallback_crs: str | None, crs: str | None = None
) -> Placement:
    """`crs` overrides the file's own, and `fallback_crs` serves a file that has none."""
    if dataset.count == 0:
        raise RasterError(
            f"{path} is a container without bands of its own. Export one image of it.",
            code=UNREADABLE_CODE,
        )
    georeferenced = not dataset.transform.is_identity
    if not georeferenced and (dataset.gcps[0] or dataset.rpcs):
        raise RasterError(
            f"{path} has control points but is not rectified. Warp it first, for instance with "
            "Raster > Projections > Warp in QGIS.",
            code=UNREADABLE_CODE,
        )
    if dataset.transform.is_degenerate:
        raise RasterError(f"{path} has a pixel size of zero. Mend its georeferencing.")
    if not georeferenced:
        return Placement(None, PIXEL_SPACE, dataset.width, dataset.height, False)
    # GDAL ignores a .prj beside a PNG or JPEG.
    crs = crs or (dataset.crs.to_wkt() if dataset.crs else read_sidecar(path, ".prj"))
    if not crs or parse_crs(crs).is_engineering:
        check_proj_data()
        crs = fallback_crs or crs
    placement = Placement(None, dataset.transform, dataset.width, dataset.height, True)
    if not crs:
        return placement
    parsed = parse_crs(crs)
    if not parsed.is_engineering:
        return replace(placement, crs=parsed.to_wkt())
    axis = parsed.axis_info[0]
    known = axis.unit_name.lower() != "unknown" or axis.unit_conversion_factor != 1
    return replace(placement, unit_m=axis.unit_conversion_factor) if known else placement


def read_warped(
    path: str,
    placement: Placement,
    band: int,
    crs: str | None,
    transform: Affine,
    shape: tuple[int, int],
    resampling: Resampling,
) -> Samples:
    """One band on another grid, with 0 where it has no value."""
    with (
        open_raster(path) as dataset,
        WarpedVRT(
            dataset,
            src_crs=placement.crs if crs else _ANY_CRS,
            src_transform=placement.transform,
            crs=crs or _ANY_CRS,
            transform=transform,
            width=shape[1],
            height=shape[0],
            resampling=resampling,
        ) as warped,
    ):
        values = warped.read(band)
        if warped.nodata is not None:
            values[values == warped.nodata] = 0
        return np.nan_to_num(values)


def acquisition_date(dataset: DatasetReader) -> str | None:
    """As YYYY-MM-DD. TIFFTAG_DATETIME is left out: it is when the file was written."""
    for name, value in {**dataset.tags(), **dataset.tags(ns="IMAGERY")}.items():
        found = re.match(r"\s*((?:19|20)\d\d)[-:/]?([01]\d)[-:/]?([0-3]\d)", value)
        if found and _DATE_TAG.search(name):
            return "-".join(found.groups())
    return None
