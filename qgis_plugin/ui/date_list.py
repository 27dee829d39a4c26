"""The layers of a run, earliest first: a before and an after, or a longer series."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import QgsMapLayer, QgsProject, QgsRasterLayer
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QHBoxLayout, QLabel, QWidget

from ..core.common import UserError, tr
from ..core.requests import year_in
from ..core.tasks import delayed
from .option_controls import RASTERS, LayerPicker, is_heatmap
from .widgets import button, fill_column, fill_row, text_field


class DateRow(QWidget):
    changed = pyqtSignal()  # also where the layer is now shown otherwise

    def __init__(self, dates: DateList) -> None:
        super().__init__()
        self.title, self.picker, self.label = QLabel(), LayerPicker(RASTERS), text_field(tr("Year"))
        self.label.setMaximumWidth(self.fontMetrics().horizontalAdvance("0000-00-00") + 12)
        self.label.setToolTip(
            tr("When it was taken, such as 2018 or 2018-06-30. Otherwise the file's own date.")
        )
        tip = tr("Remove this date")
        self.remove_button = button("", lambda: dates.remove(self), "symbologyRemove", tip)
        fill_row(self, self.title, self.picker, self.label, self.remove_button, stretch=1)
        self._watched: set[str] = set()
        self._layer_id = ""
        self.picker.layerChanged.connect(self._follow_layer)
        self._follow_layer(self.picker.currentLayer())

    def _follow_layer(self, layer: QgsMapLayer | None) -> None:
        earlier, self._layer_id = self._layer_id, layer.id() if layer else ""
        if self._layer_id == earlier:  # only its place in the list has changed
            return
        if layer is not None and layer.id() not in self._watched:
            self._watched.add(layer.id())
            for signal in (layer.crsChanged, layer.rendererChanged, layer.styleChanged):
                signal.connect(self.changed)
            layer.willBeDeleted.connect(self._watched.clear)
        self.changed.emit()
        self.label.setText(year_in(layer.name()) if layer else "")


def likely_pair() -> list[QgsRasterLayer | None]:
    """The two latest images by the years in their names; else the two on top. Files come first."""
    top_down = QgsProject.instance().layerTreeRoot().layerOrder()
    images = [one for one in top_down if isinstance(one, QgsRasterLayer) and not is_heatmap(one)]
    images.sort(key=lambda one: (year_in(one.name()), one.providerType() == "gdal"), reverse=True)
    after, before, *_ = *images, None, None
    return [before, after]


class DateList(QWidget):
    """The choice is saved with the project."""

    changed = pyqtSignal()

    def __init__(self, widest_label: str) -> None:
        """The rows line up with a form that has that label."""
        super().__init__()
        self.title_width = self.fontMetrics().horizontalAdvance(widest_label)
        self.rows: list[DateRow] = []
        self._is_chosen = False  # until then, the layers are suggested
        self._suggesting = delayed(self, self._suggest)
        self.add_button = button(tr("Add a date"), self.add, "symbologyAdd")
        self.swap_button = button(tr("Swap"), self._swap, "mActionRefresh", tr("Swap the dates"))
        buttons = QHBoxLayout()
        buttons.addStretch()
        buttons.addWidget(self.swap_button)
        buttons.addWidget(self.add_button)
        self._layout = fill_column(self)
        self._layout.addLayout(buttons)
        project = QgsProject.instance()
        project.writeProject.connect(self._save)
        project.readProject.connect(self._restore)
        project.cleared.connect(self._restore)
        for signal in (project.layersAdded, project.layersRemoved):
            signal.connect(self._suggest_soon)
        self._restore()

    @property
    def is_series(self) -> bool:
        return len(self.rows) > 2

    def add(self) -> None:
        self.rows.append(DateRow(self))
        self.rows[-1].changed.connect(self.changed)
        for signal in (self.rows[-1].picker.activated, self.rows[-1].label.textEdited):
            signal.connect(self._keep_choice)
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
            row.remove_button.setVisible(self.is_series)
        self.swap_button.setVisible(not self.is_series)
        self.changed.emit()

    def _keep_choice(self) -> None:
        self._is_chosen = True

    def _suggest_soon(self) -> None:
        self._suggesting.start(0)  # new layers are not yet in the Layers panel

    def _suggest(self) -> None:
        first, last = (row.picker.currentLayer() for row in (self.rows[0], self.rows[-1]))
        if not self.is_series and (first is last or not self._is_chosen):
            self.choose(likely_pair())
            self._is_chosen = False

    def choose(self, layers: Sequence[QgsRasterLayer | None]) -> None:
        self._is_chosen = any(layer is not None for layer in layers)
        while len(self.rows) > max(2, len(layers)):
            self.remove(self.rows[-1])
        while len(self.rows) < max(2, len(layers)):
            self.add()
        for row, layer in zip(self.rows, layers):
            row.picker.setLayer(layer)

    def _swap(self) -> None:
        labels = self._typed()
        self.choose([row.picker.currentLayer() for row in reversed(self.rows)])
        for row, label in zip(self.rows, reversed(labels)):
            row.label.setText(label)

    def layers(self) -> list[QgsRasterLayer]:
        layers = [row.picker.currentLayer() for row in self.rows]
        if None in layers or len(set(layers)) < len(layers):
            raise UserError(tr("Choose a different raster layer for each date, or try the demo."))
        return layers

    def _typed(self) -> list[str]:
        return [row.label.text().strip() for row in self.rows]

    def labels(self) -> list[str]:
        """Each date of a series needs one."""
        if not self.is_series:
            return self._typed()
        return [label or row.picker.currentText() for label, row in zip(self._typed(), self.rows)]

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
            if label != row.picker.currentText():  # which stands in for a missing date
                row.label.setText(label)
        self._suggest_soon()
