"""How many buildings changed, how much area and where: what a caption's counts and places rest on.

A few thousand captions are too few for attention alone to learn to count, or to tell left from
right. The head's own mask already knows both.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

PLAN_CHANNELS = 2
_COUNTS = (0.5, 1.5, 2.5, 3.5, 4.5, 6.5, 9.5, 14.5)
_AREAS = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0)  # in cells, of the tile's 256


def plan_of(change: Tensor) -> Tensor:
    """From mask logits to cells of four times the side: separate buildings, and the share built."""
    built = (F.avg_pool2d(change, 3, 1, 1) > 0).to(change.dtype)  # smoothed, or specks would count
    padded = F.pad(built, (0, 1, 0, 1))
    right, below, across = padded[..., :-1, 1:], padded[..., 1:, :-1], padded[..., 1:, 1:]
    # Euler's formula, pixel by pixel: it sums to the number of separate shapes without holes.
    shapes = built * (1 - right - below + right * below * across)
    return torch.cat([16 * F.avg_pool2d(shapes, 4), F.avg_pool2d(built, 4)], 1)


def summary_of_hint(hint: Tensor) -> Tensor:
    """One vector a tile. The head's hint ends in the plan, what appeared and what went."""
    plan, kinds = hint[:, -2 - PLAN_CHANNELS : -2], hint[:, -2:]
    count, area = plan.sum((2, 3)).split(1, 1)
    share = plan[:, 1:] / (area[..., None, None] + 0.05)
    side = int(plan.shape[-1])
    sixteenths, quarters = (F.avg_pool2d(share, n) * n * n for n in (side // 4, side // 2))
    halves = torch.cat([quarters.sum(2), quarters.sum(3)], 1)
    strips = torch.cat([sixteenths.sum(2), sixteenths.sum(3)], 1)
    appeared, went = (kinds * share).sum((2, 3)).split(1, 1)
    parts = [
        (count > count.new_tensor(_COUNTS)).to(plan.dtype),
        (area / area.new_tensor(_AREAS)).clamp(max=1),
        *(2 * part.flatten(1) for part in (sixteenths, quarters, halves**2, strips)),
        went / (appeared + went + 0.05),
    ]
    return torch.cat(parts, 1)


class LayoutEmbedding(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        size = summary_of_hint(torch.zeros(1, 4, 4, 4)).shape[1]
        self.layers = nn.Sequential(nn.Linear(size, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, hint: Tensor) -> Tensor:
        return self.layers(summary_of_hint(hint))[:, None]
