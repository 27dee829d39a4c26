"""Which of a neighbourhood's recorded buildings have no roof, and which roofs have no record.

The scores' weights were chosen on the `val` scenes of benchmarks/reconcile.py.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from changecap.arrays import FloatMap, Image, Mask, Shapes
from changecap.inference.regions import sigmoid
from changecap.pipeline.register.alignment import Aligner, Stencil, disc
from changecap.pipeline.register.roof_maps import CELL, NO_ROOF, RoofMap, View

STANDING, EXTENDED, GONE, CANNOT_TELL = "standing", "extended", "gone", "cannot tell"
THRESHOLDS = {"thorough": 0.3, "balanced": 0.5, "strict": 0.7}
_STANDS_FROM = 0.3  # of a footprint that shows roof
_EVEN_ODDS_ROOF = 0.08  # the share at which a house is as likely gone as not
_HOUSE_M2 = 100  # the model overlooks smaller buildings more often
_EVEN_ODDS_LOGIT = 1.8  # the mean at which a detached, unrecorded roof is as likely real as not
# Log odds for each logit above that, and for a rim that lies wholly on recorded walls.
_PER_LOGIT, _ON_WALLS = 1.6, -2.2
_NARROWEST_M = 3  # a narrower strip beside a footprint is eaves or lean
# From which share of a footprint each hides it.
_HIDDEN = (
    (View.NO_IMAGERY, 0.4, "no imagery"),
    (View.CLOUD, 0.3, "cloud"),
    (View.TREES, 0.7, "trees"),  # under fewer, the rest would show roof or ground
)


class Judgement(NamedTuple):
    """Of one recorded building. `score` is how surely it is gone."""

    status: str
    reason: str
    roof_share: float
    score: float
    across: float  # how far it was moved, in pixels
    down: float


@dataclass(frozen=True)
class Comparison:
    judgements: list[Judgement]
    unrecorded: FloatMap  # logits that are positive only on roofs that the register lacks
    heat: FloatMap  # each candidate's score, painted on it


class Comparer:
    def __init__(self, cell_m: float, min_area: float, threshold: float) -> None:
        self.aligner, self.min_area, self.threshold = Aligner(cell_m), min_area, threshold
        self.cell_m2 = cell_m**2

    def __call__(self, shown: RoofMap, footprints: Shapes, covered: Mask) -> Comparison:
        """`footprints` are in the map's cells. `covered` is the register's ground."""
        margin = self.aligner.margin
        logits = np.pad(shown.logits, margin, constant_values=NO_ROOF)
        view = np.pad(shown.view, margin, constant_values=View.NO_IMAGERY)
        roofs = sigmoid(logits)
        footprints = shapely.transform(footprints, lambda xy: xy + margin)
        stencils = [self.aligner.stencil(shape, roofs.shape) for shape in footprints]
        placed = self.aligner.singly(self.aligner.together(stencils, roofs), roofs)
        judgements = [self._judged(stencil, own, roofs, view) for stencil, own in placed]

        walls = np.zeros(roofs.shape, bool)
        for stencil, _ in placed:
            walls[stencil.box()] |= stencil.cells
        heat = self._unrecorded(logits, walls, np.pad(covered, margin) & (view != View.CLOUD))
        logits[(logits >= 0) & (heat < self.threshold)] = -2
        for (stencil, _), judgement in zip(placed, judgements, strict=True):
            heat[stencil.box()][stencil.cells] = judgement.score
        inner = np.s_[margin:-margin, margin:-margin]
        return Comparison(judgements, logits[inner], heat[inner])

    def _judged(self, stencil: Stencil, own: Mask, roofs: FloatMap, view: Image) -> Judgement:
        count, shift = np.count_nonzero(stencil.cells), [CELL * step for step in stencil.shift]
        if not count:
            return Judgement(CANNOT_TELL, "too small", 0.0, 0.0, *shift)
        # A footprint that is recorded twice, or in parts, has no cells to itself.
        cells = own if 4 * np.count_nonzero(own) >= count else stencil.cells
        views = view[stencil.box()][cells]
        seen = roofs[stencil.box()][cells][views != View.NO_IMAGERY]
        share = float(seen.mean()) if len(seen) else 0.0
        hidden = next(
            (why for hider, least, why in _HIDDEN if np.mean(views == hider) >= least), ""
        )
        if share >= _STANDS_FROM and hidden != "cloud":  # which can look like a roof
            return Judgement(STANDING, "", share, 0.0, *shift)
        if hidden:
            return Judgement(CANNOT_TELL, hidden, share, 0.0, *shift)
        if count * self.cell_m2 < self.min_area:
            return Judgement(CANNOT_TELL, "too small", share, 0.0, *shift)
        odds = _EVEN_ODDS_ROOF / share * min(1, count * self.cell_m2 / _HOUSE_M2)
        score = odds / (1 + odds)
        if score < self.threshold:
            return Judgement(CANNOT_TELL, "unclear", share, score, *shift)
        return Judgement(GONE, "", share, score, *shift)

    def _unrecorded(self, logits: FloatMap, walls: Mask, examined: Mask) -> FloatMap:
        """The score of each roof, or part of one, that lies beyond the recorded buildings."""
        eaves = disc(self.aligner.eaves).view(np.uint8)
        outside = (logits > 0) & ~walls
        beyond = outside & (cv2.dilate(walls.view(np.uint8), eaves) == 0)
        width = self.aligner.cells(_NARROWEST_M) | 1
        cores = cv2.morphologyEx(beyond.view(np.uint8), cv2.MORPH_OPEN, np.ones((width, width)))
        # The new part begins at the old wall, and not at its eaves.
        parts = outside & (cv2.dilate(cores, eaves) > 0)
        count, labels = cv2.connectedComponents(parts.view(np.uint8), connectivity=4)

        def means(values: FloatMap | Mask, where: Mask) -> FloatMap:
            sizes = np.bincount(labels[where], minlength=count).clip(1)
            return np.bincount(labels[where], values[where], count) / sizes

        square = np.ones((3, 3), np.uint8)
        rims = parts & (cv2.erode(parts.view(np.uint8), square) == 0)
        on_walls = means(cv2.dilate(walls.view(np.uint8), square) > 0, rims)
        sureness = means(logits.clip(max=4), parts) - _EVEN_ODDS_LOGIT
        scores = sigmoid(_PER_LOGIT * sureness + _ON_WALLS * on_walls)
        areas = np.bincount(labels.ravel(), minlength=count) * self.cell_m2
        scores[(means(examined, parts) < 0.5) | (areas < self.min_area)] = 0
        return np.asarray(scores, np.float32)[labels]
