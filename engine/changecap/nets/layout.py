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
_CLASS_AREAS = (0.1, 1.0, 4.0, 16.0, 64.0)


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


def summary_of_transitions(transitions: Tensor) -> Tensor:
    """One vector a tile, from `Changes.transitions`: how much of what, in what form, and where."""
    shares, counts = transitions[:, :-2], transitions[:, -2:].sum((2, 3))
    lost, gained = shares.flatten(2).chunk(2, 1)
    areas = shares.sum((2, 3))
    total = 0.5 * areas.sum(1, keepdim=True) + 0.05
    # A cell seldom holds two changes, so this is near the area of each pair of classes.
    pairs = (lost / (lost.sum(1, keepdim=True) + 1e-3)) @ gained.transpose(1, 2)
    spread = shares / (areas[..., None, None] + 0.02)
    strips = 16 * F.avg_pool2d(spread, 4)
    quarters = 4 * F.avg_pool2d(strips, 2)
    inner = -F.max_pool2d(-shares, 3, 1, 1)  # a road has none, and a car park has much
    parts = [
        (counts[..., None] > counts.new_tensor(_COUNTS)).to(shares.dtype),
        (areas[..., None] / areas.new_tensor(_CLASS_AREAS)).clamp(max=1),
        2 * areas / total,
        2 * pairs.flatten(1) / total,
        (4 * pairs).clamp(max=1),
        quarters,
        quarters.sum(2) ** 2,
        quarters.sum(3) ** 2,
        strips[:, :, 1:3, 1:3].sum((2, 3)) ** 2,
        (spread * shares).sum((2, 3)),
        (3 * inner.sum((2, 3)) / (areas + 0.02)).clamp(max=1),
    ]
    return torch.cat([part.flatten(1) for part in parts], 1)


class LayoutEmbedding(nn.Module):
    """Of the transitions where the model has land-cover classes, and else of the head's hint."""

    def __init__(self, width: int, classes: int = 0) -> None:
        super().__init__()
        self.summary = summary_of_transitions if classes else summary_of_hint
        size = self.summary(torch.zeros(1, max(4, 2 * classes + 2), 16, 16)).shape[1]
        self.layers = nn.Sequential(nn.Linear(size, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, hint: Tensor) -> Tensor:
        return self.layers(self.summary(hint))[:, None]
