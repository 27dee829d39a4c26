"""Makes change of land cover: ground taken from another place, pools, and very large roofs.

As in `synthetic`, each function alters its sample in place, and has a decoy with the same seams.
"""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import Image, Mask
from changecap.training.augment import pasting
from changecap.training.augment.images import adjust, billows, turn_image
from changecap.training.augment.pasting import Cutout, blend, random_lot
from changecap.training.change.cover_labels import BUILDING, could_be_the_season, is_of, opened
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

_LEAST_PIXELS = 500


def _open_ground(sample: Sample) -> Mask:
    """Known to be no building, and not to have changed."""
    built = (sample.cover == BUILDING) | (sample.labels[..., BUILT_BEFORE:] == YES)
    settled = ~np.isin(sample.labels[..., GROUND], (YES, UNKNOWN))
    return ~grown(built[..., 0] | built[..., 1], 3) & settled


def swap_cover(sample: Sample, donor: Sample, classes: Sequence[str], rng: Generator) -> None:
    """The after date takes a stretch of one of the donor's classes, in the shape that it has.

    The same class from elsewhere, such as another crop or other parked cars, is the decoy.
    """
    source = np.where(donor.labels[..., BUILT_BEFORE] == YES, BUILDING, donor.cover[..., 0])
    areas = np.bincount(source.ravel(), minlength=256)[1 : len(classes)]
    if not (areas >= _LEAST_PIXELS).any():
        return
    # Roads are the commonest change that is missed, and cover little of their picture.
    odds = (areas >= _LEAST_PIXELS) * np.where(np.array(classes[1:]) == "paved", 2.5, 1.0)
    index = 1 + rng.choice(len(odds), p=odds / odds.sum())
    stretch = ~opened(source != index, 2)
    if stretch.mean() > 0.35 or rng.random() < 0.2:
        stretch &= grown(random_lot(len(source), rng), int(rng.integers(1, 12)))
    stretch = opened(stretch & _open_ground(sample), 3)
    blend(sample.after, donor.before, stretch.view(np.uint8), int(rng.integers(0, 2)))
    before, ground = sample.cover[..., 0], sample.labels[..., GROUND]
    sample.cover[grown(stretch, 2), 1] = UNKNOWN
    sample.cover[stretch, 1], sample.labels[stretch, BUILT_AFTER] = index, NO
    differs = stretch & (before != index)
    doubtful = (before == UNKNOWN) | could_be_the_season(before, sample.cover[..., 1], classes)
    ground[grown(differs, 1)] = UNKNOWN
    ground[opened(differs & ~doubtful, 2)] = YES


def paste_pool(
    sample: Sample, pools: Sequence[Cutout], classes: Sequence[str], rng: Generator, decoy: bool
) -> None:
    """With its rim, near the middle, on the after date; as a decoy, on both."""
    cutout, turn = pools[int(rng.integers(len(pools)))], int(rng.integers(8))
    zoom, side = rng.uniform(0.75, 1.3), len(sample.labels)
    built, mask = (
        turn_image(cv2.resize(layer, None, fx=zoom, fy=zoom), turn)
        for layer in (cutout.built, cutout.mask)
    )
    free = _open_ground(sample) & ~is_of(sample.cover[..., 0], classes, "pool", "water")
    margin, water, reach = side // 6, mask > 0, int(rng.integers(1, 6))
    if max(mask.shape) >= side - 2 * margin:
        return
    inner = np.s_[margin:-margin, margin:-margin]
    boxes = (pasting.somewhere(mask.shape, side - 2 * margin, rng) for _ in range(12))
    if not (box := next((box for box in boxes if free[inner][box][water].all()), None)):
        return
    labels, cover = sample.labels[inner][box], sample.cover[inner][box]
    for date, image in enumerate((sample.before, sample.after)):
        if date or decoy:
            # A pool's water goes from turquoise to dark blue or green between flights.
            shade = adjust(built, rng.uniform(0.55, 1.1) * rng.uniform(0.85, 1.1, 3), 1.0, 1.0)
            blend(image[inner][box], np.where(water[..., None], shade, built), mask, reach)
            cover[grown(water, reach + 1), date] = UNKNOWN
            cover[water, date], labels[water, BUILT_BEFORE + date] = classes.index("pool"), NO
    if not decoy:
        labels[grown(water, reach + 1), GROUND] = UNKNOWN
        labels[water, GROUND] = YES


def fill_pools(sample: Sample, classes: Sequence[str], rng: Generator) -> None:
    """Covers the pools of the before date with the ground beside them."""
    water = is_of(sample.cover[..., 0], classes, "pool")
    lot = grown(water, int(rng.integers(2, 7))) & (sample.labels[..., BUILT_BEFORE] != YES)
    steps = (tuple(rng.integers(-50, 51, 2)) for _ in range(12))
    unfit = grown(water, 2) | (sample.cover[..., 0] == BUILDING)
    step = min(steps, key=lambda step: np.roll(unfit, step, (0, 1))[lot].sum())
    if np.roll(water, step, (0, 1))[lot].any():
        return
    blend(sample.before, np.roll(sample.before, step, (0, 1)), lot.view(np.uint8), 1)
    moved = np.roll(sample.cover[..., 0], step, (0, 1))
    sample.cover[lot, 0] = np.where(moved == BUILDING, UNKNOWN, moved)[lot]
    sample.labels[lot, GROUND] = sample.labels[lot, BUILT_BEFORE] = UNKNOWN
    sample.labels[water, GROUND] = YES


def add_woods(
    sample: Sample, woods: Sequence[Image], classes: Sequence[str], rng: Generator
) -> None:
    """Sets the buildings among trees, whose crowns hide more of them on one date.

    A roof that still shows is the decoy. Where one is `woods` altogether, it is a change.
    """
    side, labels = len(sample.labels), sample.labels
    roofs = labels[..., BUILT_BEFORE] == YES
    count, parts = cv2.connectedComponents(roofs.view(np.uint8), connectivity=4)
    # Houses in the woods stand far apart, so some of these are never built.
    fates = rng.choice(3, count, p=((0.6, 0.4, 0), (0.4, 0.4, 0.2))[rng.integers(2)])
    stays, new = (roofs & (fates[parts] == fate) for fate in (0, 2))
    crowns = billows(side, rng, (side // 16, 1.0), (side // 6, 0.5))
    yard = (rng.uniform(2, 14) + 4 * billows(side, rng, (side // 30, 1.0))).clip(1)
    hidden = []
    for date, image in enumerate((sample.before, sample.after)):
        standing = stays | new if date else stays
        clearing = cv2.distanceTransform((~standing).view(np.uint8), cv2.DIST_L2, 3) < yard
        overhang = crowns > (rng.uniform(0.8, 2.5) if date else rng.uniform(-0.7, 0.6))
        trees = ~clearing | overhang | (grown(roofs & ~standing, 4) & ~grown(standing, 1))
        shadow = np.roll(trees, tuple(rng.integers(-5, 6, 2)), (0, 1))
        blend(image, (image * rng.uniform(0.3, 0.8)).astype(np.uint8), shadow.view(np.uint8), 0)
        blend(image, woods[date], trees.view(np.uint8), 0)
        labels[trees, BUILT_BEFORE + date] = np.where(standing, UNKNOWN, NO)[trees]
        sample.cover[trees, date] = classes.index("trees")
        hidden.append(trees)
    labels[..., CHANGE] = NO
    labels[hidden[0] & hidden[1], GROUND] = NO
    labels[grown(new, 16), GROUND] = UNKNOWN
    shown = np.bincount(parts.ravel(), ~hidden[0].ravel(), count) / np.bincount(parts.ravel())
    labels[stays & (shown[parts] < 0.1), :BUILT_BEFORE] = UNKNOWN
    labels[new, :BUILT_BEFORE] = YES


def _flat_roof(side: int, rng: Generator) -> Image:
    """Sheets, ridges and roof lights, in white, grey, blue or red."""
    tint = rng.choice([(1, 1, 1), (1, 1, 1), (1, 0.97, 0.9), (0.55, 0.75, 1.1), (1.05, 0.7, 0.6)])
    roof = np.full((side, side), rng.uniform(95, 250))
    roof += cv2.resize(rng.normal(0, rng.uniform(0, 5), (8, 8)), (side, side))
    roof += rng.normal(0, rng.uniform(0, 4), (side, side))
    period = int(rng.integers(4, 70))
    roof += rng.uniform(0, 16) * (np.arange(side) % period < period * rng.choice([0.1, 0.5]))
    if rng.random() < 0.6:
        step, size = rng.integers(14, 50, 2), rng.integers(2, 6, 2)
        lights = np.outer(*(np.arange(side) % step[axis] < size[axis] for axis in (0, 1)))
        roof += rng.choice([-60, -30, 30]) * lights
    return (roof[..., None] * tint).clip(0, 255).astype(np.uint8)


def add_warehouse(sample: Sample, rng: Generator, decoy: bool) -> None:
    """A roof too large to see whole, with its shadow; as a decoy, on both dates."""
    side, degrees = len(sample.labels), rng.uniform(0, 90) * (rng.random() < 0.6)
    centre, size = tuple(side * rng.uniform(0.1, 0.9, 2)), tuple(rng.uniform(60, 260, 2))
    corners = cv2.boxPoints((centre, size, degrees)).astype(np.int32)
    mask = cv2.fillPoly(np.zeros((side, side), np.uint8), [corners], (1,))
    turning = cv2.getRotationMatrix2D(centre, -degrees, 1.0)
    texture = cv2.warpAffine(_flat_roof(side, rng), turning, (side, side), None, 1, cv2.BORDER_WRAP)
    roof, labels = mask > 0, sample.labels
    for date, image in enumerate((sample.before, sample.after)):
        if date or decoy:
            cast = cv2.convexHull(np.vstack([corners, corners + rng.integers(-10, 11, 2)]))
            shadow = cv2.fillPoly(np.zeros_like(mask), [cast.astype(np.int32)], (1,))
            blend(image, (image * rng.uniform(0.25, 0.6)).astype(np.uint8), shadow, 0)
            blend(image, texture, mask, 0)
            labels[roof, BUILT_BEFORE + date], sample.cover[roof, date] = YES, BUILDING
    if decoy:
        labels[roof, :BUILT_BEFORE] = NO
    else:
        labels[roof, CHANGE] = labels[roof, GROUND] = YES
