"""The model's attention as a heatmap over a picture, with its legend."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import QgsGeometry, QgsGradientColorRamp, QgsGradientStop, QgsRectangle
from qgis.gui import QgsMapCanvas, QgsMapCanvasItem
from qgis.PyQt.QtCore import QRect, Qt
from qgis.PyQt.QtGui import QColor, QImage, QPainter, QPaintEvent
from qgis.PyQt.QtWidgets import QWidget

from ...core.common import tr
from ...core.result_format import colours

_SIDE = 256
_OPACITY = 165


def _ramp() -> QgsGradientColorRamp:
    """Clear where the model did not look, so that the picture keeps its own colours there."""
    stops = []
    for level, name in colours.ATTENTION.items():
        colour = QColor(name)
        colour.setAlpha(_OPACITY)
        stops.append(QgsGradientStop(level, colour))
    clear = QColor(stops[0].color)
    clear.setAlpha(0)
    stops.insert(0, QgsGradientStop(0.08, clear))
    most = QColor(stops[-1].color)
    most.setAlpha(215)
    return QgsGradientColorRamp(clear, most, False, stops)


def _grey(level: float) -> QColor:
    return QColor.fromRgbF(level, level, level)


def _coloured(levels: QImage) -> QImage:
    """Smoothed before it is coloured, so that every colour is one of the legend's."""
    smooth = levels.scaled(_SIDE, _SIDE, transformMode=Qt.TransformationMode.SmoothTransformation)
    image, ramp = smooth.convertToFormat(QImage.Format.Format_Grayscale8), _ramp()
    image.reinterpretAsFormat(QImage.Format.Format_Indexed8)
    image.setColorTable([ramp.color(level / 255).rgba() for level in range(256)])
    return image


def heat_of_cells(values: Sequence[Sequence[float]]) -> QImage:
    """`values` are a square of rows, from 0 to 1."""
    levels = QImage(len(values), len(values), QImage.Format.Format_RGB32)
    for y, line in enumerate(values):
        for x, value in enumerate(line):
            levels.setPixelColor(x, y, _grey(value))
    return _coloured(levels)


def heat_of_bands(bands: Sequence[tuple[float, QgsGeometry]], tile: QgsRectangle) -> QImage:
    """From the attention that a result stores: each band's level and outline."""
    levels = QImage(_SIDE, _SIDE, QImage.Format.Format_RGB32)
    levels.fill(_grey(0))
    painter = QPainter(levels)
    painter.scale(_SIDE / tile.width(), -_SIDE / tile.height())
    painter.translate(-tile.xMinimum(), -tile.yMaximum())
    for level, outline in sorted(bands, key=lambda band: band[0]):
        for part in outline.asGeometryCollection():
            painter.fillPath(part.constGet().asQPainterPath(), _grey(level))
    painter.end()
    return _coloured(levels)


class Heat(QgsMapCanvasItem):
    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.image: QImage | None = None

    def show_image(self, image: QImage | None, tile: QgsRectangle) -> None:
        self.image = image
        self.setRect(tile)
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        if self.image is not None:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(self.boundingRect().adjusted(1, 1, -1, -1), self.image)


class Legend(QWidget):
    """Whose attention is shown, over the ramp from little to most."""

    def __init__(self) -> None:
        super().__init__()
        self.title = ""
        self.setFixedHeight(2 * self.fontMetrics().height())

    def set_title(self, title: str) -> None:
        self.title = title
        self.setAccessibleName(title)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, metrics, ramp = QPainter(self), self.fontMetrics(), _ramp()
        line, little, most = metrics.lineSpacing(), tr("little"), tr("most")
        title = metrics.elidedText(self.title, Qt.TextElideMode.ElideRight, self.width())
        painter.drawText(QRect(0, 0, self.width(), line), Qt.AlignmentFlag.AlignLeft, title)
        scale = QRect(0, line, min(self.width(), 20 * line), line)
        painter.drawText(scale, Qt.AlignmentFlag.AlignLeft, little)
        painter.drawText(scale, Qt.AlignmentFlag.AlignRight, most)
        left, right = (metrics.horizontalAdvance(f"{text}  ") for text in (little, most))
        bar = scale.adjusted(left, 3, -right, -3)
        painter.fillRect(bar, QColor(70, 80, 70))  # it stands for the imagery
        for x in range(bar.width()):
            painter.fillRect(
                bar.left() + x, bar.top(), 1, bar.height(), ramp.color(x / bar.width())
            )
