"""A picture's place on the map, and the lines that are drawn over it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import shapely
from shapely.geometry.base import BaseGeometry

from changecap.imagery.grid import Grid
from changecap.reports.changes import GROUND, Change
from changecap.resultfile.colours import COVER, KINDS, OTHER_COVER
from changecap.resultfile.units import Units

Ring = list[list[float]]
_BEYOND_PX = 8  # where a shape is cut, so that the cut does not show


@dataclass(frozen=True)
class Pen:
    colour: str
    dashed: bool = False
    fill: float = 0.0  # its opacity


BOUNDARY, RECORDED, PLAN = Pen("#ffffff", True), Pen("#ffb3de", True), Pen("#8793a0", fill=0.6)
Outlines = list[tuple[Pen, list[Ring]]]


def pen_of(change: Change, fill: float) -> Pen:
    """Ground is filled with the colour of what it became. A roof stays clear."""
    if change.kind == GROUND:
        return Pen(COVER.get(change.covers[1] or "", OTHER_COVER), fill=fill)
    return Pen(KINDS[change.kind])


@dataclass(frozen=True)
class Frame:
    west: float
    north: float
    step: float
    width: int
    height: int

    @classmethod
    def around(cls, bounds: Sequence[float], width: int, height: int, margin: float) -> Frame:
        west, south, east, north = bounds
        step = margin * max((east - west) / width, (north - south) / height)
        left, top = (west + east - width * step) / 2, (south + north + height * step) / 2
        return cls(left, top, step, width, height)

    def bounds(self, beyond_px: float = 0) -> tuple[float, float, float, float]:
        east, south = self.west + self.width * self.step, self.north - self.height * self.step
        more = beyond_px * self.step
        return self.west - more, south - more, east + more, self.north + more

    def pixel(self, x: float, y: float) -> tuple[float, float]:
        return round((x - self.west) / self.step, 1), round((self.north - y) / self.step, 1)

    def rings(self, shape: BaseGeometry) -> list[Ring]:
        """In the picture's pixels."""
        inside = shapely.clip_by_rect(shape, *self.bounds(_BEYOND_PX))
        parts = shapely.get_parts(shapely.simplify(inside, 0.4 * self.step))
        corner, scale = (self.west, self.north), (self.step, -self.step)
        return [
            ((shapely.get_coordinates(ring) - corner) / scale).round(1).tolist()
            for ring in shapely.get_rings(parts)
            if not ring.is_empty
        ]

    def scale_bar(self, grid: Grid, units: Units) -> tuple[float, str]:
        """A round length near a fifth of the width: in the picture's pixels, and in words."""
        metres_a_pixel = self.step * grid.pixel_m / grid.pixel
        metres, words = units.round_length(self.width * metres_a_pixel / 4)
        return metres / metres_a_pixel, words
