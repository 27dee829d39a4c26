"""Groups neighbouring tiles with change into sites, and says what a site holds."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from .reviews import caption_of, counts, is_confirmed, shows_change, site_outcome
from .schema import AnyRow, Outline, Row, Tile
from .summaries import summarize

T = TypeVar("T", bound=AnyRow)
Place = tuple[int, int]  # a tile's row and column
WIDEST = 3  # tiles; a picture of a wider site would show no houses


def neighbours(place: Place) -> list[Place]:
    row, column = place
    return [(row - 1, column), (row, column - 1), (row, column + 1), (row + 1, column)]


def fit_one_site(places: Sequence[Place]) -> bool:
    return all(max(values) - min(values) < WIDEST for values in zip(*places))


def _connected(places: set[Place]) -> Iterator[list[Place]]:
    for start in sorted(places):
        if start in places:
            places.remove(start)
            group = [start]
            for place in group:
                near = places.intersection(neighbours(place))
                places -= near
                group += near
            yield sorted(group)


def _cut_evenly(values: Sequence[int]) -> list[int]:
    first, span = min(values), max(values) - min(values) + 1
    return [(value - first) * math.ceil(span / WIDEST) // span for value in values]


def group_places(places: Iterable[Place]) -> Iterator[list[Place]]:
    for group in _connected(set(places)):
        rows, columns = (_cut_evenly(values) for values in zip(*group))
        pieces = defaultdict(list)
        for place, row, column in zip(group, rows, columns):
            pieces[row, column].append(place)
        yield from pieces.values()


def ranked(tiles: Iterable[T]) -> list[T]:
    """Tiles that a reviewer vouched for come first, then those with most change."""
    return sorted(
        tiles,
        key=lambda tile: (
            shows_change(tile),
            bool(tile["review_caption"]),
            is_confirmed(tile),
            tile["changed_m2"] or 0,
            tile["change_score"] or 0,
        ),
        reverse=True,
    )


def site_fields(
    tiles: Sequence[Tile], changes: Sequence[Outline], ground: Sequence[Outline]
) -> Row:
    buildings, patches = list(filter(counts, changes)), list(filter(counts, ground))
    scores = [tile["change_score"] for tile in tiles if tile["change_score"] is not None]
    return {
        "summary": summarize(buildings, patches),
        "caption": caption_of(ranked(tiles)[0])[0] if tiles else "",
        "score": max(scores, default=None),
        "outcome": site_outcome(tiles, [*changes, *ground]),
        "footprints": len(buildings),
        "changed_m2": round(sum(row["area_m2"] for row in buildings), 2),
        "ground_m2": round(sum(row["area_m2"] for row in patches), 2),
    }
