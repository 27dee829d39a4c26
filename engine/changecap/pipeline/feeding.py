"""Keeps a GPU fed: all cores read and trace, while the card works on several blocks at once."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from changecap.imagery.tiles import Tile
from changecap.inference.runtime import batch_sizes
from changecap.outlines.records import TileResult
from changecap.pipeline.job import Worker
from changecap.pipeline.planning import BlockTiles

_BATCHES_A_GROUP = 4  # of the first look, so that the tiles which it leaves fill about one more
_ON_THE_CARD = 2  # groups: one runs while the host looks at the other's outputs
_TILES_A_TRACING = 16


def grouped(blocks: Iterable[BlockTiles], device: str) -> Iterator[list[BlockTiles]]:
    """By their order and never by timing, so that a run repeats exactly. The first goes alone."""
    group: list[BlockTiles] = []
    least = 0
    for block in blocks:
        group.append(block)
        if sum(len(wanted) for _, wanted in group) >= least:
            yield group
            group, least = [], _BATCHES_A_GROUP * batch_sizes(device)[-1]
    if group:
        yield group


class Feeder:
    """`window` groups may be under way: some being read, two on the card, one being traced."""

    def __init__(self, worker: Worker, cores: int) -> None:
        self.worker = worker
        self.window = _ON_THE_CARD + 1 + cores // _BATCHES_A_GROUP
        self._cores, self._groups = ThreadPoolExecutor(cores), ThreadPoolExecutor(self.window)
        self._card = threading.Semaphore(_ON_THE_CARD)
        self._stopped = False

    def submit(self, group: Sequence[BlockTiles]) -> Future[list[TileResult]]:
        reads = [self._cores.submit(self.worker.read, *block) for block in group]
        return self._groups.submit(self._finish, reads)

    def _finish(self, reads: Sequence[Future[list[Tile]]]) -> list[TileResult]:
        tiles = [tile for read in reads for tile in read.result()]
        with self._card:
            if self._stopped:
                return []
            findings = self.worker.findings(tiles)
        starts = range(0, len(tiles), _TILES_A_TRACING)
        parts = [tiles[start : start + _TILES_A_TRACING] for start in starts]
        traced = self._cores.map(lambda part: self.worker.results(part, findings), parts)
        return [result for part in traced for result in part]

    def stop(self) -> None:
        self._stopped = True
        for pool in (self._groups, self._cores):
            pool.shutdown(wait=False, cancel_futures=True)
