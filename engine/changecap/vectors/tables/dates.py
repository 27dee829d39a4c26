"""Dates in their many spellings. Day and month are told apart by the whole column."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta

from dateutil import parser

ORDERS = DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "dmy", "mdy", "ymd"
_YEAR_FIRST = re.compile(r"((?:19|20)\d\d)\D{0,2}(\d\d?)\D{0,2}(\d\d?)(?!\d)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)(?!\d)")
_YEAR_AND_MONTH = re.compile(r"((?:19|20)\d\d)(?:[-/.](\d\d?))?")
_EXCEL_DAY = re.compile(r"[1-6]\d{4}(\.\d+)?")
_WITH_TIME = re.compile(r"((?:19|20)\d\d)([01]\d)([0-3]\d)(?:[0-2]\d[0-5]\d(?:[0-5]\d)?)")
_EPOCH_SECONDS = re.compile(r"1\d{9}")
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


def _year(digits: int) -> int:
    if digits >= 100:
        return digits
    return digits + (2000 if digits <= date.today().year % 100 + 1 else 1900)


def readings(cell: str) -> dict[str, date]:
    """The cell's date under each order of day, month and year that it can have."""
    day: date | None
    if found := _YEAR_LAST.match(cell):
        first, second, last = map(int, found.groups())
        days = {
            DAY_FIRST: _valid(_year(last), second, first),
            MONTH_FIRST: _valid(_year(last), first, second),
        }
        if len(found[1]) == len(found[3]) == 2:
            days[YEAR_FIRST] = _valid(_year(first), second, last)
        return {order: day for order, day in days.items() if day}
    if _EXCEL_DAY.fullmatch(cell):
        day = date(1899, 12, 30) + timedelta(float(cell))
    elif found := _WITH_TIME.fullmatch(cell):
        day = _valid(*map(int, found.groups()))
    elif _EPOCH_SECONDS.fullmatch(cell):
        day = date(1970, 1, 1) + timedelta(seconds=int(cell))
    elif _EPOCH_MILLISECONDS.fullmatch(cell):
        day = date(1970, 1, 1) + timedelta(milliseconds=int(cell))
    elif found := _YEAR_AND_MONTH.fullmatch(cell):
        day = _valid(int(found[1]), int(found[2] or 1), 1)
    elif found := _YEAR_FIRST.match(cell):
        day = _valid(*map(int, found.groups()))
    else:
        day = _spelled_out(cell, datetime(1, 1, 1))
    return dict.fromkeys(ORDERS, day) if day else {}


def _orders(read: dict[str, dict[str, date]]) -> list[str]:
    """Those that the column leaves open."""
    days = [found for found in read.values() if found]
    orders = [order for order in ORDERS if all(order in found for found in days)]
    if not orders:
        return [DAY_FIRST, MONTH_FIRST]
    if YEAR_FIRST not in orders:
        return orders
    # A 30th that is taken for a year is 1930.
    orders = [o for o in orders if all(found[o].year > 1931 for found in days)] or orders
    dashed = any("-" in cell for cell in read)  # few write the year first with other marks
    return orders if dashed else [order for order in orders if order != YEAR_FIRST] or orders


def possible_dates(cells: Iterable[str], order: str = "") -> dict[str, list[date]]:
    """Each spelling's date. It has none if unreadable, and several if nothing settles the order."""
    read = {cell: readings(cell) for cell in set(cells)}
    orders = [order] if order else _orders(read)
    return {
        cell: sorted({found[order] for order in orders if order in found} or set(found.values()))
        for cell, found in read.items()
    }


def period(label: str) -> tuple[date, date] | None:
    """The first and last day that an image's date can mean: 2018, 2018-06, June 2018 or a day."""
    if found := _YEAR_AND_MONTH.fullmatch(label):
        year, month = int(found[1]), int(found[2] or 0)
        if 1 <= month <= 12:
            following = date(year + month // 12, month % 12 + 1, 1)
            return date(year, month, 1), following - timedelta(1)
    elif days := possible_dates([label])[label]:
        return min(days), max(*days, _spelled_out(label, datetime(1, 12, 31)) or days[0])
    years = [int(year) for year in re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", label)]
    return (date(min(years), 1, 1), date(max(years), 12, 31)) if years else None
