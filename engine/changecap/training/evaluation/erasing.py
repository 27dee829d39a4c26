"""Makes rare changes from single dates: a real pool or building is painted out of the first."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import Image, Integers, Mask
from changecap.imagery.grid import TILE
from changecap.resultfile.cover_words import POOL
from changecap.training.augment.images import other_camera
from changecap.training.augment.pasting import blend
from changecap.training.data.pairs import PIXEL_M, Pair
from changecap.training.data.tiles import OUTSIDE, Tile, zoom_of
from changecap.training.evaluation.outlines import Found, drawn

SMALL_M2 = ((20, 50), (50, 100))
LARGE_M2 = 2000
_MOST_SMALL, _MOST_LARGE = 40, 12  # of a size, from one dataset
_LEAST_POOL_M2 = 6
_ONE_ROOF = 0.8  # of its enclosing rectangle; houses whose marks run together fill less
_SWATCH = 32  # pixels of ground to paint with
_REACH = 4  # pixels beyond the mask, for a shadow or a pool's rim

Finder = Callable[[Image, Image], Found]


@dataclass(frozen=True)
class Building:
    pair: Pair
    label: int
    area_m2: float
    compact: bool


def _lawn_like(swatch: Image) -> float:
    """Green and even: a pattern would repeat, and look built."""
    red, green, blue = swatch.mean((0, 1))
    return float(green - max(red, blue) - swatch.std((0, 1)).mean())


def with_earlier_date(
    image: Image, gone: Mask, marked: Mask, rng: Generator
) -> tuple[Image, Image]:
    """`gone` lies under the most lawn-like of some swatches of other ground, in another light."""
    taken = (marked | ~image.any(-1)).astype(np.float32)
    crowding = cv2.boxFilter(taken, -1, (_SWATCH, _SWATCH), anchor=(0, 0))[:-_SWATCH, :-_SWATCH]
    corners = rng.choice(np.argwhere(crowding <= crowding.min() + 1e-6), 40)
    swatches = [image[y : y + _SWATCH, x : x + _SWATCH] for y, x in corners]
    swatch = max(swatches, key=_lawn_like)
    below, right = (side - _SWATCH for side in gone.shape)
    earlier = image.copy()
    ground = cv2.copyMakeBorder(swatch, 0, below, 0, right, cv2.BORDER_REFLECT)
    blend(earlier, ground, gone.astype(np.uint8), _REACH)
    return other_camera(earlier, rng, 0.5) * image.any(-1, keepdims=True), image


def new_pools(find: Finder, tiles: Sequence[Tile]) -> tuple[list[bool], list[bool]]:
    """Whether each pool is half covered by new pools; and whether each new pool touches none."""
    rng = np.random.default_rng(0)
    found: list[bool] = []
    false: list[bool] = []
    for tile in tiles:
        pools = np.asarray(tile.marks) == 1
        patches = find(*with_earlier_date(tile.after, pools, pools, rng)).ground
        patches = [patch for patch in patches if patch.cover_after == POOL]
        _, labels = cv2.connectedComponents(pools.astype(np.uint8))
        areas, covered = (
            np.bincount(labels.ravel(), w)[1:] for w in (None, drawn(patches).ravel())
        )
        found += list((2 * covered >= areas)[areas * PIXEL_M**2 >= _LEAST_POOL_M2])
        false += [not pools[drawn([patch])].any() for patch in patches]
    return found, false


def _labels(pair: Pair) -> Integers:
    marks = np.asarray(pair.marks())
    roofs = ((marks > 0) & (marks != OUTSIDE)).astype(np.uint8)
    return cv2.connectedComponents(roofs, connectivity=4)[1]


def whole_buildings(pairs: Sequence[Pair]) -> list[Building]:
    """In a fixed random order. Only a large one may be cut by its picture's edge."""
    found = []
    for pair in pairs:
        labels = _labels(pair)
        cut = {*labels[[0, -1]].flat, *labels[:, [0, -1]].flat}
        for label, pixels in enumerate(np.bincount(labels.ravel())):
            area = pixels * pair.pixel_m**2
            if label and area > LARGE_M2:
                _, sides, _ = cv2.minAreaRect(cv2.findNonZero((labels == label).view(np.uint8)))
                found.append(Building(pair, label, area, pixels >= _ONE_ROOF * np.prod(sides)))
            elif label and label not in cut:
                found.append(Building(pair, label, area, True))
    return [found[index] for index in np.random.default_rng(0).permutation(len(found))]


def _erased(
    find: Finder, building: Building, side: int, centre: Sequence[float], rng: Generator
) -> tuple[Found, Mask]:
    """In a window of `side` pixels that has the building at `centre`."""
    pair, labels = building.pair, _labels(building.pair)
    own, zoom = labels == building.label, zoom_of(pair)
    shift = (centre - zoom * np.argwhere(own).mean(0)[::-1]).round()
    matrix = np.column_stack([zoom * np.eye(2), shift])
    image, gone, marked = (
        cv2.warpAffine(layer.astype(np.uint8), matrix, (side, side))
        for layer in (pair.images()[0], own, labels > 0)
    )
    return find(*with_earlier_date(image, gone > 0, marked > 0, rng)), gone > 0


def small_buildings_found(
    find: Finder, buildings: Sequence[Building], least: float, most: float
) -> Iterator[bool]:
    """Each is its tile's only change, and is found when outlines cover half of it."""
    rng = np.random.default_rng(0)
    sharp = (one for one in buildings if least <= one.area_m2 < most and zoom_of(one.pair) == 1)
    for building in islice(sharp, _MOST_SMALL):
        found, roof = _erased(find, building, TILE, rng.uniform(32, TILE - 32, 2).tolist(), rng)
        yield bool(drawn(found.footprints)[roof].mean() >= 0.5)


def large_roofs_outlined(find: Finder, buildings: Sequence[Building]) -> Iterator[float]:
    """The share of each that one outline covers, where it lies on the corner of four tiles."""
    rng = np.random.default_rng(0)
    large = (one for one in buildings if one.area_m2 > LARGE_M2 and one.compact)
    for building in islice(large, _MOST_LARGE):
        found, roof = _erased(find, building, 2 * TILE, (TILE, TILE), rng)
        yield max((drawn([one], 2 * TILE)[roof].mean() for one in found.footprints), default=0.0)
