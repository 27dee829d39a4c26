"""A building mapper on frozen DINOv2 features. It is slow, but carries to unseen places."""

from __future__ import annotations

from torch import Tensor, nn
from torch.nn import functional as F

from changecap.nets.change_head import conv_block
from changecap.nets.dino import DinoTokens
from changecap.nets.resnet import ImageNetScaling

TOKENS = 24  # along a tile's side, so about 5 m each


class RoofTeacher(nn.Module):
    """The tokens say what a roof is, and the pixels where it ends. Logits at half resolution."""

    def __init__(self) -> None:
        super().__init__()
        self.scaling = ImageNetScaling()
        self.tokens = nn.Sequential(
            nn.Dropout2d(0.2),
            conv_block(DinoTokens.channels, 128, 1),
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
