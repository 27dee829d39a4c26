"""Reads a CSV file or a workbook into columns of text, below whatever title it has."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from changecap.errors import VectorError
from changecap.vectors.stored import StoredLayer
from changecap.vectors.tables.cells import text

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_HEADER_WITHIN = 30  # rows
_TOTALS = re.compile(r"(grand |sub)?totals?\b|sum\b", re.IGNORECASE)
Rows = list[list[str]]


def is_table(file: str) -> bool:
    return file.lower().endswith(_TEXT_SUFFIXES + _WORKBOOK_SUFFIXES)


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _alone(line: str, separator: str) -> list[str]:
    """A line's cells, where a quote that it leaves open is a plain letter."""
    cells = next(_split([line], separator), [""]) or [""]
    if cells[-1].endswith("\n"):
        cells[-1:] = f'"{cells[-1]}'.split(separator)
    return list(cells)


def _is_runaway(lines: list[str], separator: str) -> bool:
    """Whether a quoted cell that spans these lines is no cell, but rows that a stray quote took."""
    try:
        list(_split(lines, separator, strict=True))
    except csv.Error:
        return True
    # Rows of one table have digits in the same columns, and the lines of a note do not.
    before = max(1, len(next(_split(lines[:1], separator))) - 1)
    rows = [_alone(line, separator) for line in lines if line.strip()]
    looks = {(len(row), *(bool(re.search(r"\d", cell)) for cell in row[:before])) for row in rows}
    return len(looks) == 1


def _records(lines: list[str], separator: str, open_quotes: list[int]) -> Iterator[list[str]]:
    """Adds the numbers of the lines that leave a quote open to `open_quotes`."""
    done = 0
    while done < len(lines):
        first, reader = done, _split((lines[n] for n in range(done, len(lines))), separator)
        for row in reader:
            own = lines[done : first + reader.line_num]
            is_open = len(own) > 1 or bool(row) and row[-1].endswith("\n")
            if is_open and _is_runaway(own, separator):
                yield _alone(own[0], separator)
                open_quotes.append(done := done + 1)
                break
            yield row
            done += len(own)


def _separator(lines: list[str]) -> str:
    """The one that cuts most rows into the same number of cells. `csv.Sniffer` trips on titles."""

    def evenness(separator: str) -> int:
        widths = Counter(len(row) for row in islice(_records(lines[:1000], separator, []), 100))
        return max((rows for width, rows in widths.items() if width > 1), default=0)

    return max("\t;|,", key=evenness)  # on a tie, the commas are decimal ones


def _text_rows(path: Path, encoding: str, warnings: list[str]) -> Rows:
    from charset_normalizer import from_path

    # Excel saves these three in the West; any other code page has to be named.
    candidates = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    fitting = from_path(path, cp_isolation=candidates, threshold=1, language_threshold=1)
    decoded = min(fitting, key=lambda one: one.encoding != "utf_8", default=None)
    if decoded is None:
        raise VectorError(
            f"{path} is not text in {encoding or 'UTF-8'}. Save it as CSV UTF-8, or name its "
            "code page with --encoding."
        )
    content = str(decoded).replace("\0", "")
    if not (encoding or content.isascii() or decoded.encoding.startswith("utf")):
        warnings.append(
            f"{path.name} is not UTF-8, so its encoding is uncertain; it was read as Western "
            "(cp1252). If letters look wrong, save it as CSV UTF-8 or give --encoding."
        )
    csv.field_size_limit(2**31 - 1)  # an outline as WKT can be long
    lines, open_quotes = io.StringIO(f"{content}\n", newline=None).readlines(), list[int]()
    rows = [list(map(text, row)) for row in _records(lines, _separator(lines), open_quotes)]
    if open_quotes:
        warnings.append(
            f"Line {open_quotes[0]} of {path.name} opens a quote and does not close it. The quote "
            "was read as a letter, and the next line as the next row."
        )
    return rows


def _workbook_rows(path: Path, sheet: str, warnings: list[str]) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if sheet and sheet not in book.sheet_names:
            raise VectorError(
                f"{path} has no sheet {sheet}. Use one of: {', '.join(book.sheet_names)}."
            )
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except CalamineError as error:
        raise VectorError(
            f"{path} is not a workbook that can be read ({error}). Save it again as XLSX or CSV."
        ) from error
    chosen = sheet or max(sheets, key=lambda name: sheets[name].height * sheets[name].width)
    others = [name for name in sheets if name != chosen and sheets[name].height]
    if others and not sheet:
        warnings.append(
            f"Only the largest sheet of {path.name}, {chosen}, was read, and not "
            f"{', '.join(others)}. Name another as {path.name}|layername=SHEET."
        )
    return [[text(cell) for cell in row] for row in sheets[chosen].to_python(skip_empty_area=False)]


def _header_index(rows: Rows) -> int:
    """The first of the top rows with most words in it. Titles and group names have fewer."""
    top = rows[:_HEADER_WITHIN]
    names = [len({cell for cell in row if re.search(r"[^\W\d_]", cell)}) for row in top]
    # A column may lack a name, and then rows of data can have more words than the header.
    plain = [not any(re.match(r"[-+]?\d[-\d.,/: ]*$", cell) for cell in row) for row in top]
    usual = Counter(filter(None, map(_filled, top))).most_common(1)[0][0]
    headers = [n for n, row in enumerate(top) if plain[n] and 2 * _filled(row) > usual]
    return max(headers or range(len(top)), key=names.__getitem__)


def _is_record(row: list[str], header: list[str]) -> bool:
    first = next(filter(None, row), "")
    return bool(first) and row != header and not _TOTALS.fullmatch(first.rstrip(": "))


def read_table(path: Path, sheet: str = "", encoding: str = "") -> StoredLayer:
    """Its rows have no shapes yet, and are numbered as a spreadsheet shows them."""
    warnings: list[str] = []
    try:
        if path.suffix.lower() in _WORKBOOK_SUFFIXES:
            rows = _workbook_rows(path, sheet, warnings)
        else:
            rows = _text_rows(path, encoding, warnings)
    except OSError as error:
        raise VectorError(
            f"{path} cannot be opened ({error.strerror}). Close it where it is open."
        ) from error
    if not any(map(_filled, rows[:_HEADER_WITHIN])):
        raise VectorError(f"{path} is empty. Export the table again.")
    start = _header_index(rows)
    header = rows[start]
    records = {
        number: row
        for number, row in enumerate(rows[start + 1 :], start + 2)
        if _is_record(row, header)
    }
    for number, row in records.items():
        if any(row[len(header) :]):
            raise VectorError(
                f"Row {number} of {path} has more cells than the header in row {start + 1}. "
                "Put quotes around values that hold the separator, or save it as XLSX."
            )
        row += [""] * (len(header) - len(row))
    columns: dict[str, list[str]] = {}
    for index, name in enumerate(header):
        cells = [row[index] for row in records.values()]
        if name or any(cells):
            unique = name if name and name not in columns else f"{name or 'column'} {index + 1}"
            columns[unique] = cells
    numbers = list(records)
    table = StoredLayer(np.full(len(numbers), None), columns, numbers, numbers, warnings)
    if totals := sum(map(any, rows[start + 1 :])) - len(records):
        table.set_aside["a total or a repeated heading"] = totals
    return table
