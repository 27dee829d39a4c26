"""Buildings cut out of one picture, to be pasted into another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import Image, Mask
from changecap.training.augment.images import adjust, reroofed, turn_image
from changecap.training.language.rewriting import TURNS

_MARGIN = 8  # pixels kept around a building, for its shadow and yard


@dataclass(frozen=True)
class Cutout:
    built: Image
    mask: Image
    bare: Image | None  # the same ground without the building, where a date shows it
    again: Image  # the building on another date, where there is one


def cut_buildings(
    built: Image, mask: Image, bare: Image | None, again: Image, least: int = 100
) -> list[Cutout]:
    """Those of `least` pixels or more that the picture's edge does not cut."""
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
    cutouts = []
    for label in range(1, count):
        x, y, width, height, area = boxes[label]
        inside = min(x, y, mask.shape[1] - x - width, mask.shape[0] - y - height) >= _MARGIN
        if inside and area >= least:
            box = np.s_[y - _MARGIN : y + height + _MARGIN, x - _MARGIN : x + width + _MARGIN]
            footprint = (labels[box] == label).astype(np.uint8)
            ground = None if bare is None else bare[box]
            cutouts.append(Cutout(built[box], footprint, ground, again[box]))
    return cutouts


def varied(cutout: Cutout, side: int, rng: Generator) -> Cutout:
    """Turned, recoloured and scaled, from a shed to a warehouse, to fit into `side` pixels."""
    turn = int(rng.integers(TURNS))
    low, high = ((-0.3, 0.25), (-1.2, -0.3), (0.25, 1.3))[rng.choice(3, p=(0.35, 0.45, 0.2))]
    stretch = np.exp(rng.uniform(low, high)) * rng.uniform(0.85, 1.18, 2)
    height, width = np.minimum(np.array(cutout.mask.shape) * stretch, side).astype(int)

    def fitted(part: Image) -> Image:
        return turn_image(cv2.resize(part, (width, height)), turn)

    mask = fitted(cutout.mask)
    # Roofs elsewhere are white, red or blue, not only Texan grey.
    gain = np.exp(rng.uniform(-0.15, 0.55) + rng.uniform(-0.13, 0.13, 3))
    built, again = (
        np.where(mask[..., None], adjust(date, gain, 1.0, 1.0), date)
        for date in (fitted(cutout.built), fitted(cutout.again))
    )
    bare = None if cutout.bare is None else fitted(cutout.bare)
    if bare is not None and rng.random() < 0.35:  # a cleared lot is brighter than most roofs
        bare = reroofed(bare, np.ones_like(mask), rng)
    return Cutout(built, mask, bare, again)


def blend(target: Image, patch: Image, mask: Image, reach: int) -> None:
    grown = cv2.dilate(mask, np.ones((2 * reach + 1,) * 2, np.uint8)).astype(np.float32)
    alpha = cv2.GaussianBlur(grown, (0, 0), 0.4 + reach / 3)[..., None]
    target[:] = alpha * patch + (1 - alpha) * target


def random_lot(side: int, rng: Generator) -> Mask:
    sides = np.exp(rng.uniform(np.log(20), np.log(90))) * rng.uniform(0.75, 1.3, 2)
    degrees = rng.uniform(0, 90) * (rng.random() < 0.6)
    corners = cv2.boxPoints((tuple(side * rng.uniform(0.2, 0.8, 2)), tuple(sides), degrees))
    corners += rng.normal(0, rng.uniform(0, 5), corners.shape)
    return cv2.fillPoly(np.zeros((side, side), np.uint8), [corners.astype(np.int32)], (1,)) > 0


def somewhere(shape: Sequence[int], side: int, rng: Generator) -> tuple[slice, slice]:
    y, x = (int(rng.integers(side - length + 1)) for length in shape[:2])
    return np.s_[y : y + shape[0], x : x + shape[1]]
