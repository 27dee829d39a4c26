"""Install, repair and remove the engine, and report on it."""

from __future__ import annotations

import platform

from qgis.core import Qgis
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QT_VERSION_STR, pyqtSignal
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import QApplication, QCheckBox, QProgressBar, QWidget

from ..core.common import UserError, setting, tr
from ..core.engine import installer
from ..core.engine.client import Engine, engine_python
from ..core.engine.protocol import Event, IsCancelled, Listener, Verb
from ..core.tasks import TaskRunner
from .widgets import button, file_picker, fill_column, folded, label, row, show_error, show_success


class EnginePage(QWidget):
    changed = pyqtSignal()

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.engine = engine
        self.installing, self.diagnosing = TaskRunner(self), TaskRunner(self)
        self.status, self.step, self.progress = label(), label(), QProgressBar()
        self.install_button = button("", self._install, "mActionFileSave")
        self.cancel_button = button(tr("Cancel"), self.installing.cancel)
        self.remove_button = button(tr("Remove"), self._remove, "mActionDeleteSelected")
        self.diagnostics_button = button(tr("Copy diagnostics"), self._diagnose, "mActionEditCopy")
        self.python = file_picker(QgsFileWidget.StorageMode.GetFile, tr("Found automatically"))
        self.wheels = file_picker(QgsFileWidget.StorageMode.GetDirectory, tr("Download instead"))
        self.python.setFilePath(setting("base_python"))
        self.wheels.setFilePath(setting("wheels"))
        self.gpu = QCheckBox(tr("Use a GPU if there is one"))
        self.gpu.setChecked(setting("gpu") != "no")
        buttons = row(self.install_button, self.cancel_button, self.remove_button)
        fields = {tr("Python"): self.python, tr("Folder of wheels"): self.wheels, "": self.gpu}
        parts = (self.status, buttons, self.progress, self.step, folded(tr("Advanced"), fields))
        fill_column(self, *parts, self.diagnostics_button, margins=True).addStretch()
        self.installing.happened.connect(self._advance)
        self.installing.ended.connect(self._ended)
        self.installing.succeeded.connect(self._installed)
        self.installing.failed.connect(self._failed)
        self.diagnosing.succeeded.connect(self._copy)
        self._refresh()

    def _refresh(self) -> None:
        ready, busy = installer.is_ready(), self.installing.busy
        if ready:
            action = tr("Repair")
            status = tr("The engine is ready.\n{0}").format(setting("device") or engine_python())
        elif setting("python"):
            action = tr("Update")
            status = tr(
                "The engine must be built again, because ChangeCap or QGIS's Python has changed. "
                "Your results, models and settings are kept."
            )
        else:
            action = tr("Install")
            status = tr(
                "ChangeCap runs its models on this computer, apart from QGIS. Install sets that "
                "up in your QGIS profile, and needs no administrator rights."
            )
        if not ready and not installer.BUNDLED_WHEELS.is_dir():
            status += " " + tr("It downloads about 200 MB, or some 2 GB with an NVIDIA GPU.")
        self.status.setText(status)
        self.install_button.setText(action)
        self.install_button.setEnabled(not busy)
        self.remove_button.setVisible(
            not busy and bool(setting("python") or installer.environments())
        )
        self.cancel_button.setVisible(busy)
        self.progress.setVisible(busy)
        self.step.clear()

    def showEvent(self, event: QShowEvent) -> None:
        """Processing or the Train tab may have installed meanwhile."""
        super().showEvent(event)
        if not self.step.text():
            self._refresh()

    def _install(self) -> None:
        choices = (self.python.filePath(), self.wheels.filePath(), self.gpu.isChecked())
        self.engine.close()
        self.installing.start(
            lambda tell, cancelled: installer.Installer(tell, cancelled, *choices)(),
            tr("Installing the ChangeCap engine"),
        )
        self._refresh()

    def _remove(self) -> None:
        self.engine.close()
        self.installing.start(lambda *_: installer.remove(), tr("Removing the ChangeCap engine"))
        self._refresh()

    def _advance(self, event: Event) -> None:
        self.step.setText(event["stage"])
        self.progress.setValue(int(event["done"]))

    def _ended(self) -> None:
        self._refresh()
        self.changed.emit()

    def _installed(self, device: str | None) -> None:
        if device:
            show_success(tr("The engine is ready. It runs on: {0}").format(device))

    def _failed(self, error: UserError) -> None:
        self.step.setText(str(error))
        show_error(error)

    def _diagnose(self) -> None:
        engine = self.engine

        def facts(tell: Listener, cancelled: IsCancelled) -> Event:
            try:
                return engine.call(Verb.DOCTOR, {}, tell, cancelled)
            except UserError as error:
                return {"problems": [str(error)]}

        self.diagnosing.start(facts)

    def _copy(self, facts: Event) -> None:
        own = {
            "QGIS": Qgis.version(),
            "Qt": QT_VERSION_STR,
            "QGIS's Python": platform.python_version(),
        }
        lines = {**own, "system": platform.platform(), "at set-up": setting("device"), **facts}
        QApplication.clipboard().setText(
            "\n".join(f"{k}: {v}" for k, v in lines.items() if k != "event")
        )
        show_success(tr("The diagnostics are on the clipboard."))
