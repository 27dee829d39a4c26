"""The rows of a vector file or a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from changecap.arrays import Shapes
from changecap.errors import VectorError
from changecap.vectors.tables import cells

Columns = dict[str, list[str]]
FieldFilter = Callable[[str], bool]


@dataclass
class Features:
    shapes: Shapes  # once placed, an empty one where a row has no place
    columns: Columns
    row_numbers: list[int]
    fids: list[int]  # the format's own ids, or else the row numbers
    warnings: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # the fields that were not wanted
    set_aside: Counter[str] = field(default_factory=Counter)  # the rows that are not here, by why
    file: str = ""  # the name of the one that the user gave, for messages

    def field(self, name: str) -> str:
        """The field that the user means, whatever its case and spacing."""
        found = [name] if name in self.columns else cells.named(self.columns, [cells.folded(name)])
        if not found:
            names = ", ".join(dict.fromkeys([*self.unread, *self.columns]))
            raise VectorError(f"{self.file} has no field {name}. Use one of: {names}.")
        return found[0]

    def fields(self, names: str) -> tuple[str, ...]:
        """One field, or several as A,B."""
        if "," not in names or names in self.columns:
            return (self.field(names),)
        return tuple(map(self.field, cells.listed(names)))


@dataclass
class StoredLayer(Features):
    """One layer or table as its file has it: a shape is None where a row has no place."""

    crs: str | None = None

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
