"""The menus above the pictures: edits to outlines, and what the pictures show."""

from __future__ import annotations

from functools import partial
from typing import Callable

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QKeySequence
from qgis.PyQt.QtWidgets import QAction, QInputDialog, QMenu, QToolButton, QWidget

from ...core.common import save_setting, setting, tr
from ...core.review import outlines
from ...core.review.journal import reviewer_name
from ..widgets import fill_row
from .corrections import Corrections
from .item_list import Keys
from .outline_tool import Mode, OutlineEditor


class Toolbar(QWidget):
    def __init__(self, editor: OutlineEditor) -> None:
        super().__init__()
        self.editor, self.pictures, session, key = editor, editor.pictures, editor.session, Qt.Key
        self.corrections = Corrections(session, self)
        self.keys: Keys = {
            key.Key_Return: editor.finish,
            key.Key_Enter: editor.finish,
            key.Key_Backspace: editor.take_back_point,
            **self.corrections.keys,
        }
        self.draw, self.edit, self.view = QMenu(self), QMenu(self), QMenu(self)
        self._lay_out()
        self.modes: dict[Mode, QAction] = {}
        for menu, title, letter, mode in (
            (self.draw, tr("A missed building"), key.Key_D, Mode.DRAW),
            (self.draw, tr("A patch of changed ground"), key.Key_G, Mode.DRAW_GROUND),
            (self.edit, tr("Move corners"), key.Key_V, Mode.RESHAPE),
            (self.edit, tr("Draw the outline again"), key.Key_O, Mode.REDRAW),
            (self.edit, tr("Split"), key.Key_S, Mode.SPLIT),
            (self.edit, tr("Join to another"), key.Key_J, Mode.JOIN),
        ):
            self.modes[mode] = self.add(menu, title, letter, partial(editor.start, mode))
            self.modes[mode].setCheckable(True)
        for title, letter, edit in (
            (tr("Square up"), key.Key_Q, outlines.square_up),
            (tr("Delete a drawn outline"), key.Key_Delete, outlines.delete),
        ):
            self.add(self.edit, title, letter, partial(session.attempt, edit))
        self.outlines = self.add(self.view, tr("Outlines"), key.Key_H, self._apply_view)
        self.heatmap = self.view.addAction(tr("Likelihood of change"), self._apply_view)
        self._remember(self.outlines, "review_outlines", True)
        self._remember(self.heatmap, "review_heatmap", False)
        self.add(self.view, tr("Zoom to the item"), key.Key_Z, self._zoom_to_item)
        self.view.addAction(tr("Your name…"), self._ask_name)
        editor.mode_changed.connect(self._show_mode)
        session.opened.connect(self._show_mode)
        self._apply_view()

    def _lay_out(self) -> None:
        layout = fill_row(self)
        layout.setSpacing(3)
        for title, menu in (
            (tr("Draw"), self.draw),
            (tr("Edit"), self.edit),
            (tr("Class"), self.corrections),
            (tr("View"), self.view),
        ):
            opener = QToolButton()
            opener.setText(f"{title}  ")  # room for the arrow
            opener.setMenu(menu)
            opener.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
            opener.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            layout.addWidget(opener)
            menu.triggered.connect(self.editor.touched)
        layout.addStretch()

    def add(self, menu: QMenu, title: str, key: Qt.Key, act: Callable[[], object]) -> QAction:
        """The key is only named here: it works in the list, and not all over QGIS."""
        action = menu.addAction(f"{title}\t{QKeySequence(key).toString()}")
        action.triggered.connect(lambda: act())
        self.keys[key] = action.trigger
        return action

    def _remember(self, action: QAction, name: str, default: bool) -> None:
        action.setCheckable(True)
        action.setChecked((setting(name) or str(default)) == str(True))
        action.toggled.connect(lambda on: save_setting(name, str(on)))

    def _apply_view(self) -> None:
        self.pictures.show_outlines = self.outlines.isChecked()
        self.pictures.show_heatmap = self.heatmap.isChecked()
        self.pictures.stack_layers()
        self.pictures.redraw()

    def _zoom_to_item(self) -> None:
        self.pictures.zoom_to_item()
        self.pictures.redraw()

    def _ask_name(self) -> None:
        question = tr("The name that is saved with your decisions:")
        name, given = QInputDialog.getText(self, "ChangeCap", question, text=reviewer_name())
        if given:
            save_setting("reviewer", name.strip())

    def _show_mode(self) -> None:
        for mode, action in self.modes.items():
            action.setChecked(mode == self.editor.mode)
        self.modes[Mode.DRAW_GROUND].setEnabled(self.editor.session.task == "caption")
