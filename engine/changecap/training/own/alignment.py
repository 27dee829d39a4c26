"""Moves footprints onto the roofs that they stand for.

A footprint is surveyed on the ground and a roof is seen from aside, so the two seldom coincide.
An outline fits where the picture has edges that run the same way as its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np
import shapely
from numpy.typing import ArrayLike
from rasterio.features import rasterize

from changecap.arrays import FloatMap, Image, Mask, Shapes

REACH = 16  # pixels: 8 m, for all the footprints of a picture together
_OWN_REACH = 6  # and 3 m more for each by itself
_FAINT = 30.0  # a Sobel response; stronger edges count alike, so that shadows do not decide
_CLEAR_GAIN = 3.0  # standard deviations over the fit of a chance shift
_COST = 0.006  # of fit, for each squared pixel that a single footprint moves


def burned(shapes: Sequence[shapely.Geometry] | Shapes, size: Sequence[int]) -> Mask:
    """`shapes` are in the picture's pixels."""
    if not len(shapes):
        return np.zeros(size[:2], bool)
    mask: Mask = rasterize(list(shapes), tuple(size[:2]), dtype="uint8").view(bool)
    return mask


def edge_directions(picture: Image) -> FloatMap:
    """Two channels, the cosine and sine of twice each edge's angle, times its strength up to 1."""
    smooth = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 0.8)
    x, y = (cv2.Sobel(smooth, -1, *axis) for axis in ((1, 0), (0, 1)))
    bands = 3 if picture.ndim == 3 else 1
    mean = np.full((1, bands), 1 / bands)
    xx, yy, xy = (cv2.transform(product, mean) for product in (x * x, y * y, x * y))
    strength = xx + yy + _FAINT**2
    return cv2.merge([(xx - yy) / strength, 2 * xy / strength])


def _fits(edges: FloatMap, mask: Mask, reach: int) -> FloatMap:
    """From -1 to 1, for each shift of up to `reach`. `edges` is that much wider all round."""
    outline = edge_directions(mask * np.uint8(48))
    length = np.hypot(outline[..., 0], outline[..., 1]).sum()
    return cv2.matchTemplate(edges, outline, cv2.TM_CCORR) / max(length, 1.0)


def _best(fits: FloatMap) -> tuple[int, int]:
    row, column = np.unravel_index(fits.argmax(), fits.shape)
    return int(column) - len(fits) // 2, int(row) - len(fits) // 2


def _padded(edges: FloatMap, width: int) -> FloatMap:
    return np.pad(edges, ((width, width), (width, width), (0, 0)))


def common_fits(edges: FloatMap, shapes: Shapes) -> FloatMap:
    """How well all the footprints fit under each shift. Those of several pictures can be summed."""
    return len(shapes) * _fits(_padded(edges, REACH), burned(shapes, edges.shape), REACH)


def clear_shift(fits: FloatMap) -> tuple[int, int] | None:
    """Right and down, in pixels. None where no shift stands out."""
    return _best(fits) if fits.max() > np.median(fits) + _CLEAR_GAIN * fits.std() else None


def moved(shapes: Shapes, shift: ArrayLike) -> Shapes:
    return shapely.transform(shapes, lambda xy: xy + shift)


@dataclass(frozen=True)
class Placed:
    shapes: Shapes
    fits: FloatMap  # of each; NaN where too little of it is in the picture to tell


def placed(edges: FloatMap, shapes: Shapes) -> Placed:
    """Each footprint at its own best place nearby. It moves only for a clearly better fit."""
    side, padded = len(edges), _padded(edges, _OWN_REACH)
    steps = np.arange(-_OWN_REACH, _OWN_REACH + 1) ** 2
    cost = _COST * (steps[:, None] + steps)
    shapes, fits = shapes.copy(), np.full(len(shapes), np.nan, np.float32)
    boxes = (shapely.bounds(shapes) + np.array([-3, -3, 4, 4])).clip(0, side).astype(int)
    inside = shapely.area(shapely.clip_by_rect(shapes, 0, 0, side, side)) / shapely.area(shapes)
    for index in np.flatnonzero(inside > 0.6):
        left, top, right, bottom = boxes[index]
        mask = burned(moved(shapes[[index]], (-left, -top)), (bottom - top, right - left))
        around = padded[top : bottom + 2 * _OWN_REACH, left : right + 2 * _OWN_REACH]
        found = _fits(around, mask, _OWN_REACH) - cost
        shapes[index], fits[index] = moved(shapes[[index]], _best(found))[0], found.max()
    return Placed(shapes, fits)


def means_under(shapes: Shapes, values: FloatMap) -> FloatMap:
    if not len(shapes):
        return np.zeros(0, np.float32)
    numbered = rasterize(zip(shapes, count(1)), values.shape, dtype="int32").ravel()
    sums, areas = (
        np.bincount(numbered, weights, len(shapes) + 1) for weights in (values.ravel(), None)
    )
    return (sums / np.maximum(areas, 1))[1:].astype(np.float32)
