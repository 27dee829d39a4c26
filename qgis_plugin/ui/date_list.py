"""The layers of a run, earliest first: a before and an after, or a longer series."""

from __future__ import annotations

from qgis.core import QgsMapLayer, QgsProject, QgsRasterLayer
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QHBoxLayout, QLabel, QVBoxLayout, QWidget

from ..core.common import UserError, tr
from ..core.requests import date_label
from .option_controls import RASTERS, LayerPicker
from .widgets import button, text_field


class DateRow(QWidget):
    changed = pyqtSignal()  # also where the layer is now shown otherwise

    def __init__(self, dates: DateList) -> None:
        super().__init__()
        self.title, self.picker, self.label = QLabel(), LayerPicker(RASTERS), text_field(tr("Year"))
        self.label.setMaximumWidth(80)
        self.label.setToolTip(tr("What the result calls this date"))
        tip = tr("Remove this date")
        self.remove_button = button("", lambda: dates.remove(self), "symbologyRemove", tip)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.title, self.picker, self.label, self.remove_button):
            layout.addWidget(widget, int(widget is self.picker))
        self._watched: set[str] = set()
        self.picker.layerChanged.connect(self._follow_layer)
        self._follow_layer(self.picker.currentLayer())

    def _follow_layer(self, layer: QgsMapLayer | None) -> None:
        if layer is not None and layer.id() not in self._watched:
            self._watched.add(layer.id())
            for signal in (layer.crsChanged, layer.rendererChanged, layer.styleChanged):
                signal.connect(self.changed)
            layer.willBeDeleted.connect(self._watched.clear)
        self.changed.emit()
        self.label.setText(date_label(layer.name()) if layer else "")
        self.label.setCursorPosition(0)


class DateList(QWidget):
    """The choice is saved with the project."""

    changed = pyqtSignal()

    def __init__(self, widest_label: str) -> None:
        """The rows line up with a form that has that label."""
        super().__init__()
        self.title_width = self.fontMetrics().horizontalAdvance(widest_label)
        self.rows: list[DateRow] = []
        self.add_button = button(tr("Add a date"), self.add, "symbologyAdd")
        self.swap_button = button(tr("Swap"), self._swap, "mActionRefresh", tr("Swap the dates"))
        buttons = QHBoxLayout()
        buttons.addStretch()
        buttons.addWidget(self.swap_button)
        buttons.addWidget(self.add_button)
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.addLayout(buttons)
        project = QgsProject.instance()
        project.writeProject.connect(self._save)
        project.readProject.connect(self._restore)
        project.cleared.connect(self._restore)
        self._restore()

    @property
    def is_series(self) -> bool:
        return len(self.rows) > 2

    def add(self) -> None:
        self.rows.append(DateRow(self))
        self.rows[-1].changed.connect(self.changed)
        self._layout.insertWidget(len(self.rows) - 1, self.rows[-1])
        self._retitle()

    def remove(self, row: DateRow) -> None:
        self.rows.remove(row)
        self._layout.removeWidget(row)
        row.hide()
        row.deleteLater()
        self._retitle()

    def _retitle(self) -> None:
        for number, row in enumerate(self.rows, 1):
            pair_title = tr("Before") if number == 1 else tr("After")
            row.title.setText(tr("Date {0}").format(number) if self.is_series else pair_title)
            row.picker.setAccessibleName(row.title.text())
            row.title.setMinimumWidth(0 if self.is_series else self.title_width)
            row.label.setVisible(self.is_series)
            row.remove_button.setVisible(self.is_series)
        self.swap_button.setVisible(not self.is_series)
        self.changed.emit()

    def choose(self, layers: list[QgsRasterLayer]) -> None:
        while len(self.rows) > max(2, len(layers)):
            self.remove(self.rows[-1])
        while len(self.rows) < max(2, len(layers)):
            self.add()
        for row, layer in zip(self.rows, layers):
            row.picker.setLayer(layer)

    def _swap(self) -> None:
        self.choose([row.picker.currentLayer() for row in reversed(self.rows)])

    def layers(self) -> list[QgsRasterLayer]:
        layers = [row.picker.currentLayer() for row in self.rows]
        if None in layers or len(set(layers)) < len(layers):
            raise UserError(tr("Choose a different raster layer for each date, or try the demo."))
        return layers

    def labels(self) -> list[str]:
        return [row.label.text().strip() or row.picker.currentText() for row in self.rows]

    def _save(self) -> None:
        project, chosen = QgsProject.instance(), [row.picker.currentLayer() for row in self.rows]
        project.writeEntry("changecap", "dates", [layer.id() if layer else "" for layer in chosen])
        project.writeEntry("changecap", "date_labels", self.labels())

    def _restore(self) -> None:
        project = QgsProject.instance()
        ids, labels = (
            project.readListEntry("changecap", key)[0] for key in ("dates", "date_labels")
        )
        self.choose([project.mapLayer(layer_id) for layer_id in ids])
        for row, label in zip(self.rows, labels):
            row.label.setText(label)
