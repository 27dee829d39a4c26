"""Draws each step's batch from that step's own random stream, ahead of time where a GPU waits."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections import abc, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import cv2
from numpy.random import Generator

Draw = Callable[[Generator], Any]
# A draw is a closure over a sampler, which only a fork can hand to another process.
FORKS = sys.platform == "linux"
_inherited: Draw


class Drawn(NamedTuple):
    torch_seed: int
    batch: Any
    rng: Generator  # as the draw left it


def _drawn(draw: Draw | None, rng: Generator) -> Drawn:
    torch_seed = int(rng.integers(2**31))
    return Drawn(torch_seed, draw(rng) if draw else None, rng)


def _drawn_in_worker(rng: Generator) -> Drawn:
    return _drawn(_inherited, rng)


def _start_worker(draw: Draw) -> None:
    global _inherited
    _inherited = draw
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the trainer answers Ctrl+C

    def end_with_the_trainer() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(0)

    threading.Thread(target=end_with_the_trainer, daemon=True).start()


def batches(
    draw: Draw | None, streams: Iterable[Generator], workers: int
) -> abc.Generator[Drawn, None, None]:
    """One for each stream, in order, and the same for any number of `workers`."""
    if not draw or not workers:
        yield from (_drawn(draw, rng) for rng in streams)
        return
    pool: Executor
    work: Callable[[Generator], Drawn]
    if FORKS:
        fork = multiprocessing.get_context("fork")
        pool, work = ProcessPoolExecutor(workers, fork, _start_worker, (draw,)), _drawn_in_worker
    else:
        pool, work = ThreadPoolExecutor(workers), partial(_drawn, draw)
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(0)  # its own threads would not survive the fork
    try:
        ahead: deque[Future[Drawn]] = deque()
        for rng in streams:
            ahead.append(pool.submit(work, rng))
            if len(ahead) > 2 * workers:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(opencv_threads)
