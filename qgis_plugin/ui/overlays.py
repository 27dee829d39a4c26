"""What the panel draws on a canvas without adding a layer."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsGeometry,
    QgsMapLayer,
    QgsMapRendererParallelJob,
    QgsMapSettings,
    QgsRectangle,
    QgsWkbTypes,
)
from qgis.gui import QgsMapCanvas, QgsMapCanvasItem, QgsRubberBand
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QRectF, Qt, QTimer
from qgis.PyQt.QtGui import QColor, QImage, QPainter

ORANGE, BLUE = "#e69f00", "#56b4e9"
_FLICKER_MS = 600


def crs_of(wkt: str | None) -> QgsCoordinateReferenceSystem:
    return QgsCoordinateReferenceSystem.fromWkt(wkt or "")


def remove_item(canvas: QgsMapCanvas, item: QgsMapCanvasItem) -> None:
    canvas.scene().removeItem(item)
    sip.delete(item)


class Outline:
    def __init__(self, canvas: QgsMapCanvas, colour: str, width: int = 1, opacity: int = 0) -> None:
        self.canvas = canvas
        self.band = QgsRubberBand(canvas, QgsWkbTypes.GeometryType.PolygonGeometry)
        fill = QColor(colour)
        fill.setAlpha(opacity)
        self.band.setStrokeColor(QColor(colour))
        self.band.setFillColor(fill)
        self.band.setWidth(width)

    def add(self, shape: QgsGeometry, crs: QgsCoordinateReferenceSystem) -> None:
        self.band.addGeometry(shape, crs)

    def show(self, shapes: Sequence[QgsGeometry]) -> None:
        """In place of what it showed. They are in the canvas's own CRS."""
        drawn = [shape for shape in shapes if not shape.isNull()]
        self.band.setToGeometry(QgsGeometry.collectGeometry(drawn), None)

    def add_boxes(
        self, boxes: Sequence[Sequence[float]], crs: QgsCoordinateReferenceSystem
    ) -> None:
        self.add(
            QgsGeometry.collectGeometry(
                [QgsGeometry.fromRect(QgsRectangle(*box)) for box in boxes]
            ),
            crs,
        )

    def clear(self) -> None:
        self.band.reset(QgsWkbTypes.GeometryType.PolygonGeometry)

    def remove(self) -> None:
        remove_item(self.canvas, self.band)


class _Curtain(QgsMapCanvasItem):
    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.images: list[QImage] = []
        self.share, self.area = 0.5, QRectF()
        self.setZValue(-9)  # just above the map

    def boundingRect(self) -> QRectF:
        return self.area

    def updatePosition(self) -> None:
        """It is fixed to the screen, not to the map."""

    def paint(self, painter: QPainter, *_: object) -> None:
        if self.images:
            split = int(self.area.width() * self.share)
            painter.drawImage(self.area, self.images[1])
            painter.setClipRect(0, 0, split, int(self.area.height()))
            painter.drawImage(self.area, self.images[0])
            painter.fillRect(split - 2, 0, 2, int(self.area.height()), Qt.GlobalColor.white)


class Comparison(QObject):
    """Swipes or flickers between the dates on the main canvas."""

    def __init__(self, canvas: QgsMapCanvas, parent: QObject) -> None:
        super().__init__(parent)
        self.canvas, self.curtain = canvas, _Curtain(canvas)
        self._stacks: Sequence[list[QgsMapLayer]] = ()
        self._jobs: list[QgsMapRendererParallelJob] = []
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._flick)
        canvas.extentsChanged.connect(self._render)

    def show(self, stacks: Sequence[list[QgsMapLayer]] = (), flicker: bool = False) -> None:
        """`stacks` has the layers of before and of after; none ends the comparison."""
        self._stacks = stacks
        self._timer.stop()
        if stacks and flicker:
            self._timer.start(_FLICKER_MS)
        self._render()

    def set_share(self, share: float) -> None:
        self.curtain.share = share
        self.curtain.update()

    def _flick(self) -> None:
        self.set_share(float(self.curtain.share < 1))

    def _render(self) -> None:
        jobs, self._jobs = self._jobs, []
        for job in jobs:
            job.cancel()
        self.curtain.images = []
        self.curtain.update()
        for layers in self._stacks:
            settings = QgsMapSettings(self.canvas.mapSettings())
            settings.setLayers(layers)
            self._jobs.append(QgsMapRendererParallelJob(settings))
            self._jobs[-1].finished.connect(self._rendered)
        for job in self._jobs:
            job.start()

    def _rendered(self) -> None:
        if self._jobs and not any(job.isActive() for job in self._jobs):
            size = self.canvas.mapSettings().outputSize()
            self.curtain.prepareGeometryChange()
            self.curtain.area = QRectF(0, 0, size.width(), size.height())
            self.curtain.images = [job.renderedImage() for job in self._jobs]
            self.curtain.update()

    def remove(self) -> None:
        self.show()
        self.canvas.extentsChanged.disconnect(self._render)
        remove_item(self.canvas, self.curtain)
