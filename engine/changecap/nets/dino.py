"""Meta's DINOv2-small, on which the teachers are built. It is no part of any model that ships."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import Dinov2Model

from changecap.nets.resnet import ImageNetScaling

WIDTH, PATCH = 384, 14
_LAYERS = (3, 6, 9)


def load_dino() -> Dinov2Model:
    return Dinov2Model.from_pretrained("facebook/dinov2-small")  # nosec B615


class DinoTokens(nn.Module):
    """Tiles of 8-bit pixels to maps of three layers' tokens, `side` of them along a tile."""

    channels = len(_LAYERS) * WIDTH

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side
        self.scaling = ImageNetScaling()
        self.dino = load_dino()
        del self.dino.encoder.layer[max(_LAYERS) :]

    @torch.no_grad()
    def forward(self, pixels: Tensor) -> Tensor:
        enlarged = F.interpolate(self.scaling(pixels), (self.side * PATCH,) * 2, mode="bilinear")
        layers = self.dino(enlarged, output_hidden_states=True).hidden_states
        tokens = torch.cat([F.layer_norm(layers[n][:, 1:], (WIDTH,)) for n in _LAYERS], 2)
        return tokens.unflatten(1, (self.side, self.side)).permute(0, 3, 1, 2).bfloat16()
