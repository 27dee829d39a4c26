"""Carries over what was decided, drawn, reshaped and deleted in a layer of shapes."""

from __future__ import annotations

from collections import defaultdict
from typing import cast

from changecap.resultfile import history
from changecap.resultfile.reviews import own_outcome, shape_outcome
from changecap.resultfile.schema import ACCEPTED, ID_FIELDS, LAYERS, REJECTED, SKIPPED, Role, Row
from changecap.resultfile.tables import listed
from changecap.results.carrying import matching
from changecap.results.carrying.shape_rows import (
    ShapeRow,
    is_authored,
    read_shapes,
    shapes_of,
    spelled_out,
)
from changecap.results.carrying.transfer import (
    KEPT_AS_OUTLINE,
    RIVAL_OUTLINE,
    Transfer,
    holds_work,
)
from changecap.results.shapes import from_wkb


def _chose(row: ShapeRow, label: str) -> bool:
    """Whether a person gave it that label."""
    return label in row["corrected"] or bool(row["drawn"] and row.get(label))


class _Outlines:
    def __init__(self, transfer: Transfer, layer: str, theirs: list[ShapeRow]) -> None:
        self.transfer, self.layer, self.target = transfer, layer, transfer.target
        self.theirs = transfer.of_shared_flights(layer, theirs, self.worked_on)
        self.ours = read_shapes(self.target, layer, from_wkb)
        self.vouched: set[int] = set()  # our fids whose counterpart was accepted

    def worked_on(self, row: ShapeRow) -> bool:
        marked = row["deleted"] or row["corrected"] or is_authored(row)
        return bool(marked) or holds_work(self.layer, row)

    def carry(self) -> None:
        twins = defaultdict(list)
        for row in self.ours:
            twins[row["identity"]].append(row)
        strangers = []
        for row in self.theirs:
            # A run that lacked the model's shape, such as a cancelled one, kept it as drawn.
            as_drawn = twins[row["rounded"], None] if row["reshaped"] else []
            same = [twin for twin in twins[row["identity"]] if self._same_event(twin, row)]
            if as_drawn:
                self._pair(as_drawn.pop(0), row)
            elif same:
                twins[row["identity"]].remove(same[0])
                self._same_outline(same[0], row)
            elif self.worked_on(row) or row["outcome"]:
                strangers.append(row)
        unpaired = [row for rows in twins.values() for row in rows]
        strangers = self._meet_deletions(strangers, [row for row in unpaired if row["deleted"]])
        free = [row for row in unpaired if not row["deleted"]]
        authored = [row for row in strangers if is_authored(row)]
        free = self._place_authored(sorted(authored, key=lambda row: row["drawn"]), free)
        joins = {one for one, _, _ in matching.overlaps(shapes_of(strangers), shapes_of(authored))}
        plain = [
            row | {"review": REJECTED} if row["deleted"] else row
            for index, row in enumerate(strangers)
            if not is_authored(row) and not (row["deleted"] and index in joins)
        ]
        self._place_verdicts(plain + self._retried(), free)
        for row in free:  # drawn before the copies parted, and deleted or moved in theirs
            if row["drawn"] and not row["own"] and self.transfer.ours_was_replaced(self.layer, row):
                self._delete(row)
        self._mark_unseen()

    def _meet_deletions(self, strangers: list[ShapeRow], gone: list[ShapeRow]) -> list[ShapeRow]:
        """What we deleted may have another outline in their run. Returns the other strangers."""
        settled = [row for row in self.ours if not row["deleted"]]
        settled += [row for row in self.theirs if row["deleted"]]
        done = {one for one, _, _ in matching.overlaps(shapes_of(gone), shapes_of(settled))}
        met: set[int] = set()
        for one, other, share in matching.overlaps(shapes_of(gone), shapes_of(strangers)):
            fresh = one not in done and other not in met and share >= matching.COVERED
            if fresh and self._same_event(gone[one], strangers[other]):
                self._same_outline(gone[one], strangers[other])
                done.add(one)
                met.add(other)
        return [row for index, row in enumerate(strangers) if index not in met]

    def _same_event(self, ours: ShapeRow, theirs: ShapeRow) -> bool:
        """In a series one place may lose a building, and later gain another."""
        dates = self.target.run["dates"]
        if len(dates) < 3:
            return True
        if theirs["first_seen"] and ours["first_seen"]:
            return bool(theirs["first_seen"] == ours["first_seen"])
        opposite = {ours.get("kind"), theirs.get("kind")} == {"appeared", "removed"}
        return not opposite and ours["first_seen"] not in self.transfer.added_dates

    def _retried(self) -> list[ShapeRow]:
        flags = {"deleted": False, "drawn": False, "reshaped": False, "tile": None, "tile_id": None}
        return [
            cast(ShapeRow, row | flags | {"outcome": own_outcome(row)})
            for row in self.transfer.retried(self.layer)
        ]

    def _delete(self, ours: ShapeRow) -> None:
        self.target.delete(self.layer, "rowid = ?", ours["fid"])
        ours["deleted"] = True

    def _insert(self, theirs: ShapeRow, **values: object) -> None:
        names = (*history.decided_fields(self.layer), *LAYERS[self.layer].named(Role.CARRIED))
        kept = {name: theirs.get(name) for name in names}
        wkb = self.transfer.placed_wkb(theirs["wkb"], theirs["shape"])
        self.target.insert(self.layer, kept | theirs["own"] | {"wkb": wkb} | values)
        self.transfer.carried += 1

    def _same_outline(self, ours: ShapeRow, theirs: ShapeRow) -> None:
        transfer, layer = self.transfer, self.layer
        if theirs["deleted"] and not ours["deleted"]:
            replaced = transfer.ours_was_replaced(layer, ours) and not ours["own"]
            if replaced or not self.worked_on(ours):
                self._delete(ours)
                transfer.carried += 1
            elif ours["review"] != REJECTED:
                clash = transfer.disagreement(ours, theirs, "outline", "kept", "deleted")
                transfer.join(layer, ours, theirs, clash=clash)
        elif ours["deleted"]:
            outdated = transfer.theirs_was_replaced(layer, theirs) and not theirs["own"]
            if not theirs["deleted"] and self.worked_on(theirs) and not outdated:
                values = {name: ours.get(name) for name in (ID_FIELDS[layer], "score")}
                if theirs["review"] != REJECTED:
                    clash = transfer.disagreement(ours, theirs, "outline", "deleted", "kept")
                    values |= transfer.conflict(layer, ours, theirs, [clash])
                self._insert(theirs, **values)
        else:
            self._pair(ours, theirs)

    def _coincide(self, ours: ShapeRow, theirs: ShapeRow) -> bool:
        return bool(ours["rounded"] == theirs["rounded"] or ours["shape"].equals(theirs["shape"]))

    def _join(self, ours: ShapeRow, theirs: ShapeRow) -> None:
        transfer, extra, clashes = self.transfer, Row(), []
        if is_authored(theirs) and not self._coincide(ours, theirs):
            if not is_authored(ours):
                extra["wkb"] = transfer.placed_wkb(theirs["wkb"], theirs["shape"])
            elif transfer.ours_was_replaced(self.layer, ours) == transfer.theirs_was_replaced(
                self.layer, theirs
            ):
                clashes.append(
                    transfer.disagreement(
                        ours, theirs, "outline", "this", "one in unmatched_reviews"
                    )
                )
                transfer.list_unmatched(self.layer, theirs, RIVAL_OUTLINE)
        for name in LAYERS[self.layer].named(Role.LABEL):
            if ours.get(name) == theirs.get(name):
                continue
            # To accept a building is to accept its kind, which another model may see otherwise.
            accepted = name == "kind" and theirs["review"] == ACCEPTED and not own_outcome(ours)
            if _chose(ours, name) and _chose(theirs, name):
                clashes.append(
                    transfer.disagreement(ours, theirs, name, ours.get(name), theirs.get(name))
                )
            elif _chose(theirs, name) or (accepted and not _chose(ours, name)):
                extra[name] = theirs.get(name)
        if theirs["drawn"] and not theirs["review"] and not ours["drawn"]:
            theirs = theirs | {"review": ACCEPTED, "stored": theirs}
        transfer.join(self.layer, ours, theirs, extra, "; ".join(clashes))
        self._inherit(ours, theirs)

    def _inherit(self, ours: ShapeRow, theirs: ShapeRow) -> None:
        """The old tile's verdict becomes the shape's own, if the new tile lacks it."""
        tile = ours["tile"]
        if own_outcome(ours) or own_outcome(theirs) or not theirs["outcome"]:
            return
        if self.transfer.same_tiles.get(theirs["tile_id"]) == ours["tile_id"]:
            return
        if shape_outcome(ours, tile) != theirs["outcome"]:
            self.transfer.join(self.layer, ours, spelled_out(theirs))

    def _place_authored(self, authored: list[ShapeRow], free: list[ShapeRow]) -> list[ShapeRow]:
        """A person's outline takes the place of the model's. Returns our rows that stay free."""
        under = defaultdict(list)
        for one, other, share in matching.overlaps(shapes_of(authored), shapes_of(free)):
            under[one].append((free[other], share))
        originals = [row["identity"][0] if row["reshaped"] else b"" for row in authored]
        for one, other, share in matching.overlaps(
            list(self.transfer.placed(originals)), shapes_of(free)
        ):
            under[one].append((free[other], share))
        taken: set[int] = set()
        for index, theirs in enumerate(authored):
            if self.transfer.theirs_was_replaced(self.layer, theirs) and not theirs["own"]:
                continue
            covered = {
                row["fid"]: row
                for row, share in under[index]
                if share >= matching.COVERED
                and row["fid"] not in taken
                and self._same_event(row, theirs)
            }
            rows = sorted(covered.values(), key=lambda row: not self.worked_on(row))
            if theirs["drawn"] and theirs["outcome"] == REJECTED:
                rows = [row for row in rows if is_authored(row)]
            taken.update(row["fid"] for row in rows)
            if rows and (theirs["reshaped"] or self.worked_on(rows[0])):
                self._pair(rows.pop(0), theirs)
            else:
                self._insert(theirs if theirs["drawn"] else spelled_out(theirs))
            for row in rows:
                if not self.worked_on(row):
                    self._delete(row)
        return [row for row in free if row["fid"] not in taken]

    def _pair(self, ours: ShapeRow, theirs: ShapeRow) -> None:
        if theirs["outcome"] == ACCEPTED:
            self.vouched.add(ours["fid"])
        if self.worked_on(theirs):
            self._join(ours, theirs)
        else:
            self._inherit(ours, theirs)

    def _place_verdicts(self, plain: list[ShapeRow], free: list[ShapeRow]) -> None:
        # A shape that the end of a cancelled run cut off has grown since.
        cut_off = self.transfer.same_run and self.transfer.source.run["partial"]
        found = matching.successors(
            shapes_of(plain),
            shapes_of(free),
            0 if cut_off else matching.COVERED,
            lambda one, other: self._same_event(free[other], plain[one]),
        )
        present = [row for row in self.ours if not row["deleted"]]
        overlapped = {one for one, _, _ in matching.overlaps(shapes_of(plain), shapes_of(present))}
        for index in sorted(range(len(plain)), key=lambda index: not self.worked_on(plain[index])):
            theirs, rows = plain[index], [free[other] for other in found.get(index, ())]
            if "reason" in theirs:  # whatever was decided there since is newer
                rows = [row for row in rows if not self.worked_on(row)]
            for row in rows:
                self._pair(row, theirs)
            if rows:
                continue
            if theirs["outcome"] == ACCEPTED and index not in overlapped and self._examined(theirs):
                self._insert(spelled_out(theirs))
                self.transfer.list_unmatched(self.layer, spelled_out(theirs), KEPT_AS_OUTLINE)
            elif self.worked_on(theirs) or theirs["outcome"] == ACCEPTED:
                self.transfer.list_unmatched(self.layer, spelled_out(theirs))

    def _examined(self, theirs: ShapeRow) -> bool:
        if theirs["shape"].is_empty:
            return False
        under = listed(self.transfer.tiling.under(theirs["shape"].bounds))
        return bool(self.target.count("tiles", f"tile_id IN {under} AND status <> ?", SKIPPED))

    def _mark_unseen(self) -> None:
        """A tile that was accepted does not vouch for outlines that nobody saw in it."""
        for row in self.ours:
            if row["fid"] in self.vouched:
                self.target.revise(self.layer, row, {"unseen": None})
            elif row["tile_id"] in self.transfer.newly_confirmed and not row["deleted"]:
                self.target.revise(self.layer, row, {"unseen": None if own_outcome(row) else 1})


def carry_outlines(transfer: Transfer, layer: str) -> None:
    _Outlines(transfer, layer, read_shapes(transfer.source, layer, transfer.placed)).carry()
