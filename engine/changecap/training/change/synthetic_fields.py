"""Draws farmland, for data that is nearly all towns. Another crop is no change."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import Image, Integers
from changecap.training.augment.images import billows
from changecap.training.augment.pasting import blend
from changecap.training.change.cover_labels import is_of
from changecap.training.change.samples import BUILT_BEFORE, GROUND, NO, UNKNOWN, YES, Sample, grown

# Lush, dark, blue-green, olive, straw, and dull fallow.
_CROPS = np.array(
    [(70, 120, 60), (50, 75, 50), (65, 115, 95), (100, 105, 65), (150, 135, 100), (95, 92, 80)]
)
_SOILS = np.array([(190, 160, 130), (170, 125, 100), (205, 190, 165), (135, 105, 85)])


def _parcels(side: int, rng: Generator) -> Integers:
    """Strips at some angle, each cut across into fields."""
    rows, columns = np.mgrid[:side, :side] + rng.uniform(0, 4) * billows(side, rng, (3, 1.0))
    angle, width, length = rng.uniform(0, np.pi), rng.uniform(14, 90), rng.uniform(40, 200)
    strips = ((rows * np.cos(angle) + columns * np.sin(angle)) // width).astype(int)
    along = columns * np.cos(angle) - rows * np.sin(angle) + rng.uniform(0, length, 64)[strips]
    return np.asarray((7 * strips + along // length) % 64, int)


def add_fields(
    sample: Sample, grounds: Sequence[Image], classes: Sequence[str], rng: Generator
) -> None:
    """Over all but the buildings and the trees. `grounds` lend their texture."""
    side, labels = len(sample.labels), sample.labels
    yards = grown(labels[..., BUILT_BEFORE] == YES, 8)
    land, parcels = ~yards & ~is_of(sample.cover[..., 0], classes, "trees"), _parcels(side, rng)
    banks = cv2.morphologyEx(parcels.astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0
    greys = np.array([ground.mean(-1) + 1 for ground in grounds])
    textures = greys / greys.mean((1, 2), keepdims=True)
    rows, columns = np.indices(parcels.shape)
    for date, image in enumerate((sample.before, sample.after)):
        ploughed = rng.random(64) < 0.15
        crops = _CROPS[rng.choice(rng.integers(len(_CROPS), size=2), 64)]
        colours = np.where(ploughed[:, None], _SOILS[rng.integers(len(_SOILS))], crops)
        colours = colours * rng.uniform(0.85, 1.15, (64, 1)) * rng.uniform(0.95, 1.05, (64, 3))
        texture = textures[rng.integers(len(grounds), size=64)[parcels], rows, columns]
        shading = texture ** rng.uniform(0.2, 1) * np.where(banks, rng.uniform(0.65, 1.4), 1)
        fields = (colours[parcels] * shading[..., None]).clip(0, 255).astype(np.uint8)
        softened = cv2.GaussianBlur(fields, (0, 0), rng.uniform(0.5, 1.8))
        blend(image, softened, land.view(np.uint8), 0)
        cover = np.where(ploughed, classes.index("bare"), classes.index("vegetation"))
        sample.cover[land, date] = cover[parcels[land]]
    labels[land] = NO
    # A ploughed field looks as a building site does.
    labels[land & (sample.cover[..., 0] != sample.cover[..., 1]), GROUND] = UNKNOWN
