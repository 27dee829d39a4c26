"""The mouse in the pictures: choosing, panning, and the edits that take clicks."""

from __future__ import annotations

import math
from enum import Enum

from qgis.core import QgsGeometry, QgsPointXY, QgsWkbTypes
from qgis.gui import QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import QObject, QPoint, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor

from ...core.common import tr
from ...core.review import geometry, outlines
from ...core.review.session import ReviewSession
from .pictures import Picture, Pictures

_REACH_PX, _DRAG_PX = 7, 5
_LEFT, _RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


class Mode(Enum):
    CHOOSE = "choose"
    DRAW = "draw"
    DRAW_GROUND = "ground"
    REDRAW = "redraw"
    RESHAPE = "reshape"
    SPLIT = "split"
    JOIN = "join"


def instructions(mode: Mode) -> str:
    return {
        Mode.CHOOSE: "",
        Mode.DRAW: tr("Click each corner on a date that shows the building. Right-click ends."),
        Mode.DRAW_GROUND: tr("Click each corner of the changed ground. Right-click ends."),
        Mode.REDRAW: tr("Click each corner of the new outline. Right-click ends."),
        Mode.RESHAPE: tr("Drag a corner or a wall. Right-click removes a corner. Esc ends."),
        Mode.SPLIT: tr("Click a line across the outline. Right-click ends."),
        Mode.JOIN: tr("Click the outline to join to this one."),
    }[mode]


class _Mouse(QgsMapTool):
    """One picture's share of the editor. A drag that grabs no corner pans."""

    def __init__(self, picture: Picture, editor: OutlineEditor) -> None:
        super().__init__(picture)
        self.picture, self.editor = picture, editor
        self._pressed: QPoint | None = None
        self._panning = False
        self.line = QgsRubberBand(picture, QgsWkbTypes.GeometryType.LineGeometry)
        self.corners = QgsRubberBand(picture, QgsWkbTypes.GeometryType.PointGeometry)
        self.corners.setIcon(QgsRubberBand.IconType.ICON_FULL_BOX)
        self.corners.setIconSize(5)
        for band in (self.line, self.corners):
            band.setColor(QColor("white"))
            band.setSecondaryStrokeColor(QColor("black"))
        picture.setMapTool(self)

    @property
    def reach(self) -> float:
        return _REACH_PX * float(self.picture.mapUnitsPerPixel())

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        self.editor.touched.emit()
        if event.button() == _LEFT and not self.editor.grab(event.mapPoint(), self.reach):
            self._pressed = event.pos()

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._pressed is None:
            self.editor.hover(event.mapPoint())
        elif self._panning or (event.pos() - self._pressed).manhattanLength() > _DRAG_PX:
            self._panning = True
            self.picture.panAction(event)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        panned, self._panning, self._pressed = self._panning, False, None
        if panned:
            self.picture.panActionEnd(event.pos())
        elif event.button() == _RIGHT:
            self.editor.right_click(event.mapPoint(), self.reach)
        elif event.button() == _LEFT:
            self.editor.click(self.picture, event.mapPoint(), self.reach)


class OutlineEditor(QObject):
    mode_changed = pyqtSignal()
    touched = pyqtSignal()

    def __init__(self, session: ReviewSession, pictures: Pictures) -> None:
        super().__init__(pictures)
        self.session, self.pictures = session, pictures
        self.mode = Mode.CHOOSE
        self._mice: list[_Mouse] = []
        self._points: list[QgsPointXY] = []
        self._date = 0
        self._dragged: tuple[QgsGeometry, int, QgsPointXY] | None = None
        session.opened.connect(self._equip)
        session.moved.connect(self.cancel)
        session.updated.connect(self._preview)

    def _equip(self) -> None:
        self._mice += [_Mouse(new, self) for new in self.pictures.canvases[len(self._mice) :]]

    def start(self, mode: Mode) -> None:
        """Asking for the mode that is on ends it."""
        drawing = mode in (Mode.DRAW, Mode.DRAW_GROUND)
        possible = drawing or self.session.attempt(outlines.chosen)
        self._set_mode(mode if possible and mode != self.mode else Mode.CHOOSE)

    def cancel(self) -> None:
        self._set_mode(Mode.CHOOSE)

    def _set_mode(self, mode: Mode) -> None:
        self.mode, self._points, self._dragged = mode, [], None
        cursor = Qt.CursorShape.ArrowCursor if mode == Mode.CHOOSE else Qt.CursorShape.CrossCursor
        for mouse in self._mice:
            mouse.setCursor(cursor)
        self._preview()
        self.mode_changed.emit()

    def _preview(self, pointer: QgsPointXY | None = None) -> None:
        corners, line = self._points, [*self._points, *([pointer] if pointer else [])]
        path = QgsGeometry.fromPolylineXY(line if self.mode == Mode.SPLIT else line + line[:1])
        if self.mode == Mode.RESHAPE and self.session.shape:
            outline = self._dragged[0] if self._dragged else self.session.shape.outline
            corners = [QgsPointXY(vertex) for vertex in outline.vertices()]
            path = QgsGeometry(outline.constGet().boundary()) if self._dragged else QgsGeometry()
        for mouse in self._mice:
            mouse.line.setToGeometry(path, None)
            mouse.corners.setToGeometry(QgsGeometry.fromMultiPointXY(corners), None)

    def _corner_near(self, outline: QgsGeometry, point: QgsPointXY, reach: float) -> int | None:
        squared, index = outline.closestVertexWithContext(point)
        return index if 0 <= squared <= reach**2 else None

    def grab(self, point: QgsPointXY, reach: float) -> bool:
        """Takes hold of a corner, or makes one in a wall."""
        if self.mode != Mode.RESHAPE or self.session.shape is None:
            return False
        outline = QgsGeometry(self.session.shape.outline)
        index = self._corner_near(outline, point, reach)
        if index is None:
            squared, nearest, index, _ = outline.closestSegmentWithContext(point)
            if not 0 <= squared <= reach**2:
                return False
            outline.insertVertex(nearest.x(), nearest.y(), index)
        self._dragged = outline, index, point
        return True

    def hover(self, point: QgsPointXY) -> None:
        if self._dragged:
            self._dragged[0].moveVertex(point.x(), point.y(), self._dragged[1])
        if self._dragged or self._points:
            self._preview(point)

    def click(self, picture: Picture, point: QgsPointXY, reach: float) -> None:
        session, hit = self.session, self.pictures.shape_at(QgsGeometry.fromPointXY(point), reach)
        if self._dragged:
            self.hover(point)
            (outline, _, start), self._dragged = self._dragged, None
            if not math.isclose(start.distance(point), 0):
                session.attempt(outlines.reshape, outline)
        elif self.mode == Mode.JOIN:
            if hit and session.attempt(outlines.join, hit):
                self.cancel()
        elif self.mode in (Mode.CHOOSE, Mode.RESHAPE):
            if hit or self.mode == Mode.CHOOSE:
                session.choose(hit.key if hit else None)
        elif len(self._points) > 2 and self._points[0].distance(point) <= reach:
            self.finish()
        else:
            if not self._points:
                self._date = self.pictures.dates.index(picture)
            self._points.append(point)
        self._preview()

    def right_click(self, point: QgsPointXY, reach: float) -> None:
        if self.mode == Mode.RESHAPE and self.session.shape:
            outline = QgsGeometry(self.session.shape.outline)
            if (index := self._corner_near(outline, point, reach)) is not None:
                outline.deleteVertex(index)
                self.session.attempt(outlines.reshape, outline)
                return
        self.finish()

    def take_back_point(self) -> None:
        del self._points[-1:]
        self._preview()

    def _apply(self, session: ReviewSession) -> None:
        if self.mode == Mode.DRAW:
            outlines.draw(session, self._points, self._date)
        elif self.mode == Mode.DRAW_GROUND:
            outlines.draw_ground(session, self._points, self._date)
        elif self.mode == Mode.REDRAW:
            outlines.reshape(session, geometry.polygon_through(self._points))
        elif self.mode == Mode.SPLIT:
            outlines.split(session, self._points)

    def finish(self) -> None:
        """The points of a refused outline stay, to be mended."""
        if not self._points or self.session.attempt(self._apply):
            self.cancel()
