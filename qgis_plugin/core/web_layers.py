"""Copies a layer that GDAL cannot open (XYZ, WMS, WMTS) through its provider into a GeoTIFF."""

from __future__ import annotations

import hashlib
import math
from html import escape
from pathlib import Path
from typing import Any, Callable

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsDistanceArea,
    QgsPointXY,
    QgsProject,
    QgsRasterBlockFeedback,
    QgsRasterFileWriter,
    QgsRasterPipe,
    QgsRectangle,
)
from qgis.PyQt.QtCore import Qt

from .common import Event, Stopped, UserError, tr

_TILE = 256
_MOST_TILES = 20_000


def _metres_per_unit(crs: Any, centre: Any) -> float:
    ruler = QgsDistanceArea()
    ruler.setSourceCrs(crs, QgsProject.instance().transformContext())
    ruler.setEllipsoid("EPSG:7030")
    step = 1e-5 if crs.isGeographic() else 1.0
    return float(ruler.measureLine(centre, QgsPointXY(centre.x(), centre.y() + step)) / step)


class WebCopy:
    """Made on the main thread; `write` may then run on any."""

    def __init__(self, layer: Any, extent: Any, resolution: float) -> None:
        """`extent` is in the layer's CRS."""
        self.name, self.crs = layer.name(), QgsCoordinateReferenceSystem(layer.crs())
        # Rounded, and snapped to the CRS's origin, so that nearby areas share one grid.
        self.pixel = float(f"{resolution / _metres_per_unit(self.crs, extent.center()):.2g}")
        size = _TILE * self.pixel
        if not extent.area() / size**2 <= _MOST_TILES:
            message = tr(
                "{0} is a web layer, and at most {1:,} tiles of one are downloaded. "
                "Choose a smaller area."
            )
            raise UserError(message.format(self.name, _MOST_TILES))
        west, south = (math.floor(edge / size) for edge in (extent.xMinimum(), extent.yMinimum()))
        east, north = (
            math.floor(edge / size) + 1 for edge in (extent.xMaximum(), extent.yMaximum())
        )
        self.extent = QgsRectangle(west * size, south * size, east * size, north * size)
        self.columns, self.rows = (east - west) * _TILE, (north - south) * _TILE
        identity = f"{layer.source()} {self.extent.toString()} {self.pixel}"
        self.key = hashlib.sha256(identity.encode()).hexdigest()[:8]
        self._context = QgsProject.instance().transformContext()
        self._pipe = QgsRasterPipe()
        self._pipe.set(layer.dataProvider().clone())

    def write_outline(self, path: Path) -> None:
        """An empty raster of the same place, for the engine to plan on before any download."""
        west, north = self.extent.xMinimum(), self.extent.yMaximum()
        corner = f"{west!r}, {self.pixel!r}, 0, {north!r}, 0, {-self.pixel!r}"
        bands = "".join(f'<VRTRasterBand dataType="Byte" band="{band}"/>' for band in (1, 2, 3))
        path.write_text(
            f'<VRTDataset rasterXSize="{self.columns}" rasterYSize="{self.rows}">'
            f"<SRS>{escape(self.crs.toWkt())}</SRS>"
            f"<GeoTransform>{corner}</GeoTransform>{bands}</VRTDataset>",
            "utf-8",
        )

    def write(
        self, path: Path, on_event: Callable[[Event], None], cancelled: Callable[[], bool]
    ) -> None:
        feedback = QgsRasterBlockFeedback()

        def advance(percent: float) -> None:
            on_event({"event": "progress", "stage": "download", "done": percent, "total": 100})
            if cancelled():
                feedback.cancel()

        feedback.progressChanged.connect(advance, Qt.ConnectionType.DirectConnection)
        partial = path.with_suffix(".partial.tif")
        writer = QgsRasterFileWriter(str(partial))
        options = getattr(writer, "setCreationOptions", None) or writer.setCreateOptions
        options(["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=IF_SAFER"])
        writer.setMaxTileWidth(4 * _TILE)
        writer.setMaxTileHeight(4 * _TILE)
        failed = int(
            writer.writeRaster(
                self._pipe, self.columns, self.rows, self.extent, self.crs, self._context, feedback
            )
        )
        del writer
        if cancelled() or failed:
            partial.unlink(missing_ok=True)
            message = tr("{0} could not be copied to {1}. Check the connection and the folder.")
            raise Stopped if cancelled() else UserError(message.format(self.name, path.parent))
        if feedback.errors():
            message = tr("Parts of {0} could not be downloaded, and are skipped as no data.")
            on_event({"event": "warning", "message": message.format(self.name)})
        partial.replace(path)
