"""One tile in detail: its captions, and where the model looked for each word."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from changecap.errors import InputError, NoOverlapError
from changecap.imagery.bands import Pixels
from changecap.imagery.projection import project
from changecap.imagery.registration import ShiftField
from changecap.imagery.tiles import Block, Tile
from changecap.pipeline.blocks import BlockWorker, GpuOpener
from changecap.pipeline.executors import available_cores
from changecap.pipeline.planning import Job, Layout
from changecap.results.reading import Result
from changecap.results.schema import SKIPPED

Map = list[list[float]]


@dataclass(frozen=True)
class Explanation:
    """Maps are square, north-up, and peak at 1. `word_maps` follows the caption's words."""

    tile_id: int
    bounds: Sequence[float]
    crs: str | None = field(repr=False)
    status: str
    caption: str
    change_score: float | None = None
    scene_before: str = ""
    scene_after: str = ""
    word_maps: list[Map] = field(default_factory=list, repr=False)
    after_map: Map = field(default_factory=list, repr=False)


def _map(values: Pixels) -> Map:
    return list((values / values.max()).astype(float).round(2).tolist())


def _explain(worker: BlockWorker, tile: Tile) -> Explanation:
    grid = worker.job.grid
    place = (tile.tile_id, grid.bounds(tile.tile_id), grid.crs)
    if tile.skip_reason:
        return Explanation(*place, SKIPPED, tile.skip_reason)
    assert worker.captioner is not None  # nosec B101
    (result,), (verdict,) = worker.judge([tile])
    return Explanation(
        *place,
        result.status,
        result.caption,
        result.change_score,
        result.scene_before,
        result.scene_after,
        [_map(word) for word in verdict.caption.attention] if verdict.caption else [],
        _map(worker.captioner.after_map(*tile.dates)),
    )


def explain_stored(result: Result, tile_id: int, device: str, open_gpu: GpuOpener) -> Explanation:
    """Runs the result's own model again on the very pixels that it saw."""
    rows = result.rows("tiles", "tile_id = ?", tile_id)
    if not rows or result.run["task"] != "caption":
        raise InputError(
            f"{result.path} has no change caption for tile {tile_id}. See its tiles layer."
        )
    settings = result.run["settings"]
    sources, model = tuple(result.open_sources()), result.open_model("change")
    job = Job(
        sources,
        result.grid,
        ShiftField(),
        settings["exclude"],
        model,
        None,
        "none",
        settings["threshold"],
        device,
    )
    worker = BlockWorker(job, available_cores(), open_gpu)
    with worker.reader as reader:
        return _explain(
            worker,
            reader.read_tile(tile_id, (rows[0]["shift_x_px"] or 0, rows[0]["shift_y_px"] or 0)),
        )


def explain_point(
    layout: Layout, x: float, y: float, crs: str | None, open_gpu: GpuOpener
) -> Explanation:
    job = layout.job
    tile_id = job.grid.tile_at(*map(float, project(x, y, crs, job.grid.crs)))
    if tile_id is None:
        raise NoOverlapError("That point is outside the imagery. Choose one that both dates cover.")
    worker = BlockWorker(job, available_cores(), open_gpu)
    block = Block.around(tile_id, job.grid, *layout.block_shape(worker.device))
    with worker.reader as reader:
        return _explain(worker, reader.read_block(block, job.shifts, [tile_id])[0])
