"""Makes change where there was none: buildings erased or pasted, and lots cleared.

Seams must not give the answer away, so each has a decoy that leaves the same seams and no changed
building. Every function alters its sample in place.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import Image, Mask
from changecap.training.augment import pasting
from changecap.training.augment.images import adjust, billows, reroofed
from changecap.training.augment.pasting import Cutout, blend, random_lot
from changecap.training.change.samples import (
    BUILT_AFTER,
    BUILT_BEFORE,
    CHANGE,
    GROUND,
    NO,
    UNKNOWN,
    YES,
    Sample,
    grown,
)

OpenGround = Callable[[Mask], Image]  # a picture that has no building under the mask


def _some_buildings(labels: Image, rng: Generator, lone: bool) -> Mask:
    """A few neighbours that stand on both dates, or a `lone` one of the smallest."""
    count, parts, stats, centres = cv2.connectedComponentsWithStats(
        (labels[..., BUILT_BEFORE] == YES).view(np.uint8), connectivity=4
    )
    settled = np.bincount(parts.ravel(), (labels[..., CHANGE] != NO).ravel(), count) == 0
    fit = np.flatnonzero(settled & (stats[:, cv2.CC_STAT_AREA] >= 40))
    fit = fit[fit > 0]
    if lone:
        smallest = fit[np.argsort(stats[fit, cv2.CC_STAT_AREA])]
        return np.isin(parts, rng.permutation(smallest[: 1 + len(fit) // 2])[:1])
    spot = len(labels) * rng.uniform(0.3, 0.7, 2)
    nearest = fit[np.argsort(np.hypot(*(centres[fit] - spot).T))]
    return np.isin(parts, nearest[: int(rng.choice([1, 1, 2, 3, 5, 9]))])


def erase_buildings(
    sample: Sample, ground: OpenGround, rng: Generator, decoy: bool, lone: bool = False
) -> None:
    """Off the after date; as a decoy, off both."""
    labels = sample.labels
    gone = _some_buildings(labels, rng, lone)
    if not gone.any():
        return
    others = (labels[..., BUILT_BEFORE] == YES) & ~gone
    # Wide enough to take the shadow, and a roof that lies a little off its outline.
    reach = rng.integers(2, 7) if lone else rng.integers(4, 10)
    lot = (grown(gone, int(reach)) & ~grown(others, 1)) | gone
    for image in (sample.before, sample.after) if decoy else (sample.after,):
        blend(image, ground(lot), lot.view(np.uint8), int(rng.integers(0, 3)))
    labels[lot, BUILT_AFTER], labels[grown(lot, 2), GROUND] = NO, UNKNOWN
    sample.cover[lot, 1] = UNKNOWN
    if decoy:
        labels[lot, BUILT_BEFORE], sample.cover[lot, 0] = NO, UNKNOWN
        return
    labels[gone, CHANGE] = labels[gone, GROUND] = YES
    if rng.random() < 0.25:
        sample.before[:] = reroofed(sample.before, gone.view(np.uint8), rng)


def clear_lot(sample: Sample, bare: Image, rng: Generator) -> None:
    """Bright bare ground of a building's size and shape, which is no building."""
    labels = sample.labels
    lot = random_lot(len(labels), rng) & ~grown(labels[..., BUILT_BEFORE] == YES, 4)
    if lot.any():
        blend(sample.after, reroofed(bare, np.ones_like(lot, np.uint8), rng), lot.view(np.uint8), 1)
        difference = cv2.absdiff(sample.before, sample.after)[lot].mean()
        labels[grown(lot, 3), GROUND] = UNKNOWN
        labels[lot, GROUND] = YES if difference > 45 else UNKNOWN
        labels[lot, BUILT_AFTER], sample.cover[lot, 1] = NO, UNKNOWN
        # Where the buildings are unknown, the lot may have covered one.
        labels[lot & (labels[..., BUILT_BEFORE] == UNKNOWN), CHANGE] = UNKNOWN


def add_cloud(sample: Sample, rng: Generator) -> None:
    """Over part of the after date. Cloud is bright and smooth, but neither a roof nor a change."""
    side = len(sample.labels)
    depth = billows(side, rng, (3, 1.0), (7, 0.35), (20, 0.1)) + rng.uniform(-0.5, 1.2)
    cover = (depth * rng.uniform(0.6, 3)).clip(0, rng.uniform(0.75, 1.3)).clip(0, 1)
    white = (rng.uniform(170, 245) + 6 * depth)[..., None] * rng.uniform(0.97, 1.03, 3)
    sample.after[:] = (sample.after + cover[..., None] * (white - sample.after)).clip(0, 255)
    sample.labels[cover > 0.4, BUILT_AFTER] = UNKNOWN
    sample.cover[cover > 0.3, 1] = UNKNOWN
    sample.labels[cover > 0.4, :BUILT_BEFORE] = NO
    sample.labels[cover > 0.95, BUILT_AFTER] = NO


def paste_buildings(sample: Sample, cutouts: Sequence[Cutout], rng: Generator, decoy: bool) -> None:
    """Onto the after date; as a decoy, onto both, in another light."""
    labels, side = sample.labels, len(sample.labels)
    taken = np.zeros((side, side), bool)
    for _ in range(int(rng.choice([1, 1, 2, 3, 5]))):
        cutout = pasting.varied(cutouts[int(rng.integers(len(cutouts)))], side, rng)
        box, reach = pasting.somewhere(cutout.mask.shape, side, rng), int(rng.integers(1, 6))
        roof = cutout.mask > 0
        if (taken[box] & grown(roof, reach)).any():
            continue
        taken[box] |= roof
        blend(sample.after[box], cutout.built, cutout.mask, reach)
        patch, yard = labels[box], grown(roof, reach)
        patch[yard, BUILT_AFTER] = roof[yard]
        sample.cover[box][grown(roof, 8)] = UNKNOWN
        if decoy:
            lit = adjust(cutout.again, np.exp(rng.uniform(-0.2, 0.2)), rng.uniform(0.8, 1.2), 1.0)
            blend(sample.before[box], lit, cutout.mask, reach)
            patch[yard, BUILT_BEFORE] = roof[yard]
            continue
        patch[grown(roof, 8), GROUND] = UNKNOWN
        if cutout.bare is not None and rng.random() < 0.6:
            blend(sample.before[box], cutout.bare, cutout.mask, int(rng.integers(reach, 8)))
            patch[roof, BUILT_BEFORE] = NO
        patch[roof, CHANGE] = patch[roof, GROUND] = YES


def lean(sample: Sample, rng: Generator) -> None:
    """A second date for a single one: the roofs move against the ground, as seen from aside."""
    roofs = (sample.labels[..., BUILT_BEFORE] == YES).view(np.uint8)
    step = tuple(rng.integers(-5, 6, 2))
    moved = np.roll(roofs, step, (0, 1))
    blend(sample.after, np.roll(sample.before, step, (0, 1)), moved, 1)
    sample.labels[roofs > 0, BUILT_AFTER] = sample.cover[moved > 0, 1] = UNKNOWN
    sample.labels[moved > 0, BUILT_AFTER] = YES


def unrelated(first: Sample, second: Sample) -> Sample:
    """Two places as a pair. It teaches two building maps, and that new ground is no new roof."""
    labels = np.full_like(first.labels, UNKNOWN)
    dates = first.labels[..., BUILT_BEFORE], second.labels[..., BUILT_BEFORE]
    labels[..., BUILT_BEFORE], labels[..., BUILT_AFTER] = dates
    labels[(dates[0] == NO) & (dates[1] == NO), CHANGE] = NO
    for own, other in (dates, dates[::-1]):
        labels[(own == YES) & ~grown(other != NO, 10), CHANGE] = YES
    cover = np.stack([first.cover[..., 0], second.cover[..., 0]], -1)
    return Sample(first.before, second.before, labels, cover, None)
