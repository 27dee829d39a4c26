"""Words that a tile's own outlines contradict, and that its caption therefore may not use."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from changecap.arrays import FloatMap, Mask
from changecap.inference.regions import Buildings
from changecap.inference.vocabulary import BUILDINGS, UNNAMED_CHANGE

_LEAST_SHARE = 0.7  # of the changed area, for a side to be named
# The fewest and the most buildings that each word is true of.
AMOUNTS = {
    r"(?!green)\w*house|building|villa|mansion|bungalow|room|one": (1, 1),
    r"(?!green)\w*houses|buildings|villas|mansions|bungalows|rooms|residential": (2, math.inf),
    "two": (2, 2),
    "three": (3, 3),
    "four": (4, 4),
    "five": (5, 5),
    "several": (3, 9),
    "row": (3, math.inf),
    "many|lots|massive|rows": (6, math.inf),
}
_CLAIMS = {
    "buildings": BUILDINGS,
    "built": r"built|build|constructed|erected|added|appear(s|ed)?|shows?|replaces?|completed|new"
    r"|located|situated|lined|into|becomes?|by|with",
    "gone": "demolished|damaged|destroyed",
    "corner": "corner",
    "top": r"(.*-)?(top|upper)(-.*)?",
    "bottom": r"(.*-)?(bottom|lower)(-.*)?",
    "left": r"(.*-)?left(-.*)?",
    "right": r"(.*-)?right(-.*)?",
    **{words: words for words in AMOUNTS},
}
# These could speak of trees or a road, but not from a decoder that knows only buildings.
_BUILDING_AMOUNTS = {"a|is|has|(dis)?appears": (1, 1), "some": (2, 6), "are|have": (2, math.inf)}
_BUILDING_CLAIMS = {
    "buildings": rf"{BUILDINGS}|one|two|three|several|some|many|small|large|is|are|have|been",
    "ground": "patch|ground|changed",
    "gone": "demolished|removed|disappears?",
    "both": "and",
    "middle": "middle|near",
    **{words: words for words in _BUILDING_AMOUNTS},
}


def shares_by_side(cells: FloatMap | Mask) -> dict[str, float]:
    half, total = len(cells) // 2, float(cells.sum()) + 1e-6
    parts = {"top": cells[:half], "bottom": cells[half:]}
    parts |= {"left": cells[:, :half], "right": cells[:, half:]}
    parts["middle"] = cells[half // 2 : -half // 2, half // 2 : -half // 2]
    shares = {side: float(part.sum()) / total for side, part in parts.items()}
    return shares | {"corner": float(cells.reshape(2, half, 2, half).sum((1, 3)).max()) / total}


def true_sides(cells: FloatMap | Mask) -> dict[str, bool]:
    """Whether a caption may name each. Where nothing is marked, none."""
    shares = shares_by_side(cells).items()
    return {side: share >= (0.5 if side == "corner" else _LEAST_SHARE) for side, share in shares}


def plainest_sentence(appeared: int, removed: int) -> str:
    if not appeared and not removed:
        return UNNAMED_CHANGE
    subject = "a building is" if max(appeared, removed) == 1 else "some buildings are"
    return f"{subject} {'built' if appeared >= removed else 'removed'}"


class Claims:
    """`counts` adds number and direction; only a decoder taught under them stays fluent."""

    def __init__(
        self, words: Sequence[str], counts: bool = True, only_buildings: bool = False
    ) -> None:
        self._counts = counts
        self._amounts = AMOUNTS | (_BUILDING_AMOUNTS if only_buildings else {})
        self._words = {
            claim: np.array([bool(re.fullmatch(pattern, word)) for word in words])
            for claim, pattern in (_CLAIMS | (_BUILDING_CLAIMS if only_buildings else {})).items()
        }

    def contradicted_by(self, found: Buildings) -> Mask:
        """True for each word that may not be said."""
        count = found.appeared + found.removed
        true = true_sides(found.mask) | {"buildings": count > 0, "ground": count == 0}
        true["both"] = min(found.appeared, found.removed) > 0
        if self._counts and count:
            amounts = {count, found.appeared, found.removed} - {0}
            for words, (fewest, most) in self._amounts.items():
                true[words] = any(fewest <= amount <= most for amount in amounts)
            true |= {"built": found.appeared > 0, "gone": found.removed > 0}
        banned = np.zeros_like(self._words["corner"])
        for claim, holds in true.items():
            if not holds and claim in self._words:
                banned |= self._words[claim]
        return banned
