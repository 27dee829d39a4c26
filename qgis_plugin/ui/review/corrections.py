"""The menu that corrects a building's kind, and what an outline was and became."""

from __future__ import annotations

from functools import partial

from qgis.PyQt.QtCore import QPoint, Qt
from qgis.PyQt.QtWidgets import QMenu, QWidget

from ...core.common import tr
from ...core.result_format import cover_words
from ...core.review import outlines
from ...core.review.session import ReviewSession
from ...core.review.wording import capitalised, kind_titles
from .item_list import Keys

_DIGITS = range(1, 10)


class Corrections(QMenu):
    def __init__(self, session: ReviewSession, parent: QWidget) -> None:
        super().__init__(parent)
        self.session = session
        self.kinds = self.addMenu(tr("Kind of change") + "\tK")
        self.was = self.addMenu(tr("What it was") + "\tW")
        self.became = self.addMenu(tr("What it became") + "\tB")
        self.keys: Keys = {
            Qt.Key.Key_K: partial(session.attempt, outlines.set_kind),
            Qt.Key.Key_W: partial(self._offer, self.was),
            Qt.Key.Key_B: partial(self._offer, self.became),
        }
        for digit in _DIGITS:
            self.keys[getattr(Qt.Key, f"Key_{digit}")] = partial(self._take_digit, digit)
        session.opened.connect(self._fill)
        session.updated.connect(self._tick)

    def _fill(self) -> None:
        session = self.session
        for menu in (self.kinds, self.was, self.became):
            menu.clear()
        for kind, title in kind_titles(session.task).items():
            self._add(self.kinds, title, kind, partial(outlines.set_kind, kind=kind))
        for menu, field in ((self.was, "cover_before"), (self.became, "cover_after")):
            set_cover = partial(outlines.set_cover, field=field)
            for number, cover in enumerate(session.classes, 1):
                name = capitalised(cover_words.class_name(cover)).replace("&", "&&")
                title = f"&{number}  {name}" if number in _DIGITS else name
                self._add(menu, title, cover, partial(set_cover, cover=cover))
            menu.addSeparator()
            self._add(menu, tr("&0  Cannot tell"), None, partial(set_cover, cover=None))

    def _add(self, menu: QMenu, title: str, value: str | None, edit: partial[None]) -> None:
        action = menu.addAction(title)
        action.setData(value)
        action.setCheckable(True)
        action.triggered.connect(lambda: self.session.attempt(edit))
        action.triggered.connect(self._tick)

    def _tick(self) -> None:
        row = self.session.shape.row if self.session.shape else {}
        fields = {self.kinds: "kind", self.was: "cover_before", self.became: "cover_after"}
        for menu, field in fields.items():
            for action in menu.actions():
                action.setChecked(field in row and row[field] == action.data())

    def _offer(self, menu: QMenu) -> None:
        """Over the pictures' corner, where a digit then chooses."""
        if self.session.attempt(outlines.chosen):
            menu.popup(self.parentWidget().mapToGlobal(QPoint(0, self.parentWidget().height())))

    def _take_digit(self, digit: int) -> None:
        if digit <= len(self.session.classes):
            self.became.actions()[digit - 1].trigger()
