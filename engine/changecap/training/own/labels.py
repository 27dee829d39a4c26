"""What one chip teaches: its footprints where the pictures bear them out, and nothing elsewhere."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from changecap.arrays import FloatMap, Image, Mask, Shapes
from changecap.training.own import alignment
from changecap.training.own.alignment import burned
from changecap.training.own.footprints import Fate, Footprints
from changecap.training.own.roofs import RoofModel

BUILDING, UNKNOWN = 1, 255
# Evidence is an outline's fit to the edges plus the likeness of its inside to a roof.
_SEEN_FROM = 0.13
_PLAIN_FROM = 0.35
_ROOF_LIKE, _EDGED_FROM = 0.2, 0.15
_LEAST_ROOF = 160  # pixels: 40 m²
_ESTATE = 70  # pixels between the houses of one
_MARGIN = 5  # pixels withheld around anything doubtful


@dataclass(frozen=True)
class View:
    """One date of a chip."""

    picture: Image
    shift: tuple[int, int]  # of all the footprints, onto its roofs
    roofs: RoofModel


@dataclass(frozen=True)
class Labels:
    mask: Image  # BUILDING where one stands on every date, UNKNOWN, or 0
    appeared: Mask
    removed: Mask
    unsure: Mask  # may have changed
    buildings: int
    doubted: int
    unmapped: int


def _grown(mask: Mask, reach: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)).view(bool)


class _Evidence:
    """What one date shows of roofs."""

    def __init__(self, view: View) -> None:
        self._shift = view.shift
        self._edges = alignment.edge_directions(view.picture)
        self._chances = view.roofs.chances(view.picture)

    def of(self, shapes: Shapes) -> tuple[Shapes, FloatMap]:
        """The footprints on the roofs, and the evidence for each; NaN at the chip's edge."""
        placed = alignment.placed(self._edges, alignment.moved(shapes, self._shift))
        return placed.shapes, placed.fits + alignment.means_under(placed.shapes, self._chances)

    def roofs_within(self, unmapped: Mask) -> Shapes:
        """Patches like a roof that also have a building's shape and edges, as roads do not."""
        like = ((self._chances > _ROOF_LIKE) & unmapped).view(np.uint8)
        patches = cv2.morphologyEx(like, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
        boxes = []
        for contour in cv2.findContours(patches, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            box = cv2.minAreaRect(contour)
            width, length = sorted(box[1])
            filled = cv2.contourArea(contour) > 0.65 * width * length
            if filled and length < 3 * width and width * length >= _LEAST_ROOF:
                boxes.append(shapely.Polygon(cv2.boxPoints(box) + 0.5))
        placed = alignment.placed(self._edges, np.array(boxes, object))
        return placed.shapes[placed.fits > _EDGED_FROM]


def _with_estates(roofs: Shapes) -> Shapes:
    """Most unmapped houses go unnoticed, so the ground around a cluster of them is suspect too."""
    clustered = shapely.dwithin(roofs[:, None], roofs, _ESTATE).sum(1) >= 3
    return np.concatenate([roofs, shapely.buffer(roofs[clustered], 0.75 * _ESTATE)])


def label_chip(views: Sequence[View], footprints: Footprints, known: Mask) -> Labels:
    """`views` is one date, or before and after. `known` is where both layer and imagery reach."""
    evidence = [_Evidence(view) for view in views]
    dates = [date.of(footprints.shapes) for date in evidence]
    (old_shapes, before), (shapes, after) = dates[0], dates[-1]
    fates = footprints.fates
    standing = (fates == Fate.STANDING) & ~(before < _SEEN_FROM) & ~(after < _SEEN_FROM)
    appeared = (fates == Fate.APPEARED) & ~(before > _PLAIN_FROM) & ~(after < _SEEN_FROM)
    removed = (fates == Fate.REMOVED) & ~(before < _SEEN_FROM) & ~(after > _PLAIN_FROM)
    believed = standing | appeared | removed

    def area(rows: Mask) -> Mask:
        return burned([*shapes[rows], *old_shapes[rows]], known.shape)

    unmapped = evidence[-1].roofs_within(known & ~_grown(burned(shapes, known.shape), 3))
    withheld = area(~standing) | burned(_with_estates(unmapped), known.shape)
    mask = np.where(_grown(withheld, _MARGIN), UNKNOWN, 0).astype(np.uint8)
    mask[burned(shapes[standing], known.shape)] = BUILDING
    mask[~known] = UNKNOWN
    centres = shapely.get_coordinates(shapely.centroid(shapes))
    own = ((centres >= 0) & (centres < len(known))).all(1)  # each building counts in one chip
    own[own] = known[tuple(centres[own].astype(int).T[::-1])]
    return Labels(
        mask,
        burned(shapes[appeared], known.shape) & known,
        burned(old_shapes[removed], known.shape) & known,
        area(~believed & (fates != Fate.STANDING)),
        int((own & believed).sum()),
        int((own & ~believed).sum()),
        len(unmapped),
    )
