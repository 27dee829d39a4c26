"""How much change the model missed, judged by a reviewer's random sample of its unchanged tiles."""

from __future__ import annotations

import math
from dataclasses import dataclass

from .editing import ResultFile
from .schema import CHECK, MISSED, UNCHANGED

_Z = 1.96  # for 95%


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    share, spread = count / total, _Z**2 / total
    reach = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    middle = share + spread / 2
    return max(0.0, middle - reach) / (1 + spread), (middle + reach) / (1 + spread)


@dataclass(frozen=True)
class Audit:
    total: int  # unchanged tiles
    seen: int
    missed: int

    @property
    def share(self) -> float:
        return self.missed / self.seen

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.missed, self.seen)


def read_audit(file: ResultFile) -> Audit:
    """`seen` is 0 where no audit was made."""
    groups = file.query(
        "SELECT review, outcome, count(*) AS n FROM tiles WHERE status = ? GROUP BY 1, 2", UNCHANGED
    )
    # A tile where a building was drawn in passing has no verdict, and is no random sample.
    judged = [group for group in groups if group["review"] and group["outcome"] != CHECK]
    return Audit(
        sum(group["n"] for group in groups),
        sum(group["n"] for group in judged),
        sum(group["n"] for group in judged if group["outcome"] == MISSED),
    )
