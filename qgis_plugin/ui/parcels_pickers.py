"""Controls that pick a file, its fields, and the values of a field."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from qgis.core import QgsMapLayerProxyModel
from qgis.gui import QgsCheckableComboBox
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtGui import QWheelEvent
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QToolButton, QWidget

from ..core.common import tr
from ..core.parcel_choice import NO_COLUMN
from ..core.vector_sources import FILE_FILTER, VectorSource
from .option_controls import LayerPicker
from .widgets import fill_row, text_field

_NARROW = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon


class SourcePicker(QWidget):
    """A layer of the project, or a file that need not be loaded."""

    changed = pyqtSignal()

    def __init__(self, title: str, path: str) -> None:
        super().__init__()
        self.title, browse = title, QToolButton()
        self.layers = LayerPicker(QgsMapLayerProxyModel.Filter.VectorLayer, optional=True)
        browse.setText("…")
        browse.setToolTip(tr("Choose a file"))
        browse.clicked.connect(self._browse)
        fill_row(self, self.layers, browse, stretch=0)
        self._path = ""
        self.source: VectorSource | None = None
        if path:
            self.choose(path)
        self._pick()
        self.layers.currentIndexChanged.connect(self._pick)

    def choose(self, path: str) -> None:
        for index in range(self.layers.count()):
            layer = self.layers.layer(index)
            if layer is not None and VectorSource(layer).path == path:
                self.layers.setCurrentIndex(index)
                return
        self._path = path
        self.layers.setAdditionalItems([Path(path).name])
        self.layers.setCurrentIndex(self.layers.findText(Path(path).name))
        self._pick()

    def _browse(self) -> None:
        if path := QFileDialog.getOpenFileName(self, self.title, self._path, FILE_FILTER)[0]:
            self.choose(path)

    def _pick(self) -> None:
        layer, old = self.layers.currentLayer(), self.source
        chosen = layer if layer is not None else self._path if self.layers.currentText() else None
        self.source = None if chosen is None else VectorSource(chosen)
        if (old and old.path) != (self.source and self.source.path):
            self.changed.emit()

    def value(self) -> str:
        return self.source.path if self.source else ""


class FieldPicker(QComboBox):
    """One field from the list, or several typed as A,B. Left empty, it shows the guess."""

    changed = pyqtSignal()

    def __init__(self, saved: str, may_be_none: bool) -> None:
        super().__init__()
        self._always = ["", NO_COLUMN] if may_be_none else [""]
        line = text_field(tr("Automatic"))
        self.setPalette(line.palette())  # which a combo box hands down
        self.setLineEdit(line)
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setSizeAdjustPolicy(_NARROW)
        self.addItems(self._always)
        self.setEditText(saved)
        self.currentIndexChanged.connect(self.changed)
        self.activated.connect(self.changed)
        self.lineEdit().editingFinished.connect(self.changed)

    def offer(self, fields: Sequence[str], combined: Sequence[str] = ()) -> None:
        """Keeps what is chosen, if the file has it."""
        items, chosen = list(dict.fromkeys([*self._always, *combined, *fields])), self.value()
        if items == list(map(self.itemText, range(self.count()))):
            return  # and a list that is open stays so
        known = {item.lower() for item in items}
        parts = {part.strip().lower() for part in chosen.split(",")}
        self.blockSignals(True)
        self.clear()
        self.addItems(items)
        self.setEditText(chosen if chosen.lower() in known or parts <= known else "")
        self.blockSignals(False)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling the form must not choose another field

    def show_guess(self, fields: str) -> None:
        self.lineEdit().setPlaceholderText(tr("Automatic: {0}").format(fields or NO_COLUMN))

    def value(self) -> str:
        return str(self.currentText().strip())


class TickList(QgsCheckableComboBox):
    """`titles` are shown for the values that have one."""

    changed = pyqtSignal()

    def __init__(self, saved: Sequence[str], unticked: str, titles: dict[str, str]) -> None:
        super().__init__()
        self._titles = titles
        self.setDefaultText(unticked)
        self.setSizeAdjustPolicy(_NARROW)
        self._fill([*self._titles, *saved], saved)
        self.checkedItemsChanged.connect(self.changed)

    def _fill(self, names: Sequence[str], ticked: Sequence[str]) -> None:
        self._names = list(dict.fromkeys(names))
        self.blockSignals(True)
        self.clear()
        self.addItems([self._titles.get(name, name) for name in self._names])
        self.setCheckedItems([self._titles.get(name, name) for name in ticked])
        self.blockSignals(False)

    def offer(self, names: Sequence[str], keep_ticked: bool = True) -> None:
        """A tick that went without a word could let every permit count."""
        ticked = [name for name in self.value() if keep_ticked or name in names]
        if list(dict.fromkeys([*names, *ticked])) != self._names:
            self._fill([*names, *ticked], ticked)

    def value(self) -> list[str]:
        ticked = self.checkedItems()
        return [name for name in self._names if self._titles.get(name, name) in ticked]
