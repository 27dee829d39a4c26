"""Attribute filters, which mean the same in a spreadsheet as in a layer of any format."""

from __future__ import annotations

import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass

from changecap.errors import VectorError
from changecap.vectors.stored import StoredLayer

FILTERED = "left out by the filter"
_TEXT = re.compile(r"'(?:[^']|'')*'")
_QUOTED_NAME = re.compile(r'"((?:[^"]|"")*)"')
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")  # 007 is an id, and stays text
_BOOLEANS = {"True": "1", "False": "0"}


@dataclass(frozen=True)
class Where:
    sql: str = ""
    flag: str = ""  # how the user gave it

    def mentions(self, field: str) -> bool:
        return self._has(rf"(?<!\w){re.escape(field)}(?!\w)")

    def _has(self, pattern: str) -> bool:
        return bool(re.search(pattern, _TEXT.sub("''", self.sql), re.IGNORECASE))

    def _typed(self, name: str, column: list[str]) -> tuple[str, list[str | None]]:
        """The column's SQL type and its values. An empty text is NULL only to IS NULL, so that
        `status <> 'void'` keeps the rows without a status."""
        if set(column) <= {"", *_BOOLEANS} and not re.search("'(true|false)'", self.sql.lower()):
            column = [_BOOLEANS.get(cell, "") for cell in column]
        filled = set(column) - {""}
        numeric = 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in filled) > len(filled)
        as_number = self._has(rf'{re.escape(name)}"?\s*([<>]=?|between)\s*[-\d]')
        null = as_number or self._has(rf'{re.escape(name)}"?\s+is\s+(not\s+)?null')
        kind = "NUMERIC" if as_number or (numeric and not _has_padding(filled)) else "TEXT"
        return f"{kind} COLLATE NOCASE", [cell or (None if null else "") for cell in column]

    def apply(self, layer: StoredLayer) -> None:
        if not self.sql:
            return
        columns = {name: own for name, own in layer.columns.items() if self.mentions(name)}
        if "fid" not in map(str.lower, columns):
            columns["fid"] = list(map(str, layer.fids))
        try:
            rows = self._passing(columns)
        except (sqlite3.Error, sqlite3.Warning) as error:
            fields = ", ".join([*layer.columns, *layer.unread]) or "none"
            raise VectorError(
                f"{self.flag} {self.sql} cannot be applied to {layer.file} ({error}). Put single "
                f"quotes around text, as in status <> 'void'. The fields are: {fields}."
            ) from error
        layer.keep(rows, FILTERED)

    def _passing(self, columns: dict[str, list[str]]) -> list[int]:
        # SQLite would take a misspelt name in quotes for text, and pass every row or none.
        for name in _QUOTED_NAME.findall(_TEXT.sub("''", self.sql)):
            if name.replace('""', '"').lower() not in map(str.lower, columns):
                raise sqlite3.OperationalError(f"no such column: {name}")
        kinds, values = zip(*(self._typed(*column) for column in columns.items()), strict=True)
        names = (name.replace('"', '""') for name in columns)
        fields = ", ".join(f'"{name}" {kind}' for name, kind in zip(names, kinds, strict=True))
        test = re.sub(r"\bilike(?=\s*')", "LIKE", self.sql, flags=re.IGNORECASE)
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(f"CREATE TABLE rows ({fields})")
            marks = ", ".join("?" * len(columns))
            database.executemany(f"INSERT INTO rows VALUES ({marks})", zip(*values, strict=True))  # nosec
            passing = database.execute(f"SELECT _rowid_ - 1 FROM rows WHERE ({test}\n)")  # nosec
            return [row for (row,) in passing]


def _has_padding(cells: set[str]) -> bool:
    return any(re.match(r"0\d|\d{16}", cell) for cell in cells)


EVERY_ROW = Where()
