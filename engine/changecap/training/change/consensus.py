"""The consensus sentences of changed pairs, in every turn and with the dates either way round."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from changecap.inference.claims import Claims
from changecap.inference.vocabulary import Vocabulary
from changecap.nets.layout import summary_of_hint
from changecap.training.augment.roads import UNNAMED_CHANGE
from changecap.training.change.features import ChangeFeatures
from changecap.training.change.sampler import rewritten
from changecap.training.data.pairs import Pair
from changecap.training.language import consensus
from changecap.training.language.rewriting import TURNS, places, reversed_in_time
from changecap.training.language.sentence_pool import SentencePool
from changecap.training.language.stages import Example

Key = tuple[int, int]  # a cached pair's row, and a turn
_SUBJECT = r"(?:(?!(?:and|of|with|is|has|appears) )\S+ )+"
_DISAGREEMENT = re.compile(
    rf"^an? (?!few |lot |number ){_SUBJECT}(?:with (?:(?!is |appears )\S+ )+)?(?:are|have|appear)\b"
    r"|^(?:some|many|several|two|three|four) (?:(?!and )\S+ ){0,2}\S+s (?:is|has|appears)\b"
    r"|\b(?:is|are|been) build\b"
)
_LOOKS = 64  # principal components of how a pair looks
_LOOK_WEIGHT = 0.8  # beside the layout of its buildings
_RIDGE = 1.5


def is_grammatical(sentence: str) -> bool:
    """Slips like "an area with houses are built" score well, but are not for users."""
    return not _DISAGREEMENT.search(sentence)


def _candidates(features: ChangeFeatures, vocabulary: Vocabulary) -> list[str]:
    references = [
        c.pair.sentences for c in features.cached if UNNAMED_CHANGE not in c.pair.sentences
    ]
    written = [*features.extra_sentences, *(sentence for pair in references for sentence in pair)]
    sound = list(filter(is_grammatical, written)) or written
    chosen = []
    # Apart, because a sentence that names a place suits few pairs until it is turned.
    for placed, count in ((False, 1500), (True, 500)):
        group = sorted({sentence for sentence in sound if bool(places(sentence)) == placed})
        chosen += consensus.shortlist(group, references, features.reward, count)
    turned = (text for turn in range(TURNS) for text in rewritten(chosen, turn, swap=False))
    return consensus.sayable(turned, vocabulary, features.net.config.max_tokens)


def _descriptors(features: ChangeFeatures, keys: Sequence[Key]) -> Tensor:
    looks = []
    for cached in features.cached:
        *scales, hint = (part.float() for part in cached.features)
        deepest = scales[len(scales) // 2 - 1], scales[-1], hint
        pooled = [*(maps.mean((2, 3)) for maps in deepest), hint.amax((2, 3))]
        looks.append(torch.cat(pooled, 1).mean(0))
    look = torch.stack(looks)
    look = (look - look.mean(0)) / (look.std(0, correction=0) + 1e-3)
    look = look @ torch.linalg.svd(look, full_matrices=False).Vh[:_LOOKS].T
    layout = torch.cat([summary_of_hint(features.seen(*key).features[-1].float()) for key in keys])
    rows = [row for row, _ in keys]
    return torch.cat(
        [consensus.unit_spread(layout), _LOOK_WEIGHT * consensus.unit_spread(look)[rows]], 1
    )


def _winners(features: ChangeFeatures, vocabulary: Vocabulary) -> dict[Key, list[str]]:
    """Best first, among the sentences that the head's own mask allows."""
    references = {
        (row, turn): sentences
        for row, cached in enumerate(features.cached)
        for turn in range(TURNS)
        if (sentences := rewritten(cached.pair.sentences, turn, swap=False))
        and UNNAMED_CHANGE not in sentences
    }
    if not references or not (candidates := _candidates(features, vocabulary)):
        return {}
    expected = consensus.expected_rewards(
        _descriptors(features, list(references)),
        list(references.values()),
        torch.full((len(references),), 1 / TURNS),
        SentencePool(candidates, features.reward),
        _RIDGE,
    )
    claims, winners = Claims(vocabulary.words), {}
    uses = np.zeros((len(vocabulary), len(candidates)), bool)
    for column, sentence in enumerate(candidates):
        uses[vocabulary.encode(sentence), column] = True
    for key, rewards in zip(references, expected.numpy(), strict=True):
        allowed = np.flatnonzero(~uses[claims.contradicted_by(features.mask_logits(*key))].any(0))
        winners[key] = [
            candidates[column] for column in allowed[np.argsort(-rewards[allowed])[:20]]
        ]
    return winners


class ChangeConsensus:
    """A pair from `elsewhere` than the main dataset, if it has no footprint, names no change."""

    def __init__(
        self, features: ChangeFeatures, vocabulary: Vocabulary, elsewhere: Sequence[Pair] = ()
    ) -> None:
        self.features = features
        self._best = _winners(features, vocabulary)
        foreign = {pair.before for pair in elsewhere}
        claims, buildings = Claims(vocabulary.words), vocabulary.building_ids()
        for row, cached in enumerate(features.cached):
            for turn in range(TURNS) if cached.pair.before in foreign else ():
                if claims.contradicted_by(features.mask_logits(row, turn))[buildings].all():
                    self._best[row, turn] = [UNNAMED_CHANGE]

    def draw(self, rng: Generator) -> Example:
        key = self.features.pick(rng)
        seen, best = self.features.seen(*key), self._best.get(key, [])
        if rng.random() < 0.2:
            seen = self.features.swapped(seen)
            if best != [UNNAMED_CHANGE]:
                best = list(filter(None, map(reversed_in_time, best)))
        written = [sentence for sentence in seen.sentences if sentence != UNNAMED_CHANGE]
        return replace(seen, sentences=consensus.lesson(best, written, rng))
