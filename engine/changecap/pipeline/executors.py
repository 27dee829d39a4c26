"""Maps the block function over local threads, a GPU or a Dask cluster."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

import cv2
import rasterio
from cachetools import LRUCache, cached

from changecap.errors import Cancelled, InputError, ModelError
from changecap.inference.model_folder import ModelFolder, find_model
from changecap.inference.runtime import available_cores
from changecap.outlines.records import TileResult
from changecap.pipeline.feeding import Feeder, grouped
from changecap.pipeline.job import Job, Worker
from changecap.pipeline.planning import BlockTiles, PlannedJob

_GDAL_CACHE_BYTES = 32 << 20
_MOST_WORKERS = 8  # past this, Python's own share of a block keeps further threads waiting
_MOST_FEEDERS = 16  # threads that read and trace for a GPU; each holds 50 MB of imagery
Submit = Callable[[Any], "Future[list[TileResult]]"]  # takes a block, or for a GPU a group of them


def _gdal_cache(job: Job) -> int:
    """Small, so that memory stays flat; but a striped file's row of tiles must fit."""
    widths = [p.placement.width for source in job.sources for p in source.parts[:1] if p.striped]
    return _GDAL_CACHE_BYTES + min(sum(widths) * 512 * 8, 256 << 20)


class Executor:
    """One block to each core, each on one thread: quicker than one block on all of them."""

    def __init__(self, planned: PlannedJob) -> None:
        self.planned = planned
        cores = self._cores = planned.options.threads or available_cores()
        self.workers = max(1, min(cores, _MOST_WORKERS, -(-len(planned.tile_ids) // 16)))
        self.worker = planned.job.worker(cores // self.workers)
        graphs = self.worker.graphs[0]
        self.device, self.description = graphs.device, graphs.description
        self.device_reason = graphs.reason
        self.fingerprint = planned.fingerprint(self.device)
        if planned.options.scheduler:
            self.description = f"Dask cluster at {planned.options.scheduler}"

    @contextmanager
    def _local(self) -> Iterator[tuple[Submit, int]]:
        pool = ThreadPoolExecutor(self.workers)
        try:
            yield (lambda block: pool.submit(self.worker, *block)), 2 * self.workers
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    @contextmanager
    def _gpu(self) -> Iterator[tuple[Submit, int]]:
        feeder = Feeder(self.worker, min(self._cores, _MOST_FEEDERS))
        try:
            yield feeder.submit, feeder.window
        finally:
            feeder.stop()

    @contextmanager
    def _cluster(self, address: str) -> Iterator[tuple[Submit, int]]:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError("--scheduler needs Dask. Install ChangeCap's `dask` extra.") from error
        try:
            client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). Start one, "
                "or check the address."
            ) from error
        with client:
            pool = client.get_executor(pure=False, retries=2)
            shared = (self.planned.job, self.fingerprint)
            window = 3 * max(2, sum(client.nthreads().values()))
            yield (lambda block: pool.submit(run_on_worker, *shared, block)), window

    def map(
        self, blocks: Iterable[BlockTiles], cancel: threading.Event
    ) -> Iterator[list[TileResult]]:
        """Blocks as they finish. Only a few are in flight, so memory stays flat."""
        waiting: Iterator[Any] = iter(blocks)
        if address := self.planned.options.scheduler:
            place = self._cluster(address)
        elif self.device == "cpu":
            place = self._local()
        else:
            place, waiting = self._gpu(), grouped(blocks, self.device)
        with ExitStack() as stack:
            stack.enter_context(rasterio.Env(GDAL_CACHEMAX=_gdal_cache(self.planned.job)))
            stack.callback(self.worker.reader.close)
            stack.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(0)
            submit, window = stack.enter_context(place)
            running: set[Future[list[TileResult]]] = set()
            while running := running | set(map(submit, islice(waiting, window - len(running)))):
                if cancel.is_set():
                    raise Cancelled
                finished, running = wait(running, 0.1, FIRST_COMPLETED)
                yield from (future.result() for future in finished)


def _own_copy(model: ModelFolder) -> ModelFolder:
    own = find_model(
        model.path if model.path.is_dir() else model.manifest.name, model.manifest.kind
    )
    if own.manifest != model.manifest:
        raise ModelError(f"A worker has another {own.manifest.name}. Install the same one on all.")
    return own


@cached(LRUCache(1), lambda job, fingerprint: fingerprint, condition=threading.Condition())
def _cluster_worker(job: Job, fingerprint: str) -> Worker:
    return job.with_models(_own_copy).worker(1)


def run_on_worker(job: Job, fingerprint: str, block: BlockTiles) -> list[TileResult]:
    """Runs in a Dask worker, which loads the models once for all its threads."""
    return _cluster_worker(job, fingerprint)(*block)
