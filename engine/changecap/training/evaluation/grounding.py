"""Checks captions, outlines and attention against the true building masks."""

from __future__ import annotations

import re
from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from rasterio.features import rasterize

from changecap.arrays import Image
from changecap.imagery.grid import TILE
from changecap.inference.captioners import Prediction, content_attention
from changecap.inference.vocabulary import BUILDINGS
from changecap.outlines.contours import attention_bands
from changecap.training.data.pairs import PIXEL_M
from changecap.training.evaluation.metrics import Scores, rate, share
from changecap.training.evaluation.outlines import Found, drawn, pixel_f1, recall_by_size
from changecap.training.language.rewriting import places, says_built, says_removed

_NEAR_M = 8


def places_of_buildings(sentence: str) -> list[tuple[int, int]]:
    """A building mask cannot speak for the place of a road."""
    clauses = re.split(r" (?:and|while) (?=a |an |the |some |many |several |two )", sentence)
    return [place for clause in clauses if re.search(BUILDINGS, clause) for place in places(clause)]


def borne_out(sentence: str, mask: Image) -> bool:
    """Buildings did change, and half of their area is in the halves or quarters that are named."""
    named = np.zeros((TILE, TILE), bool)
    halves = {-1: np.s_[: TILE // 2], 0: np.s_[:], 1: np.s_[TILE // 2 :]}
    for x, y in places_of_buildings(sentence) or [(0, 0)]:
        named[halves[y], halves[x]] = True
    return bool(mask.any() and 2 * mask[named].sum() >= mask.sum())


def _attention_scores(predictions: Sequence[Prediction], masks: Sequence[Image]) -> Scores:
    peaks, chances = [], []
    for prediction, mask in zip(predictions, masks, strict=True):
        if prediction.caption and mask.any():
            attention = content_attention(prediction.caption)
            side = len(attention)
            on_change = mask.reshape(side, TILE // side, side, -1).any((1, 3))
            peaks.append(on_change.flat[attention.argmax()])
            chances.append(on_change.mean())
    chance = round(float(np.mean(chances)), 3) if chances else None
    return {"attention peak on true change": rate(peaks), "the same by chance": chance}


def _band_scores(predictions: Sequence[Prediction], masks: Sequence[Image]) -> Scores:
    """By area, over the tiles whose buildings changed. One without a caption has no bands."""
    buildings = covered = banded = near = 0
    for prediction, mask in zip(predictions, masks, strict=True):
        buildings += int(mask.sum())
        if prediction.caption and mask.any():
            bands = attention_bands(content_attention(prediction.caption), (0, 0))
            under = rasterize([shapely.from_wkb(band.wkb) for band in bands], mask.shape) > 0
            metres = PIXEL_M * cv2.distanceTransform(1 - mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
            covered, banded = covered + int(mask[under].sum()), banded + int(under.sum())
            near += int((metres[under] <= _NEAR_M).sum())
    return {
        "changed buildings under the attention bands": share(covered, buildings),
        f"attention bands within {_NEAR_M} m of one": share(near, banded),
    }


def against_masks(tiles: Sequence[Found], masks: Sequence[Image]) -> Scores:
    predictions = [tile.prediction for tile in tiles]
    found = [drawn(tile.footprints) for tile in tiles]
    claims = [
        (text, mask, own)
        for prediction, mask, own in zip(predictions, masks, found, strict=True)
        if prediction.caption
        and (says_built(text := prediction.caption.text) or says_removed(text))
    ]
    return {
        "footprint pixel F1": pixel_f1(found, masks),
        "building captions borne out": rate([borne_out(text, mask) for text, mask, _ in claims]),
        "those that name a place": rate(
            [borne_out(text, mask) for text, mask, _ in claims if places_of_buildings(text)]
        ),
        "building captions that have a footprint": rate([own.any() for _, _, own in claims]),
        **_attention_scores(predictions, masks),
        **_band_scores(predictions, masks),
        **recall_by_size(found, masks),
    }
