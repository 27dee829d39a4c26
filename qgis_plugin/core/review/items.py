"""The things that a reviewer walks through: buildings, sites, tiles or parcels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import chain
from typing import NamedTuple

from ..result_format import Row, database, editing, reviews, schema, summaries, units
from .parcels import is_built, members, permit_state
from .wording import shape_title

Key = tuple[str, int]  # a layer and a fid; for a site its id, and for a parcel its number
SHAPE_LAYERS = ("changes", "ground", "buildings")
PARCELS, UNMATCHED = "parcels", "unmatched_reviews"
# A change that has no outline must not escape a review by building. A tile that a patch of
# the next tile reaches into has one.
_COVERED = " + ".join(
    f"(SELECT total(s.area_m2) FROM changecap_shares s JOIN {layer} ON {layer}.rowid = s.fid "  # nosec B608
    f"WHERE s.tile_id = tiles.tile_id AND +s.layer = '{layer}' AND origin = '{schema.MODEL}')"
    for layer in ("changes", "ground")
)
_WITHOUT_OUTLINES = (
    f"(review IN ('missed', 'check') OR status = 'changed' AND {_COVERED} < {schema.MIN_AREA_M2}) "  # nosec B608
    "AND NOT EXISTS (SELECT 1 FROM model_outlines m WHERE m.tile_id = tiles.tile_id)"
)
_OUTLINED = "(SELECT sum(area_m2) FROM changecap_shares s WHERE s.tile_id = tiles.tile_id)"


class Unit(str, Enum):
    BUILDING = "building"
    SITE = "site"
    TILE = "tile"
    PARCEL = "parcel"
    AUDIT = "audit"
    UNMATCHED = "unmatched"


class Showing(str, Enum):
    ALL = "all"
    UNREVIEWED = "unreviewed"
    CHECK = "check"
    CONFLICTS = "conflicts"
    NO_PERMIT = "no permit"


class Place(NamedTuple):
    unit: Unit
    item: Key | None
    subject: Key | None


@dataclass
class Item:
    key: Key
    title: str
    outcome: str
    score: float | None  # none for what a reviewer drew
    area_m2: float | None  # none where nothing is outlined
    group: int | None = None  # the tile or site with which it is read again
    conflict: bool = False
    persists: bool = True
    unfinished: bool = False  # one member's `check` would otherwise hide the unreviewed others
    built: bool = True  # it is, or has, a building or a new pool
    permit: str = ""  # a parcel's `permit_state`

    @property
    def is_open(self) -> bool:
        return self.conflict or self.unfinished or self.outcome in ("", schema.PARTLY)

    def belongs(self, showing: Showing) -> bool:
        if showing == Showing.UNREVIEWED:
            return self.is_open
        if showing == Showing.CHECK:
            return self.outcome == schema.CHECK
        if showing == Showing.NO_PERMIT:
            return self.permit in ("none", "partly")
        return self.conflict or showing == Showing.ALL


def among(field: str, ids: Iterable[int] | None) -> str:
    """An SQL condition; no ids stand for all rows."""
    return "1" if ids is None else f"{field} IN {database.listed(ids)}"


def _select(file: editing.ResultFile, layer: str, fields: str, where: str, *more: str) -> list[Row]:
    """Only the fields that a list shows: there may be 100,000 rows."""
    names = [name for name in fields.split() if name in schema.LAYERS[layer].fields]
    columns = ", ".join(["fid", *names, *more])
    return file.query(f"SELECT {columns} FROM {layer} WHERE {where}")  # nosec B608


def _shapes(file: editing.ResultFile, tile_ids: Iterable[int] | None) -> Iterator[Item]:
    task, titled = file.run["task"], ("kind", "cover_before", "cover_after", "first_seen")
    fields = f"tile_id persists score area_m2 outcome review conflict {' '.join(titled)}"
    where = f"{among('tile_id', tile_ids)} OR tile_id IS NULL"  # drawn outside all tiles
    for layer in schema.shape_layers(task):
        titles: dict[tuple[str | None, ...], str] = {}
        for row in _select(file, layer, fields, where):
            sort = tuple(map(row.get, titled))
            if sort not in titles:
                titles[sort] = shape_title(task, layer, row)
            yield Item(
                (layer, row["fid"]),
                titles[sort],
                row["outcome"] or "",
                row["score"],
                row["area_m2"] or 0.0,
                row["tile_id"],
                reviews.in_conflict(row),
                row.get("persists") != 0,
                built=is_built(layer, row),
            )


def tile_items(file: editing.ResultFile, where: str) -> Iterator[Item]:
    fields = "tile_id caption review_caption scene_after change_score outcome review conflict"
    for row in _select(file, "tiles", fields, where, f"{_OUTLINED} AS area_m2"):
        yield Item(
            ("tiles", row["fid"]),
            row["review_caption"] or row["caption"] or row["scene_after"] or "",
            row["outcome"] or "",
            row["change_score"],
            row["area_m2"],
            row["tile_id"],
            reviews.in_conflict(row),
        )


def _sites(
    file: editing.ResultFile, site_ids: Iterable[int] | None, area_units: units.Units
) -> Iterator[Item]:
    where = f"site_id IS NOT NULL AND {among('site_id', site_ids)}"
    fields = "site_id kind cover_before cover_after area_m2 outcome review conflict"
    tiles, changes, ground = parts = [defaultdict[int, list[Row]](list) for _ in range(3)]
    for layer, by_site in zip(("tiles", "changes", "ground"), parts):
        for row in _select(file, layer, fields, where):
            by_site[row["site_id"]].append(row)
    for row in _select(file, "sites", "site_id score changed_m2 ground_m2 outcome", where):
        site = row["site_id"]
        rows = tiles[site] + changes[site] + ground[site]
        outlines = list(filter(reviews.counts, changes[site]))
        patches = list(filter(reviews.counts, ground[site]))
        yield Item(
            ("sites", site),
            summaries.summarize(outlines, patches, area_units),
            row["outcome"] or "",
            row["score"],
            (row["changed_m2"] or 0) + (row["ground_m2"] or 0) or None,
            site,
            conflict=any(map(reviews.in_conflict, rows)),
            unfinished=row["outcome"] == schema.CHECK and not all(r["outcome"] for r in rows),
        )


def _unmatched(file: editing.ResultFile) -> Iterator[Item]:
    for row in file.rows(UNMATCHED):
        title = row["review_note"] or row["review_caption"] or row["caption"]
        if row["layer"] in SHAPE_LAYERS and not row["review_note"]:
            title = shape_title(file.run["task"], row["layer"], row)
        yield Item((UNMATCHED, row["fid"]), title, row["review"], None, None)


def _parcel(index: int, parcel: Row, shapes: Sequence[Item]) -> Item:
    """Where it has buildings or new pools, its area is theirs and not its ground's."""
    built = [shape for shape in shapes if shape.built]
    return Item(
        (PARCELS, index),
        parcel["title"],
        reviews.group_outcome(shape.outcome for shape in shapes),
        max((shape.score for shape in shapes if shape.score is not None), default=None),
        sum(s.area_m2 or 0 for s in built or shapes if s.outcome != schema.REJECTED),
        conflict=any(shape.conflict for shape in shapes),
        persists=any(shape.persists for shape in shapes),
        unfinished=any(not shape.outcome for shape in shapes),
        built=bool(built),
        permit=permit_state(parcel),
    )


class Items:
    """All items of one unit. After a decision, only those that it touched are read again."""

    def __init__(
        self,
        file: editing.ResultFile,
        unit: Unit,
        parcels: Mapping[int, Row],
        area_units: units.Units,
    ) -> None:
        self._file, self._unit, self._parcels, self._area_units = file, unit, parcels, area_units
        self._read = {item.key: item for item in self._items(None, None)}
        self.by_key = self._read
        if unit == Unit.PARCEL:
            self.by_key = {}
            self._parcels_of: dict[Key, list[int]] = {}
            for index, parcel in parcels.items():
                self.by_key[PARCELS, index] = self._parcel(index)
                for key in members(parcel):
                    self._parcels_of.setdefault(key, []).append(index)

    def _parcel(self, index: int) -> Item:
        parcel = self._parcels[index]
        shapes = [self._read[key] for key in members(parcel) if key in self._read]
        return _parcel(index, parcel, shapes)

    def _items(
        self, tile_ids: Iterable[int] | None, site_ids: Iterable[int] | None
    ) -> Iterator[Item]:
        if self._unit == Unit.SITE:
            return _sites(self._file, site_ids, self._area_units)
        if self._unit == Unit.UNMATCHED:
            return _unmatched(self._file)
        if self._unit == Unit.PARCEL:
            return _shapes(self._file, tile_ids)
        if self._unit == Unit.BUILDING:
            bare = tile_items(self._file, f"{_WITHOUT_OUTLINES} AND {among('tile_id', tile_ids)}")
            return chain(_shapes(self._file, tile_ids), bare)
        listed = (
            f"status = '{schema.UNCHANGED}' AND review <> ''"
            if self._unit == Unit.AUDIT
            else f"(status = '{schema.CHANGED}' OR outcome NOT IN ('', '{schema.NO_CHANGE}'))"
        )
        return tile_items(self._file, f"{listed} AND {among('tile_id', tile_ids)}")

    def refresh(self, saved: editing.Saved) -> list[Item]:
        """Returns the items that are new."""
        groups = {None, *(saved.site_ids if self._unit == Unit.SITE else saved.tile_ids)}
        fresh = {item.key: item for item in self._items(saved.tile_ids, saved.site_ids)}
        touched = [key for key, item in self._read.items() if item.group in groups]
        for key in touched:
            if key not in fresh:
                del self._read[key]
        added = [item for key, item in fresh.items() if key not in self._read]
        for key, item in fresh.items():  # in place, since the list holds the same objects
            vars(self._read.setdefault(key, item)).update(vars(item))
        if self._unit != Unit.PARCEL:
            return added
        for index in {n for key in {*touched, *fresh} for n in self._parcels_of.get(key, ())}:
            vars(self.by_key[PARCELS, index]).update(vars(self._parcel(index)))
        return []
