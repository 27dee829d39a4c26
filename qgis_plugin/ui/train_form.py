"""The choices of a training: what to learn from, where to start, and for how long."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from qgis.gui import QgsFieldComboBox, QgsMapCanvas
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import (
    QFileDialog,
    QListWidget,
    QListWidgetItem,
    QSpinBox,
    QWidget,
)

from ..core.common import UserError, setting, tr
from ..core.engine import installer
from ..core.engine.protocol import Verb
from ..core.files import same_file
from ..core.inputs.areas import Area, VectorInput
from ..core.layers import loaded_results
from ..core.models import model_shelf, open_model, read_manifest, terms_of, usual_model
from ..core.options import options_of, results_title
from ..core.requests import Request
from ..core.runs import count_reviews
from ..core.training import Training, TrainingData
from .area_picker import AreaPicker
from .model_picker import ModelPicker
from .option_controls import controls_of, folded_controls
from .widgets import button, choice, form_in, label, row, text_field

_PATH = Qt.ItemDataRole.UserRole
_REQUIRED = ("after", "buildings")
_OLDER = ("before", "before_buildings", "year_field", "before_date", "after_date")


class ResultList(QListWidget):
    """The results that hold reviews, each with a tick."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(3 * self.fontMetrics().height() + 12)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def _items(self) -> list[QListWidgetItem]:
        return [self.item(index) for index in range(self.count())]

    def offer(self, path: Path) -> bool:
        """Whether it holds reviews, and so is listed."""
        item = next((one for one in self._items() if same_file(one.data(_PATH), path)), None)
        if not (reviews := count_reviews(path)):
            if item is not None:
                self.takeItem(self.row(item))
            return False
        if item is None:
            item = QListWidgetItem(self)
            item.setData(_PATH, str(path))
            item.setToolTip(str(path))
            item.setCheckState(Qt.CheckState.Checked)
        item.setText(tr("{0} ({1:,} reviewed)").format(path.stem, reviews))
        return True

    def refresh(self) -> None:
        for path in [*(Path(item.data(_PATH)) for item in self._items()), *loaded_results()]:
            with suppress(UserError):  # it is being edited, and is listed as it was
                self.offer(path)

    def ticked(self) -> list[str]:
        checked = Qt.CheckState.Checked
        return [item.data(_PATH) for item in self._items() if item.checkState() == checked]


class TrainForm(QWidget):
    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        declared = options_of(Verb.TRAIN)
        self.source = choice({"reviews": tr("My reviews"), "own": tr("My imagery and buildings")})
        self.results, self.note = ResultList(), label()
        self.controls, self.area = controls_of(Verb.DATASET, "aoi"), AreaPicker(canvas)
        self.year_field = QgsFieldComboBox()
        self.year_field.setAllowEmptyFieldName(True)
        self.controls["year_field"].show_as(self.year_field, self.year_field.currentField)
        self.parent_model = ModelPicker("change", tr("No earlier model"))
        self.minutes = QSpinBox()
        self.minutes.setRange(1, 7 * 24 * 60)
        self.minutes.setSingleStep(10)
        devices = {"auto": tr("Automatic"), "cuda": tr("NVIDIA GPU"), "cpu": tr("CPU")}
        self.device, self.device_note = choice(devices), label()
        self.name, self._imagery = text_field(""), self._imagery_form()
        add = button("", self._browse, "mActionFileOpen", tr("Add a reviewed result"))
        form = form_in(self)
        form.addRow(tr("Learn from"), self.source)
        form.addRow(self._imagery)
        form.addRow(results_title(), row(self.results, add, stretch=0))
        form.addRow(declared["parent"].label, self.parent_model)
        form.addRow(declared["minutes"].label, self.minutes)
        form.addRow(declared["device"].label, self.device)
        form.addRow(self.device_note)
        form.addRow(tr("Model's name"), self.name)
        form.addRow(self.note)
        self.source.currentIndexChanged.connect(self._follow_source)
        self.controls["buildings"].changed.connect(self.year_field.setLayer)
        self.parent_model.changed.connect(self._show_terms)
        self._follow_source()

    def _imagery_form(self) -> QWidget:
        form = form_in(widget := QWidget())
        for name in _REQUIRED:
            self.controls[name].add_to(form)
        form.addRow(options_of(Verb.DATASET)["aoi"].label, self.area)
        rest = [one for name, one in self.controls.items() if name not in (*_REQUIRED, *_OLDER)]
        self.older = folded_controls(tr("An older date"), [self.controls[name] for name in _OLDER])
        form.addRow(self.older)
        form.addRow(folded_controls(tr("More options"), rest))
        return widget

    @property
    def _is_own(self) -> bool:
        return bool(self.source.currentData() == "own")

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def refresh(self) -> None:
        self.results.refresh()
        self.parent_model.refresh()
        if self._usual != (usual_model(), open_model()):  # the Run tab has chosen or added one
            self._choose_parent()
        self.name.setPlaceholderText(self._free_name())
        self.device_note.setText(tr("Installed for: {0}").format(setting("training_device")))
        self.device_note.setVisible(bool(setting("training_device")))

    def _choose_parent(self) -> None:
        """What learns from an office's own imagery never starts under research-only terms."""
        self._usual = usual_model(), open_model()
        self.parent_model.choose(open_model() if self._is_own else usual_model())

    def _follow_source(self) -> None:
        self._imagery.setVisible(self._is_own)
        self._choose_parent()
        self.minutes.setValue(60 if self._is_own else 10)
        self._show_terms()

    def _show_terms(self) -> None:
        text = tr("No earlier model goes into the new one, so only the terms of your data apply.")
        if self.parent_model.value() and (
            manifest := read_manifest(Path(self.parent_model.value()))
        ):
            text = tr("The new model keeps these terms.\n{0}").format(terms_of([manifest]))
        self.note.setText(text)

    def _browse(self) -> None:
        title = tr("Add a reviewed result")
        for name in QFileDialog.getOpenFileNames(self, title, "", "GeoPackage (*.gpkg)")[0]:
            try:
                if not self.results.offer(Path(name)):
                    raise UserError(tr("{0} holds no reviews.").format(Path(name).name))
            except UserError as error:
                self.note.setText(str(error))

    def _free_name(self) -> str:
        """An unfinished training has no manifest yet, so it keeps its name and carries on."""
        name, number = "my-model", 1
        while (model_shelf() / name / "model.json").exists():
            number += 1
            name = f"my-model-{number}"
        return name

    def _output(self) -> Path:
        name = re.sub(r"[^\w-]+", "-", self.name.text()).strip("-") or self._free_name()
        if (model_shelf() / name / "model.json").exists():
            raise UserError(tr("You have a model called {0}. Choose another name.").format(name))
        return model_shelf() / name

    def _training_data(self) -> TrainingData:
        training_data = TrainingData(self.results.ticked())
        if not self._is_own:
            return training_data
        options = {name: control.value() for name, control in self.controls.items()}
        if any(options[name] is None for name in _REQUIRED):
            labels = (self.controls[name].option.label for name in _REQUIRED)
            raise UserError(tr("Choose a layer under “{0}” and under “{1}”.").format(*labels))
        dates = [layer for name in ("before", "after") if (layer := options.pop(name)) is not None]
        for name in ("buildings", "before_buildings"):
            if (layer := options.pop(name)) is not None:
                training_data.shapes[name] = VectorInput(layer)
        mask = options.pop("exclude")
        exclude = None if mask is None else Area.of_layer(mask)
        training_data.imagery = Request(dates, self.area.area(), options, exclude)
        return training_data

    def training(self) -> Training:
        options = {
            "minutes": self.minutes.value(),
            "parent": self.parent_model.value(),
            "device": self.device.currentData(),
        }
        if options["device"] == "cuda" and not installer.has_nvidia_card():
            raise UserError(tr("No NVIDIA driver was found. Install it, or train on the CPU."))
        if not self._is_own and not options["parent"]:
            message = tr("Reviews alone are too few for a new model. Choose one under “{0}”.")
            raise UserError(message.format(options_of(Verb.TRAIN)["parent"].label))
        return Training(
            self._output(), self._training_data(), {k: v for k, v in options.items() if v}
        )
