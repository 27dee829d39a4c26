"""What a run would do, before it starts: its grid on the map, its size, warnings and terms."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from qgis.PyQt.QtGui import QHideEvent, QShowEvent
from qgis.PyQt.QtWidgets import QWidget

from ..core.common import UserError, tr
from ..core.engine import installer
from ..core.engine.client import Engine
from ..core.engine.protocol import Event, EventKind, IsCancelled, Listener, Verb
from ..core.models import read_manifest, terms_of
from ..core.requests import Request
from ..core.result_format import cover_words
from ..core.tasks import TaskRunner, delayed
from .durations import duration
from .overlays import BLUE, Outline, crs_of
from .run_form import RunForm
from .widgets import fill_column, label, small_print

_SETTLE_MS = 400
_MOST_SQUARES = 3000


def _outlines(plan: Event) -> list[Sequence[float]]:
    """The engine outlines whole stretches of tiles. A small plan is drawn tile by tile."""
    if plan["tiles"] > _MOST_SQUARES:
        return list(plan["boxes"])
    squares: list[Sequence[float]] = []
    for (west, south, east, north), (_, count) in zip(plan["boxes"], plan["tile_runs"]):
        width = (east - west) / count
        squares += [(west + n * width, south, west + (n + 1) * width, north) for n in range(count)]
    return squares


def _notes(request: Request) -> list[str]:
    """What the run takes from the layers, where that could be a surprise."""
    notes = [tr("{0} is copied through QGIS first.").format(one.name) for one in request.copied]
    for image in request.images:
        if image.shown_bands and "bands" not in request.options:
            bands = ", ".join(map(str, image.shown_bands))
            notes.append(
                tr("{0} is read as it is shown, with bands {1}.").format(image.name, bands)
            )
    return notes


class Preview(QWidget):
    def __init__(self, form: RunForm, engine: Engine) -> None:
        super().__init__()
        self.form, self.engine, self.planning = form, engine, TaskRunner(self)
        self.grid, self.text, self.terms = Outline(form.canvas, BLUE), label(), small_print()
        self.crs = crs_of(None)
        self._request: Request | None = None
        self._is_running = False
        self._shows_grid = True
        fill_column(self, self.text, label(cover_words.NOT_DETECTED), self.terms)
        self._settling = delayed(self, self._plan)
        form.changed.connect(self._follow_form)
        self.planning.happened.connect(self.follow)
        self.planning.failed.connect(self._show_objection)

    def showEvent(self, event: QShowEvent) -> None:
        self._plan_soon()

    def hideEvent(self, event: QHideEvent) -> None:
        self.planning.abandon()
        if not self._is_running:
            self.grid.clear()

    def set_running(self, request: Request | None) -> None:
        """While a run is under way, the plan is that run's own."""
        self._is_running = request is not None
        if request is not None:
            self._request = request
            self.planning.abandon()
        elif not self.isVisible():
            self.grid.clear()

    def hide_grid(self) -> None:
        """Until the form changes: it would lie over the result."""
        self._shows_grid = False
        self.grid.clear()

    def _follow_form(self) -> None:
        self._shows_grid = True
        self._plan_soon()

    def _plan_soon(self) -> None:
        self._settling.start(_SETTLE_MS)

    def _plan(self) -> None:
        if self._is_running or not self.isVisible() or not installer.is_ready():
            return
        self.planning.abandon()
        self.grid.clear()
        verb = Verb.RECONCILE if self.form.verb == Verb.RECONCILE else Verb.PLAN
        try:
            request = self._request = self.form.request(verb)
        except UserError as error:
            self._show_objection(error)
            return
        if verb == Verb.RECONCILE:  # the engine plans only pairs
            job = tr("Lists the buildings that the register lacks, and those that are gone.")
            self.text.setText("\n".join([job, *_notes(request)]))
            model = read_manifest(Path(request.options["model"]))
            self.terms.setText(terms_of([model] if model else []))
            return
        self.text.setText(tr("Planning…"))
        engine = self.engine

        def plan(on_event: Listener, cancelled: IsCancelled) -> None:
            request.send(engine, Verb.PLAN, on_event, cancelled, {"estimate": False})
            if not request.copied:  # the grid has not had to wait for the timing
                request.send(engine, Verb.PLAN, on_event, cancelled, {"estimate": True})

        self.planning.start(plan)

    def _show_objection(self, error: UserError) -> None:
        self.text.setText(str(error))
        self.terms.clear()

    def follow(self, plan: Event) -> None:
        if plan["event"] != EventKind.PLAN or self._request is None:
            return
        self.crs = crs_of(plan["grid"]["crs"])
        self.grid.clear()
        if self._shows_grid:
            self.grid.add_boxes(_outlines(plan), self.crs)
        size = tr("{tiles:,} tiles, {area_km2:,.2f} km² at {pixel_m:.2g} m").format(**plan)
        if plan["seconds"]:
            words = tr(", about {0} a pair") if self.form.dates.is_series else tr(", about {0}")
            size += words.format(duration(plan["seconds"]))
        warnings = [f"⚠ {text}" for text in plan["warnings"]]
        device = tr("Runs on: {0}").format(plan["device"].partition(" (")[0])
        self.text.setText("\n".join([size, device, *_notes(self._request), *warnings]))
        reading = tr("{name}: bands {bands}, {bands_reason}; stretch {stretch_reason}")
        details = [plan["device"], *(reading.format(**source) for source in plan["sources"])]
        self.text.setToolTip("\n".join(details))
        self.terms.setText(terms_of(plan["models"]))

    def shut_down(self) -> None:
        self._settling.stop()
        self.grid.remove()
