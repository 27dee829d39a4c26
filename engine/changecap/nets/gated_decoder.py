"""LBTCap's cross-gated caption decoder (equations 4 to 10)."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from changecap.nets.bilateral import feed_forward, join_heads, split_heads


class GatedDecoder(nn.Module):
    """One layer. Cross-attention weights are shared by the scales; gates are not.

    Tokens are (tiles, sentences, words): the sentences or beams of a tile share its `memory`.
    A last entry after the scales' keys and values, where there is one, is added to every word.
    """

    def __init__(
        self,
        words: int,
        sides: Sequence[int],
        width: int,
        heads: int,
        hidden: int,
        max_tokens: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.sides, self.width, self.heads = list(sides), width, heads
        self.cache_shape = (2, heads, width // heads)
        self.embedding = nn.Embedding(words, width)
        self.positions = nn.Embedding(max_tokens, width)
        nn.init.normal_(self.embedding.weight, std=0.3)
        nn.init.normal_(self.positions.weight, std=0.15)
        self.self_qkv = nn.Linear(width, 3 * width)
        self.self_output = nn.Linear(width, width)
        self.self_norm = nn.LayerNorm(width)
        self.cross_query = nn.Linear(width, width)
        self.cross_key = nn.Linear(width, width)
        self.cross_value = nn.Linear(width, width)
        self.cross_output = nn.Linear(width, width)
        self.gates = nn.ModuleList(nn.Linear(2 * width, width) for _ in sides)
        self.fusion = nn.Linear((len(sides) + 1) * width, width)
        self.fusion_norm = nn.LayerNorm(width)
        self.feed_forward = feed_forward(width, hidden, dropout)
        self.output_norm = nn.LayerNorm(width)
        self.word_scores = nn.Linear(width, words)
        self.dropout = nn.Dropout(dropout)

    def memory(self, encoded: Sequence[Tensor]) -> list[Tensor]:
        """Cross-attention keys (transposed) and values of each scale, computed once a tile."""
        memory = []
        for tokens in encoded:
            memory.append(split_heads(self.cross_key(tokens), self.heads).transpose(2, 3))
            memory.append(split_heads(self.cross_value(tokens), self.heads))
        return memory

    def forward(self, tokens: Tensor, memory: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Next-word logits and the attention map at every position, by teacher forcing."""
        words = self.embedding(tokens.flatten(0, 1)) + self.positions.weight[: tokens.shape[-1]]
        words = self.dropout(words)
        attended = F.scaled_dot_product_attention(*self._qkv(words), is_causal=True)
        logits, attention = self._read_image(words, attended, memory)
        return logits.reshape(*tokens.shape, -1), attention.reshape(*tokens.shape, -1)

    def step(
        self, tokens: Tensor, position: Tensor, cache: Tensor, memory: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """One word for (tiles, beams). `cache` is (tiles * beams, 2, heads, position, size)."""
        words = self.embedding(tokens.reshape(-1, 1)) + self.positions(position)
        query, key, value = self._qkv(words)
        cache = torch.cat([cache, torch.stack([key, value], 1).to(cache.dtype)], 3)
        attended = F.scaled_dot_product_attention(query, cache[:, 0], cache[:, 1])
        logits, attention = self._read_image(words, attended, memory)
        return logits, cache, attention

    def _qkv(self, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        parts = self.self_qkv(words).split(self.width, -1)
        query, key, value = (split_heads(part, self.heads) for part in parts)
        return query, key, value

    def _read_image(
        self, words: Tensor, attended: Tensor, memory: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        words = self.self_norm(words + self.dropout(self.self_output(join_heads(attended))))
        words = words.reshape(memory[0].shape[0], -1, self.width)
        for layout in memory[2 * len(self.sides) :]:
            words = words + layout
        query = split_heads(self.cross_query(words), self.heads) * self.cache_shape[2] ** -0.5
        gated, maps = [], []
        for scale, gate in enumerate(self.gates):
            weights = (query @ memory[2 * scale]).softmax(-1)
            seen = self.cross_output(join_heads(weights @ memory[2 * scale + 1]))
            gated.append(gate(torch.cat([words, seen], -1)).sigmoid() * seen)
            maps.append(self._on_finest_grid(weights.mean(1), self.sides[scale]))
        fused = self.fusion(torch.cat([*gated, words], -1))
        fused = self.fusion_norm(words + self.dropout(fused))
        fused = self.output_norm(fused + self.dropout(self.feed_forward(fused)))
        return self.word_scores(self.dropout(fused)), torch.stack(maps).mean(0)

    def _on_finest_grid(self, weights: Tensor, side: int) -> Tensor:
        factor = self.sides[0] // side
        if factor == 1:
            return weights
        cells = torch.arange(side * side, device=weights.device).view(side, side)
        parent = cells.repeat_interleave(factor, 0).repeat_interleave(factor, 1).flatten()
        return weights.index_select(-1, parent) / factor**2
