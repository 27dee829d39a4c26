"""The things that a report is about, read from a result with the reviews and filters applied."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from changecap.arrays import Shapes
from changecap.imagery.grid import Grid
from changecap.reports.options import ReportOptions
from changecap.reports.parcels.records import Permit, Zone
from changecap.resultfile import reviews
from changecap.resultfile.cover_words import BUILDING, is_new_pool
from changecap.resultfile.schema import CHANGED, KINDS, MIN_AREA_M2, MISSED, REJECTED, REVIEWER, Row
from changecap.results.reading import Result

GROUND, TILE = "ground", "tile"
Key = TypeVar("Key")
Covers = tuple[str | None, str | None]


@dataclass(eq=False, slots=True)
class Change:
    """A building, a patch of ground, or a changed tile that has neither.

    An outline that reaches well into two zones is two of these, with the same `row`.
    """

    row: Row
    tile: Row | None  # None for an outline drawn outside all tiles
    kind: str  # a building's kind, GROUND or TILE
    shape: BaseGeometry
    area_m2: float
    zone: Zone | None = None
    permits: tuple[Permit, ...] = ()  # those that account for it
    known: bool = False
    register: str = ""
    unrecorded_m2: float | None = None
    recorded: BaseGeometry | None = None
    is_overhang: bool = False  # a tile whose change is the edge of its neighbour's outline

    @property
    def is_building(self) -> bool:
        return self.kind in KINDS

    @property
    def covers(self) -> Covers:
        """What it was and what it became; None where that is not known."""
        before, after = self.row.get("cover_before"), self.row.get("cover_after")
        if self.kind == "removed":
            return before or BUILDING, after
        return before, after or (BUILDING if self.is_building else None)

    @property
    def is_pool(self) -> bool:
        """A new one."""
        return self.kind == GROUND and is_new_pool(self.row)

    @property
    def is_structure(self) -> bool:
        """What needs a permit."""
        return self.kind in KINDS or self.is_pool

    @property
    def is_rejected(self) -> bool:
        return bool(self.row["outcome"] == REJECTED)

    @property
    def persists(self) -> bool | None:
        """None where no later date can tell."""
        stored = self.row.get("persists")
        return None if stored is None else bool(stored)

    @property
    def score(self) -> float | None:
        """None for what a reviewer added."""
        if self.row.get("origin") == REVIEWER or self.row["outcome"] == MISSED:
            return None
        return self.row["change_score" if self.kind == TILE else "score"]

    @property
    def noun(self) -> str:
        return {GROUND: "patches of ground", TILE: "tiles"}.get(self.kind, "buildings")


def shapes_of(changes: Sequence[Change]) -> Shapes:
    return np.fromiter((change.shape for change in changes), object, len(changes))


def metre_on(grid: Grid) -> float:
    """One metre in the map's unit."""
    return grid.pixel / grid.pixel_m


def read_changes(result: Result) -> list[Change]:
    """All of them, the rejected too."""
    tiles = result.rows(
        "tiles",
        "status = ? OR outcome <> '' OR tile_id IN "
        "(SELECT tile_id FROM changes UNION SELECT tile_id FROM ground)",
        CHANGED,
    )
    by_id = {tile["tile_id"]: tile for tile in tiles}
    changes = [
        Change(
            row, by_id.get(row["tile_id"]), row.get("kind", GROUND), row["shape"], row["area_m2"]
        )
        for layer in ("changes", "ground")
        for row in result.rows(layer)
        if row["area_m2"]
    ]
    standing = [change for change in changes if not change.is_rejected]
    outlined = {change.row["tile_id"] for change in standing}
    bare = [
        Change(tile, tile, TILE, tile["shape"], 0.0)
        for tile in tiles
        if tile["tile_id"] not in outlined
        and (reviews.shows_change(tile) or tile["outcome"] == REJECTED)
    ]
    _mark_overhangs(bare, shapes_of(standing), MIN_AREA_M2 * metre_on(result.grid) ** 2)
    return changes + bare


def _mark_overhangs(tiles: Sequence[Change], outlines: Shapes, least: float) -> None:
    squares = shapes_of(tiles)
    tile, outline = shapely.STRtree(outlines).query(squares, "intersects")
    shared = shapely.area(shapely.intersection(squares[tile], outlines[outline]))
    for change, area in zip(tiles, np.bincount(tile, shared, len(tiles)), strict=True):
        reached = bool(change.row["changed_m2"] or area >= least)
        change.is_overhang = reached and change.row["outcome"] != MISSED


def _objection(change: Change, options: ReportOptions) -> str:
    if change.is_rejected:
        return "rejected"
    if options.accepted_only and not reviews.is_confirmed(change.row):
        return "unreviewed"
    if options.min_score and change.score is not None and change.score < options.min_score:
        return "low-scoring"
    if options.hide_known and change.known:
        return "permitted"
    for wanted, cover in zip(
        (options.cover_before, options.cover_after), change.covers, strict=True
    ):
        if wanted and cover not in wanted:
            return "other"
    return "other" if options.buildings_only and not change.is_structure else ""


def select(changes: Sequence[Change], options: ReportOptions) -> tuple[list[Change], Counter[str]]:
    """Those to report, and the number left out for each reason."""
    kept, left_out = [], Counter[str]()
    for change in changes:
        if why := _objection(change, options):
            left_out[f"{why} {change.noun}"] += 1
        else:
            kept.append(change)
    return kept, left_out


def grouped(changes: Iterable[Change], key: Callable[[Change], Key]) -> dict[Key, list[Change]]:
    members = defaultdict(list)
    for change in changes:
        members[key(change)].append(change)
    return dict(members)


def in_zones(changes: Sequence[Change]) -> dict[Zone | None, list[Change]]:
    return grouped(changes, lambda change: change.zone)


def total_m2(changes: Sequence[Change]) -> float:
    """Zones can overlap, as flats do; an outline in two of them still counts once."""
    if len(changes) == 1:
        return changes[0].area_m2
    sums: dict[int, float] = {}
    for change in changes:
        so_far = sums.get(id(change.row), 0.0)
        sums[id(change.row)] = min(so_far + change.area_m2, change.row.get("area_m2", 0.0))
    return sum(sums.values())


def count_of(changes: Sequence[Change]) -> int:
    """An outline counts once, however many zones share it."""
    return len({id(change.row) for change in changes})
