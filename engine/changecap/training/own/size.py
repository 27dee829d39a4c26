"""Whether a training set has enough buildings to make a model of use."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from changecap.training.data.pairs import BUILDINGS_INDEX, read_buildings
from changecap.training.own.labels import BUILDING

_ENOUGH = 100


def size_warning(buildings: int) -> str:
    """Empty where there are enough."""
    if buildings >= _ENOUGH:
        return ""
    return (
        f"Only {buildings:,} building(s) could be used. A model that learns from fewer than "
        f"{_ENOUGH} may find nothing at all; give more imagery."
    )


def too_few_buildings(folders: Sequence[Path]) -> str:
    """The warning for datasets that were made from footprints; empty beside any other kind."""
    if not all((folder / BUILDINGS_INDEX).exists() for folder in folders):
        return ""
    count = 0
    for folder in folders:
        for square in (one for split in ("train", "val") for one in read_buildings(folder, split)):
            built = np.asarray(square.marks()) == BUILDING
            count += cv2.connectedComponents(built.view(np.uint8))[0] - 1
            if count >= _ENOUGH:
                return ""
    return size_warning(count)
