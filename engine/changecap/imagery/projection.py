"""Coordinates between CRSs, and what a CRS unit is on the ground."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TypeVar

import numpy as np
import shapely
from numpy.typing import ArrayLike
from pyproj import CRS, Geod, Transformer
from pyproj.exceptions import ProjError

from changecap.arrays import FloatMap, Shapes
from changecap.errors import RasterError

WGS84 = "EPSG:4326"
_EARTH = Geod(ellps="WGS84")
Coordinates = tuple[FloatMap, FloatMap]
Geometry = TypeVar("Geometry", shapely.Geometry, Shapes)


@lru_cache(maxsize=64)
def parse_crs(text: str) -> CRS:
    try:
        return CRS.from_user_input(text).to_2d()
    except ProjError as error:
        raise RasterError(f"{text[:80]} is not a CRS. Give a code such as EPSG:32614.") from error


@lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> Transformer | None:
    if parse_crs(source).equals(parse_crs(target), ignore_axis_order=True):
        return None
    try:
        return Transformer.from_crs(parse_crs(source), parse_crs(target), always_xy=True)
    except ProjError as error:
        raise RasterError(
            f"There is no way from {crs_name(source)} to {crs_name(target)}. "
            "Reproject the data to a common CRS first."
        ) from error


def same_crs(source: str | None, target: str | None) -> bool:
    return not source or not target or source == target or _transformer(source, target) is None


def crs_name(crs: str | None) -> str:
    return parse_crs(crs).name if crs else "no CRS"


def project(x: ArrayLike, y: ArrayLike, source: str | None, target: str | None) -> Coordinates:
    """Points that the target cannot hold come out infinite."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    transformer = _transformer(source, target) if source and target and source != target else None
    if transformer is not None:
        # pyproj takes an array of one for a scalar.
        x, y = transformer.transform(*((x.tolist(), y.tolist()) if x.size == 1 else (x, y)))
    return np.asarray(x), np.asarray(y)


def project_shapes(shapes: Geometry, source: str | None, target: str | None) -> Geometry:
    if same_crs(source, target):
        return shapes
    return shapely.transform(
        shapes, lambda xy: np.column_stack(project(xy[:, 0], xy[:, 1], source, target))
    )


def densified(shape: shapely.Geometry) -> shapely.Geometry:
    """With enough vertices that its edges bend as they should in another CRS."""
    west, south, east, north = shape.bounds
    span = max(east - west, north - south)
    return shapely.segmentize(shape, span / 32) if span > 0 else shape


def ground_distance(crs: str, start: tuple[float, float], end: tuple[float, float]) -> float:
    """Metres, or infinity where either point is off the globe."""
    lon, lat = project([start[0], end[0]], [start[1], end[1]], crs, WGS84)
    distance = float(_EARTH.inv(lon[0], lat[0], lon[1], lat[1])[2])
    return distance if math.isfinite(distance) else math.inf


def unit_on_ground(crs: str, x: float, y: float) -> tuple[float, float]:
    """Ground metres in one unit of a projected CRS, along x and along y."""
    return ground_distance(crs, (x, y), (x + 1, y)), ground_distance(crs, (x, y), (x, y + 1))


def metres_per_unit(crs: str, x: float, y: float) -> float:
    """The unit's own length where the projection is true to 0.5%, so that UTM areas stay round."""
    measured = math.sqrt(math.prod(unit_on_ground(crs, x, y)))
    nominal = float(parse_crs(crs).axis_info[0].unit_conversion_factor)
    return nominal if abs(measured / nominal - 1) < 0.005 else measured


def local_utm(lon: float, lat: float) -> str:
    zone = int((lon + 180) % 360 // 6) + 1
    return str(parse_crs(f"EPSG:{(32600 if lat >= 0 else 32700) + zone}").to_wkt())
