"""Reads the permits, and decides by type and date which of them count."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from changecap.errors import InputError, VectorError
from changecap.imagery.grid import Grid
from changecap.reports.changes import outline_of
from changecap.reports.options import ReportOptions
from changecap.reports.parcels.records import Permit
from changecap.reports.wording import some_of
from changecap.resultfile.summaries import counted
from changecap.vectors.placing import Features, read_features
from changecap.vectors.tables import cells
from changecap.vectors.tables.dates import period, possible_dates

LEAD_YEARS = 2  # a permit comes before the building does
WRONG_TYPE, TOO_EARLY, TOO_LATE = "type not counted", "issued too early", "issued too late"
UNDATED = "no readable date"
_NUMBERS = "permitnumber permitno permitnum permitid permit number reference ref id".split()
_TYPES = "permittype type worktype typeofwork workclass permitclass class category kind".split()
_DATES = "issued issuedate issueddate dateissued issuedon permitdate date".split()


@dataclass
class Permits:
    all: list[Permit]
    features: Features
    rule: str  # which of them count, in words
    type_field: str
    date_field: str
    warnings: list[str]
    key_field: str = ""


def _field(features: Features, given: str, usual: list[str], word: str) -> str:
    if given:
        return features.field(given)
    worded = [name for name in features.columns if word in cells.words(name)]
    return next(iter(cells.named(features.columns, usual) or worded[:1] * (len(worded) == 1)), "")


def _announce(features: Features, field: str, what: str, flag: str, warnings: list[str]) -> None:
    warnings.append(
        f"The field {field} was taken as the permit's {what} in {features.file}. "
        f"Name another with {flag}."
    )


def _missing(features: Features, what: str, flag: str) -> VectorError:
    return VectorError(
        f"No field of {features.file} looks like the permit's {what}. Name it with {flag}, "
        f"from: {', '.join(features.columns)}."
    )


def _filter_by_type(permits: Permits, options: ReportOptions) -> str:
    features, warnings = permits.features, permits.warnings
    types = [name for name, _ in Counter(p.type for p in permits.all if p.type).most_common()]
    if not options.known_types:
        if len(types) > 1:
            warnings.append(
                f"Permits of every type count: {some_of(types, 8)}. "
                "Choose those that account for a building with --known-types."
            )
        return "of any type"
    if not permits.type_field:
        raise _missing(features, "type", "--known-type-field")
    if not options.known_type_field:
        _announce(features, permits.type_field, "type", "--known-type-field", warnings)
    wanted = {cells.folded(name): name for name in options.known_types}
    folded = {name: cells.folded(name) for name in types}
    if absent := [name for key, name in wanted.items() if key not in folded.values()]:
        message = (
            f"No permit in {features.file} has the type {' or '.join(absent)}. "
            f"Its field {permits.type_field} has: {some_of(types, 20) or 'no values'}."
        )
        if len(absent) == len(wanted):
            raise VectorError(f"{message} Correct --known-types.")
        warnings.append(message)
    for permit in permits.all:
        if folded.get(permit.type) not in wanted:
            permit.objection = WRONG_TYPE
    return f"of type {some_of(options.known_types, 12)}"


def _given_day(value: str, flag: str, end: int) -> date | None:
    if not value:
        return None
    days = period(value) if re.fullmatch(r"\d{4}(-\d\d){0,2}", value) else None
    if days is None or not days[0].isoformat().startswith(value):
        raise InputError(f"{flag} {value} is not a date. Give it as YYYY-MM-DD.")
    return days[end]


def _window(options: ReportOptions, dates: Sequence[str]) -> tuple[date | None, date | None, str]:
    """The first and last day on which a permit counts, and the same in words."""
    since = _given_day(options.known_since, "--known-since", 0)
    until = _given_day(options.known_until, "--known-until", 1)
    reason = ""
    if since is None and (first := period(dates[0])):
        day = first[0] - timedelta((first[0].month, first[0].day) == (2, 29))
        since = day.replace(year=day.year - LEAD_YEARS)
        reason = f" ({LEAD_YEARS} years before the first image)"
    if until is None and (last := period(dates[-1])):
        until = last[1]
    if since and until and since > until:
        raise InputError(
            f"No permit can be issued from {since} to {until}. "
            "Correct --known-since, --known-until or the images' dates."
        )
    ends = (f"from {since}{reason}" if since else "", f"up to {until}" if until else "")
    return since, until, " ".join(filter(None, ends))


def _filter_by_date(permits: Permits, options: ReportOptions, dates: Sequence[str]) -> str:
    features, warnings = permits.features, permits.warnings
    since, until, words = _window(options, dates)
    if not permits.date_field:
        if options.known_since or options.known_until:
            raise _missing(features, "date", "--known-date-field")
        return "of any date"
    if not since:
        warnings.append(
            "The first image has no date, so a permit counts however old it is. "
            "Give --before-date or --known-since."
        )
    if words and not options.known_date_field:
        _announce(features, permits.date_field, "date", "--known-date-field", warnings)

    def objection(day: date) -> str:
        return TOO_EARLY if since and day < since else TOO_LATE if until and day > until else ""

    order = "" if options.known_date_order == "auto" else options.known_date_order
    possible = possible_dates((permit.issued for permit in permits.all), order)
    undecided, undated = [], []
    for permit in permits.all:
        days = possible[permit.issued]
        if words and not permit.objection:
            objections = [objection(day) for day in days] or [UNDATED]
            if any(objections) and not all(objections):
                raise VectorError(
                    f"In row {permit.row_number} of {features.file}, {permit.issued} may be "
                    f"{days[0]} or {days[1]}, and only one of them counts. Say whether the day or "
                    "the month comes first with --known-date-order."
                )
            permit.objection = objections[0]
            undecided += [permit.issued] * (len(days) > 1)
            undated += [f"row {permit.row_number} ({permit.issued or 'empty'})"] * (not days)
        if len(days) == 1:
            permit.issued = days[0].isoformat()
    if undecided:
        warnings.append(
            f"Day and month are ambiguous in {features.file}, as in {undecided[0]}; the same "
            "permits count either way. Settle it with --known-date-order."
        )
    if undated:
        warnings.append(
            f"{counted(len(undated), 'permit')} in {features.file} had no readable "
            f"{permits.date_field} and did not count: {some_of(undated)}."
        )
    return f"issued {words}" if words else "of any date"


def read_permits(path: str, grid: Grid, options: ReportOptions, dates: Sequence[str]) -> Permits:
    """`dates` are the images' dates, in order; "" where one is unknown."""
    features = read_features(
        path,
        grid.crs,
        outline_of(grid),
        fields=bool,
        own_crs=options.known_crs,
        crs_flag="--known-crs",
        encoding=options.encoding,
        keep_unplaced=True,
    )
    fields = (
        next(iter(cells.named(features.columns, _NUMBERS)), ""),
        _field(features, options.known_type_field, _TYPES, "type"),
        _field(features, options.known_date_field, _DATES, "date"),
    )
    blank = [""] * len(features.shapes)
    columns = [features.columns.get(name, blank) for name in fields]
    rows = [Permit(*row) for row in zip(features.row_numbers, *columns, strict=True)]
    permits = Permits(rows, features, "", *fields[1:], list(features.warnings))
    types = _filter_by_type(permits, options)
    permits.rule = f"Permits {types}, {_filter_by_date(permits, options, dates)}"
    return permits
