"""Estimates how many changes the model missed, from a random sample of its unchanged tiles."""

from __future__ import annotations

import math

from ..common import tr
from ..result_format import editing, schema
from .items import Item, tile_items

_UNCHANGED = f"status = '{schema.UNCHANGED}'"


def random_tile(file: editing.ResultFile) -> Item | None:
    """One that has no verdict yet."""
    where = f"{_UNCHANGED} AND coalesce(review, '') = '' ORDER BY random() LIMIT 1"
    return next(tile_items(file, where), None)


def estimate(file: editing.ResultFile) -> str:
    query = f"SELECT review, outcome, count(*) AS n FROM tiles WHERE {_UNCHANGED} GROUP BY 1, 2"  # nosec B608
    groups = file.query(query)
    # A tile where a building was drawn in passing has no verdict, and is no random sample.
    judged = [group for group in groups if group["review"] and group["outcome"] != schema.CHECK]
    total, seen = sum(group["n"] for group in groups), sum(group["n"] for group in judged)
    missed = sum(group["n"] for group in judged if group["outcome"] == schema.MISSED)
    if not seen:
        return tr("{0:,} unchanged tiles. Is there really no change in this one?").format(total)
    share, spread = missed / seen, 1.96**2 / seen  # Wilson's interval
    reach = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = (abs(share + spread / 2 + side) / (1 + spread) for side in (-reach, reach))
    text = tr(
        "{0} of {1} missed: {2:.0%} (95% interval {3:.0%} to {4:.0%}), "
        "or about {5:,.0f} of {6:,} unchanged tiles."
    )
    return text.format(missed, seen, share, low, high, share * total, total)
