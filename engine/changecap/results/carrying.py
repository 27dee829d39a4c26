"""Carries people's work from earlier results into another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from changecap.results.database import Database
from changecap.results.reading import Result


@dataclass
class Carried:
    reviews: int = 0
    unmatched: int = 0
    conflicts: int = 0
    warnings: list[str] = field(default_factory=list)


def carry_over(target: Database, earlier: Sequence[Result]) -> Carried:
    if earlier and any(one.rows("tiles", "outcome <> ''") for one in earlier):
        raise NotImplementedError("carrying reviews")
    return Carried()
