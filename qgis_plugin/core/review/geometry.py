"""Outlines as QgsGeometry: reading and storing them, splitting, joining and squaring up."""

from __future__ import annotations

import math
from collections.abc import Sequence

from qgis.core import Qgis, QgsGeometry, QgsPointXY, QgsRectangle, QgsWkbTypes

from ..common import UserError, tr
from ..result_format import squaring

Box = tuple[float, float, float, float]


def box_of(extent: QgsRectangle) -> Box:
    return extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum()


def polygons_of(shape: QgsGeometry) -> list[QgsGeometry]:
    polygon = QgsWkbTypes.GeometryType.PolygonGeometry
    parts = []
    for part in shape.asGeometryCollection():
        if part.isMultipart():
            parts += polygons_of(part)
        elif part.type() == polygon and part.area() > 0:
            parts.append(part)
    return parts


def from_wkb(wkb: bytes | None) -> QgsGeometry:
    """A valid, flat multipolygon, whatever was drawn; null where it has no area."""
    shape = QgsGeometry()
    if not wkb:
        return shape
    shape.fromWkb(wkb)
    if shape.isNull():
        return shape
    shape.convertToStraightSegment()
    shape.get().dropZValue()
    shape.get().dropMValue()
    parts = polygons_of(shape if shape.isGeosValid() else shape.makeValid())
    return QgsGeometry.collectGeometry(parts) if parts else QgsGeometry()


def to_wkb(shape: QgsGeometry) -> bytes:
    stored = QgsGeometry(shape)
    stored.convertToMultiType()
    return bytes(stored.asWkb())


class Geometry:
    """What a result file needs to measure its shapes."""

    def load(self, wkb: bytes) -> QgsGeometry | None:
        shape = from_wkb(wkb)
        return None if shape.isNull() else shape

    def bounds(self, shape: QgsGeometry) -> Box:
        return box_of(shape.boundingBox())

    def area(self, shape: QgsGeometry, within: Box | None = None) -> float:
        if within is not None:
            shape = shape.intersection(QgsGeometry.fromRect(QgsRectangle(*within)))
        return max(0.0, shape.area())

    def hull(self, boxes: Sequence[Box]) -> bytes:
        squares = [QgsGeometry.fromRect(QgsRectangle(*box)) for box in boxes]
        return bytes(QgsGeometry.collectGeometry(squares).convexHull().asWkb())


def checked(shape: QgsGeometry) -> QgsGeometry:
    if not shape.isGeosValid() or shape.area() <= 0:
        raise UserError(tr("An outline needs three corners or more, and must not cross itself."))
    return shape


def polygon_through(points: Sequence[QgsPointXY]) -> QgsGeometry:
    return checked(QgsGeometry.fromPolygonXY([[*points, *points[:1]]]))


def split(shape: QgsGeometry, line: Sequence[QgsPointXY]) -> list[QgsGeometry]:
    """The largest piece comes first."""
    edges = [QgsGeometry(shape.constGet().boundary()), QgsGeometry.fromPolylineXY(list(line))]
    faces = polygons_of(QgsGeometry.polygonize([QgsGeometry.unaryUnion(edges)]))
    pieces = [face for face in faces if shape.contains(face.pointOnSurface())]
    if len(pieces) < 2:
        raise UserError(tr("Draw the line right across the outline, from outside to outside."))
    return sorted(pieces, key=QgsGeometry.area, reverse=True)


def _grown(shape: QgsGeometry, distance: float) -> QgsGeometry:
    """Its corners stay sharp."""
    return shape.buffer(distance, 1, Qgis.EndCapStyle.Flat, Qgis.JoinStyle.Miter, 3)


def join(one: QgsGeometry, other: QgsGeometry, widest_gap: float) -> QgsGeometry:
    """A narrow gap between them is filled. Across a wider one they stay two parts."""
    both, gap = one.combine(other), one.distance(other)
    if len(polygons_of(both)) == 1 or gap > widest_gap:
        return both
    reach = gap + widest_gap / 10
    closed = _grown(_grown(both, reach), -reach)
    return closed if len(polygons_of(closed)) == 1 and closed.area() >= both.area() else both


def _square_part(part: QgsGeometry) -> QgsGeometry:
    """Where no walls can be told, it becomes a rectangle of the same area."""
    origin = complex(*box_of(part.boundingBox())[:2])
    unit = math.sqrt(part.area()) / 20  # the engine squares houses of about 20 pixels
    rings = [
        [(complex(point.x(), point.y()) - origin) / unit for point in ring]
        for ring in part.forceRHR().asPolygon()
    ]
    walls = ([corner * unit + origin for corner in ring] for ring in squaring.square_rings(rings))
    squared = QgsGeometry.fromPolygonXY(
        [[QgsPointXY(c.real, c.imag) for c in ring] for ring in walls]
    )
    if squared.isGeosValid() and squared.area():
        return squared
    box = part.orientedMinimumBoundingBox()[0]
    centre, scale = box.centroid().asPoint(), math.sqrt(part.area() / box.area())
    return QgsGeometry.fromPolygonXY([[centre + (c - centre) * scale for c in box.asPolygon()[0]]])


def square_up(shape: QgsGeometry) -> QgsGeometry:
    """With the engine's own squaring. QGIS's orthogonalize leaves a blob a blob."""
    return QgsGeometry.unaryUnion([_square_part(part) for part in polygons_of(shape)])
