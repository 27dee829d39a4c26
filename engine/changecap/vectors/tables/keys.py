"""Finds a parcel by its number, however a spreadsheet has mangled it."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product

_GROUP = re.compile(r"[^\W\d_]+|\d+")
_ROUNDED = re.compile(r"(\d)[.,](\d+)E\+?(\d+)", re.IGNORECASE)
_DECIMAL = re.compile(r"\d+[.,](\d\d?|\d{4,})")  # three digits may follow a thousands mark
_WHOLE = re.compile(r"(\d+)[.,]0+")  # a whole number, exported as a float
_SEVERAL = re.compile(r" ?[;&|] ?|, ")
_MOST_PADDING = 4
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
    """012-003 is 012003, but 10.00 is not 1000."""
    return key if _DECIMAL.fullmatch(key) else "".join(_groups(key)).lstrip("0")


class KeyIndex:
    """Tries ever looser spellings of a key, and believes only one that fits a single id.

    An empty id fits no key.
    """

    def __init__(self, ids: Sequence[str]) -> None:
        self._ids = ids
        self._exact = {key: position for position, key in enumerate(ids) if key}

    def _indexed(self, spelling: Callable[[str], str]) -> dict[str, list[int]]:
        index = defaultdict(list)
        for position, key in enumerate(self._ids):
            if key:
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
        # 012003 is 012-003, where one of the two was written without its separators.
        found = self._by_joined.get(_joined(key), [])
        found = [position for position in found if key.isalnum() or self._ids[position].isalnum()]
        whole = _WHOLE.fullmatch(key)
        return found + self._by_unpadded.get(_unpadded(whole[1]), []) if whole else found

    def find(self, key: str) -> int | None:
        if key in self._exact:
            return self._exact[key]
        found = self._candidates(key)
        return found[0] if len(found) == 1 else None

    def find_each(self, cell: str) -> list[int]:
        """A cell may name several parcels."""
        if (found := self.find(cell)) is not None:
            return [found]
        several = _SEVERAL.split(cell)
        each = map(self.find, several) if len(several) > 1 else ()
        return list(dict.fromkeys(found for found in each if found is not None))

    def _find_parts(self, parts: Sequence[str], widths: Sequence[int]) -> list[int]:
        if not widths:
            found = self._by_unpadded.get(_unpadded(" ".join(parts).strip()), [])
        else:
            pairs = zip(parts, widths, strict=True)
            key = "".join(part.zfill(width) if part.isdigit() else part for part, width in pairs)
            found = [n for n in self._by_joined.get(_joined(key), []) if self._ids[n].isalnum()]
        return found if len(found) == 1 and any(parts) else []

    def find_rows(self, rows: Sequence[Sequence[str]]) -> list[list[int]]:
        """The ids that each row names, by a key in one column or in several.

        Where ids have no separators, block 1 and lot 2 may be 102 or 1002. The padding under
        which most rows are found is believed.
        """
        if not rows or len(rows[0]) == 1:
            return [self.find_each(cell) for (cell,) in rows]
        _, *longest = (max(map(len, column)) for column in zip(*rows, strict=True))
        paddings = product([0], *(range(least, least + _MOST_PADDING) for least in longest))
        tried = rows[:: max(1, len(rows) // 200)]

        def found_with(widths: Sequence[int]) -> int:
            return sum(len(self._find_parts(parts, widths)) for parts in tried)

        widths = max([(), *paddings], key=found_with)
        return [self._find_parts(parts, widths) for parts in rows]
