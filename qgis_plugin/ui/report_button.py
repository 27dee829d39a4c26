"""One button from a result to its report."""

from __future__ import annotations

from pathlib import Path
from typing import Callable

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QFileDialog, QMenu, QToolButton

from ..algorithms.report import FORMATS
from ..core.common import Event, tr
from ..core.engine import Engine
from ..core.tasks import Lane
from .widgets import Messages


class ReportButton(QToolButton):
    def __init__(self, messages: Messages, result: Callable[[], Path | None]) -> None:
        super().__init__()
        self.messages, self.result, self.lane = messages, result, Lane(self)
        self.setText(tr("Report…"))
        self.setIcon(QgsApplication.getThemeIcon("/mActionNewReport.svg"))
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.setPopupMode(QToolButton.ToolButtonPopupMode.MenuButtonPopup)
        menu = QMenu(self)
        menu.addAction(tr("Report with zones and options…"), lambda: self._open_dialog("report"))
        menu.addAction(tr("Make a training set…"), lambda: self._open_dialog("dataset"))
        self.setMenu(menu)
        self.clicked.connect(self._write)
        self.lane.succeeded.connect(self._show)
        self.lane.failed.connect(messages.error)

    def _open_dialog(self, algorithm: str) -> None:
        try:
            from processing import execAlgorithmDialog
        except ImportError:
            self.messages.error(tr("This needs the Processing plugin. Enable it under Plugins."))
            return
        path = str(self.result())
        execAlgorithmDialog(
            f"changecap:{algorithm}", {"INPUT": path if algorithm == "report" else [path]}
        )

    def _write(self) -> None:
        result = self.result()
        if result is None:
            return
        # Without a suffix, so that the chosen format decides it.
        name, chosen = QFileDialog.getSaveFileName(
            self, tr("Save the report"), str(result.with_suffix("")), FORMATS
        )
        if not name:
            return
        confirmed = (
            f"(*{Path(name).suffix.lower()})" in FORMATS
        )  # the dialog asked about this very file
        output = name if confirmed else name + chosen.partition("*")[2].rstrip(")")
        arguments = {"result": str(result), "output": output, "overwrite": confirmed}

        def write(tell: Callable[[Event], None], cancelled: Callable[[], bool]) -> Event:
            with Engine() as engine:
                return engine.call("report", arguments, tell, cancelled)

        self.lane.start(write, tr("Writing the report"))

    def _show(self, done: Event) -> None:
        for warning in done["warnings"]:
            self.messages.warning(warning)
        self.messages.success(tr("{headline} Saved as {output}").format(**done))
        QDesktopServices.openUrl(QUrl.fromLocalFile(done["output"]))
