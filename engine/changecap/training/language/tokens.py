"""Batches of captions, and the loss on their words."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from changecap.arrays import Image
from changecap.inference.vocabulary import END, PAD, START, Vocabulary


def stacked(images: Sequence[Image], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(images)).to(device)


def caption_tokens(
    captions: Sequence[Sequence[str]],
    vocabulary: Vocabulary,
    max_tokens: int,
    rng: Generator,
    per_image: int = 5,
) -> Tensor:
    """(images, per_image, words) ids from START to END. Missing sentences are all padding."""
    tokens = np.full((len(captions), per_image, max_tokens + 1), PAD)
    for row, sentences in enumerate(captions):
        for column, index in enumerate(sorted(rng.permutation(len(sentences))[:per_image])):
            ids = [START, *vocabulary.encode(sentences[index]), END][: max_tokens + 1]
            tokens[row, column, : len(ids)] = ids
    # Few distinct lengths keep oneDNN from compiling new kernels at every step.
    longest = int((tokens != PAD).sum(-1).max())
    return torch.from_numpy(tokens[..., : 1 + 4 * -(-max(longest - 1, 1) // 4)])


def word_loss(logits: Tensor, tokens: Tensor, smoothing: float = 0.0) -> Tensor:
    """Mean cross-entropy of the next word. `logits` were computed from `tokens[..., :-1]`."""
    targets = tokens[..., 1:].flatten()
    total = F.cross_entropy(
        logits.flatten(0, -2).float(),
        targets,
        ignore_index=PAD,
        label_smoothing=smoothing,
        reduction="sum",
    )
    return total / (targets != PAD).sum().clamp(min=1)
