"""What both trainings do first: read the recipe, pick the device, claim the output folder."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn

from changecap.errors import InputError, ModelError
from changecap.events import Listener
from changecap.inference.model_folder import Manifest, ModelFolder
from changecap.training.core.devices import training_device
from changecap.training.core.loop import Trainer
from changecap.training.core.recipe import (
    Decoding,
    Recipe,
    TrainingRequest,
    fitted_to,
    read_recipe,
    with_settings,
    with_values,
)
from changecap.training.data.pairs import BUILDINGS_INDEX

Config = TypeVar("Config")
Loaded = TypeVar("Loaded")
CHECKPOINT = "checkpoint.safetensors"


def _recipe_name(request: TrainingRequest, parent: ModelFolder | None) -> str:
    """`own` would wipe out what a parent knows, and `fine-tune` needs real, captioned change."""
    if not parent:
        return request.recipe or request.preset
    has_footprints = any((folder / BUILDINGS_INDEX).exists() for folder in request.data)
    if request.recipe == "own" or (has_footprints and not request.recipe):
        return "adapt"
    return request.recipe or "fine-tune"


def resolve_recipe(
    request: TrainingRequest, kind: str, presets: Mapping[str, Config], parent: ModelFolder | None
) -> tuple[Recipe, Config]:
    """The recipe with the request's settings in it, and the network that it trains."""
    recipe = read_recipe(_recipe_name(request, parent), kind)
    if recipe.preset not in presets:
        raise InputError(f"There is no preset {recipe.preset}. Use {' or '.join(presets)}.")
    config = presets[recipe.preset]
    if parent:
        if not recipe.reshape:
            config = type(config)(**parent.manifest.network)
        inherited = {name: getattr(parent.manifest, name) for name in vars(Decoding())}
        recipe = replace(recipe, decoding={**inherited, **recipe.decoding})
    recipe = fitted_to(with_settings(recipe, config, request.settings), request.minutes)
    return recipe, with_values(config, recipe.network)


def fetch_published(load: Callable[[], Loaded]) -> Loaded:
    try:
        return load()
    except OSError as error:
        raise ModelError(
            f"The public starting weights could not be downloaded ({error}). Check the connection "
            "to huggingface.co, or start from random weights with --set pretrained=false."
        ) from error


def examples_digest(examples: Iterable[tuple[Path | None, object]]) -> str:
    """Of each file's name and size, and its label, so that a moved dataset is still the same."""
    listed = [
        (path and path.exists() and (path.name, path.stat().st_size), label)
        for path, label in examples
    ]
    return hashlib.sha256(repr(listed).encode()).hexdigest()


def _check_resumable(request: TrainingRequest, earlier: Mapping[str, Any], wanted: Any) -> None:
    if changed := [name for name in wanted if earlier.get(name) != wanted[name]]:
        if changed[0] == "examples":
            raise InputError(
                f"The data has changed since {request.output} was trained on it. Name another "
                "output folder to train on the data as it is now."
            )
        raise InputError(
            f"{request.output} holds a training with other settings ({', '.join(changed)}). "
            "Repeat its settings to carry on, or name another output folder."
        )


def open_trainer(
    request: TrainingRequest,
    manifest: Manifest,
    recipe: Recipe,
    examples: str,
    net: nn.Module,
    report: Listener,
) -> Trainer:
    """Resumes the same request, and refuses to mix a different one into its checkpoint."""
    record = request.scratch / "recipe.json"
    wanted = {**manifest.network, **asdict(recipe), "seed": request.seed, "parent": request.parent}
    wanted = json.loads(json.dumps(wanted | {"examples": examples}))
    if (request.scratch / CHECKPOINT).exists():
        _check_resumable(request, json.loads(record.read_text("utf-8")), wanted)
    elif _holds_other_files(request.output):
        raise InputError(f"{request.output} is not empty. Name a new folder for the model.")
    try:
        request.scratch.mkdir(parents=True, exist_ok=True)
        record.write_text(json.dumps(wanted, indent=1), "utf-8")
        manifest.write(request.scratch)
    except OSError as error:
        raise InputError(f"{request.output} cannot be written ({error}). Name another.") from error
    net.to(training_device(request.device).kind, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return Trainer(net, request.scratch / CHECKPOINT, request.seed, report)


def _holds_other_files(folder: Path) -> bool:
    return folder.is_dir() and any(entry.name != "training" for entry in folder.iterdir())
