"""Joins what consecutive pairs of dates found into one history of each building and tile."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, repeat

import numpy as np
import shapely
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from changecap.imagery.grid import TILE
from changecap.outlines.footprints import Footprint
from changecap.outlines.records import TileResult
from changecap.resultfile.schema import CHANGED, SKIPPED
from changecap.results import heatmap

_MOST = 0.5  # of an outline's area
_REMOVED = "removed"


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
    footprints: Sequence[Footprint]
    shifts: dict[int, tuple[float, float]]  # of the earlier date, by tile; none without data


@dataclass
class _Followed:
    found: DatedFootprint
    place: BaseGeometry  # on the latest date, which may lie a few metres off its own


def _covered(shape: BaseGeometry, covers: Iterable[BaseGeometry]) -> bool:
    return bool((shapely.union_all(list(covers)) & shape).area >= _MOST * shape.area)


def _repeats(new: Footprint, old: Footprint) -> bool:
    """Ground has no kind, so its classes tell."""
    same_covers = (new.cover_before, new.cover_after) == (old.cover_before, old.cover_after)
    return new.kind == old.kind and (bool(new.kind) or same_covers)


def _reverses(new: Footprint, old: Footprint) -> bool:
    if new.kind:
        return (new.kind == _REMOVED) != (old.kind == _REMOVED)
    return bool(old.cover_before) and new.cover_after == old.cover_before != old.cover_after


def _follow(history: Sequence[_Followed], pair: PairFinds) -> list[Footprint]:
    """Marks the earlier finds that `pair` undoes. Returns its finds that say something new."""
    standing = [earlier for earlier in history if earlier.found.persists is not False]
    tree = shapely.STRtree([new.shape for new in pair.footprints])
    known: dict[int, list[BaseGeometry]] = defaultdict(list)
    for earlier in standing:
        across, down = pair.shifts.get(earlier.found.tile_id, (0, 0))
        place = earlier.place = translate(earlier.place, -across, -down)
        nearby = {index: pair.footprints[index] for index in tree.query(place, "intersects")}
        opposite = [new for new in nearby.values() if _reverses(new, earlier.found)]
        undone = bool(opposite) and _covered(place, (new.shape for new in opposite))
        if undone:
            earlier.found = replace(earlier.found, persists=False)
        for index, new in nearby.items():
            # A building that came and went is one row. A building on a cleared lot is a new one.
            if _repeats(new, earlier.found) or (undone and new.kind == _REMOVED):
                known[index].append(place)
    return [
        new
        for index, new in enumerate(pair.footprints)
        if index not in known or not _covered(new.shape, known[index])
    ]


def dated_footprints(pairs: Sequence[PairFinds]) -> list[DatedFootprint]:
    """Each change once, with the first date that shows it, and whether later dates bear it out."""
    history: list[_Followed] = []
    for position, pair in enumerate(pairs):
        later = pairs[position + 1 :]
        for new in _follow(history, pair):
            seen = not later or any(new.tile_id in other.shifts for other in later)
            found = DatedFootprint(**vars(new), first_seen=pair.label, persists=seen or None)
            history.append(_Followed(found, new.shape))
    return [followed.found for followed in history]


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
    labelled = (zip(repeat(label), tiles) for label, tiles in zip(labels, pairs, strict=True))
    merged = heapq.merge(*labelled, key=lambda dated: dated[1].tile_id)
    for _, results in groupby(merged, lambda dated: dated[1].tile_id):
        yield _one_tile(list(results))
