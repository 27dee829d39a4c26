"""The shapes of synthetic roads and lots."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import Image, Mask
from changecap.training.augment.pasting import blend


def random_lot(side: int, rng: Generator) -> Mask:
    sides = np.exp(rng.uniform(np.log(20), np.log(90))) * rng.uniform(0.75, 1.3, 2)
    degrees = rng.uniform(0, 90) * (rng.random() < 0.6)
    corners = cv2.boxPoints((tuple(side * rng.uniform(0.2, 0.8, 2)), tuple(sides), degrees))
    corners += rng.normal(0, rng.uniform(0, 5), corners.shape)
    return cv2.fillPoly(np.zeros((side, side), np.uint8), [corners.astype(np.int32)], (1,)) > 0


def lay_road(images: list[Image], rng: Generator) -> Image:
    """Draws one road on each of the images, in place, and returns its extent."""
    side = len(images[0])
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(np.full(24, rng.normal(0, 0.06)))
    points = np.cumsum(16 * np.column_stack([np.cos(heading), np.sin(heading)]), 0)
    points += side * rng.uniform(0.2, 0.8, 2) - points[rng.integers(10, 24)]
    road = np.zeros((side, side), np.uint8)
    cv2.polylines(road, [points.astype(np.int32)], False, (1,), int(rng.integers(8, 22)))
    for image in images:
        wear = cv2.resize(rng.normal(0, 6, (side // 10,) * 2), (side, side))[..., None]
        level = np.clip(image.mean() + rng.uniform(25, 100), 100, 225)
        colour = level * (1 + rng.uniform(0, 0.08) * np.array([1, 0, -1.5]))
        blend(image, (colour + wear + 0.15 * (image - image.mean())).clip(0, 255), road, 1)
    return road
