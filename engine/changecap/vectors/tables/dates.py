"""Dates in their many spellings. Day and month are told apart by the whole column."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta

from dateutil import parser

DAY_FIRST, MONTH_FIRST = "dmy", "mdy"
_YEAR_FIRST = re.compile(r"((?:19|20)\d\d)\D{0,2}(\d\d?)\D{0,2}(\d\d?)(?!\d)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)(?!\d)")
_YEAR_AND_MONTH = re.compile(r"((?:19|20)\d\d)(?:[-/.](\d\d?))?")
_EXCEL_DAY = re.compile(r"[1-6]\d{4}(\.\d+)?")
_EPOCH_MILLISECONDS = re.compile(r"\d{12,13}")  # as ArcGIS services export dates


def _valid(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _spelled_out(cell: str, fill: datetime) -> date | None:
    """With the month as a word. What the cell does not say comes from `fill`."""
    if not re.search("[a-z]{3}", cell, re.IGNORECASE):
        return None
    try:
        found = parser.parse(cell, default=fill, ignoretz=True)
    except (ValueError, OverflowError):
        return None
    return found.date() if found.year != fill.year else None


def readings(cell: str) -> dict[str, date]:
    """The cell's date under each order of day and month that it can have."""
    day: date | None
    if found := _YEAR_LAST.match(cell):
        first, second, year = map(int, found.groups())
        if year < 100:
            year += 2000 if year <= date.today().year % 100 + 1 else 1900
        both = {DAY_FIRST: _valid(year, second, first), MONTH_FIRST: _valid(year, first, second)}
        return {order: day for order, day in both.items() if day}
    if _EXCEL_DAY.fullmatch(cell):
        day = date(1899, 12, 30) + timedelta(float(cell))
    elif _EPOCH_MILLISECONDS.fullmatch(cell):
        day = date(1970, 1, 1) + timedelta(milliseconds=int(cell))
    elif found := _YEAR_AND_MONTH.fullmatch(cell):
        day = _valid(int(found[1]), int(found[2] or 1), 1)
    elif found := _YEAR_FIRST.match(cell):
        day = _valid(*map(int, found.groups()))
    else:
        day = _spelled_out(cell, datetime(1, 1, 1))
    return dict.fromkeys((DAY_FIRST, MONTH_FIRST), day) if day else {}


def possible_dates(cells: Iterable[str], order: str = "") -> dict[str, list[date]]:
    """Each spelling's date. It has none if unreadable, and two if nothing settles the order."""
    read = {cell: readings(cell) for cell in set(cells)}
    proven = {next(iter(found)) for found in read.values() if len(found) == 1}
    order = order or (proven.pop() if len(proven) == 1 else "")
    return {
        cell: [found[order]] if order in found else sorted(set(found.values()))
        for cell, found in read.items()
    }


def period(label: str) -> tuple[date, date] | None:
    """The first and last day that an image's date can mean: 2018, 2018-06, June 2018 or a day."""
    if found := _YEAR_AND_MONTH.fullmatch(label):
        year, month = int(found[1]), int(found[2] or 0)
        if 1 <= month <= 12:
            following = date(year + month // 12, month % 12 + 1, 1)
            return date(year, month, 1), following - timedelta(1)
    elif days := list(readings(label).values()):
        return min(days), max(*days, _spelled_out(label, datetime(1, 12, 31)) or days[0])
    years = [int(year) for year in re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", label)]
    return (date(min(years), 1, 1), date(max(years), 12, 31)) if years else None
