"""The pure function of the pipeline: a job and a block in, that block's tiles out."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from changecap.imagery.grid import TILE
from changecap.imagery.tiles import Block, Tile, TileReader
from changecap.inference.captioners import (
    ChangeCaptioner,
    SceneDescriber,
    Verdict,
    content_attention,
    sigmoid,
)
from changecap.inference.devices import Graphs, open_cuda, open_graphs
from changecap.inference.model_folder import ModelFolder
from changecap.pipeline.planning import Job
from changecap.results import heatmap
from changecap.results.contours import attention_bands, footprint_pieces
from changecap.results.records import TileResult
from changecap.results.schema import CHANGED, DESCRIBED, SKIPPED, UNCHANGED

GpuOpener = Callable[[ModelFolder], Graphs]
_KEPT_MODELS = 4
_loaded: OrderedDict[tuple[str, str, str, int], Graphs] = OrderedDict()
_loading = threading.Lock()


def warm_graphs(model: ModelFolder, device: str, threads: int, open_gpu: GpuOpener) -> Graphs:
    """Loaded models are kept, so that an engine that stays up answers at once."""
    key = (str(model.path), model.hash, device, threads)
    with _loading:
        if key not in _loaded:
            _loaded[key] = open_graphs(model, device, threads, open_gpu)
            if len(_loaded) > _KEPT_MODELS:
                _loaded.popitem(last=False)
        _loaded.move_to_end(key)
        return _loaded[key]


class BlockWorker:
    """Threads may share one."""

    def __init__(self, job: Job, threads: int, open_gpu: GpuOpener = open_cuda) -> None:
        self.job = job
        graphs = [warm_graphs(model, job.device, threads, open_gpu) for model in job.models]
        self.device, self.description = graphs[0].device, graphs[0].description
        change, scene = job.change_model, job.scene_model
        self.captioner = ChangeCaptioner(graphs[0], change.manifest) if change else None
        self.describer = SceneDescriber(graphs[-1], scene.manifest) if scene else None
        self.reader = TileReader(job.sources, job.grid, job.exclude)

    def __call__(self, block: Block, wanted: Sequence[int]) -> list[TileResult]:
        tiles = self.reader.read_block(block, self.job.shifts, wanted)
        skipped = [TileResult(t.tile_id, SKIPPED, t.skip_reason) for t in tiles if t.skip_reason]
        tiles = [tile for tile in tiles if not tile.skip_reason]
        results = self.judge(tiles)[0] if self.captioner else self._describe(tiles)
        return sorted(skipped + results, key=lambda result: result.tile_id)

    def judge(self, tiles: Sequence[Tile]) -> tuple[list[TileResult], list[Verdict]]:
        assert self.captioner is not None  # nosec B101
        before, after = ([tile.dates[date] for tile in tiles] for date in (0, 1))
        verdicts = self.captioner(before, after, self.job.threshold)
        results = [self._result(*pair) for pair in zip(tiles, verdicts, strict=True)]
        if self.describer:
            everywhere = self.job.scenes == "all"
            rows = [row for row, verdict in enumerate(verdicts) if everywhere or verdict.caption]
            scenes = self.describer([date for row in rows for date in tiles[row].dates])
            sentences = map(self.describer.marked, scenes)
            for row in rows:
                results[row] = replace(
                    results[row], scene_before=next(sentences), scene_after=next(sentences)
                )
        return results, verdicts

    def _valid_m2(self, tile: Tile) -> float:
        pixels = TILE**2 if tile.valid is None else int(np.count_nonzero(tile.valid))
        return round(pixels * self.job.grid.pixel_area(tile.tile_id), 2)

    def _describe(self, tiles: Sequence[Tile]) -> list[TileResult]:
        assert self.describer is not None  # nosec B101
        scenes = self.describer([tile.dates[0] for tile in tiles])
        return [
            TileResult(
                tile.tile_id,
                DESCRIBED,
                caption=self.describer.marked(scene),
                confidence=round(scene.confidence, 3),
                valid_m2=self._valid_m2(tile),
            )
            for tile, scene in zip(tiles, scenes, strict=True)
        ]

    def _result(self, tile: Tile, verdict: Verdict) -> TileResult:
        assert self.captioner is not None  # nosec B101
        attention = content_attention(verdict.caption) if verdict.caption else np.zeros((1, 1))
        # A model without the head has no probability for a pixel; its attention stands in.
        heat = verdict.score * attention if verdict.change is None else sigmoid(verdict.change)
        result = TileResult(
            tile.tile_id,
            UNCHANGED,
            change_score=verdict.score,
            caption=self.captioner.manifest.no_change_sentences[0],
            confidence=round(1 - verdict.score, 3),
            valid_m2=self._valid_m2(tile),
            shift_x_px=tile.shift[0],
            shift_y_px=tile.shift[1],
            heat=heatmap.pack(heat, tile.valid),
        )
        if verdict.caption is None:
            return result
        row, column = self.job.grid.position(tile.tile_id)
        corner = (column * TILE, row * TILE)
        if verdict.change is not None and verdict.direction is not None:
            pieces = footprint_pieces(verdict.change, verdict.direction, tile.valid, corner)
            result = replace(result, pieces=pieces)
        return replace(
            result,
            status=CHANGED,
            caption=verdict.caption.text,
            confidence=round(verdict.caption.confidence, 3),
            bands=attention_bands(attention, corner),
        )
