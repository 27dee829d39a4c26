"""Train, export and evaluate, for either kind of model."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from changecap.errors import DatasetError, InputError
from changecap.events import Listener, progress, warning
from changecap.inference.captioners import ChangeCaptioner, SceneDescriber
from changecap.inference.detection import OutlineDetector
from changecap.inference.model_folder import ModelFolder, find_model
from changecap.inference.runtime import Graphs, OnnxGraphs
from changecap.nets.weights import load_net
from changecap.training.change.trainer import train_change
from changecap.training.core.recipe import TrainingRequest
from changecap.training.data.pairs import is_change_dataset, read_pairs
from changecap.training.data.scenes import read_scenes
from changecap.training.evaluation.change import ChangeEvaluation
from changecap.training.evaluation.cover import read_points
from changecap.training.evaluation.metrics import CaptionScorer, Scores
from changecap.training.evaluation.scene import evaluate_ground, evaluate_scenes
from changecap.training.exporting.finishing import finish
from changecap.training.exporting.model_card import CARD, write_card
from changecap.training.own.size import too_few_buildings
from changecap.training.scene.trainer import train_scene

_UNHURRIED_MINUTES = 30


@dataclass(frozen=True)
class Trained:
    """`scores` has the held-out scores `after`, and `before` where there was a parent."""

    model: str
    scores: dict[str, dict[str, Scores]]


def _check_kind(folders: Sequence[Path], kind: str | None) -> str:
    if not folders:
        raise DatasetError("No dataset was given. Name at least one folder.")
    for folder in folders:
        if not folder.is_dir():
            raise DatasetError(f"The dataset {folder} is not a folder. Check its name.")
        own = "change" if is_change_dataset(folder) else "scene"
        if own == "scene" and not any(folder.glob("dataset*.json")):
            raise DatasetError(
                f"{folder} is no dataset. Name a folder with LevirCCcaptions.json, "
                "labels.csv, index.csv, dataset.json or train/A."
            )
        if own != (kind := kind or own):
            raise DatasetError(f"{folder} is a {own} dataset, but a {kind} dataset is needed here.")
    return str(kind)


def evaluate(
    model: ModelFolder,
    graphs: Graphs,
    folders: Sequence[Path],
    split: str,
    quick: bool,
    report: Listener,
    mask_rare_words: bool = False,
    points: Path | None = None,
) -> dict[str, Scores]:
    """`quick` leaves out METEOR and the robustness checks, and samples large scenes.

    A folder may lack the split."""
    describes = model.manifest.kind == "scene"
    ground = [folder for folder in folders if describes and is_change_dataset(folder)]
    captioned = [folder for folder in folders if folder not in ground]
    if captioned or not ground:
        _check_kind(captioned, model.manifest.kind)
    if points and not model.manifest.cover_classes:
        raise InputError(f"{model.manifest.name} maps no land cover. Leave out --points.")
    names = [folder.resolve().name for folder in folders]
    labelled = read_points(points, split, names) if points else []
    read: Any = read_scenes if describes else read_pairs
    splits = ("train", "val", "test") if mask_rare_words else ()
    images = [image for folder in captioned for name in splits for image in read(folder, name)]
    scorer = CaptionScorer(not quick, [text for image in images for text in image.sentences])
    sections: dict[str, Scores] = {}
    if describes:
        describer = SceneDescriber(graphs, model.manifest)
        for name, folder in zip(names, folders, strict=True):
            if folder in ground:
                if pairs := read_pairs(folder, split):
                    mapper = find_model(None, "change")
                    detector = OutlineDetector(OnnxGraphs(mapper), mapper.manifest)
                    sections |= evaluate_ground(describer, detector, name, pairs, report)
            elif scenes := read_scenes(folder, split):
                sections |= evaluate_scenes(describer, scorer, name, scenes, report)
        return sections
    evaluation = ChangeEvaluation(ChangeCaptioner(graphs, model.manifest), scorer, report)
    for name, folder in zip(names, folders, strict=True):
        if pairs := read_pairs(folder, split):
            evaluation.add_points(folder, pairs, [one for one in labelled if one.dataset == name])
            sections |= evaluation(name, pairs, quick)
    return sections | evaluation.overall()


def export(model: ModelFolder, output: Path, folders: Sequence[Path]) -> ModelFolder:
    if folders:
        _check_kind(folders, model.manifest.kind)
    in_place = output.resolve() == model.path
    if not in_place and output.exists() and (output.is_file() or any(output.iterdir())):
        raise InputError(f"{output} is not empty. Name a new folder for the model.")
    exported = finish(load_net(model), replace(model, path=output), folders, lambda _: None)
    if not in_place and (model.path / CARD).exists():
        shutil.copyfile(model.path / CARD, output / CARD)
    return exported


def train(request: TrainingRequest, report: Listener) -> Trained:
    folders = request.folders
    kind = _check_kind(folders, None)
    if too_few := too_few_buildings(folders):
        report(warning(too_few))
    parent = find_model(request.parent, kind) if request.parent else None
    if parent and parent.path == request.output.resolve():
        raise InputError(
            f"{request.output} is the model to start from. Name a new folder for the result."
        )
    trainer: Any = train_change if kind == "change" else train_scene
    net, manifest = trainer(request, parent, report)
    report(progress("export", 0, 1))
    hurried = bool(request.minutes and request.minutes < _UNHURRIED_MINUTES)
    model = finish(net, ModelFolder(request.output, manifest), folders, report, hurried)
    compared = {"before": parent, "after": model}
    scores = {
        name: evaluate(one, OnnxGraphs(one), folders, "val", True, report)
        for name, one in compared.items()
        if one and one.manifest.files
    }
    model.manifest.scores = {"val": scores["after"]}
    model.manifest.write(model.path)
    write_card(model.path, model.manifest, parent.manifest.name if parent else None, scores)
    return Trained(str(model.path), scores)
