"""Chooses the device: the fastest of those whose answers agree with the CPU's."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import pkgutil
import platform
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import platformdirs

from changecap.errors import DeviceError
from changecap.inference.device_trial import GpuOpener, Trial, run_trial
from changecap.inference.model_folder import ModelFolder
from changecap.inference.runtime import (
    CUDA_PROVIDER,
    Graphs,
    NoGpu,
    OnnxGraphs,
    available_cores,
    import_runtime,
    installed_version,
    open_cuda,
    open_webgpu,
)
from changecap.options import DEVICES

_CANDIDATES = {
    "auto": ("cuda", "webgpu"),
    "cpu": (),
    "gpu": ("cuda", "webgpu"),
    "cuda": ("cuda",),
    "webgpu": ("webgpu",),
}
_TITLES = {"gpu": "A GPU", "cuda": "CUDA", "webgpu": "WebGPU"}
_AUTO_TRIAL_SECONDS, _ASKED_TRIAL_SECONDS = 120, 900
_FAILURE_KEPT_SECONDS = 24 * 3600
_RUNTIMES = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-ep-webgpu", "torch")
_DEVICE_VARIABLES = ("CUDA_VISIBLE_DEVICES", "VK_", "ORT_WEBGPU")
# Named and not imported: it is an optional backend, which needs the `train` extra.
_TORCH_BACKEND = "changecap.nets.graphs:open_torch_cuda"


class ChosenGraphs:
    """Graphs, with why they run where they do."""

    def __init__(self, graphs: Graphs, reason: str, trials: Sequence[Trial]) -> None:
        self._graphs, self.reason, self.trials = graphs, reason, trials
        self.device = graphs.device
        self.description = (
            f"CPU ({reason})" if self.device == "cpu" else f"{graphs.description}, {reason}"
        )

    def run(self, graph: str, feeds: Mapping[str, Any]) -> dict[str, Any]:
        return self._graphs.run(graph, feeds)


def _torch_may_have_cuda() -> bool:
    """Judged without importing it, which takes seconds."""
    version = installed_version("torch") or "+cpu"
    return "+cu" in version or ("+" not in version and sys.platform == "linux")


def open_any_cuda(model: ModelFolder) -> Graphs:
    """ONNX Runtime's CUDA, or else torch's."""
    try:
        return open_cuda(model)
    except NoGpu as error:
        if not _torch_may_have_cuda() or not installed_version("transformers"):
            raise
        try:
            return pkgutil.resolve_name(_TORCH_BACKEND)(model)
        except (NoGpu, ImportError, OSError) as second:
            raise NoGpu(f"{error}, and {second}") from second


OPENERS: dict[str, GpuOpener] = {"cuda": open_any_cuda, "webgpu": open_webgpu}


def _why_absent(device: str) -> str:
    """What can be told without starting a trial."""
    if device == "webgpu":
        installed = installed_version("onnxruntime-ep-webgpu")
        return "" if installed else "onnxruntime-ep-webgpu is not installed"
    listed = CUDA_PROVIDER in import_runtime().get_available_providers()
    return "" if listed or shutil.which("nvidia-smi") else "no NVIDIA driver was found"


def _trial_file(model: ModelFolder, device: str) -> Path:
    """Named by all that the outcome depends on."""
    conditions = (
        model.hash,
        (platform.node(), available_cores(), sys.prefix, list(map(installed_version, _RUNTIMES))),
        sorted(item for item in os.environ.items() if item[0].startswith(_DEVICE_VARIABLES)),
    )
    digest = hashlib.sha256(repr(conditions).encode()).hexdigest()[:16]
    folder = os.environ.get("CHANGECAP_CACHE") or platformdirs.user_cache_dir("changecap", False)
    return Path(folder, "devices", f"{device}-{digest}.json")


def _remembered(path: Path, failures_too: bool) -> Trial | None:
    try:
        trial = Trial(**json.loads(path.read_text("utf-8")))
        recent = time.time() - path.stat().st_mtime < _FAILURE_KEPT_SECONDS
    except (OSError, ValueError, TypeError):
        return None
    return trial if trial.status == "works" or (failures_too and recent) else None


def _trial(model: ModelFolder, device: str, asked: bool, anew: bool) -> Trial:
    """A GPU that was `asked` for gets more time, and another chance after a failure."""
    if reason := _why_absent(device):
        return Trial(device, "absent", reason)
    path = _trial_file(model, device)
    if not anew and (trial := _remembered(path, failures_too=not asked)):
        return trial
    limit = _ASKED_TRIAL_SECONDS if asked else _AUTO_TRIAL_SECONDS
    trial = run_trial(model, device, OPENERS[device], limit)
    with contextlib.suppress(OSError):  # without a cache, the trial is merely repeated
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(trial)), "utf-8")
    return trial


def _speed(trial: Trial) -> str:
    return f"{trial.tiles_a_second / trial.cpu_tiles_a_second:.1f} times the CPU's speed"


def _reasons(trials: Sequence[Trial]) -> str:
    return "; ".join(f"{_TITLES[one.device]}: {one.reason or _speed(one)}" for one in trials)


def open_graphs(
    model: ModelFolder, device: str, threads: int, *, anew: bool = False
) -> ChosenGraphs:
    """Only `auto` falls back to the CPU. `anew` repeats the trials."""
    if device not in DEVICES:
        raise DeviceError(f"There is no device {device}. Use one of: {', '.join(DEVICES)}.")
    model.verify()
    asked = device != "auto"
    trials = {gpu: _trial(model, gpu, asked, anew) for gpu in _CANDIDATES[device]}
    for trial in sorted(trials.values(), key=lambda one: -one.tiles_a_second):
        if trial.status == "works" and (asked or trial.tiles_a_second > trial.cpu_tiles_a_second):
            try:
                graphs = OPENERS[trial.device](model)
            except NoGpu as error:  # it has gone since its trial
                trials[trial.device] = replace(trial, status="absent", reason=str(error))
                continue
            return ChosenGraphs(graphs, _speed(trial), list(trials.values()))
    tried = list(trials.values())
    if asked and tried:
        raise DeviceError(
            f"{_TITLES[device]} cannot be used ({_reasons(tried)}). "
            "Use --device cpu, or see `changecap doctor`."
        )
    return ChosenGraphs(OnnxGraphs(model, "cpu", threads), _reasons(tried) or "as asked", tried)
