"""Which items are listed, and in what order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Callable

from ..result_format import Row, database, editing, units
from . import audit
from .items import UNMATCHED, Item, Items, Key, Showing, Unit
from .parcels import likeness, members, permit_state
from .search import Fields, Search, listed_only

SORT_KEYS: dict[str, Callable[[Item], Any]] = {
    "outcome": lambda item: item.outcome,
    "title": lambda item: item.title.lower(),
    "score": lambda item: (item.persists, 1.0 if item.score is None else item.score),
    "area": lambda item: item.area_m2 or 0,
    "permit": lambda item: item.permit,
}


class Listing:
    def __init__(self) -> None:
        self.unit, self.showing, self.search = Unit.BUILDING, Showing.ALL, Search()
        self.order, self.descending = "score", True
        self.area_units = units.UNITS["metric"]
        self.parcels: dict[int, Row] = {}
        self.items: list[Item] = []
        self._all: Items | None = None
        self._parcel_numbers: dict[tuple[str, str], int] = {}

    @property
    def every_item(self) -> dict[Key, Item]:
        return self._all.by_key if self._all else {}

    @property
    def has_permits(self) -> bool:
        return self.unit == Unit.PARCEL and any(map(permit_state, self.parcels.values()))

    def set_unit(self, unit: Unit) -> None:
        """Parcels begin with the largest change, as in the report; the others with the surest."""
        if (unit == Unit.PARCEL) != (self.unit == Unit.PARCEL):
            self.order, self.descending = "area" if unit == Unit.PARCEL else "score", True
        self.unit = unit

    def set_parcels(self, parcels: Sequence[Row]) -> None:
        """A parcel keeps its key, for undo's sake, in whatever order they come."""
        numbers = self._parcel_numbers
        self.parcels = {
            numbers.setdefault((p["zone_id"], p["wkt"]), len(numbers)): p for p in parcels
        }

    def read(self, file: editing.ResultFile | None) -> None:
        self._all = Items(file, self.unit, self.parcels, self.area_units) if file else None
        if self.showing == Showing.NO_PERMIT and not self.has_permits:
            self.showing = Showing.ALL
        self.select(file)

    def read_again(self, file: editing.ResultFile | None, current: Key | None) -> None:
        """Rows stay where the reviewer last saw them, and new ones follow the current one."""
        earlier = self.items
        self.read(file)
        new, kept, at = {item.key: item for item in self.items}, [], None
        for item in earlier:
            if item.key in new:
                kept.append(new.pop(item.key))
            elif item.key == current and current in self.every_item:
                kept.append(self.every_item[item.key])
            elif item.key == current and self.unit == Unit.AUDIT:  # dealt, and without a verdict
                kept.append(item)
            if item.key == current:
                at = len(kept)
        at = len(kept) if at is None else at
        self.items = [*kept[:at], *new.values(), *kept[at:]]

    def select(self, file: editing.ResultFile | None) -> None:
        items = list(self.every_item.values())
        if self.unit == Unit.AUDIT:
            self.items = items
            return
        items = [item for item in items if self.fits(item)]
        items.sort(key=SORT_KEYS["area"], reverse=self.descending)
        items.sort(key=SORT_KEYS[self.order], reverse=self.descending)
        if self.unit == Unit.PARCEL and self.order == "area":  # a field would lead the houses
            items.sort(key=lambda item: not item.built)
        if file and self.search and self.unit != Unit.UNMATCHED:
            items = self._found(file, items)
        self.items = items

    def _found(self, file: editing.ResultFile, items: list[Item]) -> list[Item]:
        if self.search.no_permit:
            items = [item for item in items if item.belongs(Showing.NO_PERMIT)]
        if self.unit == Unit.PARCEL:
            return self._found_parcels(file, items)
        found = self.search.found(file, {item.key[0] for item in items})
        return [item for item in items if item.key in found]

    def _found_parcels(self, file: editing.ResultFile, items: list[Item]) -> list[Item]:
        """Those whose address fits best come first, and last those found by their outlines."""
        by_words = self.search.found(file, ("changes", "ground"))
        by_the_rest = replace(self.search, words=()).found(file, ("changes", "ground"))
        ranks = {}
        for item in items:
            parcel = self.parcels[item.key[1]]
            rank = likeness(parcel, self.search.words)
            if not (by_the_rest if rank else by_words).isdisjoint(members(parcel)):
                ranks[item.key] = rank
        found = [item for item in items if item.key in ranks]
        return sorted(found, key=lambda item: -ranks[item.key])

    def map_condition(self, layer: str, fields: Fields) -> str:
        """By parcel, a search shows the outlines of the parcels that are listed."""
        narrowed = self.search or self.showing == Showing.NO_PERMIT
        if self.unit != Unit.PARCEL or not narrowed:
            return self.search.condition(layer, fields)
        keys = [key for item in self.items for key in members(self.parcels[item.key[1]])]
        fids = {
            name: database.listed(fid for of, fid in keys if of == name)
            for name in ("changes", "ground")
        }
        return listed_only(fids, layer, fields)

    def fits(self, item: Item) -> bool:
        return self.unit in (Unit.AUDIT, Unit.UNMATCHED) or item.belongs(self.showing)

    def position(self, key: Key | None) -> int | None:
        return next((n for n, item in enumerate(self.items) if item.key == key), None)

    def follow(self, saved: editing.Saved, current: Key | None) -> None:
        """Nothing is sorted again, so that rows stay where the reviewer last saw them."""
        if self._all is None:
            return
        position, audited = self.position(current), self.unit == Unit.AUDIT
        count, added = len(self._all.by_key), self._all.refresh(saved)
        every = self._all.by_key
        if position is not None and audited:  # the dealt tile stays while it has no verdict
            self.items[position] = every.get(self.items[position].key, self.items[position])
        added = [item for item in added if item.key != current]
        at = len(self.items) if position is None else position + 1
        self.items[at:at] = added
        if audited or len(every) != count + len(added):
            self.items = [
                item
                for item in self.items
                if item.key in every or (audited and item.key == current)
            ]

    def include(self, key: Key) -> None:
        """Lists an item that the filters had hidden, since an undo concerns it."""
        if key in self.every_item and self.position(key) is None:
            self.items.insert(0, self.every_item[key])

    def drop_if_done(self, key: Key | None) -> bool:
        """An item that no longer fits the filter goes once the reviewer has left it."""
        item = self.every_item.get(key) if key else None
        position = self.position(key) if item and not self.fits(item) else None
        if position is not None:
            del self.items[position]
        return position is not None

    def first(self) -> Key | None:
        """The first that is unreviewed, or else the very first."""
        found = next((item for item in self.items if item.is_open), None)
        return (found or self.items[0]).key if self.items else None

    def after(self, key: Key | None, file: editing.ResultFile) -> Key | None:
        """At the end of the list it goes back to what was skipped."""
        if self.unit == Unit.AUDIT:
            waiting = next((item for item in self.items if item.key not in self.every_item), None)
            if waiting is None and (waiting := audit.random_tile(file)):
                self.items.insert(0, waiting)
            return waiting.key if waiting else key
        position = self.position(key)
        if position is not None and position + 1 < len(self.items):
            return self.items[position + 1].key
        return next((item.key for item in self.items if item.is_open), key)


def units_of(file: editing.ResultFile) -> list[Unit]:
    """Those that make sense for a result."""
    if file.run["task"] == "describe":
        return [Unit.BUILDING]
    unmatched = [Unit.UNMATCHED] if file.rows(UNMATCHED, "1") else []
    return [Unit.BUILDING, Unit.SITE, Unit.TILE, Unit.PARCEL, Unit.AUDIT, *unmatched]
