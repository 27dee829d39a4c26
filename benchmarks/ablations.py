"""The compact scene captioner's ablations as short runs of equal steps, scored on `val`."""

from __future__ import annotations

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import changecap
from changecap.inference.edges import DETECTORS
from changecap.nets.convnext import SHRINKINGS
from changecap.training.exporting.model_card import score_text

_BUDGET = {"language_steps": 0, "teacher_steps": 0, "joint_steps": 0, "cider_steps": 250}
_SHORT, _LONG = _BUDGET | {"vision_steps": 120}, _BUDGET | {"vision_steps": 300}
# Each run's teacher and settings.
RUNS: dict[str, tuple[str, dict[str, Any]]] = {
    **{f"edges-{edges}": ("none", _SHORT | {"edges": edges}) for edges in DETECTORS},
    "resnet": ("dinov2", _LONG),
    **{
        f"convnext-{how}": ("dinov2", _LONG | {"backbone": "convnext", "shrinking": how})
        for how in SHRINKINGS
    },
    "convnext-skipping-bare": ("none", _LONG | {"backbone": "convnext", "shrinking": "skipping"}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ucm", type=Path)
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    given = parser.parse_args()
    for name in given.runs:
        (teacher, settings), started = RUNS[name], time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            trained = changecap.train(given.ucm, folder, teacher=teacher, settings=settings)
        scores = score_text(trained.scores["after"][f"{given.ucm.name}: captions"]["model"])
        minutes = (time.process_time() - started) / 60
        print(f"| {name} | {scores} | {minutes:.1f} CPU-minutes |", flush=True)


if __name__ == "__main__":
    main()
