"""Houses to set along a drawn street: real roofs turned square, and drawn hipped roofs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import FloatMap, Image
from changecap.training.augment.pasting import Cutout

# Shingles in greys and browns, then tile, metal and slate.
_COLOURS = np.array(
    [(1, 1, 1), (1, 1, 1.05), (1.06, 1, 0.93), (1.13, 1, 0.85), (1.3, 0.92, 0.75), (0.9, 1, 1.12)]
)
_COLOUR_ODDS = (0.3, 0.17, 0.25, 0.15, 0.07, 0.06)


class House(NamedTuple):
    """Its front faces the first row."""

    roof: FloatMap  # its colours under an overcast sky
    mask: Image
    slopes: FloatMap  # the fall of the roof, across and down

    def lit(self, sun: FloatMap) -> FloatMap:
        return np.asarray(self.roof * (1 + self.slopes @ sun)[..., None], np.float32)


def _wing(
    shape: Sequence[int], box: FloatMap, gabled: bool, pitch: float
) -> tuple[FloatMap, FloatMap]:
    """The height of one rectangle's roof, which is negative outside it, and its slopes."""
    rows, columns = np.indices(shape, np.float32)
    left, top, right, bottom = box
    inside = np.stack([columns - left, right - columns, rows - top, bottom - rows])
    faces = inside.copy()
    if gabled:
        faces[np.s_[:2] if right - left > bottom - top else np.s_[2:]] = np.inf
    falls = pitch * np.array([(-1, 0), (1, 0), (0, -1), (0, 1)], np.float32)
    return np.where(inside.min(0) < 0, -1, faces.min(0)), falls[faces.argmin(0)]


def drawn_house(width: int, depth: int, rng: Generator) -> House:
    """A main block with a few wings, whose roofs meet where they are equally high."""
    shape, gabled, pitch = (depth, width), rng.random() < 0.3, rng.uniform(0.5, 1.1)
    front, back, sides = rng.uniform(0, 0.25), rng.uniform(0, 0.15), rng.uniform(-0.1, 0.15, 2)
    boxes = [(max(0, sides[0]), front, 1 - max(0, sides[1]), 1 - back)]
    for _ in range(rng.integers(0, 5)):
        size = rng.uniform(0.3, 0.65)
        left = rng.choice([0, 1 - size, rng.uniform(0, 1 - size)])
        top, bottom = (rng.uniform(0, front), 0.6) if rng.random() < 0.6 else (0.4, 1)
        boxes.append((left, top, left + size, bottom))
    scale = (width, depth, width, depth)
    wings = [_wing(shape, np.multiply(box, scale), gabled, pitch) for box in boxes]
    heights, falls = (np.stack(layer) for layer in zip(*wings, strict=True))
    slopes = np.take_along_axis(falls, heights.argmax(0)[None, ..., None], 0)[0]
    level = rng.uniform(60, 150) if rng.random() < 0.8 else rng.uniform(150, 235)
    grain = rng.normal(1, rng.uniform(0, 0.04), (*shape, 1))
    grain[rng.random(shape) < 0.003] *= rng.choice([0.6, 1.5])  # vents
    roof = level * grain * _COLOURS[rng.choice(len(_COLOURS), p=_COLOUR_ODDS)]
    return House(roof.astype(np.float32), (heights.max(0) >= 0).view(np.uint8), slopes)


def is_house(cutout: Cutout) -> bool:
    """Of a house's size, and compact: a mask that joins neighbours is neither."""
    _, sides, _ = cv2.minAreaRect(cv2.findNonZero(cutout.mask))
    return 20 < min(sides) <= max(sides) < 60 and cutout.mask.sum() > 0.75 * sides[0] * sides[1]


def real_house(cutout: Cutout, width: int, depth: int, rng: Generator) -> House:
    corners = cv2.boxPoints(cv2.minAreaRect(cv2.findNonZero(cutout.mask)))
    square = np.array([(0, 0), (width - 1, 0), (width - 1, depth - 1)], np.float32)
    matrix = cv2.getAffineTransform(np.roll(corners, rng.integers(4), 0)[:3], square)
    roof, mask = (
        cv2.warpAffine(layer, matrix, (width, depth)) for layer in (cutout.built, cutout.mask)
    )
    grey = roof.mean(-1, keepdims=True)
    tinted = (grey + rng.uniform(0.2, 1.1) * (roof - grey)) * rng.uniform(0.65, 1.15)
    return House(tinted.astype(np.float32), mask, np.zeros((depth, width, 2), np.float32))
