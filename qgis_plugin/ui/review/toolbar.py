"""The buttons above the pictures: edits to outlines, and what the pictures show."""

from __future__ import annotations

from functools import partial
from typing import Callable

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QSize, Qt
from qgis.PyQt.QtGui import QKeySequence
from qgis.PyQt.QtWidgets import QAction, QInputDialog, QMenu, QToolBar, QToolButton

from ...core.common import save_setting, setting, tr
from ...core.review import outlines
from ...core.review.items import kind_titles
from ...core.review.journal import reviewer_name
from .item_list import Keys
from .outline_tool import Attempt, Mode, OutlineEditor


class Toolbar(QToolBar):
    def __init__(self, editor: OutlineEditor, attempt: Attempt) -> None:
        super().__init__()
        self.editor, self.pictures, session = editor, editor.pictures, editor.session
        self.keys: Keys = {
            Qt.Key.Key_Return: editor.finish,
            Qt.Key.Key_Enter: editor.finish,
            Qt.Key.Key_Backspace: editor.take_back_point,
            Qt.Key.Key_Delete: partial(attempt, partial(outlines.delete, session)),
        }
        self.setIconSize(QSize(18, 18))
        self.modes: dict[Mode, QAction] = {}
        for mode, title, icon, key in (
            (Mode.DRAW, tr("Draw a missed building"), "mActionCapturePolygon", Qt.Key.Key_D),
            (Mode.RESHAPE, tr("Reshape"), "mActionVertexToolActiveLayer", Qt.Key.Key_V),
            (Mode.REDRAW, tr("Draw the outline again"), "mActionReshape", Qt.Key.Key_O),
            (Mode.SPLIT, tr("Split"), "mActionSplitFeatures", Qt.Key.Key_S),
            (Mode.JOIN, tr("Join"), "mActionMergeFeatures", Qt.Key.Key_J),
        ):
            self.modes[mode] = self.add(title, icon, key, partial(editor.start, mode))
            self.modes[mode].setCheckable(True)
        squaring = partial(attempt, partial(outlines.square_up, session))
        self.square_up = self.add(tr("Square up"), "mActionRectangleExtent", Qt.Key.Key_Q, squaring)
        self.kinds = self._add_menu(tr("Change its kind (K)"), "rendererCategorizedSymbol")
        self.keys[Qt.Key.Key_K] = partial(attempt, partial(outlines.set_kind, session))
        for kind, title in kind_titles().items():
            self.kinds.addAction(title, partial(attempt, partial(outlines.set_kind, session, kind)))
        self.addSeparator()
        self.view = self._add_menu(tr("View"), "mActionShowAllLayers")
        self.outlines = self._add_toggle(tr("Outlines (H)"), "outlines", True)
        self.heatmap = self._add_toggle(tr("Heatmap"), "heatmap", False)
        self.view.addAction(tr("Zoom to the item (Z)"), self._zoom_to_item)
        self.view.addAction(tr("Your name…"), self._ask_name)
        self.keys |= {Qt.Key.Key_H: self.outlines.trigger, Qt.Key.Key_Z: self._zoom_to_item}
        editor.mode_changed.connect(self._show_mode)
        self._apply_view()

    def add(self, title: str, icon: str, key: Qt.Key, act: Callable[[], object]) -> QAction:
        name = f"{title} ({QKeySequence(key).toString()})"
        action = self.addAction(QgsApplication.getThemeIcon(f"/{icon}.svg"), name)
        action.triggered.connect(lambda: act())
        self.keys[key] = action.trigger
        return action

    def _add_menu(self, title: str, icon: str) -> QMenu:
        opener, menu = QToolButton(), QMenu(self)
        opener.setIcon(QgsApplication.getThemeIcon(f"/{icon}.svg"))
        opener.setToolTip(title)
        opener.setAccessibleName(title)
        opener.setMenu(menu)
        opener.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.addWidget(opener)
        return menu

    def _add_toggle(self, title: str, name: str, default: bool) -> QAction:
        action = self.view.addAction(title)
        action.setCheckable(True)
        action.setChecked((setting(f"review_{name}") or str(default)) == str(True))
        action.toggled.connect(lambda on: save_setting(f"review_{name}", str(on)))
        action.toggled.connect(self._apply_view)
        return action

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
