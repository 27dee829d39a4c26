"""The scene captioner's ablations as short runs of equal budget, scored on `val`."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import changecap
from changecap.training.exporting.model_card import score_text

_SCENE_BUDGET = {"language_steps": 0, "vision_steps": 120, "joint_steps": 0, "cider_steps": 250}
Runs = Iterator[tuple[str, dict[str, Any]]]


def scenes(ucm: Path, folder: Path) -> Runs:
    runs = [(edges, "none") for edges in ("none", "canny", "sobel", "laplacian")]
    for edges, teacher in [*runs, ("laplacian", "scenes-compact")]:
        settings = _SCENE_BUDGET | {"edges": edges}
        trained = changecap.train(
            ucm, folder / f"{edges}-{teacher}", teacher=teacher, settings=settings
        )
        yield (
            f"edges {edges}, teacher {teacher}",
            trained.scores["after"][f"{ucm.name}: captions"]["model"],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ucm", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        for name, scores in scenes(parser.parse_args().ucm, Path(folder)):
            print(f"| {name} | {score_text(scores)} |", flush=True)


if __name__ == "__main__":
    main()
