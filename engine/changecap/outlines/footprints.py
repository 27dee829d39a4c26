"""Joins pieces across tile seams into whole outlines, a row of tiles at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from changecap.imagery.grid import TILE, Grid
from changecap.outlines.contours import polygons_of, touch_seams
from changecap.outlines.records import Piece, TileResult
from changecap.outlines.squaring import finished
from changecap.resultfile.cover_words import BUILDING, POOL
from changecap.resultfile.schema import MIN_AREA_M2, UNCHANGED, Row

_ALTERED_SHARE = 0.3
_LEAST_PATCH_M2 = 100.0  # where nothing says what it is
_LEAST_POOL_M2 = 5.0


@dataclass(frozen=True)
class Footprint:
    shape: BaseGeometry  # in the grid's pixels
    tile_id: int
    kind: str
    score: float
    area_m2: float
    caption: str
    more: Row = field(default_factory=dict)  # any other field that the schema declares
    cover_before: str | None = None
    cover_after: str | None = None


class _Part(NamedTuple):
    shape: BaseGeometry
    area: float
    piece: Piece
    tile_id: int
    caption: str
    pixel_m2: float
    flagged: bool  # its tile is not an unchanged one
    on_seam: bool

    @property
    def covers(self) -> tuple[str | None, str | None]:
        return self.piece.cover_before, self.piece.cover_after


def _joined(parts: list[_Part]) -> Iterable[list[_Part]]:
    """Groups the parts that share a stretch of seam: those that lie in one polygon of the union."""
    shapes = [part.shape for part in parts]
    wholes = shapely.STRtree(polygons_of(shapely.union_all(shapes)))
    groups = defaultdict(list)
    for index, whole in wholes.query_nearest(shapely.point_on_surface(shapes), all_matches=False).T:
        groups[whole].append(parts[index])
    return groups.values()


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
    return sum(part.piece.score * part.area for part in parts) / sum(part.area for part in parts)


def _footprint(parts: Sequence[_Part], grid: Grid, square: bool) -> Footprint:
    shape = _outline(parts, grid, square)
    total = sum(part.area for part in parts)
    kept = shape.area / total
    by_tile: dict[int, float] = defaultdict(float)
    for part in parts:
        by_tile[part.tile_id] += part.area * kept * part.pixel_m2
    home = max(parts, key=lambda part: (part.flagged, by_tile[part.tile_id]))
    appeared = sum(part.piece.appeared * part.area for part in parts) / total
    kind = "appeared" if appeared > 0.5 else "removed"
    covers = max(parts, key=lambda part: part.area).covers
    if min(appeared, 1 - appeared) >= _ALTERED_SHARE:
        kind = "altered"
        if square and any(covers):
            covers = (BUILDING, BUILDING)
    area_m2 = sum(by_tile.values())
    return Footprint(shape, home.tile_id, kind, _score(parts), area_m2, home.caption, {}, *covers)


def _groups(tiles: Iterable[TileResult], grid: Grid, by_cover: bool) -> Iterator[list[_Part]]:
    unfinished: list[list[_Part]] = []
    for row, members in groupby(tiles, lambda tile: grid.position(tile.tile_id)[0]):
        for tile in (member for member in members if member.pieces):
            flagged = tile.status != UNCHANGED
            origin = (tile.tile_id, tile.caption, grid.pixel_area(tile.tile_id), flagged)
            shapes = shapely.from_wkb([piece.wkb for piece in tile.pieces])
            for piece, shape, cut in zip(tile.pieces, shapes, touch_seams(shapes), strict=True):
                part = _Part(shape, shape.area, piece, *origin, cut)
                if cut:
                    unfinished.append([part])
                else:
                    yield [part]
        alike: dict[object, list[_Part]] = defaultdict(list)
        for group in unfinished:
            alike[group[0].covers if by_cover else None] += group
        unfinished = []
        for group in (group for parts in alike.values() for group in _joined(parts)):
            if any(part.shape.bounds[3] >= (row + 1) * TILE for part in group):
                unfinished.append(group)
            else:
                yield group
    yield from unfinished


def _whole(
    tiles: Iterable[TileResult],
    grid: Grid,
    least_area: Callable[[_Part], float],
    threshold: float,
    buildings: bool,
) -> Iterator[Footprint]:
    for parts in _groups(tiles, grid, by_cover=not buildings):
        roughly, least = sum(part.area * part.pixel_m2 for part in parts), least_area(parts[0])
        wanted = any(part.flagged for part in parts) and _score(parts) >= threshold
        if wanted and roughly >= least / 2:
            footprint = _footprint(parts, grid, square=buildings)
            if footprint.area_m2 >= max(least, 1e-9):
                yield footprint


def whole_footprints(
    tiles: Iterable[TileResult], grid: Grid, min_area: float = MIN_AREA_M2, threshold: float = 0.0
) -> Iterator[Footprint]:
    """One squared outline a building. `tiles` come in the order of their ids.

    Only one row's open shapes are held in memory. An unchanged tile's pieces count only as the
    rest of a building that reaches over the seam.
    """
    return _whole(tiles, grid, lambda _: min_area, threshold, buildings=True)


def whole_patches(
    tiles: Iterable[TileResult], grid: Grid, min_area: float = MIN_AREA_M2
) -> Iterator[Footprint]:
    """The patches of changed ground, each with one pair of classes. `kind` means nothing."""

    def least_area(part: _Part) -> float:
        if POOL in part.covers and min_area <= MIN_AREA_M2:
            return min(min_area, _LEAST_POOL_M2)
        return min_area if any(part.covers) else max(min_area, _LEAST_PATCH_M2)

    patches = (replace(tile, pieces=tile.ground) for tile in tiles)
    return _whole(patches, grid, least_area, 0.0, buildings=False)
