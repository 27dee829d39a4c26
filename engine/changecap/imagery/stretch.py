"""Stored values to the 8-bit colour that the models learned on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from changecap.imagery.bands import Pixels

_FULL_SCALES = (1, 255, 1023, 2047, 4095, 10_000, 16_383, 32_767, 65_535)
# Where the darkest and brightest percent of an ordinary orthophoto lie.
_DARK, _BRIGHT = 28, 225


@dataclass(frozen=True)
class Stretch:
    """Per band, the stored values that become 0 and 255."""

    low: tuple[float, ...] = (0, 0, 0)
    high: tuple[float, ...] = (255, 255, 255)
    reason: str = "none needed for 8-bit colour"

    def __call__(self, values: Pixels) -> Pixels:
        if values.dtype == np.uint8 and set(self.low) == {0} and set(self.high) == {255}:
            return values
        low, high = np.array([self.low, self.high], np.float32)
        with np.errstate(all="ignore"):
            scaled = (values.astype(np.float32) - low) * (255 / (high - low)) + 0.5
        return np.ascontiguousarray(np.nan_to_num(scaled, copy=False).clip(0, 255), np.uint8)


def fit_stretch(sample: Pixels, scales: list[float], offsets: list[float]) -> Stretch:
    """One stretch for all three bands, which keeps the colours. `sample` is (pixels, 3)."""
    if not len(sample):
        return Stretch(reason="no valid pixel was found to fit one")
    values = sample.astype(float) * scales + offsets
    dark, middle, upper, bright, top = np.percentile(values, [1, 50, 84, 99, 99.99])
    full = next((scale for scale in _FULL_SCALES if top <= scale * 1.001), np.inf)
    if dark >= 0 and bright > 0.55 * full and 0.2 * full < middle < 0.85 * full:
        low, high, reason = 0.0, float(full), f"the values fill the range 0 to {full:g}"
    else:
        bright = min(bright, middle + 4 * (upper - middle))  # clouds must not darken the ground
        # Featureless ground must not be stretched into texture.
        dark = min(dark, bright - 0.45 * abs(bright))
        step = max(bright - dark, 1e-6) / (_BRIGHT - _DARK)
        low, high = dark - _DARK * step, bright + (255 - _BRIGHT) * step
        reason = "fitted to a fixed sample"
    stored = (np.array([[low], [high]]) - offsets) / scales
    return Stretch(tuple(stored[0].tolist()), tuple(stored[1].tolist()), reason)
