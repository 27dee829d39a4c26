"""The stages in which LBTCap learns from pixels."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from changecap.inference.vocabulary import Vocabulary
from changecap.nets.lbtcap import LBTCap
from changecap.training.change.sampler import RobustSampler, Sample, paper_sample, quarter
from changecap.training.core.loop import Plateau, Stage
from changecap.training.data.pairs import Pair
from changecap.training.language.tokens import caption_tokens, head_losses, stacked, word_loss


def _losses(
    net: LBTCap, samples: Sequence[Sample], vocabulary: Vocabulary, rng: Generator
) -> dict[str, Tensor]:
    device = next(net.parameters()).device
    features, verdict = net.detect(
        stacked([sample.before for sample in samples], device),
        stacked([sample.after for sample in samples], device),
    )
    losses = {} if verdict is None else head_losses(verdict, samples)
    captioned = [index for index, sample in enumerate(samples) if sample.sentences]
    if captioned:
        sentences = [samples[index].sentences for index in captioned]
        tokens = caption_tokens(sentences, vocabulary, net.config.max_tokens, rng, 4).to(device)
        rows = torch.tensor(captioned, device=device)
        logits, _ = net.decoder(tokens[..., :-1], net.encode([part[rows] for part in features]))
        losses["words"] = word_loss(logits, tokens)
    return losses


def crop_stage(net: LBTCap, sampler: RobustSampler, steps: int, batch: int, rate: float) -> Stage:
    """Backbone and head on quarter tiles. A roof needs little context, and a step costs a fifth."""
    head, device = net.head, next(net.parameters()).device
    assert head is not None  # nosec B101

    def losses(rng: Generator) -> dict[str, Tensor]:
        crops = (quarter(sampler.draw(rng), rng) for _ in itertools.count())
        telling = (crop for crop in crops if crop.changed is not None or rng.random() < 0.3)
        samples = list(itertools.islice(telling, batch))
        dates = [sample.before for sample in samples] + [sample.after for sample in samples]
        return head_losses(head(net.backbone(stacked(dates, device))), samples)

    return Stage("crops", steps, [(net.backbone, 0.8 * rate), (head, 2 * rate)], losses, muon=False)


def joint_stage(
    net: LBTCap, sampler: RobustSampler, vocabulary: Vocabulary, steps: int, batch: int, rate: float
) -> Stage:
    """Backbone, head and captioner together. The decoder hears only of changed pairs."""
    assert net.head is not None  # nosec B101
    rates: list[tuple[nn.Module, float]] = [
        (net.backbone, 0.4 * rate),
        (net.head, rate),
        (net.captioner(), 0.8 * rate),
    ]

    def losses(rng: Generator) -> dict[str, Tensor]:
        return _losses(net, [sampler.draw(rng) for _ in range(batch)], vocabulary, rng)

    return Stage("joint", steps, rates, losses, muon=False)


def paper_stage(
    net: LBTCap,
    pairs: Sequence[Pair],
    vocabulary: Vocabulary,
    steps: int,
    batch: int,
    rate: float,
    validate: Callable[[], float],
) -> Stage:
    """Section 4.3: Adam on the words' cross-entropy alone."""

    def losses(rng: Generator) -> dict[str, Tensor]:
        chosen = rng.choice(np.arange(len(pairs)), batch, replace=len(pairs) < batch)
        return _losses(net, [paper_sample(pairs[index], rng) for index in chosen], vocabulary, rng)

    plateau = Plateau(validate, math.ceil(len(pairs) / batch))
    return Stage(
        "joint", steps, [(net, rate)], losses, weight_decay=0.0, muon=False, plateau=plateau
    )
