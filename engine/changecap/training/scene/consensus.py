"""The consensus sentences of single images, beside the frozen backbone's cached views of them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from changecap.inference.vocabulary import Vocabulary
from changecap.training.data.scenes import Scene
from changecap.training.language import consensus
from changecap.training.language.sentence_pool import Rarity, SentencePool
from changecap.training.language.stages import Example
from changecap.training.scene.cached_views import CachedViews
from changecap.training.scene.sampler import SceneSampler

_CANDIDATES = 4000
_RIDGE = 1.0
_WRITTEN_OPINIONS = 3  # what a sentence written from a map is worth, in sharing out the batches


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
    """A sentence written from a map is taught as it is: there is no other to agree with."""

    def __init__(
        self,
        datasets: Sequence[Sequence[Scene]],
        sampler: SceneSampler,
        views: CachedViews,
        vocabulary: Vocabulary,
    ) -> None:
        self.sampler, self.views = sampler, views
        self._best: list[list[str]] = []
        shares = []
        for dataset in datasets:
            rows = range(len(self._best), len(self._best) + len(dataset))
            scenes = [sampler.scenes[row] for row in rows]
            if scenes[0].cover is None:
                pooled = torch.stack([views.mean_of(row) for row in rows])
                self._best += best_sentences(scenes, pooled, vocabulary, sampler.config.max_tokens)
                opinions = sum(len(set(scene.sentences)) for scene in scenes)
            else:
                self._best += [[] for _ in rows]
                opinions = _WRITTEN_OPINIONS * len(scenes)
            shares += [opinions**0.5 / len(scenes)] * len(scenes)
        self._shares = np.array(shares) / sum(shares)

    def draw(self, rng: Generator) -> Example:
        row = int(rng.choice(len(self._shares), p=self._shares))
        tokens, sentences = self.views.draw(row, rng)
        if best := self._best[row]:
            sentences = consensus.lesson(best, sentences, rng)
        return Example([tokens[None]], sentences)
