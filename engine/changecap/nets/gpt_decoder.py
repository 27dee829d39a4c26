"""GPT-2 with cross-attention and a vocabulary of whole words, as a caption decoder."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

from changecap.inference.vocabulary import END, START
from changecap.nets.bilateral import join_heads, split_heads


class GptDecoder(nn.Module):
    """Has `GatedDecoder`'s interface.

    It walks GPT-2's blocks itself, so that a tile's beams share one memory and the cache is a
    plain tensor that ONNX can carry. A test holds it equal to transformers' own forward pass.
    """

    def __init__(
        self,
        words: int,
        width: int,
        heads: int,
        layers: int,
        hidden: int,
        max_tokens: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.width, self.heads = width, heads
        self.cache_shape = (2 * layers, heads, width // heads)
        self.gpt: Any = GPT2LMHeadModel(
            GPT2Config(
                vocab_size=words,
                n_positions=max_tokens,
                n_embd=width,
                n_layer=layers,
                n_head=heads,
                n_inner=hidden,
                activation_function="gelu_pytorch_tanh",
                resid_pdrop=dropout,
                embd_pdrop=dropout,
                attn_pdrop=0.0,
                add_cross_attention=True,
                tie_word_embeddings=False,
                bos_token_id=START,
                eos_token_id=END,
            )
        )

    @torch.no_grad()
    def load_published(self, name: str, words: Sequence[str]) -> None:
        """A word starts as the mean of its GPT-2 pieces. Cross-attention has no public weights."""
        published = GPT2LMHeadModel.from_pretrained(name).transformer  # nosec B615
        tokenizer = AutoTokenizer.from_pretrained(name)  # nosec B615
        self.gpt.transformer.h.load_state_dict(published.h.state_dict(), strict=False)
        self.gpt.transformer.ln_f.load_state_dict(published.ln_f.state_dict())
        positions = self.gpt.transformer.wpe.weight
        positions.copy_(published.wpe.weight[: len(positions)])
        pieces = published.wte.weight
        table = torch.stack([pieces[tokenizer.encode(" " + word)].mean(0) for word in words])
        self.gpt.transformer.wte.weight.copy_(table)
        # Centring changes no probability, and keeps the scores small enough for bfloat16.
        self.gpt.lm_head.weight.copy_(table - table.mean(0))

    def memory(self, encoded: Tensor) -> list[Tensor]:
        memory = []
        for block in self.gpt.transformer.h:
            key, value = block.crossattention.c_attn(encoded).split(self.width, -1)
            memory += [split_heads(key, self.heads).transpose(2, 3), split_heads(value, self.heads)]
        return memory

    def forward(self, tokens: Tensor, memory: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """With no memory it is a language model, and the attention map is empty."""
        positions = torch.arange(tokens.shape[-1], device=tokens.device)
        logits, _, attention = self._run(tokens.flatten(0, 1), positions, None, memory)
        maps = attention.reshape(*tokens.shape, -1) if memory else attention
        return logits.reshape(*tokens.shape, -1), maps

    def step(
        self, tokens: Tensor, position: Tensor, cache: Tensor, memory: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor, Tensor]:
        logits, grown, attention = self._run(tokens.reshape(-1, 1), position, cache, memory)
        return logits.reshape(*tokens.shape, -1), torch.stack(grown, 1), attention

    def _run(
        self, tokens: Tensor, positions: Tensor, cache: Tensor | None, memory: Sequence[Tensor]
    ) -> tuple[Tensor, list[Tensor], Tensor]:
        gpt = self.gpt.transformer
        words = gpt.drop(gpt.wte(tokens) + gpt.wpe(positions))
        grown, attention = [], torch.zeros(0)
        for layer, block in enumerate(gpt.h):
            parts = block.attn.c_attn(block.ln_1(words)).split(self.width, -1)
            query, key, value = (split_heads(part, self.heads) for part in parts)
            if cache is not None:
                key = torch.cat([cache[:, 2 * layer].to(key.dtype), key], 2)
                value = torch.cat([cache[:, 2 * layer + 1].to(key.dtype), value], 2)
                grown += [key, value]
            seen = F.scaled_dot_product_attention(query, key, value, is_causal=cache is None)
            words = words + block.attn.resid_dropout(block.attn.c_proj(join_heads(seen)))
            if memory:
                cross = block.crossattention
                query = cross.q_attn(block.ln_cross_attn(words))
                query = split_heads(query.reshape(memory[0].shape[0], -1, self.width), self.heads)
                weights = (query * self.cache_shape[2] ** -0.5 @ memory[2 * layer]).softmax(-1)
                seen = cross.c_proj(join_heads(weights @ memory[2 * layer + 1]))
                words = words + cross.resid_dropout(seen).reshape(words.shape)
                attention = weights.mean(1)
            words = words + block.mlp(block.ln_2(words))
        return self.gpt.lm_head(gpt.ln_f(words)), grown, attention
