"""What a user chose about a report. changecap/options/reports.py declares and explains each."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from changecap.errors import InputError, OutputExistsError
from changecap.keywords import bad_option, checked_options
from changecap.options import ROLES, BadOption, ReportKeywords, flag_of, save_choices
from changecap.options.choices import with_choices
from changecap.vectors.tables import cells

_LISTS = ("zone_columns", "known_types", "known_statuses", "cover_before", "cover_after")
_TEXTS = ("before_date", "after_date", "known_since", "known_until")
_NEED_ZONES = (
    "per_zone zone_field zone_columns zone_address_field zones_where known_key known_address_field"
).split()
_NEED_PERMITS = [
    *ROLES.values(),
    *"hide_known known_where known_types known_statuses known_since known_until".split(),
]


@dataclass(frozen=True)
class ReportOptions:
    overwrite: bool
    choices: str | None
    save_choices: str | None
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
    zone_address_field: str
    zones_where: str
    zone_columns: list[str]
    zone_kind: str
    zones_crs: str
    per_zone: bool
    known: str | None
    known_where: str
    known_number_field: str
    known_key: str
    known_address_field: str
    known_place_field: str
    known_status_field: str
    known_statuses: list[str]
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
    register_where: str
    register_crs: str
    encoding: str
    before: str | None
    after: str | None

    @classmethod
    def from_keywords(cls, given: Mapping[str, object]) -> ReportOptions:
        try:
            values = with_choices(checked_options(ReportKeywords, given))
        except BadOption as error:
            raise bad_option(error) from None
        values |= {name: cells.listed(values[name]) for name in _LISTS}
        values |= {name: cells.text(values[name]) for name in _TEXTS}
        for name in ("cover_before", "cover_after"):
            values[name] = [cover.casefold() for cover in values[name]]
        for name in ROLES.values():
            if not isinstance(values[name], str):
                values[name] = ",".join(cells.listed(values[name]))
        return cls(**values)

    def save(self) -> None:
        """Writes the file of choices, where one was asked for."""
        if self.save_choices:
            try:
                save_choices(self.save_choices, asdict(self))
            except BadOption as error:
                raise bad_option(error) from None

    def __post_init__(self) -> None:
        if self.sort == "zone" and not self.zones:
            raise InputError("There are no zones to sort by. Give --zones too.")
        if self.register_where and not self.register:
            raise InputError("--register-where needs the register. Give --register too.")
        if self.save_choices and os.path.exists(self.save_choices) and not self.overwrite:
            raise OutputExistsError(
                f"{self.save_choices} exists. Choose another name, or give --overwrite."
            )
        for name in _NEED_ZONES:
            if getattr(self, name) and not self.zones:
                raise InputError(f"{flag_of(name)} needs parcels or zones. Give --zones too.")
        for name in _NEED_PERMITS:
            if getattr(self, name) and not self.known:
                raise InputError(f"{flag_of(name)} needs the permits. Give --known too.")
