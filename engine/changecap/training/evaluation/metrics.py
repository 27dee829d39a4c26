"""Scores with their counts and intervals. Caption metrics are pycocoevalcap's."""

from __future__ import annotations

import shutil
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge

from changecap.resultfile.audit import wilson_interval

Scores = dict[str, Any]
_RARE_UNDER = 5


def rate(hits: ArrayLike) -> Scores | None:
    """A share with Wilson's 95% interval; None of nothing."""
    count, total = int(np.count_nonzero(hits)), int(np.size(hits))
    if not total:
        return None
    interval = [round(end, 3) for end in wilson_interval(count, total)]
    return {"rate": round(count / total, 3), "count": count, "of": total, "interval": interval}


def share(part: float, whole: float) -> float | None:
    """Of areas, whose pixels are too alike to give an interval. None of nothing."""
    return round(float(part / whole), 3) if whole else None


def recall_at(scores: ArrayLike, changed: ArrayLike, false_alarms: float) -> Scores | None:
    """At the lowest threshold whose false alarms stay within the given share."""
    values, truth = np.asarray(scores), np.asarray(changed, bool)
    quiet = np.sort(values[~truth])[::-1]
    return rate(values[truth] > quiet[int(false_alarms * len(quiet))]) if len(quiet) else None


def calibration_error(scores: ArrayLike, changed: ArrayLike) -> float:
    """The expected calibration error over ten equal bins."""
    values = np.asarray(scores, float)
    gaps = np.bincount((10 * values).astype(int).clip(0, 9), values - np.asarray(changed, float))
    return round(float(np.abs(gaps).sum()) / len(values), 3)


class CaptionScorer:
    """Holds METEOR's Java process, which takes seconds to start."""

    def __init__(self, meteor: bool = True, corpus: Sequence[str] = ()) -> None:
        """With a `corpus`, its rare words become one token, as in LEVIR-CC's reference code."""
        counts = Counter(word for sentence in corpus for word in sentence.split())
        self._common = {word for word, count in counts.items() if count >= _RARE_UNDER}
        self._meteor = Meteor() if meteor and shutil.which("java") else None

    def _masked(self, sentence: str) -> str:
        words = sentence.split()
        return " ".join(w if w in self._common or not self._common else "unk" for w in words)

    def __call__(self, captions: Sequence[str], references: Sequence[Sequence[str]]) -> Scores:
        """Times 100, as papers print them. Images without a reference are left out."""
        known = {
            row: list(map(self._masked, sentences))
            for row, sentences in enumerate(references)
            if sentences
        }
        if not known:
            return {}
        said = {row: [self._masked(captions[row])] for row in known}
        bleu = Bleu(4).compute_score(known, said, verbose=0)[0]
        scores = {f"BLEU-{order}": value for order, value in enumerate(bleu, 1)}
        if self._meteor:
            scores["METEOR"] = self._meteor.compute_score(known, said)[0]
        scores["ROUGE-L"] = Rouge().compute_score(known, said)[0]
        scores["CIDEr-D"] = Cider().compute_score(known, said)[0]
        return {name: round(100 * float(value), 1) for name, value in scores.items()}
