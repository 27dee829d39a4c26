"""The verbs that make and measure models. All but `dataset` need the `train` extra."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from changecap.dataset_api import dataset as dataset
from changecap.errors import DatasetError, InputError
from changecap.events import Listener, ignore
from changecap.inference.devices import open_graphs
from changecap.inference.model_folder import find_model
from changecap.options import PathLike
from changecap.training.core.recipe import Settings, TrainingRequest
from changecap.training.data.pairs import is_change_dataset

if TYPE_CHECKING:
    from changecap.training.lifecycle import Trained

Paths = PathLike | Sequence[PathLike]


def _paths(given: Paths) -> tuple[Path, ...]:
    return (Path(given),) if isinstance(given, str | os.PathLike) else tuple(map(Path, given))


def _lifecycle() -> Any:
    try:
        return import_module("changecap.training.lifecycle")
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {error.name}, which is not installed. In ChangeCap's source folder, run "
            '`pip install ".[cpu,train]"`.'
        ) from error


def train(
    data: Paths,
    output: PathLike,
    *,
    recipe: PathLike | None = None,
    minutes: float | None = None,
    parent: PathLike | None = None,
    preset: str = "compact",
    naip: PathLike | None = None,
    sentences: Paths = (),
    teacher: str = "dinov2",
    unlabelled: Paths = (),
    settings: Settings | None = None,
    terms: str = "",
    seed: int = 0,
    device: str = "auto",
    on_event: Listener = ignore,
) -> Trained:
    """Trains, exports and scores a model of the data's kind. The same call resumes.

    `parent` is `--from`. Without a `recipe`, it is fine-tune with a parent, and else `preset`'s.
    """
    request = TrainingRequest(
        _paths(data),
        Path(output),
        recipe=os.fspath(recipe) if recipe else None,
        minutes=minutes,
        parent=os.fspath(parent) if parent else None,
        preset=preset,
        naip=Path(naip) if naip else None,
        sentences=_paths(sentences),
        teacher=teacher,
        unlabelled=_paths(unlabelled),
        settings=settings,
        terms=terms,
        seed=seed,
        device=device,
    )
    trained: Trained = _lifecycle().train(request, on_event)
    return trained


def evaluate(
    data: Paths,
    *,
    model: PathLike | None = None,
    split: str = "test",
    quick: bool = False,
    mask_rare_words: bool = False,
    device: str = "auto",
    on_event: Listener = ignore,
) -> dict[str, dict[str, Any]]:
    """Sections of scores for the exported model; by default the bundled one of the data's kind."""
    folders = _paths(data)
    kind = "change" if any(map(is_change_dataset, folders)) else "scene"
    found = find_model(model, None if model else kind)
    graphs = open_graphs(found, device, 0)
    if sections := _lifecycle().evaluate(
        found, graphs, folders, split, quick, on_event, mask_rare_words
    ):
        return dict(sections)
    raise DatasetError(
        f"{folders[0]} has no split called {split}. Name one that it has with --split."
    )


def export(model: PathLike, output: PathLike | None = None, *, data: Paths = ()) -> Path:
    """Writes a model's ONNX graphs, in place by default. With `data`, also the int8 detector."""
    found = find_model(model, None)
    if found.bundled and (not output or Path(output).resolve() == found.path):
        raise InputError(
            f"{found.manifest.name} is part of ChangeCap, and is not overwritten. Name a new "
            "folder with --output."
        )
    return Path(
        _lifecycle().export(found, Path(output) if output else found.path, _paths(data)).path
    )
