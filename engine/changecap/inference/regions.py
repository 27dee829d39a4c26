"""The separate buildings in a tile's maps, and the evidence that their scores rest on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from changecap.arrays import TILE, FloatMap, Integers, Mask

Calibration = Mapping[str, float]
SIDE = TILE // 2  # of the outliner's maps
OUTLINE_TERMS = ("outline_mean", "outline_size", "outline_roof", "outline_tile", "outline_bias")
TILE_TERMS = ("tile_screen", "tile_outline", "tile_ground", "tile_bias")
# Before a model is calibrated: an outline by its mean probability, a tile by its screening.
UNCALIBRATED = dict.fromkeys(OUTLINE_TERMS + TILE_TERMS, 0.0) | {
    "outline_mean": 1.5,
    "outline_bias": -1.5,
    "tile_screen": 1.0,
}
# Just over the default least outline. It does not follow --min-area, because hiding a house's
# outline must not force a false caption on its tile.
_LEAST_PIXELS = 84
SURE = 5.0  # logits beyond this say nothing more
_LEAN_REACH, _STRONG_LEAN = 6, 1.9  # in cells of 4 pixels


def sigmoid(logits: Any) -> Any:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def resized(values: FloatMap) -> FloatMap:
    return values if len(values) == SIDE else cv2.resize(values, (SIDE, SIDE))


def weighted(evidence: FloatMap, terms: tuple[str, ...], calibration: Calibration) -> FloatMap:
    return evidence @ np.array([calibration.get(term, UNCALIBRATED[term]) for term in terms])


@dataclass(frozen=True)
class Regions:
    """The connected parts of a change map. Arrays of one value a region leave out the ground."""

    labels: Integers  # 0 on the ground, and from 1 on the regions
    pixels: FloatMap  # each region's area, in the tile's pixels

    @classmethod
    def of(cls, change: FloatMap | Mask) -> Regions:
        count, labels = cv2.connectedComponents((change > 0).view(np.uint8), connectivity=4)
        cells = np.bincount(labels[labels > 0], minlength=count)[1:]
        return cls(labels.astype(np.intp), cells * (TILE / len(change)) ** 2)

    def means(self, values: FloatMap | Mask) -> FloatMap:
        if values.shape != self.labels.shape:
            values = cv2.resize(values.astype(np.float32), self.labels.shape)
        inside = self.labels > 0
        sums = np.bincount(self.labels[inside], values[inside], len(self.pixels) + 1)[1:]
        return sums * (TILE / len(self.labels)) ** 2 / self.pixels

    def painted(self, values: FloatMap | Mask) -> FloatMap:
        return np.concatenate([[0], values]).astype(np.float32)[self.labels]

    @property
    def large(self) -> Mask:
        return self.pixels >= _LEAST_PIXELS


@dataclass(frozen=True)
class Buildings:
    """The changed buildings that a tile shows, and that its caption must agree with."""

    mask: Mask
    appeared: int
    removed: int

    @classmethod
    def of(cls, regions: Regions, direction: FloatMap, kept: Mask | bool = True) -> Buildings:
        kept = regions.large & kept
        new = regions.means(direction > 0) > 0.5
        return cls(regions.painted(kept) > 0, int((kept & new).sum()), int((kept & ~new).sum()))


def outline_evidence(
    regions: Regions, change: FloatMap, buildings: FloatMap, screen: float
) -> FloatMap:
    """A row of `OUTLINE_TERMS` for each region."""
    mean = regions.means(sigmoid(change)).clip(0.5, 0.995)
    before, after = (regions.means(sigmoid(date)) for date in buildings)
    return np.column_stack(
        [
            np.log(mean / (1 - mean)),
            np.log(regions.pixels.clip(40, 800) / 400),
            np.abs(after - before),
            np.full(len(mean), np.clip(screen, -SURE, SURE)),
            np.ones(len(mean)),
        ]
    )


def tile_evidence(screen: float, outlines: FloatMap, ground: FloatMap) -> FloatMap:
    """`TILE_TERMS`. `outlines` holds the logits of the tile's regions that are large enough."""
    sure_ground = np.maximum(2 * sigmoid(ground) - 1, 0).mean() * TILE**2
    return np.array(
        [
            np.clip(screen, -SURE, SURE),
            np.log1p(4 * sigmoid(outlines).sum()),
            np.log1p(sure_ground / 200),
            1.0,
        ]
    )


def leans(buildings: FloatMap) -> bool | None:
    """Whether the standing roofs lie some 4 m or more apart. None where too few stand."""
    before, after = (
        cv2.resize(sigmoid(date), (TILE // 4,) * 2, interpolation=cv2.INTER_AREA)
        for date in buildings
    )
    inner = before[_LEAN_REACH:-_LEAN_REACH, _LEAN_REACH:-_LEAN_REACH]
    if min(inner.mean(), after.mean()) < 0.03:
        return None
    likeness = cv2.matchTemplate(after, inner, cv2.TM_CCOEFF_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(likeness)
    if best < 0.5:
        return None
    return bool(np.hypot(x - _LEAN_REACH, y - _LEAN_REACH) > _STRONG_LEAN)
