"""More than two dates: consecutive pairs on one grid, in one result."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from changecap.errors import InputError, ResultError
from changecap.events import Listener
from changecap.imagery.source import Source
from changecap.keywords import bad_option
from changecap.options import BadOption
from changecap.pipeline.estimating import all_sources
from changecap.pipeline.executors import Executor
from changecap.pipeline.output import Output
from changecap.pipeline.running import Run, Shapes
from changecap.pipeline.store import Store
from changecap.pipeline.timeline import PairFinds, dated_footprints, dated_tiles
from changecap.results.reading import Result
from changecap.results.records import TileResult
from changecap.results.schema import SKIPPED

if TYPE_CHECKING:
    from changecap.results.geopackage import Written

_ISO_DATE = re.compile(r"\d{4}(-\d\d){0,2}")


def parse_dates(dates: Sequence[object] | str | None, count: int) -> list[str]:
    """One label for each of `count` images, or none at all."""
    if count < 2:
        raise InputError("A series needs two images or more. Give them earliest first.")
    if not dates:
        return []
    labels = [str(date).strip() for date in (dates.split(",") if isinstance(dates, str) else dates)]
    given = ",".join(labels)
    if len(labels) != count or len(set(labels) - {""}) != count:
        remedy = f"Give {count} different labels, one for each image, separated by commas."
        raise bad_option(BadOption("dates", given, remedy))
    if all(map(_ISO_DATE.fullmatch, labels)) and labels != sorted(labels):
        remedy = "List the images and their dates earliest first, or new buildings read as removed."
        raise bad_option(BadOption("dates", given, remedy))
    return labels


def _default_labels(sources: Sequence[Source], earlier: Sequence[str]) -> list[str]:
    """The first kind of name that tells the dates apart. Those of an earlier run stay."""
    paths = [Path(source.path) for source in sources]
    for names in (
        [source.date or "" for source in sources],
        [path.stem for path in paths],
        [path.parent.name for path in paths],
    ):
        labels = [*earlier, *names[len(earlier) :]]
        if len(set(names) - {""}) == len(set(labels)) == len(sources):
            return labels
    return [*earlier, *(f"date {number + 1}" for number in range(len(earlier), len(sources)))]


def _fingerprint(executors: Sequence[Executor]) -> str:
    pairs = [executor.fingerprint for executor in executors]
    if len(pairs) == 1:
        return pairs[0]  # so that a result of `caption` can grow into a series
    return hashlib.sha256(" ".join(pairs).encode()).hexdigest()[:24]


def _shorter_series(path: Path, executors: Sequence[Executor]) -> Result | None:
    """The result at `path`, if it is this very series without its latest dates."""
    try:
        result = Result(path)
    except ResultError:
        return None
    shorter = [_fingerprint(executors[:count]) for count in range(1, len(executors))]
    return result if result.run["fingerprint"] in shorter else None


class SeriesRun(Run):
    def __init__(
        self,
        executors: Sequence[Executor],
        labels: list[str],
        output: Output,
        listener: Listener,
        started: float,
    ) -> None:
        output = replace(output, fingerprint=_fingerprint(executors))
        shorter = _shorter_series(output.path, executors)
        if shorter and not (output.reviews_from or output.discard_reviews):
            output = replace(output, overwrite=True, reviews_from=output.path)  # nothing is lost
        super().__init__(executors, output, listener, started)
        earlier = shorter.run["dates"] if shorter else []
        self.dates = labels or _default_labels(all_sources(executors), earlier)
        self._pairs = [executor.fingerprint for executor in executors]

    def prepare(self, store: Store, earlier: Sequence[Result]) -> None:
        for result in earlier:
            store.copy_from(result.path, self._pairs)

    def tiles(self, store: Store) -> Iterator[TileResult]:
        return dated_tiles(self.dates[1:], [store.tiles(pair) for pair in self._pairs])

    def shapes(self, store: Store) -> Shapes:
        changes, ground = [], []
        for label, pair in zip(self.dates[1:], self._pairs, strict=True):
            examined = {tile.tile_id for tile in store.tiles(pair) if tile.status != SKIPPED}
            found = self.shapes_of(store, pair)
            changes.append(PairFinds(label, found["changes"], examined))
            # Ground has no direction, so no later patch undoes an earlier one.
            patches = (replace(patch, kind="altered") for patch in found["ground"])
            ground.append(PairFinds(label, patches, examined))
        return {"changes": dated_footprints(changes), "ground": dated_footprints(ground)}

    def doubts(self, store: Store, partial: bool) -> Iterator[str]:
        yield from super().doubts(store, partial)
        if partial:
            return
        examined = [
            {tile.tile_id for tile in store.tiles(pair) if tile.status != SKIPPED}
            for pair in self._pairs
        ]
        anywhere = set().union(*examined)
        for (before, after), tile_ids in zip(pairwise(self.dates), examined, strict=True):
            if missing := len(anywhere - tile_ids):
                yield (
                    f"{missing:,} tile(s) have no data on {before} or on {after}, so a change "
                    "between those two dates is not found there."
                )

    def write(self, path: Path, store: Store, record: dict[str, Any]) -> Written:
        for source, label in zip(record["sources"], self.dates, strict=True):
            source["label"] = label
        written = super().write(path, store, record)
        store.copy_to(path, self._pairs)
        return written
