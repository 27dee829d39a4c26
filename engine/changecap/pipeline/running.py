"""Runs a planned job: resumes, reports events, and assembles the result."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from changecap.errors import Cancelled, OutputError
from changecap.imagery.tiles import UNREADABLE
from changecap.installation import VERSION
from changecap.pipeline.executors import Executor
from changecap.pipeline.output import Output
from changecap.pipeline.planning import Layout
from changecap.pipeline.store import Store
from changecap.results.heatmap import write_heatmap
from changecap.results.records import TileResult
from changecap.results.schema import CHANGED, FORMAT_VERSION, SKIPPED, UNCHANGED, heatmap_path

Listener = Callable[[dict[str, Any]], None]
_FIRST_TILES = 4
_ASSEMBLY_SHARE = 0.08  # of the time in blocks


@dataclass(frozen=True)
class Plan:
    """What a run would do. `seconds` is None where no estimate was asked for."""

    tiles: int
    area_km2: float
    pixel_m: float
    device: str
    threshold: float
    seconds: float | None
    warnings: list[str]
    sources: list[dict[str, Any]] = field(repr=False)
    grid: dict[str, Any] = field(repr=False)
    tile_runs: list[list[int]] = field(repr=False)


@dataclass(frozen=True)
class Summary:
    """What a run did. A cancelled run is `partial`, and may have written no `output`."""

    output: str | None
    heatmap: str | None
    tiles: int
    changed: int
    unchanged: int
    skipped: int
    skip_reasons: dict[str, int]
    footprints: int
    changed_m2: float
    resumed: int
    partial: bool
    seconds: float
    device: str
    warnings: list[str]


def describe_plan(executor: Executor, seconds: float | None = None) -> Plan:
    layout, job = executor.layout, executor.layout.job
    return Plan(
        len(layout.tile_ids),
        round(layout.area_km2, 4),
        round(job.grid.pixel_m, 4),
        executor.description,
        job.threshold,
        seconds,
        layout.warnings,
        [source.summary() for source in job.sources],
        asdict(job.grid),
        layout.tile_runs(),
    )


def estimate_seconds(executor: Executor, cancel: threading.Event) -> float:
    """Times a few blocks from all over the area, on this machine and with this imagery."""
    tasks = list(executor.layout.tasks(executor.device))
    fullest = max(len(wanted) for _, wanted in tasks)
    full = [task for task in tasks if 2 * len(task[1]) > fullest]
    count = min(len(full), 3 * executor.workers)
    sample = [full[(2 * index + 1) * len(full) // (2 * count)] for index in range(count)]
    started = time.monotonic()
    list(executor.map([(sample[0][0], sample[0][1][:2])], cancel))  # loads the graphs
    loaded = time.monotonic()
    tiles = sum(map(len, executor.map(sample, cancel)))
    pace = (time.monotonic() - loaded) / tiles
    return round(
        0.5 + loaded - started + pace * len(executor.layout.tile_ids) * (1 + _ASSEMBLY_SHARE), 1
    )


def _relative(path: str, output: Path) -> str:
    try:
        return Path(os.path.relpath(path, output.parent)).as_posix()
    except ValueError:  # on another drive
        return path


def _run_record(executor: Executor, output: Output) -> dict[str, Any]:
    job, options = executor.layout.job, executor.layout.options
    given = [options.before_bands, options.after_bands][-len(job.sources) :]
    sources = [
        source.summary()
        | {
            "relative_path": _relative(source.path, output.path),
            "bands_given": bands or options.bands,
        }
        for source, bands in zip(job.sources, given, strict=True)
    ]
    return {
        "format_version": FORMAT_VERSION,
        "changecap_version": VERSION,
        "task": "caption" if job.change_model else "describe",
        "created": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "fingerprint": output.fingerprint,
        "device": executor.description,
        "sources": sources,
        "settings": options.recorded() | {"threshold": job.threshold, "exclude": job.exclude},
        "stretch": [source["stretch"] for source in sources],
        "grid": asdict(job.grid),
        "models": [model.summary() for model in job.models],
    }


class Run:
    def __init__(
        self, executor: Executor, output: Output, listener: Listener, started: float
    ) -> None:
        self.executor, self.output, self.listener, self.started = (
            executor,
            output,
            listener,
            started,
        )
        self.layout: Layout = executor.layout
        self.warnings: list[str] = []
        self.timings: dict[str, float] = {"plan_s": round(time.monotonic() - started, 2)}

    def __call__(self, cancel: threading.Event) -> Summary:
        """Setting `cancel` ends it early with a partial result. Other stops keep only the store."""
        store, finished = Store(self.output.path, self.output.fingerprint), False
        try:
            self.output.check()
            self.listener({"event": "plan", **asdict(describe_plan(self.executor))})
            for warning in self.layout.warnings:
                self._warn(warning)
            resumed, partial = self._work(store, cancel)
            summary = self._assemble(store, resumed, partial)
            finished = not partial
        except (sqlite3.OperationalError, OSError, RasterioError, CPLE_BaseError) as error:
            if isinstance(error, BrokenPipeError):
                raise
            raise OutputError(
                f"{self.output.path} cannot be written ({error}). Free some disk space, or close "
                "the file where it is open. The same command then carries on where it stopped."
            ) from error
        finally:
            store.close(remove=finished)
        self.listener({"event": "done", **asdict(summary)})
        return summary

    def _warn(self, message: str) -> None:
        self.warnings.append(message)
        self.listener({"event": "warning", "message": message})

    def _work(self, store: Store, cancel: threading.Event) -> tuple[int, bool]:
        """The number of tiles that were found done, and whether the run was cancelled."""
        stored, total = store.finished_ids(), len(self.layout.tile_ids)
        if not stored and store.holds_other_jobs():
            notice = (
                "An unfinished run here had other inputs or settings, so this one starts afresh."
            )
            self.listener({"event": "warning", "message": notice})
        tasks = [
            task
            for task in self.layout.tasks(self.executor.device)
            if not stored.issuperset(task[1])
        ]
        done = resumed = total - sum(len(wanted) for _, wanted in tasks)
        if tasks and len(tasks[0][1]) > _FIRST_TILES:  # a short first step shows life sooner
            block, wanted = tasks[0]
            tasks[:1] = [(block, wanted[:_FIRST_TILES]), (block, wanted[_FIRST_TILES:])]
        started = time.monotonic()
        self.listener({"event": "progress", "stage": "tiles", "done": done, "total": total})
        try:
            for tiles in self.executor.map(tasks, cancel):
                store.add(tiles)
                done += len(tiles)
                left = (time.monotonic() - started) / (done - resumed) * (total - done)
                progress = {"done": done, "total": total, "seconds_left": round(left)}
                self.listener({"event": "progress", "stage": "tiles", **progress})
                self._announce(tiles)
        except Cancelled:
            pass
        self.timings["tiles_s"] = round(time.monotonic() - started, 2)
        return resumed, done < total

    def _announce(self, tiles: Sequence[TileResult]) -> None:
        found = [
            {
                "tile_id": tile.tile_id,
                "change_score": tile.change_score,
                "caption": tile.caption,
                "bounds": self.layout.job.grid.bounds(tile.tile_id),
            }
            for tile in tiles
            if tile.status == CHANGED
        ]
        if found:
            self.listener({"event": "tiles", "tiles": found})

    def _tally(self, store: Store, partial: bool) -> tuple[Counter[str], Counter[str]]:
        statuses: Counter[str] = Counter()
        reasons: Counter[str] = Counter()
        for status, reason, count in store.counts():
            statuses[status] += count
            if status == SKIPPED:
                reasons[reason.partition(":")[0]] += count
        if reasons[UNREADABLE]:
            self._warn(
                f"{reasons[UNREADABLE]} tile(s) could not be read and were skipped; their "
                "skip_reason names the file. Copy or download it again."
            )
        elif statuses[SKIPPED] == len(self.layout.tile_ids):
            self._warn("Every tile was skipped: no pixel holds unmasked data on all dates.")
        if partial:
            self._warn(
                f"The run was stopped after {statuses.total():,} of {len(self.layout.tile_ids):,} "
                "tiles. Run it again with the same settings to finish it."
            )
        return statuses, reasons

    def _assemble(self, store: Store, resumed: int, partial: bool) -> Summary:
        from changecap.results import geopackage  # a second GDAL: the first tile need not wait

        job, output = self.layout.job, self.output
        statuses, reasons = self._tally(store, partial)
        # A part never takes the place of a finished result.
        writes = not partial or (
            bool(statuses) and (not output.path.exists() or output.is_own_partial())
        )
        footprints, changed_m2, started = 0, 0.0, time.monotonic()
        if writes:
            self.listener({"event": "progress", "stage": "writing", "done": 0, "total": 1})
            with output.staged() as staged, rasterio.Env(GDAL_CACHEMAX=32 << 20):
                footprints, changed_m2 = geopackage.write_layers(
                    staged, store.tiles, job.grid, self.layout.options.min_area, output.check()
                )
                if job.change_model:
                    write_heatmap(
                        heatmap_path(staged), store.tiles(), job.grid, self.layout.tile_ids
                    )
                self.timings["write_s"] = round(time.monotonic() - started, 2)
                ending = {"partial": partial, "warnings": self.warnings, "timings": self.timings}
                geopackage.write_run(staged, _run_record(self.executor, output) | ending)
                output.check()  # again: somebody may have opened it meanwhile
        return Summary(
            str(output.path) if writes else None,
            str(heatmap_path(output.path)) if writes and job.change_model else None,
            statuses.total(),
            statuses[CHANGED],
            statuses[UNCHANGED],
            statuses[SKIPPED],
            dict(reasons),
            footprints,
            round(changed_m2, 1),
            resumed,
            partial,
            round(time.monotonic() - self.started, 2),
            self.executor.description,
            self.warnings,
        )
