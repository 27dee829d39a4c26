"""Keeps a decoder to whole sentences that it was taught. Banning single words would break them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from changecap.arrays import FloatMap, Integers
from changecap.inference.beam_search import BeamSearch
from changecap.inference.manifest import Manifest
from changecap.inference.runtime import Graphs
from changecap.inference.scene_claims import names_a_landmark
from changecap.inference.vocabulary import END, Vocabulary

_LEAST_IMAGES, _MOST_WORDS, _MOST_SENTENCES = 8, 12, 400


def plain_sentences(captions: Iterable[Sequence[str]], vocabulary: Vocabulary) -> list[str]:
    """The commonest short ones that name no landmark. `captions` holds each image's."""
    counts = Counter(sentence for own in captions for sentence in dict.fromkeys(own))
    return [
        sentence
        for sentence, count in counts.most_common()
        if count >= _LEAST_IMAGES
        and len(sentence.split()) <= _MOST_WORDS
        and all(word in vocabulary for word in sentence.split())
        and not names_a_landmark(sentence)
    ][:_MOST_SENTENCES]


class SentenceSearch(BeamSearch):
    """The decoder chooses among `sentences`, word by word."""

    def __init__(self, graphs: Graphs, manifest: Manifest, sentences: Iterable[list[int]]) -> None:
        super().__init__(graphs, manifest)
        self._following = defaultdict(list)
        for ids in sentences:
            for length, word in enumerate([*ids, END]):
                self._following[tuple(ids[:length])].append(word)

    def _forbid(self, scores: FloatMap, words: Integers, last: Integers) -> None:
        allowed = np.zeros(scores.shape, bool)
        for beam in np.ndindex(last.shape):
            allowed[beam][self._following.get(tuple(words[beam].tolist()), [])] = True
        scores[~allowed] = -np.inf
