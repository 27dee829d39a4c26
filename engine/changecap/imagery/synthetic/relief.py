"""A painted relief, and its photograph from above. Shading and shadows follow from its heights.

Places are complex numbers, x + yj, and lengths are in the photograph's pixels.
"""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import FloatMap, Integers, Mask, Samples

Colour = Sequence[float] | FloatMap
Window = tuple[Integers, ...]
_FINE = 2  # it is modelled finer than it is photographed, which smooths the edges
_EAVES, _PITCH, _TALLEST = 6, 0.55, 20
_SKYLIGHT = np.array([0.30, 0.33, 0.38], np.float32)


class Relief:
    def __init__(self, width: int, height: int, rng: Generator) -> None:
        self.size = width, height
        self.heights = np.zeros((_FINE * height, _FINE * width), np.float32)
        self.colours = np.zeros((*self.heights.shape, 3), np.float32)
        self.grain, self.mottle = self.noise(1, rng), self.noise(9, rng)
        self._leaves = 0.6 * self.noise(1.5, rng) + self.noise(3.5, rng)

    def noise(self, cell: float, rng: Generator) -> Samples:
        rows, columns = self.heights.shape
        shape = (round(rows / cell / _FINE) + 2, round(columns / cell / _FINE) + 2)
        coarse = rng.standard_normal(shape, np.float32)
        return np.asarray(cv2.resize(coarse, (columns, rows), interpolation=cv2.INTER_CUBIC))

    def area(self, corners: Sequence[complex]) -> Samples:
        """1 inside the polygon, and 0 outside."""
        return np.asarray(cv2.fillPoly(np.zeros_like(self.heights), [_points(corners)], [1]))

    def line(self, path: Sequence[complex], width: float) -> Samples:
        mask = np.zeros_like(self.heights)
        return np.asarray(cv2.polylines(mask, [_points(path)], False, [1], round(_FINE * width)))

    def frayed(self, mask: Samples) -> Samples:
        """With the soft, uneven edge of worked earth."""
        soft = cv2.blur(mask, (9 * _FINE, 9 * _FINE))
        return np.asarray((soft * (4 + self.mottle + 0.5 * self.grain) - 1).clip(0, 1))

    def paint(self, mask: Samples, colour: Colour, roughness: float = 0.02) -> None:
        left, top, width, height = cv2.boundingRect((mask > 0).view(np.uint8))
        box = np.s_[top : top + height, left : left + width]
        texture = 1 + roughness * (self.grain[box] + self.mottle[box])
        paint = texture[..., None] * np.array(colour, np.float32)
        self.colours[box] += mask[box][..., None] * (paint - self.colours[box])

    def _around(self, centre: complex, reach: float) -> tuple[Window, Samples]:
        """A window, and the places in it as seen from `centre`."""
        rows, columns = (
            np.arange(size)[abs(np.arange(size) / _FINE - middle) < reach]
            for middle, size in zip((centre.imag, centre.real), self.heights.shape, strict=True)
        )
        window = np.ix_(rows, columns)
        return window, (columns + 1j * rows[:, None]) / _FINE - centre

    def _raise(self, window: Window, heights: Samples, colour: Colour) -> None:
        higher = heights > self.heights[window]
        texture = 1 + 0.025 * self.grain[window][..., None]
        self.heights[window] = np.maximum(heights, self.heights[window])
        self.colours[window] = np.where(
            higher[..., None], texture * np.asarray(colour), self.colours[window]
        )

    def block(
        self, centre: complex, along: complex, size: complex, colour: Colour, roofed: bool = False
    ) -> None:
        """A slab, or a building with a hipped roof. `size.real` runs in the direction `along`."""
        window, places = self._around(centre, abs(size) / 2 + 1)
        turned = places / along
        inside = np.minimum(size.real / 2 - abs(turned.real), size.imag / 2 - abs(turned.imag))
        top = _EAVES + _PITCH * inside if roofed else self.heights[window] + 0.01
        self._raise(window, np.where(inside > 0, top, 0), colour)

    def tree(self, centre: complex, radius: float, colour: Colour) -> None:
        window, places = self._around(centre, 1.5 * radius)
        leaves = self._leaves[window]
        dome = 1 - (np.abs(places) / radius) ** 2 + 0.2 * leaves
        crown = radius * (0.7 + 0.7 * np.sqrt(dome.clip(0))) + 0.8 * leaves
        self._raise(window, np.where(dome > 0, crown, 0), colour)

    def _shadows(self, sun: complex) -> Mask:
        """`sun` is the step toward it in which its rays rise by one pixel."""
        shaded = np.zeros(self.heights.shape, bool)
        padded = np.pad(self.heights, margin := round(_FINE * _TALLEST * abs(sun)) + 1)
        rows, columns = self.heights.shape
        for rise in range(1, _TALLEST):
            step = _FINE * rise * sun
            top, left = margin + round(step.imag), margin + round(step.real)
            shaded |= padded[top : top + rows, left : left + columns] > self.heights + rise
        return shaded

    def photograph(self, sun: complex, gain: Colour, rng: Generator) -> Samples:
        south, east = (slope.clip(-1.2, 1.2) for slope in np.gradient(self.heights, 1 / _FINE))
        facing = (1 - east * sun.real - south * sun.imag) / np.sqrt(1 + east**2 + south**2)
        sunlight = (facing.clip(0) * ~self._shadows(sun))[..., None]
        lit = self.colours * (_SKYLIGHT + (1 - _SKYLIGHT) * sunlight)
        image = cv2.GaussianBlur(
            cv2.resize(lit, self.size, interpolation=cv2.INTER_AREA), (3, 3), 0.45
        )
        image = 0.75 * image + 0.2 * image.mean(2, keepdims=True) + 7  # haze
        image += 1.5 * rng.standard_normal((*image.shape[:2], 1), np.float32)
        return np.asarray((image * np.asarray(gain)).clip(1, 255), np.uint8)


def _points(places: Sequence[complex]) -> Samples:
    return np.array([(_FINE * place.real, _FINE * place.imag) for place in places], np.int32)
