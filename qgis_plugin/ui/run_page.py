"""Runs what the form says in the background, and shows how far it is."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from qgis import utils
from qgis.core import QgsMapLayer
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QProgressBar, QWidget

from ..core import demo
from ..core.common import UserError, tr
from ..core.engine.client import Engine
from ..core.engine.protocol import ErrorCode, Event, EventKind, Stage, Verb, percent_done
from ..core.layers import loaded_layers, loaded_results
from ..core.runs import RunController, work_in
from ..core.tasks import TaskRunner
from .durations import time_left
from .overlays import ORANGE, Outline
from .preview import Preview
from .probe import Probe
from .questions import ask_about_flights, ask_to_replace, offer_earlier_reviews
from .run_form import RunForm
from .widgets import button, fill_column, label, row, show_error, show_success, show_warning


class RunPage(QWidget):
    finished = pyqtSignal(object, bool)  # the result's path, and whether it is the demo's

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.engine, self.canvas = engine, utils.iface.mapCanvas()
        self.running, self.drawing_demo = TaskRunner(self), TaskRunner(self)
        self.form = RunForm(self.canvas)
        self.preview, self.probe = Preview(self.form, engine), Probe(self.form, engine)
        self.found = Outline(self.canvas, ORANGE, 2, 70)
        self.status, self.progress = label(), QProgressBar()
        self.run_button = button(tr("Run"), self._start, "mActionStart")
        self.cancel_button = button(tr("Cancel"), self._cancel, "mTaskCancel")
        self.demo_button = button(
            tr("Try the demo"), self._draw_demo, tip=tr("Load a synthetic pair and run it")
        )
        buttons = row(self.run_button, self.cancel_button, self.demo_button)
        parts = (self.form, buttons, self.progress, self.status, self.preview, self.probe)
        folded = (self.form.options, self.form.more_options)
        fill_column(self, *parts, *folded, margins=True).addStretch()
        self.running.happened.connect(self.preview.follow)
        self.running.happened.connect(self._follow)
        self.running.ended.connect(self._show_state)
        self.running.succeeded.connect(self._conclude)
        self.running.stopped.connect(self._stopped)
        self.running.failed.connect(self._fail)
        self.drawing_demo.succeeded.connect(self._run_demo)
        self.drawing_demo.failed.connect(show_error)
        self.form.against.currentIndexChanged.connect(self._follow_job)
        self._run: RunController | None = None
        self._changed_tiles = 0
        self._show_state()

    def _follow_job(self) -> None:
        self.probe.setVisible(self.form.verb != Verb.RECONCILE)
        self.canvas.unsetMapTool(self.probe.tool)

    def _controller(self, output: Path | None = None) -> RunController:
        request = self.form.request(self.form.verb)
        return RunController(self.form.verb, request, output or self.form.output_path())

    def _start(self) -> None:
        try:
            run = self._controller()
            if offer_earlier_reviews(self, run, [*loaded_results(), *self.form.results_nearby()]):
                self._launch(run)
        except UserError as error:
            show_error(error)

    def _launch(self, run: RunController) -> None:
        self._run = run
        try:
            run.prepare()
        except UserError as error:
            self._fail(error)
            return
        self.running.start(run.execute, tr("Captioning changes"))
        self._show_state()
        self._say(tr("Starting…"))

    def _cancel(self) -> None:
        self._say(tr("Stopping, and saving what is done…"))
        self.running.cancel()

    def _say(self, text: str) -> None:
        self.status.setText(text)
        self.status.setVisible(bool(text))

    def _show_state(self) -> None:
        busy = self.running.busy
        form = self.form
        for widget in (form, form.options, form.more_options, self.run_button, self.demo_button):
            widget.setEnabled(not busy)
        for widget in (self.cancel_button, self.progress):
            widget.setVisible(busy)
        self.preview.set_running(self._run.request if busy and self._run else None)
        self.progress.setValue(0)
        self._say("")
        self.found.clear()
        self._changed_tiles = 0

    def _follow(self, event: Event) -> None:
        if (percent := percent_done(event)) is not None:
            self.progress.setValue(int(percent))
        if event["event"] == EventKind.TILES:
            self._changed_tiles += len(event["tiles"])
            self.found.add_boxes([tile["bounds"] for tile in event["tiles"]], self.preview.crs)
        elif event["event"] == EventKind.PROGRESS:
            self._say(self._progress_text(event))

    def _progress_text(self, event: Event) -> str:
        if event["stage"] == Stage.WRITING:
            return tr("Writing the result…")
        if event["stage"] == Stage.COMPARING:
            return tr("Comparing with the register…")
        if event["stage"] == Stage.DOWNLOAD:
            return tr("Copying imagery through QGIS…")
        text = tr("{done:,} of {total:,} tiles, {0:,} changed")
        if self.form.verb == Verb.RECONCILE:
            text = tr("{done:,} of {total:,} tiles")
        return text.format(self._changed_tiles, **event) + time_left(event)

    def _conclude(self, done: Event) -> None:
        self._run, result = None, Path(done["output"])
        text = tr(
            "{changed:,} of {tiles:,} tiles changed. Outlined: {footprints:,} building(s) and "
            "{ground_patches:,} patch(es) of ground. Saved as {output}"
        )
        if self.form.verb == Verb.RECONCILE:
            text = tr(
                "The image and the register differ in {footprints:,} place(s). Saved as {output}"
            )
        show_success(text.format(**done))
        # The message bar shows only its last message.
        for warning in done["warnings"]:
            show_warning(warning, lasting=True)
        for holes in done["missing"]:  # "no change" there means nothing
            show_error(holes)
        notes = [f"⚠ {text}" for text in dict.fromkeys([*done["missing"], *done["warnings"]])]
        is_demo = result == demo.result_path()
        if is_demo:
            notes.insert(0, demo.next_steps())
        self._say("\n".join(notes))
        self.finished.emit(result, is_demo)
        self.preview.hide_grid()
        if is_demo:  # again, since QGIS zooms by itself to a project's first layers
            self._zoom_to(loaded_layers(result)["tiles"])

    def _stopped(self) -> None:
        self._say(tr("Stopped. Run again to carry on."))
        self._give_up()

    def _give_up(self) -> None:
        run, self._run = self._run, None
        if run is not None:
            run.restore()

    def _fail(self, error: UserError) -> None:
        run = self._run
        if run and error.code in (ErrorCode.OUTPUT_EXISTS, ErrorCode.REVIEWS_AT_RISK):
            goes_on = ask_to_replace(self, run)
        elif run and error.code == ErrorCode.FLIGHTS_UNCLEAR:
            goes_on = ask_about_flights(self, run, error.facts["images"])
        else:
            self._say(str(error))
            show_error(error)
            goes_on = False
        if run and goes_on:
            self._launch(run)
        else:
            self._give_up()

    def _draw_demo(self) -> None:
        arguments = {"folder": str(demo.result_path().parent)}
        self.drawing_demo.start(partial(self.engine.call, Verb.DEMO_IMAGES, arguments))

    def _run_demo(self, done: Event) -> None:
        layers = demo.load(done)
        self.form.choose_dates(layers)
        self.form.area.choose("overlap")
        try:
            run = self._controller(demo.result_path())
            if not work_in(run.output):
                run.allow_replacing()
        except UserError as error:
            show_error(error)
            return
        self._zoom_to(layers[-1])
        self._launch(run)

    def _zoom_to(self, layer: QgsMapLayer) -> None:
        self.canvas.setExtent(
            self.canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent())
        )
        self.canvas.refresh()

    def shut_down(self) -> None:
        self.hide()
        for part in (self.form.area, self.preview, self.probe):
            part.shut_down()
        self.found.remove()
