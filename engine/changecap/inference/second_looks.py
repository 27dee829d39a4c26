"""Scores a doubtful pair again in other quarter turns, because their mean is much steadier."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from changecap.imagery.bands import Pixels
from changecap.inference.devices import Graphs

_DOUBT = 2.2  # calibrated logits within this of zero are scores from 0.1 to 0.9


def head_logit(graphs: Graphs, before: Pixels, after: Pixels, turn: int = 0) -> float:
    dates = {"before": before, "after": after}
    feeds = {name: np.rot90(date, turn)[None].copy() for name, date in dates.items()}
    return float(graphs.run("detector", feeds)["score"][0])


def steadied(
    graphs: Graphs,
    before: Pixels,
    after: Pixels,
    first: float,
    calibration: Mapping[str, float],
    looks: int,
) -> float:
    """The head's logit. It never depends on the threshold, so a tile has one score."""
    if abs(calibration["slope"] * first + calibration["intercept"]) >= _DOUBT:
        return first
    others = [head_logit(graphs, before, after, turn) for turn in range(1, 1 + looks)]
    return float(np.mean([first, *others]))
