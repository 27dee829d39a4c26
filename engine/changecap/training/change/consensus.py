"""The consensus sentences of changed pairs, in every turn and with the dates either way round."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from changecap.inference.claims import Claims, plainest_sentence
from changecap.inference.vocabulary import UNKNOWN, UNNAMED_CHANGE, Vocabulary
from changecap.nets.layout import summary_of_hint, summary_of_transitions
from changecap.training.change.features import ChangeFeatures, Key
from changecap.training.change.samples import rewritten
from changecap.training.data.pairs import Kind
from changecap.training.language import consensus
from changecap.training.language.rewriting import TURNS, places, reversed_in_time
from changecap.training.language.sentence_pool import SentencePool
from changecap.training.language.stages import Example

# A wrecked building that still stands has no outline, and so may not be counted.
_WRECKED = "structures are damaged"
PLAIN_SENTENCES = (UNNAMED_CHANGE, "a building is built", "some buildings are removed", _WRECKED)
_SUBJECT = r"(?:(?!(?:and|of|with|is|has|appears) )\S+ )+"
_DISAGREEMENT = re.compile(
    rf"^an? (?!few |lot |number ){_SUBJECT}(?:with (?:(?!is |appears )\S+ )+)?(?:are|have|appear)\b"
    r"|^(?:some|many|several|two|three|four) (?:(?!and )\S+ ){0,2}\S+s (?:is|has|appears)\b"
    r"|\b(?:is|are|been) build\b"
)
_LOOKS = 64  # principal components of how a pair looks
_LOOK_WEIGHT = 0.8  # beside the layout of its buildings
_RIDGE = 1.5
_TRIED = 150  # past these, a sentence written from the shapes says more


def is_grammatical(sentence: str) -> bool:
    """Slips like "an area with houses are built" score well, but are not for users."""
    return not _DISAGREEMENT.search(sentence)


def _candidates(features: ChangeFeatures, rows: Sequence[int], vocabulary: Vocabulary) -> list[str]:
    references = [features.cached[row].sentences for row in rows]
    written = [*features.extra_sentences, *(sentence for pair in references for sentence in pair)]
    sound = list(filter(is_grammatical, written)) or written
    chosen = []
    # Apart, because a sentence that names a place suits few pairs until it is turned.
    for placed, count in ((False, 1500), (True, 500)):
        group = sorted({sentence for sentence in sound if bool(places(sentence)) == placed})
        chosen += consensus.shortlist(group, references, features.rarity, count)
    turned = (text for turn in range(TURNS) for text in rewritten(chosen, turn, swap=False))
    return consensus.sayable(turned, vocabulary, features.net.config.max_tokens)


def _descriptors(features: ChangeFeatures, rows: Sequence[int], keys: Sequence[Key]) -> Tensor:
    looks = []
    for row in rows:
        parts = features.cached[row].features
        *scales, hint = (part.float() for part in (parts[:-1] if features.classes else parts))
        deepest = scales[len(scales) // 2 - 1], scales[-1], hint
        pooled = [*(maps.mean((2, 3)) for maps in deepest), hint.amax((2, 3))]
        looks.append(torch.cat(pooled, 1).mean(0))
    look = torch.stack(looks)
    look = (look - look.mean(0)) / (look.std(0, correction=0) + 1e-3)
    look = look @ torch.linalg.svd(look, full_matrices=False).Vh[:_LOOKS].T
    if features.classes:
        layout = summary_of_transitions(torch.cat([features.transitions(*key) for key in keys]))
    else:
        hints = (features.example(*key).features[-1].float() for key in keys)
        layout = torch.cat(list(map(summary_of_hint, hints)))
    owners = np.searchsorted(rows, [row for row, _ in keys])
    return torch.cat(
        [consensus.unit_spread(layout), _LOOK_WEIGHT * consensus.unit_spread(look)[owners]], 1
    )


class ChangeConsensus:
    """Teaches each tile the best sentence among those that the head's own outlines allow."""

    def __init__(self, features: ChangeFeatures, vocabulary: Vocabulary) -> None:
        self.features, self.vocabulary = features, vocabulary
        self._claims = Claims(vocabulary.words, features.net.config.outlines)
        self._by_topic: dict[str, Counter[str]] = {}
        rows = []
        for row, tile in enumerate(features.cached):
            if tile.pair and tile.pair.topics:
                self._by_topic.setdefault(tile.pair.topics[0], Counter()).update(tile.sentences)
            elif tile.pair and tile.pair.kind is Kind.CHANGE:
                rows.append(row)
        self.best = self._winners(rows)

    def _winners(self, rows: Sequence[int]) -> dict[Key, list[str]]:
        features = self.features
        references = {
            (row, turn): sentences
            for row in rows
            for turn in range(TURNS)
            if (sentences := rewritten(features.cached[row].sentences, turn, swap=False))
        }
        if not references or not (candidates := _candidates(features, rows, self.vocabulary)):
            return {}
        expected = consensus.expected_rewards(
            _descriptors(features, rows, list(references)),
            list(references.values()),
            torch.full((len(references),), 1 / TURNS),
            SentencePool(candidates, features.rarity),
            _RIDGE,
        )
        uses = np.zeros((len(self.vocabulary), len(candidates)), bool)
        for column, sentence in enumerate(candidates):
            uses[self.vocabulary.encode(sentence), column] = True
        winners = {}
        for key, rewards in zip(references, expected.numpy(), strict=True):
            if features.classes:
                facts = features.facts(*key)
                likeliest = (candidates[column] for column in np.argsort(-rewards)[:_TRIED])
                winners[key] = list(islice(filter(facts.bear_out, likeliest), 5))
                continue
            banned = self._claims.contradicted_by(features.buildings(*key))
            allowed = np.flatnonzero(~uses[banned].any(0))
            ranked = allowed[np.argsort(-rewards[allowed])[:20]]
            winners[key] = [candidates[column] for column in ranked]
        return winners

    def _alternatives(self, row: int) -> list[str]:
        """What is said of other tiles on the same topics, commonest first."""
        pair = self.features.cached[row].pair
        stocks = (self._by_topic.get(topic, Counter()) for topic in (pair.topics if pair else ()))
        said = [sentence for stock in stocks for sentence, _ in stock.most_common(12)]
        return [*said, _WRECKED] if pair and pair.kind is Kind.DAMAGE else said

    def draw(self, rng: Generator) -> Example:
        key = self.features.pick(rng)
        example, best = self.features.example(*key), self.best.get(key, [])
        alternatives = self._alternatives(key[0])
        # Ground run backwards has only the vaguest sentence, which must not become the likeliest.
        swap = rng.random() < (0.08 if alternatives else 0.2)
        if swap:
            example = self.features.swapped(example)
            best = list(filter(None, map(reversed_in_time, best)))
        found = self.features.buildings(*key, swap)
        banned = self._claims.contradicted_by(found)
        banned[UNKNOWN] = True

        def allowed(sentences: Sequence[str]) -> list[str]:
            return [text for text in sentences if not banned[self.vocabulary.encode(text)].any()]

        if best := allowed(best):
            return replace(
                example, sentences=consensus.lesson(best, allowed(example.sentences), rng)
            )
        # Cleared land, run backwards, is not farmland "appearing".
        said = [] if swap and alternatives else allowed([*example.sentences, *alternatives])
        plainest = plainest_sentence(found.appeared, found.removed)
        return replace(example, sentences=(said[0] if said else plainest,))
