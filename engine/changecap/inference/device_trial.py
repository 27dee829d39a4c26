"""Checks a GPU's answers against the CPU's and times both, in a process that may crash.

It needs only numpy and the runtime, so that the GPU benchmark runs wherever there is a card.
"""

from __future__ import annotations

import faulthandler
import json
import os
import pkgutil
import subprocess  # nosec B404
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from changecap.inference.kinds import MODEL_KINDS
from changecap.inference.manifest import TRANSITION_CELLS
from changecap.inference.model_folder import ModelFolder, find_model
from changecap.inference.runtime import (
    HOST_OUTPUTS,
    Graphs,
    NoGpu,
    OnnxGraphs,
    available_cores,
    batch_sizes,
)
from changecap.inference.vocabulary import START

GpuOpener = Callable[[ModelFolder], Graphs]
Status = Literal["works", "absent", "failed", "crashed", "disagrees"]
_TOLERANCE = 0.03  # of an output's mean size; float16 stays well within it
_LONG_PASS_SECONDS = 1.0
_MOST_CPU_THREADS = 8
_CHILD = (
    "import json, sys; request = json.loads(sys.argv[1]); sys.path[:] = request.pop('path');"
    "from changecap.inference.device_trial import answer; answer(**request)"
)


@dataclass(frozen=True)
class Trial:
    """Speeds are for one pass through all of the model's graphs."""

    device: str
    status: Status
    reason: str = ""
    name: str = ""
    error: float = 0.0
    tiles_a_second: float = 0.0
    cpu_tiles_a_second: float = 0.0


def _sample_feeds(model: ModelFolder, count: int) -> dict[str, Any]:
    """The same made-up tile `count` times: mottled ground, and a bright roof on the later date."""
    side = model.manifest.preprocessing["side"]
    channels = 3 if model.manifest.preprocessing.get("edges", "none") == "none" else 6
    patches = np.random.default_rng(0).integers(70, 130, (side, side, channels), np.uint8)
    coarse = np.arange(side) // 8
    before = patches[coarse][:, coarse]
    after = before.copy()
    after[side // 4 : side // 2, side // 4 : side // 2] = 220
    before, after = (np.repeat(date[None], count, 0) for date in (before, after))
    rows = np.arange(count, dtype=np.int64)
    planes = 2 * len(model.manifest.cover_classes) + 2
    return {
        "before": before,
        "after": after,
        "pixels": after,
        "rows": rows,
        "transitions": np.zeros((count, planes, TRANSITION_CELLS, TRANSITION_CELLS), np.float32),
        "parents": rows,
        "tokens": np.full((count, 1), START, np.int64),
        "position": np.zeros(1, np.int64),
    }


def prove(graphs: Graphs, model: ModelFolder, count: int = 1) -> dict[str, Any]:
    """One real pass through every graph. Returns the outputs that reach the host."""
    values = _sample_feeds(model, count)
    for graph in MODEL_KINDS[model.manifest.kind].graphs:
        if f"{graph}.onnx" in model.manifest.files:
            values |= graphs.run(graph, values)
    return {name: values[name] for name in HOST_OUTPUTS if name in values}


def _largest_error(found: Mapping[str, Any], expected: Mapping[str, Any]) -> float:
    errors = [
        np.abs(found[name] - value).mean() / max(1.0, np.abs(value).mean())
        for name, value in expected.items()
    ]
    return float(np.nan_to_num(errors, nan=1.0, posinf=1.0).max())


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def cpu_tiles_a_second(model: ModelFolder) -> float:
    """As a run uses the CPU: a tile to each core."""
    workers = min(available_cores(), _MOST_CPU_THREADS)
    graphs, tiles = OnnxGraphs(model, threads=available_cores() // workers), range(3 * workers)
    prove(graphs, model)
    with ThreadPoolExecutor(workers) as pool:
        return len(tiles) / _seconds(lambda: list(pool.map(lambda _: prove(graphs, model), tiles)))


def measure(model: ModelFolder, device: str, opener: GpuOpener) -> Trial:
    """The trial itself, in this process."""
    try:
        graphs = opener(model)
    except NoGpu as error:
        return Trial(device, "absent", str(error))
    expected = prove(OnnxGraphs(model, precision="fp32"), model)
    error_size = rate = 0.0
    for count in batch_sizes(device)[:3]:
        error_size = max(error_size, _largest_error(prove(graphs, model, count), expected))
        if error_size > _TOLERANCE:
            reason = f"its answers differ from the CPU's by {error_size:.0%}"
            return Trial(device, "disagrees", reason, graphs.description, error_size)
        seconds = _seconds(lambda: prove(graphs, model, count))  # noqa: B023
        rate = max(rate, count / seconds)
        if seconds > _LONG_PASS_SECONDS:
            break
    cpu_rate = cpu_tiles_a_second(model)
    return Trial(device, "works", "", graphs.description, error_size, rate, cpu_rate)


def answer(folder: str, device: str, opener: str, limit: float) -> None:
    """The child's side. Its last line on stdout is the trial."""
    faulthandler.dump_traceback_later(limit + 5, exit=True)  # should its parent be killed first
    try:
        trial = measure(find_model(folder, None), device, pkgutil.resolve_name(opener))
    except Exception as error:
        trial = Trial(device, "failed", f"a trial inference failed: {error.__cause__ or error}")
    print("\n" + json.dumps(asdict(trial)), flush=True)
    os._exit(0)  # some drivers crash while they shut down


def run_trial(model: ModelFolder, device: str, opener: GpuOpener, limit: float) -> Trial:
    """`opener` must be a module's function, for the child to import. `limit` is in seconds."""
    request = {
        "path": list(map(str, sys.path)),
        "folder": str(model.path),
        "device": device,
        "opener": f"{opener.__module__}:{opener.__qualname__}",
        "limit": limit,
    }
    try:
        child = subprocess.run(  # nosec B603
            [sys.executable, "-c", _CHILD, json.dumps(request)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=limit,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except subprocess.TimeoutExpired:
        return Trial(device, "failed", f"a trial inference took over {limit:g} seconds")
    except OSError as error:
        return Trial(device, "failed", f"its trial could not start: {error}")
    answers = [line for line in child.stdout.splitlines() if line.startswith('{"device"')]
    if not answers:
        return Trial(device, "crashed", f"a trial inference crashed with code {child.returncode}")
    return Trial(**json.loads(answers[-1]))
