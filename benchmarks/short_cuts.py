"""What the short cuts cost in recall, against float32, no early exit and every second look."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from changecap.inference.captioners import open_detector
from changecap.inference.detection import Detector
from changecap.inference.model_folder import find_model
from changecap.inference.runtime import OnnxGraphs
from changecap.training.data.pairs import Pair, read_pairs

_EXITS = ("first_look", "sifting", "screening")
_SMALL_PIXELS = 400  # 100 m²


def _found(detector: Detector, pairs: Sequence[Pair]) -> tuple[Counter[str], Counter[str]]:
    """Found and present, by kind. A building is found where the map covers half of it."""
    found: Counter[str] = Counter()
    present: Counter[str] = Counter()
    threshold = detector.manifest.thresholds["balanced"]
    for pair in pairs:
        before, after = pair.images()
        (detection,), _ = detector([before], [after], threshold)
        count, labels = cv2.connectedComponents(pair.building_mask())
        marked = np.zeros(labels.shape, bool)
        if flagged := detection.score >= threshold and detection.maps is not None:
            marked = cv2.resize(detection.maps.change, labels.shape) > 0
        present["tiles"] += 1
        found["tiles"] += flagged
        for building in (labels == label for label in range(1, count)):
            kinds = ["buildings"]
            if building.sum() < _SMALL_PIXELS:
                kinds.append("under 100 m²")
            present.update(kinds)
            if marked[building].mean() >= 0.5:
                found.update(kinds)
    return found, present


def recall_given_up(levir: Path, model_name: str | None) -> str:
    model = find_model(model_name, "change")
    pairs = [pair for pair in read_pairs(levir, "val") if pair.changed and pair.mask]
    calibration = {k: v for k, v in model.manifest.calibration.items() if k not in _EXITS}
    thorough = replace(model.manifest, calibration=calibration, second_looks=3)
    full, present = _found(open_detector(OnnxGraphs(model, precision="fp32"), thorough), pairs)
    quick, _ = _found(open_detector(OnnxGraphs(model), model.manifest), pairs)
    return "; ".join(
        f"{kind} {(full[kind] - quick[kind]) / count:.3f} "
        f"({quick[kind]} against {full[kind]} of {count})"
        for kind, count in present.items()
    )
