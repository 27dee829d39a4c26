"""Checks and times each GPU: the graphs against the CPU's, captioning files, and training.

It needs numpy and OpenCV, and no GIS library. It tries whichever of these are installed:
onnxruntime or onnxruntime-gpu[cuda,cudnn]; onnxruntime-ep-webgpu; torch with transformers.
The exit status is 1 where a GPU is there but does not work.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "engine"))

from benchmarks import gpu_files
from benchmarks.hardware import describe_hardware
from changecap.errors import InputError
from changecap.inference import runtime
from changecap.inference.device_trial import GpuOpener, cpu_tiles_a_second, run_trial
from changecap.inference.kinds import MODEL_KINDS
from changecap.inference.model_folder import ModelFolder, find_model

_PACKAGES = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-ep-webgpu", "torch")
_LIMIT_SECONDS = 1800
_COMPARED_PAIRS = 40
_SCORE_TOLERANCE = 0.05  # the mean difference; a pair near a cut may go either way in float16
_GPU_STEPS = 100


class Row(NamedTuple):
    check: str
    device: str
    outcome: str
    speed: str = ""
    sound: bool = True


def has_torch() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def gpus() -> dict[str, GpuOpener]:
    """By a name that starts with the device's."""
    found: dict[str, GpuOpener] = {}
    if find_spec("onnxruntime"):
        found |= {"cuda": runtime.open_cuda, "webgpu": runtime.open_webgpu}
    if has_torch():
        from changecap.nets.graphs import open_torch_cuda

        found["cuda (torch)"] = open_torch_cuda
    return found


def graph_rows(model: ModelFolder) -> Iterator[Row]:
    """The trial that a run makes, in a process that may crash."""
    check = f"Graphs of {model.manifest.name}"
    yield Row(check, "cpu", "", f"{cpu_tiles_a_second(model):.1f} tiles/s")
    for name, opener in gpus().items():
        trial = run_trial(model, name.split()[0], opener, _LIMIT_SECONDS)
        if trial.status == "works":
            speed = f"{trial.tiles_a_second:.1f} tiles/s"
            yield Row(check, name, f"agrees within {trial.error:.0e}", speed)
        else:
            yield Row(check, name, f"{trial.status}: {trial.reason}", "", trial.status == "absent")


def _reference(model: ModelFolder) -> runtime.Graphs:
    if find_spec("onnxruntime"):
        return runtime.OnnxGraphs(model, precision="fp32")
    from changecap.nets.graphs import TorchGraphs
    from changecap.nets.weights import load_net

    return TorchGraphs(load_net(model))


def file_rows(
    model: ModelFolder, pairs: Sequence[gpu_files.Pair], folder: Path, skipped: set[str]
) -> Iterator[Row]:
    def captioned(graphs: runtime.Graphs, some: Sequence[gpu_files.Pair]) -> tuple[list[Any], str]:
        seconds = gpu_files.caption_files(graphs, model, some, output)
        lines = output.read_text("utf-8").splitlines()
        return list(map(json.loads, lines)), f"{len(some) / seconds:.1f} pairs/s"

    check, output = "Captioning files", folder / "captions.jsonl"
    expected, speed = captioned(_reference(model), pairs[:_COMPARED_PAIRS])
    changed = sum(bool(one["caption"]) for one in expected)
    yield Row(check, "cpu (float32)", f"{changed} of {len(expected)} pairs changed", speed)
    for name, opener in gpus().items():
        if name in skipped:
            continue
        try:
            captioned(graphs := opener(model), pairs)  # plans the kernels
            found, speed = captioned(graphs, pairs)
        except (runtime.NoGpu, InputError, RuntimeError) as error:
            absent = isinstance(error, runtime.NoGpu)
            yield Row(check, name, f"{'absent' if absent else 'failed'}: {error}", "", absent)
            continue
        both = list(zip(found, expected, strict=False))
        apart = sum(abs(one["score"] - other["score"]) for one, other in both) / len(both)
        same = sum(one["caption"] == other["caption"] for one, other in both)
        outcome = f"scores differ by {apart:.0e}; {same} of {len(both)} pairs read the same"
        yield Row(check, name, outcome, speed, apart <= _SCORE_TOLERANCE)


def training_row(model: ModelFolder, pairs: Sequence[gpu_files.Pair], folder: Path) -> Row:
    from changecap.training.core.devices import training_device

    device = training_device("auto")
    steps = 1 if device.kind == "cpu" else _GPU_STEPS
    try:
        rate = gpu_files.training_steps_a_second(model, pairs, device.kind, steps, folder)
    except RuntimeError as error:
        return Row("Training", device.kind, f"failed: {error}", "", False)
    outcome = f"the weights learn ({device.reason})"
    return Row("Training", device.kind, outcome, f"{rate:.2f} steps/s", not device.card_unused)


def all_rows(
    models: Sequence[ModelFolder], pairs: Sequence[gpu_files.Pair], folder: Path
) -> Iterator[Row]:
    for model in models:
        without_speed = set()
        if find_spec("onnxruntime"):
            for row in graph_rows(model):
                if not row.speed:
                    without_speed.add(row.device)
                yield row
        if model.manifest.kind == "change":
            yield from file_rows(model, pairs, folder, without_speed)
            if has_torch() and model.manifest.has_outlines:
                yield training_row(model, pairs, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="model folders; by default the bundled ones")
    parser.add_argument("--pairs", type=Path, help="a folder with pictures in A and B, to use")
    parser.add_argument("--count", type=int, default=1024, help="of pairs")
    given = parser.parse_args()
    if not (find_spec("onnxruntime") or has_torch()):
        parser.error("install onnxruntime, or torch and transformers")
    try:
        models = [find_model(folder, None) for folder in given.models]
        models = models or [find_model(None, kind) for kind in MODEL_KINDS]
    except InputError as error:
        parser.error(str(error))
    versions = [f"{name} {one}" for name in _PACKAGES if (one := runtime.installed_version(name))]
    with tempfile.TemporaryDirectory() as scratch:
        if not given.pairs:
            gpu_files.write_pairs(Path(scratch), given.count)
        pairs = gpu_files.list_pairs(given.pairs or Path(scratch))[: given.count]
        if not pairs:
            parser.error("there are no pairs; --pairs needs a folder with pictures in A and B")
        print("; ".join([describe_hardware(), *versions]))
        print("\n| Check | Device | Outcome | Speed |\n|---|---|---|---|")
        sound = True
        for row in all_rows(models, pairs, Path(scratch)):
            print(f"| {' | '.join(' '.join(cell.split()) for cell in row[:4])} |", flush=True)
            sound &= row.sound
    sys.exit(0 if sound else 1)


if __name__ == "__main__":
    main()
