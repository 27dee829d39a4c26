"""The model's attention as a heatmap over a picture, with its legend."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import QgsGeometry, QgsGradientColorRamp, QgsGradientStop, QgsRectangle
from qgis.gui import QgsMapCanvas, QgsMapCanvasItem
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor, QImage, QPainter, QPixmap
from qgis.PyQt.QtWidgets import QLabel, QSizePolicy, QWidget

from ...core.common import tr
from ...core.result_format import colours
from ..widgets import fill_column, row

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
        self.title, bar, line = QLabel(), QLabel(), self.fontMetrics().height()
        self.title.setTextFormat(Qt.TextFormat.PlainText)
        self.title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        swatch = QPixmap(8 * line, line * 2 // 3)
        swatch.fill(QColor(70, 80, 70))  # it stands for the imagery
        painter = QPainter(swatch)
        painter.drawImage(swatch.rect(), heat_of_cells([[n / 31 for n in range(32)]] * 32))
        painter.end()
        bar.setPixmap(swatch)
        ramp = row(QLabel(tr("little")), bar, QLabel(tr("most")), stretch=2)
        fill_column(self, self.title, ramp).setSpacing(0)
        self.setFixedHeight(2 * line)
