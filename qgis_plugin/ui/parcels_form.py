"""The controls of the parcels and permits dialog. Each is named as its option is."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from qgis.core import QgsMapLayerProxyModel
from qgis.gui import QgsCheckableComboBox, QgsMapLayerComboBox
from qgis.PyQt.QtCore import QLocale, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QGroupBox,
    QHBoxLayout,
    QLineEdit,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ..core.common import tr
from ..core.engine.protocol import Event, Verb
from ..core.options import in_control_words, options_of
from ..core.parcel_choice import Options
from ..core.vector_sources import FILE_FILTER, VectorSource
from .widgets import choice, folded, text_field

_FIELDS_OF = {
    "zones": ("zone_field", "zone_columns"),
    "known": ("known_key", "known_type_field", "known_date_field"),
}
# Options that mean nothing, and that the engine refuses, without these files.
_NEEDS = {
    "zones": "zone_field zone_columns zone_kind zones_crs per_zone known_key".split(),
    "known": (
        "known_key known_type_field known_types known_date_field known_since known_until "
        "known_date_order known_crs hide_known"
    ).split(),
    "register": ["register_crs"],
}


class SourcePicker(QWidget):
    """A layer of the project, or a file that need not be loaded."""

    changed = pyqtSignal()

    def __init__(self, title: str, path: str) -> None:
        super().__init__()
        self.title, self.layers, browse = title, QgsMapLayerComboBox(), QToolButton()
        self.layers.setFilters(QgsMapLayerProxyModel.Filter.VectorLayer)
        self.layers.setAllowEmptyLayer(True)
        self.layers.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.layers.setCurrentIndex(0)
        browse.setText("…")
        browse.setToolTip(tr("Choose a file"))
        browse.clicked.connect(self._browse)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.layers, 1)
        layout.addWidget(browse)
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


def _offer(control: QComboBox, names: Sequence[str]) -> None:
    """Keeps what is chosen, as far as it is still on offer."""
    control.blockSignals(True)
    if isinstance(control, QgsCheckableComboBox):
        checked = [name for name in control.checkedItems() if name in names]
        control.clear()
        control.addItems(names)
        control.setCheckedItems(checked)
    else:
        current = control.currentData()
        while control.count() > 1:
            control.removeItem(1)
        for name in names:
            control.addItem(name, name)
        control.setCurrentIndex(max(0, control.findData(current)))
    control.blockSignals(False)


class ParcelsForm(QWidget):
    changed = pyqtSignal()

    def __init__(self, saved: Options) -> None:
        super().__init__()
        in_feet = QLocale().measurementSystem() == QLocale.MeasurementSystem.ImperialUSSystem
        self._saved = {"per_zone": True, "units": "us" if in_feet else "metric", **saved}
        self._table = options_of(Verb.REPORT)
        self._permit_values: dict[str, list[str]] = {}
        self.controls: dict[str, QWidget] = {}
        self.pickers: dict[str, SourcePicker] = {}
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        groups = {
            tr("Parcels"): "zones zone_field zone_columns",
            tr("Permits"): "known known_key known_type_field known_types known_date_field "
            "known_since",
            tr("Report"): "title before_date after_date units per_zone hide_known register",
        }
        for title, names in groups.items():
            box = QGroupBox(title)
            form = QFormLayout(box)
            for text, control in self._rows(names).items():
                form.addRow(*[text] * (not isinstance(control, QCheckBox)), control)
            layout.addWidget(box)
        more = "author paper known_until known_date_order zone_kind zones_crs known_crs "
        layout.addWidget(folded(tr("More"), self._rows(more + "register_crs encoding")))
        layout.addStretch()
        for name, picker in self.pickers.items():
            picker.changed.connect(lambda name=name: self._forget_fields(name))
        self.changed.connect(self._enable)
        self._enable()

    def _rows(self, names: str) -> dict[str, QWidget]:
        for name in names.split():
            self.controls[name] = self._control(name)
            self.controls[name].setToolTip(in_control_words(self._table[name].help))
        return {self._table[name].label: self.controls[name] for name in names.split()}

    def _control(self, name: str) -> QWidget:
        option, saved = self._table[name], self._saved.get(name)
        if option.kind == "shapes":
            self.pickers[name] = SourcePicker(option.label, saved or "")
            return self.pickers[name]
        if option.kind == "flag":
            control = QCheckBox(option.label)
            control.setChecked(bool(saved))
            control.toggled.connect(self.changed)
        elif name in ("zone_columns", "known_types"):
            control = QgsCheckableComboBox()
            control.setDefaultText(tr("All types") if name == "known_types" else tr("The address"))
            control.addItems(saved or [])
            control.setCheckedItems(saved or [])
            control.checkedItemsChanged.connect(self.changed)
        elif option.kind == "choice" or name.endswith(("_field", "_key")):
            titles = _choice_titles()
            values = list(option.choices) or ([saved] if saved else [])
            values = [""] * (not option.default) + values
            control = choice({value: titles.get(value, value) for value in values})
            control.setCurrentIndex(max(0, control.findData(saved)))
            control.currentIndexChanged.connect(self.changed)
        else:
            control = text_field(_hints().get(name) or str(option.default or ""))
            control.setText(saved or "")
            control.editingFinished.connect(self.changed)
        return control

    def _forget_fields(self, source: str) -> None:
        for name in (*_FIELDS_OF.get(source, ()), *["known_types"] * (source == "known")):
            _offer(self.controls[name], [])
        self.changed.emit()

    def _enable(self) -> None:
        missing = {name for name, picker in self.pickers.items() if picker.source is None}
        for name, control in self.controls.items():
            control.setEnabled(not any(name in _NEEDS[source] for source in missing))

    def offer_fields(self, source: str, table: Event) -> None:
        for name in _FIELDS_OF[source]:
            _offer(self.controls[name], table["fields"])
        if source == "known":
            self._permit_values = table["values"]
            self.offer_types(self.controls["known_type_field"].currentData())

    def offer_types(self, field: str) -> None:
        """`field` is the one that the user chose, or the engine's guess."""
        if field in self._permit_values:
            _offer(self.controls["known_types"], self._permit_values[field])

    def options(self) -> Options:
        """Those that have a value. Files are named, but a layer's copy may not be there yet."""
        values: Options = {}
        for name, control in self.controls.items():
            if isinstance(control, SourcePicker):
                values[name] = control.source and control.source.path
            elif isinstance(control, QgsCheckableComboBox):
                values[name] = control.checkedItems()
            elif isinstance(control, QComboBox):
                values[name] = control.currentData()
            elif isinstance(control, QLineEdit):
                values[name] = control.text().strip()
            else:
                values[name] = control.isChecked()
        return {
            name: value
            for name, value in values.items()
            if (value or value is False) and self.controls[name].isEnabled()
        }


def _choice_titles() -> dict[str, str]:
    return {
        "": tr("Automatic"),
        "auto": tr("Automatic"),
        "metric": tr("Square metres"),
        "us": tr("Square feet"),
        "a4": "A4",
        "letter": tr("Letter"),
        "dmy": tr("Day first"),
        "mdy": tr("Month first"),
        "parcel": tr("Parcels"),
        "zone": tr("Wards or other zones"),
    }


def _hints() -> dict[str, str]:
    return {
        "known_since": tr("YYYY-MM-DD; else 2 years before the imagery"),
        "known_until": tr("YYYY-MM-DD; else the last image's date"),
        "before_date": tr("Such as 2018 or 2018-06-30"),
        "after_date": tr("Such as 2022"),
        "encoding": tr("Such as cp1251"),
        **dict.fromkeys(("zones_crs", "known_crs", "register_crs"), tr("Such as EPSG:2277")),
    }
