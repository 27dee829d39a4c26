"""The choices of a run: the dates, the area, and the options that are folded away."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsProject
from qgis.gui import QgsFileWidget, QgsMapCanvas
from qgis.PyQt.QtCore import QStandardPaths, pyqtSignal
from qgis.PyQt.QtWidgets import QFormLayout, QWidget

from ..core.common import tr
from ..core.engine.protocol import Verb
from ..core.inputs.areas import Area
from ..core.layers import is_partial
from ..core.options import options_of
from ..core.requests import Request
from .area_picker import AreaPicker
from .date_list import DateList
from .option_controls import controls_of, folded_controls
from .widgets import file_picker

# The area has a picker of its own, and replacing a result is a question.
_NOT_CONTROLS = ("aoi", "bbox", "overwrite", "discard_reviews")
_OFTEN_USED = ("model", "scenes", "exclude", "min_area", "resolution", "bands", "device")


class RunForm(QWidget):
    changed = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        area_label = options_of(Verb.CAPTION)["aoi"].label
        self.canvas, self.dates, self.area = canvas, DateList(area_label), AreaPicker(canvas)
        self.controls = controls_of(Verb.CAPTION, *_NOT_CONTROLS)
        self.output = file_picker(
            QgsFileWidget.StorageMode.SaveFile, tr("Named automatically"), "GeoPackage (*.gpkg)"
        )
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow(self.dates)
        form.addRow(area_label, self.area)
        self.controls["threshold"].add_to(form)
        form.addRow(tr("Result"), self.output)
        often = [self.controls[name] for name in _OFTEN_USED]
        rare = [
            one for name, one in self.controls.items() if name not in (*_OFTEN_USED, "threshold")
        ]
        # The page puts these two at its foot, where they cannot push Run off the screen.
        self.options = folded_controls(tr("Options"), often)
        self.more_options = folded_controls(tr("More options"), rare)
        self.dates.changed.connect(self.changed)
        self.area.changed.connect(self.changed)
        for control in self.controls.values():
            control.changed.connect(self.changed)

    def choose_model(self, folder: Path) -> None:
        self.controls["model"].widget.choose(folder)
        self.options.setCollapsed(False)

    @property
    def verb(self) -> Verb:
        return Verb.SERIES if self.dates.is_series else Verb.CAPTION

    def request(self, verb: Verb, area: Area | None = None) -> Request:
        """With the options that `verb` takes. `area` replaces the one in the form."""
        layers, taken = self.dates.layers(), options_of(verb)
        options = {name: one.value() for name, one in self.controls.items() if name in taken}
        if "dates" in taken:
            options["dates"] = self.dates.labels()
        mask = options.pop("exclude")
        exclude = None if mask is None else Area.of_layer(mask)
        return Request(layers, area or self.area.area(), options, exclude)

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
        stem = "".join(c if c.isalnum() else "-" for c in self.dates.layers()[-1].name())[:40]
        path, number = folder / f"changes-{stem}.gpkg", 1
        while path.exists() and not is_partial(path):
            number += 1
            path = folder / f"changes-{stem}-{number}.gpkg"
        return path
