"""Chooses a model, and adds one from a file."""

from __future__ import annotations

from pathlib import Path

from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import QFileDialog, QWidget

from ..core.common import UserError, save_setting, setting, tr
from ..core.model_files import add_model
from ..core.models import MANIFEST, model_folders
from .widgets import button, choice, fill_row, show_error, show_success


class ModelPicker(QWidget):
    """Its value is a model's folder. With a title for `default`, "" comes first."""

    changed = pyqtSignal()

    def __init__(self, kind: str, default: str = "") -> None:
        super().__init__()
        self._kind = kind
        self.box = choice({"": default} if default else {})
        self.refresh()
        self.add_button = button("", self._add_file, "symbologyAdd", tr("Add a model from a file"))
        browse = button("", self._browse, "mActionFileOpen", tr("Choose a model folder"))
        fill_row(self, self.box, self.add_button, browse, stretch=0).setSpacing(2)
        self.box.currentIndexChanged.connect(self.changed)

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()  # another tab may have added one

    def refresh(self) -> None:
        browsed = [Path(setting("model"))] if self._kind == "change" and setting("model") else []
        for folder in (*model_folders(self._kind), *filter(Path.is_dir, browsed)):
            self._offer(folder)

    def _offer(self, folder: Path) -> int:
        if self.box.findData(str(folder)) < 0:
            self.box.addItem(folder.name, str(folder))
        return int(self.box.findData(str(folder)))

    def choose(self, folder: Path | None) -> None:
        """None is the first in the list."""
        self.box.setCurrentIndex(self._offer(folder) if folder else 0)

    def _add_file(self) -> None:
        kinds = tr("Models") + f" (*.zip {MANIFEST})"
        file, _ = QFileDialog.getOpenFileName(self, self.add_button.toolTip(), "", kinds)
        if not file:
            return
        try:
            folder = add_model(Path(file), self._kind)
        except UserError as error:
            show_error(error)
            return
        self.choose(folder)
        show_success(tr("The model {0} is installed and chosen.").format(folder.name))

    def _browse(self) -> None:
        title = tr("Choose a model folder")
        if folder := QFileDialog.getExistingDirectory(self, title, setting("model")):
            if self._kind == "change":
                save_setting("model", folder)
            self.choose(Path(folder))

    def value(self) -> str:
        return str(self.box.currentData() or "")
