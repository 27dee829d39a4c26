"""The map tool that captions the tile under a click."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsRectangle
from qgis.gui import QgsMapToolEmitPoint
from qgis.PyQt import sip
from qgis.PyQt.QtWidgets import QVBoxLayout, QWidget

from ..core.common import Event, UserError, tr
from ..core.engine import Engine
from ..core.requests import Area
from ..core.tasks import Lane
from .overlays import ORANGE, Outline, crs_of
from .run_form import RunForm
from .widgets import button, label


class Probe(QWidget):
    def __init__(self, form: RunForm, engine: Engine) -> None:
        super().__init__()
        self.form, self.engine, self.canvas = form, engine, form.canvas
        self.lane, self.outline = Lane(self), Outline(self.canvas, ORANGE, 3)
        self.button = button(tr("Caption the tile under a click"), self._toggle, "mActionIdentify")
        self.button.setCheckable(True)
        self.tool = QgsMapToolEmitPoint(self.canvas)
        self.tool.setButton(self.button)
        self.answer = label()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.button)
        layout.addWidget(self.answer)
        self.tool.canvasClicked.connect(self._ask)
        self.tool.deactivated.connect(self._clear)
        self.lane.succeeded.connect(self._show)
        self.lane.failed.connect(self._complain)

    def _toggle(self) -> None:
        (self.canvas.setMapTool if self.button.isChecked() else self.canvas.unsetMapTool)(self.tool)

    def _clear(self) -> None:
        self.lane.abandon()
        self.outline.clear()
        self.answer.clear()

    def _ask(self, point: Any) -> None:
        self._clear()
        crs, engine, x, y = (
            self.canvas.mapSettings().destinationCrs(),
            self.engine,
            point.x(),
            point.y(),
        )
        reach = 1e-7 if crs.isGeographic() else 0.01
        try:
            request = self.form.request(
                Area.of_extent(QgsRectangle(x - reach, y - reach, x + reach, y + reach), crs)
            )
        except UserError as error:
            return self._complain(error)
        where = {"x": x, "y": y, "point_crs": crs.toWkt() or None}
        self.answer.setText(tr("Looking…"))
        return self.lane.start(
            lambda tell, cancelled: request.send(engine, "caption_point", tell, cancelled, **where)
        )

    def _complain(self, error: UserError) -> None:
        self.answer.setText(str(error))

    def _show(self, tile: Event) -> None:
        self.outline.add_boxes([tile["bounds"]], crs_of(tile["crs"]))
        text = tr(
            "{caption} (score {change_score:.2f})\nBefore: {scene_before}\nAfter: {scene_after}"
        )
        self.answer.setText(
            (tr("Skipped: {caption}") if tile["status"] == "skipped" else text).format(**tile)
        )

    def shut_down(self) -> None:
        self.canvas.unsetMapTool(self.tool)
        sip.delete(self.tool)
        self.outline.remove()
