"""Draws a street of houses on open ground, for data that has no real housing estates being built.

Each part of it is new, or stands on both dates under another sun, which is the decoy.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import FloatMap, Image, Mask
from changecap.training.augment.houses import House, drawn_house, real_house
from changecap.training.augment.pasting import Cutout
from changecap.training.change.samples import (
    BUILT_AFTER,
    BUILT_BEFORE,
    CHANGE,
    GROUND,
    NO,
    UNKNOWN,
    YES,
    Sample,
    grown,
)

_LAWNS = np.array([(85, 110, 65), (105, 115, 80), (135, 130, 95), (70, 90, 60), (160, 145, 120)])
_SOIL = np.array([(190, 170, 140), (165, 145, 120), (205, 195, 175), (140, 120, 100)])


class Lot(NamedTuple):
    house: House
    placing: FloatMap  # from the house's pixels to the sample's
    setback: float  # from the street's middle
    plot: Mask
    built: tuple[bool, bool]  # on each date

    def at(self, *points: tuple[float, float]) -> FloatMap:
        return np.asarray(np.array(points) @ self.placing[:, :2].T + self.placing[:, 2])


def _filled(side: int, corners: FloatMap) -> Mask:
    blank = np.zeros((side, side), np.uint8)
    return cv2.fillPoly(blank, [(16 * corners).astype(np.int32)], (1,), shift=4).view(bool)


def _mottling(side: int, rng: Generator, *cells: int) -> FloatMap:
    noises = (rng.standard_normal((count, count), np.float32) for count in cells)
    return np.asarray(sum(cv2.resize(noise, (side, side)) for noise in noises))[..., None]


def _street(side: int, rng: Generator) -> tuple[FloatMap, FloatMap]:
    """A point at every pixel along its middle, and the heading there."""
    heading = rng.uniform(0, 2 * np.pi) if rng.random() < 0.7 else rng.integers(4) * np.pi / 2
    bend = rng.normal(0, 0.003) * (rng.random() < 0.6)
    headings = heading + bend * np.arange(-side, side)
    points = np.cumsum(np.column_stack([np.cos(headings), np.sin(headings)]), 0)
    return points - points[side] + side * rng.uniform(0.1, 0.9, 2), headings


def _lots(
    side: int,
    street: tuple[FloatMap, FloatMap],
    cutouts: Sequence[Cutout],
    shares: tuple[float, float],
    rng: Generator,
) -> Iterator[Lot]:
    """Of the lots, the first of `shares` is built on, and of those the second on both dates."""
    size, gap = rng.uniform(22, 44), rng.choice([4, 5, 7, 10, 18, 40])
    deep, setback = rng.uniform(0.8, 1.6), rng.uniform(22, 38)
    real, taken = rng.choice([0, 0.5, 1]) * bool(cutouts), np.zeros((side, side), bool)
    for turn in (0, np.pi):
        along = rng.uniform(0, size)
        while along < 2 * side:
            width, depth = (size * rng.uniform(0.85, 1.15, 2) * (1, deep)).clip(16, 58).astype(int)
            middle, heading = street[0][int(along)], street[1][int(along)] + turn
            along += size + gap + rng.uniform(0, 3)
            axes = np.array(
                [(np.cos(heading), -np.sin(heading)), (np.sin(heading), np.cos(heading))]
            )
            front = setback + rng.uniform(-2, 2)
            if np.abs(middle + axes @ (0, front + depth / 2) - side / 2).max() > side / 2 + 20:
                continue
            placing = np.column_stack([axes, middle + axes @ (-width / 2, front)])
            left, right, back = -gap / 2, width + gap / 2, depth + 20
            corners = np.array([(left, -front), (right, -front), (right, back), (left, back)])
            block = np.array([(0, 0), (width, 0), (width, depth), (0, depth)])
            plot, roof = (_filled(side, part @ axes.T + placing[:, 2]) for part in (corners, block))
            if rng.random() > shares[0] or (taken & roof).any():
                continue
            taken |= grown(roof, 2)
            if rng.random() < real:
                house = real_house(cutouts[int(rng.integers(len(cutouts)))], width, depth, rng)
            else:
                house = drawn_house(width, depth, rng)
            yield Lot(house, placing, front, plot, (rng.random() < shares[1], True))


@dataclass
class _Painter:
    """Of one date."""

    image: FloatMap
    cover: Image
    classes: Sequence[str]

    def paint(self, where: Mask, colour: FloatMap, cover: str | None = None) -> None:
        left, top, width, height = cv2.boundingRect(where.view(np.uint8))
        box = np.s_[top : top + height, left : left + width]  # most things are small
        colour = np.broadcast_to(colour, self.image.shape)
        np.copyto(self.image[box], colour[box], where=where[box][..., None])
        if cover is not None:
            self.cover[where] = self.classes.index(cover) if cover in self.classes else UNKNOWN

    def shade(self, things: Mask, offset: FloatMap, darkness: float) -> None:
        cast = np.zeros_like(things)
        for share in (0.25, 0.5, 0.75, 1):
            shift = np.column_stack([np.eye(2), share * offset])
            cast |= cv2.warpAffine(things.view(np.uint8), shift, things.shape) > 0
        self.image[cast] *= np.float32(darkness) * np.array([0.92, 1, 1.12], np.float32)


def _garden(painter: _Painter, lot: Lot, concrete: FloatMap, rng: Generator) -> Mask:
    """A drive, a fence, and perhaps a terrace, a car or a pool. Returns where trees stand."""
    side, (depth, width) = len(lot.plot), lot.house.mask.shape

    def block(left: float, top: float, across: float, down: float) -> Mask:
        right, bottom = left + across, top + down
        return _filled(side, lot.at((left, top), (right, top), (right, bottom), (left, bottom)))

    wide = rng.uniform(7, 14)
    drive = rng.choice([0, width - wide, width - 3])
    painter.paint(block(drive, -lot.setback, wide, lot.setback + depth / 3), concrete, "paved")
    if rng.random() < 0.4:
        painter.paint(block(drive + 2, -11, 3.5, 9), rng.uniform(30, 240) * rng.uniform(0.8, 1, 3))
    if rng.random() < 0.4:
        painter.paint(block(width * rng.uniform(0, 0.5), depth - 5, 13, 12), concrete, "paved")
    if rng.random() < 0.12:
        water = np.array([70, 175, 200]) * rng.uniform(0.6, 1.15) * rng.uniform(0.85, 1.1, 3)
        painter.paint(block(2, depth + 2, 19, 13), concrete, "paved")
        painter.paint(block(4, depth + 4, rng.uniform(10, 15), rng.uniform(6, 9)), water, "pool")
    if rng.random() < 0.6:
        fence = lot.plot & grown(~lot.plot, 1) & ~block(-99, -99, 299, 99 + depth / 2)
        painter.image[fence] *= np.float32(0.65)
    crowns = np.zeros((side, side), np.uint8)
    for _ in range(rng.choice([0, 0, 1, 2, 3])):
        spot = lot.at((rng.uniform(0, width), rng.choice([-10, depth + 11])))[0]
        cv2.circle(crowns, spot.astype(int).tolist(), int(rng.integers(2, 9)), (1,), -1)
    return crowns.view(bool)


def _roofs(painter: _Painter, lots: Sequence[Lot], rng: Generator) -> Mask:
    side, bearing = len(painter.image), rng.uniform(0, 2 * np.pi)
    away = np.array([np.cos(bearing), np.sin(bearing)])
    contrast, size = rng.uniform(0.06, 0.4), (side, side)
    masks = [cv2.warpAffine(lot.house.mask, lot.placing, size) > 0 for lot in lots]
    roofs = np.any([np.zeros(size, bool), *masks], 0)
    painter.shade(roofs, away * rng.uniform(1.5, 12), rng.uniform(0.25, 0.65))
    if rng.random() < 0.4:  # walls, as a camera sees them from aside
        painter.shade(roofs, rng.uniform(-3, 3, 2), rng.uniform(0.6, 1.8))
    for lot, mask in zip(lots, masks, strict=True):
        lit = lot.house.lit(-contrast * away @ lot.placing[:, :2])
        roof = cv2.warpAffine(lit, lot.placing, size, borderMode=cv2.BORDER_REPLICATE)
        painter.paint(mask, roof, "building")
    return np.asarray(roofs)


def add_estate(
    sample: Sample, cutouts: Sequence[Cutout], classes: Sequence[str], rng: Generator
) -> None:
    """The sample must have no buildings of its own."""
    side, labels = len(sample.labels), sample.labels
    street, standing = _street(side, rng), rng.choice([0, 0, 0, 0.5, 0.8, 1])
    lots = list(_lots(side, street, cutouts, (rng.choice([0, 0.25, 0.6, 1, 1, 1]), standing), rng))
    line = [street[0].astype(np.int32)]
    road = (
        cv2.polylines(
            np.zeros((side, side), np.uint8), line, False, (1,), int(rng.integers(12, 22))
        )
        > 0
    )
    old_road = standing > 0 or rng.random() < 0.35
    concrete = rng.uniform(150, 230) * (1 + rng.uniform(0, 0.06) * np.array([1, 0, -1.5]))
    tarmac = concrete * rng.choice([rng.uniform(0.85, 1), rng.uniform(0.4, 0.75)])
    gardens, roofs, lawns = rng.integers(2**31, size=len(lots)), [], rng.random() < 0.75
    for date, image in enumerate((sample.before, sample.after)):
        painter = _Painter(image.astype(np.float32), sample.cover[..., date], classes)
        wear = 1 + rng.uniform(0.01, 0.06) * _mottling(side, rng, 8, 30, 90)
        ground, lawn = _SOIL[rng.integers(len(_SOIL))], _LAWNS[rng.integers(len(_LAWNS))]
        texture = wear * (painter.image / cv2.blur(painter.image + 1, (15, 15))) ** 0.3
        graded, built = rng.random() < 0.35, [lot for lot in lots if lot.built[date]]
        for lot in lots:
            if lot.built[date] and lawns and rng.random() < 0.85:
                painter.paint(lot.plot, texture * lawn * rng.uniform(0.88, 1.12, 3), "vegetation")
            elif graded and not lot.built[0]:
                painter.paint(lot.plot, texture * ground, "bare")
                if not lot.built[date] and rng.random() < 0.3:  # a levelled pad is no roof yet
                    pad = cv2.warpAffine(lot.house.mask, lot.placing, (side, side)) > 0
                    painter.paint(pad, texture * ground * rng.uniform(0.85, 1.2))
        crowns, paving = np.zeros((side, side), bool), concrete * wear
        for lot, seed in zip(lots, gardens, strict=True):
            if lot.built[date]:
                crowns |= _garden(painter, lot, paving, np.random.default_rng(seed))
        if date or old_road:
            painter.paint(grown(road, 1), paving, "paved")
            painter.paint(road, tarmac * wear, "paved")
        roofs.append(_roofs(painter, built, rng))
        leaves = np.array([52, 70, 45]) * (1 + 0.25 * _mottling(side, rng, side // 3))
        painter.paint(crowns & ~roofs[-1], leaves, "trees")
        image[:] = cv2.GaussianBlur(painter.image, (0, 0), rng.uniform(0.4, 0.9)).clip(0, 255)
    for lot in lots:
        if not lot.built[0]:
            labels[grown(lot.plot, 2), GROUND] = UNKNOWN
    labels[grown(road, 2), GROUND] = NO if old_road else UNKNOWN
    labels[road, GROUND] = NO if old_road else YES
    labels[..., BUILT_BEFORE], labels[..., BUILT_AFTER] = roofs
    labels[..., CHANGE] = new = roofs[1] & ~roofs[0]
    labels[new, GROUND] = YES
