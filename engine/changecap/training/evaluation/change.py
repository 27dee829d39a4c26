"""Scores a change model through the same code that captions a user's imagery."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from changecap.errors import DatasetError
from changecap.inference.captioners import ChangeCaptioner, Verdict
from changecap.inference.model_folder import Manifest
from changecap.nets.graphs import TorchGraphs
from changecap.nets.lbtcap import LBTCap
from changecap.training.augment.images import adjust, warp
from changecap.training.core.loop import Reporter
from changecap.training.data.pairs import Pair, Pixels, read_pairs
from changecap.training.evaluation import grounding
from changecap.training.evaluation.metrics import (
    CaptionScorer,
    Scores,
    calibration_error,
    rate,
    recall_at,
)
from changecap.training.language.rewriting import says_built, says_removed

CONSTANT_SENTENCES = ("there is no difference", "many houses are built along the road")
DISTURBANCES: dict[str, Callable[[Pixels], Pixels]] = {
    "twice": lambda image: image,
    "light": lambda image: adjust(image, 0.7, 1.2, 1.0),
    "colour": lambda image: adjust(image, np.array([1.12, 1.0, 0.85]), 1.0, 0.7),
    "blur": lambda image: cv2.GaussianBlur(image, (0, 0), 1.5),
    "3-pixel shift": lambda image: warp(image, shift=(3, 3)),
}


def judged(
    captioner: ChangeCaptioner, images: Iterable[Sequence[Pixels]], threshold: float
) -> list[Verdict]:
    """An infinite threshold gives the scores alone."""
    verdicts, remaining = [], iter(images)
    while batch := list(islice(remaining, 16)):
        verdicts += captioner([pair[0] for pair in batch], [pair[1] for pair in batch], threshold)
    return verdicts


def _sentences(captioner: ChangeCaptioner, verdicts: Sequence[Verdict]) -> list[str]:
    quiet = captioner.manifest.no_change_sentences[0]
    return [verdict.caption.text if verdict.caption else quiet for verdict in verdicts]


class ChangeEvaluation:
    def __init__(self, captioner: ChangeCaptioner, scorer: CaptionScorer, report: Reporter) -> None:
        self.captioner, self.scorer, self.report = captioner, scorer, report
        self.threshold = captioner.manifest.thresholds["balanced"]

    def __call__(self, name: str, pairs: Sequence[Pair], robustness: bool) -> dict[str, Scores]:
        """Sections of scores. `robustness` adds swapped dates and disturbed copies."""
        self.report({"event": "progress", "stage": f"scoring {name}", "done": 0, "total": 1})
        verdicts = judged(self.captioner, (pair.images() for pair in pairs), self.threshold)
        sections = {f"{name}: detection": self._detection(pairs, verdicts)}
        sections |= self._captions(name, pairs, verdicts)
        if any(pair.mask is not None for pair in pairs if pair.changed):
            masks = {
                row: m for row, pair in enumerate(pairs) if (m := pair.building_mask()) is not None
            }
            sections[f"{name}: against the masks"] = grounding.against_masks(
                [verdicts[row] for row in masks], list(masks.values())
            )
        if robustness:
            sections[f"{name}: dates swapped"] = self._swapped([p for p in pairs if p.changed])
            sections[f"{name}: false alarms on one image"] = self._disturbed(pairs)
        self.report({"event": "progress", "stage": f"scoring {name}", "done": 1, "total": 1})
        return sections

    def _detection(self, pairs: Sequence[Pair], verdicts: Sequence[Verdict]) -> Scores:
        scores = np.array([verdict.score for verdict in verdicts])
        changed = np.array([pair.changed for pair in pairs])
        rows: Scores = {}
        for name, threshold in self.captioner.manifest.thresholds.items():
            rows[f"recall, {name}"] = rate(scores[changed] >= threshold)
            rows[f"false alarms, {name}"] = rate(scores[~changed] >= threshold)
        for share in (0.01, 0.02):
            rows[f"recall at {share:.0%} false alarms"] = recall_at(scores, changed, share)
        return rows | {"calibration error": calibration_error(scores, changed)}

    def _captions(
        self, name: str, pairs: Sequence[Pair], verdicts: Sequence[Verdict]
    ) -> dict[str, Scores]:
        said, sections = _sentences(self.captioner, verdicts), {}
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
            sections[f"{name}: captions of {subset}"] = table | {
                "different sentences": len({said[row] for row in rows})
            }
        return sections

    def _swapped(self, changed: Sequence[Pair]) -> Scores:
        verdicts = judged(self.captioner, (pair.images()[::-1] for pair in changed), self.threshold)
        # Where the original shows a demolition, "built" is the right word for the swap.
        built = [
            v
            for v, p in zip(verdicts, changed, strict=True)
            if not any(map(says_removed, p.sentences))
        ]
        footprints = [
            footprint for verdict in built for footprint in grounding.footprints_of(verdict)
        ]
        area = sum(footprint.area_m2 for footprint in footprints)
        removed = sum(footprint.area_m2 for footprint in footprints if footprint.kind == "removed")
        return {
            "recall": rate([verdict.caption is not None for verdict in verdicts]),
            "area marked removed": round(removed / area, 3) if area else None,
            "captions that say built": rate(
                [says_built(v.caption.text) for v in built if v.caption]
            ),
        }

    def _disturbed(self, pairs: Sequence[Pair]) -> Scores:
        rows = {}
        for name, disturb in DISTURBANCES.items():
            images = ((image, disturb(image)) for image in (pair.images()[1] for pair in pairs))
            verdicts = judged(self.captioner, images, math.inf)
            rows[name] = rate([verdict.score >= self.threshold for verdict in verdicts])
        return rows


def validator(net: LBTCap, manifest: Manifest, folders: Sequence[Path]) -> Callable[[], float]:
    """BLEU-4 on the val split, which steers the paper's schedule."""
    pairs = [pair for folder in folders for pair in read_pairs(folder, "val") if pair.sentences]
    if not pairs:
        raise DatasetError(f"{folders[0]} has no val split, which this recipe needs. Add one.")

    def validate() -> float:
        captioner = ChangeCaptioner(TorchGraphs(net), manifest)
        said = _sentences(captioner, judged(captioner, (pair.images() for pair in pairs), 0.5))
        return float(CaptionScorer(False)(said, [pair.sentences for pair in pairs])["BLEU-4"])

    return validate
