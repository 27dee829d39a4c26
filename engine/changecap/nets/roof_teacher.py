"""A building mapper on frozen DINOv2 features. It is slow, but carries to unseen places."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import Dinov2Model

from changecap.nets.change_head import conv_block
from changecap.nets.resnet import ImageNetScaling

_LAYERS = (3, 6, 9)
_WIDTH, _PATCH = 384, 14
_TOKENS = 24  # along a tile's side, so about 5 m each


class DinoTokens(nn.Module):
    """Tiles of 8-bit pixels to maps of three layers' tokens."""

    def __init__(self) -> None:
        super().__init__()
        self.scaling = ImageNetScaling()
        self.dino = Dinov2Model.from_pretrained("facebook/dinov2-small")  # nosec B615
        del self.dino.encoder.layer[max(_LAYERS) :]

    @torch.no_grad()
    def forward(self, pixels: Tensor) -> Tensor:
        enlarged = F.interpolate(self.scaling(pixels), (_TOKENS * _PATCH,) * 2, mode="bilinear")
        layers = self.dino(enlarged, output_hidden_states=True).hidden_states
        tokens = torch.cat([F.layer_norm(layers[n][:, 1:], (_WIDTH,)) for n in _LAYERS], 2)
        return tokens.unflatten(1, (_TOKENS, _TOKENS)).permute(0, 3, 1, 2).bfloat16()


class RoofTeacher(nn.Module):
    """The tokens say what a roof is, and the pixels where it ends. Logits at half resolution."""

    def __init__(self) -> None:
        super().__init__()
        self.scaling = ImageNetScaling()
        self.tokens = nn.Sequential(
            nn.Dropout2d(0.2),
            conv_block(len(_LAYERS) * _WIDTH, 128, 1),
            conv_block(128, 128),
            nn.Conv2d(128, 4 * 32, 1),
            nn.PixelShuffle(2),
        )
        self.edges = nn.Sequential(
            nn.Conv2d(3, 32, 6, 4, 1, bias=False), nn.BatchNorm2d(32), nn.ReLU(), conv_block(32, 32)
        )
        self.logits = nn.Sequential(
            conv_block(32, 32), conv_block(32, 32), nn.Conv2d(32, 4, 3, 1, 1), nn.PixelShuffle(2)
        )

    def forward(self, pixels: Tensor, tokens: Tensor) -> Tensor:
        edges = self.edges(self.scaling(pixels))
        meaning = self.tokens(tokens.to(edges.dtype))
        return self.logits(edges + F.interpolate(meaning, edges.shape[-2:], mode="bilinear"))
