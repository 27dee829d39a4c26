"""Words that a tile's own building mask contradicts, and that its caption therefore may not use."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from changecap.inference.vocabulary import BUILDINGS

# Of 4 m² each: just over the default least footprint. It does not follow --min-area, because
# hiding a house's footprint must not force a false caption on its tile.
_LEAST_CELLS = 6
_LEAST_SHARE = 0.7  # of the changed area, for a side to be named
_CLAIMS = {
    "buildings": BUILDINGS,
    "corner": "corner",
    "top": r"(.*-)?(top|upper)(-.*)?",
    "bottom": r"(.*-)?(bottom|lower)(-.*)?",
    "left": r"(.*-)?left(-.*)?",
    "right": r"(.*-)?right(-.*)?",
}


class Claims:
    def __init__(self, words: Sequence[str]) -> None:
        self._words = {
            claim: np.array([bool(re.fullmatch(pattern, word)) for word in words])
            for claim, pattern in _CLAIMS.items()
        }

    def contradicted_by(self, change: NDArray[Any]) -> NDArray[Any]:
        """True for each word that may not be said. `change` holds the mask's logits."""
        _, regions, stats, _ = cv2.connectedComponentsWithStats((change > 0).view(np.uint8))
        mask = (change > 0) & (stats[regions, cv2.CC_STAT_AREA] >= _LEAST_CELLS)
        half, area = len(mask) // 2, int(mask.sum())
        parts = {
            "buildings": mask,
            "top": mask[:half],
            "bottom": mask[half:],
            "left": mask[:, :half],
            "right": mask[:, half:],
        }
        quarters = mask.reshape(2, half, 2, half).sum((1, 3))
        # Without a footprint, nothing bears out a side either.
        banned = self._words["corner"] & (2 * quarters.max() <= area)
        for claim, part in parts.items():
            if not area or part.sum() < _LEAST_SHARE * area:
                banned |= self._words[claim]
        return banned
