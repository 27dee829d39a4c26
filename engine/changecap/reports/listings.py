"""The tables for people to read, in the PDF, the HTML and the XLSX's plain sheets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from changecap.reports import cards, overview
from changecap.reports.changes import total_m2
from changecap.reports.columns import Cell, Column, Sheet
from changecap.reports.content import Report
from changecap.reports.parcels.records import Permit, permit_in_words
from changecap.reports.sites import Site
from changecap.reports.wording import capitalized, shortened

_MOST_ROWS, _MOST_LETTERS = 2000, 200  # in the HTML and the PDF


@dataclass(frozen=True)
class Bar:
    label: str
    parts: list[tuple[str, float]]  # colours, with their shares of the chart's longest bar
    total: str


@dataclass(frozen=True)
class Chart:
    title: str
    bars: list[Bar]
    colours: dict[str, str]  # by their words


@dataclass(frozen=True)
class Listing:
    title: str
    sheet: Sheet[Any]
    note: str = ""
    chart: Chart | None = None
    is_total: Callable[[Any], bool] = lambda item: False

    @property
    def items(self) -> Sequence[Any]:
        """Those that a page has room for."""
        return self.sheet.items[:_MOST_ROWS]

    @property
    def footnote(self) -> str:
        total = len(self.sheet.items)
        cut = f"The first {_MOST_ROWS:,} of {total:,}; the XLSX lists all."
        return f"{cut} {self.note}".strip() if total > _MOST_ROWS else self.note


def printed(column: Column[Any], value: Cell) -> str:
    if value is None or isinstance(value, str):
        return shortened(value or "", _MOST_LETTERS)
    text = f"{abs(value):,.{column.digits}f}"
    if not text.strip("0."):
        return f"<{10**-column.digits:g}" if value and not column.signed else "0"
    return f"{'+' if value > 0 else '−'}{text}" if column.signed else text


def _place_columns(report: Report) -> list[Column[Site]]:
    if not (zones := report.zones):
        return []

    def zone_ids(site: Site) -> str:
        ids = "; ".join(zone.zone_id for zone in report.zones_of(site))
        return ids or f"outside the {zones.noun}s"

    columns = [Column(zones.noun.capitalize(), str, zone_ids)]
    if zones.address_field:
        columns.append(Column("Address", str, lambda s: "; ".join(map(zones.address, s.zones))))
    return columns


def _finding_columns(report: Report) -> list[Column[Site]]:
    in_land = any(site.is_district for site in report.entries) or overview.land_leads(report)
    unit, size = report.units.areas[1 if in_land else 0]
    columns = _place_columns(report)
    if report.is_reconciled:
        columns.append(Column("Register id", str, cards.register_ids))
    columns += [
        Column("What changed", str, lambda site: cards.what_changed(report, site)),
        Column(
            f"Area, {unit}",
            float,
            lambda s: total_m2(s.changes) / size or None,
            2 if in_land else 0,
        ),
    ]
    if report.is_series:
        columns.append(Column("First seen", str, lambda site: cards.first_seen(report, site)))
    if report.permits:
        columns.append(
            Column("Permit", str, lambda site: permit_in_words(site.known, cards.permits_of(site)))
        )
    return [*columns, Column("Verdict", str, lambda s: capitalized(cards.verdict_in_words(s)))]


def findings(report: Report) -> Listing:
    """The list that was asked for."""
    noun = "parcel" if report.has_parcels else report.noun
    title = f"Changed {noun}s"
    if report.options.hide_known:
        title = f"{noun.capitalize()}s without a permit"
    elif report.is_reconciled:
        title = "Differences from the register"
    number = Column[Site]("No.", int, lambda s: report.listed_as(s).number, link=report.link_to)
    return Listing(title, Sheet([number, *_finding_columns(report)], report.entries))


def findings_sheet(report: Report) -> Sheet[Site]:
    """The same to work from: with a link to a map, and the user's own columns."""
    columns = [*_finding_columns(report), Column("Map", str, cards.place, link=cards.map_link)]

    def carried(name: str, texts: Sequence[str]) -> Column[Site]:
        return Column(name, str, lambda site: "; ".join(texts[zone.row] for zone in site.zones))

    if zones := report.zones:
        columns += [carried(*own) for own in zones.columns.items() if own[0] != zones.address_field]
    columns.append(Column("Note", str, cards.notes_of))
    number = Column[Site]("No.", int, lambda site: report.listed_as(site).number)
    return Sheet([*columns, number] if zones else [number, *columns], report.entries)


def _permits(title: str, permits: Sequence[Permit], why: Callable[[Permit], str]) -> Listing:
    columns: list[Column[Permit]] = [
        Column("Row", int, lambda permit: permit.row_number),
        Column("Parcel", str, lambda permit: permit.key or permit.address),
        Column("Permit", str, lambda permit: permit.text),
        Column("Why", str, why),
    ]
    return Listing(title, Sheet(columns, permits))


def permits_to_check(report: Report) -> list[Listing]:
    if not report.permits:
        return []
    missed, conflicts = report.permits.unmatched, report.permits.conflicts
    listings = [
        _permits("Permits that name two parcels", conflicts, lambda p: p.conflict),
        _permits("Permits that matched nothing", missed, lambda p: p.outcome.partition(": ")[2]),
    ]
    return [listing for listing in listings if listing.items]
