"""The choices of a run: the dates, the area, and the options that are folded away."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsMapLayerProxyModel, QgsProject
from qgis.gui import QgsDoubleSpinBox, QgsFileWidget, QgsMapLayerComboBox, QgsMapToolExtent
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QStandardPaths, pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QFileDialog, QFormLayout, QWidget

from ..core.common import UserError, save_setting, setting, tr
from ..core.engine import model_folders
from ..core.layers import is_partial
from ..core.requests import Area, Request
from .widgets import button, choice, file_picker, folded, row, text_field

_POLYGONS = QgsMapLayerProxyModel.Filter.PolygonLayer


def _layer_picker(kind: Any, optional: bool = False) -> Any:
    picker = QgsMapLayerComboBox()
    picker.setFilters(kind)
    picker.setAllowEmptyLayer(optional)
    picker.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    if optional:
        picker.setLayer(None)
    return picker


class RunForm(QWidget):
    changed = pyqtSignal()

    def __init__(self, canvas: Any) -> None:
        super().__init__()
        self.canvas = canvas
        self._drawn: Area | None = None
        self.rectangle_tool = QgsMapToolExtent(canvas)
        self.before, self.after = (
            _layer_picker(QgsMapLayerProxyModel.Filter.RasterLayer) for _ in range(2)
        )
        self.swap_button = button("", self._swap, "mActionRefresh", tr("Swap the dates"))
        self.area = choice(
            {
                "overlap": tr("The whole overlap"),
                "canvas": tr("The map canvas"),
                "rectangle": tr("A rectangle"),
                "layer": tr("A polygon layer"),
            }
        )
        self.draw_button = button(tr("Draw"), self._draw)
        self.area_layer, self.selected_only = (
            _layer_picker(_POLYGONS),
            QCheckBox(tr("Selected only")),
        )
        self._area_row = row(self.area_layer, self.selected_only, stretch=0)
        self.threshold = choice(
            {
                "balanced": tr("Balanced"),
                "thorough": tr("Thorough: fewer misses"),
                "strict": tr("Strict: fewer false alarms"),
            }
        )
        self.output = file_picker(
            QgsFileWidget.StorageMode.SaveFile, tr("Named automatically"), "GeoPackage (*.gpkg)"
        )
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow(tr("Before"), self.before)
        form.addRow(tr("After"), row(self.after, self.swap_button, stretch=0))
        form.addRow(tr("Area"), row(self.area, self.draw_button, stretch=0))
        form.addRow(self._area_row)
        form.addRow(tr("Threshold"), self.threshold)
        form.addRow(tr("Result"), self.output)
        form.addRow(self._options())
        for picker in (self.before, self.after, self.area_layer, self.exclude):
            picker.layerChanged.connect(self.changed)
        for box in (self.threshold, self.model, self.device, self.scenes):
            box.currentIndexChanged.connect(self.changed)
        for signal in (
            self.selected_only.toggled,
            self.bands.textChanged,
            self.resolution.valueChanged,
        ):
            signal.connect(self.changed)
        self.area.currentIndexChanged.connect(self._choose_area)
        self.rectangle_tool.extentChanged.connect(self._take_rectangle)
        canvas.extentsChanged.connect(self._canvas_moved)
        canvas.selectionChanged.connect(self._selection_changed)
        self._choose_area()

    def _options(self) -> Any:
        self.bands = text_field(tr("Automatic, or as 4,3,2"))
        self.resolution = QgsDoubleSpinBox()
        self.resolution.setSuffix(" m")
        self.resolution.setSingleStep(0.1)
        self.resolution.setClearValue(0, tr("Automatic"))
        folders = [*model_folders(), *([Path(setting("model"))] if setting("model") else [])]
        self.model = choice({str(folder): folder.name for folder in folders if folder.is_dir()})
        self.device = choice({"auto": tr("Automatic"), "cpu": tr("CPU"), "cuda": tr("NVIDIA GPU")})
        self.scenes = choice(
            {"changed": tr("Changed tiles"), "all": tr("All tiles"), "none": tr("None")}
        )
        self.exclude = _layer_picker(_POLYGONS, optional=True)
        browse = button("", self._browse_model, "mActionFileOpen", tr("Choose a model folder"))
        fields = {
            tr("Bands"): self.bands,
            tr("Resolution"): self.resolution,
            tr("Leave out"): self.exclude,
            tr("Scene captions"): self.scenes,
            tr("Model"): row(self.model, browse, stretch=0),
            tr("Device"): self.device,
        }
        return folded(tr("Options"), fields)

    def _browse_model(self) -> None:
        if folder := QFileDialog.getExistingDirectory(
            self, tr("Choose a model folder"), setting("model")
        ):
            save_setting("model", folder)
            self.model.addItem(Path(folder).name, folder)
            self.model.setCurrentIndex(self.model.count() - 1)

    def _swap(self) -> None:
        before, after = self.before.currentLayer(), self.after.currentLayer()
        self.before.setLayer(after)
        self.after.setLayer(before)

    def _choose_area(self) -> None:
        kind = self.area.currentData()
        self.draw_button.setVisible(kind == "rectangle")
        self._area_row.setVisible(kind == "layer")
        if kind == "rectangle" and self._drawn is None:
            self._draw()
        self.changed.emit()

    def _draw(self) -> None:
        self.canvas.setMapTool(self.rectangle_tool)

    def _take_rectangle(self, extent: Any) -> None:
        if not extent.isEmpty():
            self._drawn = Area.of_extent(extent, self.canvas.mapSettings().destinationCrs())
            self.rectangle_tool.clearRubberBand()
            self.canvas.unsetMapTool(self.rectangle_tool)
            self.changed.emit()

    def _canvas_moved(self) -> None:
        if self.area.currentData() == "canvas":
            self.changed.emit()

    def _selection_changed(self) -> None:
        if self.area.currentData() == "layer" and self.selected_only.isChecked():
            self.changed.emit()

    def _chosen_area(self) -> Area | None:
        kind, layer = self.area.currentData(), self.area_layer.currentLayer()
        if kind == "canvas":
            return Area.of_extent(self.canvas.extent(), self.canvas.mapSettings().destinationCrs())
        if kind == "rectangle" and self._drawn is None:
            raise UserError(tr("Drag a rectangle on the map."))
        if kind == "layer":
            if layer is None:
                raise UserError(
                    tr("Add a polygon layer to the project, or choose another kind of area.")
                )
            selected = self.selected_only.isChecked()
            return Area.of_features(
                layer.getSelectedFeatures() if selected else layer.getFeatures(), layer.crs()
            )
        return self._drawn if kind == "rectangle" else None

    def request(self, area: Area | None = None) -> Request:
        layers = {"before": self.before.currentLayer(), "after": self.after.currentLayer()}
        if layers["before"] is layers["after"]:
            raise UserError(tr("Choose two different raster layers, or try the demo."))
        boxes = {
            "threshold": self.threshold,
            "model": self.model,
            "device": self.device,
            "scenes": self.scenes,
        }
        options = {name: box.currentData() for name, box in boxes.items()}
        options.update(bands=self.bands.text().strip(), resolution=self.resolution.value() or None)
        mask = self.exclude.currentLayer()
        exclude = None if mask is None else Area.of_features(mask.getFeatures(), mask.crs())
        return Request(layers, area or self._chosen_area(), options, exclude)

    def output_path(self) -> Path:
        """The chosen file; else the first name that is free or holds an unfinished run."""
        documents = QStandardPaths.writableLocation(
            QStandardPaths.StandardLocation.DocumentsLocation
        )
        folder = Path(QgsProject.instance().homePath() or Path(documents, "ChangeCap"))
        if chosen := self.output.filePath().strip():
            return (
                folder
                / Path(
                    chosen if chosen.lower().endswith(".gpkg") else f"{chosen}.gpkg"
                ).expanduser()
            )
        stem = "".join(c if c.isalnum() else "-" for c in self.after.currentLayer().name())[:40]
        path, number = folder / f"changes-{stem}.gpkg", 1
        while path.exists() and not is_partial(path):
            number += 1
            path = folder / f"changes-{stem}-{number}.gpkg"
        return path

    def shut_down(self) -> None:
        self.canvas.unsetMapTool(self.rectangle_tool)
        sip.delete(self.rectangle_tool)
