"""The map on page one: the last image, the outlines, the zones, and each card's number."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import shapely

from changecap.arrays import Image
from changecap.imagery.grid import Grid
from changecap.imagery.projection import WGS84, project
from changecap.reports import overview
from changecap.reports.changes import metre_on, shapes_of
from changecap.reports.content import Report
from changecap.reports.frames import BOUNDARY, Frame, Outlines, pen_of
from changecap.reports.pictures import OPEN_COLOUR, PERMITTED_COLOUR, Painter, colour_of, jpeg
from changecap.reports.wording import shortened

WIDTH = 1000  # pixels, as are the radii
DOT, _RADIUS, _WIDER_A_DIGIT = 5, 14, 3
_FEW, _MOST_TRIED, _MOST_DOTS, _MOST_NAMES = 30, 300, 5000, 40
_LEAST_NAMED_PX = 60
# A number lies on its place, or else just beside it.
_STEPS = [(0, 0), *((math.cos(n * math.pi / 4), math.sin(n * math.pi / 4)) for n in range(8))]


@dataclass(frozen=True)
class Marker:
    x: float
    y: float
    radius: float  # DOT where its number has no room
    colour: str
    number: int


@dataclass(frozen=True)
class Name:
    x: float
    y: float
    text: str


@dataclass(frozen=True)
class CoverMap:
    frame: Frame
    picture: bytes
    outlines: Outlines
    markers: list[Marker]  # in the order to draw them
    names: list[Name]
    dots: dict[str, str]  # the markers' colours, by their words
    notes: list[str]  # for the legend
    north_degrees: float | None  # clockwise from up


def _markers(report: Report, frame: Frame) -> list[Marker]:
    """Every number that has room, the largest finds' first. A district has its name instead."""
    finds = [report.listed_as(site) for site in overview.largest_finds(report)]
    sites = dict.fromkeys(finds + report.sites[: max(_MOST_DOTS, len(report.cards))])
    numbered: list[Marker] = []
    dots = []
    for rank, site in enumerate(site for site in sites if not site.is_district):
        (x, y), colour = frame.pixel(*site.place), colour_of(report, site)
        radius = _RADIUS + _WIDER_A_DIGIT * max(0, len(str(site.number)) - 2)
        for across, down in _STEPS if rank < _MOST_TRIED else ():
            spot = round(x + across * radius, 1), round(y + down * radius, 1)
            inside = radius < spot[0] < frame.width - radius
            inside = inside and radius < spot[1] < frame.height - radius
            if inside and all(math.dist(spot, (m.x, m.y)) >= radius + m.radius for m in numbered):
                numbered.append(Marker(*spot, radius, colour, site.number))
                break
        else:
            dots.append(Marker(x, y, DOT, colour, site.number))
    return dots[::-1] + numbered


def _clear_of(markers: list[Marker], x: float, y: float) -> tuple[float, float]:
    """A place for a name, near the one wanted."""
    near = [marker for marker in markers if abs(marker.x - x) < 2 * _LEAST_NAMED_PX]
    lines = (y + step * 2.5 * _RADIUS for step in (0, -1, 1, -2, 2))
    return x, next((at for at in lines if all(abs(m.y - at) > 2 * _RADIUS for m in near)), y)


def _districts(report: Report, frame: Frame, markers: list[Marker]) -> tuple[Outlines, list[Name]]:
    if not report.zones or report.has_parcels:
        return [], []
    parts = shapely.clip_by_rect(report.zones.shapes, *frame.bounds())
    shown = [(z, part) for z, part in zip(report.zones.all, parts, strict=True) if part.area]
    shown.sort(key=lambda pair: -pair[1].area)
    names = []
    for zone, part in shown[:_MOST_NAMES]:
        if part.area > (_LEAST_NAMED_PX * frame.step) ** 2:
            spot = _clear_of(markers, *frame.pixel(*part.point_on_surface().coords[0]))
            names.append(Name(*spot, shortened(zone.zone_id, 24)))
    return [(BOUNDARY, frame.rings(zone.shape)) for zone, _ in shown], names


def _frame(report: Report, tile_ids: list[int], tallest: float) -> Frame:
    """All of the run's ground; but many numbers get what room they can."""
    grid = report.result.grid
    west, south, east, north = grid.bounds(np.array(tile_ids or [1]))
    west, south, east, north = west.min(), south.min(), east.max(), north.max()
    shape = np.clip((north - south) / (east - west), 0.4, max(0.4, tallest))
    whole = Frame.around((west, south, east, north), WIDTH, int(WIDTH * shape), 1)
    if len(report.sites) <= _FEW or (report.zones and not report.has_parcels):
        return whole
    bounds = shapely.total_bounds(shapes_of(report.changes))
    close = Frame.around(bounds.tolist(), whole.width, whole.height, 1.1)
    if close.step >= whole.step:
        return whole
    spare = whole.step - close.step
    left = np.clip(close.west, whole.west, whole.west + spare * whole.width)
    top = np.clip(close.north, whole.north - spare * whole.height, whole.north)
    return replace(close, west=float(left), north=float(top))


def _faded(picture: Image, frame: Frame, grid: Grid, seen: list[int]) -> tuple[Image, bool]:
    """Where the ground was not examined; and whether there is such ground."""
    across = frame.west + (np.arange(frame.width) + 0.5) * frame.step - grid.left
    down = grid.top - frame.north + (np.arange(frame.height)[:, None] + 0.5) * frame.step
    columns, rows = across // grid.tile_size, down // grid.tile_size
    under = grid.tile_id(rows.astype(np.int64), columns.astype(np.int64))
    examined = np.isin(under, seen) & (columns >= 0) & (columns < grid.columns)
    return np.where(examined[..., None], picture, picture // 4 + 185), examined.mean() < 0.995


def _north(grid: Grid, x: float, y: float) -> float | None:
    if not grid.crs:
        return None
    lon, lat = project(x, y, grid.crs, WGS84)
    east, north = project(lon, min(90.0, float(lat) + 1e-4), WGS84, grid.crs)
    return math.degrees(math.atan2(east - x, north - y))


def _dots(markers: list[Marker]) -> dict[str, str]:
    words = {OPEN_COLOUR: "no permit", PERMITTED_COLOUR: "permitted"}
    colours = {marker.colour for marker in markers}
    return {text: colour for colour, text in words.items() if colour in colours}


def cover_map(painter: Painter, tallest: float) -> CoverMap:
    """`tallest` is the most height for each unit of width."""
    report, grid = painter.report, painter.grid
    tiles = report.result.query("SELECT tile_id, status FROM tiles")
    frame = _frame(report, [tile["tile_id"] for tile in tiles], tallest)
    picture = painter.imagery(-1, frame)
    if picture is None:
        picture = np.full((frame.height, frame.width, 3), 190, np.uint8)
    seen = [tile["tile_id"] for tile in tiles if tile["status"] != "skipped"]
    picture, any_faded = _faded(picture, frame, grid, seen)
    speck_m2 = (2 * frame.step / metre_on(grid)) ** 2
    outlines = [
        (pen_of(change, 0.7), frame.rings(change.shape))
        for change in (*report.ground, *report.buildings)
        if change.area_m2 > speck_m2
    ]
    markers = _markers(report, frame)
    borders, names = _districts(report, frame, markers)
    notes = ["Numbers are those of the list."] if markers else []
    if any(marker.radius == DOT for marker in markers):
        notes.append("A dot stands where a number has no room.")
    if any_faded:
        notes.append("Faded ground was not examined.")
    north = _north(grid, frame.west, frame.north)
    dots = _dots(markers)
    return CoverMap(
        frame, jpeg(picture, 80), outlines + borders, markers, names, dots, notes, north
    )
