"""The item under review on every date, with its outlines drawn over the pictures."""

from __future__ import annotations

import math
from collections.abc import Sequence

from qgis.core import (
    QgsCubicRasterResampler,
    QgsGeometry,
    QgsMapLayer,
    QgsRasterLayer,
    QgsRectangle,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QResizeEvent
from qgis.PyQt.QtWidgets import QLabel, QSizePolicy, QWidget

from ...core.common import tr
from ...core.layers import open_heatmap
from ...core.result_format import Row, database, schema
from ...core.review.focus import Shape, shapes_near
from ...core.review.items import SHAPE_LAYERS
from ...core.review.session import ReviewSession
from ...core.source_layers import imagery_layer
from ..overlays import BLUE, Outline, Spotlight, crs_of

_COLOURS = {
    "appeared": BLUE,
    "removed": "#d55e00",
    "altered": "#f0e442",
    "ground": "#009e73",
    "buildings": "#cc79a7",
    schema.REJECTED: "#bebebe",
}
_NARROWEST_M, _WIDEST_OUTLINED_M = 45, 3000
_GAP = 3


def _colour(shape: Shape) -> str:
    rejected = shape.row["outcome"] == schema.REJECTED
    return _COLOURS[schema.REJECTED if rejected else shape.row.get("kind", shape.layer)]


def _date_titles(run: Row) -> list[str]:
    if run["task"] == "describe":
        return [run["sources"][0]["name"]]
    return run["dates"] or [tr("Before"), tr("After")]


class Picture(QgsMapCanvas):
    """One date."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.imagery: QgsRasterLayer | None = None
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setCanvasColor(Qt.GlobalColor.darkGray)
        self.enableAntiAliasing(True)
        # A cancelled job outlives its canvas, and QGIS crashes as it writes to the freed cache.
        self.setCachingEnabled(False)
        self.title = QLabel(self)
        self.title.setTextFormat(Qt.TextFormat.PlainText)
        self.title.setStyleSheet(
            "background: rgba(20, 28, 36, 190); color: white; padding: 1px 4px"
        )
        self.title.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.spotlight = Spotlight(self)
        self.frame = Outline(self, "#ffffff", 2)  # the tile's, site's or parcel's line
        self.frame.band.setLineStyle(Qt.PenStyle.DashLine)
        self.attention = Outline(self, "#e69f00", 1, 45)
        self.outlines = {colour: Outline(self, colour) for colour in _COLOURS.values()}
        self.chosen = Outline(self, BLUE, 2)
        self.chosen.band.setSecondaryStrokeColor(Qt.GlobalColor.black)

    def show_date(self, title: str, imagery: QgsRasterLayer | None) -> None:
        self.stopRendering()
        self.setLayers([])
        self.waitWhileRendering()
        self.imagery = imagery
        if imagery is not None and imagery.isValid():
            imagery.resampleFilter().setZoomedInResampler(QgsCubicRasterResampler())
        elif imagery is not None:
            title = tr("{0}: {1} cannot be opened").format(title, imagery.name())
        self.title.setText(title)
        self.title.adjustSize()

    def draw(self, shapes: Sequence[Shape], chosen: Shape | None, frame: QgsGeometry) -> None:
        for colour, outline in self.outlines.items():
            outline.show([s.outline for s in shapes if _colour(s) == colour])
        self.chosen.show([chosen.outline] if chosen else [])
        if chosen:
            self.chosen.set_colour(_colour(chosen))
        self.frame.show([frame])


class Pictures(QWidget):
    """They pan and zoom together."""

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session = session
        self.canvases: list[Picture] = []  # grows to the most dates that any result had
        self.dates: list[Picture] = []
        self.shapes: list[Shape] = []
        self.show_outlines, self.show_heatmap = True, False
        self._heatmap: QgsMapLayer | None = None
        self._aligning = False
        self.setMinimumSize(200, 100)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        session.opened.connect(self._open)
        session.moved.connect(self.zoom_to_item)
        session.updated.connect(self.redraw)

    def _open(self) -> None:
        path, file = self.session.path, self.session.file
        for picture in self.canvases:
            picture.show_date("", None)
            picture.hide()
        self.dates, self._heatmap = [], None
        if not path or not file:
            return
        sources, crs = file.run["sources"], crs_of(file.run["grid"]["crs"])
        while len(self.canvases) < len(sources):
            picture = Picture(self)
            picture.extentsChanged.connect(self._align)
            self.canvases.append(picture)
        self.dates, self._heatmap = self.canvases[: len(sources)], open_heatmap(path)
        for picture, title, source in zip(self.dates, _date_titles(file.run), sources):
            picture.setDestinationCrs(crs)
            picture.show_date(title, imagery_layer(path, source))
            picture.show()
        self.stack_layers()
        self._arrange()

    def stack_layers(self) -> None:
        for picture in self.dates:
            heated = self.show_heatmap and self._heatmap and picture is self.dates[-1]
            picture.setLayers([self._heatmap, picture.imagery] if heated else [picture.imagery])

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _arrange(self) -> None:
        """In as many columns as make the pictures largest."""
        count = len(self.dates)

        def size(columns: int) -> tuple[int, int]:
            rows = math.ceil(count / columns)
            return (self.width() + _GAP) // columns, (self.height() + _GAP) // rows

        columns = max(range(count, 0, -1), key=lambda columns: min(size(columns)), default=1)
        for index, picture in enumerate(self.dates):
            width, height = size(columns)
            left, top = index % columns * width, index // columns * height
            picture.setGeometry(left, top, width - _GAP, height - _GAP)

    def zoom_to_item(self) -> None:
        if focus := self.session.focus:
            extent = focus.extent
            side = max(extent.width(), extent.height())
            side *= 1.7 if focus.layer in SHAPE_LAYERS else 1.06
            side = max(side, _NARROWEST_M * self.session.units_per_metre)
            self.zoom_to(QgsRectangle.fromCenterAndSize(extent.center(), side, side))

    def zoom_to(self, extent: QgsRectangle, leader: QgsMapCanvas | None = None) -> None:
        self._aligning = True
        for picture in self.dates:
            if picture is not leader:
                picture.setExtent(extent)
                picture.refresh()
        self._aligning = False

    def _align(self) -> None:
        if not self._aligning and (leader := self.sender()) in self.dates:
            self.zoom_to(leader.mapSettings().extent(), leader)
            self.redraw()

    def redraw(self) -> None:
        session, focus, self.shapes = self.session, self.session.focus, []
        if session.file and self.dates:
            extent = self.dates[0].extent()
            if 0 < extent.width() < _WIDEST_OUTLINED_M * session.units_per_metre:
                try:
                    self.shapes = shapes_near(session.file, extent)
                except database.FileError:  # another program is writing; the session will notice
                    self.shapes = focus.shapes if focus else []
        framed = focus and focus.layer not in SHAPE_LAYERS
        frame = focus.outline if focus and framed else QgsGeometry()
        for picture in self.dates:
            if self.show_outlines:
                picture.draw(self.shapes, session.shape, frame)
            else:
                picture.draw([], None, QgsGeometry())

    def shape_at(self, point: QgsGeometry, reach: float) -> Shape | None:
        """The smallest, since a building may stand on a patch of ground."""
        near = [shape for shape in self.shapes if 0 <= shape.outline.distance(point) <= reach]
        return min(
            near, key=lambda s: (not s.outline.contains(point), s.outline.area()), default=None
        )
