"""Judges the first look: a small head that maps possible change from half-scale features."""

from __future__ import annotations

from collections.abc import Sequence

from torch import Tensor, nn

from changecap.nets.change_head import conv_block, doubled, unordered
from changecap.nets.outline_head import DEEP

_WIDTH = 48
_RARE = -3.0


class Sifter(nn.Module):
    """At half scale a shed or a pool is lost on the screening, but not on the early stages."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.fine = nn.Sequential(conv_block(2 * channels[0], 24, 1), nn.Conv2d(24, _WIDTH, 2, 2))
        self.middle = conv_block(2 * channels[1], _WIDTH, 1)
        self.deep = conv_block(DEEP, _WIDTH, 1)
        self.logits = nn.Sequential(conv_block(_WIDTH, 32), nn.Conv2d(32, 1, 3, padding=1))

    def forward(self, fine: Tensor, middle: Tensor, deep: Tensor) -> Tensor:
        """From stages 1 and 2 and the screening's features, to logits on the grid of stage 2."""
        early = self.fine(unordered(fine)) + self.middle(unordered(middle))
        return self.logits(early + doubled(self.deep(deep))).squeeze(1) + _RARE
