"""Outlines as QgsGeometry: reading and storing them, splitting, joining and squaring up."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from itertools import groupby

from qgis.core import Qgis, QgsGeometry, QgsPointXY, QgsRectangle, QgsWkbTypes

from ..common import UserError, tr

Box = tuple[float, float, float, float]
_RECTANGULAR = 0.85  # of its box, which an outline with rounded corners still fills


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


def _edges(ring: list[complex]) -> list[tuple[complex, complex]]:
    return list(zip(ring, ring[1:]))


def _square_ring(outline: QgsGeometry, turn: complex) -> list[QgsPointXY]:
    """Each run of edges that head along, or across, the walls' direction becomes one wall."""
    ring = [complex(point.x(), point.y()) / turn for point in outline.asPolygon()[0]]

    def is_along(edge: tuple[complex, complex]) -> bool:
        step = edge[1] - edge[0]
        return abs(step.real) >= abs(step.imag)

    runs = [(along, list(edges)) for along, edges in groupby(_edges(ring), is_along)]
    if len(runs) % 2:  # the ring began in the middle of a wall
        runs[0][1].extend(runs.pop()[1])
    middles = [
        sum((a + b) / 2 * abs(b - a) for a, b in edges) / sum(abs(b - a) for a, b in edges)
        for _, edges in runs
    ]
    corners = [
        complex(following.real, middle.imag) if along else complex(middle.real, following.imag)
        for (along, _), middle, following in zip(runs, middles, middles[1:] + middles[:1])
    ]
    return [QgsPointXY((corner * turn).real, (corner * turn).imag) for corner in corners]


def _square_part(part: QgsGeometry) -> QgsGeometry:
    rectangle = part.orientedMinimumBoundingBox()[0]
    filled = part.area() / rectangle.area()
    if filled < _RECTANGULAR:
        tolerance = 0.06 * math.sqrt(part.area())
        plain = part.simplify(tolerance)
        ring = [complex(point.x(), point.y()) for point in plain.asPolygon()[0]]
        # Four times an edge's angle is the same for all walls of a right-angled building.
        heading = sum(cmath.rect(abs(b - a) ** 2, 4 * cmath.phase(b - a)) for a, b in _edges(ring))
        turn = cmath.rect(1, cmath.phase(heading) / 4)
        rings = [QgsGeometry.fromPolygonXY([ring]) for ring in plain.asPolygon()]
        walls = [_square_ring(ring, turn) for ring in rings]
        squared = QgsGeometry.fromPolygonXY([[*ring, ring[0]] for ring in walls if len(ring) > 3])
        if squared.isGeosValid() and squared.symDifference(part).area() < 0.3 * part.area():
            return _grown(squared, (part.area() - squared.area()) / squared.length())
    centre, scale = rectangle.centroid().asPoint(), math.sqrt(filled)
    corners = [centre + (corner - centre) * scale for corner in rectangle.asPolygon()[0]]
    return QgsGeometry.fromPolygonXY([corners])


def square_up(shape: QgsGeometry) -> QgsGeometry:
    """Right-angled walls of about the same area. QGIS's orthogonalize leaves a blob a blob."""
    return QgsGeometry.unaryUnion([_square_part(part) for part in polygons_of(shape)])
