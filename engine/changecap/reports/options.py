"""What a user chose about a report. changecap/options/reports.py declares and explains each."""

from __future__ import annotations

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from changecap.errors import InputError
from changecap.keywords import checked_options
from changecap.options import ReportKeywords, flag_of
from changecap.vectors.tables import cells

_NEED_ZONES = ("per_zone", "zone_field", "zone_columns", "known_key")
_NEED_PERMITS = (
    "hide_known known_key known_type_field known_types known_date_field known_since known_until"
).split()


def _listed(value: str | Sequence[object] | None) -> list[str]:
    """From a list, or from A,B with quotes around an item that has a comma."""
    items = next(csv.reader([value], skipinitialspace=True)) if isinstance(value, str) else value
    return list(filter(None, map(cells.text, items or [])))


@dataclass(frozen=True)
class ReportOptions:
    overwrite: bool
    title: str
    author: str
    before_date: str
    after_date: str
    min_score: float
    accepted_only: bool
    buildings_only: bool
    cover_before: list[str]
    cover_after: list[str]
    max_cards: int
    sort: str
    units: str
    paper: str | None
    zones: str | None
    zone_field: str
    zone_columns: list[str]
    zone_kind: str
    zones_crs: str
    per_zone: bool
    known: str | None
    known_key: str
    known_type_field: str
    known_types: list[str]
    known_date_field: str
    known_since: str
    known_until: str
    known_date_order: str
    known_crs: str
    known_distance: float
    hide_known: bool
    register: str | None
    register_crs: str
    encoding: str
    before: str | None
    after: str | None

    @classmethod
    def from_keywords(cls, given: Mapping[str, object]) -> ReportOptions:
        values = checked_options(ReportKeywords, given)
        values |= {name: _listed(values[name]) for name in ("zone_columns", "known_types")}
        for name in ("cover_before", "cover_after"):
            values[name] = [cover.casefold() for cover in _listed(values[name])]
        dates = ("before_date", "after_date", "known_since", "known_until")
        values.update({name: cells.text(values[name]) for name in dates})
        return cls(**values)

    def __post_init__(self) -> None:
        if self.sort == "zone" and not self.zones:
            raise InputError("There are no zones to sort by. Give --zones too.")
        for name in _NEED_ZONES:
            if getattr(self, name) and not self.zones:
                raise InputError(f"{flag_of(name)} needs parcels or zones. Give --zones too.")
        for name in _NEED_PERMITS:
            if getattr(self, name) and not self.known:
                raise InputError(f"{flag_of(name)} needs the permits. Give --known too.")
