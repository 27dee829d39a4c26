"""Which permits count, by their status, type and date."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from dateutil.relativedelta import relativedelta

from changecap.errors import InputError
from changecap.reports.options import ReportOptions
from changecap.reports.parcels import statuses
from changecap.reports.wording import some_of
from changecap.vectors.tables import cells
from changecap.vectors.tables.dates import period, possible_dates

LEAD_YEARS = 2  # a permit comes before the building does
WRONG_TYPE, WRONG_STATUS = "type not counted", "status not counted"
TOO_EARLY, TOO_LATE, UNDATED = "issued too early", "issued too late", "no readable date"
UNDECIDED = "day and month are ambiguous"
Objections = dict[str, str]  # by a cell's text; "" where it counts


def _given_day(value: str, flag: str, end: int) -> date | None:
    if not value:
        return None
    days = period(value) if re.fullmatch(r"\d{4}(-\d\d){0,2}", value) else None
    if days is None or not days[0].isoformat().startswith(value):
        raise InputError(f"{flag} {value} is not a date. Give it as YYYY-MM-DD.")
    return days[end]


def _only(wanted: Sequence[str], values: set[str], objection: str) -> Objections:
    folded = set(map(cells.folded, wanted))
    return {
        value: "" if cells.folded(value or statuses.BLANK) in folded else objection
        for value in values
    }


@dataclass(frozen=True)
class Rules:
    options: ReportOptions
    since: date | None
    until: date | None
    window: str  # the same in words

    @classmethod
    def of(cls, options: ReportOptions, dates: Sequence[str]) -> Rules:
        """`dates` are the images' dates, in order; "" where one is unknown."""
        since = _given_day(options.known_since, "--known-since", 0)
        until = _given_day(options.known_until, "--known-until", 1)
        reason = ""
        if since is None and len(dates) > 1 and (first := period(dates[0])):
            since = first[0] - relativedelta(years=LEAD_YEARS)
            reason = f" ({LEAD_YEARS} years before the first image)"
        if until is None and (last := period(dates[-1])):
            until = last[1]
        if since and until and since > until:
            raise InputError(
                f"No permit can be issued from {since} to {until}. "
                "Correct --known-since, --known-until or the images' dates."
            )
        ends = (f"from {since}{reason}" if since else "", f"up to {until}" if until else "")
        return cls(options, since, until, " ".join(filter(None, ends)))

    def in_words(self, dated: bool) -> str:
        types = self.options.known_types
        kinds = f"of type {some_of(types, 12)}" if types else "of any type"
        return f"{kinds}, {f'issued {self.window}' if dated and self.window else 'of any date'}"

    def days(self, values: set[str]) -> dict[str, list[date]]:
        order = self.options.known_date_order
        return possible_dates(values, "" if order == "auto" else order)

    def by_status(self, values: set[str]) -> Objections:
        if self.options.known_statuses:
            return _only(self.options.known_statuses, values, WRONG_STATUS)
        return {
            value: WRONG_STATUS if meaning in (statuses.REFUSED, statuses.PENDING) else ""
            for value, meaning in statuses.meanings(values).items()
        }

    def by_type(self, values: set[str]) -> Objections:
        wanted = self.options.known_types
        return _only(wanted, values, WRONG_TYPE) if wanted else dict.fromkeys(values, "")

    def by_date(self, values: set[str]) -> Objections:
        if not self.window:
            return dict.fromkeys(values, "")
        return {value: self._to_days(days) for value, days in self.days(values).items()}

    def _to_days(self, days: list[date]) -> str:
        objections = list(map(self._to_day, days)) or [UNDATED]
        return UNDECIDED if any(objections) and not all(objections) else objections[0]

    def _to_day(self, day: date) -> str:
        if self.since and day < self.since:
            return TOO_EARLY
        return TOO_LATE if self.until and day > self.until else ""
