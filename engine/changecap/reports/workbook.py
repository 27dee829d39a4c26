"""The report as an XLSX workbook."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator
from html import escape
from operator import itemgetter
from pathlib import Path

import xlsxwriter
from xlsxwriter.utility import xl_range
from xlsxwriter.worksheet import Worksheet

from changecap.errors import OutputError
from changecap.reports import appendix, land_tables, listings, overview, rows
from changecap.reports.columns import Cell, Column, Sheet
from changecap.reports.content import Report
from changecap.resultfile.cover_words import NOT_DETECTED

_MOST_ROWS, _MOST_LETTERS, _MOST_LINKS = 1_048_575, 32_767, 65_530  # Excel's limits
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_COLUMN_STYLE = re.compile(r'<col min="(\d+)" max="(\d+)"[^>]* style="(\d+)"')
_CHUNK = 5000
_BLUE = "#14507A"


def _data_sheets(report: Report) -> dict[str, Sheet]:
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
        sheets["Unmatched permits"] = rows.permits(report.permits.unmatched)
    return sheets


def _plain_sheets(report: Report) -> dict[str, Sheet]:
    facts = [("Title", report.options.title), ("Period", overview.subtitle(report))]
    facts += [("Finding", overview.headline(report)), *appendix.summary(report)]
    facts += [("Limits", NOT_DETECTED), *appendix.method(report)]
    columns = [Column("fact", str, itemgetter(0)), Column("value", str, itemgetter(1))]
    sheets: dict[str, Sheet] = {"Summary": Sheet(columns, facts)}
    sheets["List"] = listings.findings_sheet(report)
    if report.has_land:
        sheets["From and to"] = land_tables.from_and_to(report).sheet
    for name, listing in zip(
        ("By zone", "From and to by zone"), land_tables.by_zone(report), strict=False
    ):
        sheets[name] = listing.sheet
    if report.has_land:
        sheets["Land change"] = land_tables.for_pivots(report)
    if report.permits and (conflicts := report.permits.conflicts):
        sheets["Permit conflicts"] = rows.permits(conflicts)
    return sheets


def _cell_xml(value: Cell, style: str) -> str:
    if value is None or value == "":
        return "<c/>"
    if isinstance(value, str):  # an inline string, which no spreadsheet takes for a formula
        text = escape(_NOT_XML.sub(" ", value[:_MOST_LETTERS]), False)
        return f'<c{style} t="inlineStr"><is><t>{text}</t></is></c>'
    if isinstance(value, bool):
        return f'<c{style} t="b"><v>{value:d}</v></c>'
    return f"<c{style}><v>{value:.15g}</v></c>"


def _rows_xml(sheet: Sheet, styles: dict[int, str]) -> Iterator[str]:
    """A column repeats its values, so each is spelled once."""
    for start in range(0, len(sheet.items), _CHUNK):
        items, columns = sheet.items[start : start + _CHUNK], []
        for index, column in enumerate(sheet.columns, 1):
            values = list(map(column.value, items))
            spelled = {value: _cell_xml(value, styles.get(index, "")) for value in set(values)}
            columns.append(map(spelled.__getitem__, values))
        lines = enumerate(map("".join, zip(*columns, strict=True)), start + 2)
        yield "".join([f'<row r="{number}">{line}</row>' for number, line in lines])


def _plain_format(column: Column) -> dict[str, object]:
    if column.link:
        return {"valign": "top", "font_color": _BLUE, "underline": 1, "align": "left", "indent": 1}
    if not column.is_numeric:
        return {"valign": "top", "text_wrap": True, "align": "left", "indent": 1}
    number = f"#,##0.{'0' * column.digits}".rstrip(".")
    return {"valign": "top", "num_format": f"+{number};-{number};0" if column.signed else number}


def _lay_out(book: xlsxwriter.Workbook, tab: Worksheet, sheet: Sheet, plain: bool) -> None:
    """All of a sheet but its rows."""
    heading = {"bold": True, "font_color": "white", "bg_color": _BLUE} if plain else {"bold": True}
    for index, column in enumerate(sheet.columns):
        tab.write_string(0, index, column.name, book.add_format(heading))
        widest = max((len(str(column.value(item) or "")) for item in sheet.items[:200]), default=0)
        if plain and column.is_numeric:
            widest = 8
        width = min(110 if len(sheet.columns) == 2 else 60, max(len(column.name), widest) + 4)
        tab.set_column(
            index, index, width, book.add_format(_plain_format(column)) if plain else None
        )
        if column.link:
            for row, link in enumerate(map(column.link, sheet.items[:_MOST_LINKS]), 1):
                if link:
                    tab.write_url(row, index, link, string=column.name)
    tab.freeze_panes(1, 0)
    tab.autofilter(0, 0, len(sheet.items), len(sheet.columns) - 1)
    if plain:
        tab.set_tab_color(_BLUE)
        tab.set_landscape()
        tab.fit_to_pages(1, 0)
        tab.repeat_rows(0)


def _filled(xml: str, sheet: Sheet) -> Iterator[str]:
    """A sheet's XML, with its rows under its heading in the formats of their columns."""
    start, end = xml.partition("</row>")[0], xml.partition("</sheetData>")[2]
    styles = {
        index: f' s="{style}"'
        for first, last, style in _COLUMN_STYLE.findall(start)
        for index in range(int(first), int(last) + 1)
    }
    extent = f'<dimension ref="{xl_range(0, 0, len(sheet.items), len(sheet.columns) - 1)}"/>'
    yield re.sub("<dimension [^>]*>", extent, start) + "</row>"
    yield from _rows_xml(sheet, styles)
    yield f"</sheetData>{end}"


def write_xlsx(report: Report, path: Path) -> None:
    """XlsxWriter makes the workbook, and the rows are streamed into it here: cell by cell, it
    alone would take longer than all the rest of a county's report.

    It opens on `List`, although `Sites` stays the first sheet, which is what programs read.
    """
    frame, contents, plain = io.BytesIO(), {}, _plain_sheets(report)
    with xlsxwriter.Workbook(frame, {"in_memory": True}) as book:
        book.set_properties({"title": report.options.title, "author": report.options.author})
        book.set_tab_ratio(85)
        for number, (name, sheet) in enumerate((_data_sheets(report) | plain).items(), 1):
            if len(sheet.items) > _MOST_ROWS:
                raise OutputError(
                    f"The sheet {name} has more rows than Excel takes. Write a CSV instead."
                )
            _lay_out(book, book.add_worksheet(name), sheet, name in plain)
            contents[f"xl/worksheets/sheet{number}.xml"] = sheet
        book.get_worksheet_by_name("List").activate()
    with (
        zipfile.ZipFile(frame) as empty,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as filled,
    ):
        for part in empty.namelist():
            if part in contents:
                with io.TextIOWrapper(filled.open(part, "w"), "utf-8", newline="") as file:
                    file.writelines(_filled(empty.read(part).decode(), contents[part]))
            else:
                filled.writestr(part, empty.read(part))
