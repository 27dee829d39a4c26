"""Sentences written from a tile's transitions, for the decoder to learn. The phrasings are ours."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import FloatMap
from changecap.inference.claims import shares_by_side
from changecap.inference.cover_claims import CELL_M2, GAINED, LOST, MOST_OF_SITE, Facts, length_of
from changecap.resultfile.cover_words import BUILDING, POOL

_NAMED_FROM = 0.85  # of the area, in the part that a sentence names
_SECOND_FROM = 0.25  # of the largest change's area, for another to be worth a clause
ROAD = "road"  # paving that is long and thin
# By what the ground was and what it became. The first phrasing is the usual one.
_GROUND = {
    ("trees", ROAD): ("trees are cleared and a road is built", "a road is built through the trees"),
    ("vegetation", ROAD): ("a road is built across open land", "a new road replaces vegetation"),
    ("bare", ROAD): ("a road is built across bare ground", "a road is laid on bare ground"),
    ("water", ROAD): ("a road is built across the water",),
    ("trees", "paved"): ("trees are cleared and the ground is paved", "paving replaces trees"),
    ("vegetation", "paved"): ("open land is paved", "paving replaces vegetation"),
    ("bare", "paved"): ("bare ground is paved", "paving is laid on bare ground"),
    ("water", "paved"): ("paving replaces water", "water is filled in and paved"),
    ("trees", "bare"): ("trees are cleared to bare ground", "trees are felled"),
    ("vegetation", "bare"): (
        "vegetation is cleared to bare ground",
        "bare ground replaces vegetation",
    ),
    ("paved", "bare"): ("paving gives way to bare ground", "paving is removed"),
    ("water", "bare"): ("water gives way to bare ground", "bare ground replaces water"),
    ("trees", "vegetation"): ("trees give way to open land", "trees are cleared"),
    ("bare", "vegetation"): (
        "vegetation covers bare ground",
        "bare ground gives way to vegetation",
    ),
    ("paved", "vegetation"): ("paving gives way to vegetation", "vegetation replaces paving"),
    ("water", "vegetation"): ("water gives way to vegetation", "vegetation replaces water"),
    ("vegetation", "trees"): ("trees grow on open land", "open land gives way to trees"),
    ("bare", "trees"): ("trees grow on bare ground", "bare ground gives way to trees"),
    ("paved", "trees"): ("paving gives way to trees",),
    ("water", "trees"): ("water gives way to trees",),
    ("vegetation", "water"): ("water covers open land", "open land gives way to water"),
    ("bare", "water"): ("water covers bare ground", "bare ground gives way to water"),
    ("trees", "water"): ("trees give way to water", "water replaces trees"),
    ("paved", "water"): ("water covers paving", "paving gives way to water"),
}
_BUILT_ON = {
    "vegetation": "on open land",
    "bare": "on bare ground",
    "paved": "on paved ground",
    "trees": "in place of trees",
    "water": "in place of water",
}
_COUNTS = {"a": (1, 1), "two": (2, 2), "three": (3, 3), "several": (4, 9), "many": (10, math.inf)}
_VERBS = {
    GAINED: ("built", "built", "built", "constructed"),
    LOST: ("removed", "removed", "demolished"),
}
_PLACES = {
    "top": "at the top",
    "bottom": "at the bottom",
    "left": "on the left",
    "right": "on the right",
}
_OTHER = (
    "small large building buildings swimming pool is are in the middle corner along and becomes"
)
PHRASES = (
    *(phrase for phrases in _GROUND.values() for phrase in phrases),
    *(verb for verbs in _VERBS.values() for verb in verbs),
    *_BUILT_ON.values(),
    *_COUNTS,
    *_PLACES.values(),
    _OTHER,
)


class _Change(NamedTuple):
    before: str
    after: str
    cells: FloatMap

    @property
    def area(self) -> float:
        return float(self.cells.sum())


def _changes(facts: Facts) -> list[_Change]:
    """Largest first: one for each class that ground became, and one for removed buildings."""
    lost, gained = np.split(facts.transitions[:-2], 2)
    pairs = (lost / (lost.sum(0) + 1e-6))[:, None] * gained
    building, changes = facts.classes.index(BUILDING), []
    pairs[np.diag_indices(len(lost))] = 0
    if facts.counts[LOST]:
        changes.append(_Change(BUILDING, "", lost[building]))
    pairs[building] = 0
    for index, after in enumerate(facts.classes):
        if (areas := pairs[:, index].sum((1, 2))).any():
            # Where the ground was of several classes, none is named as the whole.
            main = int(areas.argmax())
            cells = gained[index] if after == BUILDING else pairs[main, index]
            mixed = after == BUILDING and areas[main] < MOST_OF_SITE * areas.sum()
            changes.append(_Change("" if mixed else facts.classes[main], after, cells))
    return sorted(changes, key=lambda change: -change.area)


def _is_road(cells: FloatMap) -> bool:
    """Long, and with little that lies a cell or more from its edge."""
    inner = cv2.erode(cells, np.ones((3, 3), np.uint8)).sum()
    return bool(length_of(cells) >= 6 and inner < 0.22 * cells.sum())


def _place(cells: FloatMap, road: bool) -> str:
    shares = shares_by_side(cells)
    sides = [side for side in _PLACES if shares[side] >= _NAMED_FROM]
    if shares["middle"] >= _NAMED_FROM:
        return "in the middle"
    if len(sides) == 2:
        return "in the {} {} corner".format(*sides)
    if sides and road:
        return f"along the {sides[0]}"
    return _PLACES[sides[0]] if sides else ""


def _of_buildings(change: _Change, facts: Facts, alone: bool, rng: Generator) -> str:
    role = GAINED if change.after == BUILDING else LOST
    count = max(1, facts.counts[role])
    amount = next(word for word, (low, high) in _COUNTS.items() if low <= count <= high)
    each = change.area * CELL_M2 / count
    size = "large " if each >= 800 else "small " if each <= 60 else ""
    noun = "building is" if count == 1 else "buildings are"
    ground = _BUILT_ON.get(change.before, "") if role == GAINED and alone else ""
    return f"{amount} {size}{noun} {rng.choice(_VERBS[role])} {ground}"


def _clause(change: _Change, facts: Facts, alone: bool, placed: bool, rng: Generator) -> str:
    road = change.after == "paved" and _is_road(change.cells)
    if BUILDING in (change.before, change.after):
        said = _of_buildings(change, facts, alone, rng)
    elif POOL in (change.before, change.after):
        said = f"a swimming pool is {'built' if change.after == POOL else 'removed'}"
    else:
        plain = (f"{change.before} becomes {change.after}",)  # an office's own classes
        phrases = _GROUND.get((change.before, ROAD if road else change.after), plain)
        if not alone:
            phrases = tuple(phrase for phrase in phrases if " and " not in phrase)
        said = phrases[0] if rng.random() < 0.7 else phrases[-1]
    place = _place(change.cells, road) if placed else ""
    # The place is found by area, and most of the buildings may lie elsewhere.
    if place and facts.bear_out(f"{said} {place}"):
        said = f"{said} {place}"
    return " ".join(said.split())


def write_sentence(facts: Facts, rng: Generator) -> str:
    """The largest change, and one more. Buildings and pools are named however small they are."""
    if not (changes := _changes(facts)):
        return ""
    main, *others = changes
    counted = [one for one in others if {one.before, one.after} & {BUILDING, POOL}]
    large = [one for one in others if one.area >= max(2.0, _SECOND_FROM * main.area)]
    named: Sequence[_Change] = [main, *(counted + large)[:1]]
    alone = len(named) == 1
    return " and ".join(_clause(one, facts, alone, one is named[-1], rng) for one in named)
