"""From reviews, or imagery and a building layer, to a model. The panel and Processing share it."""

from __future__ import annotations

import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .common import Stopped, UserError, setting, tr
from .engine import installer
from .engine.client import Engine, concluded
from .engine.protocol import Event, EventKind, IsCancelled, Listener, Verb, progress
from .inputs.areas import VectorInput
from .requests import Request


@dataclass
class TrainingData:
    """What a training set is made from. It is made on the main thread, and written on any."""

    results: list[str] = field(default_factory=list)
    imagery: Request | None = None
    shapes: dict[str, VectorInput] = field(default_factory=dict)  # by the engine's keyword
    options: dict[str, Any] = field(default_factory=dict)  # for results without imagery

    def __bool__(self) -> bool:
        return bool(self.results or self.imagery)

    def write(self, folder: Path, on_event: Listener, cancelled: IsCancelled) -> Event:
        arguments: dict[str, Any] = {"results": self.results, "output": str(folder)}
        with tempfile.TemporaryDirectory() as scratch, Engine() as engine:
            for keyword, shapes in self.shapes.items():
                # The model's card names its data by their files.
                stem = "".join(c if c.isalnum() else "-" for c in shapes.name)[:60] or keyword
                Path(scratch, keyword).mkdir()
                arguments[keyword] = shapes.save(Path(scratch, keyword, f"{stem}.gpkg"))
            if self.imagery:
                done = self.imagery.send(engine, Verb.DATASET, on_event, cancelled, arguments)
            else:
                done = engine.call(Verb.DATASET, {**self.options, **arguments}, on_event, cancelled)
        return concluded(done, on_event, cancelled)


def install_training(on_event: Listener, cancelled: IsCancelled, device: str = "auto") -> None:
    if installer.can_train_on(device):
        return
    installer.install_training(device, on_event, cancelled)
    if device not in ("auto", "cpu") and not installer.can_train_on(device):
        message = tr("Training can run only on the {0}. Choose that device.")
        raise UserError(message.format(setting("training_device")))


@dataclass
class Training:
    """`options` are the engine's, such as `parent` and `minutes`."""

    output: Path
    training_data: TrainingData
    options: dict[str, Any]
    datasets: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.training_data and not self.datasets:
            raise UserError(
                tr("Choose something to learn from: a reviewed result, or imagery and buildings.")
            )
        if self.training_data.imagery:
            self.options.setdefault("recipe", "own")

    def execute(self, on_event: Listener, cancelled: IsCancelled) -> Event:
        """Blocks. Returns the engine's `done`, with the `model` and its `scores`."""
        data = list(self.datasets)
        if self.training_data:  # first, so that a mistake in them costs no download
            on_event(progress(tr("Making the training set"), 0, 1))
            folder = self.output.with_name(f"{self.output.name}.changecap-dataset")
            shutil.rmtree(folder, ignore_errors=True)
            written = self.training_data.write(folder, on_event, cancelled)
            on_event({**written, "event": EventKind.DATASET})
            data.append(str(folder))
        install_training(on_event, cancelled, self.options.get("device", "auto"))
        arguments = {"data": data, "output": str(self.output), **self.options}
        on_event(progress(tr("Starting to train"), 0, 1))
        with Engine() as engine:
            done = engine.call(Verb.TRAIN, arguments, on_event, cancelled)
        if "model" not in done:
            raise Stopped
        return done
