"""Scores and maps pairs of tiles. A pair leaves as soon as it is plainly quiet."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from changecap.arrays import TILE, FloatMap, Image, Integers, Mask
from changecap.inference import cover, regions
from changecap.inference.cover import Changes
from changecap.inference.manifest import Manifest
from changecap.inference.regions import SURE, Buildings, Regions, resized, sigmoid
from changecap.inference.runtime import Graphs, batch_sizes, padded_rows
from changecap.resultfile.cover_words import BUILDING, POOL

Outputs = dict[str, Any]  # of a graph; on a GPU, some are handles to its memory
QUIET_SCORE = 0.1  # the most that a pair can score without being outlined, or without a shape
_QUIET_LOGIT = float(np.log(QUIET_SCORE / (1 - QUIET_SCORE)))
SIFTED_CELLS = 2  # a pair is judged by the mean of the sifter's highest logits
_EVEN = 0.5  # a tile's score rests on its shapes at this threshold
_NEIGHBOURS_SAY = 0.3
_TURNS = (2, 1, 3)  # a half turn first: it moves shadows and lean the most


@dataclass(frozen=True)
class Maps:
    """Logits, but for `cover`. A format 1 model has only the first three, and they are coarser."""

    screen: float
    change: FloatMap  # changed buildings, 128 x 128
    direction: FloatMap  # positive where the building appeared
    ground: FloatMap | None = None  # change of any kind; 32 x 32 where there is no cover
    buildings: FloatMap | None = None  # on each date, 2 x 128 x 128
    cover: FloatMap | None = None  # probabilities on each date, 2 x classes x 128 x 128

    def without_buildings(self) -> Maps:
        """For coarse pixels, where what looks like a changed building is only changed ground."""
        ground = self.change
        if self.ground is not None:
            ground = np.maximum(ground, resized(self.ground))
        roofs = None if self.buildings is None else np.full_like(self.buildings, -SURE)
        return replace(self, change=np.full_like(ground, -SURE), ground=ground, buildings=roofs)


@dataclass(frozen=True)
class Detection:
    score: float
    heat: FloatMap | None = None  # the probability of change, at any resolution
    maps: Maps | None = None  # None where the pair left early
    outline_scores: FloatMap | None = None  # each region's calibrated score, painted on it
    changed_buildings: Buildings | None = None
    unfamiliar: bool = False
    changes: Changes | None = None  # None without a map of land cover


@dataclass(frozen=True)
class FirstLook:
    quiet: Detection | None = None  # where the pair is plainly so
    unfamiliar: bool = False

    def settles(self, threshold: float) -> bool:
        """Under a very low threshold even a quiet pair needs its outlines and a caption."""
        return self.quiet is not None and self.quiet.score < threshold


@dataclass(frozen=True)
class Standing:
    """What stands on one date, 128 x 128."""

    buildings: FloatMap  # logits
    cover: Integers | None = None  # an index into the manifest's `cover_classes`


class _Shapes(NamedTuple):
    regions: Regions
    logits: FloatMap  # each region's, calibrated
    buildings: Buildings
    changes: Changes | None


def halved(image: Image) -> Image:
    return cv2.resize(image, (TILE // 2,) * 2, interpolation=cv2.INTER_AREA)


def rounded_score(score: float, before: Image, after: Image) -> float:
    return 0.0 if np.array_equal(before, after) else round(float(score), 4)


def _direction(change: FloatMap, dates: FloatMap) -> FloatMap:
    """Where both dates look like a roof, as glaring bare ground does, the neighbours decide."""
    direction, changed = dates[1] - dates[0], change > 0
    return direction + _NEIGHBOURS_SAY * direction[changed].mean() if changed.any() else direction


def _look(quiet: Detection | None, before: Image, after: Image, unfamiliar: bool) -> FirstLook:
    if quiet:
        quiet = Detection(
            rounded_score(quiet.score, before, after), quiet.heat, unfamiliar=unfamiliar
        )
    return FirstLook(quiet, unfamiliar)


def _upright(dates: FloatMap) -> FloatMap:
    """The mean of an image's map and its half turn's."""
    return (dates[0] + dates[1][..., ::-1, ::-1]) / 2


class Detector(ABC):
    doubt = 1.4  # calibrated logits within this of zero, scores from 0.2 to 0.8, get second looks
    settled = 0.5  # beyond this, outside 0.38 to 0.62, further looks changed no count on val

    def __init__(self, graphs: Graphs, manifest: Manifest, coarse: bool = False) -> None:
        """On `coarse` pixels, nothing is called a building or a pool."""
        self.graphs, self.manifest, self.coarse = graphs, manifest, coarse

    def screen(self, before: Sequence[Image], after: Sequence[Image]) -> Outputs:
        """The detector graph's outputs and feeds, padded to one of the device's batch sizes."""
        rows = padded_rows(self.graphs.device, len(before))
        dates = {"before": before, "after": after}
        feeds = {name: np.stack([date[row] for row in rows]) for name, date in dates.items()}
        return feeds | self.graphs.run("detector", feeds)

    def __call__(
        self, before: Sequence[Image], after: Sequence[Image], threshold: float
    ) -> tuple[list[Detection], Outputs]:
        return self.examine(before, after, self.first_looks(before, after), threshold)

    def first_looks(self, before: Sequence[Image], after: Sequence[Image]) -> list[FirstLook]:
        return [FirstLook()] * len(before)

    @abstractmethod
    def examine(
        self,
        before: Sequence[Image],
        after: Sequence[Image],
        looks: Sequence[FirstLook],
        threshold: float,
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
        names = [name for name, layer in vars(looks[0]).items() if layer is not None]
        return Maps(**{name: np.mean([vars(look)[name] for look in looks], 0) for name in names})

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

    def _outliner(self, screened: Outputs, rows: Integers) -> tuple[list[Maps], Outputs]:
        padded = rows[padded_rows(self.graphs.device, len(rows))]
        out = self.graphs.run("outliner", screened | {"rows": padded})
        found = []
        for index, row in enumerate(rows):
            change, ground, dates = (out[name][index] for name in ("change", "ground", "buildings"))
            screen = float(screened["score"][row])
            maps = Maps(screen, change, _direction(change, dates), ground, dates)
            if self.manifest.cover_classes:
                maps = replace(maps, ground=resized(ground), cover=self._cover(out["cover"][index]))
            found.append(maps.without_buildings() if self.coarse else maps)
        return found, out

    def _cover(self, logits: FloatMap) -> FloatMap:
        classes = self.manifest.cover_classes
        if self.coarse:
            too_small = np.isin(classes, (BUILDING, POOL))
            logits = np.where(too_small[:, None, None], -np.inf, logits)
        return cover.smoothed(logits, classes)

    def _with_missed_roofs(self, maps: Maps) -> Maps:
        if maps.cover is None or maps.ground is None:
            return maps
        change, direction = cover.with_missed_roofs(
            maps.change, maps.direction, maps.ground, maps.cover, self.manifest.cover_classes
        )
        return replace(maps, change=change, direction=direction)

    def outline(self, screened: Outputs, rows: Integers) -> tuple[list[Maps], Outputs]:
        found, features = self._outliner(screened, rows)
        return list(map(self._with_missed_roofs, found)), features

    def _mean(self, looks: Sequence[Maps]) -> Maps:
        return self._with_missed_roofs(super()._mean(looks))

    def outline_evidence(self, maps: Maps) -> tuple[Regions, FloatMap]:
        found = Regions.of(maps.change)
        dates = np.asarray(maps.buildings)
        return found, regions.outline_evidence(found, maps.change, dates, maps.screen)

    def _shapes(self, maps: Maps, threshold: float = _EVEN) -> _Shapes:
        found, evidence = self.outline_evidence(maps)
        logits = regions.weighted(evidence, regions.OUTLINE_TERMS, self.manifest.calibration)
        buildings = Buildings.of(found, maps.direction, sigmoid(logits) >= threshold)
        changes = None
        if maps.cover is not None and maps.ground is not None:
            changes = cover.find_changes(
                buildings, maps.direction, maps.ground, maps.cover, self.manifest.cover_classes
            )
        return _Shapes(found, logits, buildings, changes)

    def tile_evidence(self, maps: Maps, shapes: _Shapes | None = None) -> FloatMap:
        found, logits, _, changes = shapes or self._shapes(maps)
        ground = np.asarray(maps.ground)
        if changes:
            ground = np.where(changes.patches, ground, -SURE)
        return regions.tile_evidence(maps.screen, logits[found.large], ground)

    def logit(self, maps: Maps, shapes: _Shapes | None = None) -> float:
        found, outlines, _, changes = shapes = shapes or self._shapes(maps)
        evidence = self.tile_evidence(maps, shapes)
        logit = float(regions.weighted(evidence, regions.TILE_TERMS, self.manifest.calibration))
        if changes is None:
            return logit
        if (pools := changes.pools & changes.patches).any():  # too small to move the evidence
            seen = float(np.asarray(maps.ground)[pools].mean())
            return max(logit, min(seen, self._screening_logit(maps.screen)))
        if changes.patches.any():
            return logit
        # No surer than its surest outline, so that at any threshold a changed tile has a shape.
        return min(logit, float(outlines[found.large].max(initial=_QUIET_LOGIT)))

    def detection(self, maps: Maps, threshold: float) -> Detection:
        even = self._shapes(maps)
        shown = even if threshold == _EVEN else self._shapes(maps, threshold)
        return Detection(
            float(sigmoid(self.logit(maps, even))),
            sigmoid(np.maximum(maps.change, resized(np.asarray(maps.ground)))),
            maps,
            shown.regions.painted(sigmoid(shown.logits)),
            shown.buildings,
            changes=shown.changes,
        )

    def _under(self, logits: FloatMap, cut: str) -> Mask:
        return logits < self.manifest.calibration.get(cut, -np.inf)

    def _quiet(self, screened: Outputs, row: int) -> Detection:
        score = sigmoid(self._screening_logit(float(screened["score"][row])))
        return Detection(min(QUIET_SCORE, float(score)), sigmoid(screened["ground"][row]))

    def glance(self, before: Sequence[Image], after: Sequence[Image]) -> Outputs:
        """The screening at half scale. With a sifter, `sifted` holds its logit for each pair."""
        seen = self.screen(list(map(halved, before)), list(map(halved, after)))
        if self.manifest.has_sifter:
            cells = self.graphs.run("sifter", seen)["sifting"]
            seen["sifted"] = np.sort(cells.reshape(len(cells), -1))[:, -SIFTED_CELLS:].mean(1)
        return seen

    def first_looks(self, before: Sequence[Image], after: Sequence[Image]) -> list[FirstLook]:
        seen = self.glance(before, after)
        strange = seen["style"].max(1) > self.manifest.calibration.get("unfamiliar", np.inf)
        if "sifted" in seen:
            # It has learnt from little, so it neither overrules the screening nor judges what
            # looks unlike its data.
            quiet = self._under(seen["sifted"], "sifting") & (seen["score"] < 0) & ~strange
        else:
            quiet = self._under(seen["score"], "first_look")
        return [
            _look(self._quiet(seen, row) if quiet[row] else None, old, new, bool(strange[row]))
            for row, (old, new) in enumerate(zip(before, after, strict=True))
        ]

    def examine(
        self,
        before: Sequence[Image],
        after: Sequence[Image],
        looks: Sequence[FirstLook],
        threshold: float,
    ) -> tuple[list[Detection], Outputs]:
        looks = list(looks)
        found = {row: look.quiet for row, look in enumerate(looks) if look.quiet}
        features: Outputs = {}
        if passed := [row for row, look in enumerate(looks) if not look.settles(threshold)]:
            screened = self.screen(*([date[row] for row in passed] for date in (before, after)))
            low = self._under(screened["score"], "screening")
            for index, row in enumerate(passed):
                if looks[row].quiet or low[index]:
                    quiet = looks[row].quiet or self._quiet(screened, index)
                    looks[row] = _look(quiet, before[row], after[row], looks[row].unfamiliar)
                    found[row] = quiet
            if rows := [row for row in passed if not looks[row].settles(threshold)]:
                first, features = self.outline(screened, np.searchsorted(passed, rows))
                old, new = ([date[row] for row in rows] for date in (before, after))
                for row, maps in zip(rows, self.with_second_looks(old, new, first), strict=True):
                    found[row] = self.detection(maps, threshold)
        return [
            replace(
                found[row],
                score=rounded_score((look.quiet or found[row]).score, before[row], after[row]),
                unfamiliar=look.unfamiliar,
            )
            for row, look in enumerate(looks)
        ], features

    def standing(self, images: Sequence[Image]) -> list[Standing]:
        """Each date is mapped alone, so an image and its half turn go through as a pair."""
        size = batch_sizes(self.graphs.device)[-1]
        found = []
        for start in range(0, len(images), size):
            batch = images[start : start + size]
            screened = self.screen(batch, [np.rot90(image, 2) for image in batch])
            for maps in self._outliner(screened, np.arange(len(batch)))[0]:
                roofs = _upright(np.asarray(maps.buildings))
                if maps.cover is None:
                    found.append(Standing(roofs))
                else:
                    found.append(self.one_date(roofs, _upright(maps.cover)))
        return found

    def one_date(self, roofs: FloatMap, probabilities: FloatMap) -> Standing:
        classes = self.manifest.cover_classes
        roofs = cover.standing_roofs(roofs, probabilities, classes)
        return Standing(roofs, cover.cover_map(roofs > 0, probabilities, classes))
