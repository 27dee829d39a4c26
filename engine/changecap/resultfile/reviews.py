"""What verdicts mean, for the panel, the reports and the datasets alike.

A verdict is what somebody typed into `review`. An outcome is what follows from all verdicts on a
place; it is empty while the place is unreviewed.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .schema import (
    ACCEPTED,
    CHANGED,
    CHECK,
    DESCRIBED,
    MISSED,
    NO_CHANGE,
    PARTLY,
    REJECTED,
    REVIEWER,
    UNCHANGED,
    VERDICTS,
    AnyRow,
)


def verdict_of(row: AnyRow) -> str:
    """Any other word in `review` is kept, but decides nothing."""
    verdict = str(row.get("review") or "").strip().lower()
    return verdict if verdict in VERDICTS else ""


def own_outcome(shape: AnyRow) -> str:
    """Leaving its tile aside. Whoever draws an outline vouches for it."""
    verdict = verdict_of(shape)
    if verdict == MISSED or (not verdict and shape.get("origin") == REVIEWER):
        return ACCEPTED
    return verdict


def sees_change(tile: AnyRow) -> bool | None:
    """What the tile's own review says of the ground. Its verdict judges the model's answer."""
    verdict, found = verdict_of(tile), tile["status"] == CHANGED
    if verdict == MISSED or (not verdict and tile.get("review_caption")):
        return True
    if verdict in (ACCEPTED, REJECTED) and tile["status"] in (CHANGED, UNCHANGED):
        return found == (verdict == ACCEPTED)
    return None


def verdict_for(tile: AnyRow, status: str) -> str:
    """The `review` that says the same of the ground, on a tile to which a run gave `status`."""
    change = sees_change(tile)
    if status == tile["status"] or change is None or not verdict_of(tile):
        return str(tile["review"])
    if status == CHANGED:
        return ACCEPTED if change else REJECTED
    return MISSED if change else ACCEPTED


def shape_outcome(shape: AnyRow, tile: AnyRow | None) -> str:
    """A shape's own verdict outranks that of its tile."""
    own = own_outcome(shape)
    if own or tile is None or not verdict_of(tile) or tile["status"] == DESCRIBED:
        return own
    if verdict_of(tile) == CHECK:
        return CHECK
    if sees_change(tile) is False:
        return REJECTED
    return "" if shape.get("unseen") else ACCEPTED


def tile_outcome(tile: AnyRow, shapes: Iterable[AnyRow] = ()) -> str:
    """One shape that is accepted on its own is a change, whatever was said of the tile."""
    verdict, found = verdict_of(tile), tile["status"] == CHANGED
    if verdict == CHECK or tile["status"] == DESCRIBED:
        return verdict
    own = [own_outcome(shape) for shape in shapes]
    change = sees_change(tile)
    if change:
        return ACCEPTED if found and verdict != MISSED else MISSED
    if change is None and found and not (own and all(own)):
        return ""
    if ACCEPTED in own:
        return ACCEPTED if found else MISSED
    if CHECK in own:
        return CHECK
    if found:
        return REJECTED
    return "" if change is None else NO_CHANGE


def known_change(tile: AnyRow, shapes: Sequence[AnyRow]) -> bool | None:
    """Whether its pixels are known to hold change. `shapes` are all that reach well into it."""
    if any(row["outcome"] == CHECK for row in [tile, *shapes]):
        return None
    if is_confirmed(tile) or any(own_outcome(shape) == ACCEPTED for shape in shapes):
        return True
    return any(map(is_confirmed, shapes)) if tile["outcome"] else None


def group_outcome(outcomes: Iterable[str]) -> str:
    """Of a site, a parcel or any other group, from those of its members."""
    among = set(outcomes)
    if CHECK in among:
        return CHECK
    if among <= {""}:
        return ""
    if among & {"", PARTLY}:
        return PARTLY
    return next((outcome for outcome in (ACCEPTED, MISSED) if outcome in among), REJECTED)


def site_outcome(tiles: Sequence[AnyRow], shapes: Sequence[AnyRow]) -> str:
    """An unchanged tile awaits no verdict: it is in the site for a shape's sake."""
    tiles = [tile for tile in tiles if tile["status"] == CHANGED or tile["outcome"]]
    outcome = group_outcome(row["outcome"] for row in [*tiles, *shapes])
    all_missed = {tile["outcome"] for tile in tiles} == {MISSED}
    return MISSED if outcome == ACCEPTED and all_missed else outcome


def counts(shape: AnyRow) -> bool:
    """Whether it belongs in totals and reports."""
    return shape["outcome"] != REJECTED and bool(shape["area_m2"])


def is_confirmed(row: AnyRow) -> bool:
    return row["outcome"] in (ACCEPTED, MISSED)


def shows_change(tile: AnyRow) -> bool:
    """Whether the tile belongs in a list of changes."""
    if tile["status"] == CHANGED:
        return bool(tile["outcome"] != REJECTED)
    return tile["status"] != DESCRIBED and tile["outcome"] in (MISSED, CHECK)


def in_conflict(row: AnyRow) -> bool:
    """Any verdict but `check` settles a conflict, with whatever tool it is given."""
    return bool(row.get("conflict")) and verdict_of(row) == CHECK


def caption_of(tile: AnyRow) -> tuple[str, str]:
    """A tile's sentence, and who answers for it."""
    if tile["review_caption"]:
        return tile["review_caption"], "written by the reviewer"
    if tile["outcome"] == MISSED:
        return "a change that the model missed", "marked by the reviewer"
    if tile["outcome"] == CHECK and tile["status"] != CHANGED:
        return "a place to check", "marked by the reviewer"
    if verdict_of(tile) == REJECTED and tile["outcome"] != REJECTED:
        return "a change that the reviewer kept", "marked by the reviewer"
    checked = verdict_of(tile) == ACCEPTED
    return tile["caption"], "accepted by the reviewer" if checked else "machine-written"


def caption_for_shapes(tile: AnyRow | None) -> str:
    """What a tile's shapes are labelled with; never the model's sentence for no change."""
    if tile is None:
        return ""
    return str(tile["review_caption"] or (tile["caption"] if tile["status"] == CHANGED else ""))
