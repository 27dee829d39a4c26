"""Scores thousands of candidate sentences against thousands of images, by sparse products."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_CHUNK = 48
# BLEU-4 is a product over the whole corpus. Near a captioner's usual precisions it is this sum.
_USUAL_PRECISIONS = (0.7, 0.45, 0.27, 0.16)
_USUAL_LENGTH = 11
_BLEU_WEIGHT = 0.6
_Term = tuple[tuple[str, ...], int]


Grams = Counter[tuple[str, ...]]


def grams_of(sentence: str) -> list[Grams]:
    words = sentence.split()
    return [Counter(zip(*(words[i:] for i in range(n)), strict=False)) for n in range(1, 5)]


class Rarity:
    """How few of a corpus's images each n-gram is said of.

    pycocoevalcap, which reports the scores, takes this from its batch and so cannot score a few.
    """

    def __init__(self, corpus: Iterable[Sequence[str]]) -> None:
        self._frequency: Grams = Counter()
        self._images = 0
        for sentences in corpus:
            self._images += 1
            self._frequency.update({g for s in sentences for order in grams_of(s) for g in order})

    def weighted(self, grams: Grams) -> tuple[dict[tuple[str, ...], float], float]:
        vector = {
            gram: count * math.log(self._images / max(1, self._frequency[gram]))
            for gram, count in grams.items()
        }
        return vector, math.hypot(*vector.values()) or 1.0


class SentencePool:
    """An n-gram's second occurrence is a term of its own, which makes clipped counts a product."""

    def __init__(self, sentences: Sequence[str], rarity: Rarity) -> None:
        self._rarity = rarity
        self._columns: dict[_Term, int] = {}
        self._lengths = _lengths(sentences)
        brevity = (0.6 * (1 - _USUAL_LENGTH / self._lengths)).clamp(max=0).exp().tolist()
        columns: list[int] = []
        starts, cider, bleu = [], [], []
        for row, sentence in enumerate(sentences):
            starts.append(len(columns))
            length = len(sentence.split())
            for term, weight, count in self._terms(sentence):
                order = len(term[0]) - 1
                columns.append(self._columns.setdefault(term, len(self._columns)))
                cider.append(weight / count)
                bleu.append(brevity[row] / (4 * (length - order) * _USUAL_PRECISIONS[order]))
        self._bags = torch.tensor(columns), torch.tensor(starts)
        self._cider, self._bleu = torch.tensor(cider), torch.tensor(bleu)

    def _terms(self, sentence: str) -> Iterator[tuple[_Term, float, int]]:
        for grams in grams_of(sentence):
            vector, norm = self._rarity.weighted(grams)
            for gram, count in grams.items():
                for occurrence in range(count):
                    yield (gram, occurrence), vector[gram] / norm, count

    def _times(self, weights: Tensor, table: Tensor) -> Tensor:
        columns, starts = self._bags
        return F.embedding_bag(columns, table, starts, mode="sum", per_sample_weights=weights)

    def _scores(self, images: Sequence[Sequence[str]]) -> Tensor:
        owners = [image for image, references in enumerate(images) for _ in references]
        sentences = [sentence for references in images for sentence in references]
        vectors = np.zeros((len(self._columns), len(sentences)), np.float32)
        present = np.zeros((len(self._columns), len(images)), np.float32)
        for index, (owner, sentence) in enumerate(zip(owners, sentences, strict=True)):
            for term, weight, _ in self._terms(sentence):
                if (column := self._columns.get(term)) is not None:
                    vectors[column, index], present[column, owner] = weight, 1
        gaps = self._lengths[:, None] - _lengths(sentences)
        each = self._times(self._cider, torch.from_numpy(vectors)) * (-(gaps**2) / 72).exp()
        mean = F.normalize(F.one_hot(torch.tensor(owners)).float(), p=1, dim=0)
        bleu = self._times(self._bleu, torch.from_numpy(present))
        return (2.5 * each @ mean + _BLEU_WEIGHT * bleu).T

    def __call__(self, images: Sequence[Sequence[str]]) -> Tensor:
        """(images, candidates): CIDEr-D plus a share of BLEU-4, against each image's references."""
        starts = range(0, len(images), _CHUNK)
        return torch.cat([self._scores(images[start : start + _CHUNK]) for start in starts])


def _lengths(sentences: Sequence[str]) -> Tensor:
    return torch.tensor([float(len(sentence.split())) for sentence in sentences])
