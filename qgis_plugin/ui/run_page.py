"""Previews a run on the map, runs it in the background, and loads its result."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis import utils
from qgis.core import QgsProject, QgsRasterLayer
from qgis.PyQt.QtCore import QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QMessageBox, QProgressBar, QVBoxLayout, QWidget

from ..core import installer, layers
from ..core.common import Event, UserError, home, tr
from ..core.engine import Engine
from ..core.requests import Request, file_of, moved, same_file
from ..core.tasks import Lane
from .overlays import BLUE, ORANGE, Outline, crs_of, grid_boxes
from .probe import Probe
from .run_form import RunForm
from .widgets import Messages, button, label, row

_SETTLE_MS = 400


def _duration(seconds: float) -> str:
    if seconds < 100:
        return tr("{0} s").format(max(1, round(seconds)))
    return (
        tr("{0} min").format(round(seconds / 60))
        if seconds < 6000
        else tr("{0:.1f} h").format(seconds / 3600)
    )


class RunPage(QWidget):
    finished = pyqtSignal(object)

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.engine, self.canvas, self.messages = engine, utils.iface.mapCanvas(), Messages()
        self.planning, self.running, self.drawing_demo = Lane(self), Lane(self), Lane(self)
        self.grid, self.found = Outline(self.canvas, BLUE), Outline(self.canvas, ORANGE, 2, 70)
        self.form = RunForm(self.canvas)
        self.probe = Probe(self.form, engine)
        self.preview, self.status, self.progress = label(), label(), QProgressBar()
        self.run_button = button(tr("Run"), self._start, "mActionStart")
        self.cancel_button = button(tr("Cancel"), self._cancel, "mTaskCancel")
        self.demo_button = button(
            tr("Try the demo"), self._draw_demo, tip=tr("Load a synthetic pair and run it")
        )
        layout = QVBoxLayout(self)
        buttons = row(self.run_button, self.cancel_button, self.demo_button)
        for widget in (self.form, self.preview, buttons, self.progress, self.status, self.probe):
            layout.addWidget(widget)
        layout.addStretch()
        self._settling = QTimer(self)
        self._settling.setSingleShot(True)
        self._settling.timeout.connect(self._plan)
        self.form.changed.connect(self._plan_soon)
        self.planning.happened.connect(self._show_plan)
        self.planning.failed.connect(self._show_objection)
        self.running.happened.connect(self._follow)
        self.running.ended.connect(self._settle)
        self.running.succeeded.connect(self._conclude)
        self.running.failed.connect(self._fail)
        self.drawing_demo.succeeded.connect(self._run_demo)
        self.drawing_demo.failed.connect(self.messages.error)
        self._job: tuple[Request, Path, dict[str, bool]] | None = None
        self._crs, self._changed, self._released = crs_of(None), 0, False
        self._settle()

    def showEvent(self, event: Any) -> None:
        self._plan_soon()

    def hideEvent(self, event: Any) -> None:
        self.planning.abandon()
        if not self.running.busy:
            self.grid.clear()

    def _plan_soon(self) -> None:
        self._settling.start(_SETTLE_MS)

    def _plan(self) -> None:
        if self.running.busy or not self.isVisible() or not installer.is_ready():
            return
        self.planning.abandon()
        self.grid.clear()
        try:
            request, engine = self.form.request(), self.engine
        except UserError as error:
            self._show_objection(error)
            return
        self.preview.setText(tr("Planning…"))

        def plan(tell: Any, cancelled: Any) -> None:
            for estimate in (False,) if request.copies else (False, True):  # the grid need not wait
                request.send(engine, "plan", tell, cancelled, estimate=estimate)

        self.planning.start(plan)

    def _show_objection(self, error: UserError) -> None:
        self.preview.setText(str(error))

    def _show_plan(self, plan: Event) -> None:
        if plan["event"] != "plan":
            return
        self._crs = crs_of(plan["grid"]["crs"])
        self.grid.clear()
        self.grid.add_boxes(grid_boxes(plan), self._crs)
        size = tr("{tiles:,} tiles, {area_km2:,.2f} km² at {pixel_m:.2g} m").format(**plan)
        time = tr(", about {0}").format(_duration(plan["seconds"])) if plan["seconds"] else ""
        self.preview.setText(
            "\n".join([size + time, plan["device"], *(f"⚠ {text}" for text in plan["warnings"])])
        )
        self.preview.setToolTip(
            "\n".join(
                f"{s['bands']}: {s['bands_reason']}; {s['stretch_reason']}" for s in plan["sources"]
            )
        )

    def _start(self, output: Path | None = None, **permissions: bool) -> None:
        try:
            self._job = (self.form.request(), output or self.form.output_path(), permissions)
        except UserError as error:
            self.messages.error(error)
        else:
            self._launch()

    def _launch(self) -> None:
        if self._job is None:
            return
        request, output, permissions = self._job
        try:
            if layers.loaded_layers(output) and (permissions or layers.is_partial(output)):
                layers.release(output)
                self._released = True
        except UserError as error:
            self.messages.error(error)
            return

        def run(tell: Any, cancelled: Any) -> Event:
            with Engine() as engine:
                return request.send(
                    engine, "caption", tell, cancelled, output=str(output), **permissions
                )

        self.planning.abandon()
        self.running.start(run, tr("Captioning changes"))
        self._settle()
        self.status.setText(tr("Starting…"))

    def _cancel(self) -> None:
        self.status.setText(tr("Stopping, and saving what is done…"))
        self.running.cancel()

    def _settle(self) -> None:
        busy = self.running.busy
        for widget in (self.form, self.run_button, self.demo_button):
            widget.setEnabled(not busy)
        for widget in (self.cancel_button, self.progress):
            widget.setVisible(busy)
        self.progress.setValue(0)
        self.status.clear()
        self.found.clear()
        self._changed = 0
        if not busy and not self.isVisible():
            self.grid.clear()

    def _follow(self, event: Event) -> None:
        self._show_plan(event)
        if event["event"] == "tiles":
            self._changed += len(event["tiles"])
            self.found.add_boxes([tile["bounds"] for tile in event["tiles"]], self._crs)
        elif event["event"] == "warning":
            self.messages.warning(event["message"])
        elif event.get("stage") == "writing":
            self.status.setText(tr("Writing the result…"))
        elif event["event"] == "progress":
            self.progress.setValue(int(100 * event["done"] / event["total"]))
            text = tr("{done:,} of {total:,} tiles, {0:,} changed").format(self._changed, **event)
            left = (
                tr(", {0} left").format(_duration(event["seconds_left"]))
                if event.get("seconds_left")
                else ""
            )
            self.status.setText(
                tr("Downloading imagery…") if event["stage"] == "download" else text + left
            )

    def _conclude(self, done: Event) -> None:
        if not done.get("output"):
            self.status.setText(tr("Stopped. Run again to carry on."))
            self._restore()
            return
        self._released = False
        text = tr(
            "{changed:,} of {tiles:,} tiles changed, with {footprints:,} footprints. "
            "Saved as {output}"
        )
        self.messages.success(text.format(**done))
        self.finished.emit(Path(done["output"]))

    def _restore(self) -> None:
        """Puts back a result that was let go of for a run that did not replace it."""
        if self._released and self._job and self._job[1].exists():
            layers.load_result(self._job[1])
        self._released = False

    def _fail(self, error: UserError) -> None:
        questions = {
            "OutputExistsError": ("overwrite", tr("{0} exists. Replace it?")),
            "ReviewsAtRiskError": (
                "discard_reviews",
                tr("{0} holds reviews. Replace it and lose them?"),
            ),
        }
        questions |= {"output_exists": questions["OutputExistsError"]}
        questions |= {"reviews_at_risk": questions["ReviewsAtRiskError"]}
        if error.code not in questions or self._job is None:
            self.status.setText(str(error))
            self.messages.error(error)
            self._restore()
            return
        permission, question = questions[error.code]
        yes, no = QMessageBox.StandardButton.Yes, QMessageBox.StandardButton.No
        if (
            QMessageBox.question(
                self, "ChangeCap", question.format(self._job[1].name), yes | no, no
            )
            == yes
        ):
            self._job[2][permission] = True
            self._launch()
        else:
            self._restore()

    def _draw_demo(self) -> None:
        engine, folder = self.engine, str(home() / "demo")
        self.drawing_demo.start(
            lambda tell, cancelled: engine.call("demo_images", {"folder": folder}, tell, cancelled)
        )

    def _run_demo(self, done: Event) -> None:
        project = QgsProject.instance()
        titles = (tr("Synthetic before"), tr("Synthetic after"))
        for path, title, picker in zip(done["images"], titles, (self.form.before, self.form.after)):
            present = (
                layer for layer in project.mapLayers().values() if same_file(file_of(layer), path)
            )
            picker.setLayer(next(present, None) or project.addMapLayer(QgsRasterLayer(path, title)))
        after = self.form.after.currentLayer()
        self.canvas.setExtent(
            moved(after.extent(), after.crs(), self.canvas.mapSettings().destinationCrs())
        )
        self.canvas.refresh()
        self.form.area.setCurrentIndex(0)
        self._start(home() / "demo" / "synthetic-changes.gpkg", overwrite=True)

    def shut_down(self) -> None:
        self._settling.stop()
        self.hide()
        self.form.shut_down()
        self.probe.shut_down()
        self.grid.remove()
        self.found.remove()
