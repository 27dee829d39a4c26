"""The truncated ResNet that reads each date."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import ResNetConfig, ResNetModel

_RUN = 64  # divides the number of pixels of every input
_BLOCKS = {18: (2, 2, 2, 2), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3)}
_TIMM_TO_TRANSFORMERS = (
    (r"^conv1\.", "embedder.embedder.convolution."),
    (r"^bn1\.", "embedder.embedder.normalization."),
    (r"^layer(\d)\.(\d+)\.", lambda m: f"encoder.stages.{int(m[1]) - 1}.layers.{m[2]}."),
    (r"\.conv(\d)\.", lambda m: f".layer.{int(m[1]) - 1}.convolution."),
    (r"\.bn(\d)\.", lambda m: f".layer.{int(m[1]) - 1}.normalization."),
    (r"\.downsample\.0\.", ".shortcut.convolution."),
    (r"\.downsample\.1\.", ".shortcut.normalization."),
)


class ImageNetScaling(nn.Module):
    """8-bit pixels (batch, height, width, channels) to standardised channels-first floats."""

    mean: Tensor
    gain: Tensor

    def __init__(self, repeats: int = 1) -> None:
        super().__init__()
        mean = torch.tensor([0.485, 0.456, 0.406] * repeats) * 255
        deviation = torch.tensor([0.229, 0.224, 0.225] * repeats) * 255
        self.register_buffer("mean", mean, persistent=False)
        self.register_buffer("gain", 1 / deviation, persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        # Many pixels at a time: ONNX Runtime broadcasts over an axis of three very slowly.
        rows = pixels.reshape(-1, _RUN * len(self.mean)).to(self.mean.dtype)
        rows = (rows - self.mean.repeat(_RUN)) * self.gain.repeat(_RUN)
        return rows.reshape(pixels.shape).permute(0, 3, 1, 2)


def timm_weights(model: str, renames: Sequence[tuple[str, Any]]) -> dict[str, Tensor]:
    """Downloads them. `renames` are substitutions that give each tensor transformers' name."""
    published = {}
    for name, tensor in load_file(hf_hub_download(model, "model.safetensors")).items():  # nosec B615
        for pattern, replacement in renames:
            name = re.sub(pattern, replacement, name)
        published[name] = tensor
    return published


def published_name(depth: int) -> str:
    return f"timm/resnet{depth}.a1_in1k"


class TruncatedResNet(nn.Module):
    """Returns the outputs of stages 1 to `last_stage`. The stem and stage 1 are frozen."""

    def __init__(self, depth: int, last_stage: int) -> None:
        super().__init__()
        self.depth = depth
        expansion = 1 if depth == 18 else 4
        self.channels = [64 * expansion * 2**stage for stage in range(last_stage)]
        self.scaling = ImageNetScaling()
        self.resnet = ResNetModel(
            ResNetConfig(
                hidden_sizes=self.channels,
                depths=list(_BLOCKS[depth][:last_stage]),
                layer_type="basic" if depth == 18 else "bottleneck",
            )
        )
        for module in self._frozen():
            module.requires_grad_(False)

    def _frozen(self) -> list[nn.Module]:
        return [self.resnet.embedder, self.resnet.encoder.stages[0]]

    def train(self, mode: bool = True) -> TruncatedResNet:
        super().train(mode)
        for module in self._frozen():
            module.eval()
        return self

    def load_imagenet(self) -> None:
        published = timm_weights(published_name(self.depth), _TIMM_TO_TRANSFORMERS)
        self.resnet.load_state_dict({name: published[name] for name in self.resnet.state_dict()})

    def forward(self, pixels: Tensor) -> list[Tensor]:
        features = self.resnet.embedder(self.scaling(pixels))
        outputs = []
        for stage in self.resnet.encoder.stages:
            features = stage(features)
            outputs.append(features)
        return outputs


class EdgeResNet(nn.Module):
    """ResNet-18 to stage 3 with `ReducedConvNext`'s interface and its stem for edges."""

    def __init__(self, edges: bool) -> None:
        super().__init__()
        trunk = TruncatedResNet(18, 3)
        self.resnet = trunk.resnet.requires_grad_(True)
        self.channels = trunk.channels[-1]
        self.scaling = ImageNetScaling(2 if edges else 1)
        self.resnet.embedder.embedder.convolution = nn.Conv2d(
            6 if edges else 3, 64, 7, 2, 3, bias=False
        )
        self.norm = nn.LayerNorm(self.channels)

    def late_layers(self) -> nn.Module:
        """All but the stem and stage 1."""
        return nn.ModuleList([*self.resnet.encoder.stages[1:], self.norm])

    def load_imagenet(self) -> None:
        """The edge channels start at zero."""
        trunk = TruncatedResNet(18, 3)
        trunk.load_imagenet()
        state, stem = trunk.resnet.state_dict(), "embedder.embedder.convolution.weight"
        widened = torch.zeros_like(self.resnet.state_dict()[stem])
        widened[:, :3] = state[stem]
        self.resnet.load_state_dict(state | {stem: widened})

    def forward(self, pixels: Tensor) -> Tensor:
        stem = self.resnet.embedder  # called whole, it would insist on three channels
        features = stem.pooler(stem.embedder(self.scaling(pixels)))
        for stage in self.resnet.encoder.stages:
            features = stage(features)
        return self.norm(features.flatten(2).transpose(1, 2))
