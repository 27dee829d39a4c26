"""Edits to outlines. Each is saved at once, as one step to undo."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import QgsGeometry, QgsPointXY

from ..common import UserError, tr
from ..result_format import Row, cover_words, editing, schema
from . import geometry
from .focus import Shape, recorded_near
from .session import ReviewSession

_WIDEST_GAP_M = 3.0


def chosen(session: ReviewSession) -> Shape:
    session.leaving.emit()
    if session.shape is None:
        raise UserError(tr("Click an outline in the pictures first, or press F."))
    return session.shape


def _reshaped(shape: Shape, outline: QgsGeometry, **more: str) -> editing.Edit:
    return editing.Edit(shape.layer, shape.row, {"wkb": geometry.to_wkb(outline), **more})


def _of_kind(kind: str) -> Row:
    """With the classes that follow from it."""
    return {
        "kind": kind,
        "cover_before": None if kind == "appeared" else cover_words.BUILDING,
        "cover_after": None if kind == "removed" else cover_words.BUILDING,
    }


def _add(session: ReviewSession, layer: str, outline: QgsGeometry, values: Row) -> None:
    saved = session.save([editing.Edit(layer, None, {"wkb": geometry.to_wkb(outline), **values})])
    if saved and (row := saved.rows[0]):
        session.choose((layer, row["fid"]))


def _first_seen(run: Row, date: int) -> Row:
    return {"first_seen": run["dates"][date or 1]} if run["dates"] else {}


def _recorded_id(file: editing.ResultFile, outline: QgsGeometry) -> str:
    """Of the register's building that lies most under it."""
    overlaps = [
        (shape.outline.intersection(outline).area(), shape.row["register_id"])
        for shape in recorded_near(file, outline.boundingBox())
    ]
    area, register_id = max(overlaps, default=(0, ""))
    return str(register_id) if area > 0 else ""


def draw(session: ReviewSession, corners: Sequence[QgsPointXY], date: int) -> None:
    """A building that is traced on the first date has gone since; on any other, it is new."""
    session.leaving.emit()
    if (file := session.file) is None:
        return
    outline = geometry.polygon_through(corners)
    if session.task == "describe":
        _add(session, "buildings", outline, {})
        return
    values = _of_kind("appeared" if date else "removed") | _first_seen(file.run, date)
    if session.task == "reconcile" and not date:
        values["register_id"] = _recorded_id(file, outline)
    _add(session, "changes", outline, values)


def draw_ground(session: ReviewSession, corners: Sequence[QgsPointXY], date: int) -> None:
    session.leaving.emit()
    if session.file:
        outline = geometry.polygon_through(corners)
        _add(session, "ground", outline, _first_seen(session.file.run, date))


def reshape(session: ReviewSession, outline: QgsGeometry) -> None:
    session.save([_reshaped(chosen(session), geometry.checked(outline))])


def square_up(session: ReviewSession) -> None:
    reshape(session, geometry.square_up(chosen(session).outline))


def split(session: ReviewSession, line: Sequence[QgsPointXY]) -> None:
    shape = chosen(session)
    pieces = [geometry.to_wkb(piece) for piece in geometry.split(shape.outline, line)]
    session.save(editing.split(shape.layer, shape.row, pieces))


def join(session: ReviewSession, other: Shape) -> None:
    """The chosen outline takes in the other, and its note."""
    shape = chosen(session)
    if other.key == shape.key or other.layer != shape.layer:
        raise UserError(tr("Click another outline: a building for a building, ground for ground."))
    outline = geometry.join(shape.outline, other.outline, _WIDEST_GAP_M * session.units_per_metre)
    values: Row = {}
    if other.row["review_note"] not in shape.row["review_note"]:
        notes = filter(None, (shape.row["review_note"], other.row["review_note"]))
        values["review_note"] = "; ".join(notes)
    if other.row.get("kind") != shape.row.get("kind"):
        values |= _of_kind("altered")
    session.save([_reshaped(shape, outline, **values), editing.Edit(other.layer, other.row, None)])


def set_kind(session: ReviewSession, kind: str | None = None) -> None:
    """Without a kind, it takes the next. Back at the model's kind, it has the model's classes."""
    shape = chosen(session)
    if shape.layer != "changes" or session.file is None:
        raise UserError(
            tr("Only a changed building has a kind. W and B correct the ground's classes.")
        )
    following = schema.KINDS[(schema.KINDS.index(shape.row["kind"]) + 1) % len(schema.KINDS)]
    values = _of_kind(kind or following)
    original = shape.row | session.file.corrected(shape.layer, shape.row)
    if values["kind"] == original["kind"]:
        values = {name: original[name] for name in values}
    session.save([editing.Edit(shape.layer, shape.row, values)])


def set_cover(session: ReviewSession, field: str, cover: str | None) -> None:
    """`field` is `cover_before` or `cover_after`, and None stands for unknown."""
    shape = chosen(session)
    if shape.layer == "buildings":
        raise UserError(tr("A building of a single date has no class to correct."))
    if shape.layer == "changes" and _of_kind(shape.row["kind"])[field] not in (None, cover):
        raise UserError(
            tr("This outline is a building. If it is none, reject it (R) and draw ground (G).")
        )
    if shape.row[field] != cover:
        session.save([editing.Edit(shape.layer, shape.row, {field: cover})])


def delete(session: ReviewSession) -> None:
    shape = chosen(session)
    if shape.row["origin"] != schema.REVIEWER:
        raise UserError(tr("Only drawn outlines are deleted. Reject this one (R)."))
    session.save([editing.Edit(shape.layer, shape.row, None)])
