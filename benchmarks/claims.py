"""Judges the captions of an office's own model against masks."""

from __future__ import annotations

import re
from collections.abc import Sequence

from changecap.arrays import Mask
from changecap.inference.vocabulary import BUILDINGS
from changecap.training.own.sentences import VERBS, Buildings

_SIDES = ("top", "bottom", "left", "right", "middle")
_TRUE_FROM = 0.7  # of the area, in the part that a caption names


def _direction(clause: str) -> str | None:
    for direction, forms in VERBS.items():
        if re.search(rf"\b({'|'.join(verb for both in forms for verb in both)})\b", clause):
            return direction
    return None


def _holds(words: Sequence[str], buildings: Buildings) -> bool:
    shares = (buildings.shares[word] for word in words if word in _SIDES)
    return words[0] in buildings.counts() and all(share >= _TRUE_FROM for share in shares)


def bears_out(caption: str, appeared: Mask, removed: Mask) -> bool:
    """Whether the count, the place and the direction of each clause are true of the masks.

    A caption that gives no count or no direction is not borne out.
    """
    masks = {"appeared": appeared, "removed": removed}
    for clause in caption.split(" and "):
        direction = _direction(clause)
        if direction is None or not re.search(BUILDINGS, clause):
            return False
        if not _holds(clause.split(), Buildings.of(masks[direction])):
            return False
    return True
