"""Finds collars and fills: flat regions of one colour that stand where there is no imagery.

Saturated roofs and deep shadow are flat too, and may have the very value that the file calls no
data. They are told apart by extent: a fill runs along the file's rim, or is wider than they are.
A region that the window cuts off is followed beyond it, so the answer is the same in any window.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from changecap.arrays import Image, Mask, Samples

Colour = tuple[float, ...]
_STRIDE = 8  # of the first glimpse, in pixels
_RUN = 12  # pixels of one colour along the window's edge, which may be a fill that comes in there
_NOISE = 5  # the levels by which compression moves an 8-bit fill
_RINGING = 8  # the pixels that a JPEG block spoils beside a fill; twice that in colour
_STRIPE_M = 150  # a scan-line gap or the wedge between two sheets is at least this long
_FOLLOWED_M = (30, 200, 400)  # how much further a region is looked at, in turn


class Box(NamedTuple):
    """In pixels; `right` and `bottom` lie outside it."""

    left: int
    top: int
    right: int
    bottom: int

    def grown(self, margin: int, limit: Box) -> Box:
        return Box(
            max(limit.left, self.left - margin),
            max(limit.top, self.top - margin),
            min(limit.right, self.right + margin),
            min(limit.bottom, self.bottom + margin),
        )

    def slices(self, within: Box | None = None) -> tuple[slice, slice]:
        left, top = within[:2] if within else (0, 0)
        return np.s_[self.top - top : self.bottom - top, self.left - left : self.right - left]


Reader = Callable[[Box], Samples]


@dataclass(frozen=True)
class FillRules:
    tagged: tuple[Colour, ...] = ()  # no data, says the file
    given: tuple[Colour, ...] = ()  # no data, says the user
    lossy: bool = False
    any_colour: bool = True  # false for a drawing, all of which is flat


def is_white(colour: Colour) -> bool:
    """The top of some bit depth, or of reflectance, on every band."""
    tops = (1, 10_000, *(2**bits - 1 for bits in range(8, 17)))
    return len(set(colour)) == 1 and colour[0] in tops


@dataclass(frozen=True)
class _Kind:
    """What makes a region of one colour a fill. Lengths are in pixels."""

    colour: Colour
    rim: int  # it runs this far along the file's rim,
    square: int  # or it holds a square this wide,
    stripe: float  # or it is solid and this long;
    step: float  # and the ground beside it differs by this much, in 8-bit levels
    slack: int  # the levels by which its pixels may differ
    fringe: int  # the pixels beside it that compression has spoilt

    def matches(self, values: Samples) -> Mask:
        """Of (rows, columns, 3)."""
        if values.dtype == np.uint8:
            ends = (tuple(level + way * self.slack for level in self.colour) for way in (-1, 1))
            return cv2.inRange(np.ascontiguousarray(values), *ends) > 0
        red, green, blue = np.array(self.colour, values.dtype)
        return (values[..., 0] == red) & (values[..., 1] == green) & (values[..., 2] == blue)


def _kind_of(colour: Colour, rules: FillRules, pixel_m: float, eight_bit: bool) -> _Kind:
    declared = colour in rules.tagged + rules.given
    # A file that was once compressed keeps the noise in its collar.
    slack, fringe = _NOISE if eight_bit else 0, _RINGING if rules.lossy else 0

    def pixels(metres: float) -> int:
        return max(3 if declared else 15, round(metres / pixel_m))

    if max(colour) <= 0:
        return _Kind(colour, pixels(30), pixels(32), pixels(_STRIPE_M), 2 * slack, slack, fringe)
    if colour in rules.given and is_white(colour):
        return _Kind(colour, pixels(30), pixels(32), math.inf, 0, slack, fringe)
    if is_white(colour):  # roofs saturate, and so does the middle of a cloud
        square, step = pixels(100 if declared else 200), 40 if rules.lossy else 16
        return _Kind(colour, pixels(40), square, math.inf, step, slack, fringe)
    if declared:
        return _Kind(colour, 8, _STRIDE, pixels(_STRIPE_M), 0, 2 if rules.lossy else 0, 2 * fringe)
    step = 15 if rules.lossy else 5  # calm water may be flat too
    return _Kind(colour, pixels(30), pixels(200), math.inf, step, 0, 2 * fringe)


def _edges(array: Samples) -> tuple[Samples, ...]:
    """In the order of a box's."""
    return array[:, 0], array[0], array[:, -1], array[-1]


def _runs(line: Mask) -> Iterator[tuple[int, int]]:
    """The start and the length of each."""
    ends = np.flatnonzero(np.diff(line, prepend=False, append=False))
    return zip(ends[::2].tolist(), np.diff(ends)[::2].tolist(), strict=True)


def _colours(rim: Samples, glimpse: Samples, rules: FillRules) -> list[Colour]:
    """Those that a fill could have here: the usual ones, and any that is flat for a stretch."""
    eight_bit = rim.dtype == np.uint8
    colours = [*rules.given, *rules.tagged, (0.0,) * 3, *([(255.0,) * 3] if eight_bit else [])]
    if not rules.any_colour:
        return list(dict.fromkeys(colours))
    for line, length in ((rim, 2 * _RUN), (glimpse[:: _STRIDE // 2].reshape(-1, 3), 8)):
        same = line[1:] == line[:-1]
        same = same[:, 0] & same[:, 1] & same[:, 2]
        runs = sorted((-size, start) for start, size in _runs(same) if size >= length)
        found = dict.fromkeys(tuple(map(float, line[start])) for _, start in runs)
        colours += [
            colour
            for colour in list(found)[:4]
            if not eight_bit or (max(colour) > _NOISE and min(colour) < 255 - _NOISE)
        ]
    return list(dict.fromkeys(colours))


def _seeds(values: Samples, rim: Samples, glimpse: Samples, kind: _Kind) -> list[tuple[int, int]]:
    """Column and row of a pixel in each region worth a look. Ordinary ground has none."""
    height, width = values.shape[:2]
    seeds = []
    on_rim = kind.matches(rim[None])[0]
    if on_rim.any():
        least = _RUN if kind.stripe == math.inf else 2  # a stripe may be thin
        for side, line in enumerate(np.split(on_rim, np.cumsum([height, width, height]))):
            for at, length in _runs(line):
                if length >= least or at == 0 or at + length == len(line):
                    seeds.append(((0, at), (at, 0), (width - 1, at), (at, height - 1))[side])
    inside = kind.matches(glimpse)
    least = max(1, int(min(kind.square, kind.stripe)) // _STRIDE)
    if np.count_nonzero(inside) >= least:
        _, labels, stats, _ = cv2.connectedComponentsWithStats(inside.view(np.uint8))
        for label in np.flatnonzero(stats[1:, 2:4].max(1) >= least) + 1:
            depth = cv2.distanceTransform((labels == label).view(np.uint8), cv2.DIST_L1, 3)
            column, row = cv2.minMaxLoc(depth)[3]
            seeds.append((column * _STRIDE, row * _STRIDE))
    return seeds


def _square(side: int) -> Image:
    return np.ones((side, side), np.uint8)


def _solidity(region: Image) -> float:
    outlines = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return np.count_nonzero(region) / max(1, cv2.contourArea(cv2.convexHull(np.vstack(outlines))))


class _View:
    """Some of a file, in which regions of one colour are traced."""

    def __init__(self, values: Samples, box: Box, file: Box, kind: _Kind) -> None:
        self.values, self.box, self.file, self.kind = values, box, file, kind
        self._marks = kind.matches(values).view(np.uint8)  # 1: to be traced; 2: traced; 3: now

    def trace(self, x: int, y: int) -> tuple[Box, Image] | None:
        """The region at a pixel of the file, unless it has been traced."""
        seed = (x - self.box.left, y - self.box.top)
        if self._marks[seed[::-1]] != 1:
            return None
        left, top, width, height = cv2.floodFill(self._marks, None, seed, 3)[3]
        marks = self._marks[top : top + height, left : left + width]
        region = (marks == 3).view(np.uint8)
        marks -= region
        left, top = left + self.box.left, top + self.box.top
        return Box(left, top, left + width, top + height), region

    def cuts_off(self, box: Box) -> bool:
        return any(a == b != rim for a, b, rim in zip(box, self.box, self.file, strict=True))

    def is_extensive(self, box: Box, region: Image) -> bool:
        kind, file = self.kind, self.file
        on_rim = [edge == rim for edge, rim in zip(box, file, strict=True)]
        lines = [line > 0 for line, on in zip(_edges(region), on_rim, strict=True) if on]
        longest = max((length for line in lines for _, length in _runs(line)), default=0)
        if longest >= min(kind.rim, min(file.right, file.bottom) / 3):
            return True
        area = np.count_nonzero(region)
        corners = ((0, 1, 0, 0), (2, 1, 0, -1), (0, 3, -1, 0), (2, 3, -1, -1))
        in_corner = any(on_rim[x] and on_rim[y] and region[r, c] for x, y, r, c in corners)
        if in_corner and longest > _RUN and 0.4 < area / region.size < 0.65:
            return True  # the tip of a turned sheet's collar
        if area >= kind.square**2 and cv2.erode(region, _square(kind.square), borderValue=0).any():
            return True
        return max(region.shape) >= kind.stripe and _solidity(region) >= 0.7

    def placed(self, box: Box, region: Image, within: Box) -> Image:
        """The region on a canvas of `within`."""
        canvas = np.zeros((within.bottom - within.top, within.right - within.left), np.uint8)
        both = box.grown(0, within)
        canvas[both.slices(within)] = region[both.slices(box)]
        return canvas

    def ends_abruptly(self, box: Box, region: Image) -> bool:
        """Cloud and water fade into their surroundings. A fill does not."""
        if not self.kind.step:
            return True
        if max(self.kind.colour) <= 0:  # no sensor gives so even a black
            exact = replace(self.kind, slack=0).matches(self.values[box.slices(self.box)])
            if np.count_nonzero(exact & region) > 0.7 * np.count_nonzero(region):
                return True
        near = self._step(box, region, self.kind.fringe + 2)
        if near < self.kind.step:
            return False
        far = self._step(box, region, self.kind.fringe + 12)
        return far == math.inf or near >= 0.6 * far

    def _step(self, box: Box, region: Image, reach: int) -> float:
        """How the ground `reach` pixels away differs, in 8-bit levels; infinite if none is seen."""
        around = box.grown(reach + 1, self.box)
        near = cv2.dilate(self.placed(box, region, around), _square(2 * reach + 1))
        beside = self.values[around.slices(self.box)][cv2.dilate(near, _square(3)) > near]
        if not len(beside):
            return math.inf
        beside = np.nan_to_num(beside.astype(float))
        level = 1 if self.values.dtype == np.uint8 else max(*np.abs(self.kind.colour), 1e-9) / 255
        differences = np.abs(beside - self.kind.colour)
        # Around overexposed ground, one band is still saturated.
        nearest = differences.min(1) if is_white(self.kind.colour) else differences.max(1)
        return float(np.median(nearest) / level)


def _is_fill(
    view: _View, seed: tuple[int, int], box: Box, region: Image, read: Reader, pixel_m: float
) -> bool:
    for metres in (*_FOLLOWED_M, 0):
        if view.is_extensive(box, region):
            return view.ends_abruptly(box, region)
        # Neither a speck nor a web of pale roads is worth another read.
        speck = max(region.shape) < _RUN
        if speck or not metres or not view.cuts_off(box) or _solidity(region) < 0.4:
            return False
        if not view.ends_abruptly(box, region):
            return False
        wider = box.grown(max(16, round(metres / pixel_m)), view.file)
        view = _View(read(wider), wider, view.file, view.kind)
        box, region = view.trace(*seed) or (box, region)
    return False


def find_fill(
    values: Samples,
    box: Box,
    file: Box,
    read: Reader,
    rules: FillRules,
    pixel_m: float,
    averaged: bool = False,
) -> Mask | None:
    """`values` is `read(box)`: (rows, columns, 3) of a file. None where they hold no fill."""
    rim, glimpse = (
        np.concatenate(_edges(values)),
        np.ascontiguousarray(values[::_STRIDE, ::_STRIDE]),
    )
    found = None
    for colour in _colours(rim, glimpse, rules):
        kind = _kind_of(colour, rules, pixel_m, values.dtype == np.uint8)
        seeds = [(box.left + x, box.top + y) for x, y in _seeds(values, rim, glimpse, kind)]
        if not seeds:
            continue
        view, fill = _View(values, box, file, kind), np.zeros(values.shape[:2], np.uint8)
        for seed in seeds:
            if (traced := view.trace(*seed)) and _is_fill(view, seed, *traced, read, pixel_m):
                fill[traced[0].slices(box)] |= traced[1]
        if not fill.any():
            continue
        if kind.slack and not rules.lossy:  # where there is no noise, dark ground beside it stays
            exact = fill & replace(kind, slack=0).matches(values)
            fill = exact if np.count_nonzero(exact) > 0.9 * np.count_nonzero(fill) else fill
        fill = cv2.dilate(fill, _square(2 * max(kind.fringe, averaged) + 1)) > 0
        found = fill if found is None else found | fill
    return found
