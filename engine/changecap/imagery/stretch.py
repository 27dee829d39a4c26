"""Stored values to the 8-bit colour that the models learned on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from changecap.arrays import FloatMap, Image, Mask, Samples

CELL = 32  # the side of the squares that a sample is judged in
_WIDENINGS = (257, 256, 64, 16, 8, 4, 1, 1 / 255)  # what 8-bit colour is multiplied by to store it
# Where the darkest and brightest percent of an ordinary orthophoto lie.
_DARK, _BRIGHT = 28, 225
StretchOption = Sequence[float] | Sequence[Sequence[float]]


@dataclass(frozen=True)
class Stretch:
    """Per band, the stored values that become 0 and 255."""

    low: tuple[float, ...] = (0, 0, 0)
    high: tuple[float, ...] = (255, 255, 255)
    reason: str = "none needed for 8-bit colour"

    @classmethod
    def given(cls, ends: StretchOption) -> Stretch:
        """(low, high), each a number or one a band."""
        low, high = (tuple(np.broadcast_to(end, 3).astype(float).tolist()) for end in ends)
        return cls(low, high, "as given")

    def __call__(self, values: Samples) -> Image:
        if values.dtype == np.uint8 and set(self.low) == {0} and set(self.high) == {255}:
            return np.asarray(values, np.uint8)
        bands = []
        # Band by band, as they lie in memory.
        for band, (low, high) in enumerate(np.array([self.low, self.high], np.float32).T):
            with np.errstate(all="ignore"):
                scaled = (values[..., band].astype(np.float32) - low) * (255 / (high - low)) + 0.5
                bands.append(np.fmin(np.fmax(scaled, 0), 255).astype(np.uint8))
        return cv2.merge(bands)


def ground_cells(cells: FloatMap) -> Mask:
    """Which of (cells, CELL, CELL, 3) show ground, and not cloud, snow, water or fill.

    Ground has shapes in it a few pixels wide. The rest is smooth under its noise and its glints,
    or is many times brighter than any ground.
    """
    count, grey = len(cells), cells.sum(-1, dtype=np.float32) / 3
    flat = grey.reshape(count, -1)
    ends = (flat.min(1, keepdims=True), flat.max(1, keepdims=True))
    filled = np.maximum(*((flat == end).mean(1) for end in ends)) > 0.1
    # The cells are filtered as one column, so only their middles are used.
    smooth = cv2.medianBlur(grey.reshape(-1, CELL), 5)
    shapes = np.abs(smooth - cv2.blur(smooth, (9, 9))).reshape(grey.shape)[:, 6:-6, 4:-4]
    detail = np.percentile(shapes.reshape(count, -1), 80, axis=1)
    grain = np.median(np.abs(np.diff(grey[:, ::4], axis=2)).reshape(count, -1), axis=1)
    smooth = smooth.reshape(grey.shape)[:, 2:-2:2, ::2].reshape(count, -1)
    level, high = np.percentile(smooth, [50, 98], axis=1)
    ground = ~filled & (detail > 0.45 * grain)  # noise alone gives 0.3
    if np.count_nonzero(ground) < 3:
        return np.zeros(count, bool)
    # Measured on the darker cells, whatever share of the sample is bright.
    anchor = np.percentile(level[ground], 15)
    scale = max(abs(anchor), 10 * np.median(detail[ground & (level <= anchor)]))
    ground &= high <= anchor + 6 * scale
    if not ground.any():
        return ground
    relative = detail / (scale + np.maximum(level - anchor, 0))
    return ground & (relative > 0.25 * np.percentile(relative[ground], 75))


def _without_glare(values: FloatMap) -> FloatMap:
    """Less the glints, and the patches of snow that share their cells with the ground."""
    brightest = values.max(1)
    ranks = np.percentile(brightest, range(100))
    limit = ranks[50] + max(8 * (ranks[84] - ranks[50]), 3 * (ranks[50] - ranks[5]))
    # Snow lies beyond a gap that is wider than its own range and the ground's.
    gaps = ranks[25:] - ranks[20:-5]
    at = 20 + int(gaps.argmax())
    if gaps.max() > max(2 * (ranks[at] - ranks[1]), ranks[99] - ranks[at + 5]):
        limit = min(limit, ranks[at] + gaps.max() / 2)
    return values[brightest <= limit]


def _widening(values: FloatMap) -> float | None:
    """The factor, where the values are 8-bit colour in a wider type."""
    for factor in _WIDENINGS:
        levels = values / factor
        exact = (np.abs(levels - levels.round()) < 0.002) & (levels >= 0) & (levels < 255.5)
        if exact.mean() > 0.98 and np.percentile(levels, 99) > 90:
            return factor
    return None


def fit_stretch(
    cells: FloatMap, valid: Mask, scales: Sequence[float], offsets: Sequence[float]
) -> Stretch:
    """One gain for all three bands, which keeps the colours. `valid` has a value for each pixel."""
    if not valid.any():
        return Stretch(reason="no valid pixel was found to fit one")
    cells = cells * np.array(scales, np.float32) + np.array(offsets, np.float32)
    whole = cells[valid.all((1, 2))]
    ground = whole[ground_cells(whole)] if len(whole) else whole
    values = ground.reshape(-1, 3) if len(ground) else cells[valid]
    values = values[:: len(values) // 100_000 | 1]
    values = _without_glare(values)
    if factor := _widening(values):
        low, high = np.zeros(3), np.full(3, 255 * factor)
        reason = f"the values are 8-bit colour in the range 0 to {255 * factor:g}"
    else:
        dark, bright = np.percentile(values, [1, 99])
        # Haze lifts the darkest ground, and its blue more than its red.
        haze = np.clip(5 * (dark / bright - 0.25), 0, 1) if len(ground) and bright > 0 else 0
        darks = dark + haze * (np.percentile(values, 1, axis=0) - dark)
        middle, upper, span = np.percentile(values - darks, [50, 84, 99])
        span = min(span, middle + 4 * (upper - middle))
        # Featureless ground must not be stretched into texture.
        least = max((0.12 if len(ground) else 0.45) * abs(bright), 1e-6)
        step = max(span, least) / (_BRIGHT - _DARK)
        low = darks - max(0, least - span) / 2 - _DARK * step
        high, reason = low + 255 * step, "fitted to a fixed sample"
    stored = (np.array([low, high], float) - offsets) / scales
    return Stretch(tuple(stored[0].tolist()), tuple(stored[1].tolist()), reason)
