"""Finds and opens the files of one date."""

from __future__ import annotations

import hashlib
import os
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from rasterio import Affine
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from changecap.errors import RasterError
from changecap.imagery.projection import Coordinates, densified, parse_crs, project

_RASTER_SUFFIXES = (
    ".tif",
    ".tiff",
    ".jp2",
    ".png",
    ".jpg",
    ".jpeg",
    ".img",
    ".webp",
    ".ecw",
    ".sid",
)
_DATE_TAG = re.compile(r"acqui|capture|sensing|image_?date|datetimeoriginal", re.IGNORECASE)
# QGIS draws an image without georeferencing at one unit a pixel, downward from the origin.
PIXEL_SPACE = Affine(1, 0, 0, 0, -1, 0)


def open_raster(path: str) -> Any:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            # As a Path, a name with "!", "#" or "?" is not taken for a URL.
            return rasterio.open(Path(path) if os.path.exists(path) else path)
    except (RasterioError, OSError) as error:
        if not os.path.exists(path) and not re.match(r"/vsi|\w\w+:", path):
            raise RasterError(
                f"{path} does not exist. Check the file's name and folder."
            ) from error
        raise RasterError(
            f"{path} is not a raster that can be read ({error}). "
            "Give a GeoTIFF, JPEG 2000, VRT, PNG or JPEG; QGIS can export other layers as GeoTIFF."
        ) from error


def raster_files(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    files = sorted(
        str(file)
        for file in Path(path).rglob("*")
        if file.suffix.lower() in _RASTER_SUFFIXES
        and not file.name.startswith(".")
        and not file.name.endswith(".heatmap.tif")
    )
    if not files:
        raise RasterError(
            f"The folder {path} holds no rasters. Name a raster, or a folder of tiles."
        )
    return files


@dataclass(frozen=True)
class Placement:
    """Where one file lies."""

    crs: str | None
    transform: Affine
    width: int
    height: int
    georeferenced: bool

    def to_pixels(self, x: Any, y: Any, crs: str | None) -> Coordinates:
        x, y = project(x, y, crs, self.crs)
        with np.errstate(invalid="ignore"):
            if self.crs and parse_crs(self.crs).is_geographic:
                # A raster across the antimeridian counts its longitudes past 180.
                middle = self.centre[0]
                x = (x - middle + 180) % 360 - 180 + middle
            return apply(~self.transform, x, y)

    def to_map(self, column: Any, row: Any, crs: str | None) -> Coordinates:
        return project(*apply(self.transform, column, row), self.crs, crs)

    @property
    def centre(self) -> tuple[float, float]:
        return apply(self.transform, self.width / 2, self.height / 2)

    def outline(self, crs: str | None, within: Any = None) -> Any:
        """The file's rim in `crs`; with `within`, a shape in `crs`, only the part near it."""
        rim = shapely.box(0, 0, self.width, self.height)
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


def apply(transform: Affine, x: Any, y: Any) -> tuple[Any, Any]:
    a, b, c, d, e, f = transform[:6]
    return a * x + b * y + c, d * x + e * y + f


def placement_of(dataset: Any, path: str, assumed_crs: str | None) -> Placement:
    if dataset.count == 0:
        raise RasterError(
            f"{path} is a container without bands of its own. Export one image of it."
        )
    georeferenced = not dataset.transform.is_identity
    if not georeferenced and (dataset.gcps[0] or dataset.rpcs):
        raise RasterError(
            f"{path} has control points but is not rectified. Warp it first, for instance with "
            "Raster > Projections > Warp in QGIS."
        )
    if dataset.transform.is_degenerate:
        raise RasterError(f"{path} has a pixel size of zero. Mend its georeferencing.")
    crs = dataset.crs.to_wkt() if dataset.crs else None
    sidecar = Path(path).with_suffix(".prj")
    if crs is None and sidecar.is_file():  # GDAL ignores it beside a PNG or JPEG
        crs = sidecar.read_text("utf-8-sig", "replace").strip()
    crs = crs if crs and not parse_crs(crs).is_engineering else assumed_crs
    if not georeferenced:
        return Placement(None, PIXEL_SPACE, dataset.width, dataset.height, False)
    wkt = parse_crs(crs).to_wkt() if crs else None
    return Placement(wkt, dataset.transform, dataset.width, dataset.height, True)


def acquisition_date(dataset: Any) -> str | None:
    """As YYYY-MM-DD. TIFFTAG_DATETIME is left out: it is when the file was written."""
    for name, value in {**dataset.tags(), **dataset.tags(ns="IMAGERY")}.items():
        found = re.match(r"\s*((?:19|20)\d\d)[-:/]?([01]\d)[-:/]?([0-3]\d)", value)
        if found and _DATE_TAG.search(name):
            return "-".join(found.groups())
    return None


def stamp_files(files: list[str]) -> str:
    """Differs when any of the files, such as a VRT's sources or a world file, is touched."""
    # QGIS writes statistics there just by showing the file.
    files = [name for name in files if not name.endswith(".aux.xml")]
    stats = [(name, os.stat(name)) for name in files if os.path.exists(name)]
    listing = [(os.path.basename(name), stat.st_size, stat.st_mtime_ns) for name, stat in stats]
    return hashlib.sha256(repr(listing).encode()).hexdigest()[:16]
