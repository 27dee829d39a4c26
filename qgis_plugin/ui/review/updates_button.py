"""Exports what was accepted in a comparison with the register, as additions and deletions."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from qgis.PyQt.QtWidgets import QFileDialog, QPushButton

from ...core.common import tr
from ...core.engine.client import Engine
from ...core.engine.protocol import Event, Verb
from ...core.review.session import ReviewSession
from ...core.tasks import TaskRunner
from ..widgets import show_success, show_warning


class UpdatesButton(QPushButton):
    def __init__(self, session: ReviewSession, engine: Engine) -> None:
        super().__init__(tr("Export additions and deletions…"))
        self.session, self.engine = session, engine
        self.setToolTip(tr("The accepted outlines, with the register's own ids"))
        self.task = TaskRunner(self)
        self.task.succeeded.connect(self._tell)
        self.task.failed.connect(session.failed)
        self.clicked.connect(self._export)
        session.opened.connect(lambda: self.setVisible(session.task == "reconcile"))
        self.hide()

    def _export(self) -> None:
        self.session.leaving.emit()
        if (result := self.session.path) is None:
            return
        suggested = str(result.with_name(f"{result.stem}-updates.gpkg"))
        name, _ = QFileDialog.getSaveFileName(self, self.text(), suggested, "GeoPackage (*.gpkg)")
        if name:
            # With a suffix, the dialog has asked about replacing this very file.
            confirmed = Path(name).suffix.lower() == ".gpkg"
            output = name if confirmed else f"{name}.gpkg"
            asked = {"result": str(result), "output": output, "overwrite": confirmed}
            self.task.start(
                partial(self.engine.call, Verb.UPDATES, asked),
                tr("Exporting additions and deletions"),
            )

    def _tell(self, done: Event) -> None:
        text = tr("Additions: {additions:,}. Deletions: {deletions:,}. Saved as {output}")
        if done["warnings"]:
            show_warning(" ".join([*done["warnings"], text.format(**done)]))
        else:
            show_success(text.format(**done))
