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
from changecap.inference.device_trial import prove
from changecap.inference.devices import open_graphs
from changecap.inference.kinds import MODEL_KINDS
from changecap.inference.model_folder import bundled_models, find_model
from changecap.inference.runtime import available_cores, installed_version
from changecap.installation import VERSION

_PACKAGES = (
    "onnxruntime onnxruntime-gpu onnxruntime-ep-webgpu numpy rasterio pyogrio pyproj shapely "
    "opencv-python-headless reportlab torch transformers distributed"
).split()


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
    for kind in MODEL_KINDS:
        try:
            if kind == "scene" and not any(bundled_models(kind)):
                continue
            model = find_model(None, kind)
            graphs = open_graphs(model, "auto", 1, anew=True)
            prove(graphs, model)
            facts |= {f"{kind} model": f"{model.manifest.name} {model.hash[:12]}"}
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
