"""Stored values to the 8-bit colour that the models learned on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from changecap.arrays import FloatMap, Image, Mask, Samples

CELL = 32  # the side of the squares that a sample is judged in
_FULL_SCALES = (1, 255, 1023, 2047, 4095, 10_000, 16_383, 32_767, 65_535)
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
    or, like the edge of a cloud, is far brighter than the ground that has shapes.
    """
    grey = cells.mean(-1, dtype=np.float32)
    flat = grey.reshape(len(grey), -1)
    ends = (flat.min(1, keepdims=True), flat.max(1, keepdims=True))
    filled = np.maximum(*((flat == end).mean(1) for end in ends)) > 0.1
    smooth = cv2.medianBlur(grey.reshape(-1, CELL), 5).reshape(grey.shape)[:, 2:-2]
    low, level, high = np.percentile(smooth.reshape(len(grey), -1), [10, 50, 90], axis=1)
    grain = np.median(np.abs(np.diff(grey, axis=2)).reshape(len(grey), -1), axis=1)
    contrast = high - low
    shaped = ~filled & (contrast > 1.3 * grain)  # noise alone gives 0.7
    if np.count_nonzero(shaped) < 3:
        return np.zeros(len(cells), bool)
    # Measured on the darker cells, whatever share of the sample is bright.
    faint = 0.02 * np.abs(level)
    anchors = shaped & (contrast > faint) if (shaped & (contrast > faint)).any() else shaped
    anchor = np.percentile(level[anchors], 15)
    dim = anchors & (level <= anchor + max(abs(anchor), np.median(contrast[anchors])))
    usual = np.percentile(contrast[dim], 75)
    ceiling = anchor + max(5 * usual, 1.5 * abs(anchor))
    ground = shaped & (high <= ceiling)
    return ground & (contrast > 0.15 * usual)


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
    values = values[:: len(values) // 300_000 + 1]
    floor, middle, upper = np.percentile(values, [5, 50, 84])
    reach = 4 * (upper - middle)
    values = values[values.max(1) <= middle + max(2 * reach, 3 * (middle - floor))]  # glints
    values = values if len(values) else cells[valid]
    dark, bright, top = np.percentile(values, [1, 99, 99.9]).tolist()
    full = next((scale for scale in _FULL_SCALES if top <= scale * 1.001), np.inf)
    hazy = bool(len(ground)) and dark > 0.55 * bright
    if dark >= 0 and not hazy and bright > 0.55 * full and 0.2 * full < middle < 0.85 * full:
        low, high, reason = (
            np.zeros(3),
            np.full(3, full),
            f"the values fill the range 0 to {full:g}",
        )
    else:
        bright = min(bright, middle + reach)
        darks = np.full(3, dark)
        if hazy:  # it lifts blue more than red
            darks = np.percentile(values, 1, axis=0)
            span = max(float(np.percentile(values - darks, 99)), 0.1 * bright)
        else:
            # Featureless ground must not be stretched into texture.
            span = max(bright - dark, 0.45 * abs(bright), 1e-6)
            darks[:] = bright - span
        step = span / (_BRIGHT - _DARK)
        low = darks - _DARK * step
        high, reason = low + 255 * step, "fitted to a fixed sample"
    stored = (np.array([low, high], float) - offsets) / scales
    return Stretch(tuple(stored[0].tolist()), tuple(stored[1].tolist()), reason)
