"""The controls of the parcels and permits dialog. Each is named as its option is."""

from __future__ import annotations

from typing import Callable

from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt.QtCore import QLocale, pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QFormLayout, QGroupBox, QWidget

from ..core.common import tr
from ..core.engine.protocol import Event, Verb
from ..core.options import in_control_words, options_of
from ..core.parcel_choice import BY_WARD, ROLES, Options
from .parcels_pickers import FieldPicker, SourcePicker, TickList
from .widgets import choice, fill_column, label, text_field

_ZONE_FIELDS = ("zone_field", "zone_address_field")
_COVERS = ("cover_before", "cover_after")
_TICKED = {"type": "known_types", "status": "known_statuses"}  # by the role whose values they list


def _needs(name: str) -> set[str]:
    """The files without which an option means nothing, and the engine refuses it."""
    if name in ("known_key", "known_address_field"):
        return {"zones", "known"}
    starts = {
        "zones": ("zone_", "zones_", "per_zone"),
        "known": ("known_", "hide_known"),
        "register": ("register_",),
    }
    return {source for source, own in starts.items() if name.startswith(own)}


def _groups(wards: bool) -> tuple[dict[str, str], dict[str, str]]:
    """The options under each title: those in sight, and those that are folded away."""
    if wards:
        return {
            tr("Wards"): "zones zone_field",
            tr("Land cover"): "cover_before cover_after",
            tr("Report"): "before_date after_date units title author",
        }, {tr("More"): "zones_where zones_crs paper encoding"}
    return {
        tr("Parcels"): "zones zone_field zone_columns",
        tr("Permits"): "known known_types known_statuses known_since",
        tr("Report"): "before_date after_date units per_zone hide_known",
        tr("Columns of the permits"): " ".join(ROLES.values()),
    }, {
        tr("Filters and the register"): "known_where zones_where cover_before cover_after "
        "buildings_only register register_where",
        tr("More"): "title author paper known_until known_date_order zone_address_field "
        "zone_kind zones_crs known_crs register_crs encoding",
    }


class ParcelsForm(QWidget):
    """`covers` are the result's land-cover classes, with their titles."""

    changed = pyqtSignal()

    def __init__(self, saved: Options, covers: dict[str, str], wards: bool) -> None:
        super().__init__()
        in_feet = QLocale().measurementSystem() == QLocale.MeasurementSystem.ImperialUSSystem
        self._saved = {"per_zone": True, "units": "us" if in_feet else "metric", **saved}
        self._table, self._covers = options_of(Verb.REPORT), covers
        self._labels = {"zones": tr("Wards")} if wards else {}
        self._implied = BY_WARD if wards else {}
        self._permits: Event = {"fields": [], "values": {}, "places": []}
        self.controls: dict[str, QWidget] = {}
        self._readers: dict[str, Callable[[], object]] = {}  # of each control's value
        self.pickers: dict[str, SourcePicker] = {}
        layout = fill_column(self)
        in_sight, folded = _groups(wards)
        for title, names in in_sight.items():
            layout.addWidget(self._filled(QGroupBox(title), names))
        for title, names in folded.items():
            box = self._filled(QgsCollapsibleGroupBoxBasic(title), names)
            box.setCollapsed(True)
            layout.addWidget(box)
        # A file of choices may hold any option of a report.
        shown = {*self.controls, *self._implied}
        self._others = {name: one for name, one in saved.items() if name not in shown}
        if self._others:
            others = (f"{self._table[name].label}: {one}" for name, one in self._others.items())
            layout.addWidget(label(tr("Also chosen: {0}").format("; ".join(others))))
        layout.addStretch()
        self.changed.connect(self._enable)
        self._enable()

    def _filled(self, box: QGroupBox, names: str) -> QGroupBox:
        form = QFormLayout(box)
        for name in names.split():
            option, control = self._table[name], self._control(name)
            self.controls[name] = control
            control.setToolTip(in_control_words(option.help))
            if option.kind == "flag":
                form.addRow(control)
            else:
                form.addRow(self._labels.get(name, option.label), control)
        return box

    def _control(self, name: str) -> QWidget:
        option, saved = self._table[name], self._saved.get(name) or ""
        text = ",".join(saved) if isinstance(saved, list) else saved
        if option.kind == "flag":
            control = QCheckBox(option.label)
            control.setChecked(bool(saved))
            signal, read = control.toggled, control.isChecked
        elif option.kind == "shapes":
            control = self.pickers[name] = SourcePicker(option.label, saved)
            signal, read = control.changed, control.value
        elif name in ("zone_columns", *_COVERS, *_TICKED.values()):
            names = saved if isinstance(saved, list) else list(filter(None, saved.split(",")))
            control = TickList(names, _hints()[name], self._covers if name in _COVERS else {})
            signal, read = control.changed, control.value
        elif name in ROLES.values() or name in _ZONE_FIELDS:
            control = FieldPicker(text, name != "zone_field")
            signal, read = control.changed, control.value
        elif option.kind == "choice":
            values = option.choices if option.default else ("", *option.choices)
            control = choice({value: _choice_titles().get(value, value) for value in values})
            control.setCurrentIndex(max(0, control.findData(saved)))
            signal, read = control.currentIndexChanged, control.currentData
        else:
            control = text_field(_hints().get(name) or str(option.default or ""))
            control.setText(text)
            signal, read = control.editingFinished, lambda: control.text().strip()
        signal.connect(self.changed)
        self._readers[name] = read
        return control

    def _enable(self) -> None:
        missing = {name for name, picker in self.pickers.items() if picker.source is None}
        for name, control in self.controls.items():
            control.setEnabled(not _needs(name) & missing)

    def offer_fields(self, source: str, table: Event) -> None:
        if source == "zones":
            for name in self.controls.keys() & _ZONE_FIELDS:
                self.controls[name].offer(table["fields"])
            if "zone_columns" in self.controls:
                self.controls["zone_columns"].offer(table["fields"], keep_ticked=False)
        else:
            self._permits = table
            for role, name in ROLES.items():
                self.controls[name].offer(
                    table["fields"], table["places"] if role == "place" else ()
                )
            self._offer_values({role: self.controls[name].value() for role, name in ROLES.items()})

    def _offer_values(self, roles: dict[str, str]) -> None:
        for role, name in _TICKED.items():
            if roles[role] in self._permits["values"]:
                self.controls[name].offer(self._permits["values"][roles[role]])

    def show_roles(self, roles: dict[str, str]) -> None:
        """The columns that the engine took, and their types and statuses to tick."""
        if "known" not in self.controls:
            return
        for role, name in ROLES.items():
            if not self.controls[name].value():
                self.controls[name].show_guess(roles[role])
        self._offer_values(roles)

    def options(self) -> Options:
        """Those that have a value. Files are named, but a layer's copy may not be there yet."""
        values = {name: read() for name, read in self._readers.items()}
        chosen = {
            name: value
            for name, value in values.items()
            if (value or value is False) and self.controls[name].isEnabled()
        }
        return {**self._others, **chosen, **(self._implied if "zones" in chosen else {})}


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
        "ymd": tr("Year first"),
        "parcel": tr("Parcels"),
        "zone": tr("Wards or other zones"),
    }


def _hints() -> dict[str, str]:
    return {
        "zone_columns": tr("The address"),
        "known_types": tr("All types"),
        "known_statuses": tr("All but refused, void or pending"),
        "known_where": tr("Such as Value > 5000"),
        "zones_where": tr("Such as TYPE <> 'road'"),
        "register_where": tr("Such as status = 'standing'"),
        **dict.fromkeys(_COVERS, tr("Any")),
        "known_since": tr("YYYY-MM-DD; else 2 years before the imagery"),
        "known_until": tr("YYYY-MM-DD; else the last image's date"),
        "before_date": tr("Such as 2018 or 2018-06-30"),
        "after_date": tr("Such as 2022"),
        "encoding": tr("Such as cp1251"),
        **dict.fromkeys(("zones_crs", "known_crs", "register_crs"), tr("Such as EPSG:2277")),
    }
