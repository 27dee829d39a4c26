"""LBTCap's change-aware encoder: bilateral attention (equations 1 to 3) at each scale."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LAMBDA_INIT = 0.2


def split_heads(tokens: Tensor, heads: int) -> Tensor:
    """(batch, tokens, heads * size) to (batch, heads, tokens, size)."""
    size = int(tokens.shape[-1]) // heads
    return tokens.reshape(tokens.shape[0], -1, heads, size).transpose(1, 2)


def join_heads(heads: Tensor) -> Tensor:
    return heads.transpose(1, 2).flatten(2)


class BilateralAttention(nn.Module):
    """Two attention maps, one a date and from shared weights, mixed over one joint value.

    `differential` is the paper's ablation: the first map minus lambda times the second.
    """

    def __init__(self, width: int, heads: int, kv_heads: int, differential: bool = False) -> None:
        super().__init__()
        self.heads, self.kv_heads, self.differential = heads, kv_heads, differential
        self.head_size = width // heads
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, kv_heads * self.head_size, bias=False)
        self.value = nn.Linear(2 * width, kv_heads * self.head_size, bias=False)
        self.output = nn.Linear(width, width, bias=False)
        self.lambda_vectors = nn.Parameter(0.1 * torch.randn(4, self.head_size))
        self.head_gain = nn.Parameter(torch.ones(self.head_size))

    def balance(self) -> Tensor:
        """The paper's lambda. It is never clamped."""
        q1, k1, q2, k2 = self.lambda_vectors.unbind()
        return (q1 * k1).sum().exp() - (q2 * k2).sum().exp() + LAMBDA_INIT

    def _grouped(self, tokens: Tensor) -> Tensor:
        return split_heads(tokens, self.kv_heads).repeat_interleave(self.heads // self.kv_heads, 1)

    def _query_and_key(self, date: Tensor) -> tuple[Tensor, Tensor]:
        return split_heads(self.query(date), self.heads), self._grouped(self.key(date))

    def received(self, date: Tensor) -> Tensor:
        """How much attention each token of one date draws: the map of the paper's figure 4."""
        query, key = self._query_and_key(date)
        return (query @ key.transpose(2, 3) * self.head_size**-0.5).softmax(-1).mean((1, 2))

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        value = self._grouped(self.value(torch.cat([before, after], -1)))
        # Equation 2 is linear in its two maps, so each can be one fused call.
        first = F.scaled_dot_product_attention(*self._query_and_key(before), value)
        second = F.scaled_dot_product_attention(*self._query_and_key(after), value)
        balance = self.balance()
        if self.differential:
            mixed = first - balance * second
        else:
            mixed = (1 - balance) * first + balance * second
        wide = mixed.float()  # squares overflow float16
        mixed = (wide * torch.rsqrt((wide * wide).mean(-1, keepdim=True) + 1e-5)).to(mixed.dtype)
        return self.output(join_heads(mixed * (self.head_gain * (1 - LAMBDA_INIT))))


class ScaleEmbedding(nn.Module):
    """Projects one scale's feature map to tokens with row and column position embeddings."""

    def __init__(self, channels: int, side: int, width: int) -> None:
        super().__init__()
        self.side = side
        self.projection = nn.Linear(channels, width)
        self.rows = nn.Parameter(_smooth_positions(side, width // 2))
        self.columns = nn.Parameter(_smooth_positions(side, width // 2))

    def forward(self, features: Tensor) -> Tensor:
        rows = self.rows[:, None].expand(-1, self.side, -1)
        columns = self.columns[None].expand(self.side, -1, -1)
        positions = torch.cat([rows, columns], -1).flatten(0, 1)
        return self.projection(features.flatten(2).transpose(1, 2)) + positions


def _smooth_positions(side: int, width: int) -> Tensor:
    # Neighbours start alike, so that "left" is learnt from few examples.
    place = torch.linspace(0, torch.pi, side)[:, None]
    return 0.5 * torch.cos(place * (0.5 + 2.5 * torch.rand(width)) + 6.28 * torch.rand(width))


def feed_forward(width: int, hidden: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, width)
    )


class ChangeEncoder(nn.Module):
    """One attention module and one feed-forward serve every scale."""

    def __init__(
        self,
        scales: Sequence[tuple[int, int]],
        attention: BilateralAttention,
        width: int,
        dropout: float,
        hint_channels: int = 0,
    ) -> None:
        super().__init__()
        self.embeddings = nn.ModuleList(ScaleEmbedding(*scale, width) for scale in scales)
        self.hint = nn.Linear(hint_channels, width) if hint_channels else None
        self.attention = attention
        self.attention_norm = nn.LayerNorm(width)
        self.feed_forward = feed_forward(width, 2 * width, dropout)
        self.output_norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def _embed(self, scale: int, features: Tensor, hint: Tensor | None) -> Tensor:
        tokens = self.embeddings[scale](features)
        if self.hint is None or hint is None:
            return tokens
        pooled = F.avg_pool2d(hint, int(hint.shape[-1]) // int(features.shape[-1]))
        return tokens + self.hint(pooled.flatten(2).transpose(1, 2))

    def after_map(self, after: Sequence[Tensor], hint: Tensor | None) -> Tensor:
        return self.attention.received(self._embed(0, after[0], hint))

    def forward(
        self, before: Sequence[Tensor], after: Sequence[Tensor], hint: Tensor | None
    ) -> list[Tensor]:
        encoded = []
        for scale, dates in enumerate(zip(before, after, strict=True)):
            old, new = (self._embed(scale, features, hint) for features in dates)
            tokens = self.attention_norm(new + self.dropout(self.attention(old, new)))
            encoded.append(self.output_norm(tokens + self.dropout(self.feed_forward(tokens))))
        return encoded
