"""More than two dates: consecutive pairs on one grid, in one result."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from changecap.errors import InputError, OutputExistsError
from changecap.events import Listener
from changecap.imagery.source import Source, SourceRecord
from changecap.keywords import bad_option
from changecap.options import BadOption
from changecap.outlines.records import TileResult
from changecap.pipeline.estimating import all_sources
from changecap.pipeline.executors import Executor
from changecap.pipeline.job import Job
from changecap.pipeline.output import Output
from changecap.pipeline.running import Run, Shapes
from changecap.pipeline.store import Store
from changecap.pipeline.timeline import PairFinds, dated_footprints, dated_tiles
from changecap.resultfile.schema import SKIPPED
from changecap.results.reading import Result

if TYPE_CHECKING:
    from changecap.results.geopackage import Written

_ISO_DATE = re.compile(r"\d{4}(-\d\d){0,2}")


def parse_dates(
    dates: Sequence[object] | str | None, count: int, distinct: bool = True
) -> list[str]:
    """One label for each of `count` images, or none at all. A series needs `distinct` ones."""
    if count < 2:
        raise InputError("A series needs two images or more. Give them earliest first.")
    if not dates:
        return []
    labels = [str(date).strip() for date in (dates.split(",") if isinstance(dates, str) else dates)]
    given = ",".join(labels)
    if len(labels) != count or (distinct and len(set(labels) - {""}) != count):
        different = "different " if distinct else ""
        remedy = f"Give {count} {different}labels, one for each image, separated by commas."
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


def _is_recorded(source: Source, record: SourceRecord) -> bool:
    content = record["stamp"]["content"] if "stamp" in record else ""
    return record["path"] == source.path or bool(content and content == source.stamp.content)


def _shorter_series(output: Output, sources: Sequence[Source]) -> Result | None:
    """The result that is there, if it is of these images without the latest."""
    if (result := output.existing()) is None:
        return None
    recorded = result.run["sources"]
    shorter = 2 <= len(recorded) < len(sources)
    return result if shorter and all(map(_is_recorded, sources, recorded)) else None


def _extending(output: Output, shorter: Result, executors: Sequence[Executor]) -> Output:
    """Adding a date loses nothing, so it needs no yes unless it redoes the earlier pairs."""
    same = shorter.run["fingerprint"] == _fingerprint(executors[: len(shorter.run["sources"]) - 1])
    if not same and not output.overwrite:
        raise OutputExistsError(
            f"{output.path} holds the earlier dates, but the options, the model or the files have "
            "changed since. Give --overwrite to compute every pair again; its reviews are kept."
        )
    given = executors[0].planned.options.reviews_from
    others = [given] if given and Path(given).resolve() != output.path.resolve() else []
    if output.overwrite and output.discard_reviews:
        return output
    return replace(output, overwrite=True, reviews_from=[output.path, *others])


def _beyond_grid(job: Job) -> bool:
    """Whether both dates cover over a tile's worth of ground that the first pair's grid lacks."""
    before, after = (source.footprint(job.grid.crs) for source in job.sources)
    return bool(((before & after) - job.grid.outline()).area > job.grid.tile_size**2)


class SeriesRun(Run):
    def __init__(
        self,
        executors: Sequence[Executor],
        labels: list[str],
        output: Output,
        listener: Listener,
        started: float,
    ) -> None:
        sources = all_sources(executors)
        output = replace(output, fingerprint=_fingerprint(executors))
        if shorter := _shorter_series(output, sources):
            output = _extending(output, shorter, executors)
        super().__init__(executors, output, listener, started)
        self.dates = labels or _default_labels(sources, shorter.run["dates"] if shorter else [])
        self._pairs = [executor.fingerprint for executor in executors]
        self.plan = replace(self.plan, warnings=self._by_pair(map(self._plan_warnings, executors)))

    def _plan_warnings(self, executor: Executor) -> Iterator[str]:
        planned = executor.planned
        yield from planned.warnings
        whole = not (planned.options.aoi or planned.options.bbox)
        if whole and executor is not self.executors[0] and _beyond_grid(planned.job):
            yield (
                f"Their ground outside the image of {self.dates[1]}, which sets the grid, is not "
                "examined. Caption those two dates by themselves to cover it."
            )

    def _by_pair(self, warnings: Iterable[Iterable[str]]) -> list[str]:
        """A warning that does not hold for every pair says which it is about."""
        each = [list(own) for own in warnings]
        named = (
            text if all(text in other for other in each) else f"{before} to {after}: {text}"
            for (before, after), own in zip(pairwise(self.dates), each, strict=True)
            for text in own
        )
        return list(dict.fromkeys(named))

    def prepare(self, store: Store, earlier: Sequence[Result]) -> None:
        for result in earlier:
            store.copy_from(result.path, self._pairs)

    def tiles(self, store: Store) -> Iterator[TileResult]:
        return dated_tiles(self.dates[1:], [store.tiles(pair) for pair in self._pairs])

    def shapes(self, store: Store) -> Shapes:
        changes, ground, tile_ids = [], [], set[int]()
        for label, pair in zip(self.dates[1:], self._pairs, strict=True):
            shifts = {
                tile.tile_id: (tile.shift_x_px or 0, tile.shift_y_px or 0)
                for tile in store.tiles(pair)
                if tile.tile_id in tile_ids and tile.status != SKIPPED
            }
            found = self.shapes_of(store, pair)
            changes.append(PairFinds(label, list(found["changes"]), shifts))
            patches = [replace(patch, kind="") for patch in found["ground"]]
            ground.append(PairFinds(label, patches, shifts))
            tile_ids.update(shape.tile_id for shape in (*changes[-1].footprints, *patches))
        return {"changes": dated_footprints(changes), "ground": dated_footprints(ground)}

    def doubts(self, store: Store, partial: bool) -> list[str]:
        each = [self.doubts_of(store, executor) for executor in self.executors]
        anywhere = sum(tile.status != SKIPPED for tile in self.tiles(store))
        for own, pair in zip(each, self._pairs, strict=True):
            missing = anywhere - sum(tile.status != SKIPPED for tile in store.tiles(pair))
            if missing and not partial:
                own.append(f"{missing:,} tile(s) lack data, so no change is found there.")
        return self._by_pair(each)

    def write(self, path: Path, store: Store, record: dict[str, Any]) -> Written:
        for source, label in zip(record["sources"], self.dates, strict=True):
            source["label"] = label
        written = super().write(path, store, record)
        store.copy_to(path, list(dict.fromkeys(self._pairs)))
        return written
