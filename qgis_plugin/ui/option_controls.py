"""A control for each of the engine's options, made from the engine's own table."""

from __future__ import annotations

from typing import Any, Callable

from qgis.core import QgsMapLayer, QgsMapLayerProxyModel, QgsProject
from qgis.gui import (
    QgsCollapsibleGroupBoxBasic,
    QgsDoubleSpinBox,
    QgsFileWidget,
    QgsMapLayerComboBox,
)
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QSizePolicy,
    QWidget,
)

from ..core.common import tr
from ..core.engine.protocol import Verb
from ..core.options import Option, in_control_words, options_of
from .model_picker import ModelPicker
from .widgets import choice, file_picker, text_field

POLYGONS = QgsMapLayerProxyModel.Filter.PolygonLayer
RASTERS = QgsMapLayerProxyModel.Filter.RasterLayer


def is_heatmap(layer: QgsMapLayer) -> bool:
    return bool(layer.source().endswith(".heatmap.tif"))


class LayerPicker(QgsMapLayerComboBox):
    """Offers the project's layers of one kind, but never a result's heatmap."""

    def __init__(self, kind: QgsMapLayerProxyModel.Filter, optional: bool = False) -> None:
        super().__init__()
        self.setFilters(kind)
        self.setAllowEmptyLayer(optional)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        QgsProject.instance().layersAdded.connect(self._leave_heatmaps_out)
        self._leave_heatmaps_out()
        if optional:
            self.setLayer(None)

    def _leave_heatmaps_out(self) -> None:
        layers = QgsProject.instance().mapLayers().values()
        self.setExceptedLayerList(list(filter(is_heatmap, layers)))


def _choice_title(value: str) -> str:
    titles = {
        "auto": tr("Automatic"),
        "cpu": tr("CPU"),
        "gpu": tr("Any GPU"),
        "cuda": tr("NVIDIA GPU"),
        "webgpu": tr("GPU through WebGPU"),
        "changed": tr("Changed tiles"),
        "all": tr("All tiles"),
        "thorough": tr("Thorough: fewer misses"),
        "strict": tr("Strict: fewer false alarms"),
    }
    return titles.get(value, value.capitalize())


def _hint(option: Option) -> str:
    """An example, in place of the command line's name for the value."""
    hints = {
        "CODE": tr("The file's own. For example EPSG:25832"),
        "R,G,B": tr("Automatic. For example 4,3,2"),
        "LOW,HIGH": tr("Automatic. For example 0,3000"),
        "VALUE": tr("The file's own. For example 255"),
        "DATE": tr("For example 2018 or 2018-06-30"),
        "ADDRESS": tr("None: it runs on this computer"),
    }
    return hints.get(option.metavar, tr("Automatic")) if option.metavar else ""


class OptionControl:
    """`value()` is None or "" for the engine's default, and a layer for shapes or a raster."""

    def __init__(self, name: str, option: Option) -> None:
        self.option = option
        self.widget: Any
        if option.choices:
            self.widget = choice({value: _choice_title(value) for value in option.choices})
            self.widget.setCurrentIndex(option.choices.index(str(option.default)))
            self.changed, self.value = self.widget.currentIndexChanged, self.widget.currentData
        elif option.kind == "flag":
            self.widget = QCheckBox(option.label)
            self.widget.setChecked(bool(option.default))
            self.changed, self.value = self.widget.toggled, self.widget.isChecked
        elif option.kind in ("number", "integer"):
            self.widget = self._spin_box()
            self.changed, self.value = self.widget.valueChanged, self._number
        elif option.kind in ("shapes", "raster"):
            self.widget = LayerPicker(POLYGONS if option.kind == "shapes" else RASTERS, True)
            self.changed, self.value = self.widget.layerChanged, self.widget.currentLayer
        elif option.kind == "model":
            is_scene = name == "scene_model"
            self.widget = ModelPicker(*(("scene", tr("Automatic")) if is_scene else ("change",)))
            self.changed, self.value = self.widget.changed, self.widget.value
        elif option.kind == "file":
            self.widget = file_picker(QgsFileWidget.StorageMode.GetFile, tr("None"))
            self.changed, self.value = self.widget.fileChanged, self.widget.filePath
        else:
            self.widget = text_field(_hint(option))
            self.changed, self.value = self.widget.textChanged, lambda: self.widget.text().strip()
        self.widget.setToolTip(in_control_words(option.help))
        self.widget.setAccessibleName(option.label)
        self.widget.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def _spin_box(self) -> QgsDoubleSpinBox:
        option, box = self.option, QgsDoubleSpinBox()
        box.setDecimals(0 if option.kind == "integer" else 2)
        box.setRange(option.minimum or 0, option.maximum or 1e9)
        if option.default is None:
            box.setClearValue(box.minimum(), tr("Automatic"))
            box.setSingleStep(1 if option.kind == "integer" else 0.1)
        else:
            box.setClearValue(option.default)
        box.clear()
        return box

    def _number(self) -> float | None:
        value = self.widget.value()
        return None if value == self.widget.clearValue() else float(value)

    def show_as(self, widget: QWidget, value: Callable[[], object]) -> None:
        """For an option that has a better control than its kind gives."""
        widget.setToolTip(self.widget.toolTip())
        self.widget, self.value = widget, value

    def add_to(self, form: QFormLayout) -> None:
        if self.option.kind == "flag":
            form.addRow(self.widget)
        else:
            form.addRow(self.option.label, self.widget)


def controls_of(verb: Verb, *skipped: str) -> dict[str, OptionControl]:
    options = options_of(verb).items()
    return {name: OptionControl(name, option) for name, option in options if name not in skipped}


def folded_controls(title: str, controls: list[OptionControl]) -> QgsCollapsibleGroupBoxBasic:
    """Each label stands above its control, since the panel is narrow."""
    group = QgsCollapsibleGroupBoxBasic(title)
    form = QFormLayout(group)
    form.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapAllRows)
    for control in controls:
        control.add_to(form)
    group.setCollapsed(True)
    return group
