"""Scores a change model through the same code that captions a user's imagery."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, product
from pathlib import Path

import cv2
import numpy as np

from changecap.arrays import Image
from changecap.errors import DatasetError
from changecap.events import Listener, progress
from changecap.imagery.grid import TILE
from changecap.inference.captioners import ChangeCaptioner, Prediction
from changecap.inference.detection import OutlineDetector
from changecap.inference.model_folder import Manifest
from changecap.nets.graphs import TorchGraphs
from changecap.nets.lbtcap import LBTCap
from changecap.resultfile.cover_words import POOL
from changecap.training.augment.images import adjust, warp
from changecap.training.data.pairs import Kind, Pair, read_pairs
from changecap.training.data.tiles import OUTSIDE, Tile, spread_tiles, tiles_of
from changecap.training.evaluation import erasing, grounding
from changecap.training.evaluation.cover import OneDateMaps, Point, point_scores
from changecap.training.evaluation.metrics import (
    CaptionScorer,
    Scores,
    calibration_error,
    rate,
    recall_at,
    share,
)
from changecap.training.evaluation.outlines import (
    Found,
    drawn,
    outline_scores,
    pixel_f1,
    standing_footprints,
)
from changecap.training.language.rewriting import says_built, says_removed

_QUICK_TILES = 120
CONSTANT_SENTENCES = ("there is no difference", "many houses are built along the road")
DISTURBANCES: dict[str, Callable[[Image], Image]] = {
    "twice": lambda image: image,
    "light": lambda image: adjust(image, 0.7, 1.2, 1.0),
    "colour": lambda image: adjust(image, np.array([1.12, 1.0, 0.85]), 1.0, 0.7),
    "blur": lambda image: cv2.GaussianBlur(image, (0, 0), 1.5),
    "3-pixel shift": lambda image: warp(image, shift=(3, 3)),
}


def predicted(
    captioner: ChangeCaptioner, images: Iterable[Sequence[Image]], threshold: float
) -> list[Prediction]:
    """An infinite threshold gives the scores alone."""
    predictions, remaining = [], iter(images)
    while batch := list(islice(remaining, 16)):
        before, after = ([pair[date] for pair in batch] for date in (0, 1))
        predictions += captioner(before, after, threshold)
    return predictions


def _sentences(captioner: ChangeCaptioner, predictions: Sequence[Prediction]) -> list[str]:
    quiet = captioner.manifest.no_change_sentences[0]
    return [one.caption.text if one.caption else quiet for one in predictions]


class ChangeEvaluation:
    """Call it on each dataset; `overall` then has the measures that pool them."""

    def __init__(self, captioner: ChangeCaptioner, scorer: CaptionScorer, report: Listener) -> None:
        self.captioner, self.scorer, self.report = captioner, scorer, report
        self.threshold = captioner.manifest.thresholds.get("balanced", 0.5)
        detector = captioner.detector
        self._one_date = OneDateMaps(detector) if isinstance(detector, OutlineDetector) else None
        self._pooled: dict[str, list[bool]] = defaultdict(list)
        self._large_roofs: list[float] = []
        self._points: list[tuple[Point, bool]] = []

    def _found(self, images: Iterable[Sequence[Image]]) -> list[Found]:
        predictions = predicted(self.captioner, images, self.threshold)
        return [Found.of(prediction, self.threshold) for prediction in predictions]

    def _found_in_real_pairs(self, images: Iterable[Sequence[Image]]) -> list[Found]:
        found = self._found(images)
        self._pooled["changed tiles with no shape"] += [
            not (one.footprints or one.ground) for one in found if one.prediction.caption
        ]
        return found

    def _found_across_seams(self, before: Image, after: Image) -> Found:
        cuts = [slice(start, start + TILE) for start in range(0, len(before), TILE)]
        tiles = ((before[box].copy(), after[box].copy()) for box in product(cuts, cuts))
        return Found.of_square(predicted(self.captioner, tiles, self.threshold), self.threshold)

    def __call__(self, name: str, pairs: Sequence[Pair], quick: bool) -> dict[str, Scores]:
        """Sections of scores: whichever the dataset's labels can give."""
        self.report(progress(f"scoring {name}", 0, 1))
        sections: dict[str, Scores] = {}
        if labelled := [pair for pair in pairs if pair.kind in (Kind.CHANGE, Kind.TILE_LABEL)]:
            sections |= self._labelled_tiles(labelled, quick)
        scenes = {
            Kind.GROUND: self._ground,
            Kind.DAMAGE: self._standing,
            Kind.BUILDINGS: self._standing,
            Kind.FEATURE: self._features,
        }
        for kind, score in scenes.items():
            if own := [pair for pair in pairs if pair.kind is kind]:
                every = (tile for pair in own for tile in tiles_of(pair))
                sections |= score(spread_tiles(own, _QUICK_TILES) if quick else list(every))
        if not quick:
            self._erase([pair for pair in pairs if pair.kind in (Kind.DAMAGE, Kind.BUILDINGS)])
        self.report(progress(f"scoring {name}", 1, 1))
        return {f"{name}: {section}": scores for section, scores in sections.items() if scores}

    def add_points(self, folder: Path, pairs: Sequence[Pair], points: Sequence[Point]) -> None:
        if self._one_date:
            self._points += self._one_date.at_points(folder, pairs, points)

    def overall(self) -> dict[str, Scores]:
        shapes: Scores = {name: rate(hits) for name, hits in self._pooled.items() if hits}
        if roofs := self._large_roofs:
            large = f"erased roofs over {erasing.LARGE_M2} m2"
            shapes[f"{large}: share outlined as one shape"] = share(sum(roofs), len(roofs))
            shapes[f"{large}: count"] = len(roofs)
        sections = {"shapes": shapes, "cover": point_scores(self._points) if self._points else {}}
        return {f"all datasets: {name}": scores for name, scores in sections.items() if scores}

    def _erase(self, pairs: Sequence[Pair]) -> None:
        buildings, find = erasing.whole_buildings(pairs), self._found_across_seams
        for least, most in erasing.SMALL_M2:
            found = erasing.small_buildings_found(find, buildings, least, most)
            self._pooled[f"erased buildings of {least} to {most} m2 found"] += found
        self._large_roofs += erasing.large_roofs_outlined(find, buildings)

    def _features(self, tiles: Sequence[Tile]) -> dict[str, Scores]:
        """Of tiles whose masks mark one class of cover."""
        maps, scores = self._one_date, {}
        if maps is None:
            return {}
        for name in maps.classes:
            if own := [tile for tile in tiles if tile.pair.topics == (name,)]:
                called = np.concatenate([maps.called(t, name)[t.marks == 1] for t in own])
                scores[f"marked pixels called {name}"] = share(called.sum(), len(called))
        sections: dict[str, Scores] = {"cover": scores}
        pools = [tile for tile in tiles if tile.pair.topics == (POOL,)]
        if pools and POOL in maps.classes:
            found, false = erasing.new_pools(self._found_across_seams, pools)
            sections["new pools"] = {"found": rate(found), "share that is false": rate(false)}
        return sections

    def _labelled_tiles(self, pairs: Sequence[Pair], quick: bool) -> dict[str, Scores]:
        found = self._found_in_real_pairs(pair.images() for pair in pairs)
        sections = {"detection": self._detection(found, [pair.changed for pair in pairs])}
        sections |= self._captions(pairs, [tile.prediction for tile in found])
        if any(pair.mask is not None for pair in pairs if pair.changed):
            masks = {
                row: m for row, pair in enumerate(pairs) if (m := pair.building_mask()) is not None
            }
            masked = [found[row] for row in masks], list(masks.values())
            sections["outlines"] = outline_scores(*masked)
            sections["against the masks"] = grounding.against_masks(*masked)
            if not quick:
                sections["dates swapped"] = self._swapped([p for p in pairs if p.changed])
                sections["false alarms on one image"] = self._disturbed(pairs)
        return sections

    def _ground(self, tiles: Sequence[Tile]) -> dict[str, Scores]:
        found = self._found_in_real_pairs(tile.images() for tile in tiles)
        shapes = (drawn(one.footprints + one.ground) for one in found)
        f1 = pixel_f1(shapes, (np.asarray(tile.marks) for tile in tiles))
        return {
            "detection": self._detection(found, [tile.changed for tile in tiles]),
            "ground and buildings": {"F1 by pixel": f1},
        }

    def _standing(self, tiles: Sequence[Tile]) -> dict[str, Scores]:
        """Of tiles whose buildings are all marked. Damage grades 1 and 2 leave them standing."""
        marked = [(tile, np.asarray(tile.marks)) for tile in tiles]
        paired = [(t, m) for t, m in marked if t.pair.before != t.pair.after and m.any()]
        claims: dict[str, list[bool]] = defaultdict(list)
        for (tile, marks), one in zip(
            paired, self._found_in_real_pairs(t.images() for t, _ in paired), strict=True
        ):
            caption = one.prediction.caption
            if tile.changed is False:
                place = "all"
                if tile.pair.kind is Kind.DAMAGE:
                    place = tile.pair.after.stem.partition("_")[0]
                claims[f"{place}: tiles with one called changed"].append(bool(one.footprints))
            elif np.isin(marks, (3, 4)).any():
                built = caption is not None and says_built(caption.text)
                claims["wrecked: tiles whose caption says built"].append(built)
        rates: Scores = {name: rate(claims[name]) for name in sorted(claims)}
        sections = {"standing buildings": rates}
        if maps := self._one_date:
            shapes = (drawn(standing_footprints(maps(tile).buildings)) for tile in tiles)
            known = (own & (m != OUTSIDE) for own, (_, m) in zip(shapes, marked, strict=True))
            true = ((marks > 0) & (marks != OUTSIDE) for _, marks in marked)
            sections["buildings on one date"] = {"F1 by pixel": pixel_f1(known, true)}
        return sections

    def _detection(self, found: Sequence[Found], labels: Sequence[bool | None]) -> Scores:
        known = [row for row, label in enumerate(labels) if label is not None]
        if not known:
            return {}
        scores = np.array([found[row].prediction.score for row in known])
        changed = np.array([labels[row] for row in known])
        rows: Scores = {}
        for name, threshold in self.captioner.manifest.thresholds.items():
            rows[f"recall, {name}"] = rate(scores[changed] >= threshold)
            rows[f"false alarms, {name}"] = rate(scores[~changed] >= threshold)
        for most in (0.01, 0.02):
            rows[f"recall at {most:.0%} false alarms"] = recall_at(scores, changed, most)
        return rows | {"calibration error": calibration_error(scores, changed)}

    def _captions(
        self, pairs: Sequence[Pair], predictions: Sequence[Prediction]
    ) -> dict[str, Scores]:
        said, sections = _sentences(self.captioner, predictions), {}
        subsets = {"changed pairs": [row for row, pair in enumerate(pairs) if pair.changed]}
        if all(pair.sentences for pair in pairs):
            subsets["all pairs"] = list(range(len(pairs)))
        for subset, rows in subsets.items():
            references = [pairs[row].sentences for row in rows]
            table = {"model": self.scorer([said[row] for row in rows], references)}
            table |= {
                f"always '{s}'": self.scorer([s] * len(rows), references)
                for s in CONSTANT_SENTENCES
            }
            sections[f"captions of {subset}"] = table | {
                "different sentences": len({said[row] for row in rows})
            }
        return sections

    def _swapped(self, changed: Sequence[Pair]) -> Scores:
        found = self._found(pair.images()[::-1] for pair in changed)
        # Where the original shows a demolition, "built" is the right word for the swap.
        built = [
            tile
            for tile, pair in zip(found, changed, strict=True)
            if not any(map(says_removed, pair.sentences))
        ]
        footprints = [footprint for tile in built for footprint in tile.footprints]
        area = sum(footprint.area_m2 for footprint in footprints)
        removed = sum(footprint.area_m2 for footprint in footprints if footprint.kind == "removed")
        captions = filter(None, (tile.prediction.caption for tile in built))
        return {
            "recall": rate([tile.prediction.caption is not None for tile in found]),
            "area marked removed": share(removed, area),
            "captions that say built": rate([says_built(caption.text) for caption in captions]),
        }

    def _disturbed(self, pairs: Sequence[Pair]) -> Scores:
        rows = {}
        for name, disturb in DISTURBANCES.items():
            images = ((image, disturb(image)) for image in (pair.images()[1] for pair in pairs))
            scores = [one.score for one in predicted(self.captioner, images, math.inf)]
            rows[name] = rate(np.array(scores) >= self.threshold)
        return rows


def validator(net: LBTCap, manifest: Manifest, folders: Sequence[Path]) -> Callable[[], float]:
    """BLEU-4 on the val split, which steers the paper's schedule."""
    pairs = [pair for folder in folders for pair in read_pairs(folder, "val") if pair.sentences]
    if not pairs:
        raise DatasetError(f"{folders[0]} has no val split, which this recipe needs. Add one.")

    def validate() -> float:
        captioner = ChangeCaptioner(TorchGraphs(net), manifest)
        said = _sentences(captioner, predicted(captioner, (pair.images() for pair in pairs), 0.5))
        return float(CaptionScorer(False)(said, [pair.sentences for pair in pairs])["BLEU-4"])

    return validate
