"""Saves decisions with undo, and keeps them from silently replacing someone else's."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from qgis.core import QgsApplication

from ..common import UserError, setting, tr
from ..result_format import Row, database, editing, schema
from .geometry import Geometry
from .items import Key, Place, among

_DECISIONS = schema.REVIEW_FIELDS["tiles"]


def reviewer_name() -> str:
    return setting("reviewer") or QgsApplication.userFullName() or QgsApplication.userLoginName()


def _question(theirs: Row) -> str:
    said = "; ".join(theirs[name] for name in _DECISIONS if theirs.get(name))
    text = tr("{0} has changed this: {1}\n\nReplace that with yours?")
    return text.format(theirs["reviewer"] or tr("Someone else"), said or tr("its outline or class"))


@dataclass
class Step:
    """What takes one decision back, and where the reviewer was at the time."""

    edits: Sequence[editing.Edit]
    place: Place


class Journal:
    def __init__(self, path: Path, confirm: Callable[[str], bool]) -> None:
        """`confirm` asks the user before anything of another's is replaced."""
        try:
            self.file = editing.ResultFile(path, Geometry())
            self._decisions = self._read_decisions()
        except database.FileError as error:
            raise UserError(str(error)) from error
        self.done: list[Step] = []
        self.undone: list[Step] = []
        self.asking = False
        self.lags = False  # a reader kept the last decision from leaving the -wal file
        self._confirm, self._half_read = confirm, False
        self._from_elsewhere: set[Key] = set()

    @property
    def is_stale(self) -> bool:
        return self._half_read or self.file.changed_elsewhere()

    def _read_decisions(self) -> dict[Key, tuple[str, ...]]:
        found = {}
        for layer in ("tiles", *schema.shape_layers(self.file.run["task"])):
            names = [name for name in _DECISIONS if name in schema.LAYERS[layer].fields]
            for row in self.file.rows(layer, " OR ".join(f"{name} <> ''" for name in names)):
                found[layer, row["fid"]] = tuple(row.get(name, "") for name in _DECISIONS)
        return found

    def reload(self, by_another: bool) -> int:
        """Returns the number of decisions that are new since the file was last read."""
        self._half_read = True
        self.file.reload()
        before, now = self._decisions, self._read_decisions()
        self._half_read = False
        changed = {key for key in before.keys() | now.keys() if before.get(key) != now.get(key)}
        self._decisions = now
        if by_another:
            self._from_elsewhere |= changed
        return len(changed)

    def _ask(self, question: str) -> bool:
        self.asking = True
        try:
            return self._confirm(question)
        finally:
            self.asking = False

    def _replaces_anothers(self, edit: editing.Edit) -> bool:
        row = edit.row
        if row is None:
            return False
        arrived = (edit.layer, row["fid"]) in self._from_elsewhere
        if not arrived and row["reviewer"] in ("", reviewer_name()):
            return False
        values = dict.fromkeys(_DECISIONS, "") if edit.values is None else edit.values
        return any(
            row.get(name) and values.get(name, row[name]) != row[name] for name in _DECISIONS
        )

    def _write(self, edits: Sequence[editing.Edit]) -> editing.Saved | None:
        try:
            saved = self.file.save(edits, reviewer_name())
        except editing.ConflictError as conflict:
            if conflict.theirs is None:
                raise UserError(tr("Someone else has just deleted this outline.")) from conflict
            if not self._ask(_question(conflict.theirs)):
                return None
            saved = self.file.save(edits, reviewer_name(), force=True)
        self.lags = not saved.checkpointed
        for edit, row in zip(edits, saved.rows):
            key = edit.layer, (row or edit.row or {})["fid"]
            decision = tuple((row or {}).get(name, "") for name in _DECISIONS)
            self._decisions.pop(key, None)
            self._from_elsewhere.discard(key)
            if any(decision):
                self._decisions[key] = decision
        return saved

    def save(self, edits: Sequence[editing.Edit], place: Place) -> editing.Saved | None:
        """None where the user chose to keep the other person's decision."""
        theirs = next((edit.row for edit in edits if self._replaces_anothers(edit)), None)
        if theirs and not self._ask(_question(theirs)):
            return None
        saved = self._write(edits)
        if saved:
            self.done.append(Step(saved.undo, place))
            self.undone.clear()
        return saved

    def sign(self, keys: Iterable[Key]) -> editing.Saved:
        """Stores what is derived, and puts the reviewer's name and the time on these rows."""
        fids: dict[str, list[int]] = {}
        for layer, fid in keys:
            fids.setdefault(layer, []).append(fid)
        edits = [
            editing.Edit(layer, row, {})
            for layer, own in fids.items()
            for row in self.file.rows(layer, among("rowid", own))
        ]
        saved = self.file.save(edits, reviewer_name())
        self.lags = not saved.checkpointed
        return saved

    def step_back(self, redo: bool) -> editing.Saved | None:
        """A step that a colleague has built on since is dropped, unless the user insists."""
        source, target = (self.undone, self.done) if redo else (self.done, self.undone)
        step = source.pop()
        try:
            saved = self._write(step.edits)
        except database.FileError:
            source.append(step)
            raise
        if saved:
            target.append(Step(saved.undo, step.place))
        return saved
