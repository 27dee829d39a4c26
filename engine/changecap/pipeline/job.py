"""What the change and describe tasks share: a job and a block in, that block's tiles out."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from cachetools import LRUCache, cached

from changecap.imagery.grid import BUILDINGS_UP_TO_M, TILE, Grid
from changecap.imagery.registration import ShiftField
from changecap.imagery.source import Source
from changecap.imagery.tiles import Block, Tile, TileReader
from changecap.inference.devices import ChosenGraphs, open_graphs
from changecap.inference.model_folder import ModelFolder
from changecap.outlines.records import TileResult
from changecap.resultfile.schema import SKIPPED

Finding = TypeVar("Finding")  # what the networks say of one tile


@cached(
    LRUCache(4),
    lambda model, device, threads: (model.path, model.hash, device, threads),
    condition=threading.Condition(),
)
def _loaded(model: ModelFolder, device: str, threads: int) -> ChosenGraphs:
    """Loaded models are kept, so that an engine that stays up answers at once."""
    return open_graphs(model, device, threads)


@dataclass(frozen=True)
class Job(ABC):
    """All that a block's result depends on."""

    task: ClassVar[str]  # as the result's `run` table names it

    sources: tuple[Source, ...]
    grid: Grid
    shifts: ShiftField
    exclude: str | None
    device: str
    model: ModelFolder
    threshold: float
    scenes: str = "none"  # which tiles are described

    def _models_by_field(self) -> dict[str, ModelFolder]:
        return {name: one for name, one in vars(self).items() if isinstance(one, ModelFolder)}

    @property
    def models(self) -> list[ModelFolder]:
        """`model`, and then any other that the task has."""
        return list(self._models_by_field().values())

    @property
    def coarse(self) -> bool:
        """Whether the pixels of either date, or of the grid, are too large to show a building."""
        unit = self.grid.pixel_m / self.grid.pixel
        sizes = [source.pixel_size(unit) for source in self.sources]
        return max(self.grid.pixel_m, *sizes) > BUILDINGS_UP_TO_M

    def with_models(self, find: Callable[[ModelFolder], ModelFolder]) -> Job:
        """The same job on a computer that keeps the models elsewhere."""
        found: dict[str, Any] = {name: find(one) for name, one in self._models_by_field().items()}
        return replace(self, **found)

    def settings(self) -> dict[str, float | str]:
        """As they were decided. The result records them."""
        return {"threshold": self.threshold, "scenes": self.scenes}

    @abstractmethod
    def worker(self, threads: int) -> Worker: ...

    def warnings(self, tiles: Iterable[TileResult]) -> list[str]:
        """What the finished tiles, taken together, give reason to doubt."""
        return []


class Worker(ABC, Generic[Finding]):
    """A job with its models loaded. Threads may share one."""

    def __init__(self, job: Job, threads: int) -> None:
        self.grid, self._shifts = job.grid, job.shifts
        self.graphs = [_loaded(model, job.device, threads) for model in job.models]
        self.reader = TileReader(job.sources, job.grid, job.exclude)

    def __call__(self, block: Block, wanted: Sequence[int]) -> list[TileResult]:
        tiles = self.read(block, wanted)
        return self.results(tiles, self.findings(tiles))

    def read(self, block: Block, wanted: Sequence[int]) -> list[Tile]:
        return self.reader.read_block(block, self._shifts, wanted)

    def findings(self, tiles: Sequence[Tile]) -> dict[int, Finding]:
        """What the networks say of those tiles that hold data, by their ids."""
        tiles = [tile for tile in tiles if not tile.skip_reason]
        return dict(zip((tile.tile_id for tile in tiles), self.predict(tiles), strict=True))

    def results(self, tiles: Sequence[Tile], findings: Mapping[int, Finding]) -> list[TileResult]:
        return [
            TileResult(tile.tile_id, SKIPPED, tile.skip_reason)
            if tile.skip_reason
            else self._with_areas(tile, self.trace(tile, findings[tile.tile_id]))
            for tile in tiles
        ]

    @abstractmethod
    def predict(self, tiles: Sequence[Tile]) -> Sequence[Finding]:
        """All the networks' work. The tiles may be of several blocks; none may affect another."""

    @abstractmethod
    def trace(self, tile: Tile, finding: Finding) -> TileResult:
        """The rest of a tile's work, which runs no network."""

    def _with_areas(self, tile: Tile, result: TileResult) -> TileResult:
        pixel_m2 = self.grid.pixel_area(tile.tile_id)
        valid = TILE**2 if tile.valid is None else int(np.count_nonzero(tile.valid))
        valid_m2, cloud_m2 = round(valid * pixel_m2, 2), round(tile.cloud_pixels * pixel_m2, 2)
        return replace(result, valid_m2=valid_m2, cloud_m2=cloud_m2)

    def corner(self, tile: Tile) -> tuple[int, int]:
        """The tile's top left, in the grid's pixels."""
        row, column = self.grid.position(tile.tile_id)
        return column * TILE, row * TILE
