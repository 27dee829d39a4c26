"""The imagery on a card and on the overview map. Outlines stay vectors, for each format to draw."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
import shapely
from rasterio.errors import RasterioError
from rasterio.windows import Window

from changecap.errors import RasterError
from changecap.imagery.bands import Pixels
from changecap.imagery.grid import TILE, Grid
from changecap.imagery.projection import WGS84, project
from changecap.imagery.rasters import open_raster
from changecap.imagery.reader import Area, SourceReader, UnreadableWindow
from changecap.imagery.source import Source
from changecap.reports.content import Report
from changecap.reports.sites import Site
from changecap.results.schema import heatmap_path

# Okabe and Ito's colours, which colour-blind readers can tell apart.
KIND_COLOURS = {"appeared": "#56b4e9", "removed": "#d55e00", "altered": "#f0e442"}
SITE_COLOUR = "#e69f00"
_BLANK = 226
_MAP_WIDTH = 1000
Ring = list[list[float]]


@dataclass(frozen=True)
class Frame:
    """A picture's place on the map."""

    west: float
    north: float
    step: float
    width: int
    height: int

    def place(self, shape: Any) -> list[float]:
        return [
            (shape.centroid.x - self.west) / self.step,
            (self.north - shape.centroid.y) / self.step,
        ]

    def rings(self, shape: Any) -> list[Ring]:
        rings = shapely.get_rings(shapely.get_parts(shape.simplify(0.4 * self.step)))
        corner, scale = (self.west, self.north), (self.step, -self.step)
        return [
            ((shapely.get_coordinates(ring) - corner) / scale).round(1).tolist() for ring in rings
        ]

    def scale_bar(self, grid: Grid) -> tuple[float, str]:
        """A round length near a fifth of the width: in the picture's pixels, and in words."""
        metres_a_pixel = self.step * grid.pixel_m / grid.pixel
        wanted = self.width * metres_a_pixel / 4
        metres = max(
            m for m in np.array([1, 2, 5]) * 10.0 ** math.floor(math.log10(wanted)) if m <= wanted
        )
        return (
            metres / metres_a_pixel,
            f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m",
        )


@dataclass(frozen=True)
class Card:
    site: Site
    frame: Frame
    before: bytes | None  # JPEG
    after: bytes | None
    heat: bytes | None  # PNG with transparency, to lie over `after`

    def outlines(self) -> list[tuple[str, list[Ring]]]:
        return [(row["kind"], self.frame.rings(row["shape"])) for row in self.site.footprints]


@dataclass(frozen=True)
class Overview:
    frame: Frame
    picture: bytes
    north_degrees: float | None  # clockwise from up


def _jpeg(pixels: Pixels, quality: int) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", pixels[..., ::-1], options)[1].tobytes()


def _frame_around(bounds: Sequence[float], width: int, height: int, margin: float) -> Frame:
    west, south, east, north = bounds
    step = margin * max((east - west) / width, (north - south) / height)
    return Frame(
        (west + east - width * step) / 2, (south + north + height * step) / 2, step, width, height
    )


class Painter(ExitStack):
    """Where the imagery or the heatmap is gone, cards go without and the report says so."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report, self.grid = report, report.result.grid
        self._heatmap, self._heat_lock = None, threading.Lock()
        self._readers: list[SourceReader] = []
        given = [
            str(path) if path else None for path in (report.options.before, report.options.after)
        ]
        try:
            self._readers = [self._reader(source) for source in report.result.open_sources(*given)]
        except RasterError as error:
            if any(given):
                raise
            report.notices.append(f"This report has no pictures. {error}")
        try:
            self._heatmap = self.enter_context(open_raster(str(heatmap_path(report.result.path))))
        except RasterError:
            report.notices.append(
                "The heatmap is no longer beside the result, so the cards lack it."
            )

    def _reader(self, source: Source) -> SourceReader:
        reader = SourceReader(source, self.grid)
        self.callback(reader.close)
        return reader

    def _imagery(self, date: int, frame: Frame, shift: Sequence[float] = (0, 0)) -> Pixels | None:
        if not self._readers:
            return None
        west, north = (
            frame.west + shift[0] * self.grid.pixel,
            frame.north - shift[1] * self.grid.pixel,
        )
        view = self._readers[date].through(
            replace(self.grid, left=west, top=north, pixel=frame.step)
        )
        try:
            patch = view.read(Area(0, 0, frame.width, frame.height))
        except UnreadableWindow:
            return None
        return np.where(patch.valid[..., None], patch.pixels, np.uint8(_BLANK))

    def _heat(self, frame: Frame) -> bytes | None:
        if self._heatmap is None:
            return None
        transform, side = self._heatmap.transform, min(128, frame.width // 3)
        left, top = (
            (frame.west - transform.c) / transform.a,
            (frame.north - transform.f) / transform.e,
        )
        span = frame.width * frame.step / transform.a
        start = np.maximum(0, np.floor([left, top])).astype(int)
        end = np.minimum(self._heatmap.shape[::-1], np.ceil([left + span, top + span])).astype(int)
        try:
            with self._heat_lock:
                heat = self._heatmap.read(
                    1, window=Window(*start, *np.maximum(1, end - start))
                ).clip(0, 1)
        except RasterioError:
            return None
        zoom = span / side
        matrix = np.array(
            [
                [zoom, 0, left - start[0] + zoom / 2 - 0.5],
                [0, zoom, top - start[1] + zoom / 2 - 0.5],
            ]
        )
        heat = cv2.warpAffine(
            heat, matrix, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        levels = ((8 * heat).round() * 31).astype(np.uint8)  # few colours keep the file small
        overlay = np.dstack([cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), 110 + levels // 3])
        return cv2.imencode(".png", overlay, [cv2.IMWRITE_PNG_COMPRESSION, 6])[1].tobytes()

    def cards(self) -> Iterator[Card]:
        sites = self.report.cards
        most, quality = (512, 82) if len(sites) <= 120 else (256, 68)

        def card(site: Site) -> Card:
            bounds = shapely.total_bounds([site.shape, *(row["shape"] for row in site.footprints)])
            span = max(bounds[2:] - bounds[:2]) / self.grid.pixel
            side = int(np.clip(1.5 * span, TILE, most))
            frame = _frame_around(bounds.tolist(), side, side, max(1.04, 96 / span))
            shift = [site.ranked[0][name] or 0 for name in ("shift_x_px", "shift_y_px")]
            dates = self._imagery(0, frame, shift), self._imagery(1, frame)
            before, after = (None if date is None else _jpeg(date, quality) for date in dates)
            return Card(site, frame, before, after, self._heat(frame))

        with ThreadPoolExecutor(2) as pool:
            yield from pool.map(card, sites)

    def overview(self) -> Overview:
        grid, tiles = self.grid, self.report.result.query("SELECT tile_id, status FROM tiles")
        ids = np.array([tile["tile_id"] for tile in tiles] or [1])
        west, south, east, north = grid.bounds(ids)
        bounds = (west.min(), south.min(), east.max(), north.max())
        shape = np.clip((bounds[3] - bounds[1]) / (bounds[2] - bounds[0]), 0.4, 0.72)
        frame = _frame_around(bounds, _MAP_WIDTH, int(_MAP_WIDTH * shape), 1.04)
        picture = self._imagery(1, frame)
        if picture is None:
            picture = np.full((frame.height, frame.width, 3), 190, np.uint8)
        # Ground that was not examined fades out.
        columns = (frame.west + np.arange(frame.width) * frame.step - grid.left) // grid.tile_size
        rows = (
            grid.top - frame.north + np.arange(frame.height)[:, None] * frame.step
        ) // grid.tile_size
        seen = [tile["tile_id"] for tile in tiles if tile["status"] != "skipped"]
        examined = (
            np.isin(grid.tile_id(rows, columns), seen) & (columns >= 0) & (columns < grid.columns)
        )
        picture = np.where(examined[..., None], picture, picture // 4 + 185)
        return Overview(frame, _jpeg(picture, 80), self._north(*bounds[:2]))

    def _north(self, x: float, y: float) -> float | None:
        if not self.grid.crs:
            return None
        lon, lat = project(x, y, self.grid.crs, WGS84)
        east, north = project(lon, min(90, lat + 1e-4), WGS84, self.grid.crs)
        return math.degrees(math.atan2(east - x, north - y))
