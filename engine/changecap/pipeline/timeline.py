"""Joins what consecutive pairs of dates found into one history of each building and tile."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import shapely

from changecap.imagery.grid import TILE
from changecap.results import heatmap
from changecap.results.footprints import Footprint
from changecap.results.records import TileResult
from changecap.results.schema import CHANGED, SKIPPED

_MOST = 0.5  # of an outline's area


@dataclass(frozen=True)
class DatedFootprint(Footprint):
    """`persists` is None where there are later dates, but none has data at this place."""

    first_seen: str = ""
    persists: bool | None = True


@dataclass(frozen=True)
class DatedTile(TileResult):
    first_seen: str = ""


@dataclass(frozen=True)
class PairFinds:
    label: str  # of the later date
    footprints: Iterable[Footprint]
    examined: set[int]  # the tiles that hold data on both dates


def _covers_most(cover: shapely.Geometry, footprint: Footprint) -> bool:
    return bool((cover & footprint.shape).area >= _MOST * footprint.shape.area)


def _follow(
    new: Footprint, history: list[DatedFootprint], nearby: Iterable[int], undone: set[int]
) -> bool:
    """Notes the earlier finds that `new` undoes. True if it says more than they did."""
    removal = new.kind == "removed"
    same = [index for index in nearby if (history[index].kind == "removed") == removal]
    opposite = [
        index for index in nearby if index not in same and _covers_most(new.shape, history[index])
    ]
    undone.update(opposite)
    # A building that came and went is one row. A building on a cleared lot is a new one.
    known = [index for index in same if history[index].kind == new.kind]
    known += opposite if removal else []
    return not _covers_most(shapely.union_all([history[index].shape for index in known]), new)


def dated_footprints(pairs: Sequence[PairFinds]) -> list[DatedFootprint]:
    """Each change once, with the first date that shows it, and whether later dates bear it out."""
    history: list[DatedFootprint] = []
    for position, pair in enumerate(pairs):
        standing = [index for index, found in enumerate(history) if found.persists is not False]
        tree = shapely.STRtree([history[index].shape for index in standing])
        later, undone = pairs[position + 1 :], set[int]()
        for new in pair.footprints:
            nearby = [standing[index] for index in tree.query(new.shape, "intersects")]
            if not nearby or _follow(new, history, nearby, undone):
                seen = not later or any(new.tile_id in other.examined for other in later)
                dated = DatedFootprint(**vars(new), first_seen=pair.label, persists=seen or None)
                history.append(dated)
        for index in undone:
            history[index] = replace(history[index], persists=False)
    return history


def _one_tile(results: Sequence[tuple[str, TileResult]]) -> DatedTile:
    examined = [(label, tile) for label, tile in results if tile.status != SKIPPED]
    if not examined:
        return DatedTile(**vars(results[-1][1]))
    label, best = max(examined, key=lambda dated: dated[1].change_score or 0)
    heat = np.max([heatmap.unpack(tile.heat) for _, tile in examined if tile.heat], axis=0)
    cell = TILE // len(heat)
    valid = (heat >= 0).repeat(cell, 0).repeat(cell, 1)
    best = replace(best, heat=heatmap.pack(heat.clip(0), valid))
    if best.status == CHANGED:
        return DatedTile(**vars(best), first_seen=label)
    last = examined[-1][1]  # the pair that `explain` shows for it
    return DatedTile(**vars(replace(best, shift_x_px=last.shift_x_px, shift_y_px=last.shift_y_px)))


def dated_tiles(
    labels: Sequence[str], pairs: Sequence[Iterable[TileResult]]
) -> Iterator[DatedTile]:
    """Each tile once, as its highest-scoring pair saw it. Every pair's tiles come in order."""

    def labelled(label: str, tiles: Iterable[TileResult]) -> Iterator[tuple[str, TileResult]]:
        return ((label, tile) for tile in tiles)

    merged = heapq.merge(*map(labelled, labels, pairs), key=lambda dated: dated[1].tile_id)
    for _, results in groupby(merged, lambda dated: dated[1].tile_id):
        yield _one_tile(list(results))
