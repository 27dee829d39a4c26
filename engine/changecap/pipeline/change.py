"""The change task: what differs in each tile between two dates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from changecap.arrays import FloatMap
from changecap.imagery.tiles import Tile
from changecap.inference.captioners import (
    ChangeCaptioner,
    SceneDescriber,
    Verdict,
    content_attention,
    sigmoid,
)
from changecap.inference.model_folder import ModelFolder
from changecap.pipeline.job import GpuOpener, Job, Worker
from changecap.results import heatmap
from changecap.results.contours import attention_bands, footprint_pieces
from changecap.results.records import TileResult
from changecap.results.schema import CHANGED, UNCHANGED


@dataclass(frozen=True)
class ChangeJob(Job):
    """`model` is a change model. There is a `scene_model` unless `scenes` is none."""

    task = "caption"

    scenes: str = "none"
    scene_model: ModelFolder | None = None

    @property
    def models(self) -> list[ModelFolder]:
        return [self.model, self.scene_model] if self.scene_model else [self.model]

    def with_models(self, find: Callable[[ModelFolder], ModelFolder]) -> ChangeJob:
        scene_model = find(self.scene_model) if self.scene_model else None
        return replace(self, model=find(self.model), scene_model=scene_model)

    def settings(self) -> dict[str, float | str]:
        return {"threshold": self.threshold, "scenes": self.scenes}

    def worker(self, threads: int, open_gpu: GpuOpener) -> ChangeWorker:
        return ChangeWorker(self, threads, open_gpu)


class ChangeWorker(Worker):
    def __init__(self, job: ChangeJob, threads: int, open_gpu: GpuOpener) -> None:
        super().__init__(job, threads, open_gpu)
        self.job = job
        self.captioner = ChangeCaptioner(self.graphs[0], job.model.manifest)
        scene = job.scene_model
        self.describer = SceneDescriber(self.graphs[1], scene.manifest) if scene else None

    def examine(self, tiles: Sequence[Tile]) -> list[TileResult]:
        return self._predict(tiles)[0]

    def explain(self, tile: Tile) -> tuple[TileResult, list[FloatMap], FloatMap]:
        """The tile's result, the attention of each word of its caption, and the after map."""
        (result,), (verdict,) = self._predict([tile])
        words = list(verdict.caption.attention) if verdict.caption else []
        return result, words, self.captioner.after_map(*tile.dates)

    def _predict(self, tiles: Sequence[Tile]) -> tuple[list[TileResult], list[Verdict]]:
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

    def _result(self, tile: Tile, verdict: Verdict) -> TileResult:
        attention = content_attention(verdict.caption) if verdict.caption else np.zeros((1, 1))
        # A model without the head has no probability for a pixel; its attention stands in.
        heat = verdict.score * attention if verdict.change is None else sigmoid(verdict.change)
        result = TileResult(
            tile.tile_id,
            UNCHANGED,
            change_score=verdict.score,
            caption=self.job.model.manifest.no_change_sentences[0],
            confidence=round(1 - verdict.score, 3),
            valid_m2=self.valid_m2(tile),
            shift_x_px=tile.shift[0],
            shift_y_px=tile.shift[1],
            heat=heatmap.pack(heat, tile.valid),
        )
        if verdict.caption is None:
            return result
        corner = self.corner(tile)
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
