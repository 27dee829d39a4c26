"""From the tiles' roof maps to the outlines in which the image and the register differ."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, pairwise

import cv2
import numpy as np
import shapely
import shapely.affinity

from changecap.imagery.grid import TILE, Grid
from changecap.imagery.tiles import Block
from changecap.outlines.contours import footprint_pieces
from changecap.outlines.footprints import Footprint, whole_footprints
from changecap.outlines.records import TileResult
from changecap.pipeline.register.alignment import REACH_M
from changecap.pipeline.register.comparing import CANNOT_TELL, GONE, Comparer
from changecap.pipeline.register.coverage import OUTSIDE
from changecap.pipeline.register.ledger import Recorded
from changecap.pipeline.register.loading import Register
from changecap.pipeline.register.roof_maps import CELL, RoofMap, View, cells_of
from changecap.resultfile.schema import SKIPPED
from changecap.results import heatmap

_BLOCK = 4  # tiles to a side; they are compared together with one more all round
_ADJOINS_M = 1.5
_SHARED_WALL = 0.15  # of a new part's perimeter
_LARGEST_EXTENSION = 1.5  # times the recorded building


def _neighbourhoods(
    tiles: Iterable[TileResult], grid: Grid
) -> Iterator[tuple[Block, dict[int, TileResult]]]:
    """Each block, with its own and its neighbours' tiles. Three rows of blocks are held."""
    grouped = groupby(tiles, lambda tile: grid.position(tile.tile_id)[0] // _BLOCK)
    above: list[TileResult] = []
    for row, below in pairwise(chain((list(members) for _, members in grouped), [[]])):
        near = {tile.tile_id: tile for tile in (*above, *row, *below)}
        blocks = dict.fromkeys(Block.around(tile.tile_id, grid, _BLOCK, _BLOCK) for tile in row)
        yield from ((block, near) for block in blocks)
        above = row


class Differences:
    def __init__(self, register: Register, grid: Grid, min_area: float, threshold: float) -> None:
        self.ledger, self.coverage = register.ledger, register.coverage
        self.grid, self.min_area = grid, min_area
        self.comparer = Comparer(CELL * grid.pixel_m, min_area, threshold)

    def compared(self, tiles: Iterable[TileResult]) -> Iterator[list[TileResult]]:
        """Each block's tiles, with pieces of the unrecorded roofs. The ledger gets the rest."""
        for block, near in _neighbourhoods(tiles, self.grid):
            ids = (self.grid.tile_id(row, column) for column, row in block.places())
            own = [near[tile_id] for tile_id in ids if tile_id in near]
            yield self._compare(block, own, near)

    def _compare(
        self, block: Block, own: list[TileResult], near: dict[int, TileResult]
    ) -> list[TileResult]:
        if all(tile.skip_reason == OUTSIDE for tile in own):
            return own
        wide = Block(block.row - 1, block.column - 1, block.rows + 2, block.columns + 2)
        left, top, width, height = vars(wide.area).values()
        recorded = self.ledger.near((left, top, left + width, top + height))
        shapes = np.array([building.shape for building in recorded], object)
        shown, covered = RoofMap.of_block(wide, near, self.grid), self.coverage.within(wide)
        in_cells = shapely.transform(shapes, lambda xy: (xy - (left, top)) / CELL)
        found = self.comparer(shown, in_cells, covered)
        ids = {tile.tile_id for tile in own}
        for building, judgement in zip(recorded, found.judgements, strict=True):
            if building.tile_id in ids:
                self.ledger.judge(building.key, judgement)

        def traced(tile: TileResult) -> TileResult:
            row, column = self.grid.position(tile.tile_id)
            cells, corner = cells_of(wide, row, column), (column * TILE, row * TILE)
            heat, seen = found.heat[cells], shown.view[cells] != View.NO_IMAGERY
            pieces = footprint_pieces(found.unrecorded[cells], None, None, corner, heat)
            examined = seen & covered[cells]
            if not pieces and not covered[cells].any():
                return TileResult(tile.tile_id, SKIPPED, OUTSIDE)
            valid = cv2.resize(examined.view(np.uint8), (TILE, TILE)).view(bool)
            return replace(
                tile,
                change_score=float(heat.max()),
                valid_m2=round(tile.valid_m2 * examined.sum() / max(1, seen.sum()), 2),
                pieces=pieces,
                heat=heatmap.pack(heat, valid),
                maps=b"",
            )

        return [traced(tile) if tile.maps else tile for tile in own]

    def _extended_by(self, roof: Footprint) -> Recorded | None:
        """A roof between two recorded buildings fills a gap in a terrace, and extends neither."""
        rim, reach = roof.shape.boundary, _ADJOINS_M / self.grid.pixel_m
        around = (
            np.array(roof.shape.bounds) + np.array([-2, -2, 2, 2]) * REACH_M / self.grid.pixel_m
        )
        adjoining = []
        for building in self.ledger.near(around.tolist()):
            if building.status in (None, GONE, CANNOT_TELL):
                continue
            walls = shapely.affinity.translate(building.shape, building.across, building.down)
            if not shapely.dwithin(walls, rim, reach):
                continue
            if (rim & walls.buffer(reach)).length >= _SHARED_WALL * rim.length:
                adjoining.append(building)
        if len(adjoining) == 1 and roof.shape.area <= _LARGEST_EXTENSION * adjoining[0].shape.area:
            return adjoining[0]
        return None

    def outlines(self, compared: Iterable[TileResult]) -> Iterator[Footprint]:
        """What the register lacks, then what is gone. Extended buildings are marked as such."""
        for roof in whole_footprints(compared, self.grid, self.min_area):
            if building := self._extended_by(roof):
                self.ledger.mark_extended(building.key)
                more = {**roof.more, "register_id": building.register_id}
                yield replace(roof, kind="altered", more=more)
            else:
                yield replace(roof, kind="appeared")
        for building in self.ledger.judged(GONE):
            area_m2 = building.shape.area * self.grid.pixel_area(building.tile_id)
            yield Footprint(
                shape=building.shape,
                tile_id=building.tile_id,
                kind="removed",
                score=building.score,
                area_m2=area_m2,
                caption="",
                more={"register_id": building.register_id},
            )
