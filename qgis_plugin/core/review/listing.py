"""Which items are listed, and in what order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

from ..result_format import Row, editing
from . import audit
from .items import UNMATCHED, Item, Items, Key, Showing, Unit, parcel_members
from .search import Search

SORT_KEYS: dict[str, Callable[[Item], Any]] = {
    "outcome": lambda item: (item.outcome, item.area_m2),
    "title": lambda item: (item.title.lower(), item.area_m2),
    "score": lambda item: (item.persists, 1.0 if item.score is None else item.score, item.area_m2),
    "area": lambda item: item.area_m2,
}


class Listing:
    def __init__(self) -> None:
        self.unit, self.showing, self.search = Unit.BUILDING, Showing.ALL, Search()
        self.order, self.descending = "score", True
        self.parcels: list[Row] = []
        self.items: list[Item] = []
        self._all: Items | None = None

    @property
    def every_item(self) -> dict[Key, Item]:
        return self._all.by_key if self._all else {}

    def read(self, file: editing.ResultFile | None) -> None:
        self._all = Items(file, self.unit, self.parcels) if file else None
        self.select(file)

    def select(self, file: editing.ResultFile | None) -> None:
        items = list(self.every_item.values())
        if self.unit == Unit.AUDIT:
            self.items = items
            return
        if file and self.search and self.unit != Unit.UNMATCHED:
            items = self._found(file, items)
        self.items = [item for item in items if self.fits(item)]
        self.items.sort(key=SORT_KEYS[self.order], reverse=self.descending)

    def _found(self, file: editing.ResultFile, items: Sequence[Item]) -> list[Item]:
        if self.unit != Unit.PARCEL:
            found = self.search.found(file, {item.key[0] for item in items})
            return [item for item in items if item.key in found]
        layers = {key[0] for parcel in self.parcels for key in parcel_members(parcel)}
        found = self.search.found(file, layers)

        def matches(item: Item) -> bool:
            parcel = self.parcels[item.key[1]]
            said = (
                parcel["zone_id"],
                parcel["title"],
                parcel["summary"],
                *parcel["columns"].values(),
            )
            text = " ".join(map(str, said)).lower()
            likely = item.score is None or item.score >= self.search.least_score
            named = likely and all(word in text for word in self.search.words)
            return named or not found.isdisjoint(parcel_members(parcel))

        return [item for item in items if matches(item)]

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
