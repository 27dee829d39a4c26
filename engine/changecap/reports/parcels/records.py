"""A parcel and a permit, as the rest of a report sees them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from shapely.geometry.base import BaseGeometry

from changecap.reports.wording import some_of

Facts = list[tuple[str, str]]  # labels with their words
MATCHED, UNCHANGED = "accounts for a change", "no change found on its parcel"
UNMATCHED = "matched nothing"


@dataclass(eq=False, slots=True)
class Permit:
    row_number: int
    number: str
    type: str
    issued: str
    status: str = ""
    key: str = ""  # the parcel's number, as the table has it
    address: str = ""
    objection: str = ""  # why it does not count
    zone_id: str = ""
    outcome: str = ""  # what matching it found
    conflict: str = ""  # where its number, address and point name different parcels

    @property
    def text(self) -> str:
        words = ", ".join(filter(None, (self.number, self.type, self.issued, self.status)))
        words = words or f"row {self.row_number}"
        return f"{words} ({self.objection})" if self.objection else words


@dataclass
class Permits:
    all: list[Permit]
    roles: dict[str, str]  # the columns in each, as A,B; "" where it is empty
    facts: Facts = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def unmatched(self) -> list[Permit]:
        return [permit for permit in self.all if permit.outcome.startswith(UNMATCHED)]

    @property
    def conflicts(self) -> list[Permit]:
        return [permit for permit in self.all if permit.conflict]


@dataclass(eq=False, slots=True)
class Zone:
    zone_id: str
    shape: BaseGeometry
    row: int  # of the file, for its columns
    permits: list[Permit] = field(default_factory=list)  # whether they count or not


def permit_in_words(known: str, permits: Sequence[Permit]) -> str:
    """For a place whose change is `known` ("yes", "partly" or ""), with the permits on it."""
    if known:
        start = "Permitted" if known == "yes" else "Partly permitted"
        permits = [permit for permit in permits if not permit.objection]
    elif not permits:
        return "No permit on file"
    elif all(permit.objection for permit in permits):
        start = "No permit that counts"
    else:
        start = "No permit for this change"
    texts = some_of([permit.text for permit in permits], 3, "; ")
    return f"{start}: {texts}" if texts else start
