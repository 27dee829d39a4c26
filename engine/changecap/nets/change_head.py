"""The head of format 1 models: where buildings changed, which way, and whether the tile did."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from changecap.nets.layout import PLAN_CHANNELS, plan_of

_DEEP, _MIDDLE, _FINE = 96, 48, 24
HINT_CHANNELS = _DEEP + 2


class HeadOutput(NamedTuple):
    change: Tensor  # logits of changed buildings, at a half or a quarter of the tile's side
    direction: Tensor  # logits: positive where the building is on the after date
    score: Tensor  # one logit a tile
    hint: Tensor  # features for the captioner, at a sixteenth
    coarse: Tensor | None = None  # logits at a sixteenth: change of any kind
    ground: Tensor | None = None  # the same at an eighth; with `cover`, at a half
    buildings: Tensor | None = None  # logits at a half, a channel for each date
    cover: Tensor | None = None  # logits at a half: the before images', then the after images'


def conv_block(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


def doubled(features: Tensor) -> Tensor:
    return F.interpolate(features, scale_factor=2.0, mode="nearest")


def unordered(features: Tensor) -> Tensor:
    """Both dates' features in a form that is the same whichever came first."""
    before, after = features.chunk(2)
    return torch.cat([before + after, (before - after).abs()], 1)


class GroundMap(nn.Module):
    """Roads, car parks and rebuilt lots have no footprint, but must still raise the score."""

    def __init__(self) -> None:
        super().__init__()
        self.logits = nn.Conv2d(_DEEP, 1, 3, padding=1)
        self.weight = nn.Parameter(torch.zeros(1))

    def forward(self, deep: Tensor) -> tuple[Tensor, Tensor]:
        """The map, and what it adds to the tile's score."""
        logits = self.logits(deep) - 3
        return logits, 4 * self.weight * F.avg_pool2d(logits.sigmoid(), 2, 1).amax((1, 2, 3))


class ChangeHead(nn.Module):
    """Swapping the dates keeps `change` and `score` and negates `direction`, by construction.

    Nearly all training change is construction. A head that knew which date came first would
    learn that, and be blind to removal.
    """

    def __init__(self, channels: Sequence[int], ground: bool = False, plan: bool = False) -> None:
        super().__init__()
        self.plan, self.hint_channels = plan, HINT_CHANNELS + (PLAN_CHANNELS if plan else 0)
        self.ground = GroundMap() if ground else None
        widths = (_FINE, _MIDDLE, _DEEP)
        self.compare = nn.ModuleList(
            conv_block(2 * inputs, width, 1)
            for inputs, width in zip(channels, widths, strict=False)
        )
        self.deep = nn.Sequential(conv_block(_DEEP, _DEEP), conv_block(_DEEP, _DEEP))
        self.to_middle = conv_block(_DEEP, _MIDDLE, 1)
        self.middle = nn.Sequential(conv_block(_MIDDLE, _MIDDLE), conv_block(_MIDDLE, _MIDDLE))
        self.to_fine = conv_block(_MIDDLE, _FINE, 1)
        self.fine = conv_block(_FINE, _FINE)
        self.change = nn.Conv2d(_FINE, 1, 3, padding=1)
        self.built_deep = conv_block(channels[2], 16, 1)
        self.built_middle = conv_block(channels[1], 16, 1)
        self.built = nn.Conv2d(16, 1, 3, padding=1, bias=False)
        self.evidence = conv_block(_DEEP, 64, 1)
        self.score = nn.Sequential(nn.Linear(2 * 64 + 1, 64), nn.ReLU(), nn.Linear(64, 1))
        self.change.bias = nn.Parameter(torch.full((1,), -3.0))

    def forward(self, stages: Sequence[Tensor]) -> HeadOutput:
        """Each stage holds the before images of the batch, then the after images."""
        compared = [self.compare[index](unordered(stages[index])) for index in range(3)]
        deep = compared[2] + self.deep(compared[2])
        middle = self.middle(compared[1] + doubled(self.to_middle(deep)))
        change = self.change(self.fine(compared[0] + doubled(self.to_fine(middle))))

        built = self.built(self.built_middle(stages[1]) + doubled(self.built_deep(stages[2])))
        built_before, built_after = built.chunk(2)
        direction = built_after - built_before

        evidence = self.evidence(deep)
        probability = F.avg_pool2d(change.sigmoid(), 2)
        pooled = [evidence.mean((2, 3)), evidence.amax((2, 3)), 4 * probability.amax((2, 3))]
        score = self.score(torch.cat(pooled, 1))[:, 0]
        ground = None
        if self.ground is not None:
            ground, raised = self.ground(deep)
            score = score + raised

        appeared = probability * direction.sigmoid()
        kinds = F.avg_pool2d(torch.cat([appeared, probability - appeared], 1), 2).detach()
        plan = [plan_of(change.detach()).to(deep.dtype)] if self.plan else []
        return HeadOutput(change, direction, score, torch.cat([deep, *plan, 8 * kinds], 1), ground)
