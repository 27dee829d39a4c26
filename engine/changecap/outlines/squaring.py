"""Gives a traced outline the straight walls and right angles that its building has.

The `buildingregulariser` library does this too, but it would bring GeoPandas into every install.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from changecap.arrays import FloatMap, Mask

_CELLS = 2  # for each pixel, where shapes are drawn
_SHORTEST_WALL = 2.2  # pixels
_CLOSEST_WALLS = 2.5
_LEAST_OVERLAP = 0.8  # of the squared and the traced outline; a shape that fits worse is not square
_ROUND = 0.86  # of its enclosing circle; a square fills 0.64
_LEAST_ROUND_PIXELS = 200  # smaller roofs are all traced as blobs
_LONGEST = 1500
_TOLERANCE = 0.75
_BLUR = cv2.getGaussianKernel(11, 0.8 * _CELLS)[:, 0]
_NEIGHBOURS = np.ones((1, 2 * int(_CLOSEST_WALLS * _CELLS) + 1), np.uint8)


def _walls(places: FloatMap, lengths: FloatMap, extent: float) -> FloatMap:
    """Where, along one axis, the outline runs across it for some length; and both ends."""
    profile = np.bincount((places * _CELLS).astype(int), lengths, len(_BLUR))
    along = np.convolve(profile, _BLUR, "same")
    peaks = np.flatnonzero((along > 0) & (along >= cv2.dilate(along[None], _NEIGHBOURS)[0]))
    near = np.abs(places - (peaks[:, None] + 0.5) / _CELLS) < _CLOSEST_WALLS / 2
    totals = near @ lengths
    long = totals >= _SHORTEST_WALL
    walls = [0.0]
    for wall in (near[long] @ (lengths * places) / totals[long]).tolist():
        if wall > walls[-1] + 1:
            walls.append(wall)
    return np.array([*walls, extent])


def _rings(shape: BaseGeometry) -> list[FloatMap]:
    if isinstance(shape, shapely.Polygon) and not shapely.get_num_interior_rings(shape):
        return [shapely.get_coordinates(shape)]
    return [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(shape))]


def _cover(rings: Sequence[FloatMap], xs: FloatMap, ys: FloatMap) -> FloatMap:
    """The area inside the rings, in each cell between the walls."""
    columns, rows = ((axis * _CELLS + 0.5).astype(int) for axis in (xs, ys))
    canvas = np.zeros((rows[-1], columns[-1]), np.uint8)
    points = [(16 * (ring * _CELLS - 0.5)).astype(np.int32) for ring in rings]
    sums = cv2.integral(cv2.fillPoly(canvas, points, (1,), shift=4))[rows][:, columns]
    return sums[1:, 1:] - sums[1:, :-1] - sums[:-1, 1:] + sums[:-1, :-1]


def _joined_cells(filled: Mask, xs: FloatMap, ys: FloatMap) -> BaseGeometry:
    rows, columns = np.nonzero(filled)
    top, bottom, left, right = rows[0], rows[-1] + 1, columns.min(), columns.max() + 1
    if len(rows) == (bottom - top) * (right - left):
        return shapely.box(xs[left], ys[top], xs[right], ys[bottom])
    cells = shapely.box(xs[columns], ys[rows], xs[columns + 1], ys[rows + 1])
    return shapely.union_all(cells).simplify(1e-6)


def squared(shape: BaseGeometry, seen: BaseGeometry | None = None) -> BaseGeometry | None:
    """None for what is round, or has wings at other angles.

    `seen` is the ground that was looked at, if its edge cuts the shape. That edge is no wall.
    """
    radius = shapely.minimum_bounding_radius(shape)
    if shape.area > max(_LEAST_ROUND_PIXELS, _ROUND * np.pi * radius**2) or 2 * radius > _LONGEST:
        return None
    rings = _rings(shapely.segmentize(shape, 3))
    steps = np.concatenate([ring[1:] - ring[:-1] for ring in rings])
    middles = np.concatenate([ring[1:] for ring in rings]) - steps / 2
    if seen is not None:
        steps *= shapely.contains_xy(seen, *middles.T)[:, None]
    vectors = steps[:, 0] + 1j * steps[:, 1]
    # Four times the angle makes the four walls of a rectangle point one way.
    angle = cmath.phase((np.abs(vectors) * np.exp(4j * np.angle(vectors))).sum()) / 4
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    runs, places = np.abs(steps @ turn), middles @ turn
    origin = places.min(0) - 3
    places -= origin
    straight = np.maximum(runs - runs[:, ::-1], 0)  # a rounded corner is part of neither wall
    extent = places.max(0) + 3
    xs, ys = (_walls(places[:, axis], straight[:, 1 - axis], extent[axis]) for axis in (0, 1))

    inside = _cover([ring @ turn - origin for ring in rings], xs, ys)
    ground = [shapely.get_coordinates(shapely.box(0, 0, *extent))]
    if seen is not None:
        ground = [ring @ turn - origin for ring in _rings(seen)]
    room = _cover(ground, xs, ys)
    filled = 2 * inside > room
    shared = inside[filled].sum()
    if not shared or shared < _LEAST_OVERLAP * (room[filled].sum() + inside.sum() - shared):
        return None
    square = shapely.transform(_joined_cells(filled, xs, ys), lambda xy: (xy + origin) @ turn.T)
    if not square.is_valid:
        return None
    square = square if seen is None else square & seen
    return square if isinstance(square, shapely.Polygon) and not square.is_empty else None


def finished(shape: BaseGeometry, seen: BaseGeometry, cut: bool, square: bool) -> BaseGeometry:
    """Squared where that is wanted and fits, and else smoothed; never beyond the `seen` ground."""
    outline = squared(shape, seen if cut else None) if square else None
    outline = shape.simplify(_TOLERANCE) if outline is None else outline
    return outline if seen.covers(outline) else outline & seen
