"""Install, repair and remove the engine, and report on it."""

from __future__ import annotations

import platform
from typing import Any

from qgis.core import Qgis
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QT_VERSION_STR, pyqtSignal
from qgis.PyQt.QtWidgets import QApplication, QCheckBox, QProgressBar, QVBoxLayout, QWidget

from ..core import installer
from ..core.common import Event, UserError, save_setting, setting, tr
from ..core.engine import Engine, engine_python
from ..core.tasks import Lane
from .widgets import Messages, button, file_picker, folded, label, row


class EnginePage(QWidget):
    changed = pyqtSignal()

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.engine, self.messages = engine, Messages()
        self.installing, self.diagnosing = Lane(self), Lane(self)
        self.status, self.step, self.progress = label(), label(), QProgressBar()
        self.install_button = button("", self._install, "mActionFileSave")
        self.cancel_button = button(tr("Cancel"), self.installing.cancel)
        self.remove_button = button(tr("Remove"), self._remove, "mActionDeleteSelected")
        self.diagnostics_button = button(tr("Copy diagnostics"), self._diagnose, "mActionEditCopy")
        self.python = file_picker(QgsFileWidget.StorageMode.GetFile, tr("Found automatically"))
        self.wheels = file_picker(QgsFileWidget.StorageMode.GetDirectory, tr("Download instead"))
        self.python.setFilePath(setting("base_python"))
        self.wheels.setFilePath(setting("wheels"))
        self.gpu = QCheckBox(tr("Use an NVIDIA GPU if there is one"))
        self.gpu.setChecked(True)
        layout = QVBoxLayout(self)
        for widget in (
            self.status,
            row(self.install_button, self.cancel_button, self.remove_button),
            self.progress,
            self.step,
            folded(
                tr("Advanced"),
                {tr("Python"): self.python, tr("Folder of wheels"): self.wheels, "": self.gpu},
            ),
            self.diagnostics_button,
        ):
            layout.addWidget(widget)
        layout.addStretch()
        self.installing.happened.connect(self._advance)
        self.installing.ended.connect(self._ended)
        self.installing.succeeded.connect(self._installed)
        self.installing.failed.connect(self._failed)
        self.diagnosing.succeeded.connect(self._copy)
        self._refresh()

    def _refresh(self) -> None:
        ready, busy = installer.is_ready(), self.installing.busy
        if ready:
            self.status.setText(
                tr("The engine is ready.\n{0}").format(setting("device") or engine_python())
            )
        else:
            self.status.setText(
                tr(
                    "ChangeCap runs its models on this computer, apart from QGIS. "
                    "Install sets that up "
                    "in your QGIS profile. It downloads about 200 MB, or some 2 GB with an NVIDIA "
                    "GPU, and needs no administrator rights."
                )
            )
        self.install_button.setText(tr("Repair") if ready else tr("Install"))
        self.install_button.setEnabled(not busy)
        self.remove_button.setVisible(
            not busy and (bool(setting("python")) or installer.environment_folder().exists())
        )
        self.cancel_button.setVisible(busy)
        self.progress.setVisible(busy)
        self.step.clear()

    def _install(self) -> None:
        choices = (self.python.filePath(), self.wheels.filePath(), self.gpu.isChecked())
        save_setting("base_python", choices[0])
        save_setting("wheels", choices[1])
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
            self.messages.success(tr("The engine is ready. It runs on: {0}").format(device))

    def _failed(self, error: UserError) -> None:
        self.step.setText(str(error))
        self.messages.error(error)

    def _diagnose(self) -> None:
        engine = self.engine

        def facts(tell: Any, cancelled: Any) -> Event:
            try:
                return engine.call("doctor", {}, tell, cancelled)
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
        self.messages.success(tr("The diagnostics are on the clipboard."))
