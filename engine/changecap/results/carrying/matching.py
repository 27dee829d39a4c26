"""Which of one run's shapes is which of another's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

_SHARED = 0.5  # of the smaller of two shapes, for them to be about the same thing
COVERED = 0.4  # of a shape, for what was said of others to hold for it


def overlaps(
    ones: Sequence[BaseGeometry], others: Sequence[BaseGeometry]
) -> Iterator[tuple[int, int, float]]:
    """Two indices, and the share of the other that the one covers; the largest shares first."""
    if not len(ones) or not len(others):
        return
    left, right = np.array(ones, object), np.array(others, object)
    one, other = shapely.STRtree(right).query(left, "intersects")
    shared = shapely.area(shapely.intersection(left[one], right[other]))
    areas = shapely.area(right[other])
    enough = (shared > 0) & (shared >= _SHARED * np.minimum(shapely.area(left[one]), areas))
    shares = shared[enough] / areas[enough]
    order = np.argsort(-shares, kind="stable")
    yield from zip(
        one[enough][order].tolist(),
        other[enough][order].tolist(),
        shares[order].tolist(),
        strict=True,
    )


def successors(
    olds: Sequence[BaseGeometry],
    news: Sequence[BaseGeometry],
    covered: float = COVERED,
    may_pair: Callable[[int, int], bool] = lambda old, new: True,
) -> dict[int, list[int]]:
    """The new shapes that each old one's review holds for.

    A block that a model has merged answers to its houses together, but not to a shed in it.
    """
    parts = defaultdict(list)
    for old, new, share in overlaps(olds, news):
        if may_pair(old, new):
            parts[new].append((old, share))
    found = defaultdict(list)
    for new, shares in parts.items():
        if sum(share for _, share in shares) >= covered:
            for old, share in shares:
                if 3 * share >= shares[0][1]:
                    found[old].append(new)
    return found
