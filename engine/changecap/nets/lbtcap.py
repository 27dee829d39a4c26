"""LBTCap, assembled from a config."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from changecap.arrays import TILE
from changecap.nets.bilateral import BilateralAttention, ChangeEncoder
from changecap.nets.change_head import ChangeHead, HeadOutput
from changecap.nets.gated_decoder import GatedDecoder
from changecap.nets.layout import LayoutEmbedding
from changecap.nets.outline_head import OutlineHead
from changecap.nets.resnet import TruncatedResNet
from changecap.nets.sifter import Sifter


@dataclass(frozen=True)
class LBTCapConfig:
    """The defaults are the paper's. `last_stage`, `attention` and `kv_heads` are its ablations."""

    depth: int = 101
    last_stage: int = 3
    attention: str = "bilateral"
    width: int = 512
    heads: int = 8
    kv_heads: int = 4
    decoder_hidden: int = 2048
    dropout: float = 0.5
    token_pooling: int = 1
    change_head: bool = False
    max_tokens: int = 42
    ground_map: bool = False  # the head also maps change that is no building
    layout: bool = False  # the decoder is told the count, area and place of the head's buildings
    outlines: bool = False  # the head maps at half resolution, with each date's buildings
    classes: int = 0  # of land cover, which the head then maps and the decoder is told of

    def __post_init__(self) -> None:
        allowed = {
            "depth": (18, 50, 101),
            "last_stage": (3, 4),
            "attention": ("bilateral", "differential"),
            "token_pooling": (1, 2, 4),
        }
        for name, values in allowed.items():
            if getattr(self, name) not in values:
                raise ValueError(f"{name} must be one of {values}")
        if self.width % (2 * self.heads) or self.heads % self.kv_heads:
            raise ValueError("kv_heads must divide heads, and twice heads must divide width")
        if self.classes and not self.can_map_cover:
            raise ValueError("land cover needs change_head, outlines, layout and token_pooling 2")

    @property
    def can_map_cover(self) -> bool:
        return self.change_head and self.outlines and self.layout and self.token_pooling == 2


PRESETS = {
    "paper": LBTCapConfig(),
    "compact": LBTCapConfig(
        depth=18,
        width=192,
        heads=4,
        kv_heads=2,
        decoder_hidden=512,
        dropout=0.1,
        token_pooling=2,
        change_head=True,
        max_tokens=28,
        ground_map=True,
        layout=True,
        outlines=True,
    ),
}


class LBTCap(nn.Module):
    def __init__(self, config: LBTCapConfig, words: int) -> None:
        super().__init__()
        self.config = config
        self.backbone = TruncatedResNet(config.depth, config.last_stage)
        channels = self.backbone.channels
        self.head: ChangeHead | OutlineHead | None = None
        if config.change_head and config.outlines:
            self.head = OutlineHead(channels, config.classes)
        elif config.change_head:
            self.head = ChangeHead(channels, config.ground_map, config.layout)
        self.sifter: Sifter | None = None  # added on export, when the detector is finished
        self.layout = None
        if self.head and config.layout:
            self.layout = LayoutEmbedding(config.width, config.classes)
        sides = [TILE // 2 ** (n + 2) // config.token_pooling for n in range(1, len(channels))]
        attention = BilateralAttention(
            config.width, config.heads, config.kv_heads, config.attention == "differential"
        )
        self.encoder = ChangeEncoder(
            list(zip(channels[1:], sides, strict=True)),
            attention,
            config.width,
            config.dropout,
            self.head.hint_channels if self.head else 0,
        )
        self.told = None
        if config.classes:
            self.told = nn.Conv2d(2 * config.classes + 2, config.width, 1)
        self.decoder = GatedDecoder(
            words,
            sides,
            config.width,
            config.heads,
            config.decoder_hidden,
            config.max_tokens,
            config.dropout,
        )

    def maps(self, pixels: Tensor, stages: Sequence[Tensor]) -> HeadOutput | None:
        """The head's output. `pixels` holds the before images, then the after images."""
        if isinstance(self.head, OutlineHead):
            scaled = self.backbone.scaling(pixels)
            return self.head.outline(scaled, stages, self.head.screen(stages))
        return self.head(stages) if self.head else None

    def features(self, stages: Sequence[Tensor], maps: HeadOutput | None) -> list[Tensor]:
        """The before scales, the after scales and, with a head, its hint.

        `encode` takes them, and after them the transitions where there are classes.
        """
        pooling = self.config.token_pooling
        scales = [F.avg_pool2d(stage, pooling) if pooling > 1 else stage for stage in stages[1:]]
        dates = [scale.chunk(2) for scale in scales]
        features = [pair[0] for pair in dates] + [pair[1] for pair in dates]
        if maps is None:
            return features
        side = self.decoder.sides[0]
        hint = maps.hint if side == TILE // 16 else F.interpolate(maps.hint, (side, side))
        return [*features, hint]

    def detect(self, before: Tensor, after: Tensor) -> tuple[list[Tensor], HeadOutput | None]:
        """From 8-bit RGB to the features and the head's output."""
        pixels = torch.cat([before, after])
        stages = self.backbone(pixels)
        maps = self.maps(pixels, stages)
        return self.features(stages, maps), maps

    def _parts(
        self, features: Sequence[Tensor]
    ) -> tuple[Sequence[Tensor], Sequence[Tensor], Tensor | None]:
        scales = len(self.decoder.sides)
        hint = features[2 * scales] if self.head is not None else None
        return features[:scales], features[scales : 2 * scales], hint

    def swapped(self, features: Sequence[Tensor]) -> list[Tensor]:
        """The features that `detect` would give with the dates exchanged."""
        before, after, hint = self._parts(features)
        if self.config.classes:
            lost, gained, counts = features[-1].split(self.config.classes, 1)
            return [*after, *before, features[-2], torch.cat([gained, lost, counts.flip(1)], 1)]
        hints = [] if hint is None else [torch.cat([hint[:, :-2], hint[:, -2:].flip(1)], 1)]
        return [*after, *before, *hints]

    def encode(self, features: Sequence[Tensor]) -> list[Tensor]:
        """The decoder's memory."""
        encoded = self.encoder(*self._parts(features))
        if self.told:
            # The root, because a shed fills little of its cell and is spoken of as much as a field.
            cells = (features[-1] + 1e-4).sqrt()
            for scale, side in enumerate(self.decoder.sides):
                told = self.told(4 * F.avg_pool2d(cells, self.decoder.sides[0] // side))
                encoded[scale] = encoded[scale] + told.flatten(2).transpose(1, 2)
        memory = self.decoder.memory(encoded)
        return memory if self.layout is None else [*memory, self.layout(features[-1])]

    def captioner(self) -> nn.Module:
        """Everything after the backbone and the head."""
        return nn.ModuleList(filter(None, [self.encoder, self.told, self.layout, self.decoder]))

    def after_map(self, features: Sequence[Tensor]) -> Tensor:
        _, after, hint = self._parts(features)
        return self.encoder.after_map(after, hint)
