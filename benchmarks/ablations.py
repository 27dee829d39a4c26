"""The papers' ablations as short runs of equal budget, scored on `val`."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

import changecap
from changecap.events import ignore
from changecap.inference.model_folder import find_model
from changecap.inference.vocabulary import Vocabulary
from changecap.nets.lbtcap import LBTCap
from changecap.nets.weights import load_net
from changecap.training.change.consensus import ChangeConsensus
from changecap.training.change.features import ChangeFeatures
from changecap.training.core.loop import Trainer
from changecap.training.core.recipe import StagePlan
from changecap.training.data.pairs import read_levir
from changecap.training.exporting.graphs import export_model
from changecap.training.exporting.model_card import score_text
from changecap.training.language.stages import word_stage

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


def attention(levir: Path, folder: Path) -> Runs:
    """A new encoder and decoder on the bundled model's frozen backbone and head."""
    bundled = find_model(None, "change")
    frozen, words = load_net(bundled), Vocabulary(bundled.manifest.vocabulary)
    if not isinstance(frozen, LBTCap):
        raise TypeError("The bundled change model is no LBTCap.")
    features = ChangeFeatures(frozen, read_levir(levir, "train")[::2], [], 1, ignore)
    draw = ChangeConsensus(features, words).draw
    for kind in ("bilateral", "differential"):
        torch.manual_seed(0)
        net = LBTCap(replace(frozen.config, attention=kind), len(words))
        net.backbone, net.head = frozen.backbone, frozen.head
        Trainer(net, folder / f"{kind}.checkpoint", 0, ignore).run(
            word_stage(net, draw, words, StagePlan("sentences", "consensus", 250, 12, 2e-3))
        )
        model = export_model(
            net, replace(bundled.manifest, network=asdict(net.config)), folder / kind
        )
        scores = changecap.evaluate(levir, model=model.path, split="val", quick=True)
        yield kind, scores[f"{levir.name}: captions of changed pairs"]["model"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", choices=("scenes", "attention"))
    parser.add_argument("data", type=Path, help="UCM for scenes, LEVIR-CC for attention")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, scores in (scenes if given.which == "scenes" else attention)(
            given.data, Path(folder)
        ):
            print(f"| {name} | {score_text(scores)} |", flush=True)


if __name__ == "__main__":
    main()
