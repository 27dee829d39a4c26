"""A layer or a table as its file has it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from changecap.arrays import Shapes

Columns = dict[str, list[str]]
FieldFilter = Callable[[str], bool]


@dataclass
class StoredLayer:
    name: str
    shapes: Shapes  # None where a row has no place
    crs: str | None
    columns: Columns
    row_numbers: list[int]
    fids: list[int]  # the format's own ids, or else the row numbers
    warnings: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # the fields that were not wanted
    set_aside: Counter[str] = field(default_factory=Counter)  # the rows that are not here, by why

    def keep(self, rows: Sequence[int], why_not: str) -> None:
        """Sets the other rows aside."""
        if len(rows) == len(self.shapes):
            return
        self.set_aside[why_not] += len(self.shapes) - len(rows)
        self.shapes = self.shapes[list(rows)]
        self.row_numbers = [self.row_numbers[row] for row in rows]
        self.fids = [self.fids[row] for row in rows]
        self.columns = {name: [own[row] for row in rows] for name, own in self.columns.items()}


def rows_in_words(file: str, used: int, set_aside: Counter[str], verb: str = "used") -> str:
    """Such as `12 in a.csv: 9 used, 3 set aside (no shape: 3)`."""
    words = f"{used + set_aside.total():,} in {file}: {used:,} {verb}"
    reasons = "; ".join(f"{why}: {count:,}" for why, count in set_aside.items() if count)
    return f"{words}, {set_aside.total():,} set aside ({reasons})" if reasons else words
