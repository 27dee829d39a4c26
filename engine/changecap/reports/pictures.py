"""The imagery on a card and on the overview map. Outlines stay vectors, for each format to draw."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely
from rasterio.errors import RasterioError
from rasterio.windows import Window

from changecap.arrays import Image
from changecap.errors import RasterError
from changecap.imagery.grid import TILE
from changecap.imagery.projection import WGS84, project
from changecap.imagery.rasters import open_raster
from changecap.imagery.reader import Area, SourceReader, UnreadableWindow
from changecap.reports import changes, overview
from changecap.reports.content import Report
from changecap.reports.frames import COLOURS, Frame, Ring
from changecap.reports.sites import Site
from changecap.reports.wording import KIND_WORDS
from changecap.resultfile.schema import heatmap_path

_BLANK = 226
_MAP_WIDTH = 1000
_NARROWEST_PX, _WIDEST_PARCEL_PX = 96, 300  # of the grid, that a card shows
_MOST_NUMBERS, _MOST_DOTS = 30, 5000
OPEN_COLOUR, PERMITTED_COLOUR = "#b3123f", "#5d6b79"
Outlines = list[tuple[str, list[Ring]]]  # each with its key in COLOURS


@dataclass(frozen=True)
class Picture:
    label: str
    jpeg: bytes
    outlines: Outlines


@dataclass(frozen=True)
class Card:
    site: Site
    frame: Frame
    pictures: list[Picture]  # one for each date that can still be read
    heat: bytes | None  # PNG with transparency, to lie over the last picture


@dataclass(frozen=True)
class Marker:
    x: float
    y: float
    colour: str
    card: int | None
    number: int | None  # None for a plain dot


@dataclass(frozen=True)
class Overview:
    frame: Frame
    picture: bytes
    outlines: Outlines
    markers: list[Marker]  # in the order to draw them
    north_degrees: float | None  # clockwise from up


def _jpeg(pixels: Image, quality: int) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return bytes(cv2.imencode(".jpg", pixels[..., ::-1], options)[1].tobytes())


def legend(report: Report) -> tuple[dict[str, str], dict[str, str]]:
    """The colours of the outlines and of the markers that occur, by their words."""
    kinds = {change.kind for change in report.changes}
    words = KIND_WORDS | {changes.GROUND: "ground changed"}
    lines = {word: COLOURS[kind] for kind, word in words.items() if kind in kinds}
    if report.options.register:
        lines["in the register"] = COLOURS["recorded"]
    if not report.permits:
        return lines, {}
    permitted = {} if report.options.hide_known else {"permitted": PERMITTED_COLOUR}
    return lines, {"no permit": OPEN_COLOUR} | permitted


def colour_of(site: Site) -> str:
    return PERMITTED_COLOUR if site.known == "yes" else OPEN_COLOUR


class Painter(ExitStack):
    """Where the imagery or the heatmap is gone, cards go without and the report says so."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report, self.grid = report, report.result.grid
        self._heatmap, self._heat_lock = None, threading.Lock()
        self._readers = [self._reader(date) for date in range(len(report.dates))]
        if report.is_series:  # its dates fill the card, and its heatmap is of no one pair
            return
        try:
            self._heatmap = self.enter_context(open_raster(str(heatmap_path(report.result.path))))
        except RasterError:
            report.cautions.append(
                "The heatmap is no longer beside the result, so the cards lack it."
            )

    def _reader(self, date: int) -> SourceReader | None:
        if (source := self.report.open_source(date)) is None:
            return None
        reader = SourceReader(source, self.grid)
        self.callback(reader.close)
        return reader

    def _imagery(self, date: int, frame: Frame, shift: Sequence[float] = (0, 0)) -> Image | None:
        if (reader := self._readers[date]) is None:
            return None
        west = frame.west + shift[0] * self.grid.pixel
        north = frame.north - shift[1] * self.grid.pixel
        view = reader.through(replace(self.grid, left=west, top=north, pixel=frame.step))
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

    def _frame(self, site: Site, most: int) -> Frame:
        """Around the changes, and around their parcel too unless that would shrink them."""
        shapes = [change.shape for change in site.leading]
        if site.zone and site.is_parcel:
            west, south, east, north = site.zone.shape.bounds
            if max(east - west, north - south) < _WIDEST_PARCEL_PX * self.grid.pixel:
                shapes.append(site.zone.shape)
        bounds = shapely.total_bounds(shapes)
        span = max(bounds[2:] - bounds[:2]) / self.grid.pixel
        side = int(np.clip(1.5 * span, min(TILE, most), most))
        return Frame.around(bounds.tolist(), side, side, max(1.15, _NARROWEST_PX / span))

    def card(self, site: Site, most_pixels: int = 192, quality: int = 80) -> Card:
        frame, labels = self._frame(site, most_pixels), self.report.date_labels
        borders = [("boundary", frame.lines(zone.shape)) for zone in site.zones]
        recorded = [("recorded", frame.lines(c.recorded)) for c in site.buildings if c.recorded]
        found = [(c.kind, frame.lines(c.shape)) for c in site.changes if c.kind != changes.TILE]
        # The tile's shift is that of the earlier date of the pair that showed the change.
        tile = site.tiles[0] if site.tiles else {}
        shift = [tile.get(name) or 0 for name in ("shift_x_px", "shift_y_px")]
        shifted = self.report.result.pair_of(tile)[0] if tile else 0
        pictures = []
        for date, label in enumerate(labels):
            pixels = self._imagery(date, frame, shift if date == shifted else (0, 0))
            if pixels is not None:
                # The first date stays bare, so that the reader can judge it.
                outlines = borders + (recorded + found if date else [])
                pictures.append(Picture(label, _jpeg(pixels, quality), outlines))
        return Card(site, frame, pictures, self._heat(frame) if pictures else None)

    def cards(self) -> Iterator[Card]:
        sites = self.report.cards
        most, quality = (512, 82) if len(sites) <= 120 else (256, 68)
        with ThreadPoolExecutor(2) as pool:
            yield from pool.map(lambda site: self.card(site, most, quality), sites)

    def _markers(self, frame: Frame) -> list[Marker]:
        """Where numbers would hide the map, only the largest finds have theirs."""
        report = self.report
        few = len(report.sites) <= _MOST_NUMBERS
        finds = [overview.listed_as(report, site) for site in overview.largest_finds(report)]
        markers = []
        for site in dict.fromkeys(finds + report.sites[: max(_MOST_DOTS, len(report.cards))]):
            number = site.number if few or site in finds else None
            card = overview.card_of(report, site)
            markers.append(Marker(*frame.pixel(*site.place), colour_of(site), card, number))
        markers.reverse()  # the first lie on top
        return sorted(markers, key=lambda marker: bool(marker.number))

    def overview(self, tallest: float = 0.62) -> Overview:
        grid, tiles = self.grid, self.report.result.query("SELECT tile_id, status FROM tiles")
        ids = np.array([tile["tile_id"] for tile in tiles] or [1])
        west, south, east, north = grid.bounds(ids)
        bounds = (west.min(), south.min(), east.max(), north.max())
        shape = np.clip((bounds[3] - bounds[1]) / (bounds[2] - bounds[0]), 0.35, max(0.35, tallest))
        frame = Frame.around(bounds, _MAP_WIDTH, int(_MAP_WIDTH * shape), 1.02)
        picture = self._imagery(-1, frame)
        if picture is None:
            picture = np.full((frame.height, frame.width, 3), 190, np.uint8)
        # Ground that was not examined fades out.
        columns = (frame.west + np.arange(frame.width) * frame.step - grid.left) // grid.tile_size
        rows = (
            grid.top - frame.north + np.arange(frame.height)[:, None] * frame.step
        ) // grid.tile_size
        seen = [tile["tile_id"] for tile in tiles if tile["status"] != "skipped"]
        under = grid.tile_id(rows.astype(np.int64), columns.astype(np.int64))
        examined = np.isin(under, seen) & (columns >= 0) & (columns < grid.columns)
        picture = np.where(examined[..., None], picture, picture // 4 + 185)
        speck_m2 = (3 * frame.step / changes.metre_on(grid)) ** 2
        outlines = [
            (change.kind, frame.lines(change.shape))
            for change in self.report.changes
            if change.area_m2 > speck_m2
        ]
        return Overview(
            frame, _jpeg(picture, 80), outlines, self._markers(frame), self._north(*bounds[:2])
        )

    def _north(self, x: float, y: float) -> float | None:
        if not self.grid.crs:
            return None
        lon, lat = project(x, y, self.grid.crs, WGS84)
        east, north = project(lon, min(90.0, float(lat) + 1e-4), WGS84, self.grid.crs)
        return math.degrees(math.atan2(east - x, north - y))
