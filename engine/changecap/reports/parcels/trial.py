"""What the list of unpermitted change would be, under any reading of a permit table."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from changecap.reports.changes import Change
from changecap.reports.parcels import statuses
from changecap.reports.parcels.matching import Whereabouts, accounted
from changecap.reports.parcels.rules import Rules
from changecap.reports.parcels.table import Fields, PermitTable

Reading = dict[str, Fields]  # the columns in each role


class Trial:
    def __init__(
        self, table: PermitTable, rules: Rules, changes: Sequence[Change], metre: float
    ) -> None:
        self.table, self.rules, self._metre = table, rules, metre
        all_kinds = not rules.options.buildings_only
        self._changes = [change for change in changes if all_kinds or change.is_structure]

    def statuses(self, reading: Reading) -> list[str]:
        return [cell or statuses.BLANK for cell in self.table.cells(reading["status"])]

    def objections(self, reading: Reading) -> list[str]:
        """Why each row does not count; "" where it does."""
        table, rules = self.table, self.rules
        found = [""] * table.rows
        tests = (
            ("status", rules.by_status, self.statuses(reading)),
            ("type", rules.by_type, table.cells(reading["type"])),
            ("date", rules.by_date, table.cells(reading["date"])),
        )
        for role, test, column in tests:
            if reading[role]:
                objections = test(set(column))
                found = [why or objections[cell] for why, cell in zip(found, column, strict=True)]
        return found

    def whereabouts(self, reading: Reading) -> Whereabouts:
        """A parcel's number outranks an address, and that a point, which geocoders misplace."""
        table, options, homes = self.table, self.rules.options, {}
        for role in ("place", "address", "parcel"):
            homes.update(table.homes(role, reading[role]))
        is_named = bool(options.known_key and reading["parcel"])
        reach = options.known_distance * self._metre
        return Whereabouts(table.shapes[reading["place"]], homes, is_named, reach)

    def cleared(self, reading: Reading, without: Sequence[bool] = ()) -> set[Change]:
        """The changes that have a permit, leaving out the rows that `without` marks."""
        counting = np.array([not why for why in self.objections(reading)])
        if len(without):
            counting &= ~np.array(without)
        pairs = accounted(self._changes, self.whereabouts(reading), counting)
        return {change for change, _ in pairs}
