"""The columns of a table that can say where its rows are."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import shapely

from changecap.arrays import Shapes
from changecap.imagery.projection import WGS84
from changecap.vectors.stored import Columns
from changecap.vectors.tables import cells

_WKT = re.compile(
    r"(?:SRID=(\d+);)?\s*((?:MULTI)?(?:POINT|POLYGON|LINESTRING) ?[ZM]* ?(?:\( ?[-(\d].*|EMPTY))",
    re.IGNORECASE,
)
# As web maps copy a place, and as open-data portals put it after an address.
_PAIR = re.compile(r"(?:.*[ (])?(-?\d{1,3}\.\d{3,})°?, ?(-?\d{1,3}\.\d{3,})°?\)?")
_LONGITUDE = re.compile(r"longitud[eo]?|langengrad|\b(?:lon|long|lng)\b")
_LATITUDE = re.compile(r"latitud[eo]?|breitengrad|\blat\b")
_EASTING = re.compile(
    r"easting|rechtswert|\b(?:x|east)\b|\bx(?=coord)|(?:(?<=coord)|(?<=point))x\b"
)
_NORTHING = re.compile(
    r"northing|hochwert|\b(?:y|north)\b|\by(?=coord)|(?:(?<=coord)|(?<=point))y\b"
)
_MOST_UNNAMED = 12  # columns of numbers that are tried in pairs


@dataclass(frozen=True)
class Place:
    fields: tuple[str, ...]  # one, or x and y
    shapes: Shapes  # None where a row has none
    crs: str | None
    is_wkt: bool = False


def _points(x: Sequence[float], y: Sequence[float]) -> Shapes:
    xy = np.column_stack([x, y])
    placed = np.isfinite(xy).all(1) & xy.any(1)  # a failed geocoder writes 0, 0
    shapes = np.full(len(xy), None)
    shapes[placed] = shapely.points(xy[placed])
    return shapes


def _share(pattern: re.Pattern[str], column: list[str]) -> float:
    return cells.share(pattern.fullmatch, cells.sample(column, 20))


def in_one_column(name: str, column: list[str]) -> Place | None:
    if _share(_WKT, column) > 0.5:
        found = [_WKT.fullmatch(cell) for cell in column]
        srid = next((match[1] for match in found if match), None)
        wkt = np.array([match and match[2] for match in found], object)
        shapes = shapely.force_2d(shapely.from_wkt(wkt, on_invalid="fix"))
        return Place((name,), shapes, srid and f"EPSG:{srid}", is_wkt=True)
    if _share(_PAIR, column) > 0.25:  # a geocoder leaves many addresses without
        pairs = [_PAIR.fullmatch(cell) for cell in column]
        lat, lon = ([float(pair[n]) if pair else np.nan for pair in pairs] for n in (1, 2))
        return Place((name,), _points(lon, lat), None)
    return None


def in_two_columns(columns: Columns, x: str, y: str) -> Place:
    """Where their names say so, they may be given in either order."""
    if _LATITUDE.search(cells.plain(x)) or _NORTHING.search(cells.plain(x)):
        x, y = y, x
    shapes = _points(*(list(map(cells.number, columns[name])) for name in (x, y)))
    return Place((x, y), shapes, WGS84 if _LONGITUDE.search(cells.plain(x)) else None)


def _named_pairs(columns: Columns) -> Iterator[tuple[str, str]]:
    """`Site Longitude` goes with `Site Latitude`, and not with the contractor's."""
    for across, up in ((_LONGITUDE, _LATITUDE), (_EASTING, _NORTHING)):
        xs, ys = (
            {
                name: axis.sub("", cells.plain(name))
                for name in columns
                if axis.search(cells.plain(name))
            }
            for axis in (across, up)
        )
        alike = [(x, y) for x in xs for y in ys if x != y and xs[x] == ys[y]]
        yield from alike or zip(xs, ys, strict=False)


def named_places(columns: Columns) -> Iterator[Place]:
    """Those that their names or their spelling give away; WKT first."""
    singles = [place for name, own in columns.items() if (place := in_one_column(name, own))]
    yield from (place for place in singles if place.is_wkt)
    for x, y in _named_pairs(columns):
        place = in_two_columns(columns, x, y)
        if not shapely.is_missing(place.shapes).all():
            yield place
    yield from (place for place in singles if not place.is_wkt)


def unnamed_places(columns: Columns, boxes: Sequence[Sequence[float]]) -> Iterator[Place]:
    """Pairs of columns whose numbers fall into one of the boxes, whatever they are called."""
    numbers: dict[str, list[tuple[float, float]]] = {}
    for name, column in columns.items():
        values = np.array([cells.number(cell) for cell in cells.sample(column)])
        if 2 * np.isfinite(values).sum() > len(values) and len(numbers) < _MOST_UNNAMED:
            inside = [
                ((west <= values) & (values <= east), (south <= values) & (values <= north))
                for west, south, east, north in boxes
            ]
            if any(x.mean() >= 0.5 or y.mean() >= 0.5 for x, y in inside):
                numbers[name] = [(x.mean(), y.mean()) for x, y in inside]
    for x, y in permutations(numbers, 2):
        if any(min(a[0], b[1]) >= 0.5 for a, b in zip(numbers[x], numbers[y], strict=True)):
            yield in_two_columns(columns, x, y)
