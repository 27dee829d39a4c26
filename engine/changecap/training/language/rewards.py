"""The reward of the CIDEr stage: CIDEr-D plus a smoothed BLEU-4, one sentence at a time.

Reported scores come from pycocoevalcap instead, which takes its document frequencies from the
batch that it is given and so cannot score a small one.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence

_ORDERS = range(1, 5)
Grams = Counter[tuple[str, ...]]


def grams_of(sentence: str) -> list[Grams]:
    words = sentence.split()
    return [Counter(zip(*(words[i:] for i in range(n)), strict=False)) for n in _ORDERS]


def _grams(sentence: str) -> list[Grams]:
    # The full stop counts as a word; without it, sampled sentences learn to end in "of the".
    return grams_of(f"{sentence} .")


class Reward:
    def __init__(self, corpus: Iterable[Sequence[str]]) -> None:
        self._frequency: Grams = Counter()
        self._images = 0
        for sentences in corpus:
            self._images += 1
            self._frequency.update({g for s in sentences for order in _grams(s) for g in order})

    def weighted(self, grams: Grams) -> tuple[dict[tuple[str, ...], float], float]:
        vector = {
            gram: count * math.log(self._images / max(1, self._frequency[gram]))
            for gram, count in grams.items()
        }
        return vector, math.hypot(*vector.values()) or 1.0

    def __call__(self, candidates: Sequence[str], references: Sequence[str]) -> list[float]:
        known = [_grams(reference) for reference in references]
        lengths = [grams[0].total() for grams in known]
        vectors = [[self.weighted(order) for order in grams] for grams in known]
        most: Grams = Counter()
        for grams in known:
            for order in grams:
                most |= order

        def score(candidate: str) -> float:
            grams = _grams(candidate)
            length = grams[0].total()
            own = [self.weighted(order) for order in grams]
            cider = sum(
                math.exp(-((length - other_length) ** 2) / 72)
                * sum(min(w, other[g]) * other[g] for g, w in vector.items() if g in other)
                / (norm * other_norm)
                for reference, other_length in zip(vectors, lengths, strict=True)
                for (vector, norm), (other, other_norm) in zip(own, reference, strict=True)
            )
            precision = math.prod(((g & most).total() + 0.5) / (g.total() + 0.5) for g in grams)
            closest = min(lengths, key=lambda other: abs(other - length))
            bleu = precision**0.25 * math.exp(min(0.0, 1 - closest / length))
            return float(2.5 * cider / len(references) + bleu)

        return [score(candidate) for candidate in candidates]
