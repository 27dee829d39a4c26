"""Estimates how many changes the model missed, from a random sample of its unchanged tiles."""

from __future__ import annotations

from ..common import tr
from ..result_format import audit, editing, schema
from .items import Item, tile_items

_UNCHANGED = f"status = '{schema.UNCHANGED}'"


def random_tile(file: editing.ResultFile) -> Item | None:
    """One that has no verdict yet."""
    where = f"{_UNCHANGED} AND coalesce(review, '') = '' ORDER BY random() LIMIT 1"
    return next(tile_items(file, where), None)


def estimate(file: editing.ResultFile) -> str:
    made = audit.read_audit(file)
    if not made.seen:
        return tr("{0:,} unchanged tiles. Is there really no change in this one?").format(
            made.total
        )
    text = tr(
        "{0} of {1} missed: {2:.0%} (95% interval {3:.0%} to {4:.0%}), "
        "or about {5:,.0f} of {6:,} unchanged tiles."
    )
    likely = made.share * made.total
    return text.format(made.missed, made.seen, made.share, *made.interval, likely, made.total)
