"""Makes `change_score` a probability: Platt's scaling, fitted on held-out pairs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from changecap.inference.captioners import sigmoid
from changecap.inference.devices import Graphs
from changecap.inference.second_looks import head_logit, steadied
from changecap.training.data.pairs import Pair

_PULL = np.diag([4.0, 2.0])  # toward no change of the score, so that a few pairs cannot bend it


def fit_scaling(logits: ArrayLike, changed: ArrayLike) -> dict[str, float]:
    terms = np.column_stack([logits, np.ones(np.size(logits))])
    # The logistic loss curves no more than this, so each step is safe.
    bound = terms.T @ terms / 4 + _PULL
    fit = neutral = np.array([1.0, 0.0])
    for _ in range(500):
        gradient = terms.T @ (sigmoid(terms @ fit) - np.asarray(changed)) + _PULL @ (fit - neutral)
        fit = fit - np.linalg.solve(bound, gradient)
    return {"slope": round(max(0.1, float(fit[0])), 4), "intercept": round(float(fit[1]), 4)}


def calibrate(graphs: Graphs, pairs: Sequence[Pair], second_looks: int = 0) -> dict[str, float]:
    """A first fit tells which pairs are doubtful; the second includes their second looks."""
    changed = [pair.changed for pair in pairs]
    first = [head_logit(graphs, *pair.images()) for pair in pairs]
    fit = fit_scaling(first, changed)
    logits = [
        steadied(graphs, *pair.images(), logit, fit, second_looks)
        for pair, logit in zip(pairs, first, strict=True)
    ]
    return fit_scaling(logits, changed)
