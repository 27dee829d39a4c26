"""Joins the land cover of described tiles across their seams."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

import shapely

from changecap.imagery.grid import TILE, Grid
from changecap.outlines.contours import polygons_of
from changecap.outlines.records import TileResult
from changecap.resultfile.schema import Row

_BLOCK = 8  # tiles each way. A county's grass as one polygon could be neither held nor drawn.


def cover_rows(tiles: Iterable[TileResult], grid: Grid) -> Iterator[Row]:
    """The rows of `cover`, in the grid's pixels. No edge is moved, so no gap opens."""
    for _, band in groupby(tiles, lambda tile: grid.position(tile.tile_id)[0] // _BLOCK):
        alike = defaultdict(list)
        for tile in band:
            block = grid.position(tile.tile_id)[1] // _BLOCK
            for piece in tile.cover:
                alike[block, piece.cover_after].append(piece.wkb)
        for (_, cover), wkbs in alike.items():
            shapes = polygons_of(shapely.union_all(polygons_of(shapely.from_wkb(wkbs))))
            middles = shapely.get_coordinates(shapely.centroid(shapes)) // TILE
            tile_ids = [grid.tile_id(int(row), int(column)) for column, row in middles]
            pixel_m2 = {tile_id: grid.pixel_area(tile_id) for tile_id in set(tile_ids)}
            for shape, tile_id in zip(shapes, tile_ids, strict=True):
                area = round(shape.area * pixel_m2[tile_id], 2)
                yield {"shape": shape, "cover": cover, "area_m2": area}
