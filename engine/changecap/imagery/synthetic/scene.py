"""What stands in the demo's suburb on each date."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.random import Generator

from changecap.arrays import Mask, Samples

from .relief import Relief

WIDTH, HEIGHT = 1024, 768
_ROOFS = ((122, 118, 114), (146, 136, 126), (104, 104, 108), (138, 114, 98), (160, 158, 154))
_CARS = ((225, 225, 228), (40, 44, 52), (140, 40, 38), (150, 156, 164))
_CONCRETE, _EARTH, _LAWN = (204, 199, 186), (178, 154, 122), (84, 106, 62)
_FRONTAGE, _KERB, _BACK = 50, 11, 96


@dataclass(frozen=True)
class Street:
    """It curves from `start` to `end`, drawn toward `bend`."""

    name: str
    start: complex
    bend: complex
    end: complex

    def at(self, share: float) -> complex:
        rest = 1 - share
        return rest**2 * self.start + 2 * rest * share * self.bend + share**2 * self.end

    def heading(self, share: float) -> complex:
        step = self.at(share + 0.01) - self.at(share)
        return step / abs(step)

    @property
    def path(self) -> list[complex]:
        return [self.at(share / 40) for share in range(41)]

    @cached_property
    def lots(self) -> list[Lot]:
        count = int(abs(self.end - self.start) / _FRONTAGE)
        ends = [(place / count, (place + 1) / count) for place in range(count)]
        return [
            Lot(self, 2 * place + (side > 0) + 1, ends[place], side)
            for place in range(1, count - 1)
            for side in (-1, 1)
        ]


@dataclass(frozen=True)
class Lot:
    street: Street
    number: int
    ends: tuple[float, float]  # as shares of the street
    side: int

    @property
    def along(self) -> complex:
        return self.street.heading(sum(self.ends) / 2)

    def place(self, across: float, back: float) -> complex:
        """From the middle of the street in front of it."""
        return self.street.at(sum(self.ends) / 2) + self.along * complex(across, self.side * back)

    @property
    def corners(self) -> list[complex]:
        first, last = self.ends
        return [
            self.street.at(share) + self.street.heading(share) * self.side * back * 1j
            for share, back in ((first, _KERB), (last, _KERB), (last, _BACK), (first, _BACK))
        ]


_HIGHWAY = Street("County Road", 500 - 10j, 505 + 400j, 440 + 780j)
OLD_STREET = Street("Mill Lane", 500 + 150j, 250 + 175j, -45 + 110j)
NEW_STREET = Street("Meadow Close", 505 + 120j, 740 + 90j, 965 + 150j)
_NEW_ROAD = Street("Quarry Road", 480 + 440j, 640 + 420j, 810 + 590j)
_TRACK = Street("Farm Track", 455 + 690j, 300 + 720j, 120 + 665j)
POOL_LOT = OLD_STREET.lots[5]
FARM = [40 + 575j, 215 + 560j, 225 + 715j, 45 + 725j]
_FIELD = [265 + 500j, 435 + 490j, 420 + 665j, 272 + 672j]
_POND = [150 + 372j, 190 + 340j, 262 + 348j, 290 + 388j, 245 + 425j, 178 + 415j]
_WOOD = [540 + 500j, 660 + 370j, 830 + 300j, 1040 + 290j, 1040 + 780j, 510 + 780j]
_CLEARING = [790 + 560j, 880 + 535j, 975 + 570j, 990 + 690j, 900 + 725j, 795 + 700j]


def _shape(corners: list[complex]) -> shapely.LineString:
    return shapely.LineString([(corner.real, corner.imag) for corner in corners])


def _meadow(relief: Relief, rng: Generator) -> None:
    relief.paint(np.ones_like(relief.heights), (92, 108, 68), 0.045)
    dry = 0.3 + 0.2 * relief.noise(130, rng) + 0.12 * relief.noise(24, rng)
    relief.paint((dry + 0.07 * relief.noise(3, rng)).clip(0, 1), (132, 130, 92), 0.045)
    relief.paint(relief.frayed(relief.area(_WOOD)), (62, 68, 48), 0.08)
    relief.paint(field := relief.area(_FIELD), (88, 120, 62), 0.03)
    furrows = np.sin(np.arange(field.shape[1], dtype=np.float32) * 0.7).clip(0)
    relief.paint(0.5 * field * furrows, (118, 116, 80))
    pond = relief.area(_POND)
    relief.paint(relief.frayed(np.maximum(pond, relief.line(_POND, 9))), (138, 128, 100), 0.05)
    relief.paint(relief.frayed(pond), (50, 72, 72), 0.008)
    relief.paint(relief.frayed(relief.line(_TRACK.path, 7)), _EARTH, 0.04)


def _road(relief: Relief, street: Street, grey: int, turning_circle: bool = False) -> None:
    for width, colour in ((20, _CONCRETE), (16, (grey, grey, grey + 2))):
        relief.paint(relief.line(street.path, width), colour, 0.015)
        if turning_circle:
            relief.paint(relief.line([street.end, street.end], width + 26), colour, 0.015)


def _house(relief: Relief, lot: Lot, rng: Generator) -> None:
    relief.paint(0.8 * relief.area(lot.corners), rng.uniform(0.88, 1.18) * np.array(_LAWN), 0.04)
    garage, width, depth = rng.choice([-9, 9]), rng.uniform(30, 37), rng.uniform(22, 27)
    relief.block(lot.place(garage, 18), lot.along, 10 + 20j, _CONCRETE)
    relief.block(lot.place(0, 59), lot.along, 12 + 10j, _CONCRETE)
    if rng.random() < 0.5:
        relief.block(lot.place(garage + 2, 18), lot.along, 3.6 + 9j, _CARS[rng.integers(4)])
    roof = _ROOFS[rng.integers(len(_ROOFS))]
    wings = ((0, 44, complex(width, depth)), (garage, 35, 14 + 20j), (-garage, 52, 13 + 18j))
    for across, back, size in wings:
        relief.block(lot.place(across, back), lot.along, size, roof, roofed=True)


def _pool(relief: Relief, lot: Lot) -> None:
    shallow, middle, deep = (lot.place(across, 73) for across in (-6, 0, 6))
    relief.paint(relief.line([shallow, deep], 14), (190, 178, 158), 0.04)
    relief.paint(relief.line([shallow, deep], 10), (80, 190, 215), 0.06)
    relief.paint(0.6 * relief.line([middle, deep], 7), (40, 142, 194), 0.05)


def _trees(rng: Generator) -> Samples:
    """As places: a wood, scattered trees, and those of the old gardens."""
    places = rng.uniform(0, WIDTH, 8000) + 1j * rng.uniform(0, HEIGHT, 8000)
    wooded = _within(shapely.Polygon(_shape(_WOOD)), places + rng.normal(0, 14, len(places)))
    open_land = shapely.union_all(
        [shapely.Polygon(_shape(corners)).buffer(12) for corners in (_FIELD, _POND, FARM)]
        + [_shape(street.path).buffer(20) for street in (_HIGHWAY, _TRACK)]
        + [_shape(OLD_STREET.path).buffer(_BACK)]
    )
    scattered = (rng.random(len(places)) < 0.035) & ~_within(open_land, places)
    gardens = [
        lot.place(across + rng.uniform(-3, 3), back + rng.uniform(-3, 3))
        for lot in OLD_STREET.lots
        for across, back in ((-14, 90), (10, 88), (24, 19))
        if lot != POOL_LOT and rng.random() < 0.6
    ]
    return np.concatenate([places[wooded | scattered], gardens])


def _within(shape: shapely.Geometry, places: Samples) -> Mask:
    return np.asarray(shapely.contains_xy(shape, places.real, places.imag))


def _develop(relief: Relief, rng: Generator) -> shapely.Geometry:
    """Returns the ground that has lost its trees."""
    relief.paint(relief.frayed(relief.line(_NEW_ROAD.path, 26)), _EARTH, 0.05)
    clearing = relief.frayed(relief.area(_CLEARING))
    relief.paint(clearing, _EARTH, 0.05)
    for _ in range(14):  # the machines' tracks
        bend, end = 890 + 630j + rng.normal(0, 55, 2) + 1j * rng.normal(0, 55, 2)
        track = relief.line(Street("", _NEW_ROAD.end, bend, end).path, 3)
        relief.paint(0.45 * clearing * track, rng.uniform(0.8, 1.2) * np.array(_EARTH))
    for lot in NEW_STREET.lots:
        _house(relief, lot, rng)
    _road(relief, NEW_STREET, 158, turning_circle=True)
    _road(relief, _NEW_ROAD, 150)
    _pool(relief, POOL_LOT)
    return shapely.union_all(
        [
            shapely.Polygon(_shape(_CLEARING)).buffer(3),
            _shape(_NEW_ROAD.path).buffer(19),
            _shape(NEW_STREET.path).buffer(_BACK, cap_style="flat"),
            _shape([NEW_STREET.end] * 2).buffer(34),
        ]
    )


def draw_pair() -> tuple[Samples, Samples]:
    """A street of houses, a pool and a road appear, part of a wood is felled, and a farm goes."""
    rng = np.random.default_rng(7)
    before = Relief(WIDTH, HEIGHT, rng)
    _meadow(before, rng)
    for lot in OLD_STREET.lots:
        _house(before, lot, rng)
    _road(before, OLD_STREET, 140)
    after = deepcopy(before)
    for centre, size in ((105 + 630j, 40 + 26j), (165 + 618j, 26 + 38j)):
        before.block(centre, 0.995 - 0.1j, size, _ROOFS[1], roofed=True)
    felled, trees = _develop(after, rng), _trees(rng)
    for relief in (before, after):
        _road(relief, _HIGHWAY, 128)
    for place, is_felled in zip(trees, _within(felled, trees), strict=True):
        radius, leaf = (
            rng.uniform(5, 10),
            rng.uniform(0.8, 1.2) * rng.normal((66, 88, 52), (5, 3, 3)),
        )
        for relief in [before] if is_felled else [before, after]:
            relief.tree(place, radius, leaf)
    return (
        before.photograph(0.4 + 0.5j, (1.06, 1.04, 1.0), rng),
        after.photograph(0.35 + 0.62j, (1.0, 1.0, 1.02), rng),
    )
