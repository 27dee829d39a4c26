"""Muon for the hidden weight matrices and AdamW for the rest, behind one interface."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

CPU_HAS_BFLOAT16: bool = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def _as_matrix(weight: Tensor) -> Tensor:
    """Kernels flatten without a copy when they are stored channels-last."""
    return weight.permute(0, 2, 3, 1).flatten(1) if weight.ndim == 4 else weight


def _is_hidden_matrix(owner: nn.Module, name: str, weight: Tensor) -> bool:
    if isinstance(owner, nn.Embedding) or name.endswith(("word_scores.weight", "lm_head.weight")):
        return False
    dense = name.endswith("weight") and weight.ndim in (2, 4) and getattr(owner, "groups", 1) == 1
    return dense and min(_as_matrix(weight).shape) >= 16


def _orthogonalised(update: Tensor) -> Tensor:
    """Newton-Schulz steps that push all singular values toward 1."""
    tall = update.shape[0] > update.shape[1]
    matrix = (update.T if tall else update) / (update.norm() + 1e-7)
    if update.is_cpu and CPU_HAS_BFLOAT16:
        matrix = matrix.bfloat16()
    for _ in range(4):
        gram = matrix @ matrix.T
        mixer = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, mixer, matrix, beta=3.4445)
    return (matrix.T if tall else matrix).to(update.dtype)


class _Muon(torch.optim.Optimizer):
    """torch's own always works in bfloat16, which a CPU without it emulates very slowly."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            (weight,) = group["params"]
            if weight.grad is None:
                continue
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.05)
            update = _orthogonalised(weight.grad.lerp(momentum, 0.95))
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            # Scaled to the size of an AdamW step, so that both share one learning rate.
            weight.add_(update, alpha=-0.2 * group["lr"] * max(weight.shape) ** 0.5)


class Optimizer:
    def __init__(
        self, rates: Sequence[tuple[nn.Module, float]], weight_decay: float, muon: bool
    ) -> None:
        self._parameters: list[Tensor] = []
        self._matrices: list[tuple[Tensor, Tensor]] = []  # a parameter and its 2-D view
        adam_groups: list[dict[str, Any]] = []
        muon_groups: list[dict[str, Any]] = []
        for module, rate in rates:
            for name, parameter in module.named_parameters():
                if not parameter.requires_grad:
                    continue
                self._parameters.append(parameter)
                group = {"peak": rate, "weight_decay": weight_decay if parameter.ndim > 1 else 0.0}
                owner = module.get_submodule(name.rpartition(".")[0])
                if muon and _is_hidden_matrix(owner, name, parameter):
                    if parameter.ndim == 4:
                        parameter.data = parameter.data.to(memory_format=torch.channels_last)
                    matrix = _as_matrix(parameter.detach())
                    self._matrices.append((parameter, matrix))
                    muon_groups.append({"params": [matrix], **group})
                else:
                    adam_groups.append({"params": [parameter], **group})
        self._parts: list[torch.optim.Optimizer] = [torch.optim.AdamW(adam_groups)]
        if muon_groups:
            self._parts.append(_Muon(muon_groups, {"lr": 0.0}))

    def descend(self, loss: Tensor, rate_factor: float, scaler: torch.amp.GradScaler) -> None:
        for parameter in self._parameters:
            parameter.grad = None
        scaler.scale(loss).backward()
        for parameter, matrix in self._matrices:
            matrix.grad = None if parameter.grad is None else _as_matrix(parameter.grad)
        learning = [p for part in self._parts for g in part.param_groups for p in g["params"]]
        for part in self._parts:
            scaler.unscale_(part)
        # The clipping spreads one overflow to every gradient, so then neither part may step.
        if nn.utils.clip_grad_norm_(learning, 2.0).isfinite():
            for part in self._parts:
                for group in part.param_groups:
                    group["lr"] = group["peak"] * rate_factor
                part.step()
        scaler.update()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{number}/{index}/{name}": tensor
            for number, part in enumerate(self._parts)
            for index, state in part.state_dict()["state"].items()
            for name, tensor in state.items()
        }

    def restore(self, saved: Mapping[str, Tensor]) -> None:
        states = [part.state_dict() for part in self._parts]
        for key, tensor in saved.items():
            number, index, name = key.split("/")
            states[int(number)]["state"].setdefault(int(index), {})[name] = tensor
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
