"""What a cell means, however it was typed."""

from __future__ import annotations

import csv
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, time

_CONTROLS = re.compile(r"[\x00-\x1f\x7f\u200b\ufeff]")
_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"([-+(]?) ?(\d[\d., ']*(?:e[-+]?\d+)?) ?°? ?([-)nsew]?)")


def text(value: object) -> str:
    """One line, without stray spaces. A whole number has no `.0`."""
    if isinstance(value, str):
        if value.isascii() and value.isprintable() and "  " not in value:
            return value.strip()
        return " ".join(_CONTROLS.sub(" ", unicodedata.normalize("NFC", value)).split())
    if isinstance(value, float):
        if not math.isfinite(value):
            return ""
        if abs(value) > 2**53:  # its last digits are lost, and must not pass for an id's
            return f"{value:.14E}"
        return str(int(value) if value.is_integer() else value)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else str(value)


def words(name: str) -> list[str]:
    """Without case, accents or punctuation: `IssueDate` and `ISSUE_DATE` have the same."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    letters = unicodedata.normalize("NFKD", spaced).casefold()
    return _WORD.findall("".join(c for c in letters if not unicodedata.combining(c)))


def plain(text: str) -> str:
    return " ".join(words(text))


def folded(name: str) -> str:
    return "".join(words(name))


def named(fields: Iterable[str], wanted: Sequence[str]) -> list[str]:
    """The fields that have one of the `wanted` (folded) names, the most wanted first."""
    by_name = {folded(field): field for field in reversed(list(fields))}
    return [by_name[name] for name in wanted if name in by_name]


def listed(value: str | Sequence[object] | None) -> list[str]:
    """From a list, or from A,B with quotes around an item that has a comma."""
    items = next(csv.reader([value], skipinitialspace=True)) if isinstance(value, str) else value
    return list(filter(None, map(text, items or [])))


def sample(column: Sequence[str], size: int = 200) -> list[str]:
    """Filled cells from all over a column."""
    filled = list(filter(None, column))
    return filled[:: max(1, len(filled) // size)]


def share(test: Callable[[str], object], column: Sequence[str]) -> float:
    return sum(map(bool, map(test, column))) / len(column) if column else 0.0


def number(cell: str) -> float:
    """A coordinate, with either decimal mark. NaN where the cell holds none."""
    try:
        value = float(cell)
    except ValueError:
        value = _typed_number(cell)
    return value if math.isfinite(value) else math.nan


def _typed_number(cell: str) -> float:
    plain = unicodedata.normalize("NFKC", cell).lower().replace("−", "-").replace("–", "-")
    found = _NUMBER.fullmatch(plain)
    if not found:
        return math.nan
    sign, digits, after = found.groups()
    digits = re.sub("[ ']", "", digits)
    # The last mark is the decimal one, unless it is repeated, as between thousands.
    mark = max(",.", key=digits.rfind)
    whole, _, decimals = digits.rpartition(mark) if digits.count(mark) == 1 else (digits, "", "")
    try:
        value = float(re.sub("[.,]", "", whole) + (f".{decimals}" if decimals else ""))
    except ValueError:
        return math.nan
    return -value if sign in ("-", "(") or after in ("-", "s", "w") else value
