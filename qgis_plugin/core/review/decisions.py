"""What each verdict, caption and note writes, for each unit of review."""

from __future__ import annotations

from ..common import UserError, tr
from ..result_format import Row, editing, reviews, schema
from .items import PARCELS, UNMATCHED, Unit
from .session import ReviewSession


def noted_row(session: ReviewSession) -> tuple[str, Row] | None:
    """The row that holds the note: a site's is on its main tile, a parcel's on its main shape."""
    focus, subject = session.focus, session.subject
    if subject:
        return subject.layer, subject.row
    if focus is None:
        return None
    if focus.layer == "sites":
        return ("tiles", focus.tile) if focus.tile else None
    if focus.layer == PARCELS:
        return (focus.shapes[0].layer, focus.shapes[0].row) if focus.shapes else None
    return focus.layer, focus.row


def is_auditing(session: ReviewSession) -> bool:
    """Whether a verdict would be on a tile in which the model saw no change."""
    return bool(session.focus and session.focus.is_unchanged_tile and not session.subject)


def _edits(session: ReviewSession, verdict: str) -> list[editing.Edit]:
    focus, values = session.focus, {"review": verdict}
    if focus and session.file and not session.subject:
        if focus.layer == "sites":
            return session.file.decide_site(focus.row["site_id"], verdict)
        if focus.layer == PARCELS:  # verdicts on single buildings stand, while others lack one
            undecided = [
                s for s in focus.shapes if not s.row["review"] or reviews.in_conflict(s.row)
            ]
            return [editing.Edit(s.layer, s.row, values) for s in undecided or focus.shapes]
    target = noted_row(session)
    return [editing.Edit(*target, values)] if target else []


def decide(session: ReviewSession, verdict: str) -> None:
    """A verdict on the whole item goes on to the next."""
    session.leaving.emit()
    if session.focus is None:
        return
    if session.focus.layer == UNMATCHED and not session.subject:
        raise UserError(tr("This review is only kept. If the change is there, draw it (D or G)."))
    if verdict == schema.MISSED and not is_auditing(session):
        raise UserError(
            tr("M is for tiles that the model found unchanged. D draws a missed building.")
        )
    if verdict == schema.REJECTED and is_auditing(session):
        raise UserError(tr("The model found no change here. Press A to agree, or M for a miss."))
    current, whole = session.current, session.subject is None
    if session.focus.layer == "sites":  # its members are read afresh, which would hide a clash
        session.look_for_changes()
        if session.current != current:
            return
    if not session.save(_edits(session, verdict)):
        return
    if whole:
        session.next()
    elif session.listing.unit == Unit.BUILDING:
        session.choose(None)


def write_text(session: ReviewSession, layer: str, row: Row, field: str, text: str) -> bool:
    """`row` is as it was when the reviewer began to type."""
    return row[field] == text or bool(session.save([editing.Edit(layer, row, {field: text})]))
