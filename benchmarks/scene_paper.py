"""The edge-fused captioner's `paper` preset on UCM, in short runs on one CPU core.

The factor-1 teacher keeps its public ConvNeXt frozen. Each factor-2 student starts from the
teacher's transformer, trains its ConvNeXt, and then fits the transformer to that one's tokens.
"""

from __future__ import annotations

import argparse
import shutil
import time
from pathlib import Path
from typing import Any

from changecap.cli.console import Console
from changecap.events import Listener
from changecap.inference.model_folder import MANIFEST, find_model
from changecap.nets.graphs import TorchGraphs
from changecap.nets.weights import load_net, save_weights
from changecap.training.core.recipe import TrainingRequest
from changecap.training.exporting.model_card import score_text
from changecap.training.lifecycle import evaluate
from changecap.training.scene.trainer import train_scene

_SHORT = {"language_steps": 0, "teacher_steps": 0, "joint_steps": 0, "batch": 16, "views": 1}
_TEACHER = _SHORT | {"reduction": 1, "edges": "none", "word_steps": 200}
_STUDENT = _SHORT | {
    "reshape": True,
    "reduction": 2,
    "shrinking": "importance",  # interpolated weights do not recover in so few steps
    "vision_steps": 120,
    "vision_rate": 3e-3,
    "word_steps": 90,
}
# Each run's settings, and whether it is distilled.
RUNS: dict[str, tuple[dict[str, Any], bool]] = {
    "teacher": (_TEACHER, False),
    "bare": (_STUDENT, False),
    "distilled": (_STUDENT, True),
    "distilled-edges": (_STUDENT | {"edges": "laplacian"}, True),
}


def train(ucm: Path, folder: Path, name: str, report: Listener) -> None:
    """Leaves the weights without ONNX graphs, which take minutes to write at this size."""
    settings, distilled = RUNS[name]
    teacher = str(folder / "teacher")
    request = TrainingRequest.of(
        (ucm,),
        folder / name,
        recipe="paper",
        parent=None if name == "teacher" else teacher,
        teacher=teacher if distilled else "none",
        settings=settings,
    )
    parent = find_model(request.parent, "scene") if request.parent else None
    net, manifest = train_scene(request, parent, report)
    save_weights(net, request.output)
    manifest.write(request.output)
    shutil.rmtree(request.scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ucm", type=Path)
    parser.add_argument("folder", type=Path, help="for the models; finished ones are kept")
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--split", default="test")
    given, report = parser.parse_args(), Console(as_json=False)
    for name in given.runs:
        if not (given.folder / name / MANIFEST).exists():
            started = time.process_time()
            train(given.ucm, given.folder, name, report)
            print(f"{name} took {(time.process_time() - started) / 60:.1f} CPU-minutes")
        model = find_model(given.folder / name, "scene")
        graphs = TorchGraphs(load_net(model))
        (scores,) = evaluate(model, graphs, [given.ucm], given.split, True, report).values()
        print(f"| {name} | {score_text(scores['model'])} |", flush=True)


if __name__ == "__main__":
    main()
