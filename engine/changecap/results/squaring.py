"""Gives a traced outline the straight walls and right angles that its building has.

The `buildingregulariser` library does this too, but needs GeoPandas and several times as long as
everything else that is done to an outline.
"""

from __future__ import annotations

import cv2
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from changecap.arrays import FloatMap

_CELLS = 2  # for each pixel, where shapes are drawn
_SHORTEST_WALL = 2.2  # pixels
_CLOSEST_WALLS = 2.5
_LEAST_OVERLAP = 0.8  # of the squared and the traced outline; a shape that fits worse is not square
_ROUND = 0.86  # of its enclosing circle; a square fills 0.64
_LEAST_ROUND_PIXELS = 200  # smaller roofs are all traced as blobs
_LONGEST = 1500


def _walls(places: FloatMap, lengths: FloatMap, extent: float) -> FloatMap:
    """Where, along one axis, the outline runs across it for some length; and both ends."""
    bins = (places * _CELLS).astype(int)
    profile = np.bincount(bins, lengths, int(extent * _CELLS) + 1)[None]
    along = cv2.GaussianBlur(profile, (0, 0), 0.8 * _CELLS, borderType=cv2.BORDER_CONSTANT)[0]
    reach = int(_CLOSEST_WALLS * _CELLS)
    peaks = along >= cv2.dilate(along[None], np.ones((1, 2 * reach + 1), np.uint8))[0]
    walls = [0.0]
    for peak in (np.flatnonzero(peaks & (along > 0)) + 0.5) / _CELLS:
        near = np.abs(places - peak) < _CLOSEST_WALLS / 2
        if lengths[near].sum() >= _SHORTEST_WALL:
            wall = float(np.average(places[near], weights=lengths[near]))
            walls += [wall] if wall > walls[-1] + 1 else []
    return np.array([*walls, extent])


def _cover(shape: BaseGeometry, xs: FloatMap, ys: FloatMap) -> FloatMap:
    """How much of the shape lies in each cell between the walls."""
    canvas = np.zeros((int(ys[-1] * _CELLS) + 1, int(xs[-1] * _CELLS) + 1), np.uint8)
    rings = shapely.get_rings(shapely.get_parts(shape))
    points = [(16 * (shapely.get_coordinates(r) * _CELLS - 0.5)).astype(np.int32) for r in rings]
    sums = cv2.integral(cv2.fillPoly(canvas, points, (1,), shift=4))
    corners = sums[np.ix_(*((axis * _CELLS).round().astype(int) for axis in (ys, xs)))]
    return np.diff(np.diff(corners, axis=0), axis=1).astype(float)


def squared(shape: BaseGeometry, seen: BaseGeometry | None = None) -> BaseGeometry | None:
    """None for what is round, or has wings at other angles.

    `seen` is the ground that was looked at, where its edge may cut the shape. That edge is no wall.
    """
    radius = shapely.minimum_bounding_radius(shape)
    is_round = shape.area > max(_LEAST_ROUND_PIXELS, _ROUND * np.pi * radius**2)
    if is_round or 2 * radius > _LONGEST:
        return None
    rings = shapely.get_rings(shapely.get_parts(shapely.segmentize(shape, 2)))
    points, owners = shapely.get_coordinates(rings, return_index=True)
    joined = owners[1:] == owners[:-1]
    steps, middles = np.diff(points, axis=0)[joined], (points[1:] + points[:-1])[joined] / 2
    if seen is not None:
        inside = shapely.contains_xy(seen, *middles.T)
        steps, middles = steps[inside], middles[inside]
    if len(steps) < 4:
        return None
    vectors = steps @ (1, 1j)
    # Four times the angle makes the four walls of a rectangle point one way.
    angle = np.angle((np.abs(vectors) * np.exp(4j * np.angle(vectors))).sum()) / 4
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    origin = (points @ turn).min(0) - 2
    extent = (points @ turn).max(0) + 2 - origin
    runs, places = np.abs(steps @ turn), middles @ turn - origin
    straight = np.maximum(runs - runs[:, ::-1], 0)  # a rounded corner is part of neither wall
    xs, ys = (_walls(places[:, axis], straight[:, 1 - axis], extent[axis]) for axis in (0, 1))

    def upright(geometry: BaseGeometry) -> BaseGeometry:
        return shapely.transform(geometry, lambda xy: xy @ turn - origin)

    ground = shapely.box(0, 0, *extent)
    if seen is not None:
        ground &= upright(seen)
    rows, columns = np.nonzero(2 * _cover(upright(shape), xs, ys) > _cover(ground, xs, ys))
    if not len(rows):
        return None
    cells = shapely.union_all(shapely.box(xs[columns], ys[rows], xs[columns + 1], ys[rows + 1]))
    square = shapely.transform(cells.simplify(1e-6), lambda xy: (xy + origin) @ turn.T)
    if not square.is_valid:
        return None
    if seen is not None:
        square &= seen
    shared = (square & shape).area
    whole = shapely.get_num_geometries(square) == 1
    fits = shared >= _LEAST_OVERLAP * (square.area + shape.area - shared)
    return square if whole and fits else None
