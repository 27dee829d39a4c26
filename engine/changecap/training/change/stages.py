"""The stages in which LBTCap learns from pixels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from changecap.imagery.grid import TILE
from changecap.inference.vocabulary import Vocabulary
from changecap.nets.lbtcap import LBTCap
from changecap.training.change.losses import head_losses
from changecap.training.change.sampler import Sampler, paper_sample
from changecap.training.change.samples import Sample
from changecap.training.core.loop import Plateau, Stage, planned_stage
from changecap.training.core.recipe import StagePlan
from changecap.training.data.pairs import Pair
from changecap.training.language.tokens import caption_tokens, stacked, word_loss


def _losses(
    net: LBTCap, samples: Sequence[Sample], vocabulary: Vocabulary | None, rng: Generator
) -> dict[str, Tensor]:
    """Without a vocabulary, those of the head alone."""
    device = next(net.parameters()).device
    pixels = stacked([s.before for s in samples] + [s.after for s in samples], device)
    stages = net.backbone(pixels)
    maps = net.maps(pixels, stages)
    losses = {} if maps is None else head_losses(maps, samples)
    captioned = [index for index, sample in enumerate(samples) if sample.sentences]
    if vocabulary and captioned:
        sentences = [samples[index].sentences for index in captioned]
        tokens = caption_tokens(sentences, vocabulary, net.config.max_tokens, rng, 4).to(device)
        rows = torch.tensor(captioned, device=device)
        memory = net.encode([part[rows] for part in net.features(stages, maps)])
        losses["words"] = word_loss(net.decoder(tokens[..., :-1], memory)[0], tokens)
    return losses


def detector_stage(net: LBTCap, sampler: Sampler, vocabulary: Vocabulary, plan: StagePlan) -> Stage:
    """Backbone and head. On whole tiles, the `joint` method trains the captioner with them.

    Not with land cover: that captioner is told finished shapes, so it learns in the word stages.
    """
    joint = plan.method == "joint" and not net.config.classes
    rates: list[tuple[nn.Module, float]] = [(net.backbone, plan.backbone_share * plan.rate)]
    if net.head:
        rates.append((net.head, plan.rate))
    if joint:
        rates.append((net.captioner(), 0.8 * plan.rate))
    side, halved = (TILE, 0.0) if joint else (plan.side, plan.halved)
    draw = sampler.mixed(plan.mix, side, halved, plan.restyled)

    def samples(rng: Generator) -> list[Sample]:
        return [draw(rng) for _ in range(plan.batch)]

    def losses(rng: Generator, batch: Sequence[Sample]) -> dict[str, Tensor]:
        return _losses(net, batch, vocabulary if joint else None, rng)

    return planned_stage(plan, rates, losses, draw=samples)


def paper_stage(
    net: LBTCap,
    pairs: Sequence[Pair],
    vocabulary: Vocabulary,
    plan: StagePlan,
    validate: Callable[[], float],
) -> Stage:
    """Section 4.3: Adam on the words' cross-entropy alone."""

    def samples(rng: Generator) -> list[Sample]:
        chosen = rng.choice(np.arange(len(pairs)), plan.batch, replace=len(pairs) < plan.batch)
        return [paper_sample(pairs[index], rng) for index in chosen]

    def losses(rng: Generator, batch: Sequence[Sample]) -> dict[str, Tensor]:
        return _losses(net, batch, vocabulary, rng)

    plateau = Plateau(validate, math.ceil(len(pairs) / plan.batch))
    rates = [(net, plan.rate)]
    return Stage(
        plan.name, plan.steps, rates, losses, 0.0, muon=False, plateau=plateau, draw=samples
    )
