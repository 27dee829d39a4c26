"""Labels for buildings, from the teacher's maps of pairs whose masks mark only changed ground."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from changecap.arrays import FloatMap, Image, Mask
from changecap.imagery.grid import TILE
from changecap.inference.regions import Regions
from changecap.training.change.samples import (
    BUILT_AFTER,
    BUILT_BEFORE,
    CHANGE,
    GROUND,
    NO,
    UNKNOWN,
    YES,
    grown,
    labels_of,
)
from changecap.training.data.pairs import Pair

_ROOF, _NO_ROOF = 0.5, 0.3
_SURE_ROOF, _SURELY_NONE = 0.65, 0.2  # a building's mean, on its own date and on the other


def _one_date_only(own: FloatMap, other: FloatMap, possible: Mask) -> Mask:
    """Whole buildings, so that a roof that only leans is no change."""
    regions = Regions.of(own - _ROOF)
    sure = (regions.means(own) > _SURE_ROOF) & (regions.means(other) < _SURELY_NONE)
    return regions.painted(sure & (regions.means(possible) > 0.5)) > 0


def completed(labels: Image, roofs: Image) -> Image:
    """Fills in what `labels` leave unknown. `roofs` holds both dates' probabilities in 255ths."""
    labels, dates = labels.copy(), roofs.astype(np.float32) / 255
    change, ground = labels[..., CHANGE], labels[..., GROUND]
    # On unchanged ground the dates check each other: a pond seldom passes for a roof twice.
    checked = np.where(ground == NO, 0.55 * dates + 0.45 * dates[::-1], dates)
    for channel, own in zip((BUILT_BEFORE, BUILT_AFTER), checked, strict=True):
        layer, unknown = labels[..., channel], labels[..., channel] == UNKNOWN
        layer[unknown & (own < _NO_ROOF)], layer[unknown & (own > _ROOF)] = NO, YES
    everywhere, possible = np.ones(change.shape, bool), (change == UNKNOWN) & (ground != NO)
    standing = np.where(ground == NO, checked.max(0), dates.min(0)) > _ROOF
    change[(dates.max(0) < _NO_ROOF) | (standing & (ground != YES))] = NO
    for own, other in (dates, dates[::-1]):
        # The mask of one land use passes over buildings elsewhere, so it cannot deny them.
        change[grown(_one_date_only(own, other, everywhere), 3) & (ground == NO)] = UNKNOWN
        changed = _one_date_only(own, other, possible)
        change[changed] = ground[changed] = YES
    return labels


def taught_labels(roofs: Mapping[Pair, Image], described: Sequence[Pair]) -> dict[Pair, Image]:
    """A tile's sentence may rule buildings out, as on greenhouses, so its labels come first."""
    taught = {}
    for pair, maps in roofs.items():
        labels = labels_of(pair, maps.shape[1:])
        boxes = {
            tile: np.s_[tile.corner[0] :, tile.corner[1] :]
            for tile in described
            if tile.corner and tile.before == pair.before
        }
        for tile, box in boxes.items():
            part = labels[box][:TILE, :TILE]
            part[:] = labels_of(tile, part.shape)
        taught[pair] = completed(labels, maps)
        taught |= {tile: taught[pair][box][:TILE, :TILE] for tile, box in boxes.items()}
    return taught
