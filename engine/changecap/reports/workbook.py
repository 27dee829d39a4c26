"""The report as an XLSX workbook."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from html import escape
from operator import itemgetter
from pathlib import Path

import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from changecap.errors import OutputError
from changecap.reports import overview, rows
from changecap.reports.columns import Cell, Column, Sheet
from changecap.reports.content import Report
from changecap.reports.parcels import matching

_MOST_ROWS, _MOST_LETTERS = 1_048_575, 32_767  # Excel's limits
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_CHUNK = 5000
Rows = list[list[Cell]]


def _sheets(report: Report) -> dict[str, Sheet]:
    sheets: dict[str, Sheet] = {
        "Sites": rows.sites(report),
        "Footprints": rows.outlines(report, report.buildings, "change_id"),
    }
    if report.zones:
        sheets["Zones"] = rows.zones(report, report.changed_zones)
    if report.ground:
        sheets["Ground"] = rows.outlines(report, report.ground, "ground_id")
    if report.permits:
        sheets["Permits"] = rows.permits(report.permits.all)
        sheets["Unmatched permits"] = rows.permits(matching.unmatched(report.permits))
    facts = [("Title", report.options.title), ("Period", overview.subtitle(report))]
    facts += [("Finding", overview.headline(report)), *overview.summary(report)]
    facts += overview.method(report)
    columns = [Column("fact", str, itemgetter(0)), Column("value", str, itemgetter(1))]
    return sheets | {"Summary": Sheet(columns, facts)}


def _cell_xml(value: Cell) -> str:
    if value is None or value == "":
        return "<c/>"
    if isinstance(value, str):  # an inline string, which no spreadsheet takes for a formula
        text = escape(_NOT_XML.sub(" ", value[:_MOST_LETTERS]), False)
        return f'<c t="inlineStr"><is><t>{text}</t></is></c>'
    return f'<c t="b"><v>{value:d}</v></c>' if isinstance(value, bool) else f"<c><v>{value}</v></c>"


def _rows_xml(cells: Rows) -> Iterator[str]:
    """A column repeats its values, so each is spelled once."""
    for start in range(0, len(cells), _CHUNK):
        columns = []
        for column in zip(*cells[start : start + _CHUNK], strict=True):
            spelled = {value: _cell_xml(value) for value in set(column)}
            columns.append(map(spelled.__getitem__, column))
        lines = enumerate(map("".join, zip(*columns, strict=True)), start + 2)
        yield "".join([f'<row r="{number}">{line}</row>' for number, line in lines])


def _add_sheet(book: xlsxwriter.Workbook, name: str, fields: Sequence[str], cells: Rows) -> None:
    """All of a sheet but its rows."""
    if len(cells) > _MOST_ROWS:
        raise OutputError(f"The sheet {name} has more rows than Excel takes. Write a CSV instead.")
    sheet, bold = book.add_worksheet(name), book.add_format({"bold": True, "bottom": 1})
    for column, field in enumerate(fields):
        sheet.write_string(0, column, field, bold)
        widest = max((len(str(row[column] or "")) for row in cells[:200]), default=0)
        sheet.set_column(column, column, min(60, max(len(field) + 4, widest + 1)))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(cells), len(fields) - 1)


def write_xlsx(report: Report, path: Path) -> None:
    """XlsxWriter makes the workbook, and the rows are streamed into it here: cell by cell, it
    alone would take longer than all the rest of a county's report."""
    frame, contents = io.BytesIO(), {}
    with xlsxwriter.Workbook(frame, {"in_memory": True}) as book:
        book.set_properties({"title": report.options.title, "author": report.options.author})
        for number, (name, sheet) in enumerate(_sheets(report).items(), 1):
            cells = list(sheet.rows)
            _add_sheet(book, name, list(sheet.fields), cells)
            contents[f"xl/worksheets/sheet{number}.xml"] = cells, len(sheet.fields)
    with (
        zipfile.ZipFile(frame) as empty,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as filled,
    ):
        for part in empty.namelist():
            if part not in contents:
                filled.writestr(part, empty.read(part))
                continue
            cells, width = contents.pop(part)
            start, marker, end = empty.read(part).decode().partition("</sheetData>")
            extent = f'<dimension ref="A1:{xl_col_to_name(width - 1)}{len(cells) + 1}"/>'
            with io.TextIOWrapper(filled.open(part, "w"), "utf-8", newline="") as file:
                file.write(re.sub("<dimension [^>]*>", extent, start))
                file.writelines(_rows_xml(cells))
                file.write(marker + end)
