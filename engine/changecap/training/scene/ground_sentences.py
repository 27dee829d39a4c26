"""Writes the sentence for a tile of ordinary ground from its map of land cover.

A map has one sentence, so that the decoder's doubt is about the ground and not about the wording.
A thing is named only where it is plainly there: the maps are a model's, and have stray specks.
"""

from __future__ import annotations

from collections.abc import Mapping

import cv2
import numpy as np

from changecap.arrays import Image, Integers, Mask
from changecap.resultfile.cover_words import BUILDING, CLASSES, POOL

SIDE = 64  # of a map; its pixels are about 2 m
_OPEN = ("trees", "vegetation", "bare", "water")
_NOUNS = {"trees": "woods", "vegetation": "fields", "bare": "bare ground", "water": "water"}
_AMID = {
    "trees": "among trees",
    "vegetation": "beside open land",
    "bare": "beside bare ground",
    "water": "by the water",
}
_ALONE = {
    "trees": "the ground is covered with trees",
    "vegetation": "it is a stretch of open fields",
    "bare": "it is a stretch of bare ground",
    "water": "it is a stretch of open water",
}
# By the main cover, and the one that comes second.
_MIXED = {
    ("trees", "vegetation"): "many trees grow with open land between them",
    ("trees", "bare"): "many trees grow with patches of bare ground",
    ("trees", "water"): "many trees grow beside the water",
    ("vegetation", "trees"): "some trees grow on open land",
    ("vegetation", "bare"): "there are fields and patches of bare ground",
    ("vegetation", "water"): "fields lie beside the water",
    ("bare", "trees"): "there is bare ground with some trees",
    ("bare", "vegetation"): "there is bare ground beside fields",
    ("bare", "water"): "there is bare ground beside the water",
    ("water", "trees"): "there is water with trees beside it",
    ("water", "vegetation"): "there is water with fields beside it",
    ("water", "bare"): "there is water with bare ground beside it",
}
_LEAST_ROOF, _LARGEST_HOUSE = 12, 160  # in pixels
_LARGE_ROOF_RADIUS = 8
Shares = Mapping[str, float]


def _parts(mask: Mask) -> Integers:
    """Left, top, width, height and area of each connected part."""
    return np.asarray(cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)[2][1:])


def _has_road(paved: Mask) -> bool:
    """Paving that runs most of the way across the tile."""
    return bool((_parts(paved)[:, 2:4].max(1) >= 0.7 * SIDE).any())


def _widest(mask: Mask) -> float:
    """The radius of the largest disc that fits."""
    return float(cv2.distanceTransform(np.pad(mask.view(np.uint8), 1), cv2.DIST_L2, 3).max())


def _ranked(shares: Shares) -> list[str]:
    """Water counts double, because it is what a reader would notice."""
    return sorted(_OPEN, key=lambda name: -shares[name] * (2 if name == "water" else 1))


def _unbuilt(shares: Shares, road: bool) -> str:
    main, second = sorted(_ranked(shares)[:2], key=lambda name: -shares[name])
    mixed = shares[second] >= (0.06 if second == "water" else 0.15)
    if shares["paved"] > 0.45:
        return "most of the ground is paved"
    if road and mixed:
        first, last = (_NOUNS[name] for name in _OPEN if name in (main, second))
        return f"a road runs past {first.replace('woods', 'trees')} and {last}"
    if road:
        return f"a road runs {'beside' if main == 'water' else 'through'} {_NOUNS[main]}"
    return _MIXED[main, second] if mixed else _ALONE[main]


def _subject(shares: Shares, roofs: Mask, pools: int) -> str:
    areas = _parts(roofs)[:, 4]
    areas = areas[areas >= _LEAST_ROOF]
    small = areas[areas <= _LARGEST_HOUSE]
    # Among fields, a blue roof passes for a pool, and a packed village for one large roof.
    urban = shares["vegetation"] < 0.35 and shares["paved"] >= 0.1
    if len(small) >= 5 and small.sum() >= 0.6 * areas.sum():
        noun = "houses"
    elif urban and _widest(roofs) >= _LARGE_ROOF_RADIUS:
        several = (areas > _LARGEST_HOUSE).sum() > 1
        return "large buildings stand" if several else "a large building stands"
    else:
        noun = "buildings"
    if len(areas) == 1:
        return "a building stands"
    if urban and pools > 1:
        return "houses with swimming pools stand"
    return f"{'many' if shares[BUILDING] >= 0.18 and len(areas) >= 6 else 'some'} {noun} stand"


def _setting(shares: Shares, road: bool, crowded: bool) -> str:
    main = _ranked(shares)[0]
    if shares[main] >= (0.1 if main == "water" else 0.3):
        return _AMID[main] + (" near a road" if road else "")
    if shares["paved"] >= 0.4 and not crowded:
        return "beside paved ground"
    if road:
        trees = " with trees" if shares["trees"] >= 0.12 else ""
        return f"along {'streets' if crowded else 'a road'}{trees}"
    return "close together" if crowded and shares[BUILDING] >= 0.3 else _AMID[main]


def ground_sentence(cover: Image) -> str:
    """`cover` is SIDE x SIDE, with indices into CLASSES. Other values are unknown."""
    counts = np.bincount(cover.ravel(), minlength=len(CLASSES))[: len(CLASSES)]
    shares = dict(zip(CLASSES, counts / max(1, counts.sum()), strict=True))
    roofs, paved, pools = (cover == CLASSES.index(name) for name in (BUILDING, "paved", POOL))
    road = _has_road(paved)
    if shares[BUILDING] < 0.02 or _parts(roofs)[:, 4].max() < 2 * _LEAST_ROOF:
        return _unbuilt(shares, road)
    subject = _subject(shares, roofs, int((_parts(pools)[:, 4] >= 3).sum()))
    return f"{subject} {_setting(shares, road, subject.startswith(('many', 'houses')))}"
