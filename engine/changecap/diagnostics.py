"""Which devices work here, and the facts that a bug report needs."""

from __future__ import annotations

import platform
import sys
from collections.abc import Mapping
from dataclasses import asdict
from importlib import import_module
from typing import Any

import rasterio

from changecap.errors import InputError
from changecap.imagery.proj_data import check_proj_data, use_own_proj_data
from changecap.inference.devices import (
    Graphs,
    NoGpu,
    installed_version,
    open_cuda,
    open_graphs,
    prove,
)
from changecap.inference.model_folder import DEFAULT_MODELS, ModelFolder, find_model
from changecap.inference.runtime import available_cores
from changecap.installation import VERSION

_PACKAGES = (
    "onnxruntime onnxruntime-gpu onnxruntime-ep-webgpu numpy rasterio pyogrio pyproj shapely "
    "opencv-python-headless reportlab torch transformers distributed"
).split()


def _torch_may_have_cuda() -> bool:
    """Judged without importing it, which takes seconds."""
    version = installed_version("torch") or "+cpu"
    return "+cu" in version or ("+" not in version and sys.platform == "linux")


def open_gpu(model: ModelFolder) -> Graphs:
    """ONNX Runtime's CUDA, or else torch's."""
    try:
        return open_cuda(model)
    except NoGpu as error:
        if not _torch_may_have_cuda() or not installed_version("transformers"):
            raise
        try:
            from changecap.nets.graphs import open_torch_cuda

            return open_torch_cuda(model)
        except (NoGpu, ImportError, OSError) as second:
            raise NoGpu(f"{error}, and {second}") from second


def diagnose() -> dict[str, Any]:
    """Tries each GPU afresh, so that a new driver takes effect."""
    use_own_proj_data()
    facts: dict[str, Any] = {
        "changecap": VERSION,
        "python": f"{platform.python_version()} at {sys.executable}",
        "system": platform.platform(),
        "cores": available_cores(),
        "gdal": rasterio.__gdal_version__,
        **{name: version for name in _PACKAGES if (version := installed_version(name))},
    }
    problems = []
    for kind, name in DEFAULT_MODELS.items():
        try:
            model = find_model(None, kind)
            graphs = open_graphs(model, "auto", 1, open_gpu, anew=True)
            prove(graphs, model)
            facts |= {f"{kind} model": f"{name} {model.hash[:12]}"}
            if "device" not in facts:
                facts |= {
                    "device": graphs.description,
                    "device_kind": graphs.device,
                    "device_reason": graphs.reason,
                    "devices": [asdict(trial) for trial in graphs.trials],
                }
        except InputError as error:
            problems.append(str(error))
    try:
        check_proj_data()
        import_module("pyogrio")
    except InputError as error:
        problems.append(str(error))
    except ImportError as error:
        problems.append(f"GDAL does not work ({error}). Install ChangeCap again.")
    return facts | {"problems": list(dict.fromkeys(problems))}


def as_text(facts: Mapping[str, Any]) -> str:
    """For people: `device` says in words what the other device fields hold."""
    hidden = ("problems", "devices", "device_kind", "device_reason")
    lines = [f"{name}: {value}" for name, value in facts.items() if name not in hidden]
    lines += [f"Problem: {problem}" for problem in facts["problems"]] or ["No problems found."]
    return "\n".join(lines)
