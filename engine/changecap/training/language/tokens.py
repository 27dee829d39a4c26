"""Batching of captions and the supervised losses."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from changecap.inference.vocabulary import END, PAD, START, Vocabulary
from changecap.nets.change_head import HeadOutput
from changecap.training.change.sampler import Sample
from changecap.training.data.pairs import Pixels


def stacked(images: Sequence[Pixels], device: torch.device) -> Tensor:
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
        for column, index in enumerate(rng.permutation(len(sentences))[:per_image]):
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


def _weighted_bce(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    losses = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    weights = weights.expand_as(losses)
    return (losses * weights).sum() / weights.sum().clamp(min=1)


def head_losses(verdict: HeadOutput, samples: Sequence[Sample]) -> dict[str, Tensor]:
    device = verdict.score.device

    def column(values: Sequence[float]) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=device)

    blank = np.zeros(samples[0].before.shape[:2], np.uint8)
    masks = stacked([blank if s.mask is None else s.mask for s in samples], device)[:, None].float()
    made = stacked([blank if s.made is None else s.made for s in samples], device)[:, None].float()
    known = column([s.mask is not None for s in samples]).view(-1, 1, 1, 1)
    # A made lot may hold buildings, or none.
    known = known * (1 - F.max_pool2d(made, 2))
    target = F.avg_pool2d(masks, 2)
    logits = F.interpolate(verdict.change.float(), scale_factor=2.0, mode="bilinear")
    probability = logits.sigmoid() * known
    dice = 1 - (2 * (probability * target).sum() + 50) / (probability.sum() + target.sum() + 50)

    direction = column([s.direction for s in samples]).view(-1, 1, 1, 1)
    signed = verdict.direction.float() * direction
    # Without a mask, the caption gives the direction of whatever the head outlines.
    unmasked = column([s.mask is None for s in samples]).view(-1, 1, 1, 1)
    outlined = F.avg_pool2d((verdict.change > 0).float(), 2)
    on_buildings = (F.avg_pool2d(masks, 8) + 2 * unmasked * outlined) * direction.abs()
    # Soft targets, because a few percent of the tile labels are wrong.
    changed = column([0.98 if s.changed else 0.01 for s in samples])
    labelled = column([s.changed is not None for s in samples])
    losses = {
        "mask": 3 * _weighted_bce(logits, target, known) + dice,
        "direction": 0.3 * _weighted_bce(signed, torch.ones_like(signed), on_buildings),
        "tile": 0.7 * _weighted_bce(verdict.score.float(), changed, labelled),
    }
    if verdict.ground is not None:
        altered = (2 * F.avg_pool2d(torch.maximum(masks, made), 16)).clamp(max=1)
        # Beside the buildings of a real changed pair, nobody knows what else changed.
        complete = column([s.changed is False or s.made is not None for s in samples])
        weights = torch.maximum(complete.view(-1, 1, 1, 1), (altered > 0.9).float())
        losses["ground"] = 3 * _weighted_bce(verdict.ground.float(), altered, weights)
    return losses
