"""The head that outlines buildings: on each date, and those that changed between the dates.

It has two parts. `screen` is all that a quiet tile pays for; `outline` runs on candidates.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from changecap.nets import cover_decoder
from changecap.nets.change_head import GroundMap, HeadOutput, conv_block, doubled, unordered
from changecap.nets.layout import PLAN_CHANNELS, plan_of

DEEP, _MIDDLE, _FINE = 96, 48, 32
_RARE = -3.0  # most pixels are no building, so the maps start there


class Screening(NamedTuple):
    deep: Tensor  # both dates' features, at a sixteenth of the tile's side
    coarse: Tensor  # logits at a sixteenth: change of any kind
    score: Tensor  # one logit a tile


def _half_resolution_map(channels: int) -> nn.Sequential:
    """Four logits for each quarter-resolution cell: sharp gaps at little cost."""
    return nn.Sequential(nn.Conv2d(channels, 4, 3, padding=1), nn.PixelShuffle(2))


class BuildingDecoder(nn.Module):
    """One date's buildings. Its features also tell the change decoder what a roof is."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.deep = nn.Sequential(conv_block(channels[2], 64, 1), conv_block(64, 64))
        self.to_middle = conv_block(64, _MIDDLE, 1)
        self.middle_input = conv_block(channels[1], _MIDDLE, 1)
        self.middle = conv_block(_MIDDLE, _MIDDLE)
        self.to_fine = conv_block(_MIDDLE, _FINE, 1)
        self.fine_input = conv_block(channels[0], _FINE, 1)
        # The frozen stem's pooling forgets where in its cell an edge lies; the pixels know.
        self.edges = nn.Sequential(
            nn.Conv2d(3, _FINE, 6, 4, 1, bias=False), nn.BatchNorm2d(_FINE), nn.ReLU()
        )
        self.fine = conv_block(_FINE, _FINE)
        self.logits = _half_resolution_map(_FINE)

    def forward(self, pixels: Tensor, stages: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Features at an eighth and a quarter, and logits at a half."""
        deep = doubled(self.to_middle(self.deep(stages[2])))
        middle = self.middle(self.middle_input(stages[1]) + deep)
        detail = self.fine_input(stages[0]) + self.edges(pixels)
        fine = self.fine(detail + doubled(self.to_fine(middle)))
        return middle, fine, self.logits(fine) + _RARE / 2


class StyleDistance(nn.Module):
    """How unlike the training imagery each image is: Mahalanobis, on the mean of stage 1."""

    mean: Tensor
    whitening: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("whitening", torch.zeros(channels, channels))

    def fit(self, means: Tensor) -> None:
        spread = means.T.cov(correction=0)
        variances, axes = torch.linalg.eigh(spread)
        self.mean.copy_(means.mean(0))
        self.whitening.copy_(
            axes / (variances.clamp(min=0) + 1e-3 * variances.mean() + 1e-6).sqrt()
        )

    def forward(self, stage: Tensor) -> Tensor:
        whitened = (stage.mean((2, 3)) - self.mean) @ self.whitening
        return whitened.float().square().mean(1).sqrt()


def _silent(layer: nn.Conv2d) -> nn.Conv2d:
    """A new branch starts at zero, so that a parent's maps stay as they were."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class CoverBranch(nn.Module):
    """Each date's land cover, and what it tells the change decoder."""

    def __init__(self, channels: Sequence[int], classes: int) -> None:
        super().__init__()
        self.decoder = cover_decoder.CoverDecoder(channels, classes)
        self.compare_middle = _silent(nn.Conv2d(2 * cover_decoder.MIDDLE, _MIDDLE, 1))
        self.compare_fine = conv_block(2 * cover_decoder.FINE, 16, 1)
        self.from_middle = conv_block(_MIDDLE, 16, 1)
        self.from_fine = conv_block(_FINE, 16, 1)
        self.ground_edges = nn.Sequential(
            conv_block(16, 16), _silent(nn.Conv2d(16, 4, 3, padding=1)), nn.PixelShuffle(2)
        )

    def sharpened(self, ground: Tensor, middle: Tensor, fine: Tensor, cover: Tensor) -> Tensor:
        """Changed ground at a half of the tile's side, from that at an eighth."""
        detail = self.compare_fine(unordered(cover)) + self.from_fine(fine)
        edges = self.ground_edges(detail + doubled(self.from_middle(middle)))
        return F.interpolate(ground, None, 4.0, "bilinear") + edges


class OutlineHead(nn.Module):
    """Swapping the dates keeps the change maps and the score, and negates the direction.

    Layers that `ChangeHead` also has bear the same names, so that they can start from its weights.
    """

    def __init__(self, channels: Sequence[int], classes: int = 0) -> None:
        super().__init__()
        self.hint_channels = DEEP if classes else DEEP + PLAN_CHANNELS + 2
        self.cover = CoverBranch(channels, classes) if classes else None
        self.style = StyleDistance(channels[0])
        self.buildings = BuildingDecoder(channels)
        self.compare = nn.ModuleList(
            conv_block(2 * inputs, width, 1)
            for inputs, width in zip(channels, (_FINE, _MIDDLE, DEEP), strict=False)
        )
        self.deep = nn.Sequential(conv_block(DEEP, DEEP), conv_block(DEEP, DEEP))
        self.ground = GroundMap()
        self.evidence = conv_block(DEEP, 64, 1)
        self.score = nn.Sequential(nn.Linear(2 * 64 + 1, 64), nn.ReLU(), nn.Linear(64, 1))
        self.to_middle = conv_block(DEEP, _MIDDLE, 1)
        self.compare_middle_roofs = conv_block(2 * _MIDDLE, _MIDDLE, 1)
        self.middle = nn.Sequential(conv_block(_MIDDLE, _MIDDLE), conv_block(_MIDDLE, _MIDDLE))
        self.to_edges = conv_block(_MIDDLE, _FINE, 1)
        self.compare_fine_roofs = conv_block(2 * _FINE, _FINE, 1)
        self.edges = nn.Sequential(conv_block(_FINE, _FINE), conv_block(_FINE, _FINE))
        self.change_logits = _half_resolution_map(_FINE)
        self.ground_detail = nn.Sequential(conv_block(_MIDDLE, 24), nn.Conv2d(24, 1, 3, padding=1))

    def screen(self, stages: Sequence[Tensor]) -> Screening:
        """Each stage holds the before images of the batch, then the after images."""
        compared = self.compare[2](unordered(stages[2]))
        deep = compared + self.deep(compared)
        coarse, raised = self.ground(deep)
        evidence = self.evidence(deep)
        pooled = [evidence.mean((2, 3)), evidence.amax((2, 3)), 4 * coarse.sigmoid().amax((2, 3))]
        return Screening(deep, coarse, self.score(torch.cat(pooled, 1))[:, 0] + raised)

    def outline(self, pixels: Tensor, stages: Sequence[Tensor], screening: Screening) -> HeadOutput:
        """`pixels` are standardised, and ordered like the stages."""
        deep, coarse, score = screening
        middle_roofs, fine_roofs, buildings = self.buildings(pixels, stages)
        compared = (
            self.compare[1](unordered(stages[1]))
            + self.compare_middle_roofs(unordered(middle_roofs))
            + doubled(self.to_middle(deep))
        )
        if self.cover:
            land = self.cover.decoder(pixels, stages)
            compared = compared + self.cover.compare_middle(unordered(land.middle))
        middle = self.middle(compared)
        fine = self.edges(
            self.compare[0](unordered(stages[0]))
            + self.compare_fine_roofs(unordered(fine_roofs))
            + doubled(self.to_edges(middle))
        )
        change = self.change_logits(fine) + _RARE
        ground = self.ground_detail(middle) + F.interpolate(coarse, None, 2.0, "bilinear")
        before, after = buildings.chunk(2)
        direction, dates = after - before, torch.cat([before, after], 1)
        if self.cover:
            ground = self.cover.sharpened(ground, middle, fine, land.fine)
            cover = cover_decoder.with_buildings(buildings, land.ground)
            return HeadOutput(change, direction, score, deep, coarse, ground, dates, cover)

        probability = change.sigmoid()
        appeared = probability * direction.sigmoid()
        kinds = F.avg_pool2d(torch.cat([appeared, probability - appeared], 1), 8).detach()
        plan = plan_of(F.avg_pool2d(change.detach(), 2)).to(deep.dtype)
        hint = torch.cat([deep, plan, 8 * kinds], 1)
        return HeadOutput(change, direction, score, hint, coarse, ground, dates)
