"""Reads a raster layer through QGIS, a piece at a time, on a grid that suits the model."""

from __future__ import annotations

import math
from dataclasses import dataclass

from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsDistanceArea,
    QgsNetworkAccessManager,
    QgsPointXY,
    QgsProject,
    QgsRasterBlock,
    QgsRasterBlockFeedback,
    QgsRasterDataProvider,
    QgsRasterLayer,
    QgsRasterPipe,
    QgsRectangle,
)
from qgis.PyQt.QtXml import QDomDocument

from ..common import UserError, tr
from ..files import short_hash
from .areas import crs_text
from .times import TimedLayer, shown_time
from .web_replies import Replies

_SNAP_PIXELS = 256
_PIECE_PIXELS = 1024
_BLANK_RUN = 16  # pixels; ground has no such run of one value
_MOST_WEB_TILES = 20_000
_LOCAL_PROVIDERS = ("gdal", "postgresraster", "virtualraster")
_PICTURE_TYPES = (Qgis.DataType.ARGB32, Qgis.DataType.ARGB32_Premultiplied)

Window = tuple[int, int, int, int]  # column, row, width, height


def metres_per_unit(crs: QgsCoordinateReferenceSystem, centre: QgsPointXY) -> float:
    if not crs.isValid():
        return 1.0
    ruler = QgsDistanceArea()
    ruler.setSourceCrs(crs, QgsProject.instance().transformContext())
    ruler.setEllipsoid("EPSG:7030")
    step = 1e-5 if crs.isGeographic() else 1.0
    metres = float(ruler.measureLine(centre, QgsPointXY(centre.x(), centre.y() + step)) / step)
    return metres if 0 < metres < math.inf else 1.0  # a local CRS has no place on the globe


@dataclass(frozen=True)
class CopyGrid:
    west: float
    north: float
    pixel_width: float
    pixel_height: float
    columns: int
    rows: int

    @classmethod
    def covering(cls, layer: QgsRasterLayer, extent: QgsRectangle, resolution: float) -> CopyGrid:
        """Snapped, so that nearby areas share one grid. A layer's own pixels are never split."""
        pixel = resolution / metres_per_unit(layer.crs(), extent.center())
        provider, whole = layer.dataProvider(), layer.extent()
        if provider.xSize() > 0:
            width, height = whole.width() / provider.xSize(), whole.height() / provider.ySize()
            factor = max(1, math.floor(1.05 * pixel / max(width, height)))
            width, height = width * factor, height * factor
            x, y = whole.xMinimum(), whole.yMaximum()
            most_columns, most_rows = provider.xSize() // factor, provider.ySize() // factor
        else:
            width = height = float(f"{pixel:.2g}")
            x = y = 0.0
            most_columns = most_rows = 2**62

        def span(low: float, high: float, size: float, most: int) -> tuple[int, int]:
            first = math.floor(low / size / _SNAP_PIXELS + 1e-9) * _SNAP_PIXELS
            last = math.ceil(high / size / _SNAP_PIXELS - 1e-9) * _SNAP_PIXELS
            return first, max(1, min(last, most) - first)

        column, columns = span(extent.xMinimum() - x, extent.xMaximum() - x, width, most_columns)
        row, rows = span(y - extent.yMaximum(), y - extent.yMinimum(), height, most_rows)
        return cls(x + column * width, y - row * height, width, height, columns, rows)

    def extent_of(self, window: Window) -> QgsRectangle:
        column, row, width, height = window
        west, north = self.west + column * self.pixel_width, self.north - row * self.pixel_height
        return QgsRectangle(
            west, north - height * self.pixel_height, west + width * self.pixel_width, north
        )

    def windows(self, extent: QgsRectangle) -> list[Window]:
        """The pieces of `extent`, from the middle outward: a service may not reach the rim."""
        left = max(0, round((extent.xMinimum() - self.west) / self.pixel_width))
        right = min(self.columns, round((extent.xMaximum() - self.west) / self.pixel_width))
        top = max(0, round((self.north - extent.yMaximum()) / self.pixel_height))
        bottom = min(self.rows, round((self.north - extent.yMinimum()) / self.pixel_height))

        def cuts(first: int, last: int) -> list[tuple[int, int]]:
            inner = range((first // _PIECE_PIXELS + 1) * _PIECE_PIXELS, last, _PIECE_PIXELS)
            edges = [first, *inner, max(last, first + 1)]
            return [(start, end - start) for start, end in zip(edges, edges[1:])]

        windows = [(x, y, w, h) for y, h in cuts(top, bottom) for x, w in cuts(left, right)]
        centre = extent.center()
        return sorted(windows, key=lambda window: self.extent_of(window).center().distance(centre))


@dataclass(frozen=True)
class Piece:
    pixels: bytes  # one band after another
    missing: int = 0  # how many pixels did not arrive
    causes: frozenset[str] = frozenset()  # empty where the service just has nothing there
    wait_seconds: float = 0.0


class LayerReader:
    """Made on the main thread; `read` may then run on any.

    It gives the layer's stored values, or with `as_drawn` its red, green, blue and alpha.
    """

    def __init__(
        self, layer: QgsRasterLayer, extent: QgsRectangle, resolution: float, as_drawn: bool
    ) -> None:
        """`extent` is in the layer's CRS, and `resolution` in metres."""
        provider = layer.dataProvider().clone()
        self.name, self.extent = layer.name(), QgsRectangle(extent)
        self.is_web = layer.providerType() not in _LOCAL_PROVIDERS
        time = shown_time(layer)
        self._timed = TimedLayer(layer, time) if time else None
        self.as_drawn = as_drawn or bool(time) or provider.dataType(1) in _PICTURE_TYPES
        self.grid = CopyGrid.covering(layer, extent, resolution)
        if self.is_web and self.grid.columns * self.grid.rows > _MOST_WEB_TILES * _SNAP_PIXELS**2:
            message = tr(
                "{0} is a web layer, and at most {1:,} tiles of one are downloaded. "
                "Choose a smaller area."
            )
            raise UserError(message.format(self.name, _MOST_WEB_TILES))
        self.wkt = crs_text(layer.crs())
        self._main_manager = QgsNetworkAccessManager.instance()
        self._pipe = QgsRasterPipe()
        self._pipe.set(provider)
        # QGIS would otherwise just drop pixels. A service picks its own level, and cannot average.
        if not self.is_web and provider.enableProviderResampling(True):
            provider.setZoomedOutResamplingMethod(QgsRasterDataProvider.ResamplingMethod.Average)
            provider.setMaxOversampling(2)
        style = QDomDocument()
        if self.as_drawn:
            renderer = layer.renderer().clone()
            renderer.setOpacity(1)
            renderer.writeXml(style, style.appendChild(style.createElement("style")).toElement())
            self._pipe.set(renderer)
            self.data_type, self.no_data = gdal.GDT_Byte, None
            self.colours = [gdal.GCI_RedBand, gdal.GCI_GreenBand, gdal.GCI_BlueBand]
            self.colours.append(gdal.GCI_AlphaBand)
        else:
            bands = range(1, provider.bandCount() + 1)
            self.data_type = int(provider.dataType(1))  # QGIS numbers these as GDAL does
            self.colours = [int(provider.colorInterpretation(band)) for band in bands]
            has_no_data = provider.sourceHasNoDataValue(1) and provider.useSourceNoDataValue(1)
            self.no_data = provider.sourceNoDataValue(1) if has_no_data else None
        # QGIS works a web layer's style out anew in each session, and it alters no pixel there.
        looks = "" if self.is_web else style.toString()
        identity = (self.grid, self.extent.toString(), self.wkt, looks)
        self.key = short_hash(repr(identity))

    def _pixels(self, window: Window, feedback: QgsRasterBlockFeedback) -> bytes:
        """Empty where QGIS reports a failure."""
        _, _, width, height = window
        extent = self.grid.extent_of(window)
        if self._timed:
            return self._timed.draw(extent, width, height, feedback)
        blocks = [
            self._pipe.last().block(band, extent, width, height, feedback)
            for band in range(1, 2 if self.as_drawn else len(self.colours) + 1)
        ]
        failed = not all(block.isValid() and not block.isEmpty() for block in blocks)
        if failed or (feedback.errors() and not self.is_web):
            return b""
        return b"".join(bytes(block.data()) for block in blocks)

    def _blank_pixels(self, pixels: bytes) -> int:
        """In the band that has most. Raw bands have no alpha, so a failed tile is only blank."""
        blank = QgsRasterBlock(self._pipe.provider().dataType(1), _BLANK_RUN, 1)
        for column in range(_BLANK_RUN):
            blank.setValue(0, column, self.no_data or 0)
        size = len(pixels) // len(self.colours)
        starts = range(0, len(pixels), size)
        return _BLANK_RUN * max(pixels.count(bytes(blank.data()), at, at + size) for at in starts)

    def read(self, window: Window, feedback: QgsRasterBlockFeedback) -> Piece:
        with Replies(self._main_manager) as replies:
            pixels = self._pixels(window, feedback)
        causes = frozenset(replies.failures.values())
        if not pixels:
            missing = window[2] * window[3]
            causes = causes or frozenset([tr("QGIS could not read it")])
        elif self.as_drawn:
            alpha = pixels[3::4]
            missing = alpha.count(0) if self.is_web else 0
            pixels = pixels[2::4] + pixels[1::4] + pixels[0::4] + alpha  # Qt keeps blue first
        else:
            missing = self._blank_pixels(pixels) if causes and self.is_web else 0
        if missing:
            replies.forget()
        return Piece(pixels, missing, causes if missing else frozenset(), replies.wait_seconds)
