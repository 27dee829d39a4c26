"""The edge-fused scene captioner, assembled from a config."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from changecap.inference.edges import DETECTORS
from changecap.nets.bilateral import feed_forward, join_heads, split_heads
from changecap.nets.convnext import SHRINKINGS, ReducedConvNext
from changecap.nets.gpt_decoder import GptDecoder
from changecap.nets.resnet import EdgeResNet

GRID = 7


@dataclass(frozen=True)
class SceneConfig:
    """The defaults are the paper's best setting, on ConvNeXt-Tiny."""

    backbone: str = "convnext"  # or resnet18, which takes none of the next five
    stage_widths: Sequence[int] = (96, 192, 384, 768)
    stage_depths: Sequence[int] = (3, 3, 9, 3)
    reduction: int = 2
    shrinking: str = "interpolation"  # how the public weights are cut down to it
    activation: str = "gelu"
    edges: str = "laplacian"
    width: int = 768
    hidden: int = 3072
    encoder_layers: int = 6
    encoder_heads: int = 16
    decoder_layers: int = 6
    decoder_heads: int = 12
    dropout: float = 0.1
    max_tokens: int = 36
    convnext_weights: str = "timm/convnext_tiny.fb_in1k"
    gpt_weights: str = "distilbert/distilgpt2"

    def __post_init__(self) -> None:
        if not 1 <= self.reduction <= 5:
            raise ValueError("reduction must be from 1 to 5")
        if self.backbone not in ("convnext", "resnet18"):
            raise ValueError("backbone must be convnext or resnet18")
        if self.shrinking not in SHRINKINGS:
            raise ValueError(f"shrinking must be one of {SHRINKINGS}")
        if self.edges not in DETECTORS:
            raise ValueError(f"edges must be one of {DETECTORS}")

    @property
    def side(self) -> int:
        """The input size that ends in 7 x 7 tokens."""
        stages = 3 if self.backbone == "resnet18" else len(self.stage_widths)
        return int(GRID * 2 ** (stages + 1))


PRESETS = {
    "paper": SceneConfig(),
    "compact": SceneConfig(
        backbone="resnet18",
        stage_widths=(96, 192, 384),  # with backbone=convnext: ConvNeXt-Tiny to stage 3
        stage_depths=(3, 3, 9),
        shrinking="importance",
        width=192,
        hidden=512,
        encoder_layers=1,
        encoder_heads=4,
        decoder_layers=2,
        decoder_heads=4,
        max_tokens=24,
        gpt_weights="",
    ),
}


class _EncoderLayer(nn.Module):
    # torch's own layer fixes the batch size when it is traced for ONNX.
    def __init__(self, config: SceneConfig) -> None:
        super().__init__()
        self.width, self.heads = config.width, config.encoder_heads
        self.attention_norm = nn.LayerNorm(config.width)
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.output = nn.Linear(config.width, config.width)
        self.feed_forward_norm = nn.LayerNorm(config.width)
        self.feed_forward = feed_forward(config.width, config.hidden, 0.0)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, tokens: Tensor) -> Tensor:
        parts = self.qkv(self.attention_norm(tokens)).split(self.width, -1)
        query, key, value = (split_heads(part, self.heads) for part in parts)
        attended = join_heads(F.scaled_dot_product_attention(query, key, value))
        tokens = tokens + self.dropout(self.output(attended))
        return tokens + self.dropout(self.feed_forward(self.feed_forward_norm(tokens)))


class TokenEncoder(nn.Module):
    def __init__(self, config: SceneConfig, channels: int, tokens: int) -> None:
        super().__init__()
        self.projection = nn.Linear(channels, config.width)
        self.positions = nn.Parameter(0.02 * torch.randn(tokens, config.width))
        self.layers = nn.Sequential(*(_EncoderLayer(config) for _ in range(config.encoder_layers)))
        self.norm = nn.LayerNorm(config.width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.norm(self.layers(self.projection(tokens) + self.positions))


class TokenCaptioner(nn.Module):
    """The transformer encoder and the decoder, over anybody's image tokens."""

    def __init__(self, config: SceneConfig, words: int, channels: int, tokens: int) -> None:
        super().__init__()
        self.config = config
        self.encoder = TokenEncoder(config, channels, tokens)
        self.decoder = GptDecoder(
            words,
            config.width,
            config.decoder_heads,
            config.decoder_layers,
            config.hidden,
            config.max_tokens,
            config.dropout,
        )

    def encode(self, features: Sequence[Tensor]) -> list[Tensor]:
        return self.decoder.memory(self.encoder(features[0]))

    def captioner(self) -> nn.Module:
        """Everything after the backbone."""
        return nn.ModuleList([self.encoder, self.decoder])


class SceneCaptioner(TokenCaptioner):
    def __init__(self, config: SceneConfig, words: int) -> None:
        edges, shape = config.edges != "none", (config.stage_widths, config.stage_depths)
        backbone = (
            EdgeResNet(edges)
            if config.backbone == "resnet18"
            else ReducedConvNext(*shape, config.reduction, edges, config.activation)
        )
        super().__init__(config, words, backbone.channels, GRID * GRID)
        self.backbone = backbone

    def load_published(self, words: Sequence[str]) -> None:
        if isinstance(self.backbone, EdgeResNet):
            self.backbone.load_imagenet()
        elif self.config.convnext_weights:
            self.backbone.load_published(self.config.convnext_weights, self.config.shrinking)
        if self.config.gpt_weights:
            self.decoder.load_published(self.config.gpt_weights, words)
