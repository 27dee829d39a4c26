"""What the two dates' cover maps add to a pair's labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from changecap.arrays import Image, Mask
from changecap.imagery.grid import TILE
from changecap.training.change.samples import (
    BUILT_AFTER,
    BUILT_BEFORE,
    CHANGE,
    GROUND,
    NO,
    PROBABLY_NO,
    UNKNOWN,
    YES,
    Sample,
    grown,
)
from changecap.training.data.cover_maps import CoverMaps, enlarged
from changecap.training.data.pairs import Kind, Pair

BUILDING = 0
# A map made by a model joins neighbouring houses, so only roofs wider than a row of them count.
_WIDE_ROOF = 22
_ROOF_LIKELIHOOD = np.zeros(256, np.uint8)
_ROOF_LIKELIHOOD[[BUILDING, UNKNOWN]] = 255, 100


def opened(mask: Mask, reach: int) -> Mask:
    """Without what is narrower than twice `reach`."""
    square = np.ones((2 * reach + 1,) * 2, np.uint8)
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, square).view(bool)


def is_of(cover: Image, classes: Sequence[str], *names: str) -> Mask:
    table = np.zeros(256, bool)
    table[[classes.index(name) for name in names if name in classes]] = True
    return table[cover]


def could_be_the_season(before: Image, after: Image, classes: Sequence[str]) -> Mask:
    """A field is green, then ploughed. Only a person's mask can say that it was dug up."""
    return is_of(before, classes, "vegetation", "bare") & is_of(
        after, classes, "vegetation", "bare"
    )


def cover_of(pair: Pair, shape: Sequence[int], maps: CoverMaps) -> Image:
    """Both dates' classes. A dataset's own mask outranks the maps."""
    if pair.corner and pair.after in maps:
        whole = replace(pair, corner=None)
        top, left = pair.corner
        return cover_of(whole, whole.images()[0].shape, maps)[top:, left:][:TILE, :TILE].copy()
    cover = np.stack([maps.of(date, shape) for date in (pair.before, pair.after)], -1)
    if pair.kind is Kind.FEATURE and pair.topics[0] in maps.classes:
        marked, index = np.asarray(pair.marks()) == YES, maps.classes.index(pair.topics[0])
        if pair.topics[0] == "pool":  # every pool is marked, but of paving only the streets
            cover[(cover == index) & ~marked[..., None]] = UNKNOWN
        cover[marked] = index
    return cover


def roofs_of(cover: Image) -> Image:
    """In the form of a roof teacher's maps."""
    return _ROOF_LIKELIHOOD[cover.transpose(2, 0, 1)]


def _add_buildings(labels: Image, cover: Image, own_guess: bool) -> None:
    """With `own_guess`, the buildings in `labels` are the model's, which the maps may correct."""
    for channel, date in zip((BUILT_BEFORE, BUILT_AFTER), cover.transpose(2, 0, 1), strict=True):
        built, roofs = labels[..., channel], date == BUILDING
        no_roof = ~grown(roofs | (date == UNKNOWN), 2)
        wide = opened(roofs, _WIDE_ROOF)
        if own_guess:
            built[(no_roof & (built == YES)) | (opened(roofs, 5) & (built == NO))] = UNKNOWN
            built[wide] = YES
        built[no_roof & (built == UNKNOWN)] = PROBABLY_NO
        built[wide & (built == UNKNOWN)] = YES


def _plain_changes(cover: Image, classes: Sequence[str]) -> Mask:
    """Stretches whose class changed in a way that a map's errors seldom mimic."""
    before, after = cover.transpose(2, 0, 1)
    differs = (before != after) & (cover != UNKNOWN).all(-1) & (cover != BUILDING).all(-1)
    differs &= ~could_be_the_season(before, after, classes)
    sealed = differs & is_of(cover, classes, "paved", "pool").any(-1)
    grown_up = is_of(after, classes, "trees") & is_of(before, classes, "vegetation")
    return opened(sealed, 3) | opened(differs & ~grown_up, 7)


def _add_ground(labels: Image, cover: Image, pair: Pair, maps: CoverMaps) -> None:
    ground, before, after = labels[..., GROUND], cover[..., 0], cover[..., 1]
    if pair.after.resolve() in maps.reviewed:
        ground[(before != after) & (cover != UNKNOWN).all(-1)] = YES
        return
    changed = _plain_changes(cover, maps.classes)
    if pair.kind is Kind.GROUND:
        # The mask of one land use passes over a new road elsewhere, so it cannot deny one.
        paved = opened(changed & is_of(cover, maps.classes, "paved").any(-1), 6)
        ground[grown(paved, 3) & (ground == NO)] = UNKNOWN
    elif pair.changed:
        same = (before == after) & (before != UNKNOWN) & (before != BUILDING)
        ground[opened(same, 2) & (ground == UNKNOWN)] = PROBABLY_NO
        ground[changed & (ground == PROBABLY_NO)] = UNKNOWN
        ground[changed & (ground == UNKNOWN)] = YES
    if pair.kind is Kind.TILE_LABEL and pair.changed:
        labels[~grown((cover == BUILDING).any(-1) | (cover == UNKNOWN).any(-1), 2), CHANGE] = NO
        for own, other in ((before, after), (after, before)):
            built = opened((own == BUILDING) & ~grown(np.isin(other, (BUILDING, UNKNOWN)), 2), 5)
            ground[built] = YES


def with_cover(sample: Sample, pair: Pair, maps: CoverMaps) -> Sample:
    if not maps.classes:
        return sample
    cover, labels = cover_of(pair, sample.labels.shape, maps), sample.labels.copy()
    if (cover != UNKNOWN).any():
        cover[labels[..., BUILT_BEFORE:] == YES] = BUILDING
        _add_buildings(labels, cover, pair.kind is Kind.TILE_LABEL)
        if pair.before != pair.after:
            _add_ground(labels, cover, pair, maps)
    if pair.after in maps.guessed and not pair.corner:
        dates = [enlarged(maps.guessed[date], cover.shape) for date in (pair.before, pair.after)]
        cover = np.where(cover == UNKNOWN, np.stack(dates, -1), cover)
    return replace(sample, labels=labels, cover=cover)
