"""Maps one date's land cover. Which of it is a building is left to the building decoder."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from changecap.nets.change_head import conv_block, doubled

DEEP, MIDDLE, FINE = 96, 48, 24


class CoverFeatures(NamedTuple):
    middle: Tensor  # at an eighth of the tile's side
    fine: Tensor  # at a quarter
    ground: Tensor  # logits at a half, of every class but the first, which is `building`


class CoverDecoder(nn.Module):
    def __init__(self, channels: Sequence[int], classes: int) -> None:
        super().__init__()
        self.deep = nn.Sequential(conv_block(channels[2], DEEP, 1), conv_block(DEEP, DEEP))
        # Only its banks tell a pond from a smooth dark field, so this looks further.
        self.around = nn.Sequential(nn.AvgPool2d(2), conv_block(DEEP, DEEP), conv_block(DEEP, DEEP))
        self.to_middle = conv_block(DEEP, MIDDLE, 1)
        self.middle_input = conv_block(channels[1], MIDDLE, 1)
        self.middle = conv_block(MIDDLE, MIDDLE)
        self.to_fine = conv_block(MIDDLE, FINE, 1)
        self.fine_input = conv_block(channels[0], FINE, 1)
        self.colours = nn.Sequential(
            nn.Conv2d(3, FINE, 4, 4, bias=False), nn.BatchNorm2d(FINE), nn.ReLU()
        )
        self.fine = conv_block(FINE, FINE)
        self.coarse_logits = nn.Conv2d(MIDDLE, classes - 1, 1)
        self.logits = nn.Sequential(nn.Conv2d(FINE, 4 * (classes - 1), 1), nn.PixelShuffle(2))

    def forward(self, pixels: Tensor, stages: Sequence[Tensor]) -> CoverFeatures:
        deep = self.deep(stages[2])
        deep = self.to_middle(deep + doubled(self.around(deep)))
        middle = self.middle(self.middle_input(stages[1]) + doubled(deep))
        detail = self.fine_input(stages[0]) + self.colours(pixels)
        fine = self.fine(detail + doubled(self.to_fine(middle)))
        coarse = F.interpolate(self.coarse_logits(middle), None, 4.0, "bilinear")
        return CoverFeatures(middle, fine, self.logits(fine) + coarse)


def with_buildings(buildings: Tensor, ground: Tensor) -> Tensor:
    """Logits of all classes, in which a building is exactly as likely as `buildings` says."""
    # Not log_softmax, which ONNX Runtime computes very slowly along so short an axis.
    ground = ground - ground.amax(1, keepdim=True)
    return torch.cat([buildings, ground - ground.exp().sum(1, keepdim=True).log()], 1)
