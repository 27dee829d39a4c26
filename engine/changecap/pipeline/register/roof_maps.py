"""What one image shows of roofs, and where it could not show one. A cell is 2 pixels wide."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from changecap.arrays import FloatMap, Image
from changecap.imagery.grid import TILE, Grid
from changecap.imagery.tiles import Block
from changecap.outlines.records import TileResult

CELL = 2
SIDE = TILE // CELL
NO_ROOF = -8.0  # logits beyond this say nothing more
_STEPS = 8  # to a logit, as they are stored


class View(IntEnum):
    CLEAR = 0
    TREES = 1
    CLOUD = 2
    NO_IMAGERY = 3


@dataclass(frozen=True)
class RoofMap:
    logits: FloatMap
    view: Image  # a `View` in each cell

    def packed(self) -> bytes:
        steps = (self.logits.clip(NO_ROOF, -NO_ROOF) * _STEPS).round()
        return zlib.compress(np.array([steps, self.view], np.int8).tobytes(), 1)

    @classmethod
    def of_tile(cls, tile: TileResult) -> RoofMap:
        steps, view = np.frombuffer(zlib.decompress(tile.maps), np.int8).reshape(2, SIDE, SIDE)
        return cls(steps.astype(np.float32) / _STEPS, view.view(np.uint8))

    @classmethod
    def of_block(cls, block: Block, tiles: Mapping[int, TileResult], grid: Grid) -> RoofMap:
        """The block may reach beyond the grid, and beyond the `tiles`."""
        shape = (block.rows * SIDE, block.columns * SIDE)
        whole = cls(np.full(shape, NO_ROOF, np.float32), np.full(shape, View.NO_IMAGERY, np.uint8))
        for column, row in block.places():
            tile = tiles.get(grid.tile_id(row, column)) if 0 <= column < grid.columns else None
            if tile and tile.maps:
                own, cells = cls.of_tile(tile), cells_of(block, row, column)
                whole.logits[cells], whole.view[cells] = own.logits, own.view
        return whole


def cells_of(block: Block, row: int, column: int) -> tuple[slice, slice]:
    """Where one tile lies in the block's map."""
    top, left = (row - block.row) * SIDE, (column - block.column) * SIDE
    return np.s_[top : top + SIDE, left : left + SIDE]
