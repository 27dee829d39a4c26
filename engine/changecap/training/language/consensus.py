"""Picks for each image the sentence that describers of images like it would most agree with.

Five references say one thing in five ways, so a decoder that imitates them spreads its belief thin,
and its likeliest sentence is the vaguest. Here every candidate is scored against every image's
references, and kernel regression smooths the scores over similar images. The decoder then learns
the winners. None of this runs outside training.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import torch
from numpy.random import Generator
from torch import Tensor

from changecap.inference.vocabulary import UNKNOWN, Vocabulary
from changecap.training.language.sentence_pool import Rarity, SentencePool

References = Sequence[Sequence[str]]
_LANDMARKS = 1000
_SHARPNESS = 0.6  # of the Gaussian kernel, on descriptors whose variances sum to about 1
_SHORTLIST_IMAGES = 900


def unit_spread(descriptors: Tensor) -> Tensor:
    centred = descriptors.float() - descriptors.float().mean(0)
    return centred / centred.square().sum(1).mean().sqrt().clamp(min=1e-6)


def sayable(sentences: Iterable[str], vocabulary: Vocabulary, max_tokens: int) -> list[str]:
    encoded = ((sentence, vocabulary.encode(sentence)) for sentence in sorted(set(sentences)))
    return [text for text, ids in encoded if 0 < len(ids) < max_tokens and UNKNOWN not in ids]


def shortlist(
    sentences: Sequence[str], references: References, rarity: Rarity, count: int
) -> list[str]:
    """The sentences that suit many images well, not counting the one each was written for."""
    if len(sentences) <= count:
        return list(sentences)
    sample = references[:: max(1, len(references) // _SHORTLIST_IMAGES)]
    scores = SentencePool(sentences, rarity)(sample)
    best = scores.topk(min(16, len(sample)), 0).values[len(sample) > 1 :]
    merit = best.mean(0) + 3 * scores.mean(0)
    return [sentences[index] for index in merit.topk(count).indices.tolist()]


def expected_rewards(
    descriptors: Tensor, references: References, weights: Tensor, pool: SentencePool, ridge: float
) -> Tensor:
    """(images, candidates). Only the first images need have `references` and `weights`."""
    known = len(references)
    order = torch.randperm(known, generator=torch.Generator().manual_seed(0))
    landmarks = descriptors[order[:_LANDMARKS]]

    def kernel(rows: Tensor) -> Tensor:
        return (-_SHARPNESS * torch.cdist(rows, landmarks) ** 2).exp().double()

    similar, shares = kernel(descriptors), (weights / weights.sum()).double()
    similar -= shares @ similar[:known]
    weighted = similar[:known].T * weights.double()
    penalty = ridge * kernel(landmarks) + 1e-4 * torch.eye(len(landmarks))
    solved = torch.linalg.solve(weighted @ similar[:known] + penalty, weighted)
    rewards = pool(references)
    return similar.float() @ (solved.float() @ rewards) + shares.float() @ rewards


def lesson(ranked: Sequence[str], references: Sequence[str], rng: Generator) -> tuple[str, ...]:
    """The winner, and beside it a runner-up or a reference, which keeps the other words alive."""
    others = ranked[:3] if rng.random() < 0.6 else references
    return (*ranked[:1], *([others[int(rng.integers(len(others)))]] if others else []))
