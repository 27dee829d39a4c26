"""Runs planned jobs: resumes, reports events, and writes the result."""

from __future__ import annotations

import json
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import rasterio

from changecap import events
from changecap.errors import Cancelled, ImageryChangedError
from changecap.events import ChangedTile, Listener
from changecap.imagery.tiles import UNREADABLE
from changecap.inference.registry import keep_copy
from changecap.installation import VERSION
from changecap.outlines.footprints import whole_footprints, whole_patches
from changecap.outlines.records import TileResult
from changecap.pipeline.change import ChangeJob
from changecap.pipeline.estimating import all_sources, all_tile_ids, plan_event, plan_of
from changecap.pipeline.executors import Executor
from changecap.pipeline.outcomes import Plan, Summary
from changecap.pipeline.output import Output
from changecap.pipeline.planning import BlockTiles
from changecap.pipeline.store import Store
from changecap.pipeline.tallying import count_tiles, hidden_ground
from changecap.resultfile.schema import CHANGED, SKIPPED, UNCHANGED, heatmap_path
from changecap.results.heatmap import write_heatmap
from changecap.results.reading import Result, relative_path

if TYPE_CHECKING:
    from changecap.results.geopackage import Written

__all__ = ["Listener", "Plan", "Run", "Summary"]

Shapes = dict[str, Iterable[Any]]  # by layer: footprints, or the register's rows
_FIRST_TILES = 4


def _with_short_start(blocks: Iterator[BlockTiles]) -> Iterator[BlockTiles]:
    """A short first step shows life sooner."""
    block, wanted = next(blocks)
    yield from ((block, part) for part in (wanted[:_FIRST_TILES], wanted[_FIRST_TILES:]) if part)
    yield from blocks


class Run:
    """`executors` holds one job, or for a `SeriesRun` one for each pair of dates."""

    def __init__(
        self,
        executors: Sequence[Executor],
        output: Output,
        listener: Listener,
        started: float,
        labels: Sequence[str] = (),
    ) -> None:
        self.executors, self.output, self.labels = executors, output, labels
        self.listener, self.started = listener, started
        self.job, self.options = executors[0].planned.job, executors[0].planned.options
        self.plan = plan_of(executors)
        self.dates: list[str] = []
        self.warnings: list[str] = []
        self.timings: dict[str, float] = {"plan_s": round(time.monotonic() - started, 2)}

    def __call__(self, cancel: threading.Event | None) -> Summary:
        """Setting `cancel` ends it early with a partial result. Other stops keep only the store."""
        store, spent = Store(self.output.path), False
        try:
            with self.writing():
                self.prepare(store, self._earlier_results())
            self.listener(plan_event(self.plan))
            for warning in self.plan.warnings:
                self.warn(warning)
            self._keep_models()
            resumed, done = self.work(store, cancel or threading.Event())
            summary = self._conclude(store, resumed, done)
            spent = not summary.partial
        except ImageryChangedError:
            spent = True  # some stored blocks may be of the other file
            raise
        finally:
            store.close(remove=spent)
        self.listener(events.done(summary))
        return summary

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self.listener(events.warning(message))

    def prepare(self, store: Store, earlier: Sequence[Result]) -> None:
        """Puts tiles that need no computing into the store."""

    def tiles(self, store: Store) -> Iterator[TileResult]:
        """The result's tiles, in order."""
        return store.tiles(self.executors[0].fingerprint)

    def shapes(self, store: Store) -> Shapes:
        return self.shapes_of(store, self.executors[0].fingerprint)

    def shapes_of(self, store: Store, job: str) -> Shapes:
        grid, min_area = self.job.grid, self.options.min_area
        if not isinstance(self.job, ChangeJob):
            return {"buildings": whole_footprints(store.tiles(job), grid, min_area)}
        changes = whole_footprints(store.tiles(job), grid, min_area, self.job.outline_threshold)
        return {"changes": changes, "ground": whole_patches(store.tiles(job), grid, min_area)}

    def doubts(self, store: Store, partial: bool) -> list[str]:
        """The warnings that only the finished tiles can give."""
        return self.doubts_of(store, self.executors[0])

    def doubts_of(self, store: Store, executor: Executor) -> list[str]:
        return [
            *executor.planned.job.warnings(store.tiles(executor.fingerprint)),
            *hidden_ground(store.tiles(executor.fingerprint), self.output.path),
        ]

    def write(self, path: Path, store: Store, record: dict[str, Any]) -> Written:
        from changecap.results import geopackage  # a second GDAL: the first tile need not wait

        return geopackage.write_result(
            path,
            lambda: self.tiles(store),
            self.job.grid,
            record,
            earlier=self.output.check(),
            flights=self.output.flights,
            **self.shapes(store),
        )

    def writing(self) -> AbstractContextManager[None]:
        return self.output.writing("The same command then carries on where it stopped.")

    def _earlier_results(self) -> list[Result]:
        """Those whose reviews go into this one. A wrong one is refused before any work is done."""
        results = self.output.check()
        for result in results:
            from changecap.results.carrying import check_comparable

            check_comparable(result, self._record(partial=False), self.output.flights)
        return results

    def _keep_models(self) -> None:
        try:
            for model in self.job.models:
                keep_copy(model)
        except OSError as error:
            self.warn(
                f"No copy of the model could be kept ({error}). Once that model is upgraded or "
                "moved, this result will show only its stored attention."
            )

    def work(self, store: Store, cancel: threading.Event) -> tuple[int, int]:
        """The number of tiles that were found done, and the number that are done now."""
        waiting = [
            np.setdiff1d(executor.planned.tile_ids, store.finished_ids(executor.fingerprint))
            for executor in self.executors
        ]
        total = self.plan.tiles
        done = resumed = total - sum(map(len, waiting))
        if not resumed and store.holds_any():
            notice = (
                "An unfinished run here had other inputs or settings, so this one starts afresh."
            )
            self.listener(events.warning(notice))
        started = time.monotonic()
        self.listener(events.progress("tiles", done, total))
        with suppress(Cancelled):
            for executor, tile_ids in zip(self.executors, waiting, strict=True):
                if not len(tile_ids):
                    continue
                blocks = _with_short_start(executor.planned.blocks(executor.device, tile_ids))
                for tiles in executor.map(blocks, cancel):
                    with self.writing():
                        store.add(executor.fingerprint, tiles)
                    done += len(tiles)
                    progress = events.progress("tiles", done, total)
                    pace = (time.monotonic() - started) / (done - resumed)
                    progress["seconds_left"] = round(pace * (total - done))
                    self.listener(progress)
                    self._announce(tiles)
        self.timings["tiles_s"] = round(time.monotonic() - started, 2)
        return resumed, done

    def _announce(self, tiles: Sequence[TileResult]) -> None:
        found = [
            ChangedTile(
                tile_id=tile.tile_id,
                change_score=tile.change_score,
                caption=tile.caption,
                bounds=self.job.grid.bounds(tile.tile_id),
            )
            for tile in tiles
            if tile.status == CHANGED
        ]
        if found:
            self.listener({"event": "tiles", "tiles": found})

    def _record(self, partial: bool) -> dict[str, Any]:
        sources: list[dict[str, Any]] = [
            {**source.record(), "relative_path": relative_path(source.path, self.output.path)}
            for source in all_sources(self.executors)
        ]
        for source, label in zip(sources, self.labels, strict=False):
            if not (source["date"] or "").startswith(label):  # else the file's own date says more
                source["label"] = label
        decided = {**self.job.settings(), "exclude": self.job.exclude}
        return {
            "changecap_version": VERSION,
            "task": self.job.task,
            "created": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "partial": partial,
            "fingerprint": self.output.fingerprint,
            "device": self.plan.device,
            "sources": sources,
            "dates": self.dates,
            "settings": self.options.recorded() | decided,
            "stretch": [source["stretch"] for source in sources],
            "grid": asdict(self.job.grid),
            "models": self.plan.models,
            "warnings": list(self.warnings),
            "timings": self.timings,
        }

    def _record_timings(self, result: Path, write_seconds: float) -> None:
        timings = json.dumps(self.timings | {"write_s": round(write_seconds, 2)})
        with closing(sqlite3.connect(result)) as database, database:
            database.execute("UPDATE run SET timings = ?", (timings,))

    def _publish(self, store: Store, partial: bool) -> dict[str, Any]:
        """Puts the result in place. Returns what the summary says of it."""
        output, heatmap, started = self.output, None, time.monotonic()
        self.listener(events.progress("writing", 0, 1))
        with self.writing(), output.staged() as staged, rasterio.Env(GDAL_CACHEMAX=32 << 20):
            if self.job.task != "describe":
                tile_ids, heatmap = all_tile_ids(self.executors), str(heatmap_path(output.path))
                write_heatmap(heatmap_path(staged), self.tiles(store), self.job.grid, tile_ids)
            written = self.write(staged, store, self._record(partial))
            self._record_timings(staged, time.monotonic() - started)
            output.check()  # again: somebody may have opened it meanwhile
        counts = asdict(written)
        for warning in counts.pop("warnings"):
            self.warn(warning)
        return {"output": str(output.path), "heatmap": heatmap, **counts}

    def _conclude(self, store: Store, resumed: int, done: int) -> Summary:
        output, partial = self.output, done < self.plan.tiles
        for executor in self.executors:
            executor.planned.imagery.check_unchanged()
        statuses, reasons = count_tiles(self.tiles(store))
        for doubt in self.doubts(store, partial):
            self.warn(doubt)
        if partial:
            self.warn(
                f"The run was stopped after {done:,} of {self.plan.tiles:,} tiles. Run it again "
                "with the same settings to finish it."
            )
        elif statuses[SKIPPED] == statuses.total() and not reasons[UNREADABLE]:
            self.warn("Every tile was skipped: no pixel holds unmasked data on all dates.")
        written: dict[str, Any] = {
            "output": None,
            "heatmap": None,
            "footprints": 0,
            "changed_m2": 0.0,
        }
        # A part never takes the place of a finished result.
        if not partial or (done and (not output.path.exists() or output.is_own_partial())):
            written = self._publish(store, partial)
        return Summary(
            tiles=statuses.total(),
            changed=statuses[CHANGED],
            unchanged=statuses[UNCHANGED],
            skipped=statuses[SKIPPED],
            skip_reasons=dict(reasons),
            resumed=resumed,
            partial=partial,
            seconds=round(time.monotonic() - self.started, 2),
            device=self.plan.device,
            warnings=self.warnings,
            dates=self.dates,
            models=self.plan.models,
            **written,
        )
