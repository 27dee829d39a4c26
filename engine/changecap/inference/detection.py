"""Scores and maps pairs of tiles. A pair leaves as soon as it is plainly quiet."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from changecap.arrays import FloatMap, Image, Integers
from changecap.imagery.grid import TILE
from changecap.inference import regions
from changecap.inference.manifest import Manifest
from changecap.inference.regions import Buildings, Regions, sigmoid
from changecap.inference.runtime import Graphs, batch_sizes, padded_rows

Outputs = dict[str, Any]  # of a graph; on a GPU, some are handles to its memory
QUIET_SCORE = 0.1  # the most that a pair can score without being outlined
_NEIGHBOURS_SAY = 0.3
_TURNS = (2, 1, 3)  # a half turn first: it moves shadows and lean the most


@dataclass(frozen=True)
class Maps:
    """Logits. A format 1 model has only the first three, and its maps are coarser."""

    screen: float
    change: FloatMap  # changed buildings, 128 x 128
    direction: FloatMap  # positive where the building appeared
    ground: FloatMap | None = None  # change of any kind, 32 x 32
    buildings: FloatMap | None = None  # on each date, 2 x 128 x 128


@dataclass(frozen=True)
class Detection:
    score: float
    heat: FloatMap | None = None  # the probability of change, at any resolution
    maps: Maps | None = None  # None where the pair left early
    outline_scores: FloatMap | None = None  # each region's calibrated score, painted on it
    changed_buildings: Buildings | None = None
    unfamiliar: bool = False


def halved(image: Image) -> Image:
    return cv2.resize(image, (TILE // 2,) * 2, interpolation=cv2.INTER_AREA)


def rounded_score(score: float, before: Image, after: Image) -> float:
    return 0.0 if np.array_equal(before, after) else round(float(score), 4)


def _direction(change: FloatMap, dates: FloatMap) -> FloatMap:
    """Where both dates look like a roof, as glaring bare ground does, the neighbours decide."""
    direction, changed = dates[1] - dates[0], change > 0
    return direction + _NEIGHBOURS_SAY * direction[changed].mean() if changed.any() else direction


class Detector(ABC):
    doubt = 1.4  # calibrated logits within this of zero, scores from 0.2 to 0.8, get second looks
    settled = 0.5  # beyond this, outside 0.38 to 0.62, further looks changed no count on val

    def __init__(self, graphs: Graphs, manifest: Manifest) -> None:
        self.graphs, self.manifest = graphs, manifest

    def screen(self, before: Sequence[Image], after: Sequence[Image]) -> Outputs:
        """The detector graph's outputs and feeds, padded to one of the device's batch sizes."""
        rows = padded_rows(self.graphs.device, len(before))
        dates = {"before": before, "after": after}
        feeds = {name: np.stack([date[row] for row in rows]) for name, date in dates.items()}
        return feeds | self.graphs.run("detector", feeds)

    @abstractmethod
    def __call__(
        self, before: Sequence[Image], after: Sequence[Image], threshold: float
    ) -> tuple[list[Detection], Outputs]:
        """Also the captioner's features, one row for each detection that has maps."""

    @abstractmethod
    def outline(self, screened: Outputs, rows: Integers) -> tuple[list[Maps], Outputs]:
        """The maps of those rows, and the features for their captions."""

    @abstractmethod
    def logit(self, maps: Maps) -> float: ...

    def _screening_logit(self, screen: float) -> float:
        return self.manifest.calibration["slope"] * screen + self.manifest.calibration["intercept"]

    def _mean(self, looks: Sequence[Maps]) -> Maps:
        means = {name: np.mean([vars(look)[name] for look in looks], 0) for name in vars(looks[0])}
        return Maps(**means)

    def with_second_looks(
        self, before: Sequence[Image], after: Sequence[Image], first: Sequence[Maps]
    ) -> list[Maps]:
        """Averages each doubtful pair over other quarter turns, which is much steadier."""
        looks, means = [[maps] for maps in first], list(first)
        doubtful, margin = list(range(len(first))), self.doubt
        size = batch_sizes(self.graphs.device)[-1]
        for turn in _TURNS[: self.manifest.second_looks]:
            doubtful = [row for row in doubtful if abs(self.logit(means[row])) < margin]
            for start in range(0, len(doubtful), size):
                rows = doubtful[start : start + size]
                old, new = ([date[row] for row in rows] for date in (before, after))
                for row, maps in zip(rows, self._turned_look(old, new, turn), strict=True):
                    looks[row].append(maps)
                    means[row] = self._mean(looks[row])
            margin = self.settled
        return means

    def _turned_look(
        self, before: Sequence[Image], after: Sequence[Image], turn: int
    ) -> Iterator[Maps]:
        """The maps are turned back."""
        old, new = ([np.rot90(image, turn) for image in date] for date in (before, after))
        for maps in self.outline(self.screen(old, new), np.arange(len(old)))[0]:
            layers = {
                name: np.rot90(layer, -turn, (-2, -1))
                for name, layer in vars(maps).items()
                if isinstance(layer, np.ndarray)
            }
            yield replace(maps, **layers)  # type: ignore[arg-type]


class OutlineDetector(Detector):
    """Looks at half scale, then at full scale, and outlines only what is still a candidate.

    No step depends on the threshold, so a tile has one score.
    """

    def outline(self, screened: Outputs, rows: Integers) -> tuple[list[Maps], Outputs]:
        padded = rows[padded_rows(self.graphs.device, len(rows))]
        out = self.graphs.run("outliner", screened | {"rows": padded})
        layers = (out[name] for name in ("change", "ground", "buildings"))
        maps = [
            Maps(float(screened["score"][row]), change, _direction(change, dates), ground, dates)
            for row, change, ground, dates in zip(rows, *layers, strict=False)
        ]
        return maps, out

    def outline_evidence(self, maps: Maps) -> tuple[Regions, FloatMap]:
        found = Regions.of(maps.change)
        dates = np.asarray(maps.buildings)
        return found, regions.outline_evidence(found, maps.change, dates, maps.screen)

    def _outline_logits(self, maps: Maps) -> tuple[Regions, FloatMap]:
        found, evidence = self.outline_evidence(maps)
        return found, regions.weighted(evidence, regions.OUTLINE_TERMS, self.manifest.calibration)

    def tile_evidence(self, maps: Maps, outlines: FloatMap | None = None) -> FloatMap:
        if outlines is None:
            found, logits = self._outline_logits(maps)
            outlines = logits[found.large]
        return regions.tile_evidence(maps.screen, outlines, np.asarray(maps.ground))

    def logit(self, maps: Maps, outlines: FloatMap | None = None) -> float:
        evidence = self.tile_evidence(maps, outlines)
        return float(regions.weighted(evidence, regions.TILE_TERMS, self.manifest.calibration))

    def detection(self, maps: Maps, threshold: float) -> Detection:
        found, logits = self._outline_logits(maps)
        scores = sigmoid(logits)
        ground = cv2.resize(np.asarray(maps.ground), maps.change.shape)
        return Detection(
            float(sigmoid(self.logit(maps, logits[found.large]))),
            sigmoid(np.maximum(maps.change, ground)),
            maps,
            found.painted(scores),
            Buildings.of(found, maps.direction, scores >= threshold),
        )

    def _quiet(self, screened: Outputs, row: int, cut: str) -> Detection | None:
        screen = float(screened["score"][row])
        if screen >= self.manifest.calibration.get(cut, -np.inf):
            return None
        score = min(QUIET_SCORE, float(sigmoid(self._screening_logit(screen))))
        return Detection(score, sigmoid(screened["ground"][row]))

    def __call__(
        self, before: Sequence[Image], after: Sequence[Image], threshold: float
    ) -> tuple[list[Detection], Outputs]:
        glance = self.screen(list(map(halved, before)), list(map(halved, after)))
        quiet = {row: self._quiet(glance, row, "first_look") for row in range(len(before))}

        def is_candidate(row: int) -> bool:
            """Under a very low threshold even a quiet pair needs its outlines and a caption."""
            early = quiet[row]
            return early is None or rounded_score(early.score, before[row], after[row]) >= threshold

        outlined: dict[int, Detection] = {}
        features: Outputs = {}
        if passed := list(filter(is_candidate, quiet)):
            screened = self.screen(*([date[row] for row in passed] for date in (before, after)))
            for index, row in enumerate(passed):
                quiet[row] = quiet[row] or self._quiet(screened, index, "screening")
            if rows := list(filter(is_candidate, passed)):
                first, features = self.outline(screened, np.searchsorted(passed, rows))
                old, new = ([date[row] for row in rows] for date in (before, after))
                for row, maps in zip(rows, self.with_second_looks(old, new, first), strict=True):
                    outlined[row] = self.detection(maps, threshold)
        strange = glance["style"].max(1) > self.manifest.calibration.get("unfamiliar", np.inf)
        early = {row: detection for row, detection in quiet.items() if detection}
        scored, shown = outlined | early, early | outlined
        return [
            replace(
                shown[row],
                score=rounded_score(scored[row].score, before[row], after[row]),
                unfamiliar=bool(strange[row]),
            )
            for row in range(len(before))
        ], features

    def buildings(self, images: Sequence[Image]) -> list[FloatMap]:
        """Each date is mapped alone, so an image and its half turn go through as a pair."""
        size = batch_sizes(self.graphs.device)[-1]
        found: list[FloatMap] = []
        for start in range(0, len(images), size):
            batch = images[start : start + size]
            screened = self.screen(batch, [np.rot90(image, 2) for image in batch])
            for maps in self.outline(screened, np.arange(len(batch)))[0]:
                upright, turned = np.asarray(maps.buildings)
                found.append((upright + np.rot90(turned, 2)) / 2)
        return found
