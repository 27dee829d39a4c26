"""Chooses the device to train on. A GPU counts only once it has taken a real step."""

from __future__ import annotations

import shutil
from typing import NamedTuple

import torch
from torch import nn

from changecap.errors import DeviceError
from changecap.training.core.loop import gradient_scaler, mixed_precision
from changecap.training.core.optimizer import Optimizer

_TRIAL_STEPS = 8  # in float16 the first few may overflow, while the scale settles


class TrainingDevice(NamedTuple):
    kind: str  # cpu or cuda
    reason: str  # the card's name, or why there is none
    card_unused: bool = False  # the computer has an NVIDIA card, and it was not ruled out


def take_trial_steps(device: torch.device) -> None:
    """Convolution, attention and both optimizers. Raises RuntimeError unless the weights learn."""
    convolutions = nn.Sequential(nn.Conv2d(16, 16, 3), nn.BatchNorm2d(16))
    attention = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    net = nn.ModuleList([convolutions, attention]).to(device)
    optimizer, scaler = Optimizer([(net, 0.01)], 0.0, muon=True), gradient_scaler(device)
    start = convolutions.get_parameter("0.weight").clone()
    for _ in range(_TRIAL_STEPS):
        with mixed_precision(device):
            tokens = convolutions(torch.randn(2, 16, 8, 8, device=device)).flatten(2).mT
            loss = (attention(tokens).float() - 1).square().mean()
        optimizer.descend(loss, 1.0, scaler)
    if torch.equal(convolutions.get_parameter("0.weight"), start):
        raise RuntimeError("its gradients are not numbers")


def _why_not_cuda() -> str:
    if not torch.version.cuda:
        return f"torch {torch.__version__} was built without CUDA"
    if not torch.cuda.is_available():
        return f"torch {torch.__version__} finds no driver for CUDA {torch.version.cuda}"
    try:
        take_trial_steps(torch.device("cuda"))
    except RuntimeError as error:
        first_line = str(error).strip().partition("\n")[0]
        return f"a trial step with torch {torch.__version__} failed: {first_line}"
    return ""


def training_device(asked: str) -> TrainingDevice:
    """Only `auto` falls back to the CPU. Training has no WebGPU, so any GPU means CUDA."""
    if asked == "cpu":
        return TrainingDevice("cpu", "as asked")
    reason = _why_not_cuda()
    if not reason:
        return TrainingDevice("cuda", torch.cuda.get_device_name())
    if asked != "auto":
        raise DeviceError(
            f"Training cannot use a GPU: {reason}. It needs an NVIDIA card and a build of torch "
            "that suits it. Install one, or set --device to the CPU."
        )
    if shutil.which("nvidia-smi"):
        return TrainingDevice("cpu", reason, card_unused=True)
    return TrainingDevice("cpu", "no NVIDIA driver was found")
