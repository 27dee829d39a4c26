"""A picture's place on the map, and the lines that are drawn over it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import shapely
from shapely.geometry.base import BaseGeometry

from changecap.imagery.grid import Grid
from changecap.resultfile.units import Units

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = {
    "appeared": "#56b4e9",
    "removed": "#d55e00",
    "altered": "#f0e442",
    "ground": "#009e73",
    "recorded": "#cc79a7",
    "boundary": "#ffffff",
}
Ring = list[list[float]]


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

    def pixel(self, x: float, y: float) -> tuple[float, float]:
        return round((x - self.west) / self.step, 1), round((self.north - y) / self.step, 1)

    def lines(self, shape: BaseGeometry) -> list[Ring]:
        """The shape's outline in the picture's pixels, as far as it lies inside."""
        east, south = self.west + self.width * self.step, self.north - self.height * self.step
        rings = shapely.get_rings(shapely.get_parts(shape))
        inside = shapely.clip_by_rect(rings, self.west, south, east, self.north)
        corner, scale = (self.west, self.north), (self.step, -self.step)
        return [
            ((shapely.get_coordinates(line) - corner) / scale).round(1).tolist()
            for line in shapely.get_parts(shapely.simplify(inside, 0.4 * self.step))
            if not line.is_empty
        ]

    def scale_bar(self, grid: Grid, units: Units) -> tuple[float, str]:
        """A round length near a fifth of the width: in the picture's pixels, and in words."""
        metres_a_pixel = self.step * grid.pixel_m / grid.pixel
        metres, words = units.round_length(self.width * metres_a_pixel / 4)
        return metres / metres_a_pixel, words
