"""The choices of a run: the imagery, the area, and the options that are folded away."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsProject, QgsRasterLayer
from qgis.gui import QgsFileWidget, QgsMapCanvas
from qgis.PyQt.QtCore import QStandardPaths, pyqtSignal
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import QWidget

from ..core.common import save_setting, tr
from ..core.engine.protocol import Verb
from ..core.inputs.areas import Area
from ..core.layers import is_partial
from ..core.models import choice_in_words, usual_model
from ..core.options import options_of
from ..core.requests import Request
from .area_picker import AreaPicker
from .date_list import DateList
from .option_controls import controls_of, folded_controls
from .register_picker import RegisterPicker
from .widgets import choice, column, file_picker, form_in, small_print

# The area and the dates have controls of their own, and the rest are asked when they matter.
_NOT_CONTROLS = ("aoi", "bbox", "dates", "overwrite", "discard_reviews", "flights")
_IN_SIGHT = ("model", "threshold")
_OFTEN_USED = ("scenes", "exclude", "min_area", "resolution", "bands", "device")


class RunForm(QWidget):
    changed = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        area_label = options_of(Verb.CAPTION)["aoi"].label
        self.canvas, self.dates, self.area = canvas, DateList(area_label), AreaPicker(canvas)
        self.against = choice(
            {
                "dates": tr("Images of different dates"),
                "register": tr("One image with a building register"),
            }
        )
        self.register = RegisterPicker(self.dates.title_width)
        self.controls = controls_of(Verb.CAPTION, *_NOT_CONTROLS)
        self.output = file_picker(
            QgsFileWidget.StorageMode.SaveFile, tr("Named automatically"), "GeoPackage (*.gpkg)"
        )
        self.model_choice = small_print()
        self.model_choice.setToolTip(
            tr(
                "The score is F1 by building, on the test split of LEVIR-CC. Only the model for "
                "research has learnt from that kind of imagery. Elsewhere both may score less."
            )
        )
        self.choose_model(usual_model())
        form = form_in(self)
        form.addRow(tr("Compare"), self.against)
        form.addRow(column((self.dates, 0), (self.register, 0)))
        form.addRow(area_label, self.area)
        self.controls["model"].add_to(form)
        form.addRow(self.model_choice)
        self.controls["threshold"].add_to(form)
        form.addRow(tr("Result"), self.output)
        often = [self.controls[name] for name in _OFTEN_USED]
        rare = [
            one for name, one in self.controls.items() if name not in (*_IN_SIGHT, *_OFTEN_USED)
        ]
        # The page puts these two at its foot, where they cannot push Run off the screen.
        self.options = folded_controls(tr("Options"), often)
        self.more_options = folded_controls(tr("More options"), rare)
        self.dates.changed.connect(self.changed)
        self.area.changed.connect(self.changed)
        for control in self.controls.values():
            control.changed.connect(self.changed)
        self.register.changed.connect(self.changed)
        self.against.currentIndexChanged.connect(self._follow_job)
        self.controls["model"].changed.connect(self._remember_model)
        self._follow_job()

    def showEvent(self, event: QShowEvent) -> None:
        self._explain_models()

    def _explain_models(self) -> None:
        self.model_choice.setText(choice_in_words())
        self.model_choice.setVisible(bool(self.model_choice.text()))

    def _remember_model(self) -> None:
        """So that an office is not back on a research-only model the next morning."""
        save_setting("run_model", self.controls["model"].value())
        self._explain_models()

    def _follow_job(self) -> None:
        has_register, taken = self.verb == Verb.RECONCILE, options_of(self.verb)
        self.dates.setVisible(not has_register)
        self.register.setVisible(has_register)
        self.register.image.setLayer(self.dates.rows[-1].picker.currentLayer())
        for name, control in self.controls.items():
            control.widget.setEnabled(name in taken)
        self.changed.emit()

    def choose_dates(self, layers: list[QgsRasterLayer]) -> None:
        self.against.setCurrentIndex(self.against.findData("dates"))
        self.dates.choose(layers)

    def choose_model(self, folder: Path | None) -> None:
        self.controls["model"].widget.choose(folder)

    @property
    def verb(self) -> Verb:
        if self.against.currentData() == "register":
            return Verb.RECONCILE
        return Verb.SERIES if self.dates.is_series else Verb.CAPTION

    def _layers(self) -> list[QgsRasterLayer]:
        return self.register.layers() if self.verb == Verb.RECONCILE else self.dates.layers()

    def request(self, verb: Verb, area: Area | None = None) -> Request:
        """With the options that `verb` takes. `area` replaces the one in the form."""
        layers, taken = self._layers(), options_of(verb)
        options = {name: one.value() for name, one in self.controls.items() if name in taken}
        if "dates" in taken:
            options["dates"] = self.dates.labels()
        mask = options.pop("exclude")
        exclude = None if mask is None else Area.of_layer(mask)
        register = None
        if verb == Verb.RECONCILE:
            register = self.register.source()
            options.update(self.register.options())
            if options["scenes"] == "changed":  # which tiles differ is known only at the end
                options["scenes"] = "all"
        return Request(layers, area or self.area.area(), options, exclude, register)

    def _folder(self) -> Path:
        documents = QStandardPaths.writableLocation(
            QStandardPaths.StandardLocation.DocumentsLocation
        )
        return Path(QgsProject.instance().homePath() or Path(documents, "ChangeCap"))

    def results_nearby(self) -> list[Path]:
        """Those that earlier runs named automatically."""
        return list(self._folder().glob("changes-*.gpkg"))

    def output_path(self) -> Path:
        """The chosen file; else the first name that is free or holds an unfinished run."""
        folder = self._folder()
        if chosen := self.output.filePath().strip():
            name = chosen if chosen.lower().endswith(".gpkg") else f"{chosen}.gpkg"
            return folder / Path(name).expanduser()
        stem = "".join(c if c.isalnum() else "-" for c in self._layers()[-1].name())[:40]
        path, number = folder / f"changes-{stem}.gpkg", 1
        while path.exists() and not is_partial(path):
            number += 1
            path = folder / f"changes-{stem}-{number}.gpkg"
        return path
