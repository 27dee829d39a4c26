"""Keeps a decoder to runs of three words that it was taught, so that a ban breaks no sentence."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from changecap.arrays import Integers, Mask
from changecap.inference.vocabulary import END, SPECIAL_WORDS, START, Vocabulary


def phrases_of(sentences: Iterable[str], known: Mapping[str, str]) -> dict[str, str]:
    """For each two words, those that may follow them; both with spaces between."""
    following = {lead: set(words.split()) for lead, words in known.items()}
    for sentence in sentences:
        words = [SPECIAL_WORDS[START], SPECIAL_WORDS[START], *sentence.split(), SPECIAL_WORDS[END]]
        for first, second, third in zip(words, words[1:], words[2:], strict=False):
            following.setdefault(f"{first} {second}", set()).add(third)
    return {lead: " ".join(sorted(words)) for lead, words in sorted(following.items())}


class Phrases:
    def __init__(self, phrases: Mapping[str, str], vocabulary: Vocabulary) -> None:
        ids = {word: index for index, word in enumerate(vocabulary.words)}

        def encoded(words: str) -> list[int]:
            return [ids[word] for word in words.split() if word in ids]

        self._following = {tuple(encoded(lead)): encoded(words) for lead, words in phrases.items()}
        self._size = len(vocabulary)

    def untaught(self, words: Integers) -> Mask:
        """For sentences so far (tiles, beams, words), what may not come next."""
        mask = np.ones((*words.shape[:2], self._size), bool)
        for tile, beams in enumerate(words[..., -2:].tolist()):
            for beam, last in enumerate(beams):
                mask[tile, beam, self._following.get((START, START, *last)[-2:], [])] = False
        return mask
