"""A service with a time dimension, read at the time that the Temporal Controller shows."""

from __future__ import annotations

from qgis import utils
from qgis.core import (
    QgsDateTimeRange,
    QgsMapRendererCustomPainterJob,
    QgsMapSettings,
    QgsRasterBlockFeedback,
    QgsRasterLayer,
    QgsRectangle,
)
from qgis.PyQt.QtCore import QSize, Qt
from qgis.PyQt.QtGui import QColor, QImage, QPainter


def shown_time(layer: QgsRasterLayer) -> QgsDateTimeRange | None:
    """None unless the map's time decides what the layer's service is asked for."""
    if utils.iface is None or not layer.temporalProperties().isActive():
        return None
    if not layer.dataProvider().temporalCapabilities().hasTemporalCapabilities():
        return None
    shown = utils.iface.mapCanvas().temporalRange()
    return None if shown.isInfinite() else shown


def time_text(time: QgsDateTimeRange | None) -> str:
    ends = (time.begin(), time.end()) if time else ()
    return "/".join(end.toString(Qt.DateFormat.ISODate) for end in ends)


class TimedLayer:
    """QGIS hands a time to a provider only while it draws a map, so this draws one."""

    def __init__(self, layer: QgsRasterLayer, time: QgsDateTimeRange) -> None:
        self._layer = layer.clone()
        self._layer.setScaleBasedVisibility(False)
        self._layer.renderer().setOpacity(1)
        self._layer.setBlendMode(QPainter.CompositionMode.CompositionMode_SourceOver)
        self._settings = QgsMapSettings()
        self._settings.setLayers([self._layer])
        self._settings.setDestinationCrs(layer.crs())
        self._settings.setBackgroundColor(QColor(0, 0, 0, 0))
        self._settings.setIsTemporal(True)
        self._settings.setTemporalRange(time)

    def draw(
        self, extent: QgsRectangle, width: int, height: int, feedback: QgsRasterBlockFeedback
    ) -> bytes:
        """Blue, green, red and alpha of each pixel."""
        self._settings.setOutputSize(QSize(width, height))
        self._settings.setExtent(extent)
        picture = QImage(width, height, QImage.Format.Format_ARGB32)
        picture.fill(0)
        painter = QPainter(picture)
        job = QgsMapRendererCustomPainterJob(self._settings, painter)
        feedback.canceled.connect(job.cancelWithoutBlocking)
        job.renderSynchronously()
        painter.end()
        return bytes(picture.constBits().asstring(picture.sizeInBytes()))
