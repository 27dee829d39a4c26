"""Our speed beside the paper's, from GeoTIFF to finished GeoPackage, in one run."""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import changecap
from benchmarks import baseline
from benchmarks.mosaic import repeated, write_mosaic
from changecap.inference.devices import OnnxGraphs
from changecap.inference.model_folder import find_model
from changecap.pipeline.executors import available_cores
from changecap.training import lifecycle
from changecap.training.data.pairs import read_levir

_KM2_A_TILE = 0.128**2
_PAPER_TILES = 192
Line = tuple[str, str, str]


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    name = re.search(r"model name\s*: (.+)", text)
    flags = [flag for flag in ("avx2", "avx512_vnni", "avx_vnni") if f" {flag} " in text]
    processor = name[1] if name else platform.processor()
    return f"{available_cores()} cores of {processor} ({', '.join(flags)}), {platform.system()}"


def timed(images: Sequence[Path], **options: Any) -> dict[str, Any]:
    """The clock includes Python's start."""
    job = {
        "before": str(images[0]),
        "after": str(images[1]),
        "output": str(images[0].with_suffix(".gpkg")),
        **options,
    }
    started, command = time.time(), [sys.executable, "-m", "benchmarks.timed_run", json.dumps(job)]
    facts = json.loads(
        subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    )
    wall = time.time() - started
    return dict(facts) | {
        "wall": wall,
        "rate": facts["tiles"] / wall,
        "first": facts["first_tile_at"] - started,
    }


def accuracy_lost(levir: Path) -> str:
    model, scores = find_model(None, "change"), []
    for precision in ("fp32", "int8"):
        own = lifecycle.evaluate(
            model, OnnxGraphs(model, precision=precision), [levir], "val", True, lambda _: None
        )
        rows = {
            name: value
            for section, rows in own.items()
            if "all pairs" not in section
            for name, value in rows.items()
        }
        scores.append(
            (rows["model"]["CIDEr-D"], rows["footprint pixel F1"], rows["recall, balanced"]["rate"])
        )
    cider, f1, recall = (full - quick for full, quick in zip(*scores, strict=True))
    return f"{cider:.1f} CIDEr-D, {f1:.3f} F1, {recall:.3f} recall"


def measure(levir: Path, folder: Path, tiles: int, device: str, scaled: int) -> Iterator[Line]:
    images, samples = (
        write_mosaic(levir, folder, tiles),
        [pair.images() for pair in read_levir(levir, "val")[:8]],
    )
    net, manifest = baseline.random_paper_model()
    base = baseline.pairs_a_second(net, samples, device)
    yield "Baseline", f"{base:.2f} pairs/s", ""

    def speed(run: dict[str, Any]) -> str:
        rate = run["rate"]
        return f"{rate / base:.1f}x: {rate:.1f} tiles/s, {3600 * _KM2_A_TILE * rate:,.0f} km²/h"

    plain, full = timed(images, scenes="none", device=device), timed(images, device=device)
    yield "Tiles", f"{plain['tiles']:,}, {plain['changed'] / plain['tiles']:.0%} found changed", ""
    yield "Bundled model, `--scenes none`", speed(plain), "≥ 15x"
    yield "Bundled model, default scene captions", speed(full), "≥ 10x"
    yield "Time outside the networks", f"{1 - plain['network_s'] / plain['wall']:.0%}", "≤ 20%"
    yield "Peak memory", f"{max(plain['peak_bytes'], full['peak_bytes']) / 1e6:.0f} MB", "≤ 1 GB"
    yield "Start to first tile", f"{plain['first']:.1f} s", "≤ 2 s"
    expected = changecap.plan(*images, device=device).seconds or 0
    yield "Error of `plan`'s estimate", f"{expected / full['wall'] - 1:+.0%}", "within 30%"
    paper = baseline.export_paper(net, manifest, folder / "paper", samples[:2])
    through_ours = timed(
        write_mosaic(levir, folder, _PAPER_TILES), scenes="none", device=device, model=paper
    )
    yield f"`paper` preset through our engine, {_PAPER_TILES} tiles", speed(through_ours), "≥ 3x"
    yield "Accuracy given up for int8, on `val`", accuracy_lost(levir), "≤ 2, 0.01, 0.01"
    if scaled:
        if scaled != tiles:
            images = write_mosaic(levir, folder, scaled)
            plain = timed(images, scenes="none", device=device)
        step = f"from {scaled:,} to {10 * scaled:,} tiles"
        tenfold = timed([repeated(path, 10) for path in images], scenes="none", device=device)
        yield f"Time, {step}", f"{tenfold['wall'] / plain['wall']:.1f}x", "≤ 11x"
        yield (
            f"Peak memory, {step}",
            f"{tenfold['peak_bytes'] / plain['peak_bytes'] - 1:+.0%}",
            "within 25%",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levir", type=Path, help="a LEVIR-CC folder with masks")
    parser.add_argument("--tiles", type=int, default=1600)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument(
        "--scaled", type=int, default=1600, help="tiles to take tenfold; 0 for none"
    )
    given = parser.parse_args()
    print(f"{hardware()}; device {given.device}\n\n| Measure | Result | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for line in measure(given.levir, Path(folder), given.tiles, given.device, given.scaled):
            print(f"| {' | '.join(line)} |", flush=True)


if __name__ == "__main__":
    main()
