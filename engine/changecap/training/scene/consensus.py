"""The consensus sentences of single images, beside the frozen backbone's cached views of them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from changecap.events import Listener, progress
from changecap.inference.vocabulary import Vocabulary
from changecap.nets.scene_captioner import SceneCaptioner
from changecap.training.core.loop import mixed_precision
from changecap.training.data.scenes import Scene
from changecap.training.language import consensus
from changecap.training.language.sentence_pool import Rarity, SentencePool
from changecap.training.language.stages import Example
from changecap.training.language.tokens import stacked
from changecap.training.scene.stages import SceneSampler

_CHUNK = 16
_CANDIDATES = 4000
_RIDGE = 1.0


@torch.no_grad()
def cached_views(
    net: SceneCaptioner, sampler: SceneSampler, report: Listener, views: int = 3
) -> Tensor:
    """(scenes, views, tokens, channels). The first view is the image as the engine sees it."""
    device, total, features = next(net.parameters()).device, len(sampler.scenes), []
    rng = np.random.default_rng(0)
    for start in range(0, total, _CHUNK):
        rows = range(start, min(start + _CHUNK, total))
        images = [
            sampler.view(row, rng).pixels if view else sampler.plain(row)
            for row in rows
            for view in range(views)
        ]
        with mixed_precision(device):
            tokens = net.eval().backbone(stacked(images, device))
        features.append(tokens.half().cpu().unflatten(0, (-1, views)))
        if start % (50 * _CHUNK) == 0:
            report(progress("features", start, total))
    return torch.cat(features)


def best_sentences(
    scenes: Sequence[Scene], descriptors: Tensor, vocabulary: Vocabulary, max_tokens: int
) -> list[list[str]]:
    """For each descriptor, best first. The first descriptors are those of the `scenes`."""
    references = [sorted(set(scene.sentences)) for scene in scenes]
    rarity = Rarity(references)
    written = (sentence for sentences in references for sentence in sentences)
    candidates = consensus.sayable(written, vocabulary, max_tokens)
    if not candidates:
        return [[] for _ in descriptors]
    candidates = consensus.shortlist(candidates, references, rarity, _CANDIDATES)
    # Half of RSICD repeats one sentence five times, which is one opinion and no consensus.
    weights = torch.tensor([float(len(sentences)) ** 2 for sentences in references])
    expected = consensus.expected_rewards(
        consensus.unit_spread(descriptors),
        references,
        weights / weights.mean(),
        SentencePool(candidates, rarity),
        _RIDGE,
    )
    ranked = expected.topk(min(3, len(candidates)), 1).indices.tolist()
    return [[candidates[column] for column in columns] for columns in ranked]


class SceneConsensus:
    def __init__(
        self,
        datasets: Sequence[Sequence[Scene]],
        sampler: SceneSampler,
        views: Tensor,
        vocabulary: Vocabulary,
    ) -> None:
        self.sampler, self.views = sampler, views
        pooled = views.mean((1, 2), dtype=torch.float32).split([len(one) for one in datasets])
        self._best: list[list[str]] = []
        shares = []
        for dataset, descriptors in zip(datasets, pooled, strict=True):
            scenes = sampler.scenes[len(self._best) :][: len(dataset)]
            self._best += best_sentences(scenes, descriptors, vocabulary, sampler.config.max_tokens)
            opinions = sum(len(set(scene.sentences)) for scene in scenes)
            shares += [opinions**0.5 / len(scenes)] * len(scenes)
        self._shares = np.array(shares) / sum(shares)

    def draw(self, rng: Generator) -> Example:
        row = int(rng.choice(len(self._shares), p=self._shares))
        tokens = self.views[row, int(rng.integers(self.views.shape[1]))]
        references = self.sampler.scenes[row].sentences
        return Example([tokens[None]], consensus.lesson(self._best[row], references, rng))
