"""A flat suburb that gains two streets of houses, plain enough for the stand-in model."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import Samples

WIDTH, HEIGHT = 1024, 768
_ROOFS = ((128, 124, 120), (150, 142, 134), (112, 110, 112), (140, 122, 108), (168, 164, 160))
_CONCRETE, _ASPHALT = (196, 192, 182), (146, 145, 141)
Colour = Sequence[float]


def _noise(rng: Generator, cell: int) -> Samples:
    coarse = rng.standard_normal((HEIGHT // cell + 2, WIDTH // cell + 2), np.float32)
    return cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)[..., None]


def _ground(rng: Generator) -> Samples:
    dryness = (0.5 + 0.2 * _noise(rng, 150) + 0.1 * _noise(rng, 30)).clip(0, 1)
    ground = dryness * np.array([150, 136, 104], np.float32) + (1 - dryness) * np.array(
        [88, 102, 68], np.float32
    )
    return (ground + 3 * _noise(rng, 7) + 3 * _noise(rng, 2)).astype(np.float32)


def _fill(
    image: Samples, corners: Sequence[tuple[int, int]], colour: Colour, light: float = 1
) -> None:
    cv2.fillPoly(image, [np.array(corners, np.int32)], [float(light * part) for part in colour])


def _box(image: Samples, left: int, top: int, width: int, height: int, colour: Colour) -> None:
    image[top : top + height, left : left + width] = colour


def _hipped_roof(
    image: Samples, left: int, top: int, width: int, height: int, colour: Colour
) -> None:
    right, bottom, inset = left + width, top + height, min(width, height) // 2
    first, last = (left + inset, top + inset), (right - inset, bottom - inset)
    _fill(image, [(left, top), (right, top), (last[0], first[1]), first], colour, 0.78)
    _fill(image, [(left, top), first, (first[0], last[1]), (left, bottom)], colour, 0.9)
    _fill(image, [(right, top), (right, bottom), last, (last[0], first[1])], colour, 1.04)
    _fill(image, [(left, bottom), (first[0], last[1]), last, (right, bottom)], colour, 1.18)


def _tree(image: Samples, x: int, y: int, rng: Generator) -> None:
    radius = int(rng.integers(5, 10))
    cv2.circle(image, (x - 3, y - 4), radius, (36, 44, 36), -1)
    for across, down in rng.normal(0, radius / 2.4, (14, 2)):
        light = rng.uniform(0.8, 1.2) + 0.03 * (across + down)
        leaf = (58 * light, 78 * light, 50 * light)
        cv2.circle(image, (int(x + across), int(y + down)), radius // 3 + 1, leaf, -1)


def _house(image: Samples, left: int, street: int, south: bool, rng: Generator) -> None:
    width, depth = int(rng.integers(25, 31)), int(rng.integers(27, 35))
    top = street + 30 if south else street - 30 - depth
    lot = image[street + 12 : street + 86] if south else image[street - 86 : street - 12]
    lawn = lot[:, left - 4 : left + 35]
    lawn[:] = 0.45 * lawn + 0.55 * np.array([92, 108, 70]) * rng.uniform(0.85, 1.2)
    _box(image, left + 2, street + 9 if south else street - 26, 10, 17, _CONCRETE)
    wings = [(left, street + 22 if south else street - 40, 14, 18), (left, top, width, depth)]
    roof = _ROOFS[rng.integers(len(_ROOFS))]
    for x, y, across, down in wings:
        _box(image, x - 3, y - 4, across + 2, down + 2, (38, 42, 44))
    for wing in wings:
        _hipped_roof(image, *wing, roof)
    if rng.random() < 0.4:
        _tree(image, left + 24, street + (80 if south else -76), rng)


def _street(image: Samples, start: int, end: int, y: int, rng: Generator) -> None:
    _box(image, start, y - 11, end - start, 22, _CONCRETE)
    _box(image, start, y - 8, end - start, 16, _ASPHALT)
    for left in range(start + 12, end - 36, 40):
        _house(image, left, y, False, rng)
        _house(image, left, y, True, rng)


def _photographed(image: Samples, gain: Colour, rng: Generator) -> Samples:
    soft = cv2.GaussianBlur(image + 3 * _noise(rng, 3), (0, 0), 0.8) + 2 * _noise(rng, 1)
    return np.asarray((soft * np.array(gain, np.float32)).clip(1, 255), np.uint8)


def draw_pair() -> tuple[Samples, Samples]:
    """Houses appear in tiles 3, 4 and 7, counted along the rows from 1; one farm goes from 9."""
    rng = np.random.default_rng(7)
    before = _ground(rng)
    for x, y in (
        rng.normal((900, 640), (90, 70), (260, 2)).tolist()
        + rng.uniform((0, 300), (440, 480), (25, 2)).tolist()
    ):
        _tree(before, int(x), int(y), rng)
    _street(before, 0, 490, 128, rng)
    _box(before, 490, 0, 20, HEIGHT, _ASPHALT)
    _box(before, 0, 690, 490, 10, (176, 164, 140))
    after = before.copy()
    for left in (70, 130):
        _house(before, left, 690, False, rng)
    _street(after, 510, 1000, 128, rng)
    _street(after, 510, 760, 384, rng)
    return _photographed(before, (1.06, 1.04, 0.98), rng), _photographed(
        after, (0.98, 1, 1.02), rng
    )
