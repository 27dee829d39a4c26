"""The describe task: what each tile of one date shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from changecap.imagery.tiles import Tile
from changecap.inference.captioners import SceneDescriber
from changecap.pipeline.job import GpuOpener, Job, Worker
from changecap.results.records import TileResult
from changecap.results.schema import DESCRIBED


@dataclass(frozen=True)
class DescribeJob(Job):
    """`model` is a scene model."""

    task = "describe"

    def settings(self) -> dict[str, float | str]:
        return {"threshold": self.threshold, "scenes": "all"}

    def worker(self, threads: int, open_gpu: GpuOpener) -> DescribeWorker:
        return DescribeWorker(self, threads, open_gpu)


class DescribeWorker(Worker):
    def __init__(self, job: DescribeJob, threads: int, open_gpu: GpuOpener) -> None:
        super().__init__(job, threads, open_gpu)
        self.describer = SceneDescriber(self.graphs[0], job.model.manifest)

    def examine(self, tiles: Sequence[Tile]) -> list[TileResult]:
        scenes = self.describer([tile.dates[0] for tile in tiles])
        return [
            TileResult(
                tile.tile_id,
                DESCRIBED,
                caption=self.describer.marked(scene),
                confidence=round(scene.confidence, 3),
                valid_m2=self.valid_m2(tile),
            )
            for tile, scene in zip(tiles, scenes, strict=True)
        ]
