"""One button from a result to its report, with parcels and the print layout in its menu."""

from __future__ import annotations

from pathlib import Path
from typing import Callable

from qgis import utils
from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt, QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QFileDialog, QMenu, QToolButton

from ..algorithms.report import FORMATS
from ..core import atlas
from ..core.common import tr
from ..core.engine.client import Engine
from ..core.engine.protocol import Event, IsCancelled, Listener, Verb
from ..core.parcel_choice import Options, parcel_options
from ..core.tasks import TaskRunner
from .parcels_dialog import ParcelsDialog
from .widgets import show_error, show_success, show_warning


class ReportButton(QToolButton):
    parcels_chosen = pyqtSignal()

    def __init__(self, result: Callable[[], Path | None]) -> None:
        super().__init__()
        self.result = result
        self.writing, self.laying_out = TaskRunner(self), TaskRunner(self)
        self.dialog: ParcelsDialog | None = None
        self._atlas_of = Path()
        self.setText(tr("Report…"))
        self.setIcon(QgsApplication.getThemeIcon("/mActionNewReport.svg"))
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.setPopupMode(QToolButton.ToolButtonPopupMode.MenuButtonPopup)
        menu = QMenu(self)
        menu.addAction(tr("Parcels and permits…"), lambda: self.choose_parcels())
        menu.addAction(tr("Land change by ward…"), lambda: self.choose_parcels(wards=True))
        menu.addAction(tr("Print layout"), self._lay_out)
        menu.addAction(tr("Report with all options…"), lambda: self._open_algorithm("report"))
        menu.addAction(tr("Make a training set…"), lambda: self._open_algorithm("dataset"))
        self.setMenu(menu)
        self.clicked.connect(lambda: self._write(self.result()))
        self.writing.succeeded.connect(self._show_report)
        self.laying_out.ended.connect(lambda: atlas.attach_atlas(self._atlas_of))
        self.laying_out.succeeded.connect(self._show_layout)
        for runner in (self.writing, self.laying_out):
            runner.failed.connect(show_error)

    def close_dialog(self) -> None:
        if self.dialog is not None:
            self.dialog.reject()
            self.dialog.deleteLater()
            self.dialog = None

    def choose_parcels(self, wards: bool = False) -> None:
        if (result := self.result()) is not None:
            self.close_dialog()
            self.dialog = ParcelsDialog(self, result, wards)
            self.dialog.accepted.connect(self.parcels_chosen)
            self.dialog.report_wanted.connect(lambda: self._write(result))
            self.dialog.show()

    def _open_algorithm(self, name: str) -> None:
        try:
            from processing import execAlgorithmDialog
        except ImportError:
            show_error(tr("This needs the Processing plugin. Enable it under Plugins."))
            return
        path = str(self.result())
        execAlgorithmDialog(f"changecap:{name}", {"INPUT": path if name == "report" else [path]})

    def _start(self, runner: TaskRunner, verb: Verb, result: Path, more: Options) -> None:
        arguments = {"result": str(result), **parcel_options(result), **more}

        def work(tell: Listener, cancelled: IsCancelled) -> Event:
            with Engine() as engine:
                return engine.call(verb, arguments, tell, cancelled)

        runner.start(work, tr("Writing the report"))

    def _write(self, result: Path | None) -> None:
        if result is None:
            return
        # Without a suffix, so that the chosen format decides it.
        name, chosen = QFileDialog.getSaveFileName(
            self, tr("Save the report"), str(result.with_suffix("")), FORMATS
        )
        if name:
            # With a suffix, the dialog has asked about replacing this very file.
            confirmed = f"(*{Path(name).suffix.lower()})" in FORMATS
            output = name if confirmed else name + chosen.partition("*")[2].rstrip(")")
            self._start(
                self.writing, Verb.REPORT, result, {"output": output, "overwrite": confirmed}
            )

    def _warn(self, done: Event) -> None:
        if done["warnings"]:
            show_warning(" ".join(done["warnings"]))

    def _show_report(self, done: Event) -> None:
        show_success(tr("{headline} Saved as {output}").format(**done))
        self._warn(done)  # last, so that it lies on top
        QDesktopServices.openUrl(QUrl.fromLocalFile(done["output"]))

    def _lay_out(self) -> None:
        if (result := self.result()) is not None and not self.laying_out.busy:
            self._atlas_of = result
            atlas.detach_atlas(result)
            more = {"output": str(atlas.atlas_path(result)), "overwrite": True}
            self._start(self.laying_out, Verb.ATLAS, result, more)

    def _show_layout(self, done: Event) -> None:
        self._warn(done)
        if not done["pages"]:
            show_warning(tr("There is no change to lay out."))
            return
        designer = utils.iface.openLayoutDesigner(atlas.print_layout(self._atlas_of, done))
        designer.setAtlasPreviewEnabled(True)
