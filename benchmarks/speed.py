"""Our speed beside the paper's, from GeoTIFF to finished GeoPackage, in one run."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import changecap
from benchmarks import baseline
from benchmarks.hardware import describe_hardware
from benchmarks.mosaic import BUILDING_SITE, COUNTY, repeated, write_mosaic
from benchmarks.short_cuts import recall_given_up
from changecap.arrays import Image
from changecap.training.data.pairs import read_pairs

_KM2_A_TILE = 0.128**2
_PAPER_TILES = 192
QUICK_PARTS = ("county", "changed", "recall")
PARTS = (*QUICK_PARTS, "memory", "estimate", "paper")
Row = tuple[str, str]


@dataclass(frozen=True)
class Run:
    tiles: int
    changed: int
    seconds: float
    network_seconds: float
    first_tile_seconds: float
    peak_bytes: int


def timed(images: Sequence[Path], **options: Any) -> Run:
    """The clock includes Python's start."""
    before, after = map(str, images)
    job = {"before": before, "after": after, "output": f"{before}.gpkg", **options}
    started, command = time.time(), [sys.executable, "-m", "benchmarks.timed_run", json.dumps(job)]
    printed = subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    facts = json.loads(printed)
    return Run(
        facts["tiles"],
        facts["changed"],
        time.time() - started,
        facts["network_s"],
        facts["first_tile_at"] - started,
        facts["peak_bytes"],
    )


@dataclass
class Benchmark:
    """Each name in PARTS is a method that yields rows: a measure and its result."""

    levir: Path
    folder: Path
    tiles: int
    device: str
    model: str | None

    @cached_property
    def _samples(self) -> list[tuple[Image, Image]]:
        return [pair.images() for pair in read_pairs(self.levir, "val")[:8]]

    @cached_property
    def baseline_rate(self) -> float:
        device = "cuda" if self.device == "cuda" else "cpu"
        return baseline.pairs_a_second(baseline.random_paper_model()[0], self._samples, device)

    @cached_property
    def _county_images(self) -> list[Path]:
        return write_mosaic(self.levir, self.folder, self.tiles, COUNTY)

    @cached_property
    def _county_run(self) -> Run:
        return self._timed(self._county_images)

    def _timed(self, images: Sequence[Path], **options: Any) -> Run:
        return timed(images, **{"device": self.device, "model": self.model, **options})

    def _speed(self, name: str, run: Run) -> Iterator[Row]:
        rate = run.tiles / run.seconds
        yield f"{name}, against the baseline", f"{rate / self.baseline_rate:.1f}x"
        yield f"{name}, tiles a second", f"{rate:.1f}"
        yield (
            f"{name}, share of {run.tiles:,} tiles found changed",
            f"{run.changed / run.tiles:.0%}",
        )

    def county(self) -> Iterator[Row]:
        run = self._county_run
        yield from self._speed("County mix", run)
        yield "County mix, km² an hour", f"{3600 * _KM2_A_TILE * run.tiles / run.seconds:,.0f}"
        yield "Time outside the networks", f"{1 - run.network_seconds / run.seconds:.0%}"
        yield "Start to first tile", f"{run.first_tile_seconds:.1f} s"
        yield f"Peak memory, {run.tiles:,} tiles", f"{run.peak_bytes / 1e6:.0f} MB"

    def changed(self) -> Iterator[Row]:
        images = write_mosaic(self.levir, self.folder, self.tiles // 2, BUILDING_SITE)
        yield from self._speed("60% mix", self._timed(images, scenes="none"))

    def recall(self) -> Iterator[Row]:
        yield "Recall given up, on `val`", recall_given_up(self.levir, self.model)

    def memory(self) -> Iterator[Row]:
        run = self._county_run
        tenfold = self._timed([repeated(path, 10) for path in self._county_images])
        yield f"Peak memory, {tenfold.tiles:,} tiles", f"{tenfold.peak_bytes / 1e6:.0f} MB"
        yield "Memory for ten times the tiles", f"{tenfold.peak_bytes / run.peak_bytes:.2f}x"
        yield "Time for ten times the tiles", f"{tenfold.seconds / run.seconds:.1f}x"

    def estimate(self) -> Iterator[Row]:
        options: dict[str, Any] = {"device": self.device, "model": self.model}
        expected = changecap.plan(*self._county_images, **options).seconds or 0
        yield "Error of `plan`'s estimate", f"{expected / self._county_run.seconds - 1:+.0%}"

    def paper(self) -> Iterator[Row]:
        net, manifest = baseline.random_paper_model()
        model = baseline.export_paper(net, manifest, self.folder / "paper", self._samples[:2])
        images = write_mosaic(self.levir, self.folder, _PAPER_TILES)
        run = self._timed(images, scenes="none", model=model)
        yield from self._speed("`paper` preset with random weights", run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levir", type=Path, help="a LEVIR-CC folder with masks")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=QUICK_PARTS)
    parser.add_argument("--tiles", type=int, default=1600, help="of the county mix")
    parser.add_argument("--device", choices=("cpu", "cuda", "webgpu"), default="cpu")
    parser.add_argument("--model", help="a change model's folder; by default the bundled one")
    given = parser.parse_args()
    print(f"{describe_hardware()}; device {given.device}\n")
    print("| Measure | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(given.levir, Path(folder), given.tiles, given.device, given.model)
        if {"county", "changed", "paper"} & set(given.parts):
            print(f"| Baseline | {benchmark.baseline_rate:.2f} pairs/s |", flush=True)
        for part in given.parts:
            for row in getattr(benchmark, part)():
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
