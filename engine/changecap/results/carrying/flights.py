"""Which stretches of time two results share. A verdict is about the ground between two flights."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from changecap.errors import FlightsUnclearError
from changecap.resultfile.replacing import work_in
from changecap.resultfile.schema import AnyRow, Row
from changecap.results.reading import Result
from changecap.results.shapes import ShapelyGeometry


@dataclass(frozen=True)
class Periods:
    """A period lies between two consecutive dates. A result of one date has that one alone."""

    places: dict[int, int]  # the new result's period for each old one that it shares
    old_count: int
    old_labels: Sequence[str]  # of each period's later date; none outside a series
    new_labels: Sequence[str]

    def _old(self, row: AnyRow) -> int | None:
        if row.get("first_seen") in self.old_labels:
            return self.old_labels.index(row["first_seen"])
        return 0 if self.old_count == 1 else None

    def holds(self, row: AnyRow) -> bool:
        """Whether the change in an old row lies in a shared period."""
        period = self._old(row)
        return len(self.places) == self.old_count if period is None else period in self.places

    def new_label(self, row: AnyRow) -> str:
        period = self._old(row)
        if period is None or period not in self.places or not self.new_labels:
            return ""
        return self.new_labels[self.places[period]]

    @property
    def added(self) -> list[str]:
        """The labels of the new periods that the old result's reviewer never saw."""
        shared = self.places.values()
        return [label for period, label in enumerate(self.new_labels) if period not in shared]


def _is_same_file(earlier: Result, old: Row, new: Row) -> bool:
    """One file may hold several flights: as bands, or as the members of a zip."""
    if not set(old["bands"]) & set(new["bands"]):
        return False
    content = [one.get("stamp", {}).get("content") for one in (old, new)]
    if all(content):
        members = [sorted(Path(name).name for name in one["used"]) for one in (old, new)]
        return content[0] == content[1] and members[0] == members[1]
    # Remote imagery has no stamp, and nor has that of the first release.
    paths = (earlier.locate(old), new["path"])
    if all(map(os.path.isfile, paths)):
        return filecmp.cmp(*paths, shallow=False)
    return os.path.normpath(paths[0]) == os.path.normpath(paths[1])


def _known(earlier: Result, sources: Sequence[Row]) -> dict[int, int]:
    """The place of each old date that is among the new, by its file or else its date's tag."""
    places: dict[int, int] = {}
    for by_file in (True, False):
        for index, old in enumerate(earlier.run["sources"]):
            same = [
                place
                for place, new in enumerate(sources)
                if place not in places.values()
                and (_is_same_file(earlier, old, new) if by_file else _same_date(old, new))
            ]
            if same and index not in places:
                places[index] = index if index in same else same[0]
    return places


def _same_date(old: Row, new: Row) -> bool:
    return bool(old["date"] and old["date"] == new["date"])


def _other_year(old: Row, new: Row) -> bool:
    """Within a year the dates may be those of two sheets of one flight."""
    return bool(old["date"] and new["date"] and old["date"][:4] != new["date"][:4])


def _possible(olds: Sequence[Row], news: Sequence[Row], known: dict[int, int]) -> dict[int, int]:
    """For each other old date, the new one that stands in its place."""
    named = [
        (index, place)
        for index, old in enumerate(olds)
        for place, new in enumerate(news)
        if old["name"] == new["name"] and len(olds) != len(news)
    ]
    index, place = [*known.items(), *named, (0, 0)][0]
    offset = place - index
    return {
        index: index + offset
        for index in range(len(olds))
        if index not in known
        and 0 <= index + offset < len(news)
        and index + offset not in known.values()
    }


def _periods(dates: dict[int, int], count: int) -> dict[int, int]:
    if count == 1:
        return dates
    return {index: place for index, place in dates.items() if dates.get(index + 1) == place + 1}


def shared_periods(earlier: Result, run: Row, flights: str = "auto") -> Periods:
    """`run` needs `sources` and `dates`. `flights` is the user's word on files that differ."""
    olds, news = earlier.run["sources"], run["sources"]
    known = _known(earlier, news)
    possible = {} if flights == "other" else _possible(olds, news, known)
    if flights == "auto":
        possible = {i: j for i, j in possible.items() if not _other_year(olds[i], news[j])}
    places = _periods(known | possible, len(olds)) if olds else {0: 0}
    if flights == "auto" and olds and places != _periods(known, len(olds)):
        if work_in(earlier.path, ShapelyGeometry()):
            pairs = [[olds[i]["path"], news[j]["path"]] for i, j in possible.items()]
            raise FlightsUnclearError(_question(earlier, pairs), images=pairs)
        places = _periods(known, len(olds))
    return Periods(places, max(1, len(olds) - 1), earlier.run["dates"][1:], run["dates"][1:])


def _question(earlier: Result, pairs: Sequence[Sequence[str]]) -> str:
    differences = "; ".join(
        f"{new} has changed since" if old == new else f"{new} is not the same file as {old}"
        for old, new in pairs
    )
    return (
        f"The reviews of {earlier.path.name} may be about other flights: {differences}. Set "
        "--flights to same if only the files differ, and the reviews are carried over. Set it to "
        "other if they do show other flights, and the reviews are only listed."
    )
