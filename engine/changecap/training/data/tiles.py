"""Cuts pairs of any size into tiles."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from changecap.arrays import Image
from changecap.imagery.grid import TILE
from changecap.training.data.pairs import LEAST_GROUND_PIXELS, PIXEL_M, Kind, Pair

OUTSIDE = 255  # in a mask of buildings, where a tile overhangs its picture


@dataclass(frozen=True)
class Tile:
    """One tile of a pair, at the model's pixel size."""

    pair: Pair
    before: Image
    after: Image
    marks: Image | None
    row: int = 0
    column: int = 0

    def images(self) -> tuple[Image, Image]:
        return self.before, self.after

    @property
    def changed(self) -> bool | None:
        """None where its labels do not say."""
        if self.marks is not None and self.pair.kind is Kind.GROUND:
            area = int(np.count_nonzero(self.marks))
            return None if 0 < area < LEAST_GROUND_PIXELS else area > 0
        if self.marks is not None and self.pair.kind is Kind.DAMAGE:
            return False if self.marks.max() <= 2 else None
        if self.marks is not None and self.pair.kind is Kind.BUILDINGS:
            known = self.pair.before != self.pair.after and (self.marks == OUTSIDE).mean() < 0.05
            return False if known else None
        return None if self.pair.kind is Kind.FEATURE else self.pair.changed


def zoom_of(pair: Pair) -> float:
    return pair.pixel_m / PIXEL_M if not 0.35 <= pair.pixel_m <= 0.75 else 1.0


def tiles_of(pair: Pair) -> Iterator[Tile]:
    """Coarse pairs are enlarged first, as a run enlarges them; what overhangs is black."""
    zoom = zoom_of(pair)
    outside = OUTSIDE if pair.kind is Kind.BUILDINGS else 0

    def padded(layer: Image, method: int) -> Image:
        layer = cv2.resize(layer, None, fx=zoom, fy=zoom, interpolation=method)
        below, right = (-side % TILE for side in layer.shape[:2])
        fill = (outside if layer.ndim == 2 else 0,)
        return cv2.copyMakeBorder(layer, 0, below, 0, right, cv2.BORDER_CONSTANT, value=fill)

    before, after = (padded(date, cv2.INTER_LINEAR) for date in pair.images())
    marks = pair.marks()
    marks = None if marks is None else padded(marks, cv2.INTER_NEAREST)
    for row, column in np.ndindex(before.shape[0] // TILE, before.shape[1] // TILE):
        box = np.s_[row * TILE : (row + 1) * TILE, column * TILE : (column + 1) * TILE]
        own = None if marks is None else marks[box]
        yield Tile(pair, before[box].copy(), after[box].copy(), own, row, column)


def spread_tiles(pairs: Sequence[Pair], count: int) -> list[Tile]:
    """Up to `count` tiles from all over a dataset."""
    chosen, rng = pairs[:: max(1, len(pairs) // count)][:count], np.random.default_rng(0)
    tiles = []
    for pair in chosen:
        own = list(tiles_of(pair))
        tiles += [own[index] for index in rng.permutation(len(own))[: count // len(chosen)]]
    return tiles
