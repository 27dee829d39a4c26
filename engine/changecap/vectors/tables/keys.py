"""Finds a parcel by its number, however a spreadsheet has mangled it."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

_GROUP = re.compile(r"[^\W\d_]+|\d+")
_ROUNDED = re.compile(r"(\d)[.,](\d+)E\+?(\d+)", re.IGNORECASE)
_KEPT_DIGITS = 15  # of a number in a spreadsheet


def is_rounded(key: str) -> bool:
    """Whether a spreadsheet took the id for a number, and lost its last digits."""
    return bool(_ROUNDED.fullmatch(key))


def _groups(key: str) -> list[str]:
    return _GROUP.findall(unicodedata.normalize("NFKC", key).casefold())


def _unpadded(key: str) -> str:
    """012-003 is 12-3, but not 1-23."""
    if key.isascii() and key.isdigit():
        return key.lstrip("0")
    return " ".join(group.lstrip("0") for group in _groups(key))


def _joined(key: str) -> str:
    return "".join(_groups(key)).lstrip("0")


class KeyIndex:
    """Tries ever looser spellings of a key, and believes only one that fits a single id."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._ids = ids
        self._exact = {key: position for position, key in enumerate(ids)}

    def _indexed(self, spelling: Callable[[str], str]) -> dict[str, list[int]]:
        index = defaultdict(list)
        for position, key in enumerate(self._ids):
            index[spelling(key)].append(position)
        return index

    @cached_property
    def _by_unpadded(self) -> dict[str, list[int]]:
        return self._indexed(_unpadded)

    @cached_property
    def _by_joined(self) -> dict[str, list[int]]:
        return self._indexed(_joined)

    @cached_property
    def _by_first_digits(self) -> dict[str, list[int]]:
        return self._indexed(lambda key: f"{_joined(key)[:_KEPT_DIGITS]} {len(_joined(key))}")

    def _candidates(self, key: str) -> list[int]:
        if rounded := _ROUNDED.fullmatch(key):
            digits, length = rounded[1] + rounded[2], int(rounded[3]) + 1
            if len(digits) >= length:  # nothing was lost
                return self._by_joined.get(digits[:length], [])
            if len(digits) < _KEPT_DIGITS:
                return []
            first = int(digits[:_KEPT_DIGITS])  # it may have been rounded up
            index = self._by_first_digits
            return index.get(f"{first} {length}", []) + index.get(f"{first - 1} {length}", [])
        if not _groups(key):
            return []
        if found := self._by_unpadded.get(_unpadded(key)):
            return found
        if re.fullmatch(r"\d+[.,]0", key):  # a whole number, exported as a float
            return self._by_unpadded.get(_unpadded(key[:-2]), [])
        # 012003 is 012-003, where one of the two was written without its separators.
        found = self._by_joined.get(_joined(key), [])
        return [position for position in found if key.isalnum() or self._ids[position].isalnum()]

    def find(self, key: str) -> int | None:
        if key in self._exact:
            return self._exact[key]
        found = self._candidates(key)
        return found[0] if len(found) == 1 else None
