"""Makes change that is no new house on bare land: a lot put to another use, or a new road.

Each has a decoy that leaves the same seams on both dates and is no change.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from changecap.imagery.bands import Pixels
from changecap.imagery.grid import TILE
from changecap.training.augment.images import turn_image
from changecap.training.augment.pasting import blend
from changecap.training.data.pairs import Pair
from changecap.training.language.rewriting import TURNS

Dates = tuple[Pixels, Pixels]
# Without a footprint, and on unfamiliar ground, any fuller sentence would be a guess.
UNNAMED_CHANGE = "a patch of ground has changed"
_TRIES = 8


@dataclass(frozen=True, kw_only=True)
class _MadePair(Pair):
    dates: Dates

    def images(self) -> Dates:
        return self.dates[0].copy(), self.dates[1].copy()


def donor_of(quiet: Sequence[Pair], rng: Generator) -> Dates:
    turn = int(rng.integers(TURNS))
    before, after = quiet[int(rng.integers(len(quiet)))].images()
    return turn_image(before, turn), turn_image(after, turn)


def _lot(rng: Generator) -> Pixels:
    sides = np.exp(rng.uniform(np.log(26), np.log(100))) * rng.uniform(0.75, 1.3, 2)
    degrees = rng.uniform(0, 90) * (rng.random() < 0.4)
    corners = cv2.boxPoints((tuple(rng.uniform(10, TILE - 10, 2)), tuple(sides), degrees))
    return cv2.fillPoly(np.zeros((TILE, TILE), np.uint8), [corners.astype(np.int32)], (1,))


def _is_built_up(pixels: Pixels) -> bool:
    """Trees in place of trees, or of grass, would be no change to an analyst."""
    red, green, blue = pixels.astype(np.float32).T
    return bool(np.mean(2 * green - red - blue > 14) < 0.3 and green.std() > 22)


def redevelop(dates: Dates, donor: Callable[[], Dates], rng: Generator) -> Pixels:
    """Replaces a lot of the after date, in place. Returns it; it is empty if none was fit."""
    before, after = dates
    new = donor()[1]
    for _ in range(_TRIES):
        lot = _lot(rng)
        if _is_built_up(new[lot > 0]):
            blend(after, new, lot, 1)
            if rng.random() < 0.4:
                blend(before, donor()[0], lot, 1)
            return lot
    return np.zeros((TILE, TILE), np.uint8)


def redeveloped_pairs(pairs: Sequence[Pair]) -> list[Pair]:
    """A changed copy of each quiet pair, with the lot as its mask."""
    quiet, rng = [pair for pair in pairs if not pair.changed], np.random.default_rng(0)
    made: list[Pair] = []
    for pair in quiet:
        dates = pair.images()
        if (lot := redevelop(dates, lambda: donor_of(quiet, rng), rng)).any():
            said = (UNNAMED_CHANGE,)
            made.append(_MadePair(pair.before, pair.after, True, said, lot, False, dates=dates))
    return made


def transplant(dates: Dates, donor: Dates, rng: Generator) -> None:
    """The decoy: one lot of another quiet pair, on both dates."""
    lot = _lot(rng)
    for date, patch in zip(dates, donor, strict=True):
        blend(date, patch, lot, 1)


def lay_road(images: list[Pixels], rng: Generator) -> Pixels:
    """Draws one road on each of the images, in place, and returns its extent."""
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(np.full(24, rng.normal(0, 0.06)))
    points = np.cumsum(16 * np.column_stack([np.cos(heading), np.sin(heading)]), 0)
    points += rng.uniform(40, TILE - 40, 2) - points[rng.integers(10, 24)]
    road = np.zeros((TILE, TILE), np.uint8)
    cv2.polylines(road, [points.astype(np.int32)], False, (1,), int(rng.integers(8, 22)))
    for image in images:
        wear = cv2.resize(rng.normal(0, 6, (24, 24)), (TILE, TILE))[..., None]
        level = np.clip(image.mean() + rng.uniform(25, 100), 100, 225)
        colour = level * (1 + rng.uniform(0, 0.08) * np.array([1, 0, -1.5]))
        blend(image, (colour + wear + 0.15 * (image - image.mean())).clip(0, 255), road, 1)
    return road
