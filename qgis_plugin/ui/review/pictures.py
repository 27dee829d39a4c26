"""The item under review on every date, with its outlines drawn over the pictures."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

from qgis.core import (
    QgsCubicRasterResampler,
    QgsGeometry,
    QgsMapLayer,
    QgsRasterLayer,
    QgsRectangle,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor, QResizeEvent
from qgis.PyQt.QtWidgets import QLabel, QSizePolicy, QWidget

from ...core.common import tr
from ...core.layers import open_heatmap
from ...core.result_format import Row, colours, database, reviews, schema
from ...core.review.focus import Shape, recorded_near, shapes_near
from ...core.review.items import SHAPE_LAYERS
from ...core.review.session import ReviewSession
from ...core.source_layers import imagery_layer
from ..overlays import Outline, crs_of
from .heat import Heat

_NARROWEST_M, _WIDEST_OUTLINED_M = 45, 3000
_GAP = 3
_PAPER = "#e9e6df"


class Pen(NamedTuple):
    colour: str
    width: int = 1
    opacity: int = 0  # of the fill
    dashes: Qt.PenStyle = Qt.PenStyle.SolidLine
    depth: int = 2  # higher ones are drawn later


Strokes = dict[Pen, list[QgsGeometry]]
_HALO = Pen("#ffffff", 6, depth=1)  # under the outline that an edit applies to
_FRAME = Pen("#ffffff", 2, dashes=Qt.PenStyle.DashLine, depth=0)  # a tile, site or parcel
_RECORDED = Pen("#5c6670", 1, 110, depth=0)
_RECORDED_ON_PHOTO = Pen("#ffffff", dashes=Qt.PenStyle.DotLine)
_CANNOT_TELL = Pen(colours.CHECK, 2, 30, Qt.PenStyle.DashLine, depth=0)


def _pen(shape: Shape) -> Pen:
    """As on the map: bold and filled once accepted, dotted for a visit, and grey if rejected."""
    row = shape.row
    if row["outcome"] == schema.REJECTED:
        return Pen(colours.REJECTED, dashes=Qt.PenStyle.DashLine)
    if row["outcome"] == schema.CHECK:
        return Pen(colours.CHECK, 2, dashes=Qt.PenStyle.DotLine)
    if shape.layer == "ground":
        colour = colours.COVER.get(row["cover_after"], colours.OTHER_COVER)
    else:
        colour = colours.KINDS.get(row.get("kind", ""), colours.COVER["building"])
    return Pen(colour, 3, 60) if reviews.is_confirmed(row) else Pen(colour, 2)


def _views(run: Row) -> list[tuple[str, Row | None]]:
    """Each picture's title and source. The register, which stands for a date, has no source."""
    sources = run["sources"]
    if run["task"] == "caption":
        return list(zip(run["dates"] or [tr("Before"), tr("After")], sources))
    photo = sources[0]["name"], sources[0]
    if run["task"] == "reconcile":
        return [(tr("Register: {name}").format(**run["settings"]["register"]), None), photo]
    return [photo]


class Picture(QgsMapCanvas):
    """One date."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.imagery: QgsRasterLayer | None = None
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.enableAntiAliasing(True)
        # A cancelled job outlives its canvas, and QGIS crashes as it writes to the freed cache.
        self.setCachingEnabled(False)
        self.title = QLabel(self)
        self.title.setTextFormat(Qt.TextFormat.PlainText)
        self.title.setStyleSheet(
            "background: rgba(20, 28, 36, 190); color: white; padding: 1px 4px"
        )
        self.title.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.heat = Heat(self)
        self.heat.setZValue(-6)
        self.outlines: dict[Pen, Outline] = {}

    def show_date(self, title: str, imagery: QgsRasterLayer | None) -> None:
        self.stopRendering()
        self.setLayers([])
        self.waitWhileRendering()
        self.imagery = imagery
        self.setCanvasColor(QColor(_PAPER if imagery is None else Qt.GlobalColor.darkGray))
        if imagery is not None and imagery.isValid():
            imagery.resampleFilter().setZoomedInResampler(QgsCubicRasterResampler())
        elif imagery is not None:
            title = tr("{0}: {1} cannot be opened").format(title, imagery.name())
        self.title.setText(title)
        self.title.adjustSize()

    def draw(self, strokes: Strokes) -> None:
        for pen in strokes.keys() - self.outlines.keys():
            outline = self.outlines[pen] = Outline(self, pen.colour, pen.width, pen.opacity)
            outline.band.setLineStyle(pen.dashes)
            outline.band.setZValue(pen.depth - 5)  # above the map, and below an edit's corners
            if pen.depth == 2:
                outline.band.setSecondaryStrokeColor(QColor(colours.CASING))
        for pen, outline in self.outlines.items():
            outline.show(strokes.get(pen, []))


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
        views, crs = _views(file.run), crs_of(file.run["grid"]["crs"])
        while len(self.canvases) < len(views):
            picture = Picture(self)
            picture.extentsChanged.connect(self._align)
            self.canvases.append(picture)
        self.dates, self._heatmap = self.canvases[: len(views)], open_heatmap(path)
        for picture, (title, source) in zip(self.dates, views):
            picture.setDestinationCrs(crs)
            picture.show_date(title, imagery_layer(path, source) if source else None)
            picture.show()
        self.stack_layers()
        self._arrange()

    def stack_layers(self) -> None:
        for picture in self.dates:
            heatmap = self._heatmap if self.show_heatmap and picture is self.dates[-1] else None
            picture.setLayers([layer for layer in (heatmap, picture.imagery) if layer is not None])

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
        session, focus, self.shapes, recorded = self.session, self.session.focus, [], []
        if session.file and self.dates:
            extent = self.dates[0].extent()
            if 0 < extent.width() < _WIDEST_OUTLINED_M * session.units_per_metre:
                try:
                    self.shapes = shapes_near(session.file, extent)
                    recorded = recorded_near(session.file, extent)
                except database.FileError:  # another program is writing; the session will notice
                    self.shapes = focus.shapes if focus else []
        for picture in self.dates:
            strokes = self._strokes() if self.show_outlines else defaultdict(list)
            for shape in recorded:
                if picture.imagery is None:
                    unsure = shape.row["status"] == "cannot tell"
                    strokes[_CANNOT_TELL if unsure else _RECORDED].append(shape.outline)
                elif self.show_outlines:
                    strokes[_RECORDED_ON_PHOTO].append(shape.outline)
            picture.draw(strokes)

    def _strokes(self) -> Strokes:
        focus, chosen = self.session.focus, self.session.shape
        strokes: Strokes = defaultdict(list)
        heated = self.dates[-1].heat.image is not None  # other outlines would drown the heatmap
        for shape in [chosen] if heated and chosen else self.shapes:
            strokes[_pen(shape)].append(shape.outline)
        if chosen:
            strokes[_HALO].append(chosen.outline)
        if focus and focus.layer not in SHAPE_LAYERS:
            strokes[_FRAME].append(focus.outline)
        return strokes

    def shape_at(self, point: QgsGeometry, reach: float) -> Shape | None:
        """The smallest, since a building may stand on a patch of ground."""
        near = [shape for shape in self.shapes if 0 <= shape.outline.distance(point) <= reach]
        return min(
            near, key=lambda s: (not s.outline.contains(point), s.outline.area()), default=None
        )
