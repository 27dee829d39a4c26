"""Whether two rasters that overlap hold one picture, or two pictures of one place."""

from __future__ import annotations

import math

import cv2
import numpy as np
import shapely
from rasterio import Affine
from rasterio.enums import Resampling

from changecap.arrays import FloatMap
from changecap.imagery.delivery.listing import Raster
from changecap.imagery.rasters import read_warped

_SIDE, _CELL = 512, 32


def _green(raster: Raster, crs: str | None, transform: Affine, shape: tuple[int, int]) -> FloatMap:
    """NaN where it is blank or flat, as a collar is."""
    band, average = 2 if raster.count > 2 else 1, Resampling.average
    values = read_warped(raster.path, raster.placement, band, crs, transform, shape, average)
    green = values.astype(np.float32)
    flat = cv2.morphologyEx(green, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    green[cv2.dilate((flat | (green == 0)).view(np.uint8), np.ones((7, 7), np.uint8)) > 0] = np.nan
    return green


def _correlations(one: FloatMap, other: FloatMap) -> list[float]:
    """Of each cell in which either has more than noise to show."""
    valid = np.isfinite(one + other)
    if not valid.any():
        return []
    spreads, found = (one[valid].std(), other[valid].std()), []
    for top in range(0, one.shape[0], _CELL):
        for left in range(0, one.shape[1], _CELL):
            box = np.s_[top : top + _CELL, left : left + _CELL]
            a, b = one[box][valid[box]], other[box][valid[box]]
            if len(a) < _CELL**2 / 4 or not (a.std() and b.std()):
                continue
            if max(a.std() / spreads[0], b.std() / spreads[1]) > 0.4:
                found.append(float(np.corrcoef(a, b)[0, 1]))
    return found


def same_picture(
    one: Raster, other: Raster, overlap: shapely.Geometry, crs: str | None, pixel: float
) -> bool | None:
    """None where they share no ground with data. `pixel` is the coarser one's, in `crs`."""
    west, south, east, north = overlap.bounds
    step = 2 * pixel  # forgives resampling and compression
    spans = ((east - west) / step, (north - south) / step)
    width, height = (max(1, min(_SIDE, math.floor(span))) for span in spans)
    shares = (0.5,) if max(spans) < 2 * _SIDE else (0.2, 0.5, 0.8)
    correlations = []
    for share in shares:
        left = west + (spans[0] - width) * share * step
        top = north - (spans[1] - height) * share * step
        transform = Affine(step, 0, left, 0, -step, top)
        pictures = [_green(raster, crs, transform, (height, width)) for raster in (one, other)]
        correlations += _correlations(*pictures)
    if not correlations:
        return None
    # A visual product clips what the analytic one beside it still shows.
    allowed = 0.01 if one.dtype == other.dtype else 0.1
    return bool(np.mean(np.less(correlations, 0.7)) <= allowed)
