"""The stages in which the scene captioner learns from pixels, with or without a teacher."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from changecap.arrays import Image
from changecap.inference.vocabulary import PAD, Vocabulary
from changecap.nets.scene_captioner import GRID, SceneCaptioner, TokenCaptioner
from changecap.resultfile.cover_words import CLASSES
from changecap.training.augment.images import turn_image
from changecap.training.core.loop import Stage, planned_stage
from changecap.training.core.recipe import StagePlan
from changecap.training.language.tokens import caption_tokens, stacked, word_loss
from changecap.training.scene.sampler import SceneSampler, View

_COVER_WEIGHT = 10


class Teacher:
    """A captioner over fixed features, one row for each of the sampler's scenes."""

    def __init__(self, captioner: TokenCaptioner, features: Tensor) -> None:
        self.captioner, self.features = captioner, features
        sample = features[:: max(1, len(features) // 2000)].float()
        self._mean, self._deviation = sample.mean(0), sample.std(0, correction=0).mean(0) + 1e-3

    def targets(self, views: Sequence[View]) -> tuple[Tensor, Tensor]:
        """The whole image's feature, and the 7 x 7 features cropped and turned like each view."""
        tokens = self.features[[view.index for view in views]].float()
        tokens = (tokens - self._mean) / self._deviation
        whole = tokens[:, 0] if tokens.shape[1] > GRID * GRID else tokens.mean(1)
        grids = tokens[:, -GRID * GRID :].transpose(1, 2).unflatten(2, (GRID, GRID))
        centres = (np.arange(GRID, dtype=np.float32) + 0.5) / GRID
        places = []
        for view in views:
            left, top, width, height = view.box
            place = np.dstack(np.meshgrid(left + width * centres, top + height * centres))
            places.append(turn_image((2 * place - 1).astype(np.float32), view.turn))
        dense = F.grid_sample(
            grids, stacked(places, grids.device), padding_mode="border", align_corners=False
        )
        return whole, dense.flatten(2).transpose(1, 2)


class Probes(nn.Module):
    """Heads that train the backbone and are then thrown away."""

    def __init__(self, channels: int, teacher_channels: int, labels: int, words: int) -> None:
        super().__init__()
        self.dense = nn.Linear(channels, teacher_channels)
        self.whole = nn.Sequential(
            nn.Linear(channels, 512), nn.ReLU(), nn.Linear(512, teacher_channels)
        )
        self.word_scores = nn.Linear(channels, labels + words)
        self.cover = nn.Linear(channels, len(CLASSES))
        nn.init.constant_(self.cover.bias, -1.5)


def _cover_loss(logits: Tensor, covers: Sequence[Image]) -> Tensor:
    """Each token learns the root of each class's share, so that one house or pool counts."""
    maps = stacked(covers, logits.device)[:, None]
    present = maps == torch.arange(len(CLASSES), device=logits.device)[:, None, None]
    shares = F.adaptive_avg_pool2d(present.float(), GRID).flatten(2).transpose(1, 2)
    known = shares.sum(-1, keepdim=True)
    wanted = (shares / known.clamp(min=1e-6)).sqrt().clamp(max=1)
    return F.binary_cross_entropy_with_logits(logits, wanted, known)


class SceneStages:
    def __init__(
        self,
        net: SceneCaptioner,
        probes: Probes,
        sampler: SceneSampler,
        vocabulary: Vocabulary,
        teacher: Teacher | None,
        frozen_stem: bool = False,
    ) -> None:
        self.net, self.probes, self.sampler = net, probes, sampler
        self._backbone = net.backbone.late_layers() if frozen_stem else net.backbone
        net.backbone.requires_grad_(False)
        self._backbone.requires_grad_(True)
        self.vocabulary, self.teacher = vocabulary, teacher
        self.device = next(net.parameters()).device
        # Muon repays its cost only on a backbone that has much to learn.
        convnext = net.config.backbone == "convnext"
        self._from_scratch = convnext and not net.config.convnext_weights
        self._reduced = convnext and net.config.reduction > 1
        counts = torch.zeros(len(sampler.scenes), len(vocabulary))
        for row, scene in enumerate(sampler.scenes):
            for sentence in scene.sentences:
                counts[row, vocabulary.encode(sentence)] += 1
        rarity = (len(counts) / (counts > 0).sum(0).clamp(min=1)).log()
        self._keywords = F.normalize(counts * rarity, p=1, dim=1)

    def _look(self, views: Sequence[View]) -> tuple[Tensor, dict[str, Tensor]]:
        sampler = self.sampler
        tokens = self.net.backbone(stacked([view.pixels for view in views], self.device))
        pooled = tokens.mean(1)
        scores = self.probes.word_scores(F.dropout(pooled, 0.1)).float()
        classes = len(sampler.labels)
        keywords = self._keywords[[view.index for view in views]].to(self.device)
        losses = {"keywords": 0.5 * F.cross_entropy(scores[:, classes:], keywords)}
        names = [sampler.scenes[view.index].label for view in views]
        if any(names):
            labels = [sampler.labels.index(name) if name else -100 for name in names]
            losses["class"] = 0.5 * F.cross_entropy(
                scores[:, :classes], torch.tensor(labels, device=self.device), label_smoothing=0.1
            )
        if mapped := {row: view.cover for row, view in enumerate(views) if view.cover is not None}:
            guessed = self.probes.cover(tokens[list(mapped)]).float()
            share = len(mapped) / len(views)
            losses["cover"] = _COVER_WEIGHT * share * _cover_loss(guessed, list(mapped.values()))
        if self.teacher:
            whole, dense = (target.to(self.device) for target in self.teacher.targets(views))
            losses["whole"] = 3 * F.mse_loss(self.probes.whole(pooled).float(), whole)
            losses["dense"] = 3 * F.mse_loss(self.probes.dense(tokens).float(), dense)
        return tokens, losses

    def vision_stage(self, plan: StagePlan) -> Stage:
        """The backbone alone, which is cheap."""
        rates = [
            (self._backbone, plan.rate * (1 if self._from_scratch else plan.backbone_share)),
            (self.probes, plan.rate),
        ]
        return planned_stage(
            plan,
            rates,
            lambda rng, views: self._look(views)[1],
            muon=self._from_scratch or self._reduced,
            draw=partial(self.sampler.views, plan.batch),
        )

    def joint_stage(self, plan: StagePlan) -> Stage:
        def losses(rng: Generator, views: Sequence[View]) -> dict[str, Tensor]:
            image_tokens, losses = self._look(views)
            sentences = [view.sentences for view in views]
            limit = self.net.config.max_tokens
            tokens = caption_tokens(sentences, self.vocabulary, limit, rng, 2).to(self.device)
            logits, _ = self.net.decoder(tokens[..., :-1], self.net.encode([image_tokens]))
            losses["words"] = 2 * word_loss(logits, tokens, 0.05)
            if self.teacher:
                losses["soft words"] = self._soft_words(self.teacher, views, tokens, logits)
            return losses

        rates: list[tuple[nn.Module, float]] = [
            (self._backbone, 0.4 * plan.rate),
            (self.probes, 0.4 * plan.rate),
            (self.net.captioner(), plan.rate),
        ]
        draw = partial(self.sampler.views, plan.batch)
        return planned_stage(plan, rates, losses, muon=self._from_scratch, draw=draw)

    def _soft_words(
        self, teacher: Teacher, views: Sequence[View], tokens: Tensor, logits: Tensor
    ) -> Tensor:
        with torch.no_grad():
            features = teacher.features[[view.index for view in views]].to(self.device).float()
            taught, _ = teacher.captioner.decoder(
                tokens[..., :-1], teacher.captioner.encode([features])
            )
        real = tokens[..., 1:] != PAD
        own, target = logits[real].float().log_softmax(-1), taught[real].float().softmax(-1)
        return 2 * F.kl_div(own, target, reduction="batchmean")


def language_stage(
    net: TokenCaptioner, sentences: Sequence[str], vocabulary: Vocabulary, plan: StagePlan
) -> Stage:
    """The decoder learns the captions' language before it sees an image."""
    device = next(net.parameters()).device

    def losses(rng: Generator) -> dict[str, Tensor]:
        chosen = [[sentences[index]] for index in rng.integers(len(sentences), size=plan.batch)]
        tokens = caption_tokens(chosen, vocabulary, net.config.max_tokens, rng, 1).to(device)
        return {"words": word_loss(net.decoder(tokens[..., :-1], [])[0], tokens)}

    return planned_stage(plan, [(net.decoder, plan.rate)], losses)
