"""What a user can choose about a report."""

from __future__ import annotations

import os
from dataclasses import dataclass

from changecap.errors import InputError

ORDERS = ("score", "area", "zone")


@dataclass(frozen=True)
class ReportOptions:
    """Each is the flag of the same name; docs/reports.md describes them."""

    title: str = "Change report"
    author: str = ""
    before_date: str = ""
    after_date: str = ""
    min_score: float = 0.0
    accepted_only: bool = False
    max_cards: int = 500
    sort: str = "score"
    zones: str | os.PathLike[str] | None = None
    zone_field: str = ""
    per_zone: bool = False
    known: str | os.PathLike[str] | None = None
    known_distance: float = 10.0
    hide_known: bool = False
    before: str | os.PathLike[str] | None = None
    after: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        needs_zones = self.per_zone or self.sort == "zone" or self.zone_field
        faults = {
            f"--sort {self.sort} is unknown. Use {', '.join(ORDERS)}.": self.sort not in ORDERS,
            "--min-score must be from 0 to 1.": not 0 <= self.min_score <= 1,
            "--max-cards must be 0 or more.": self.max_cards < 0,
            "--known-distance must be 0 or more metres.": not self.known_distance >= 0,
            "There are no zones to go by. Give --zones FILE too.": needs_zones and not self.zones,
            "--hide-known needs the known changes. Give --known FILE too.": (
                self.hide_known and not self.known
            ),
        }
        if message := next((message for message, holds in faults.items() if holds), None):
            raise InputError(message)
