"""Finishes a traced outline: squared where its building is, and else smoothed."""

from __future__ import annotations

import math
from functools import partial

import shapely
from shapely.geometry.base import BaseGeometry

from changecap.resultfile.squaring import Ring, square_rings

_LEAST_OVERLAP = 0.8  # of the squared and the traced outline; a shape that fits worse is not square
_ROUND = 0.86  # of its enclosing circle; a square fills 0.64
_LEAST_ROUND_PIXELS = 200  # smaller roofs are all traced as blobs
_LONGEST = 1500
_TOLERANCE = 0.75
_NOISE = 0.2  # pixels; fewer corners are quicker to square


def _rings(shape: BaseGeometry) -> list[Ring]:
    rings = [shape]
    if not isinstance(shape, shapely.Polygon) or shapely.get_num_interior_rings(shape):
        rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(shape)))
    return [shapely.get_coordinates(ring).view(complex)[:, 0].tolist() for ring in rings]


def _lies_in(area: BaseGeometry, point: complex) -> bool:
    return bool(shapely.contains_xy(area, point.real, point.imag))


def squared(shape: BaseGeometry, seen: BaseGeometry | None = None) -> BaseGeometry | None:
    """None for what is round, or has wings at other angles.

    `seen` is the ground that was looked at, if its edge cuts the shape.
    """
    radius = shapely.minimum_bounding_radius(shape)
    if shape.area > max(_LEAST_ROUND_PIXELS, _ROUND * math.pi * radius**2) or 2 * radius > _LONGEST:
        return None
    traced = _rings(shape.simplify(_NOISE))
    if seen is None:
        rings = square_rings(traced, _LEAST_OVERLAP)
    else:
        rings = square_rings(traced, _LEAST_OVERLAP, _rings(seen), partial(_lies_in, seen))
    if not rings:
        return None
    shell, *holes = ([(point.real, point.imag) for point in ring] for ring in rings)
    square = shapely.Polygon(shell, holes)
    if not square.is_valid:
        return None
    square = square if seen is None else square & seen
    return square if isinstance(square, shapely.Polygon) and not square.is_empty else None


def finished(shape: BaseGeometry, seen: BaseGeometry, cut: bool, square: bool) -> BaseGeometry:
    """Squared where that is wanted and fits, and else smoothed; never beyond the `seen` ground."""
    outline = squared(shape, seen if cut else None) if square else None
    outline = shape.simplify(_TOLERANCE) if outline is None else outline
    return outline if seen.covers(outline) else outline & seen
