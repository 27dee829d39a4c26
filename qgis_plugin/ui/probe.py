"""The map tool that captions the tile under a click."""

from __future__ import annotations

from qgis.core import QgsPointXY, QgsRectangle
from qgis.gui import QgsMapToolEmitPoint
from qgis.PyQt import sip
from qgis.PyQt.QtWidgets import QWidget

from ..core.common import UserError, tr
from ..core.engine.client import Engine
from ..core.engine.protocol import Event, Verb
from ..core.inputs.areas import Area, crs_text
from ..core.tasks import TaskRunner
from .overlays import ORANGE, Outline, crs_of
from .run_form import RunForm
from .widgets import button, fill_column, label


class Probe(QWidget):
    def __init__(self, form: RunForm, engine: Engine) -> None:
        super().__init__()
        self.form, self.engine, self.canvas = form, engine, form.canvas
        self.asking, self.outline = TaskRunner(self), Outline(self.canvas, ORANGE, 3)
        self.button = button(tr("Caption the tile under a click"), self._toggle, "mActionIdentify")
        self.button.setCheckable(True)
        self.tool = QgsMapToolEmitPoint(self.canvas)
        self.tool.setButton(self.button)
        self.answer = label()
        fill_column(self, self.button, self.answer)
        self.tool.canvasClicked.connect(self._ask)
        self.tool.deactivated.connect(self._clear)
        self.asking.succeeded.connect(self._show)
        self.asking.failed.connect(self._complain)

    def _toggle(self) -> None:
        (self.canvas.setMapTool if self.button.isChecked() else self.canvas.unsetMapTool)(self.tool)

    def _clear(self) -> None:
        self.asking.abandon()
        self.outline.clear()
        self.answer.clear()

    def _ask(self, point: QgsPointXY) -> None:
        self._clear()
        crs, engine = self.canvas.mapSettings().destinationCrs(), self.engine
        spot = QgsRectangle(point, point).buffered(1e-7 if crs.isGeographic() else 0.01)
        try:
            request = self.form.request(Verb.PLAN, Area.of_extent(spot, crs))
        except UserError as error:
            self._complain(error)
            return
        where = {"x": point.x(), "y": point.y(), "point_crs": crs_text(crs) or None}
        self.answer.setText(tr("Looking…"))
        self.asking.start(
            lambda on_event, cancelled: request.send(
                engine, Verb.CAPTION_POINT, on_event, cancelled, where
            )
        )

    def _complain(self, error: UserError) -> None:
        self.answer.setText(str(error))

    def _show(self, tile: Event) -> None:
        self.outline.add_boxes([tile["bounds"]], crs_of(tile["crs"]))
        lines = [tr("{caption} (score {change_score:.2f})")]
        if tile["status"] == "skipped":
            lines = [tr("Skipped: {caption}")]
        elif tile["scene_after"]:
            lines += [tr("Before: {scene_before}"), tr("After: {scene_after}")]
        self.answer.setText("\n".join(["\n".join(lines).format(**tile), *tile["missing"]]))

    def shut_down(self) -> None:
        self.canvas.unsetMapTool(self.tool)
        sip.delete(self.tool)
        self.outline.remove()
