"""The engine's geometry, for the modules that it shares with the plugin."""

from __future__ import annotations

import io
import warnings
from collections.abc import Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from changecap.arrays import Shapes
from changecap.resultfile.schema import Box

_CURVED_TYPES = range(7, 13)  # from a collection, which may hold arcs, to a multisurface


def repaired(shape: BaseGeometry | None) -> BaseGeometry:
    """A valid, flat polygon or multipolygon. People draw outlines that cross themselves."""
    if shape is None:
        return shapely.Polygon()
    if shape.geom_type.endswith("Polygon") and shape.is_valid and not shape.has_z:
        return shape
    valid = shapely.make_valid(shapely.force_2d(shape), method="structure", keep_collapsed=False)
    parts = shapely.get_parts(shapely.get_parts(valid))
    return shapely.MultiPolygon(list(parts[shapely.area(parts) > 0]))


def _straightened(wkb: bytes) -> bytes:
    """Shapely knows no arcs, which QGIS can draw. GDAL turns them into short lines."""
    if int.from_bytes(wkb[1:5], "little" if wkb[0] else "big") % 1000 not in _CURVED_TYPES:
        return wkb
    import pyogrio  # a second GDAL: a run's first tile need not wait for it

    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pyogrio.raw.write(
            file, np.array([wkb], object), [], [], driver="GPKG", geometry_type="Unknown"
        )
        return bytes(pyogrio.raw.read(file)[2][0])


def from_wkb(wkbs: Sequence[bytes | None]) -> Shapes:
    shapes = shapely.from_wkb(
        np.array([_straightened(wkb) if wkb else None for wkb in wkbs], object), on_invalid="fix"
    )
    polygonal = np.isin(shapely.get_type_id(shapes), (3, 6))
    for index in np.flatnonzero(~(polygonal & shapely.is_valid(shapes)) | shapely.has_z(shapes)):
        shapes[index] = repaired(shapes[index])
    return np.asarray(shapes)


def rounded(wkbs: Sequence[bytes]) -> list[bytes]:
    """Equal for two copies of an outline, even if one has been to another CRS and back."""
    return list(shapely.to_wkb(shapely.transform(from_wkb(wkbs), lambda xy: xy.round(4))))


def to_wkb(shape: BaseGeometry) -> bytes:
    """As the layers of shapes store it."""
    return bytes(shapely.MultiPolygon(list(shapely.get_parts(shape))).wkb)


class ShapelyGeometry:
    def load(self, wkb: bytes) -> BaseGeometry | None:
        shape = repaired(shapely.from_wkb(_straightened(wkb), on_invalid="fix"))
        return shape if shape.area > 0 else None

    def bounds(self, shape: BaseGeometry) -> Box:
        west, south, east, north = shape.bounds
        return west, south, east, north

    def area(self, shape: BaseGeometry, within: Box | None = None) -> float:
        return float((shapely.clip_by_rect(shape, *within) if within else shape).area)

    def hull(self, boxes: Sequence[Box]) -> bytes:
        corners = np.array(boxes)[:, [0, 1, 0, 3, 2, 1, 2, 3]].reshape(-1, 2)
        return bytes(shapely.linestrings(corners).convex_hull.wkb)
