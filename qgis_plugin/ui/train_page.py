"""Trains a model in the background, shows its scores, and offers it for the next run."""

from __future__ import annotations

from pathlib import Path

from qgis import utils
from qgis.PyQt.QtCore import QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QGridLayout, QGroupBox, QProgressBar, QWidget

from ..core.common import UserError, tr
from ..core.engine import installer
from ..core.engine.client import Engine
from ..core.engine.protocol import Event, EventKind, Stage, percent_done
from ..core.scores import Sections, score_rows
from ..core.tasks import TaskRunner
from ..core.training import Training
from .durations import time_left
from .questions import ask
from .train_form import TrainForm
from .widgets import button, fill_column, label, row, show_error, show_success


class ScoreTable(QGroupBox):
    def __init__(self) -> None:
        super().__init__(tr("On places that it did not learn from"))
        self.rows: list[list[str]] = []
        self._grid = QGridLayout(self)
        self._grid.setColumnStretch(0, 1)
        self.hide()

    def fill(self, scores: dict[str, Sections]) -> None:
        """`scores` has `after`, and `before` where there was a model to start from."""
        while item := self._grid.takeAt(0):
            item.widget().deleteLater()
        titles = {"before": tr("Before"), "after": tr("After")}
        models = [name for name in titles if name in scores]
        self.rows = score_rows(*(scores[name] for name in models))
        heading = ["", *(titles[name] for name in models)]
        if not self.rows:
            heading = [tr("Too few places were held out for a score.")]
        for line, cells in enumerate([heading, *self.rows]):
            for column, text in enumerate(cells):
                self._grid.addWidget(cell := label(text), line, column)
                cell.setWordWrap(column == 0)
        self.show()


class TrainPage(QWidget):
    model_chosen = pyqtSignal(object)  # its folder

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.engine, self.training = engine, TaskRunner(self)
        self.form = TrainForm(utils.iface.mapCanvas())
        self.status, self.progress, self.scores = label(), QProgressBar(), ScoreTable()
        self.train_button = button(tr("Train"), self._start, "mActionStart")
        self.cancel_button = button(tr("Cancel"), self.training.cancel, "mTaskCancel")
        self.sheet_button = button(tr("See the samples"), self._open_sheet, "mIconRaster")
        self.use_button = button(tr("Use this model"), lambda: self.model_chosen.emit(self._model))
        self._model, self._sheet, self._warnings = Path(), "", list[str]()
        buttons = row(self.train_button, self.cancel_button, self.sheet_button, self.use_button)
        parts = (self.form, buttons, self.progress, self.status, self.scores)
        fill_column(self, *parts, margins=True).addStretch()
        self.training.happened.connect(self._follow)
        self.training.ended.connect(self._show_state)
        self.training.ended.connect(self.form.refresh)
        self.training.succeeded.connect(self._conclude)
        self.training.stopped.connect(self._stopped)
        self.training.failed.connect(self._fail)
        self._show_state()

    def _may_install(self, training: Training) -> bool:
        """Where there is a card and the form leaves it open, the answer chooses the device."""
        device = training.options["device"]
        if installer.can_train_on(device):
            return True
        if device == "cpu" or not installer.has_nvidia_card():
            question = tr("Training needs more libraries, of some 500 MB. Install them now?")
            devices = {tr("Install"): device}
        else:
            question = tr(
                "Training needs more libraries: a few gigabytes for your NVIDIA card, or some "
                "500 MB for the CPU alone. Install them now?"
            )
            devices = {tr("For the GPU"): device, tr("For the CPU"): "cpu"}
        if not (answer := ask(self, question, *devices)):
            return False
        training.options["device"] = devices[answer]
        self.engine.close()  # its environment is about to be replaced
        return True

    def _start(self) -> None:
        try:
            training = self.form.training()
        except UserError as error:
            self._fail(error)
            return
        if self._may_install(training):
            self._sheet, self._warnings = "", []
            self.training.start(training.execute, tr("Training a ChangeCap model"))
            self._show_state()

    def _show_state(self) -> None:
        busy = self.training.busy
        for widget in (self.form, self.train_button):
            widget.setEnabled(not busy)
        for widget in (self.cancel_button, self.progress):
            widget.setVisible(busy)
        self.sheet_button.setVisible(bool(self._sheet))
        self.scores.hide()
        self.use_button.hide()
        self.progress.setValue(0)
        self.status.clear()

    def _say(self, text: str) -> None:
        self.status.setText("\n".join([text, *(f"⚠ {message}" for message in self._warnings)]))

    def _follow(self, event: Event) -> None:
        if event["event"] == EventKind.PROGRESS:
            self.progress.setValue(int(percent_done(event) or 0))
            stage = tr("Copying imagery") if event["stage"] == Stage.DOWNLOAD else event["stage"]
            self._say(stage[:1].upper() + stage[1:] + time_left(event))
        elif event["event"] == EventKind.WARNING and event["message"] not in self._warnings:
            self._warnings.append(event["message"])
        elif event["event"] == EventKind.DATASET:
            self._sheet = event.get("contact_sheet") or ""
            self.sheet_button.setVisible(bool(self._sheet))

    def _open_sheet(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self._sheet))

    def _conclude(self, done: Event) -> None:
        self._model = Path(done["model"])
        self._say(ready := tr("The model {0} is ready.").format(self._model.name))
        self.status.setToolTip(str(self._model))
        show_success(ready)
        self.scores.fill(done["scores"])
        self.use_button.show()

    def _stopped(self) -> None:
        self._say(tr("Stopped. Press Train with the same choices to carry on."))

    def _fail(self, error: UserError) -> None:
        self._say(str(error))
        show_error(error)

    def shut_down(self) -> None:
        self.form.area.shut_down()
