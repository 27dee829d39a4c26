"""Lays out the list beside the pictures, in the panel or in a window of its own."""

from __future__ import annotations

from qgis import utils
from qgis.PyQt.QtCore import QEvent, QSize, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QLayout, QSplitter, QWidget

_CONTROLS_WIDTH, _SIDE_BY_SIDE_WIDTH = 320, 540


class Workbench(QSplitter):
    visibility_changed = pyqtSignal(bool)
    placed = pyqtSignal()

    def __init__(self, controls: QWidget, pictures: QWidget, home: QLayout) -> None:
        super().__init__(Qt.Orientation.Vertical)
        self._home = home
        self.setWindowTitle("ChangeCap")
        self.setChildrenCollapsible(False)
        self.addWidget(controls)
        self.addWidget(pictures)
        self.setStretchFactor(1, 1)
        home.addWidget(self)

    def minimumSizeHint(self) -> QSize:
        """As narrow as one column, or the panel could never be made narrow enough to get one."""
        return QSize(self.widget(0).minimumSizeHint().width(), super().minimumSizeHint().height())

    def event(self, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.Resize:
            self._orient()
        elif kind == QEvent.Type.Close:
            event.ignore()
            self.put_back()
            return True
        handled = bool(super().event(event))
        if kind in (QEvent.Type.Show, QEvent.Type.Hide) and not event.spontaneous():
            self.visibility_changed.emit(kind == QEvent.Type.Show)
        return handled

    def _orient(self) -> None:
        controls = max(_CONTROLS_WIDTH, self.widget(0).minimumSizeHint().width())
        wide = self.width() >= controls + _SIDE_BY_SIDE_WIDTH - _CONTROLS_WIDTH
        if wide != (self.orientation() == Qt.Orientation.Horizontal):
            self.setOrientation(Qt.Orientation.Horizontal if wide else Qt.Orientation.Vertical)
            whole = self.width() if wide else self.height()
            first = controls if wide else whole * 3 // 5
            self.setSizes([first, whole - first])

    def toggle_window(self) -> None:
        if self.isWindow():
            self.put_back()
        else:
            self._pop_out()
            self.show()
            self._placed()

    def toggle_full_screen(self) -> None:
        if self.isFullScreen():
            self.put_back()
            return
        if not self.isWindow():
            self._pop_out()
        self.showFullScreen()
        self._placed()

    def _pop_out(self) -> None:
        window = utils.iface.mainWindow()
        self.setParent(window, Qt.WindowType.Window)
        self.setContentsMargins(6, 6, 6, 6)
        self.setGeometry(window.geometry().adjusted(30, 50, -30, -30))

    def put_back(self) -> None:
        if self.isWindow():
            self.setWindowState(Qt.WindowState.WindowNoState)
            self.setParent(self._home.parentWidget(), Qt.WindowType.Widget)
            self.setContentsMargins(0, 0, 0, 0)
            self._home.addWidget(self)
            self.show()
            self._placed()

    def _placed(self) -> None:
        self.activateWindow()
        self.placed.emit()
