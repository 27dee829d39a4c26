"""What all layers share when work is carried over: joining two people's rows, and listing."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import TypeVar, cast

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from changecap.arrays import Shapes
from changecap.imagery.projection import project_shapes, same_crs
from changecap.resultfile import history
from changecap.resultfile.measuring import Tiling
from changecap.resultfile.migrations import create_layer, free_name
from changecap.resultfile.reviews import sees_change
from changecap.resultfile.schema import (
    CHECK,
    ID_FIELDS,
    LAYERS,
    REJECTED,
    REVIEW_FIELDS,
    STAMP_FIELDS,
    AnyRow,
    Row,
)
from changecap.resultfile.tables import Database
from changecap.results.carrying.flights import Periods
from changecap.results.shapes import from_wkb, repaired, rounded, to_wkb

NO_MATCH = "nothing matches it"
KEPT_AS_OUTLINE = "the model no longer finds it; kept as a reviewer's outline"
RIVAL_OUTLINE = "another outline of the same building was kept"
OTHER_FLIGHTS = "it is about other flights"
T = TypeVar("T", bound=AnyRow)
_LABELS = {"review": "verdict", "review_caption": "caption"}


def joined(*texts: str) -> str:
    """Each part once, however often the same files are merged."""
    return "; ".join(dict.fromkeys(part for text in texts for part in text.split("; ") if part))


def joined_notes(ours: str, theirs: str) -> str:
    """Both whole, but what they share at the start only once."""
    if not ours or f"; {ours}; " in f"; {theirs}; ":
        return theirs
    first, second = ours.split("; "), theirs.split("; ")
    shared = len(list(takewhile(bool, map(str.__eq__, first, second))))
    rest = "; ".join(second[shared:])
    return ours if not rest or f"; {rest}; " in f"; {ours}; " else f"{ours}; {rest}"


def holds_work(layer: str, row: AnyRow) -> bool:
    return any(row.get(name) for name in (*REVIEW_FIELDS[layer], *STAMP_FIELDS, "own"))


def _listing_key(row: AnyRow) -> tuple[object, ...]:
    return (
        *rounded([row["wkb"]]),
        row["layer"],
        row["review"],
        row["review_note"],
        row["reviewer"],
    )


class Transfer:
    """From one source into the target. A row's `own` holds the user's fields and typed caption."""

    def __init__(self, source: Database, target: Database, name: str, periods: Periods) -> None:
        self.source, self.target, self.name, self.periods = source, target, name, periods
        self.tiling = Tiling(target.run)
        self.same_run = source.run["fingerprint"] == target.run["fingerprint"]
        self._crss = source.run["grid"]["crs"], target.run["grid"]["crs"]
        self.added_dates = periods.added
        self.same_tiles: dict[int | None, int] = {}  # our id for each whose review we took whole
        self.carried = 0
        self.set_aside = 0  # for being about other flights
        self.warnings: list[str] = []
        self.newly_confirmed: set[int] = set()  # tiles that were said to hold change
        self._replaced_here = history.replaced_decisions(target) if self.same_run else set()
        self._replaced_there = history.replaced_decisions(source) if self.same_run else set()
        self._listed = set(map(_listing_key, target.rows("unmatched_reviews", wkb=True)))

    def placed(self, wkbs: Sequence[bytes]) -> Shapes:
        """The source's shapes in the target's coordinates."""
        shapes = from_wkb(wkbs)
        if same_crs(*self._crss):
            return shapes
        moved = project_shapes(shapes, *self._crss)
        on_earth = np.isfinite(shapely.bounds(moved)).all(1)
        return np.array(
            [repaired(s if ok else None) for s, ok in zip(moved, on_earth, strict=True)]
        )

    def placed_wkb(self, wkb: bytes, shape: BaseGeometry) -> bytes:
        """The very bytes where they can stay, so that two copies still know a shape as the same."""
        return wkb if same_crs(*self._crss) else to_wkb(shape)

    def rows(self, layer: str, where: str, *values: object) -> list[Row]:
        """Of the source, each with its `shape` in the target's coordinates."""
        rows = self.source.rows(layer, where, *values, wkb=True)
        shapes = self.placed([row["wkb"] for row in rows])
        return [row | {"shape": shape} for row, shape in zip(rows, shapes, strict=True)]

    def retried(self, layer: str) -> list[Row]:
        """Reviews that an earlier run could not place, and which get another chance."""
        again = []
        for row in self.rows("unmatched_reviews", "layer = ?", layer):
            row["own"] = json.loads(row["own_fields"] or "{}")
            row["corrected"] = row["corrected"].split()
            if row["reason"] == NO_MATCH:
                again.append(row)
            elif row["reason"] != KEPT_AS_OUTLINE:  # that one is in its layer by now
                self.list_unmatched(layer, row, row["reason"])
        return self.of_shared_flights(layer, again)

    def _is_of_shared_flights(self, layer: str, row: AnyRow) -> bool:
        """A change lies in one period. "No change", or a note on a place, holds for any of them."""
        if layer in self.target.shape_layers or (layer == "tiles" and sees_change(row)):
            return self.periods.holds(row)
        return bool(self.periods.places)

    def of_shared_flights(
        self, layer: str, rows: list[T], is_work: Callable[[T], bool] = bool
    ) -> list[T]:
        """Those of the source's rows, with the target's dates. Work on the others is listed."""
        shared = []
        for row in rows:
            if self._is_of_shared_flights(layer, row):
                shared.append(cast(T, {**row, "first_seen": self.periods.new_label(row)}))
            elif is_work(row):
                verdict = {"review": REJECTED} if row.get("deleted") else {}
                self.list_unmatched(layer, {**row, **verdict}, OTHER_FLIGHTS)
                self.set_aside += 1
        return shared

    def list_unmatched(self, layer: str, row: AnyRow, reason: str = NO_MATCH) -> None:
        if not self.target.has_layer("unmatched_reviews"):
            if self.target.columns("unmatched_reviews"):
                renamed = free_name("unmatched_reviews", self.target)
                self.warnings.append(f"Your layer unmatched_reviews is now called {renamed}.")
            create_layer(self.target, "unmatched_reviews")
        values = LAYERS["unmatched_reviews"].blank()
        values |= {name: row[name] for name in values if row.get(name) is not None}
        values |= {
            "corrected": " ".join(row.get("corrected", ())),
            "layer": layer,
            "own_fields": json.dumps(row["own"], ensure_ascii=False, default=bytes.hex)
            if row["own"]
            else "",
            "source": row.get("source") or self.name,
            "reason": reason,
            "wkb": to_wkb(row["shape"]),
        }
        key = _listing_key(values)
        if key not in self._listed:
            self._listed.add(key)
            self.target.insert("unmatched_reviews", values)

    @staticmethod
    def _is_among(layer: str, row: AnyRow, replaced: set[tuple[str, int, str]]) -> bool:
        stored = row.get("stored", row)
        key = stored.get(ID_FIELDS[layer])
        return bool(replaced and key) and (layer, key, history.decision(layer, stored)) in replaced

    def ours_was_replaced(self, layer: str, ours: AnyRow) -> bool:
        """Whether the source once held this very decision, and somebody changed it there."""
        return self._is_among(layer, ours, self._replaced_there)

    def theirs_was_replaced(self, layer: str, theirs: AnyRow) -> bool:
        return self._is_among(layer, theirs, self._replaced_here)

    def disagreement(
        self, ours: AnyRow, theirs: AnyRow, what: str, one: object, other: object
    ) -> str:
        here, there = ours["reviewer"] or "the first file", theirs["reviewer"] or self.name
        return f"{what}: {one} ({here}) or {other} ({there})"

    def join(
        self, layer: str, ours: AnyRow, theirs: AnyRow, extra: Row | None = None, clash: str = ""
    ) -> None:
        """Adds their work to our row. `extra` and `clash` are what the caller found of outlines."""
        ours_old = self.ours_was_replaced(layer, ours)
        theirs_old = self.theirs_was_replaced(layer, theirs)
        values: Row = {}
        clashes: list[str] = []
        if ours_old and not theirs_old:
            values = {name: theirs[name] for name in history.decided_fields(layer)}
            if layer != "tiles":
                values["wkb"] = theirs["wkb"]
        elif ours_old or not theirs_old:
            said = {name: theirs[name] for name in _LABELS if name in ours and theirs[name]}
            values, clashes = self._fill(ours, theirs, ours, said)
            values |= {name: joined(ours[name], theirs[name]) for name in ("reviewer", "conflict")}
            values |= {
                "review_note": joined_notes(ours["review_note"], theirs["review_note"]),
                "reviewed_at": max(ours["reviewed_at"], theirs["reviewed_at"]),
                **(extra or {}),
            }
            if clash:
                clashes.append(clash)
        own, own_clashes = self._fill(ours, theirs, ours["own"], theirs["own"])
        ours["own"].update(own)
        if clashes := clashes + own_clashes:
            values |= self.conflict(layer, ours, theirs, clashes)
        self.target.revise(layer, ours, values | own)
        self.carried += 1

    def _fill(
        self, ours: AnyRow, theirs: AnyRow, have: AnyRow, offered: Row
    ) -> tuple[Row, list[str]]:
        """The values that we lack, and a line for each that differs."""
        taken = {name: value for name, value in offered.items() if have.get(name) in (None, "")}
        clashes = [
            self.disagreement(ours, theirs, _LABELS.get(name, name), have[name], value)
            for name, value in offered.items()
            if name not in taken and have[name] != value
        ]
        return taken, clashes

    def conflict(self, layer: str, ours: AnyRow, theirs: AnyRow, clashes: list[str]) -> Row:
        """The values that mark it. Both decisions go into the history."""
        for row in (ours, theirs):
            stored = {ID_FIELDS[layer]: None} | row.get("stored", row)
            history.log_replaced(self.target, layer, stored, "merge")
        verdicts = {ours["review"], theirs["review"]} - {"", CHECK}
        if len(verdicts) == 1 and not any(line.startswith("verdict") for line in clashes):
            clashes = [*clashes, f"verdict so far: {verdicts.pop()}"]
        return {"review": CHECK, "conflict": joined(ours["conflict"], theirs["conflict"], *clashes)}
