"""The imagery on a card. Outlines stay vectors, for each format to draw."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from changecap.arrays import Image
from changecap.imagery.grid import TILE
from changecap.imagery.reader import Area, SourceReader, UnreadableWindow
from changecap.reports import changes
from changecap.reports.content import Report
from changecap.reports.frames import BOUNDARY, PLAN, RECORDED, Frame, Outlines, Pen, pen_of
from changecap.reports.sites import Site
from changecap.reports.wording import noun_for
from changecap.resultfile.cover_words import class_name

_BLANK = 226
_NARROWEST_PX, _WIDEST_PARCEL_PX = 96, 300  # of the grid, that a card shows
_FILL, _DISTRICT_FILL = 0.15, 0.55
OPEN_COLOUR, PERMITTED_COLOUR, PLAIN_COLOUR = "#b3123f", "#5d6b79", "#14507a"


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


def jpeg(pixels: Image, quality: int) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return bytes(cv2.imencode(".jpg", pixels[..., ::-1], options)[1].tobytes())


def legend(report: Report, on_cards: bool = False) -> dict[str, Pen]:
    """The pens that occur, by their words."""
    pens = {}
    for kind, phrase in report.phrases.items():
        if own := next((change for change in report.buildings if change.kind == kind), None):
            pens[noun_for(1, phrase)] = pen_of(own, 0)
    for change in sorted(report.ground, key=lambda change: -change.area_m2):
        became = change.covers[1]
        pens[f"became {class_name(became)}" if became else "ground changed"] = pen_of(change, 0.7)
    if on_cards and (report.options.register or report.is_reconciled):
        pens["in the register"] = RECORDED
    if report.zones and (on_cards or not report.has_parcels):
        pens[f"{report.zones.noun} line"] = BOUNDARY
    return pens


def colour_of(report: Report, site: Site) -> str:
    if not report.permits:
        return PLAIN_COLOUR
    return PERMITTED_COLOUR if site.known == "yes" else OPEN_COLOUR


class Painter(ExitStack):
    """Where the imagery is gone, cards go without and the report says so."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report, self.grid = report, report.result.grid
        self._readers = [self._reader(date) for date in range(len(report.dates))]

    def _reader(self, date: int) -> SourceReader | None:
        if (source := self.report.open_source(date)) is None:
            return None
        reader = SourceReader(source, self.grid)
        self.callback(reader.close)
        return reader

    def imagery(self, date: int, frame: Frame, shift: Sequence[float] = (0, 0)) -> Image | None:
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

    def _frame(self, site: Site, most: int) -> Frame:
        """Around the changes, and around their parcel too unless that would shrink them."""
        shapes = [change.shape for change in (site.leading if site.is_parcel else site.changes)]
        if site.zone and site.is_parcel:
            west, south, east, north = site.zone.shape.bounds
            if max(east - west, north - south) < _WIDEST_PARCEL_PX * self.grid.pixel:
                shapes.append(site.zone.shape)
        bounds = shapely.total_bounds(shapes)
        span = max(bounds[2:] - bounds[:2]) / self.grid.pixel
        side = int(np.clip(1.5 * span, min(TILE, most), most))
        return Frame.around(bounds.tolist(), side, side, max(1.15, _NARROWEST_PX / span))

    def _recorded(self, site: Site, frame: Frame) -> list[BaseGeometry]:
        if self.report.is_reconciled:
            return [row["shape"] for row in self.report.result.near("register", frame.bounds())]
        return [change.recorded for change in site.buildings if change.recorded]

    def _paint(self, site: Site, frame: Frame, known: list[BaseGeometry], quality: int) -> Card:
        report, fill = self.report, _DISTRICT_FILL if site.is_district else _FILL
        borders = [(BOUNDARY, frame.rings(zone.shape)) for zone in report.zones_of(site)]
        recorded = [frame.rings(shape) for shape in known]
        found = [(RECORDED, rings) for rings in recorded]
        found += [
            (pen_of(change, fill), frame.rings(change.shape))
            for change in reversed(site.changes)  # buildings over ground
            if change.kind != changes.TILE
        ]
        # The tile's shift is that of the earlier date of the pair that showed the change.
        tile = site.tiles[0] if site.tiles else {}
        shift = [tile.get(name) or 0 for name in ("shift_x_px", "shift_y_px")]
        shifted = report.result.pair_of(tile)[0] if tile else 0
        pictures = []
        if report.is_reconciled:
            paper = jpeg(np.full((8, 8, 3), _BLANK, np.uint8), quality)
            plan = [(PLAN, rings) for rings in recorded]
            label = report.date_labels[0] + ("" if any(recorded) else ": no building here")
            pictures.append(Picture(label, paper, borders + plan))
        for date, label in enumerate(report.date_labels):
            pixels = self.imagery(date, frame, shift if date == shifted else (0, 0))
            if pixels is not None:
                # The first date stays bare, so that the reader can judge it.
                outlines = borders + found if date else borders
                pictures.append(Picture(label, jpeg(pixels, quality), outlines))
        return Card(site, frame, pictures)

    def thumbnail(self, site: Site) -> Card:
        """Of the first date and the last."""
        frame = self._frame(site, 192)
        card = self._paint(site, frame, self._recorded(site, frame), 80)
        return replace(card, pictures=card.pictures[:1] + card.pictures[1:][-1:])

    def cards(self) -> Iterator[Card]:
        sites = self.report.cards
        most, quality = (512, 82) if len(sites) <= 120 else (256, 68)
        frames = [self._frame(site, 768 if site.is_district else most) for site in sites]
        recorded = map(self._recorded, sites, frames)  # here, since one thread reads the result
        with ThreadPoolExecutor(2) as pool:
            yield from pool.map(self._paint, sites, frames, recorded, [quality] * len(sites))
