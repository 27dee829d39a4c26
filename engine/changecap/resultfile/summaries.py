"""Sentences that are counted from shapes. No model has a say in them."""

from __future__ import annotations

from collections.abc import Sequence

from .schema import KINDS, Row

NOTHING = "No outlined change"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _total(rows: Sequence[Row]) -> float:
    return float(sum(row["area_m2"] or 0 for row in rows))


def summarize(changes: Sequence[Row], ground: Sequence[Row] = ()) -> str:
    """As in "3 buildings appeared (612 m²), 1 removed; 0.4 ha of ground changed"."""
    clauses: list[str] = []
    for kind in KINDS:
        rows = [row for row in changes if row["kind"] == kind]
        if rows and clauses:
            clauses.append(f"{len(rows):,} {kind}")
        elif rows:
            clauses.append(f"{counted(len(rows), 'building')} {kind} ({_total(rows):,.0f} m²)")
    parts = [", ".join(clauses)] if clauses else []
    area = _total(ground)
    if area >= 1:
        size = f"{area / 1e4:,.1f} ha" if area >= 1000 else f"{area:.0f} m²"
        parts.append(f"{size} of ground changed")
    return "; ".join(parts) or NOTHING


def summarize_standing(buildings: Sequence[Row]) -> str:
    """For one date."""
    if not buildings:
        return "No outlined building"
    return f"{counted(len(buildings), 'building')} ({_total(buildings):,.0f} m²)"
