"""The things that a reviewer walks through: buildings, sites, tiles or parcels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import chain
from typing import NamedTuple

from ..common import tr
from ..result_format import Row, database, editing, reviews, schema

Key = tuple[str, int]  # a layer and a fid; for a site its id, and for a parcel its index
SHAPE_LAYERS = ("changes", "ground", "buildings")
PARCELS, UNMATCHED = "parcels", "unmatched_reviews"
# A change that has no outline, such as a road, must not escape a review by building.
_WITHOUT_OUTLINES = (
    "(status = 'changed' OR review IN ('missed', 'check')) "
    "AND NOT EXISTS (SELECT 1 FROM model_outlines m WHERE m.tile_id = tiles.tile_id)"
)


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
    area_m2: float
    group: int | None = None  # the tile or site with which it is read again
    conflict: bool = False
    persists: bool = True
    unfinished: bool = False  # one member's `check` would otherwise hide the unreviewed others

    @property
    def is_open(self) -> bool:
        return self.conflict or self.unfinished or self.outcome in ("", schema.PARTLY)

    def belongs(self, showing: Showing) -> bool:
        if showing == Showing.UNREVIEWED:
            return self.is_open
        if showing == Showing.CHECK:
            return self.outcome == schema.CHECK
        return self.conflict or showing == Showing.ALL


def kind_titles() -> dict[str, str]:
    return {"appeared": tr("Appeared"), "removed": tr("Removed"), "altered": tr("Altered")}


def shape_title(layer: str, row: Row) -> str:
    others = {"ground": tr("Ground"), "buildings": tr("Building")}
    what = others.get(layer) or kind_titles().get(row["kind"], tr("Altered"))
    return f"{what} {row['first_seen']}" if row.get("first_seen") else what


def parcel_members(parcel: Row) -> list[Key]:
    return [("changes", fid) for fid in parcel["change_fids"]] + [
        ("ground", fid) for fid in parcel["ground_fids"]
    ]


def among(field: str, ids: Iterable[int] | None) -> str:
    """An SQL condition; no ids stand for all rows."""
    return "1" if ids is None else f"{field} IN {database.listed(ids)}"


def _select(file: editing.ResultFile, layer: str, fields: str, where: str) -> list[Row]:
    """Only the fields that a list shows: there may be 100,000 rows."""
    names = [name for name in fields.split() if name in schema.LAYERS[layer].fields]
    return file.query(f"SELECT fid, {', '.join(names)} FROM {layer} WHERE {where}")  # nosec B608


def _shapes(file: editing.ResultFile, tile_ids: Iterable[int] | None) -> Iterator[Item]:
    fields = "tile_id kind first_seen persists score area_m2 outcome review conflict"
    where = f"{among('tile_id', tile_ids)} OR tile_id IS NULL"  # drawn outside all tiles
    for layer in schema.shape_layers(file.run["task"]):
        titles: dict[tuple[str | None, str | None], str] = {}
        for row in _select(file, layer, fields, where):
            sort = row.get("kind"), row.get("first_seen")
            title = titles.get(sort) or titles.setdefault(sort, shape_title(layer, row))
            yield Item(
                (layer, row["fid"]),
                title,
                row["outcome"] or "",
                row["score"],
                row["area_m2"] or 0.0,
                row["tile_id"],
                reviews.in_conflict(row),
                row.get("persists") != 0,
            )


def tile_items(file: editing.ResultFile, where: str) -> Iterator[Item]:
    fields = "tile_id caption review_caption change_score changed_m2 outcome review conflict"
    for row in _select(file, "tiles", fields, where):
        yield Item(
            ("tiles", row["fid"]),
            row["review_caption"] or row["caption"] or "",
            row["outcome"] or "",
            row["change_score"],
            row["changed_m2"] or 0.0,
            row["tile_id"],
            reviews.in_conflict(row),
        )


def _sites(file: editing.ResultFile, site_ids: Iterable[int] | None) -> Iterator[Item]:
    where = among("site_id", site_ids)
    in_conflict: set[int] = set()
    unfinished: set[int] = set()
    for layer in ("tiles", "changes", "ground"):
        for row in _select(file, layer, "site_id review conflict", f"conflict <> '' AND {where}"):
            if reviews.in_conflict(row):
                in_conflict.add(row["site_id"])
        to_check = f"SELECT site_id FROM sites WHERE outcome = 'check' AND {where}"  # nosec B608
        waiting = _select(file, layer, "site_id", f"outcome = '' AND site_id IN ({to_check})")
        unfinished.update(row["site_id"] for row in waiting)
    for row in _select(file, "sites", "site_id summary caption score changed_m2 outcome", where):
        site = row["site_id"]
        yield Item(
            ("sites", site),
            row["summary"] or row["caption"] or "",
            row["outcome"] or "",
            row["score"],
            row["changed_m2"] or 0.0,
            site,
            conflict=site in in_conflict,
            unfinished=site in unfinished,
        )


def _unmatched(file: editing.ResultFile) -> Iterator[Item]:
    for row in file.rows(UNMATCHED):
        title = row["review_note"] or row["review_caption"] or row["kind"] or row["caption"]
        yield Item((UNMATCHED, row["fid"]), title, row["review"], None, 0.0)


def _parcel(index: int, parcel: Row, shapes: Sequence[Item]) -> Item:
    return Item(
        (PARCELS, index),
        parcel["title"],
        reviews.group_outcome(shape.outcome for shape in shapes),
        max((shape.score for shape in shapes if shape.score is not None), default=None),
        sum(shape.area_m2 for shape in shapes if shape.outcome != schema.REJECTED),
        conflict=any(shape.conflict for shape in shapes),
        unfinished=any(not shape.outcome for shape in shapes),
        persists=any(shape.persists for shape in shapes),
    )


class Items:
    """All items of one unit. After a decision, only those that it touched are read again."""

    def __init__(self, file: editing.ResultFile, unit: Unit, parcels: Sequence[Row]) -> None:
        self._file, self._unit, self._parcels = file, unit, parcels
        self._read = {item.key: item for item in self._items(None, None)}
        self.by_key = self._read
        if unit == Unit.PARCEL:
            self.by_key = {}
            self._parcels_of: dict[Key, list[int]] = {}
            for index, parcel in enumerate(parcels):
                self.by_key[PARCELS, index] = self._parcel(index)
                for key in parcel_members(parcel):
                    self._parcels_of.setdefault(key, []).append(index)

    def _parcel(self, index: int) -> Item:
        parcel = self._parcels[index]
        members = [self._read[key] for key in parcel_members(parcel) if key in self._read]
        return _parcel(index, parcel, members)

    def _items(
        self, tile_ids: Iterable[int] | None, site_ids: Iterable[int] | None
    ) -> Iterator[Item]:
        if self._unit == Unit.SITE:
            return _sites(self._file, site_ids)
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
