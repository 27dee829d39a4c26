"""The verbs that make and measure models. All but `dataset` need the `train` extra."""

from __future__ import annotations

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typing_extensions import Unpack

from changecap.dataset_api import dataset as dataset
from changecap.errors import DatasetError, InputError
from changecap.events import Listener, ignore, warning
from changecap.inference.devices import open_graphs
from changecap.inference.model_folder import find_model
from changecap.keywords import checked_options, with_keywords
from changecap.options import PathLike
from changecap.options.training import EvaluateKeywords, Paths, TrainKeywords
from changecap.training.core.recipe import TrainingRequest
from changecap.training.data.pairs import is_change_dataset

if TYPE_CHECKING:
    from changecap.training.core.devices import TrainingDevice
    from changecap.training.lifecycle import Trained


def _paths(given: Paths) -> tuple[Path, ...]:
    return (Path(given),) if isinstance(given, str | os.PathLike) else tuple(map(Path, given))


def _needing_torch(module: str) -> Any:
    try:
        return import_module(f"changecap.training.{module}")
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {error.name}, which is not installed. In ChangeCap's source folder, run "
            '`pip install ".[cpu,train]"`.'
        ) from error


@with_keywords(TrainKeywords)
def train(
    data: Paths, output: PathLike, *, on_event: Listener = ignore, **options: Unpack[TrainKeywords]
) -> Trained:
    """Trains, exports and scores a model of the data's kind. The same call resumes.

    `parent` is `--from`. Without a `recipe`, it is fine-tune with a parent, and else `preset`'s.
    """
    request = TrainingRequest.of(_paths(data), Path(output), **options)
    device = training_device(request.device)
    if device.card_unused:
        on_event(warning(f"Training runs on the CPU, and not on the NVIDIA card: {device.reason}."))
    trained: Trained = _needing_torch("lifecycle").train(request, on_event)
    return trained


def training_device(device: str = "auto") -> TrainingDevice:
    """What `train` would run on, and why."""
    chosen: TrainingDevice = _needing_torch("core.devices").training_device(device)
    return chosen


@with_keywords(EvaluateKeywords)
def evaluate(
    data: Paths, *, on_event: Listener = ignore, **options: Unpack[EvaluateKeywords]
) -> dict[str, dict[str, Any]]:
    """Sections of scores for the exported model; by default the bundled one of the data's kind."""
    chosen = checked_options(EvaluateKeywords, options)
    model, split = chosen["model"], chosen["split"]
    folders = _paths(data)
    kind = "change" if any(map(is_change_dataset, folders)) else "scene"
    found = find_model(model, None if model else kind)
    graphs = open_graphs(found, chosen["device"], 0)
    points = Path(chosen["points"]) if chosen["points"] else None
    if sections := _needing_torch("lifecycle").evaluate(
        found, graphs, folders, split, chosen["quick"], on_event, chosen["mask_rare_words"], points
    ):
        return dict(sections)
    raise DatasetError(
        f"{folders[0]} has no split called {split}. Name one that it has with --split."
    )


def export(model: PathLike, output: PathLike | None = None, *, data: Paths = ()) -> Path:
    """Writes a model's ONNX graphs, in place by default. With `data`, also its short cuts."""
    found = find_model(model, None)
    if found.bundled and (not output or Path(output).resolve() == found.path):
        raise InputError(
            f"{found.manifest.name} is part of ChangeCap, and is not overwritten. Name a new "
            "folder with --output."
        )
    return Path(
        _needing_torch("lifecycle")
        .export(found, Path(output) if output else found.path, _paths(data))
        .path
    )
