"""Sentences written from masks: how many buildings, how large, where, built or removed.

The masks are square, with pixels of 0.5 m. The phrasings are ChangeCap's own, from no dataset.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import Mask
from changecap.inference.claims import shares_by_side
from changecap.inference.vocabulary import UNNAMED_CHANGE
from changecap.training.data.pairs import NO_CHANGE, PIXEL_M

LEAST_M2 = 20
COUNTS = {
    "a": (1, 1),
    "one": (1, 1),
    "two": (2, 2),
    "three": (3, 3),
    "several": (3, 9),
    "some": (2, 6),
    "many": (6, math.inf),
}
# The floor areas, in m², that each noun is true of.
_NOUNS = {
    "building": (0, math.inf),
    "house": (50, 350),
    "small building": (0, 70),
    "large building": (500, math.inf),
}
# By direction: singular and plural.
VERBS = {
    "appeared": (
        ("is built", "are built"),
        ("has been built", "have been built"),
        ("appears", "appear"),
    ),
    "removed": (
        ("is removed", "are removed"),
        ("has been demolished", "have been demolished"),
        ("disappears", "disappear"),
    ),
}
_PLACES = {
    "top": ("at the top", "on the top side"),
    "bottom": ("at the bottom", "on the bottom side"),
    "left": ("on the left", "on the left side"),
    "right": ("on the right", "on the right side"),
    "middle": ("in the middle", "near the middle"),
}
_CORNER = "in the {} {} corner"
_NAMED_FROM = 0.85  # of the area, in the part that a written sentence names
_SENTENCES = 5

_PHRASES = (
    *COUNTS,
    *(noun + ending for noun in _NOUNS for ending in ("", "s")),
    *(verb for forms in VERBS.values() for both in forms for verb in both),
    *(phrase for phrases in _PLACES.values() for phrase in phrases),
    "in the corner and",
    NO_CHANGE,
    UNNAMED_CHANGE,
)
WORDS = tuple(sorted({word for phrase in _PHRASES for word in phrase.split()}))


@dataclass(frozen=True)
class Buildings:
    areas: Sequence[float]  # m²
    shares: dict[str, float]  # of their area, in each of _PLACES

    @classmethod
    def of(cls, mask: Mask) -> Buildings:
        _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=4)
        areas = stats[:, cv2.CC_STAT_AREA] * PIXEL_M**2
        areas[0] = 0
        kept = areas >= LEAST_M2
        return cls(areas[kept].tolist(), shares_by_side(kept[parts]))

    def counts(self) -> list[str]:
        return [word for word, (low, high) in COUNTS.items() if low <= len(self.areas) <= high]

    def nouns(self) -> list[str]:
        typical = float(np.median(self.areas))
        return [noun for noun, (low, high) in _NOUNS.items() if low <= typical <= high]

    def places(self) -> list[str]:
        """The most telling true phrases; none where the buildings are scattered."""
        named = [place for place in _PLACES if self.shares[place] >= _NAMED_FROM]
        if "middle" in named:
            return list(_PLACES["middle"])
        sides = [phrase for place in named for phrase in _PLACES[place]]
        return [_CORNER.format(*named)] * len(sides) + sides if len(named) == 2 else sides


def _clause(buildings: Buildings, direction: str, placed: bool, rng: Generator) -> str:
    plural = len(buildings.areas) > 1
    counts = buildings.counts() if plural else [*buildings.counts(), "a"]
    nouns = buildings.nouns()
    verbs = [forms[plural] for forms in VERBS[direction]]
    # The particular noun and the plainest verb come twice, so that a greedy decoder says them.
    noun, verb = rng.choice(nouns + nouns[1:]), rng.choice(verbs + verbs[:1])
    words = [rng.choice(counts), f"{noun}s" if plural else noun, verb]
    if placed and (places := buildings.places()):
        words.append(rng.choice(places))
    return " ".join(words)


def write_sentences(appeared: Mask, removed: Mask, rng: Generator) -> tuple[str, ...]:
    """Five true sentences, or none where no building of `LEAST_M2` changed."""
    groups = {"appeared": Buildings.of(appeared), "removed": Buildings.of(removed)}
    groups = {direction: group for direction, group in groups.items() if group.areas}
    return tuple(
        " and ".join(
            _clause(group, direction, len(groups) == 1 and rng.random() < 0.85, rng)
            for direction, group in groups.items()
        )
        for _ in range(_SENTENCES if groups else 0)
    )
