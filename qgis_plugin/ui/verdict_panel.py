"""The reviewer's say on one tile: its verdict, caption and note, and its single footprints."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsGeometry
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QVBoxLayout, QWidget

from ..core.common import UserError, tr
from ..core.reviews import ACCEPTED, MISSED, REJECTED, Row
from .tile_list import MARKS
from .tile_viewer import TileViewer
from .widgets import button, choice, row, text_field


class VerdictPanel(QWidget):
    saved = pyqtSignal()
    wants_next = pyqtSignal()
    wants_tile = pyqtSignal(object)
    failed = pyqtSignal(object)

    def __init__(self, viewer: TileViewer) -> None:
        super().__init__()
        self.viewer = viewer
        self._footprints: list[Row] = []
        self.subject = choice({})
        self.subject.setToolTip(
            tr("What the verdict and the note apply to. Click a footprint to choose it (F).")
        )
        self.caption = text_field(tr("Your own caption (E)"))
        self.note = text_field(tr("Note (N)"))
        self.accept_button = button("", self.accept, "mIconSuccess")
        self.reject_button = button("", self.reject, "mIconDelete")
        self.undo_button = button("", self.undo, "mActionUndo", tr("Undo (U)"))
        self.next_button = button("", self.wants_next.emit, "mActionArrowRight", tr("Next (Space)"))
        buttons = (self.accept_button, self.reject_button, self.undo_button, self.next_button)
        for widget in (*buttons, self.subject):
            widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (
            row(self.subject, viewer.toggles, stretch=0),
            row(*buttons),
            self.caption,
            self.note,
        ):
            layout.addWidget(widget)
        self.caption.editingFinished.connect(self.save_text)
        self.note.editingFinished.connect(self.save_text)
        self.subject.currentIndexChanged.connect(self._show_subject)
        viewer.clicked.connect(self._pick)
        self._noted: Row | None = None
        self.show_tile()

    def keys(self) -> dict[Any, Any]:
        key = Qt.Key
        return {
            key.Key_A: self.accept,
            key.Key_R: self.reject,
            key.Key_M: self.reject,
            key.Key_E: self._edit_caption,
            key.Key_N: self.note.setFocus,
            key.Key_U: self.undo,
            key.Key_F: lambda: self.subject.setCurrentIndex(
                (self.subject.currentIndex() + 1) % self.subject.count()
            ),
            key.Key_Space: self.wants_next.emit,
        }

    def show_tile(self) -> None:
        book, tile = self.viewer.book, self.viewer.tile
        self._footprints = book.footprints(tile) if book and tile else []
        audited = bool(tile and tile["status"] != "changed")
        self.accept_button.setText(tr("No change (A)") if audited else tr("Accept (A)"))
        self.reject_button.setText(tr("Missed (M)") if audited else tr("Reject (R)"))
        self.caption.setText(tile["review_caption"] if tile else "")
        self.note.setModified(False)
        self.subject.clear()
        self.subject.addItems(self._titles())
        self.setEnabled(book is not None)

    def _titles(self) -> list[str]:
        kinds = {"appeared": tr("Appeared"), "removed": tr("Removed"), "altered": tr("Altered")}
        return [tr("The whole tile")] + [
            f"{kinds.get(f['kind'], f['kind'])}, {f['area_m2']:,.0f} m² "
            f"{MARKS.get(f['review'], '')}"
            for f in self._footprints
        ]

    def _footprint(self) -> Row | None:
        index = self.subject.currentIndex() - 1
        return self._footprints[index] if 0 <= index < len(self._footprints) else None

    def _show_subject(self) -> None:
        self.save_text()
        book, tile, footprint = self.viewer.book, self.viewer.tile, self._footprint()
        self._noted = footprint
        self.note.setText((footprint or tile or {}).get("review_note", ""))
        self.viewer.highlight.clear()
        if book and footprint:
            self.viewer.highlight.add(
                book.shape("changes", footprint), book.layers["changes"].crs()
            )

    def _pick(self, point: Any) -> None:
        if book := self.viewer.book:
            spot = QgsGeometry.fromPointXY(point)
            hits = (
                n
                for n, f in enumerate(self._footprints, 1)
                if book.shape("changes", f).intersects(spot)
            )
            self.subject.setCurrentIndex(next(hits, 0))
            self.saved.emit()

    def _decide(self, values: Row, footprint: Row | None) -> bool:
        book, tile = self.viewer.book, self.viewer.tile
        if not book or not tile:
            return False
        try:
            book.decide(tile, values, footprint)
        except UserError as error:
            self.failed.emit(error)
            return False
        for index, title in enumerate(self._titles()):
            self.subject.setItemText(index, title)
        self.saved.emit()
        return True

    def _judge(self, verdict: str) -> None:
        self.save_text()
        footprint = self._footprint()
        if self._decide({"review": verdict}, footprint):
            if footprint:
                self.viewer.canvases[1].refreshAllLayers()
            else:
                self.wants_next.emit()

    def accept(self) -> None:
        self._judge(ACCEPTED)

    def reject(self) -> None:
        tile = self.viewer.tile
        self._judge(
            MISSED if tile and tile["status"] != "changed" and not self._footprint() else REJECTED
        )

    def _edit_caption(self) -> None:
        tile = self.viewer.tile
        if tile and not self.caption.text() and tile["status"] == "changed":
            self.caption.setText(tile["caption"])
        self.caption.setFocus()

    def save_text(self) -> None:
        for field, name, footprint in (
            (self.caption, "review_caption", None),
            (self.note, "review_note", self._noted),
        ):
            if field.isModified():
                field.setModified(False)
                if not self._decide({name: field.text().strip()}, footprint):
                    field.setModified(True)

    def undo(self) -> None:
        self.save_text()
        try:
            tile = self.viewer.book.undo() if self.viewer.book else None
        except UserError as error:
            self.failed.emit(error)
        else:
            if tile:
                self.wants_tile.emit(tile)
