"""Checks the models on each GPU against the CPU, and times them. Please send us the table.

It needs only numpy and a runtime: `pip install numpy onnxruntime onnxruntime-ep-webgpu`, with
`onnxruntime-gpu[cuda,cudnn]` in place of `onnxruntime` for CUDA.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "engine"))

from benchmarks.hardware import describe_hardware
from changecap.errors import InputError
from changecap.inference import runtime
from changecap.inference.device_trial import cpu_tiles_a_second, run_trial
from changecap.inference.kinds import MODEL_KINDS
from changecap.inference.model_folder import ModelFolder, find_model

_OPENERS = {"cuda": runtime.open_cuda, "webgpu": runtime.open_webgpu}
_LIMIT_SECONDS = 1800


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def measure(model: ModelFolder) -> bool:
    """False where a GPU is there but does not work."""
    name, sound = model.manifest.name, True
    print_row(name, "cpu", "", f"{cpu_tiles_a_second(model):.1f}", "1x")
    for device, opener in _OPENERS.items():
        trial = run_trial(model, device, opener, _LIMIT_SECONDS)
        if trial.status == "works":
            ratio = trial.tiles_a_second / trial.cpu_tiles_a_second
            check = f"agrees within {trial.error:.0e}"
            print_row(name, device, check, f"{trial.tiles_a_second:.1f}", f"{ratio:.1f}x")
        else:
            print_row(name, device, f"{trial.status}: {' '.join(trial.reason.split())}", "", "")
        sound &= trial.status in ("works", "absent")
    return sound


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="model folders; by default the bundled ones")
    named = parser.parse_args().models
    try:
        models = [find_model(folder, None) for folder in named]
        models = models or [find_model(None, kind) for kind in MODEL_KINDS]
        version = runtime.import_runtime().__version__
    except InputError as error:
        parser.error(str(error))
    webgpu = runtime.installed_version("onnxruntime-ep-webgpu") or "not installed"
    print(f"{describe_hardware()}; ONNX Runtime {version}; WebGPU provider {webgpu}\n")
    print_row("Model", "Device", "Against the CPU", "Tiles a second", "Speed")
    print("|---" * 5 + "|")
    sound = [measure(model) for model in models]
    sys.exit(0 if all(sound) else 1)


if __name__ == "__main__":
    main()
