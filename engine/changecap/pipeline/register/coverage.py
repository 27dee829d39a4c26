"""The ground that a register speaks for. It may end well before the image does."""

from __future__ import annotations

from collections.abc import Iterable

import cv2
import numpy as np
import shapely

from changecap.arrays import FloatMap, Integers, Mask, Shapes
from changecap.imagery.grid import TILE, Grid
from changecap.imagery.tiles import Block
from changecap.outlines.records import TileResult
from changecap.pipeline.register.roof_maps import CELL, SIDE, RoofMap

OUTSIDE = "outside the register"
_GAP_M = 1000  # between recorded buildings; a narrower one is the register's own open country
_MARGIN_M = 30  # beyond its outermost buildings
_MANY_ROOFS = 8  # on one stretch of ground beyond that: another office's, and no oversight
_HOUSE_M2, _SURE = 60, 2  # the least area and the peak logit of a roof that is counted
_FINEST, _MOST_SQUARES = 32, 16e6  # a square's side in pixels; fewer, larger ones for a vast area


class Coverage:
    """A coarse map around the run's tiles. Places are in the grid's pixels."""

    def __init__(self, grid: Grid, tile_ids: Integers) -> None:
        self.grid, self.tile_ids = grid, tile_ids
        rows, columns = grid.position(tile_ids)
        corners = np.array([[columns.min(), rows.min()], [columns.max() + 1, rows.max() + 1]])
        margin = 2 * _GAP_M / grid.pixel_m
        self._origin, span = corners[0] * TILE - margin, np.ptp(corners, axis=0) * TILE + 2 * margin
        self._side = max(_FINEST, np.sqrt(span.prod() / _MOST_SQUARES))
        self._recorded = np.zeros(np.ceil(span[::-1] / self._side).astype(int), bool)
        self._covered = np.ones_like(self._recorded)
        self.roofs_outside = 0

    def _squares(self, x: FloatMap, y: FloatMap) -> tuple[Integers, Integers]:
        """Rows and columns."""
        across, down = x - self._origin[0], y - self._origin[1]
        return (down // self._side).astype(int), (across // self._side).astype(int)

    def _squares_of(self, tile_ids: Integers, x: float, y: float) -> tuple[Integers, Integers]:
        """Of one place in each tile, given in pixels from its corner."""
        rows, columns = self.grid.position(tile_ids)
        return self._squares(columns * float(TILE) + x, rows * float(TILE) + y)

    def add(self, footprints: Shapes) -> None:
        bounds = shapely.bounds(footprints)
        rows, columns = self._squares(bounds[:, [0, 0, 2, 2]], bounds[:, [1, 3, 1, 3]])
        height, width = self._recorded.shape
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        self._recorded[rows[inside], columns[inside]] = True

    def _metres_from(self, squares: Mask) -> FloatMap:
        steps = cv2.distanceTransform((~squares).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        return np.asarray(steps * np.float32(self._side * self.grid.pixel_m))

    def far_tiles(self) -> Integers:
        """Those that no roof could bring within the register, and that need no examining."""
        away = self._metres_from(self._recorded)
        far = away[self._squares_of(self.tile_ids, TILE / 2, TILE / 2)]
        return self.tile_ids[far > max(_GAP_M, 2 * TILE * self.grid.pixel_m)]

    def settle(self, tiles: Iterable[TileResult]) -> None:
        """Beyond the outermost buildings, a few roofs are unrecorded and many are not its own."""
        remote = self._metres_from(self._recorded) > _GAP_M / 2
        fringe = self._metres_from(remote) < _GAP_M / 2 - _MARGIN_M
        examined = np.zeros_like(fringe)
        steps = np.arange(0.5, TILE, self._side / 2)
        for x, y in ((x, y) for x in steps for y in steps):
            examined[self._squares_of(self.tile_ids, x, y)] = True
        count, stretches = cv2.connectedComponents((fringe & examined).view(np.uint8))
        roofs = np.zeros(count, int)
        for tile in (one for one in tiles if one.maps):
            np.add.at(roofs, stretches[self._squares(*self._roofs(tile).T)], 1)
        foreign = roofs >= _MANY_ROOFS
        foreign[0] = False
        self._covered, self.roofs_outside = ~foreign[stretches], int(roofs[foreign].sum())

    def _roofs(self, tile: TileResult) -> FloatMap:
        """The middles of its plain ones. One that seams cut counts in its top left tile."""
        logits = RoofMap.of_tile(tile).logits
        count, labels, sizes, middles = cv2.connectedComponentsWithStats(
            (logits > 0).view(np.uint8)
        )
        large = sizes[:, cv2.CC_STAT_AREA] * (CELL * self.grid.pixel_m) ** 2 >= _HOUSE_M2
        sure = np.bincount(labels[logits > _SURE], minlength=count) > 0
        begins = (sizes[:, cv2.CC_STAT_LEFT] > 0) & (sizes[:, cv2.CC_STAT_TOP] > 0)
        corner = np.array(self.grid.position(tile.tile_id)[::-1]) * TILE
        return np.asarray(corner + CELL * (middles[large & sure & begins] + 0.5))

    def within(self, block: Block) -> Mask:
        """For each cell of the block's roof map."""
        x = block.area.left + CELL * (np.arange(block.columns * SIDE) + 0.5)
        y = block.area.top + CELL * (np.arange(block.rows * SIDE) + 0.5)
        rows, columns = self._squares(x, y)
        return self._covered.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
