"""Joins pieces across tile seams into whole footprints, a row of tiles at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from changecap.imagery.grid import TILE, Grid
from changecap.outlines.contours import polygons_of, touch_seams
from changecap.outlines.records import TileResult
from changecap.outlines.squaring import finished
from changecap.resultfile.schema import MIN_AREA_M2, UNCHANGED

_ALTERED_SHARE = 0.3
_LEAST_PATCH_M2 = 100.0


@dataclass(frozen=True)
class Footprint:
    shape: BaseGeometry  # in the grid's pixels
    tile_id: int
    kind: str
    score: float
    area_m2: float
    caption: str
    area_by_tile: dict[int, float]


class _Part(NamedTuple):
    shape: BaseGeometry
    area: float
    score: float
    appeared: float
    tile_id: int
    caption: str
    pixel_m2: float
    flagged: bool  # its tile is not an unchanged one
    on_seam: bool


def _joined(groups: list[list[_Part]]) -> list[list[_Part]]:
    """Merges the groups that share a stretch of seam."""
    shapes = np.array([part.shape for group in groups for part in group])
    owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    leaders = list(range(len(groups)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            index = leaders[index] = leaders[leaders[index]]
        return index

    ones, others = shapely.STRtree(shapes).query(shapes, "intersects")
    for one, other in zip(ones[ones < others], others[ones < others], strict=True):
        if (shapes[one] & shapes[other]).length > 0:
            leaders[leader(owners[other])] = leader(owners[one])
    merged: dict[int, list[_Part]] = defaultdict(list)
    for index, group in enumerate(groups):
        merged[leader(index)] += group
    return list(merged.values())


def _outline(parts: Sequence[_Part], grid: Grid, square: bool) -> BaseGeometry:
    if len(parts) == 1 and not parts[0].on_seam:
        return parts[0].shape  # finished when its tile was
    traced = shapely.union_all([part.shape for part in parts])
    rows, columns = grid.position(np.unique([part.tile_id for part in parts]))
    boxes = shapely.box(columns * TILE, rows * TILE, (columns + 1) * TILE, (rows + 1) * TILE)
    seen = shapely.union_all(boxes)
    shape = finished(traced, seen, not seen.contains_properly(traced), square)
    return (
        shape
        if isinstance(shape, shapely.Polygon)
        else shapely.MultiPolygon(list(polygons_of(shape)))
    )


def _score(parts: Sequence[_Part]) -> float:
    return sum(part.score * part.area for part in parts) / sum(part.area for part in parts)


def _footprint(parts: Sequence[_Part], grid: Grid, square: bool) -> Footprint:
    shape = _outline(parts, grid, square)
    total = sum(part.area for part in parts)
    kept = shape.area / total
    by_tile: dict[int, float] = defaultdict(float)
    for part in parts:
        by_tile[part.tile_id] += part.area * kept * part.pixel_m2
    home = max(parts, key=lambda part: (part.flagged, by_tile[part.tile_id]))
    appeared = sum(part.appeared * part.area for part in parts) / total
    kind = "appeared" if appeared > 0.5 else "removed"
    return Footprint(
        shape,
        home.tile_id,
        "altered" if min(appeared, 1 - appeared) >= _ALTERED_SHARE else kind,
        _score(parts),
        sum(by_tile.values()),
        home.caption,
        by_tile,
    )


def _groups(tiles: Iterable[TileResult], grid: Grid) -> Iterator[list[_Part]]:
    unfinished: list[list[_Part]] = []
    for row, members in groupby(tiles, lambda tile: grid.position(tile.tile_id)[0]):
        for tile in (member for member in members if member.pieces):
            flagged = tile.status != UNCHANGED
            origin = (tile.tile_id, tile.caption, grid.pixel_area(tile.tile_id), flagged)
            shapes = shapely.from_wkb([piece.wkb for piece in tile.pieces])
            on_seam = touch_seams(shapes)
            for piece, shape, cut in zip(tile.pieces, shapes, on_seam, strict=True):
                part = _Part(shape, shape.area, piece.score, piece.appeared, *origin, cut)
                if cut:
                    unfinished.append([part])
                else:
                    yield [part]
        joined, unfinished = _joined(unfinished) if unfinished else [], []
        for group in joined:
            if any(part.shape.bounds[3] >= (row + 1) * TILE for part in group):
                unfinished.append(group)
            else:
                yield group
    yield from unfinished


def _whole(
    tiles: Iterable[TileResult], grid: Grid, min_area: float, threshold: float, square: bool
) -> Iterator[Footprint]:
    for parts in _groups(tiles, grid):
        roughly = sum(part.area * part.pixel_m2 for part in parts)
        wanted = any(part.flagged for part in parts) and _score(parts) >= threshold
        if wanted and roughly >= min_area / 2:
            footprint = _footprint(parts, grid, square)
            if footprint.area_m2 >= max(min_area, 1e-9):
                yield footprint


def whole_footprints(
    tiles: Iterable[TileResult], grid: Grid, min_area: float = MIN_AREA_M2, threshold: float = 0.0
) -> Iterator[Footprint]:
    """One squared outline a building. `tiles` come in the order of their ids.

    Only one row's open shapes are held in memory. An unchanged tile's pieces count only as the
    rest of a building that reaches over the seam.
    """
    return _whole(tiles, grid, min_area, threshold, square=True)


def whole_patches(
    tiles: Iterable[TileResult], grid: Grid, min_area: float = MIN_AREA_M2
) -> Iterator[Footprint]:
    """The patches of changed ground. Their `kind` means nothing."""
    patches = (replace(tile, pieces=tile.ground) for tile in tiles)
    return _whole(patches, grid, max(min_area, _LEAST_PATCH_M2), 0.0, square=False)
