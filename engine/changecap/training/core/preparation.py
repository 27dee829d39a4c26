"""What both trainings do first: pick the device, claim the output folder, inherit terms."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import nn

from changecap.errors import DeviceError, InputError, ModelError
from changecap.inference.model_folder import Manifest, ModelFolder
from changecap.training.core.loop import Reporter, Trainer
from changecap.training.core.recipe import TrainingRequest

CHECKPOINT = "checkpoint.safetensors"
_DEFAULT_TERMS = (
    "Bound by the terms of its training data. Weights trained on LEVIR or RSICD imagery are for "
    "academic and research use only."
)


def torch_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise DeviceError(
            "torch finds no CUDA GPU. Install a CUDA build of it, or use --device cpu."
        )
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def provenance(
    request: TrainingRequest, parent: ModelFolder | None, datasets: Sequence[str]
) -> dict[str, Any]:
    """The manifest's name, data and terms. A fine-tuned model keeps its parent's."""
    terms, data = request.terms or _DEFAULT_TERMS, list(datasets)
    if parent:
        inherited = parent.manifest
        terms = (
            inherited.terms if request.terms in inherited.terms else f"{inherited.terms} {terms}"
        )
        data = list(dict.fromkeys([*inherited.training_data, *data]))
    return {"name": request.output.resolve().name, "training_data": data, "terms": terms}


def fetch_published(load: Callable[[], None]) -> None:
    try:
        load()
    except OSError as error:
        raise ModelError(
            f"The public starting weights could not be downloaded ({error}). Check the connection "
            "to huggingface.co, or start from random weights with --set pretrained=false."
        ) from error


def open_trainer(
    request: TrainingRequest, manifest: Manifest, recipe: Any, net: nn.Module, report: Reporter
) -> Trainer:
    """Resumes the same request, and refuses to mix a different one into its checkpoint."""
    record = request.scratch / "recipe.json"
    wanted = {"seed": request.seed, "parent": request.parent, **asdict(recipe), **manifest.network}
    wanted |= {"data": manifest.training_data, "words": len(manifest.vocabulary)}
    wanted = json.loads(json.dumps(wanted))
    if (request.scratch / CHECKPOINT).exists():
        earlier = json.loads(record.read_text("utf-8"))
        # A switch that is newer than the checkpoint was off.
        if changed := [name for name in wanted if earlier.get(name, False) != wanted[name]]:
            raise InputError(
                f"{request.output} holds a training with other settings ({', '.join(changed)}). "
                "Repeat its settings to carry on, or name another output folder."
            )
    elif _holds_other_files(request.output):
        raise InputError(f"{request.output} is not empty. Name a new folder for the model.")
    try:
        request.scratch.mkdir(parents=True, exist_ok=True)
        record.write_text(json.dumps(wanted, indent=1), "utf-8")
        manifest.write(request.scratch)
    except OSError as error:
        raise InputError(f"{request.output} cannot be written ({error}). Name another.") from error
    net.to(torch_device(request.device), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return Trainer(net, request.scratch / CHECKPOINT, request.seed, report)


def _holds_other_files(folder: Path) -> bool:
    return folder.is_dir() and any(entry.name != "training" for entry in folder.iterdir())
