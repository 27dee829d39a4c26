"""Sentences that are counted from shapes. No model has a say in them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from .cover_words import class_name, is_new_pool, is_pool
from .schema import KINDS, AnyRow
from .units import UNITS, Units

NOTHING = "No outlined change"
_MOST_TRANSITIONS = 3


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _total(rows: Sequence[AnyRow]) -> float:
    return float(sum(row["area_m2"] or 0 for row in rows))


def _buildings(changes: Sequence[AnyRow], units: Units) -> str:
    clauses: list[str] = []
    for kind in KINDS:
        rows = [row for row in changes if row["kind"] == kind]
        if rows and clauses:
            clauses.append(f"{len(rows):,} {kind}")
        elif rows:
            clauses.append(f"{counted(len(rows), 'building')} {kind} ({units.floor(_total(rows))})")
    return ", ".join(clauses)


def _land(m2: float, units: Units) -> str:
    name, size = units.areas[1]
    return f"{m2 / size:,.1f} {name}" if m2 >= size / 10 else units.floor(m2)


def _transition(before: str | None, after: str | None) -> str:
    what = class_name(before) if before else "ground"
    return f"{what} became {class_name(after)}" if after and after != before else f"{what} changed"


def _transitions(patches: Sequence[AnyRow], units: Units) -> list[str]:
    """The largest few, and then the rest together."""
    areas: Counter[str] = Counter()
    for patch in patches:
        areas[_transition(patch.get("cover_before"), patch.get("cover_after"))] += (
            patch["area_m2"] or 0
        )
    largest = areas.most_common()
    if len(largest) > _MOST_TRANSITIONS + 1:
        rest = sum(area for _, area in largest[_MOST_TRANSITIONS:])
        largest[_MOST_TRANSITIONS:] = [("other ground changed", rest)]
    return [f"{_land(area, units)} of {words}" for words, area in largest if area >= 1]


def summarize(
    changes: Sequence[AnyRow], ground: Sequence[AnyRow] = (), units: Units = UNITS["metric"]
) -> str:
    """As in "3 buildings appeared (612 m²); 0.4 ha of trees became bare ground; 1 new pool"."""
    parts = [_buildings(changes, units)]
    parts += _transitions([patch for patch in ground if not is_pool(patch)], units)
    new_pools = sum(map(is_new_pool, ground))
    if new_pools:
        parts.append(counted(new_pools, "new pool"))
    if gone := sum(map(is_pool, ground)) - new_pools:
        parts.append(f"{counted(gone, 'pool')} removed")
    return "; ".join(filter(None, parts)) or NOTHING


def summarize_standing(buildings: Sequence[AnyRow]) -> str:
    """For one date."""
    if not buildings:
        return "No outlined building"
    return f"{counted(len(buildings), 'building')} ({UNITS['metric'].floor(_total(buildings))})"
