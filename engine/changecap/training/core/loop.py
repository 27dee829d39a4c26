"""The optimisation loop of every stage: seeded, resumable, mixed precision."""

from __future__ import annotations

import json
import math
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from changecap.events import Listener, progress
from changecap.inference.runtime import available_cores
from changecap.training.core.loader import Draw, Drawn, batches
from changecap.training.core.optimizer import CPU_HAS_BFLOAT16, Optimizer
from changecap.training.core.recipe import StagePlan

_CHECKPOINT_SECONDS = 60
_REPORT_STEPS = 25
_MOST_WORKERS = 8
Losses = Callable[..., Mapping[str, Tensor]]  # the values are summed


@dataclass(frozen=True)
class Plateau:
    """The paper's schedule: decay when validation stalls, stop when it stays stalled."""

    validate: Callable[[], float]
    epoch_steps: int
    decay: float = 0.7
    patience: int = 3
    give_up: int = 30


@dataclass(frozen=True)
class Stage:
    """Without `plateau`: warm-up, cosine decay, and the average of the last weights is kept.

    With `draw`, a step calls `losses(rng, draw(rng))`, and otherwise `losses(rng)`. A draw may run
    early and in another process. So it uses no torch and no chance but `rng`, alters nothing that
    a later draw reads, and returns what can be pickled.
    """

    name: str
    steps: int
    rates: Sequence[tuple[nn.Module, float]]  # what learns, and its peak learning rate
    losses: Losses
    weight_decay: float = 0.05
    muon: bool = True
    plateau: Plateau | None = None
    final_rate: float = 0.02  # as a share of the peak
    seconds: float | None = None  # if given, the stage lasts this long, whatever its steps
    draw: Draw | None = None


def planned_stage(
    plan: StagePlan,
    rates: Sequence[tuple[nn.Module, float]],
    losses: Losses,
    weight_decay: float = 0.05,
    muon: bool = True,
    draw: Draw | None = None,
) -> Stage:
    return Stage(
        plan.name,
        plan.steps,
        rates,
        losses,
        weight_decay,
        muon,
        None,
        plan.final_rate,
        plan.seconds,
        draw,
    )


@dataclass
class _Position:
    finished: list[str] = field(default_factory=list)
    step: int = 0
    seconds: float = 0.0
    rate_factor: float = 1.0
    best: float = -math.inf
    stalled: int = 0

    def planned_steps(self, stage: Stage) -> int:
        """Of a timed stage, as many as the pace so far allows."""
        if stage.seconds is None:
            return stage.steps
        return round(self.step * stage.seconds / self.seconds) if self.step else 10**6


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it, float16 on older GPUs, and else float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast("cuda", torch.bfloat16 if native else torch.float16)
    return torch.autocast("cpu", torch.bfloat16, enabled=CPU_HAS_BFLOAT16)


def gradient_scaler(device: torch.device) -> torch.amp.GradScaler:
    return torch.amp.GradScaler(enabled=mixed_precision(device).fast_dtype == torch.float16)


class Trainer:
    """Runs stages on one network. With an existing checkpoint, it carries on where that stopped."""

    def __init__(self, net: nn.Module, checkpoint: Path, seed: int, report: Listener) -> None:
        self.net, self.checkpoint, self.seed, self.report = net, checkpoint, seed, report
        self.device = next(net.parameters()).device
        # On the CPU, the step itself keeps the cores busy.
        self.workers = 0 if self.device.type == "cpu" else min(available_cores() - 1, _MOST_WORKERS)
        self._position = _Position()
        self._saved: dict[str, Tensor] = {}
        if checkpoint.exists():
            with safe_open(checkpoint, "pt") as file:
                self._position = _Position(**json.loads(file.metadata()["position"]))
            self._saved = load_file(checkpoint, str(self.device))
            net.load_state_dict(_section(self._saved, "net"))

    def wants(self, name: str, steps: int) -> bool:
        """Whether a stage has work left; ask before costly preparation."""
        return steps > 0 and name not in self._position.finished

    def is_at_start_of(self, name: str, steps: int) -> bool:
        return self.wants(name, steps) and self._position.step == 0

    def run(self, stage: Stage) -> None:
        if not self.wants(stage.name, stage.steps):
            return
        # Each step has its own random stream, so a resumed run equals an unbroken one.
        streams = (
            np.random.default_rng([self.seed, zlib.crc32(stage.name.encode()), step])
            for step in count(self._position.step)
        )
        with closing(batches(stage.draw, streams, self.workers)) as drawn:
            self._learn(stage, drawn)

    def _learn(self, stage: Stage, drawn: Iterator[Drawn]) -> None:
        position = self._position
        optimizer = Optimizer(stage.rates, stage.weight_decay, stage.muon)
        optimizer.restore(_section(self._saved, "optimizer"))
        live = self.net.state_dict()
        kept = _section(self._saved, "kept") or {name: t.clone() for name, t in live.items()}
        autocast = mixed_precision(self.device)
        scaler = gradient_scaler(self.device)
        totals: dict[str, list[float]] = {}
        saved_at = time.monotonic()
        while position.step < (steps := position.planned_steps(stage)):
            started = time.monotonic()
            torch_seed, batch, rng = next(drawn)
            torch.manual_seed(torch_seed)
            factor = _cosine(position.step, steps, stage.final_rate)
            self.net.eval()
            for module, _ in stage.rates:
                module.train()
            with autocast:
                losses = stage.losses(rng, batch) if stage.draw else stage.losses(rng)
            total = torch.stack([loss.float() for loss in losses.values()]).sum()
            optimizer.descend(total, position.rate_factor if stage.plateau else factor, scaler)
            position.step += 1
            position.seconds += time.monotonic() - started

            if stage.plateau is None:
                _average(kept, live, max(1 / position.step, min(1.0, 15 / steps)))
            elif self._stalled_for_good(stage, stage.plateau, kept):
                break
            for name, loss in losses.items():
                totals.setdefault(name, []).append(loss.item())
            if position.step % _REPORT_STEPS == 0 or position.step == steps:
                self._report_progress(stage.name, steps, totals)
                totals = {}
            if time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                self._save(kept, optimizer)
                saved_at = time.monotonic()
        self.net.load_state_dict(kept)
        self.net.eval()
        self._position, self._saved = _Position([*position.finished, stage.name]), {}
        self._save({}, None)

    def _stalled_for_good(self, stage: Stage, plateau: Plateau, kept: dict[str, Tensor]) -> bool:
        position = self._position
        if position.step % plateau.epoch_steps and position.step < stage.steps:
            return False
        self.net.eval()
        score = plateau.validate()
        self.report({"event": "validation", "step": position.step, "score": score})
        if score > position.best:
            position.best, position.stalled = score, 0
            _average(kept, self.net.state_dict(), 1.0)
        else:
            position.stalled += 1
            if position.stalled % plateau.patience == 0:
                position.rate_factor *= plateau.decay
        return position.stalled >= plateau.give_up

    def _report_progress(self, stage: str, steps: int, totals: dict[str, list[float]]) -> None:
        pace = self._position.seconds / self._position.step
        event = progress(stage, self._position.step, steps)
        event["seconds_left"] = round(pace * (steps - self._position.step))
        event["losses"] = {name: round(float(np.mean(seen)), 4) for name, seen in totals.items()}
        self.report(event)

    def _save(self, kept: Mapping[str, Tensor], optimizer: Optimizer | None) -> None:
        tensors = {f"net/{name}": tensor for name, tensor in self.net.state_dict().items()}
        tensors |= {f"kept/{name}": tensor for name, tensor in kept.items()}
        if optimizer:
            tensors |= {f"optimizer/{name}": tensor for name, tensor in optimizer.state().items()}
        partial = self.checkpoint.with_suffix(".partial")
        save_file(
            {name: tensor.contiguous() for name, tensor in tensors.items()},
            partial,
            {"position": json.dumps(asdict(self._position))},
        )
        partial.replace(self.checkpoint)


def _section(tensors: Mapping[str, Tensor], section: str) -> dict[str, Tensor]:
    prefix = f"{section}/"
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def _cosine(step: int, steps: int, final: float) -> float:
    warm_up = min(1.0, (step + 1) / min(100, 1 + 0.05 * steps))
    return warm_up * (final + (1 - final) * (1 + math.cos(math.pi * step / steps)) / 2)


@torch.no_grad()
def _average(kept: Mapping[str, Tensor], live: Mapping[str, Tensor], weight: float) -> None:
    for name, tensor in live.items():
        if tensor.is_floating_point():
            kept[name].lerp_(tensor, weight)
        else:
            kept[name].copy_(tensor)
