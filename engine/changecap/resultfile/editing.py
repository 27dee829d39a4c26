"""Reads a result as it stands, without altering it, and saves decisions into it."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import history
from .database import opened, read_run, signature
from .measuring import Tiling
from .refreshing import Touched, is_current, refresh
from .reviews import verdict_of
from .schema import (
    ACCEPTED,
    CHANGED,
    CHECK,
    ID_FIELDS,
    LAYERS,
    MISSED,
    REJECTED,
    REVIEWER,
    Box,
    Role,
    Row,
    corrections,
)
from .tables import Database, FileError, Geometry, listed, quoted


@dataclass(frozen=True)
class Edit:
    """`row` is the row as the reviewer saw it, or None to draw. No `values` deletes it."""

    layer: str
    row: Row | None
    values: Row | None


def split(layer: str, row: Row, pieces: Sequence[bytes]) -> list[Edit]:
    """The first piece stays the row. The others get its labels, its dates and its outcome."""
    shared = {name: row[name] for name in LAYERS[layer].named(Role.LABEL, Role.CARRIED)}
    shared["review"] = row["outcome"]
    first, *others = pieces
    return [
        Edit(layer, row, {"wkb": first}),
        *(Edit(layer, None, {"wkb": wkb, **shared}) for wkb in others),
    ]


@dataclass(frozen=True)
class Saved:
    rows: list[Row | None]  # one for each edit, with `wkb`
    undo: list[Edit]
    tile_ids: set[int]
    site_ids: set[int]
    migrated: bool
    checkpointed: bool  # False while another program's reading holds the decision in the -wal


class ConflictError(FileError):
    """Somebody else has changed the row. `theirs` is None where they deleted it."""

    def __init__(self, layer: str, theirs: Row | None) -> None:
        who = theirs["reviewer"] if theirs and theirs["reviewer"] else "Somebody else"
        what = "changed" if theirs else "deleted"
        super().__init__(f"{who} has {what} this meanwhile. Look at it again.", "conflict")
        self.layer, self.theirs = layer, theirs


class ResultFile:
    """Always shows today's format with current derived fields; where the file lags, through a copy.

    With `mend`, it reads a copy in any case, and applies that to it. It holds no connection open.
    """

    def __init__(
        self, path: Path, geometry: Geometry, mend: Callable[[Database], None] | None = None
    ) -> None:
        self.path, self.geometry, self._mend = Path(path).absolute(), geometry, mend
        self.readable = self.path
        self._remove_copy: weakref.finalize | None = None
        self.reload()

    def close(self) -> None:
        if self._remove_copy:
            self._remove_copy()
        self.readable = self.path

    def reload(self) -> None:
        self.close()
        self._seen = signature(self.path)
        self.run = read_run(self.path)
        with opened(self.path) as database:
            if not self._mend and is_current(database):
                return
            folder = tempfile.mkdtemp(prefix="changecap-")
            self._remove_copy = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            copy = Path(folder, "result.gpkg")
            database.copy_to(copy)
        with opened(copy, writing=True) as database:
            database.path = self.path  # for messages
            database.execute("PRAGMA synchronous = OFF")
            with database.transaction():
                if self._mend:
                    self._mend(database)
                refresh(database, self.geometry)
        self.readable = copy

    def changed_elsewhere(self) -> bool:
        return signature(self.path) != self._seen

    def query(self, sql: str, *values: Any) -> list[Row]:
        with opened(self.readable) as database:
            return database.query(sql, *values)

    def rows(self, layer: str, where: str = "1", *values: Any, wkb: bool = False) -> list[Row]:
        with opened(self.readable) as database:
            return database.rows(layer, where, *values, wkb=wkb)

    def near(self, layer: str, box: Box, wkb: bool = False) -> list[Row]:
        """The rows whose bounding boxes reach into `box`."""
        with opened(self.readable) as database:
            if layer in ("tiles", "attention"):
                under = listed(Tiling(self.run).under(box))
                return database.rows(layer, f"tile_id IN {under}", wkb=wkb)
            if layer in database.shape_layers:
                where = "layer = ? AND east > ? AND north > ? AND west < ? AND south < ?"
                fids = database.values("fid", "changecap_measured", where, layer, *box)
                return database.rows(layer, f"rowid IN {listed(fids)}", wkb=wkb)
            database.use_geometry(self.geometry)
            where = (
                "ST_MaxX({0}) > ? AND ST_MaxY({0}) > ? AND ST_MinX({0}) < ? AND ST_MinY({0}) < ?"
            )
            column = quoted(database.geometry_column(layer))
            return database.rows(layer, where.format(column), *box, wkb=wkb)

    def corrected(self, layer: str, row: Row) -> Row:
        """The labels of an outline that a person changed, each with the model's value."""
        key = row[ID_FIELDS[layer]]
        with opened(self.readable) as database:
            original = database.originals(layer, f"shape_id IN {listed([key])}").get(key)
        return corrections(layer, row, original)

    def decide_site(self, site_id: int, verdict: str) -> list[Edit]:
        """Shapes follow their tiles. Rejecting a site also rejects what was accepted in it."""
        edits = []
        for tile in self.rows("tiles", "site_id = ?", site_id):
            if tile["status"] == CHANGED:
                edits.append(Edit("tiles", tile, {"review": verdict}))
            elif verdict_of(tile) or tile["review_caption"] or verdict == CHECK:
                said = {ACCEPTED: MISSED, REJECTED: ACCEPTED}.get(verdict, verdict)
                edits.append(Edit("tiles", tile, {"review": said}))
        for layer in ("changes", "ground"):
            for shape in self.rows(layer, "site_id = ?", site_id):
                own = verdict_of(shape)
                follows = not own and shape["origin"] != REVIEWER
                if not follows and (own != REJECTED or not verdict):
                    edits.append(Edit(layer, shape, {"review": verdict}))
        return edits

    def save(self, edits: Sequence[Edit], reviewer: str, force: bool = False) -> Saved:
        """All or nothing. Raises ConflictError rather than overwrite what was never seen."""
        with opened(self.path, writing=True) as database:
            with database.transaction():
                if database.run["created"] != self.run["created"]:
                    message = f"{self.path} has been replaced by another run. Open it again."
                    raise FileError(message, "conflict")
                others_wrote = self.changed_elsewhere()
                lagging = others_wrote or self.readable != self.path
                first = refresh(database, self.geometry) if lagging else Touched()
                database.use_geometry(self.geometry)
                earlier = [_row_now(database, edit, force) for edit in edits]
                fids = [_apply(database, *pair, reviewer) for pair in zip(edits, earlier)]
                edited = defaultdict(list)
                for edit, fid in zip(edits, fids):
                    edited[edit.layer].append(fid)
                touched = refresh(database, self.geometry, edited)
                rows = [_row(database, edit.layer, fid) for edit, fid in zip(edits, fids)]
                undo = [
                    Edit(edit.layer, row, old and _restoring(edit, old))
                    for edit, old, row in zip(edits, earlier, rows)
                    if old or row
                ]
            checkpointed = database.checkpoint()
        self.close()
        if not others_wrote:  # otherwise the caller has yet to hear of it
            self._seen = signature(self.path)
        return Saved(
            rows,
            undo[::-1],
            touched.tile_ids | first.tile_ids,
            touched.site_ids | first.site_ids,
            first.migrated,
            checkpointed,
        )


def _row(database: Database, layer: str, fid: int) -> Row | None:
    """With its outline and the user's own fields."""
    for row in database.rows(layer, "rowid = ?", fid, wkb=True):
        names = list(database.user_fields(layer))
        own = database.select(", ".join(["0", *map(quoted, names)]), layer, "rowid = ?", fid)
        return row | dict(zip(names, own.fetchone()[1:]))
    return None


def _row_now(database: Database, edit: Edit, force: bool) -> Row | None:
    if edit.row is None:
        return None
    key = ID_FIELDS[edit.layer]
    fids = database.values("rowid", edit.layer, f"{key} = ?", edit.row[key])
    row = _row(database, edit.layer, fids[0]) if fids else None
    if row is None:
        raise ConflictError(edit.layer, None)
    compared = [*history.decided_fields(edit.layer), "wkb", "area_m2"]
    if not force and any(name in edit.row and edit.row[name] != row[name] for name in compared):
        raise ConflictError(edit.layer, row)
    return row


def _apply(database: Database, edit: Edit, row: Row | None, reviewer: str) -> int:
    layer = edit.layer
    if row:
        history.log_replaced(database, layer, row, reviewer)
        if edit.values is None:
            database.delete(layer, "rowid = ?", row["fid"])
            return int(row["fid"])
    values = {"reviewer": reviewer, "reviewed_at": history.now(), **(edit.values or {})}
    if "review" in values:
        values.setdefault("conflict", "")
    if row is None:
        return database.insert(layer, values)
    database.update(layer, row["fid"], values)
    if layer == "tiles" and values.get("review"):  # its shapes have now been seen
        for name in database.shape_layers:
            database.update_where(name, {"unseen": None}, "tile_id = ? AND unseen", row["tile_id"])
    return int(row["fid"])


def _restoring(edit: Edit, old: Row) -> Row:
    if edit.values is None:
        return {name: value for name, value in old.items() if name != "fid"}
    return {name: old[name] for name in (*edit.values, *history.decided_fields(edit.layer))}
