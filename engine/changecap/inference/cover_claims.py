"""What a caption says of each land-cover class, and whether a tile's shapes bear that out."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from changecap.arrays import FloatMap, Mask
from changecap.inference.claims import AMOUNTS, plainest_sentence, true_sides
from changecap.inference.cover import Changes
from changecap.inference.vocabulary import BUILDINGS
from changecap.resultfile.cover_words import BUILDING

GAINED, LOST, LANDMARK = "gained", "lost", "landmark"
CELL_M2 = 64
_LEAST_STANDING = 0.015  # of the tile, for a class to serve as a landmark
_LEAST_CELLS = {BUILDING: 0.01, "pool": 0.01}  # other classes need `_LEAST_GROUND`
_LEAST_GROUND = 0.6
_SIZES_M2 = {"small": (0, 100), "large": (500, math.inf)}  # of a building
_SHORTEST_ROAD = 4  # cells
MOST_OF_SITE = 0.6  # of the ground under new buildings, for them to be built on that class
_ROADS = r"(?:cross)?roads?|streets?|paths?|lanes?|bypass|roundabout|intersection|t-junction"
# The classes that each noun is true of.
_NOUNS = {
    rf"{BUILDINGS}|structures?|warehouses?|factory|malls?": (BUILDING,),
    rf"{_ROADS}|roadsides?|paving|pavement|parking|asphalt|concrete|cement": ("paved",),
    r"bare|bareland|desert|earthworks|dirt": ("bare",),
    r"grass|grassland|meadows?|pasture": ("vegetation",),
    r"vegetation|plants|bushes|shrubs|greenery": ("vegetation", "trees"),
    r"open|fields?|farmland|wasteland|clearing|moorland": ("vegetation", "bare"),
    r"trees?|woods?|woodland|forests?|jungle": ("trees",),
    r"water|ponds?|lakes?|rivers?|reservoir": ("water",),
    r"pools?": ("pool",),
}
_UNMAPPED = re.compile(r"damaged?|destroyed|collapsed|wrecked|flood\w*|burn\w*|mud")
_GOES = re.compile(
    r"removed|cleared|felled|cut|demolished|disappear\w*|vanish\w*|replaced|filled|drained|paved"
    r"|stripped|gives?|becomes?|turn\w*|converted|decreas\w*|reduced"
)
_COMES = re.compile(
    r"built|constructed|erected|added|appear\w*|shows?|grow\w*|replaces?|covers?|dug|laid|increas\w*"
)
_LEADS = (
    (re.compile(r"\b(?:replaced (?:by|with)|into|becomes?|(?:way|cleared|turns?) to)\b"), GAINED),
    (re.compile(r"\b(?:replaces?|replacing|place of|covers?|from)\b"), LOST),
    (
        re.compile(
            r"\b(?:along\w*|besides?|near|next|around|between|among|behind|across|through|on|in|at"
            r"|by|above|below|(?:sides?|end|front|corner|edge|top|bottom|left|right) of)\b"
        ),
        LANDMARK,
    ),
)
# "On the road" means beside it.
_SITE = re.compile(rf"\b(?:on|in place of) (?:the )?(?!{_ROADS})\w+$")
_SIDES = {"top": "top|upper", "bottom": "bottom|lower", "left": "left", "right": "right"}
_SIDES |= {"middle": "middle|center|central", "corner": "corner"}


class Mention(NamedTuple):
    position: int  # of its word
    classes: tuple[str, ...]
    role: str


@lru_cache(4096)
def classes_named(word: str) -> tuple[str, ...]:
    return next((names for nouns, names in _NOUNS.items() if re.fullmatch(nouns, word)), ())


@lru_cache(4096)
def _sides_named(word: str) -> tuple[str, ...]:
    return tuple(side for side, names in _SIDES.items() if re.search(rf"\b(?:{names})\b", word))


@lru_cache(4096)
def _amount_named(word: str) -> tuple[float, float] | None:
    return next((span for words, span in AMOUNTS.items() if re.fullmatch(words, word)), None)


@lru_cache(8)
def _claiming(words: tuple[str, ...]) -> list[int]:
    """The places of the few words in a vocabulary that can be false."""
    return [
        index
        for index, word in enumerate(words)
        if classes_named(word) or _amount_named(word) or _UNMAPPED.fullmatch(word)
    ]


def _role(lead: Sequence[str], rest: Sequence[str]) -> str:
    """By the words that lead up to a noun, and else by the next verb."""
    text = " ".join(lead).rpartition(" and ")[2].removeprefix("and ")
    if role := next((role for pattern, role in _LEADS if pattern.search(text)), None):
        return role
    verb = next((word for word in rest if _GOES.fullmatch(word) or _COMES.fullmatch(word)), "")
    return LOST if _GOES.fullmatch(verb) else GAINED


@lru_cache(20_000)
def mentions(sentence: str) -> tuple[Mention, ...]:
    words, found, start = sentence.split(), list[Mention](), 0
    for position, word in enumerate(words):
        if word == "paved":
            before = words[position - 1] if position else ""
            is_verb = before in ("is", "are", "been")
            role = GAINED if is_verb else _role(words[start:position], words[position + 1 :])
            found.append(Mention(position, ("paved",), role))
        elif classes := classes_named(word):
            role = _role(words[start:position], words[position + 1 :])
            if found and found[-1].position == position - 1:  # "a concrete road" is one thing
                role = found[-1].role
            found.append(Mention(position, classes, role))
        else:
            continue
        start = position + 1
    return tuple(found)


def clauses(sentence: str) -> Iterator[range]:
    """The positions of each clause's words."""
    words = sentence.split()
    ends = [position for position, word in enumerate(words) if word == "and"] + [len(words)]
    return map(range, [0, *ends], ends)


def _classes_in(sentence: str, clause: range, role: str) -> list[str]:
    own = (m for m in mentions(sentence) if m.position in clause and m.role == role)
    return sorted({name for mention in own for name in mention.classes})


def length_of(cells: FloatMap) -> float:
    """From corner to corner of what the cells mark, in cells."""
    rows, columns = np.nonzero(cells > 0.15)
    return math.hypot(np.ptp(rows), np.ptp(columns)) if len(rows) else 0.0


@dataclass(frozen=True)
class Facts:
    """All that a tile's caption may rest on."""

    classes: Sequence[str]
    transitions: FloatMap  # see `Changes.transitions`
    standing: Collection[str]  # the classes that either date has enough of

    @classmethod
    def of(cls, changes: Changes, cover: FloatMap) -> Facts:
        shares = (cover > 0.5).mean((2, 3)).max(0)
        standing = np.array(changes.classes)[shares >= _LEAST_STANDING].tolist()
        return cls(changes.classes, changes.transitions(), frozenset(standing))

    def cells(self, role: str, names: Sequence[str]) -> FloatMap:
        first = len(self.classes) if role == GAINED else 0
        rows = [first + self.classes.index(name) for name in names if name in self.classes]
        return self.transitions[rows].sum(0)

    @cached_property
    def counts(self) -> dict[str, int]:
        appeared, removed = self.transitions[-2:].sum((1, 2)).round().astype(int).tolist()
        return {GAINED: appeared, LOST: removed}

    @cached_property
    def _true(self) -> dict[str, set[str]]:
        """The classes that can have each role."""
        areas = self.transitions[:-2].sum((1, 2)).reshape(2, -1)
        least = [_LEAST_CELLS.get(name, _LEAST_GROUND) for name in self.classes]
        lost, gained = ({*np.array(self.classes)[row >= least].tolist()} for row in areas)
        # What a change stands on or replaces is there too, however little of it.
        under = {*np.array(self.classes)[areas[0] > 0.25 * areas[0].sum()].tolist()}
        return {LOST: lost | under, GAINED: gained, LANDMARK: {*self.standing, *under, *gained}}

    def _named(self, sentence: str, clause: range, role: str) -> FloatMap:
        return self.cells(role, _classes_in(sentence, clause, role))

    def subject(self, sentence: str, clause: range) -> FloatMap:
        """The cells that a clause speaks of: what came, else what went, else every change."""
        lost, gained = (self._named(sentence, clause, role) for role in (LOST, GAINED))
        if lost.any() and gained.any():
            return np.minimum(lost, gained)
        return gained if gained.any() else lost if lost.any() else self.cells(GAINED, self.classes)

    def _place_holds(self, sentence: str, clause: range) -> bool:
        words = sentence.split()[clause.start : clause.stop]
        if not (sides := [side for word in words for side in _sides_named(word)]):
            return True
        # By number as well as by area, or one large roof would speak for the small ones elsewhere.
        measures = [self.subject(sentence, clause)]
        for role, centres in zip((GAINED, LOST), self.transitions[-2:], strict=True):
            if BUILDING in _classes_in(sentence, clause, role) and self.counts[role] > 1:
                measures.append(centres)
        return all(true[side] for true in map(true_sides, measures) for side in sides)

    def _site_holds(self, sentence: str, clause: range) -> bool:
        """Buildings "on bare ground" must stand on it, and not merely near it."""
        if BUILDING not in _classes_in(sentence, clause, GAINED):
            return True
        words, roofs = sentence.split(), self.cells(GAINED, [BUILDING])
        return all(
            np.minimum(self.cells(LOST, names), roofs).sum() >= MOST_OF_SITE * roofs.sum()
            for position, names, _ in mentions(sentence)
            if position in clause and _SITE.search(" ".join(words[: position + 1]))
        )

    def _pair_holds(self, sentence: str, clause: range) -> bool:
        """What a clause says went, and what it says came, must be on the same ground."""
        lost, gained = (self._named(sentence, clause, role) for role in (LOST, GAINED))
        return np.minimum(lost, gained).sum() >= 0.3 * min(lost.sum(), gained.sum())

    def _mention_holds(self, words: Sequence[str], mention: Mention) -> bool:
        position, names, role = mention
        if self._true[role].isdisjoint(names):
            return False
        if role == LANDMARK:
            return True
        if BUILDING in names:
            lead = " ".join(words[max(0, position - 3) : position + 1]).split(" and ")[-1].split()
            amounts = filter(None, map(_amount_named, lead))
            sizes = filter(None, map(_SIZES_M2.get, lead))
            count = self.counts[role]
            each = CELL_M2 * self.cells(role, names).sum() / max(1, count)
            return all(low <= count <= high for low, high in amounts) and all(
                low <= each <= high for low, high in sizes
            )
        is_road = re.fullmatch(_ROADS, words[position])
        return not is_road or length_of(self.cells(role, names)) >= _SHORTEST_ROAD

    def bear_out(self, sentence: str) -> bool:
        words, parts = sentence.split(), list(clauses(sentence))
        subjects = [
            {(m.classes, m.role) for m in mentions(sentence) if m.position in clause}
            for clause in parts
        ]
        return (
            all(self._mention_holds(words, mention) for mention in mentions(sentence))
            and not any(map(_UNMAPPED.fullmatch, words))
            and not any(one and one <= other for one, other in permutations(subjects, 2))
            and all(self._place_holds(sentence, clause) for clause in parts)
            and all(self._site_holds(sentence, clause) for clause in parts)
            and all(self._pair_holds(sentence, clause) for clause in parts)
        )

    def plainest(self) -> str:
        return plainest_sentence(self.counts[GAINED], self.counts[LOST])

    def banned(self, words: Sequence[str]) -> Mask:
        """The words that no true sentence has, so that the search wastes no beam on them."""
        possible = set().union(*self._true.values())
        if not any(self.counts.values()):
            possible.discard(BUILDING)

        def is_false(word: str) -> bool:
            names, (low, high) = classes_named(word), _amount_named(word) or (0, math.inf)
            counted = any(low <= count <= high for count in self.counts.values())
            absent = bool(names) and possible.isdisjoint(names)
            return absent or not counted or bool(_UNMAPPED.fullmatch(word))

        banned, claiming = np.zeros(len(words), bool), _claiming(tuple(words))
        banned[claiming] = [is_false(words[index]) for index in claiming]
        return banned
