"""The ground to examine: all of it, the canvas, a rectangle or a polygon layer."""

from __future__ import annotations

from qgis.core import QgsRectangle
from qgis.gui import QgsMapCanvas, QgsMapToolExtent
from qgis.PyQt import sip
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QWidget

from ..core.common import UserError, tr
from ..core.inputs.areas import Area
from .option_controls import POLYGONS, LayerPicker
from .widgets import button, choice, fill_column, row


class AreaPicker(QWidget):
    changed = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self.canvas = canvas
        self._drawn: Area | None = None
        self.rectangle_tool = QgsMapToolExtent(canvas)
        self.kind = choice(
            {
                "overlap": tr("The whole overlap"),
                "canvas": tr("The map canvas"),
                "rectangle": tr("A rectangle"),
                "layer": tr("A polygon layer"),
            }
        )
        self.draw_button = button(tr("Draw"), self._draw)
        self.layer, self.selected_only = LayerPicker(POLYGONS), QCheckBox(tr("Selected only"))
        self._layer_row = row(self.layer, self.selected_only, stretch=0)
        fill_column(self, row(self.kind, self.draw_button, stretch=0), self._layer_row)
        self.kind.currentIndexChanged.connect(self._follow_kind)
        self.layer.layerChanged.connect(self._layer_changed)
        self.selected_only.toggled.connect(self.changed)
        self.rectangle_tool.extentChanged.connect(self._take_rectangle)
        canvas.extentsChanged.connect(self._canvas_moved)
        canvas.selectionChanged.connect(self._selection_changed)
        self._follow_kind()

    def choose(self, kind: str) -> None:
        self.kind.setCurrentIndex(self.kind.findData(kind))

    def _follow_kind(self) -> None:
        kind = self.kind.currentData()
        self.draw_button.setVisible(kind == "rectangle")
        self._layer_row.setVisible(kind == "layer")
        if kind == "rectangle" and self._drawn is None:
            self._draw()
        self.changed.emit()

    def _draw(self) -> None:
        self.canvas.setMapTool(self.rectangle_tool)

    def _take_rectangle(self, extent: QgsRectangle) -> None:
        if not extent.isEmpty():
            self._drawn = Area.of_extent(extent, self.canvas.mapSettings().destinationCrs())
            self.rectangle_tool.clearRubberBand()
            self.canvas.unsetMapTool(self.rectangle_tool)
            self.changed.emit()

    def _canvas_moved(self) -> None:
        if self.kind.currentData() == "canvas":
            self.changed.emit()

    def _layer_changed(self) -> None:
        if self.kind.currentData() == "layer":
            self.changed.emit()

    def _selection_changed(self) -> None:
        if self.selected_only.isChecked():
            self._layer_changed()

    def area(self) -> Area | None:
        kind, layer = self.kind.currentData(), self.layer.currentLayer()
        if kind == "canvas":
            return Area.of_extent(self.canvas.extent(), self.canvas.mapSettings().destinationCrs())
        if kind == "rectangle":
            if self._drawn is None:
                raise UserError(tr("Drag a rectangle on the map."))
            return self._drawn
        if kind == "layer":
            if layer is None:
                raise UserError(
                    tr("Add a polygon layer to the project, or choose another kind of area.")
                )
            return Area.of_layer(layer, self.selected_only.isChecked())
        return None

    def shut_down(self) -> None:
        self.canvas.unsetMapTool(self.rectangle_tool)
        sip.delete(self.rectangle_tool)
