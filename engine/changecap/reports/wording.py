"""Counts, lists and users' own text, as a report's sentences need them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from changecap.options import name_controls
from changecap.resultfile.schema import CHECK, MISSED

# By a structure's kind. One that is ground is a pool.
STRUCTURES = {
    "appeared": "new building{s}",
    "removed": "removed building{s}",
    "altered": "altered building{s}",
    "ground": "new pool{s}",
}
REGISTER_STRUCTURES = STRUCTURES | {
    "appeared": "building{s} not in the register",
    "removed": "recorded building{s} gone",
    "altered": "unrecorded extension{s}",
}
VERDICT_WORDS = {CHECK: "needs a visit", MISSED: "missed by the model"}


def noun_for(count: int, phrase: str) -> str:
    """`phrase` has {s} where its plural has an s."""
    return phrase.format(s="" if count == 1 else "s")


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def joined(items: Sequence[str], last_link: str = " and ") -> str:
    *others, last = items or [""]
    return ", ".join(others) + last_link + last if others else last


def some_of(items: list[str], most: int = 5, separator: str = ", ") -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(items[:most]) + more


def shortened(text: str, most: int) -> str:
    """On one line. Unlike textwrap.shorten, it keeps the start of one long word."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1]}…"


def for_readers(warning: str) -> str:
    """Without the advice on options, which only whoever writes the report can follow."""
    finding, *rest = re.split(r"(?<=\.) (?=[A-Z])", warning)
    kept = [sentence for sentence in rest if not re.search(r"[ (]--[a-z]", sentence)]
    return name_controls(" ".join([finding, *kept]), "report", {})


def file_name(path: str) -> str:
    file, _, layer = path.partition("|layername=")
    return f"{Path(file).name}, {layer}" if layer else Path(file).name
