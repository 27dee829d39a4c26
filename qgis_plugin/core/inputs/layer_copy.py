"""Copies a layer that the engine cannot open into a GeoTIFF, and mends the holes of an old copy."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from osgeo import gdal
from qgis.core import QgsRasterBlockFeedback
from qgis.PyQt.QtCore import QTimer

from ..common import Stopped, UserError, tr
from ..engine.protocol import IsCancelled, Listener, Stage, progress
from .layer_reader import LayerReader, Piece, Window

RETRY_SECONDS = (2.0, 8.0)
_MOST_REFUSALS = 12  # pieces in a row, after which a service is left in peace
_WARNING_TAG = "CHANGECAP_WARNING"
_GEOTIFF = ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=IF_SAFER", "SPARSE_OK=YES"]


def _create(reader: LayerReader, path: Path, driver: str, options: list[str]) -> None:
    grid = reader.grid
    raster = gdal.GetDriverByName(driver).Create(
        str(path), grid.columns, grid.rows, len(reader.colours), reader.data_type, options
    )
    if raster is None:
        raise OSError(gdal.GetLastErrorMsg())
    raster.SetGeoTransform((grid.west, grid.pixel_width, 0, grid.north, 0, -grid.pixel_height))
    raster.SetProjection(reader.wkt)
    for number, colour in enumerate(reader.colours, 1):
        raster.GetRasterBand(number).SetColorInterpretation(colour)
        if reader.no_data is not None:
            raster.GetRasterBand(number).SetNoDataValue(reader.no_data)


@contextmanager
def _writing(reader: LayerReader, path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:  # GDAL raises the latter, where QGIS lets it raise
        message = tr(
            "{0} could not be copied to {1} ({2}). Free some space, or choose another folder."
        )
        raise UserError(message.format(reader.name, path.parent, error)) from error


def write_outline(reader: LayerReader, path: Path) -> Path:
    """An empty raster of the same place, for the engine to plan on before anything is copied."""
    outline = path.with_suffix(".vrt")
    with _writing(reader, outline):
        _create(reader, outline, "VRT", [])
    return outline


class LayerCopy:
    """A list of the pieces that are still missing lies beside the copy until there are none."""

    def __init__(
        self, reader: LayerReader, path: Path, on_event: Listener, cancelled: IsCancelled
    ) -> None:
        self.reader, self.path, self.on_event, self.cancelled = reader, path, on_event, cancelled
        self._windows = reader.grid.windows(reader.extent)
        self._list = path.with_suffix(".missing.json")
        self._missing: dict[Window, int] = {}  # in pixels
        self._causes: dict[Window, frozenset[str]] = {}
        self._received = self._resuming = False

    @property
    def has_holes(self) -> bool:
        return self._list.exists()

    def update(self, resuming: bool) -> str:
        """Returns a warning, or "". Unless a run is `resuming`, an old copy is read again."""
        self._resuming = resuming
        with _writing(self.reader, self.path):
            wanted = self._begin()
            try:
                self._fetch(wanted)
                for seconds in RETRY_SECONDS:
                    if failed := [window for window in wanted if self._causes.get(window)]:
                        self._wait(seconds)
                        wanted = [w for w in wanted if w in failed or w not in self._causes]
                        self._fetch(wanted)
            finally:
                self._save_list()
            warning = self._warning()
            self._tag(warning)
        return warning

    def _begin(self) -> list[Window]:
        if not self._is_readable():
            self._missing = {window: window[2] * window[3] for window in self._windows}
            self._save_list()
            self.path.unlink(missing_ok=True)
            _create(self.reader, self.path, "GTiff", _GEOTIFF)
        elif self.has_holes:
            listed = json.loads(self._list.read_text("utf-8"))
            self._missing = {(x, y, w, h): count for x, y, w, h, count in listed}
        self._received = self._missing_share() < 1
        return [w for w in self._windows if w in self._missing or not self._resuming]

    def _is_readable(self) -> bool:
        """False too for a copy that a crash cut short."""
        try:
            return self.path.exists() and self._opened(gdal.GA_ReadOnly).RasterCount > 0
        except (OSError, RuntimeError):
            return False

    def _save_list(self) -> None:
        if self._missing:
            draft = self._list.with_suffix(".partial")
            draft.write_text(json.dumps([[*w, n] for w, n in self._missing.items()]), "utf-8")
            draft.replace(self._list)
        else:
            self._list.unlink(missing_ok=True)

    def _fetch(self, windows: list[Window]) -> None:
        refusals = 0
        for index, window in enumerate(windows):
            self.on_event(progress(Stage.DOWNLOAD, index, len(windows)))
            piece = self._read(window)
            self._causes[window] = piece.causes
            self._keep(window, piece)
            refused = piece.causes and piece.missing == window[2] * window[3]
            # Some services answer 403 wherever they have no imagery.
            off_coverage = self._received and piece.causes == {"HTTP 403"}
            refusals = refusals + 1 if refused and not off_coverage else 0
            self._wait(piece.wait_seconds)
            if refusals == _MOST_REFUSALS:
                return

    def _read(self, window: Window) -> Piece:
        feedback, watch = QgsRasterBlockFeedback(), QTimer()
        watch.timeout.connect(lambda: feedback.cancel() if self.cancelled() else None)
        watch.start(200)  # fires while the provider waits for a slow service
        piece = self.reader.read(window, feedback)
        watch.stop()
        if self.cancelled():
            raise Stopped
        return piece

    def _keep(self, window: Window, piece: Piece) -> None:
        """The file is touched only if it gains something, since the engine would start afresh."""
        holes = self._missing.get(window, 0)
        if piece.missing == window[2] * window[3] or piece.missing > holes:
            return
        if self._resuming and piece.missing == holes:
            return  # its seams may differ, with the order in which QGIS got the tiles
        if self._opened(gdal.GA_ReadOnly).ReadRaster(*window) != piece.pixels:
            raster = self._opened(gdal.GA_Update)
            if raster.WriteRaster(*window, piece.pixels) or raster.FlushCache():
                raise OSError(gdal.GetLastErrorMsg())
        self._received = True
        self._missing[window] = piece.missing
        if not piece.missing:
            del self._missing[window]

    def _tag(self, warning: str) -> None:
        """The engine passes this tag on to the result, and so to its reports."""
        if (self._opened(gdal.GA_ReadOnly).GetMetadataItem(_WARNING_TAG) or "") != warning:
            self._opened(gdal.GA_Update).SetMetadataItem(_WARNING_TAG, warning or None)

    def _opened(self, access: int) -> gdal.Dataset:
        raster = gdal.Open(str(self.path), access)
        if raster is None:
            raise OSError(gdal.GetLastErrorMsg())
        return raster

    def _wait(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            if self.cancelled():
                raise Stopped
            time.sleep(0.05)

    def _missing_share(self) -> float:
        return sum(self._missing.values()) / sum(w * h for _, _, w, h in self._windows)

    def _warning(self) -> str:
        share, name = self._missing_share(), self.reader.name
        causes = sorted(
            {cause for window in self._missing for cause in self._causes.get(window, ())}
        )
        cause = ", ".join(causes) or tr("the service has no imagery there")
        if share == 1:
            self.path.unlink()
            self._list.unlink()
            message = tr(
                "Nothing of {0} arrived ({1}). Check that QGIS draws it at this place, and "
                "that its login still works."
            )
            raise UserError(message.format(name, cause))
        if not share:
            return ""
        message = tr(
            "{0} of {1} is missing ({2}), and no change can be found there. Running again "
            "asks for it once more."
        )
        return message.format(f"{share:.0%}" if share >= 0.01 else tr("Under 1%"), name, cause)
