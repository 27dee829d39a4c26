"""The sentences taught to a model with land cover: always ones that its own shapes bear out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from changecap.inference.cover_claims import Facts, clauses
from changecap.inference.vocabulary import UNKNOWN, Vocabulary
from changecap.resultfile.cover_words import BUILDING, POOL
from changecap.training.change.features import ChangeFeatures, Key
from changecap.training.data.pairs import Kind
from changecap.training.language.rewriting import reversed_in_time
from changecap.training.language.stages import Example
from changecap.training.language.transitions import write_sentence

_MADE_UP = 0.5  # of the written lessons
_SWAPPED = 0.15
_SURVEYED = 12_000


def _gaze(facts: Facts, sentence: str) -> Tensor:
    """For each word, the share of its attention that each cell should get."""
    rows = []
    for clause in clauses(sentence):
        cells = np.sqrt(facts.subject(sentence, clause).ravel().clip(0, 1))
        rows += [cells / (cells.sum() + 1e-6)] * len(clause)
    return torch.from_numpy(np.array(rows, np.float32))


class CoverLessons:
    """A captioned tile gets its `best` sentences, or else its own. The rest get written ones.

    Half of those are told made-up transitions, which the picture does not show. So the decoder
    learns to speak from the maps, and not from the look of a dataset.
    """

    def __init__(
        self,
        features: ChangeFeatures,
        vocabulary: Vocabulary,
        best: Mapping[Key, Sequence[str]] | None = None,
    ) -> None:
        self.features, self.vocabulary, self.best = features, vocabulary, best

    def _recast(self, transitions: Tensor, rng: Generator) -> Tensor:
        """The same shapes, between other classes. Buildings and pools have shapes of their own."""
        classes = self.features.classes
        free = [index for index, name in enumerate(classes) if name not in (BUILDING, POOL)]
        order = np.arange(len(classes))
        order[free] = rng.permutation(free)
        return transitions[:, [*order, *(order + len(classes)), -2, -1]]

    def _made_up(self, rng: Generator) -> Tensor:
        made = self.features.transitions(*self.features.pick(rng))
        if rng.random() < 0.5:
            made = self._recast(made, rng)
        if rng.random() < 0.25:
            other = self.features.transitions(*self.features.pick(rng))
            made = made + other * (made.sum(1, keepdim=True) == 0)
        return made

    def _said(self, key: Key, own: Sequence[str]) -> Sequence[str]:
        pair = self.features.cached[key[0]].pair
        if self.best is not None:
            return self.best.get(key, ())
        # The sentences for a mask of one land use speak of that use, which no map shows.
        return own if pair and pair.kind in (Kind.CHANGE, Kind.TILE_LABEL) else ()

    def _lesson(self, rng: Generator) -> tuple[Key, bool, Facts, list[str]]:
        key, swap = self.features.pick(rng), rng.random() < _SWAPPED
        said = self._said(key, self.features.sentences(*key))
        facts = self.features.facts(*key)
        if not said and rng.random() < _MADE_UP:
            facts = replace(facts, transitions=self._made_up(rng)[0].numpy())
        if swap:
            said = list(filter(None, map(reversed_in_time, said)))
            lost, gained, counts = np.split(facts.transitions, [len(facts.classes), -2])
            facts = replace(facts, transitions=np.concatenate([gained, lost, counts[::-1]]))
        true = [s for s in said if facts.bear_out(s) and UNKNOWN not in self.vocabulary.encode(s)]
        if true and self.best is not None:
            return key, swap, facts, [true[0], true[rng.integers(min(3, len(true)))]]
        written = (write_sentence(facts, rng) for _ in range(2))
        return key, swap, facts, true[:5] or [s for s in written if s and facts.bear_out(s)]

    def draw(self, rng: Generator) -> Example:
        key, swap, facts, sentences = self._lesson(rng)
        features = self.features.example(*key).features
        if swap:
            features = self.features.net.swapped(features)
        told = torch.from_numpy(np.ascontiguousarray(facts.transitions))[None]
        gaze = [_gaze(facts, sentence) for sentence in sentences]
        return Example([*features[:-1], told], sentences, self.features.rarity, word_cells=gaze)

    def sentences(self, lessons: int) -> Iterator[str]:
        """A sample of what is taught."""
        rng = np.random.default_rng(0)
        for _ in range(min(lessons, _SURVEYED)):
            yield from self._lesson(rng)[-1]
