"""The most tiles a second that a run could feed to a GPU: the networks' answers are replayed.

A first run takes a GPU's path, computes the answers on the CPU and keeps them. The timed runs, from
GeoTIFF to finished GeoPackage, get each answer at once, so reading, tracing and writing are left.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import changecap
from benchmarks.hardware import describe_hardware
from benchmarks.mosaic import COUNTY, write_mosaic
from changecap.inference.devices import ChosenGraphs
from changecap.inference.model_folder import ModelFolder
from changecap.inference.runtime import HOST_OUTPUTS, OnnxGraphs, available_cores

_SAMPLED_VALUES = 4099
_REPEATS = 3


@dataclass(frozen=True)
class OnCard:
    """An output that would stay in the GPU's memory. Only the first run needs its `value`."""

    call: int
    value: Any = None


def _mark(feed: Any) -> Hashable:
    if isinstance(feed, OnCard):
        return feed.call
    return feed.shape, feed.flat[:: feed.size // _SAMPLED_VALUES | 1].tobytes()


class Replay:
    """A card that answers what it was once asked, in no time."""

    device, description = "cuda", "replayed"

    def __init__(self, model: ModelFolder) -> None:
        self._cpu, self.recording = OnnxGraphs(model, threads=1), True
        self._answers: dict[int, dict[str, Any]] = {}

    def run(self, graph: str, feeds: Mapping[str, Any]) -> dict[str, Any]:
        call = hash((graph, *map(_mark, feeds.values())))
        if not self.recording:
            return self._answers[call]
        values = {name: getattr(feed, "value", feed) for name, feed in feeds.items()}
        outputs = self._cpu.run(graph, values)
        on_host = {name: value for name, value in outputs.items() if name in HOST_OUTPUTS}
        self._answers[call] = dict.fromkeys(outputs, OnCard(call)) | on_host
        return {name: OnCard(call, value) for name, value in outputs.items()} | on_host


@contextmanager
def replayed_cards() -> Iterator[dict[Path, Replay]]:
    """Meanwhile, runs get these, by their models' folders."""
    cards: dict[Path, Replay] = {}

    def loaded(model: ModelFolder, device: str, threads: int) -> ChosenGraphs:
        if model.path not in cards:
            cards[model.path] = Replay(model)
        return ChosenGraphs(cards[model.path], "no GPU", [])

    with mock.patch("changecap.pipeline.job._loaded", loaded):
        yield cards


def measure(images: Sequence[Path], model: str | None) -> dict[str, float]:
    """Tiles a second. One core's are counted in processor time, so that no other core can help."""
    before, after = images

    def run(threads: int) -> changecap.Summary:
        output = before.with_suffix(".gpkg")
        return changecap.caption(
            before, after, output, model=model, threads=threads, overwrite=True
        )

    rates = defaultdict(list)
    clocks = {"one": (1, time.process_time), "all": (available_cores(), time.perf_counter)}
    with replayed_cards() as cards:
        run(available_cores())
        for card in cards.values():
            card.recording = False
        for _ in range(_REPEATS):
            for name, (threads, clock) in clocks.items():
                started = clock()
                rates[name].append(run(threads).tiles / (clock() - started))
    return {name: float(np.median(seen)) for name, seen in rates.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levir", type=Path, help="a LEVIR-CC folder with masks")
    parser.add_argument("--tiles", type=int, default=1024, help="of the county mix")
    parser.add_argument("--model", help="a change model's folder; by default the bundled one")
    given = parser.parse_args()
    print(f"{describe_hardware()}\n", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        rates = measure(write_mosaic(given.levir, Path(folder), given.tiles, COUNTY), given.model)
    print("| Networks replayed | Result |\n|---|---|")
    print(f"| On one core | {rates['one']:.0f} tiles/s |")
    print(f"| On {available_cores()} cores | {rates['all']:.0f} tiles/s |")
    print(f"| Gain from the other cores | {rates['all'] / rates['one']:.2f}x |")


if __name__ == "__main__":
    main()
