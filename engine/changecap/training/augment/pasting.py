"""Makes change where there was none, by pasting real buildings onto quiet pairs.

Seams must not give the answer away, so decoys are pasted in the same way on both dates.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from changecap.imagery.bands import Pixels
from changecap.imagery.grid import TILE
from changecap.training.augment.images import adjust, reroofed, turn_image
from changecap.training.data.pairs import Pair
from changecap.training.language.rewriting import TURNS, says_removed

_MARGIN = 8  # pixels kept around a building, for its shadow and yard


@dataclass(frozen=True)
class Cutout:
    built: Pixels
    mask: Pixels
    bare: Pixels
    again: Pixels  # the building on another date, where there is one


def cut_buildings(
    built: Pixels, bare: Pixels, mask: Pixels, again: Pixels | None = None
) -> list[Cutout]:
    """The buildings of a mask that the tile's edge does not cut."""
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(mask)
    cutouts = []
    for label in range(1, count):
        x, y, width, height, area = boxes[label]
        inside = min(x, y, TILE - x - width, TILE - y - height) >= _MARGIN
        if inside and area >= 100:
            box = np.s_[y - _MARGIN : y + height + _MARGIN, x - _MARGIN : x + width + _MARGIN]
            footprint = (labels[box] == label).astype(np.uint8)
            cutouts.append(
                Cutout(built[box], footprint, bare[box], (built if again is None else again)[box])
            )
    return cutouts


def new_buildings(pairs: Sequence[Pair]) -> list[Cutout]:
    cutouts = []
    for pair in pairs:
        if pair.changed and pair.sharp and not any(map(says_removed, pair.sentences)):
            mask = pair.building_mask()
            if mask is not None:
                before, after = pair.images()
                cutouts += cut_buildings(after, before, mask)
    return cutouts


def _varied(cutout: Cutout, rng: Generator) -> Cutout:
    turn = int(rng.integers(TURNS))
    zoom = np.exp(rng.uniform(-0.4, 0.25) if rng.random() < 0.8 else rng.uniform(0.25, 1.0))
    size = np.minimum(np.array(cutout.mask.shape) * zoom * rng.uniform(0.85, 1.18, 2), 200)
    built, mask, bare, again = (
        turn_image(cv2.resize(part, (int(size[1]), int(size[0]))), turn)
        for part in (cutout.built, cutout.mask, cutout.bare, cutout.again)
    )
    # Roofs elsewhere are white, red or blue, not only Texan grey.
    gain = np.exp(rng.uniform(-0.15, 0.55) + rng.uniform(-0.13, 0.13, 3))
    built, again = (np.where(mask[..., None], adjust(d, gain, 1.0, 1.0), d) for d in (built, again))
    if rng.random() < 0.35:  # a cleared lot is brighter than most roofs
        bare = reroofed(bare, np.ones_like(mask), rng)
    return Cutout(built, mask, bare, again)


def blend(target: Pixels, patch: Pixels, mask: Pixels, reach: int) -> None:
    grown = cv2.dilate(mask, np.ones((2 * reach + 1,) * 2, np.uint8)).astype(np.float32)
    alpha = cv2.GaussianBlur(grown, (0, 0), 0.3 + reach / 3)[..., None]
    target[:] = alpha * patch + (1 - alpha) * target


def _somewhere(shape: Sequence[int], rng: Generator) -> tuple[slice, slice]:
    y, x = (int(rng.integers(TILE - side + 1)) for side in shape[:2])
    return np.s_[y : y + shape[0], x : x + shape[1]]


def paste_buildings(
    before: Pixels, after: Pixels, cutouts: Sequence[Cutout], count: int, rng: Generator
) -> Pixels:
    """Puts `count` buildings on the after date, in place. Returns their mask."""
    mask = np.zeros((TILE, TILE), np.uint8)
    for _ in range(count):
        cutout = _varied(cutouts[int(rng.integers(len(cutouts)))], rng)
        box, reach = _somewhere(cutout.mask.shape, rng), int(rng.integers(1, 6))
        if mask[box].any():
            continue
        blend(after[box], cutout.built, cutout.mask, reach)
        if rng.random() < 0.6:
            blend(before[box], cutout.bare, cutout.mask, int(rng.integers(reach, 8)))
        mask[box] = cutout.mask
    return mask


def paste_decoys(before: Pixels, after: Pixels, cutouts: Sequence[Cutout], rng: Generator) -> None:
    """Pastes, in place, what is no change: a building on both dates, or bare ground on both."""
    for _ in range(rng.integers(1, 4)):
        cutout = _varied(cutouts[int(rng.integers(len(cutouts)))], rng)
        box, reach = _somewhere(cutout.mask.shape, rng), int(rng.integers(1, 6))
        patches = (cutout.again, cutout.built) if rng.random() < 0.75 else (cutout.bare,) * 2
        for date, patch in zip((before, after), patches, strict=True):
            lit = adjust(patch, np.exp(rng.uniform(-0.2, 0.2)), rng.uniform(0.8, 1.2), 1.0)
            blend(date[box], lit, cutout.mask, reach)
