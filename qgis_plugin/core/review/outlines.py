"""Edits to outlines. Each is saved at once, as one step to undo."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import QgsGeometry, QgsPointXY

from ..common import UserError, tr
from ..result_format import Row, editing, schema
from . import geometry
from .focus import Shape
from .session import ReviewSession

_WIDEST_GAP_M = 3.0


def chosen(session: ReviewSession) -> Shape:
    session.leaving.emit()
    if session.shape is None:
        raise UserError(tr("Click an outline in the pictures first, or press F."))
    return session.shape


def _reshaped(shape: Shape, outline: QgsGeometry, **more: str) -> editing.Edit:
    return editing.Edit(shape.layer, shape.row, {"wkb": geometry.to_wkb(outline), **more})


def draw(session: ReviewSession, corners: Sequence[QgsPointXY], date: int) -> None:
    """A building that is traced on the first date has gone since; on any other, it is new."""
    session.leaving.emit()
    if session.file is None:
        return
    values: Row = {"wkb": geometry.to_wkb(geometry.polygon_through(corners))}
    run = session.file.run
    layer = "buildings" if run["task"] == "describe" else "changes"
    if layer == "changes":
        values["kind"] = "appeared" if date else "removed"
        if labels := run["dates"]:
            values["first_seen"] = labels[date or 1]
    saved = session.save([editing.Edit(layer, None, values)])
    if saved and (row := saved.rows[0]):
        session.choose((layer, row["fid"]))


def reshape(session: ReviewSession, outline: QgsGeometry) -> None:
    session.save([_reshaped(chosen(session), geometry.checked(outline))])


def square_up(session: ReviewSession) -> None:
    reshape(session, geometry.square_up(chosen(session).outline))


def split(session: ReviewSession, line: Sequence[QgsPointXY]) -> None:
    shape = chosen(session)
    largest, *others = geometry.split(shape.outline, line)
    shared = {name: shape.row[name] for name in ("kind", "first_seen") if shape.row.get(name)}
    if shape.row["outcome"]:
        shared["review"] = shape.row["outcome"]
    pieces = [{"wkb": geometry.to_wkb(piece), **shared} for piece in others]
    session.save([_reshaped(shape, largest), *(editing.Edit(shape.layer, None, p) for p in pieces)])


def join(session: ReviewSession, other: Shape) -> None:
    """The chosen outline takes in the other, and its note."""
    shape = chosen(session)
    if other.key == shape.key or other.layer != shape.layer:
        raise UserError(tr("Click another outline: a building for a building, ground for ground."))
    outline = geometry.join(shape.outline, other.outline, _WIDEST_GAP_M * session.units_per_metre)
    values = {}
    if other.row["review_note"] not in shape.row["review_note"]:
        notes = filter(None, (shape.row["review_note"], other.row["review_note"]))
        values["review_note"] = "; ".join(notes)
    if other.row.get("kind") != shape.row.get("kind"):
        values["kind"] = "altered"
    session.save([_reshaped(shape, outline, **values), editing.Edit(other.layer, other.row, None)])


def set_kind(session: ReviewSession, kind: str | None = None) -> None:
    """Without a kind, it takes the next."""
    shape = chosen(session)
    if shape.layer != "changes":
        raise UserError(tr("Only a changed building has a kind."))
    following = schema.KINDS[(schema.KINDS.index(shape.row["kind"]) + 1) % len(schema.KINDS)]
    session.save([editing.Edit(shape.layer, shape.row, {"kind": kind or following})])


def delete(session: ReviewSession) -> None:
    shape = chosen(session)
    if shape.row["origin"] != schema.REVIEWER:
        raise UserError(tr("Only drawn outlines are deleted. Reject this one (R)."))
    session.save([editing.Edit(shape.layer, shape.row, None)])
