"""Lays a register's footprints on the roofs. Places and sizes are in the cells of a roof map.

A footprint is surveyed on the ground and a roof is seen from aside, so the two seldom coincide.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from changecap.arrays import FloatMap, Mask

REACH_M = 15  # for all the footprints of a neighbourhood together
_FEW, _REACH_OF_FEW_M = 3, 5  # one or two would fit any roof nearby
_OWN_REACH_M = 3
_EAVES_M = 2  # with the blur of the model's map
# The share of its fit that a shift loses for each squared metre.
_COMMON_COST, _OWN_COST = 0.0005, 0.015
_LEAST_FIT = 0.25  # of the footprints' area


def disc(radius: int) -> Mask:
    x, y = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return np.asarray(x * x + y * y <= radius * (radius + 1))


@dataclass(frozen=True)
class Stencil:
    """One footprint's cells, within a margin of empty ones."""

    top: int
    left: int
    cells: Mask
    with_eaves: Mask
    shift: tuple[int, int] = (0, 0)  # right and down, from where it is recorded

    def box(self, margin: int = 0) -> tuple[slice, slice]:
        top, left = self.top + self.shift[1], self.left + self.shift[0]
        height, width = self.cells.shape
        return np.s_[top - margin : top + height + margin, left - margin : left + width + margin]

    def moved(self, right: int, down: int) -> Stencil:
        return replace(self, shift=(self.shift[0] + right, self.shift[1] + down))


class Aligner:
    """Its maps have a border of `margin` cells that no footprint enters before it is moved."""

    def __init__(self, cell_m: float) -> None:
        self.cell_m = cell_m
        self.eaves = self.cells(_EAVES_M)
        self.margin = self.cells(REACH_M) + self.cells(_OWN_REACH_M) + self.eaves + 1

    def cells(self, metres: float) -> int:
        return max(1, round(metres / self.cell_m))

    def stencil(self, shape: BaseGeometry, size: Sequence[int]) -> Stencil:
        """Of the part of `shape` inside the border of a map of that `size`."""
        limits = np.array(size[::-1]) - self.margin
        west, north, east, south = np.reshape(shape.bounds, (2, 2)).clip(self.margin, limits).flat
        left, top = math.floor(west), math.floor(north)
        rows, columns = np.ogrid[top : math.ceil(south), left : math.ceil(east)]
        shapely.prepare(shape)
        cells = np.pad(shapely.contains_xy(shape, columns + 0.5, rows + 0.5), self.eaves)
        with_eaves = cv2.dilate(cells.view(np.uint8), disc(self.eaves).view(np.uint8)).view(bool)
        return Stencil(top - self.eaves, left - self.eaves, cells, with_eaves)

    def _best_shift(self, roofs: FloatMap, cells: Mask, cost: float) -> tuple[int, int]:
        """`roofs` is wider than `cells` all round, by as far as they may move."""
        fits = cv2.matchTemplate(roofs, cells.astype(np.float32), cv2.TM_CCORR)
        reach = len(fits) // 2
        squares = (np.arange(-reach, reach + 1) * self.cell_m) ** 2
        fits *= 1 - cost * (squares[:, None] + squares)
        _, best, _, (column, row) = cv2.minMaxLoc(fits)
        return (column - reach, row - reach) if best > _LEAST_FIT * cells.sum() else (0, 0)

    def together(self, stencils: Sequence[Stencil], roofs: FloatMap) -> list[Stencil]:
        """All moved by one shift. `roofs` holds probabilities."""
        reach = self.cells(REACH_M if len(stencils) >= _FEW else _REACH_OF_FEW_M)
        recorded = np.zeros(roofs.shape, bool)
        for stencil in stencils:
            recorded[stencil.box()] |= stencil.cells
        # Blurred, a roof draws its walls to its middle, and leaves eaves alike on all sides.
        blurred = cv2.GaussianBlur(roofs, (0, 0), self.eaves / 2)
        shift = self._best_shift(blurred, recorded[reach:-reach, reach:-reach], _COMMON_COST)
        return [stencil.moved(*shift) for stencil in stencils]

    def singly(self, stencils: Sequence[Stencil], roofs: FloatMap) -> list[tuple[Stencil, Mask]]:
        """Each at its best place nearby, with those of its cells that no neighbour's eaves reach.

        None may move under a neighbour's roof, or the gap in a terrace would close.
        """
        reach = self.cells(_OWN_REACH_M)
        claims = np.zeros(roofs.shape, np.int16)
        for stencil in stencils:
            claims[stencil.box()] += stencil.with_eaves
        placed = []
        for stencil in stencils:
            around, (height, width) = stencil.box(reach), stencil.cells.shape
            inner = np.s_[reach:-reach, reach:-reach]
            free = claims[around] == 0
            free[inner] = claims[stencil.box()] == stencil.with_eaves
            allowed = free.copy()
            allowed[inner] |= stencil.cells
            right, down = self._best_shift(roofs[around] * allowed, stencil.cells, _OWN_COST)
            own = stencil.cells & free[reach + down :, reach + right :][:height, :width]
            placed.append((stencil.moved(right, down), own))
        return placed
