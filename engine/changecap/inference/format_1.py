"""Runs a change model of folder format 1, whose one graph gives score, maps and features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from changecap.arrays import Image, Integers
from changecap.inference.detection import (
    Detection,
    Detector,
    FirstLook,
    Maps,
    Outputs,
    rounded_score,
)
from changecap.inference.regions import Buildings, Regions, sigmoid


class Format1Detector(Detector):
    doubt, settled = 2.2, np.inf  # every pair that scores from 0.1 to 0.9 gets all its looks

    def outline(self, screened: Outputs, rows: Integers) -> tuple[list[Maps], Outputs]:
        score, change, direction = (screened[name] for name in ("score", "change", "direction"))
        found = [Maps(float(score[row]), change[row], direction[row]) for row in rows]
        return [maps.without_buildings() if self.coarse else maps for maps in found], screened

    def logit(self, maps: Maps) -> float:
        return self._screening_logit(maps.screen)

    def _mean(self, looks: Sequence[Maps]) -> Maps:
        return replace(looks[0], screen=float(np.mean([look.screen for look in looks])))

    def examine(
        self,
        before: Sequence[Image],
        after: Sequence[Image],
        looks: Sequence[FirstLook],
        threshold: float,
    ) -> tuple[list[Detection], Outputs]:
        first, features = self.outline(self.screen(before, after), np.arange(len(before)))
        means = self.with_second_looks(before, after, first)
        return [
            Detection(
                rounded_score(sigmoid(self.logit(maps)), old, new),
                sigmoid(maps.change if maps.ground is None else maps.ground),
                maps,
                changed_buildings=Buildings.of(Regions.of(maps.change), maps.direction),
            )
            for old, new, maps in zip(before, after, means, strict=True)
        ], features
