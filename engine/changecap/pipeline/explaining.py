"""One tile in detail: its captions, and where the model looked for each word."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from rasterio.features import rasterize
from rasterio.transform import from_bounds

from changecap.arrays import FloatMap
from changecap.errors import InputError, ModelError, NoOverlapError
from changecap.imagery.projection import project
from changecap.imagery.registration import ShiftField
from changecap.imagery.tiles import Block, Tile
from changecap.inference.registry import find_used
from changecap.inference.runtime import available_cores
from changecap.pipeline.change import ChangeJob, ChangeWorker
from changecap.pipeline.outcomes import Explanation, Map
from changecap.pipeline.planning import block_shape
from changecap.resultfile.schema import SKIPPED
from changecap.results.reading import Result

_STORED_SIDE = 16


def _map(values: FloatMap) -> Map:
    return list((values / (values.max() or 1)).astype(float).round(2).tolist())


def _explain(worker: ChangeWorker, tile: Tile) -> Explanation:
    place = (tile.tile_id, worker.grid.bounds(tile.tile_id), worker.grid.crs)
    if tile.skip_reason:
        return Explanation(*place, SKIPPED, tile.skip_reason)
    result, word_maps, after_map = worker.explain(tile)
    return Explanation(
        *place,
        result.status,
        result.caption,
        result.change_score,
        result.scene_before,
        result.scene_after,
        [_map(word) for word in word_maps],
        _map(after_map),
    )


def _stored_attention(result: Result, tile_id: int) -> Map:
    bands = result.attention(tile_id)
    if not bands:
        return []
    transform = from_bounds(*result.grid.bounds(tile_id), _STORED_SIDE, _STORED_SIDE)
    levels = [(band["shape"], band["level"]) for band in sorted(bands, key=lambda b: b["level"])]
    shape = (_STORED_SIDE, _STORED_SIDE)
    return _map(rasterize(levels, shape, transform=transform, all_touched=True, dtype=np.float32))


def _as_stored(result: Result, tile: dict[str, Any], reason: str) -> Explanation:
    return Explanation(
        tile["tile_id"],
        result.grid.bounds(tile["tile_id"]),
        result.grid.crs,
        tile["status"],
        tile["caption"] or tile["skip_reason"],
        tile["change_score"],
        tile["scene_before"],
        tile["scene_after"],
        attention=_stored_attention(result, tile["tile_id"]),
        stored=True,
        reason=f"This is the attention that the result stores, not each word's. {reason}",
    )


def explain_stored(result: Result, tile_id: int, device: str) -> Explanation:
    """Runs the result's own model again on the very pixels that it saw."""
    tile = result.tile(tile_id)
    used = [model for model in result.run["models"] if model["kind"] == "change"]
    if not tile or not used or result.run["task"] == "reconcile":
        raise InputError(
            f"{result.path} has no change caption for tile {tile_id}. See its tiles layer.",
            "no_tile",
        )
    try:
        model = find_used(used[0])
    except ModelError as error:
        return _as_stored(result, tile, str(error))
    settings, sources = result.run["settings"], tuple(map(result.open_source, result.pair_of(tile)))
    job = ChangeJob(
        sources,
        result.grid,
        ShiftField(),
        settings["exclude"],
        device,
        model,
        settings["threshold"],
    )
    worker = job.worker(available_cores())
    with worker.reader as reader:
        shift = (tile["shift_x_px"] or 0, tile["shift_y_px"] or 0)
        explained = _explain(worker, reader.read_tile(tile_id, shift))
    reason = " ".join(source.stale for source in sources if source.stale)
    return replace(explained, attention=_stored_attention(result, tile_id), reason=reason)


def explain_point(job: ChangeJob, x: float, y: float, crs: str | None) -> Explanation:
    job = replace(job, scenes="all")
    tile_id = job.grid.tile_at(*map(float, project(x, y, crs, job.grid.crs)))
    if tile_id is None:
        raise NoOverlapError("That point is outside the imagery. Choose one that both dates cover.")
    worker = job.worker(available_cores())
    block = Block.around(tile_id, job.grid, *block_shape(job, worker.graphs[0].device))
    with worker.reader as reader:
        return _explain(worker, reader.read_block(block, job.shifts, [tile_id])[0])
