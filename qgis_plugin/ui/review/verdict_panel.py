"""The reviewer's say on the item: a verdict, a caption and a note."""

from __future__ import annotations

from functools import partial

from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QLineEdit, QSizePolicy, QWidget

from ...core.common import tr
from ...core.result_format import Row, schema
from ...core.review import decisions
from ...core.review.items import PARCELS, SHAPE_LAYERS, UNMATCHED, Key
from ...core.review.session import ReviewSession
from ...core.review.wording import shape_title
from ..widgets import button, choice, fill_column, row, text_field
from .item_list import MARKS, Keys


class VerdictPanel(QWidget):
    done = pyqtSignal()  # the keys should go back to the list

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session = session
        self.subject = choice({})
        self.subject.setMinimumContentsLength(8)
        self.subject.setToolTip(
            tr("What a verdict, a note or an edit applies to. Click an outline to choose it (F).")
        )
        self.caption = text_field(tr("Your own caption of the tile (E)"))
        self.note = text_field(tr("Note (N)"))
        self.accept_button = button("", partial(self._decide, schema.ACCEPTED))
        self.reject_button = button("", self._object)
        self.check_button = button(
            tr("Check (C)"), partial(self._decide, schema.CHECK), tip=tr("It needs a site visit")
        )
        self.undo_button = button("", session.undo, "mActionUndo", tr("Undo (U)"))
        self.redo_button = button("", partial(session.undo, True), "mActionRedo", tr("Redo (Y)"))
        self.next_button = button("", session.next, "mActionArrowRight", tr("Next (Space)"))
        verdicts = self.accept_button, self.reject_button, self.check_button
        steps = self.undo_button, self.redo_button, self.next_button
        for widget in (*verdicts, *steps):
            widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            widget.clicked.connect(self.done)
        for widget in steps:
            widget.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        heading = row(self.subject, *steps, stretch=0)
        fill_column(self, heading, row(*verdicts), self.caption, self.note).setSpacing(3)
        self._subjects: list[Key | None] = []
        self._fields = {"review_caption": self.caption, "review_note": self.note}
        self._typed_on: dict[str, tuple[str, Row] | None] = dict.fromkeys(self._fields)
        for field in self._fields.values():
            field.editingFinished.connect(self._save_text)
            field.returnPressed.connect(self.done)
        self.subject.activated.connect(self._choose)
        session.leaving.connect(self._save_text)
        session.updated.connect(self._show)
        self._show()

    def keys(self) -> Keys:
        key, session = Qt.Key, self.session
        return {
            key.Key_A: partial(self._decide, schema.ACCEPTED),
            key.Key_R: partial(self._decide, schema.REJECTED),
            key.Key_M: partial(self._decide, schema.MISSED),
            key.Key_C: partial(self._decide, schema.CHECK),
            key.Key_E: self._edit_caption,
            key.Key_N: self.note.setFocus,
            key.Key_U: session.undo,
            key.Key_Y: partial(session.undo, True),
            key.Key_F: lambda: self._choose(
                (self.subject.currentIndex() + 1) % len(self._subjects)
            ),
            key.Key_Space: session.next,
        }

    def _decide(self, verdict: str) -> None:
        self.session.attempt(decisions.decide, verdict)

    def _object(self) -> None:
        self._decide(schema.MISSED if decisions.is_auditing(self.session) else schema.REJECTED)

    def _choose(self, index: int) -> None:
        self.session.choose(self._subjects[index])
        self.done.emit()

    def _edit_caption(self) -> None:
        """Typing replaces the model's words; an arrow key keeps them, to be corrected."""
        tile = self.session.focus.tile if self.session.focus else None
        if tile and not self.caption.text() and tile["status"] == schema.CHANGED:
            self.caption.setText(tile["caption"])
        self.caption.setFocus()
        self.caption.selectAll()

    def _save_text(self) -> None:
        for name, field in self._fields.items():
            if field.isModified() and (target := self._typed_on[name]):
                text = field.text().strip()
                field.setModified(False)
                if not decisions.write_text(self.session, *target, name, text):
                    field.setText(text)  # so that it can still be copied, or tried again
                    field.setModified(self.session.failed_to_write)

    def _show_text(self, name: str, field: QLineEdit, target: tuple[str, Row] | None) -> None:
        earlier = self._typed_on[name]
        same = (
            earlier and target and (earlier[0], earlier[1]["fid"]) == (target[0], target[1]["fid"])
        )
        if not (same and field.isModified()):
            self._typed_on[name] = target
            field.setText(target[1][name] if target else "")
            field.setEnabled(target is not None)
            field.setReadOnly(bool(target and target[0] == UNMATCHED))

    def _show_subjects(self) -> None:
        focus, subject = self.session.focus, self.session.subject
        wholes = {"tiles": tr("The whole tile"), "sites": tr("The whole site")}
        wholes |= {PARCELS: tr("The whole parcel"), "ground": tr("This patch")}
        shapes = list(focus.shapes) if focus and focus.layer not in SHAPE_LAYERS else []
        if subject and subject.key not in [shape.key for shape in shapes]:
            shapes.append(subject)
        self._subjects = [None, *(shape.key for shape in shapes)]
        self.subject.clear()
        self.subject.addItem(wholes.get(focus.layer, tr("This building")) if focus else "")
        for shape in shapes:
            title = shape_title(self.session.task, shape.layer, shape.row)
            area = self.session.listing.area_units.floor(shape.row["area_m2"] or 0)
            self.subject.addItem(f"{title}, {area} {MARKS.get(shape.row['outcome'], '')}")
        self.subject.setCurrentIndex(self._subjects.index(subject.key if subject else None))

    def _show(self) -> None:
        session, focus, journal = self.session, self.session.focus, self.session.journal
        auditing = decisions.is_auditing(session)
        self.accept_button.setText(tr("No change (A)") if auditing else tr("Accept (A)"))
        self.reject_button.setText(tr("Missed (M)") if auditing else tr("Reject (R)"))
        for widget in (self.accept_button, self.reject_button, self.check_button, self.next_button):
            widget.setEnabled(focus is not None)
        self.undo_button.setEnabled(bool(journal and journal.done))
        self.redo_button.setEnabled(bool(journal and journal.undone))
        self._show_subjects()
        tile = focus.tile if focus else None
        self._show_text("review_caption", self.caption, ("tiles", tile) if tile else None)
        self._show_text("review_note", self.note, decisions.noted_row(session))
