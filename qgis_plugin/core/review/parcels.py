"""The changed parcels, as the engine's `parcels` gives them, and how a search finds them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

from ..result_format import Row, cover_words


def members(parcel: Row) -> list[tuple[str, int]]:
    buildings = [("changes", fid) for fid in parcel["change_fids"]]
    return buildings + [("ground", fid) for fid in parcel["ground_fids"]]


def permit_state(parcel: Row) -> str:
    """Yes, partly or none; empty where no list of permits was given."""
    return (parcel["known"] or "none") if parcel["permit_words"] else ""


def is_built(layer: str, row: Row) -> bool:
    """A new pool counts for a parcel as a building does."""
    return layer != "ground" or cover_words.is_new_pool(row)


def _plain_words(text: str) -> list[str]:
    """Without case, accents and punctuation."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.findall(r"\w+", "".join(letters).casefold())


def likeness(parcel: Row, words: Sequence[str]) -> int:
    """How well its address, number or permits fit: 0 is not at all, and 3 is word for word."""
    wanted = _plain_words(" ".join(words))
    said = [parcel["title"], parcel["zone_id"], *parcel["columns"].values()]
    said += [permit["text"] for permit in parcel["permits"]]
    texts = [f" {' '.join(_plain_words(str(text)))} " for text in said]
    whole = "".join(texts)
    if not wanted or not all(word in whole for word in wanted):
        return 0
    if any(f" {' '.join(wanted)} " in text for text in texts):
        return 3
    return 2 if all(f" {word}" in whole for word in wanted) else 1
