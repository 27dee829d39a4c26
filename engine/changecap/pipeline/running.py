"""Runs planned jobs: resumes, reports events, and writes the result."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from changecap import events
from changecap.errors import Cancelled, OutputError
from changecap.events import ChangedTile, Listener
from changecap.imagery.tiles import UNREADABLE
from changecap.inference.registry import keep_copy
from changecap.installation import VERSION
from changecap.pipeline.change import ChangeJob
from changecap.pipeline.estimating import all_sources, all_tile_ids, plan_event, plan_of
from changecap.pipeline.executors import Executor
from changecap.pipeline.outcomes import Plan, Summary
from changecap.pipeline.output import Output
from changecap.pipeline.planning import BlockTiles
from changecap.pipeline.store import Store
from changecap.results.heatmap import write_heatmap
from changecap.results.records import TileResult
from changecap.results.schema import CHANGED, FORMAT_VERSION, SKIPPED, UNCHANGED, heatmap_path

__all__ = ["Listener", "Plan", "Run", "Summary"]

_FIRST_TILES = 4


def _relative(path: str, output: Path) -> str:
    try:
        return Path(os.path.relpath(path, output.parent)).as_posix()
    except ValueError:  # on another drive
        return path


def _with_short_start(blocks: Iterator[BlockTiles]) -> Iterator[BlockTiles]:
    """A short first step shows life sooner."""
    block, wanted = next(blocks)
    yield from ((block, part) for part in (wanted[:_FIRST_TILES], wanted[_FIRST_TILES:]) if part)
    yield from blocks


class Run:
    """`executors` holds one job, or for a `SeriesRun` one for each pair of dates."""

    def __init__(
        self, executors: Sequence[Executor], output: Output, listener: Listener, started: float
    ) -> None:
        self.executors, self.output = executors, output
        self.listener, self.started = listener, started
        self.job, self.options = executors[0].planned.job, executors[0].planned.options
        self.plan = plan_of(executors)
        self.warnings: list[str] = []
        self.timings: dict[str, float] = {"plan_s": round(time.monotonic() - started, 2)}

    def __call__(self, cancel: threading.Event) -> Summary:
        """Setting `cancel` ends it early with a partial result. Other stops keep only the store."""
        store, finished = Store(self.output.path), False
        try:
            with self._writing():
                self.output.check()
                self.prepare(store)
            self.listener(plan_event(self.plan))
            for warning in self.plan.warnings:
                self.warn(warning)
            self._keep_models()
            resumed, done = self._work(store, cancel)
            summary = self._conclude(store, resumed, done)
            finished = not summary.partial
        finally:
            store.close(remove=finished)
        self.listener(events.done(summary))
        return summary

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self.listener(events.warning(message))

    def prepare(self, store: Store) -> None:
        """Puts tiles that need no computing into the store."""

    def tiles(self, store: Store) -> Iterator[TileResult]:
        """The result's tiles, in order."""
        return store.tiles(self.executors[0].fingerprint)

    def write(self, path: Path, store: Store, record: dict[str, Any]) -> tuple[int, float]:
        from changecap.results import geopackage  # a second GDAL: the first tile need not wait

        counts = geopackage.write_layers(
            path,
            lambda: self.tiles(store),
            self.job.grid,
            self.options.min_area,
            self.output.check(),
        )
        geopackage.write_run(path, record)
        return counts

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError, RasterioError, CPLE_BaseError) as error:
            raise OutputError(
                f"{self.output.path} cannot be written ({error}). Free some disk space, or close "
                "the file where it is open. The same command then carries on where it stopped.",
                "unwritable",
            ) from error

    def _keep_models(self) -> None:
        try:
            for model in self.job.models:
                keep_copy(model)
        except OSError as error:
            self.warn(
                f"No copy of the model could be kept ({error}). Once that model is upgraded or "
                "moved, this result will show only its stored attention."
            )

    def _work(self, store: Store, cancel: threading.Event) -> tuple[int, int]:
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
                    with self._writing():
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

    def _warn_of_gaps(self, store: Store) -> None:
        unreadable = 0
        for executor in self.executors:
            tiles = store.tiles(executor.fingerprint)
            unreadable += sum(tile.skip_reason.startswith(UNREADABLE) for tile in tiles)
            for warning in executor.planned.job.warnings(store.tiles(executor.fingerprint)):
                if warning not in self.warnings:
                    self.warn(warning)
        if unreadable:
            self.warn(
                f"{unreadable} tile(s) could not be read and were skipped; their skip_reason names "
                "the file. Copy or download it again, then run the same command with --overwrite "
                f'--reviews-from "{self.output.path}", which keeps any reviews.'
            )

    def _record(self, partial: bool) -> dict[str, Any]:
        sources = all_sources(self.executors)
        given = [self.options.of_date(date)["bands"] for date in ("before", "after")]
        return {
            "format_version": FORMAT_VERSION,
            "changecap_version": VERSION,
            "task": self.job.task,
            "created": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "partial": partial,
            "fingerprint": self.output.fingerprint,
            "device": self.plan.device,
            "sources": [
                source.summary()
                | {"relative_path": _relative(source.path, self.output.path), "bands_given": bands}
                for source, bands in zip(sources, given[-len(sources) :], strict=True)
            ],
            "settings": self.options.recorded()
            | self.job.settings()
            | {"exclude": self.job.exclude},
            "stretch": [source["stretch"] for source in self.plan.sources],
            "grid": asdict(self.job.grid),
            "models": self.plan.models,
            "warnings": self.warnings,
            "timings": self.timings,
        }

    def _conclude(self, store: Store, resumed: int, done: int) -> Summary:
        output, partial = self.output, done < self.plan.tiles
        statuses: Counter[str] = Counter()
        reasons: Counter[str] = Counter()
        for tile in self.tiles(store):
            statuses[tile.status] += 1
            if tile.status == SKIPPED:
                reasons[tile.skip_reason.partition(":")[0]] += 1
        self._warn_of_gaps(store)
        if not partial and statuses[SKIPPED] == statuses.total() and not reasons[UNREADABLE]:
            self.warn("Every tile was skipped: no pixel holds unmasked data on all dates.")
        if partial:
            self.warn(
                f"The run was stopped after {done:,} of {self.plan.tiles:,} tiles. Run it again "
                "with the same settings to finish it."
            )
        # A part never takes the place of a finished result.
        writes = not partial or (done > 0 and (not output.path.exists() or output.is_own_partial()))
        has_heatmap = writes and isinstance(self.job, ChangeJob)
        footprints, changed_m2 = 0, 0.0
        if writes:
            self.listener(events.progress("writing", 0, 1))
            with self._writing(), output.staged() as staged, rasterio.Env(GDAL_CACHEMAX=32 << 20):
                if has_heatmap:
                    tile_ids = all_tile_ids(self.executors)
                    write_heatmap(heatmap_path(staged), self.tiles(store), self.job.grid, tile_ids)
                self.timings["write_s"] = 0
                footprints, changed_m2 = self.write(staged, store, self._record(partial))
                output.check()  # again: somebody may have opened it meanwhile
        return Summary(
            output=str(output.path) if writes else None,
            heatmap=str(heatmap_path(output.path)) if has_heatmap else None,
            tiles=statuses.total(),
            changed=statuses[CHANGED],
            unchanged=statuses[UNCHANGED],
            skipped=statuses[SKIPPED],
            skip_reasons=dict(reasons),
            footprints=footprints,
            changed_m2=round(changed_m2, 1),
            resumed=resumed,
            partial=partial,
            seconds=round(time.monotonic() - self.started, 2),
            device=self.plan.device,
            warnings=self.warnings,
            models=self.plan.models,
        )
