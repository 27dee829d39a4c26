"""Scores outlines against true masks: by building, by pixel, and by how square they are."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely

from changecap.arrays import FloatMap, Image, Mask
from changecap.imagery.grid import TILE, Grid
from changecap.inference.captioners import Prediction
from changecap.outlines.contours import footprint_pieces
from changecap.outlines.footprints import Footprint, whole_footprints, whole_patches
from changecap.outlines.records import TileResult
from changecap.pipeline.change import with_shapes
from changecap.resultfile.schema import DESCRIBED, MIN_AREA_M2
from changecap.training.data.pairs import PIXEL_M
from changecap.training.evaluation.metrics import Scores, rate, share
from changecap.training.own.alignment import burned

_ONE_TILE = Grid(None, 0, 0, 1, PIXEL_M, 1, 1)
_SIZES_M2 = (0, 25, 50, 100, 200, 400)
_SQUARE_DEGREES = 3


@dataclass(frozen=True)
class Found:
    """Exactly what a run's layers would hold for this tile alone, or for a square of tiles."""

    prediction: Prediction  # the first tile's
    footprints: list[Footprint]
    ground: list[Footprint]

    @classmethod
    def of(cls, prediction: Prediction, threshold: float) -> Found:
        return cls.of_square([prediction], threshold)

    @classmethod
    def of_square(cls, predictions: Sequence[Prediction], threshold: float) -> Found:
        """`predictions` run along the rows."""
        side = math.isqrt(len(predictions))
        grid = replace(_ONE_TILE, columns=side, rows=side)
        tiles = [
            with_shapes(index + 1, prediction, None, (index % side * TILE, index // side * TILE))
            for index, prediction in enumerate(predictions)
        ]
        scored = any(prediction.outline_scores is not None for prediction in predictions)
        footprints = whole_footprints(tiles, grid, MIN_AREA_M2, threshold if scored else 0.0)
        return cls(predictions[0], list(footprints), list(whole_patches(tiles, grid)))


def standing_footprints(logits: FloatMap) -> list[Footprint]:
    """What `describe` would outline."""
    tile = TileResult(1, DESCRIBED, pieces=footprint_pieces(logits, None, None, (0, 0)))
    return list(whole_footprints([tile], _ONE_TILE))


def drawn(footprints: Sequence[Footprint], side: int = TILE) -> Mask:
    return burned([footprint.shape for footprint in footprints], (side, side))


def pixel_f1(found: Iterable[Mask], masks: Iterable[Image | Mask]) -> float | None:
    shared = total = 0
    for own, mask in zip(found, masks, strict=True):
        shared += int((own & (mask > 0)).sum())
        total += int(own.sum() + (mask > 0).sum())
    return share(2 * shared, total)


def recall_by_size(found: Sequence[Mask], masks: Sequence[Image]) -> Scores:
    """A building is found when outlines cover half of it. Those cut by the edge are left out."""
    hits: dict[int, list[bool]] = {size: [] for size in _SIZES_M2}
    for own, mask in zip(found, masks, strict=True):
        count, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
        covered = np.bincount(labels.ravel(), own.ravel(), count)
        for (left, top, width, height, area), cover in zip(stats[1:], covered[1:], strict=True):
            if min(left, top) > 0 and max(left + width, top + height) < TILE:
                size = max(size for size in _SIZES_M2 if size <= area * PIXEL_M**2)
                hits[size].append(2 * cover >= area)
    return {f"recall of buildings from {size} m2": rate(seen) for size, seen in hits.items()}


def squareness(footprint: Footprint) -> float:
    """The share of the outline's length that runs along its two main axes."""
    rings = shapely.get_rings(shapely.get_parts(footprint.shape))
    steps = np.concatenate([np.diff(shapely.get_coordinates(ring), axis=0) for ring in rings])
    lengths, degrees = np.hypot(*steps.T), np.degrees(np.arctan2(*steps.T))
    along = np.abs((degrees[:, None] - degrees + 45) % 90 - 45) <= _SQUARE_DEGREES
    return float((along @ lengths).max() / lengths.sum())


def outline_scores(tiles: Sequence[Found], masks: Sequence[Image]) -> Scores:
    """An outline and a building match at an IoU of 0.5. Both count from the least area."""
    matched = outlines = buildings = merged = 0
    for tile, mask in zip(tiles, masks, strict=True):
        count, labels, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
        areas = stats[1:, cv2.CC_STAT_AREA]
        large = areas * PIXEL_M**2 >= MIN_AREA_M2
        outlines, buildings = outlines + len(tile.footprints), buildings + int(large.sum())
        hit = np.zeros_like(large)
        for footprint in tile.footprints:
            own = drawn([footprint])
            shared = np.bincount(labels[own], minlength=count)[1:]
            hit |= large & (2 * shared >= areas + own.sum() - shared)
            merged += int((large & (2 * shared > areas)).sum() > 1)
        matched += int(hit.sum())
    shares = [squareness(footprint) for tile in tiles for footprint in tile.footprints]
    return {
        "F1 by building": round(2 * matched / max(1, outlines + buildings), 3),
        "F1 by pixel": pixel_f1((drawn(tile.footprints) for tile in tiles), masks),
        "buildings matched": rate(np.arange(buildings) < matched),
        "outlines matched": rate(np.arange(outlines) < matched),
        "outlines that merge buildings": rate(np.arange(outlines) < merged),
        "median share along the main axes": round(float(np.median(shares)), 3) if shares else None,
    }
