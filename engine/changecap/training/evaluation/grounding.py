"""Checks captions, footprints and attention against the true building masks."""

from __future__ import annotations

import re
from collections.abc import Sequence

import cv2
import numpy as np
from rasterio.features import rasterize

from changecap.imagery.grid import TILE, Grid
from changecap.inference.captioners import Verdict, content_attention
from changecap.inference.vocabulary import BUILDINGS
from changecap.results.contours import footprint_pieces
from changecap.results.footprints import Footprint, whole_footprints
from changecap.results.records import TileResult
from changecap.results.schema import CHANGED
from changecap.training.data.pairs import Pixels
from changecap.training.evaluation.metrics import Scores, rate
from changecap.training.language.rewriting import places, says_built, says_removed

_ONE_TILE = Grid(None, 0, 0, 1, 0.5, 1, 1)
_SIZES_M2 = (0, 25, 50, 100, 200, 400)


def footprints_of(verdict: Verdict) -> list[Footprint]:
    """Exactly what the `changes` layer would hold for this tile alone."""
    if verdict.caption is None or verdict.change is None or verdict.direction is None:
        return []
    pieces = footprint_pieces(verdict.change, verdict.direction, None, (0, 0))
    return list(whole_footprints([TileResult(1, CHANGED, pieces=pieces)], _ONE_TILE))


def drawn(verdict: Verdict) -> Pixels:
    shapes = [footprint.shape for footprint in footprints_of(verdict)]
    return (
        rasterize(shapes, (TILE, TILE), dtype="uint8")
        if shapes
        else np.zeros((TILE, TILE), np.uint8)
    )


def places_of_buildings(sentence: str) -> list[tuple[int, int]]:
    """A building mask cannot speak for the place of a road."""
    clauses = re.split(r" (?:and|while) (?=a |an |the |some |many |several |two )", sentence)
    return [place for clause in clauses if re.search(BUILDINGS, clause) for place in places(clause)]


def borne_out(sentence: str, mask: Pixels) -> bool:
    """Buildings did change, and half of their area is in the halves or quarters that are named."""
    named = np.zeros((TILE, TILE), bool)
    halves = {-1: np.s_[: TILE // 2], 0: np.s_[:], 1: np.s_[TILE // 2 :]}
    for x, y in places_of_buildings(sentence) or [(0, 0)]:
        named[halves[y], halves[x]] = True
    return bool(mask.any() and 2 * mask[named].sum() >= mask.sum())


def _recall_by_size(found: Sequence[Pixels], masks: Sequence[Pixels]) -> Scores:
    """A building is found when footprints cover half of it. Those cut by the edge are left out."""
    hits: dict[int, list[bool]] = {size: [] for size in _SIZES_M2}
    for own, mask in zip(found, masks, strict=True):
        count, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
        covered = np.bincount(labels.ravel(), own.ravel(), count)
        for (left, top, width, height, area), cover in zip(stats[1:], covered[1:], strict=True):
            if min(left, top) > 0 and max(left + width, top + height) < TILE:
                size = max(size for size in _SIZES_M2 if size <= area * _ONE_TILE.pixel_m**2)
                hits[size].append(2 * cover >= area)
    return {f"recall of buildings from {size} m2": rate(seen) for size, seen in hits.items()}


def _attention_scores(verdicts: Sequence[Verdict], masks: Sequence[Pixels]) -> Scores:
    peaks, chances = [], []
    for verdict, mask in zip(verdicts, masks, strict=True):
        if verdict.caption and mask.any():
            attention = content_attention(verdict.caption)
            side = len(attention)
            on_change = mask.reshape(side, TILE // side, side, -1).any((1, 3))
            peaks.append(on_change.flat[attention.argmax()])
            chances.append(on_change.mean())
    chance = round(float(np.mean(chances)), 3) if chances else None
    return {"attention peak on true change": rate(peaks), "the same by chance": chance}


def against_masks(verdicts: Sequence[Verdict], masks: Sequence[Pixels]) -> Scores:
    found = [drawn(verdict) for verdict in verdicts]
    shared = sum(int((own & mask).sum()) for own, mask in zip(found, masks, strict=True))
    total = sum(int(pixels.sum()) for pixels in (*found, *masks))
    claims = [
        (text, mask, own)
        for verdict, mask, own in zip(verdicts, masks, found, strict=True)
        if verdict.caption and (says_built(text := verdict.caption.text) or says_removed(text))
    ]
    return {
        "footprint pixel F1": round(2 * shared / max(1, total), 3),
        "building captions borne out": rate([borne_out(text, mask) for text, mask, _ in claims]),
        "those that name a place": rate(
            [borne_out(text, mask) for text, mask, _ in claims if places_of_buildings(text)]
        ),
        "building captions that have a footprint": rate([own.any() for _, _, own in claims]),
        **_attention_scores(verdicts, masks),
        **_recall_by_size(found, masks),
    }
