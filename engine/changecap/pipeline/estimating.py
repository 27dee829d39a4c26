"""Tells what a planned run would do, and how long it would take."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import cast

import numpy as np

from changecap.arrays import Integers
from changecap.events import PlanEvent
from changecap.imagery.source import Source
from changecap.pipeline.executors import Executor
from changecap.pipeline.outcomes import Plan

_ASSEMBLY_SHARE = 0.08  # of the time in blocks
_GPU_BLOCKS = 9  # one alone, and two full groups


def all_sources(executors: Sequence[Executor]) -> list[Source]:
    """Each date once, of one job or of a series' consecutive pairs."""
    first, *later = (executor.planned.job.sources for executor in executors)
    return [*first, *(pair[-1] for pair in later)]


def all_tile_ids(executors: Sequence[Executor]) -> Integers:
    return np.unique(np.concatenate([executor.planned.tile_ids for executor in executors]))


def plan_of(executors: Sequence[Executor], seconds: float | None = None) -> Plan:
    """A series counts each of its pairs' tiles, as its progress does."""
    first, planned = executors[0], [executor.planned for executor in executors]
    job, tile_ids = first.planned.job, all_tile_ids(executors)
    starts_row = (tile_ids - 1) % job.grid.columns == 0
    starts = np.flatnonzero((np.diff(tile_ids, prepend=-1) > 1) | starts_row)
    counts = np.diff(starts, append=len(tile_ids))
    west, south, _, north = job.grid.bounds(tile_ids[starts])
    boxes = np.column_stack([west, south, west + counts * job.grid.tile_size, north])
    return Plan(
        tiles=sum(len(one.tile_ids) for one in planned),
        area_km2=round(max(one.area_km2 for one in planned), 4),
        pixel_m=round(job.grid.pixel_m, 4),
        device=first.description,
        threshold=job.threshold,
        seconds=seconds,
        warnings=list(dict.fromkeys(warning for one in planned for warning in one.warnings)),
        sources=[source.summary() for source in all_sources(executors)],
        grid=asdict(job.grid),
        tile_runs=np.column_stack([tile_ids[starts], counts]).tolist(),
        boxes=list(map(tuple, boxes.tolist())),
        device_kind=first.device,
        device_reason=first.device_reason,
        scenes=job.scenes,
        models=[model.summary() for model in job.models],
    )


def plan_event(plan: Plan) -> PlanEvent:
    return cast(PlanEvent, {"event": "plan", **vars(plan)})


def estimate_seconds(executor: Executor, cancel: threading.Event) -> float:
    """Times a few blocks from all over the area, on this machine and with this imagery."""
    planned = executor.planned
    blocks = list(planned.blocks(executor.device, planned.tile_ids))
    fullest = max(len(wanted) for _, wanted in blocks)
    full = [block for block in blocks if 2 * len(block[1]) > fullest]
    count = min(len(full), 3 * executor.workers if executor.device == "cpu" else _GPU_BLOCKS)
    sample = [full[(2 * index + 1) * len(full) // (2 * count)] for index in range(count)]
    started = time.monotonic()
    list(executor.map([(sample[0][0], sample[0][1][:2])], cancel))  # loads the graphs
    loaded = time.monotonic()
    tiles = sum(map(len, executor.map(sample, cancel)))
    pace = (time.monotonic() - loaded) / tiles
    return round(0.5 + loaded - started + pace * len(planned.tile_ids) * (1 + _ASSEMBLY_SHARE), 1)
