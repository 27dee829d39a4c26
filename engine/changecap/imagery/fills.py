"""Finds collars and fills: flat regions of one colour that stand where there is no imagery.

Saturated roofs and deep shadow are flat too, and may have the very value that the file calls no
data. They are told apart by extent: a fill runs along the file's rim, or is wider than they are.
A region that the window cuts off is followed beyond it, so the answer is the same in any window.
"""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from changecap.arrays import Mask, Samples

Colour = tuple[float, ...]
_STRIDE = 8  # of the first glimpse, in pixels
_SPECK = 32  # pixels; a region this small is not followed out of the window
_NOISE = 5  # the levels by which compression moves an 8-bit fill
_RINGING = 8  # the pixels that a JPEG block spoils beside a fill
_STRIPE_M = 150  # a scan-line gap or the wedge between two sheets is at least this long
_FOLLOWED_M = (30, 210)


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
class _Test:
    """What makes a region of one colour a fill. Lengths are in pixels."""

    rim: int  # it runs this far along the file's rim,
    square: int  # or it holds a square this wide,
    stripe: float  # or it is solid and this long;
    step: float  # and the ground beside it differs by this much, in 8-bit levels


def _test_for(colour: Colour, rules: FillRules, pixel_m: float) -> _Test:
    declared = colour in rules.tagged + rules.given

    def pixels(metres: float) -> int:
        return max(3 if declared else 15, round(metres / pixel_m))

    if max(colour) <= 0:
        return _Test(pixels(30), pixels(32), pixels(_STRIPE_M), 0)
    if is_white(colour):  # roofs saturate, and so does the middle of a cloud
        wide = 32 if colour in rules.given else 100 if declared else 200
        return _Test(pixels(40), pixels(wide), math.inf, 0 if colour in rules.given else 16)
    if declared:
        return _Test(8, 5, pixels(_STRIPE_M), 0)
    return _Test(pixels(30), pixels(200), math.inf, 5)  # calm water may be flat too


def _rim_lines(planes: Samples, box: Box, file: Box) -> list[Samples]:
    lines = (planes[..., 0], planes[..., 0, :], planes[..., -1], planes[..., -1, :])
    return [line for line, edge, rim in zip(lines, box, file, strict=True) if edge == rim]


def _candidates(planes: Samples, box: Box, rules: FillRules) -> list[Colour]:
    """The colours worth a closer look. On ordinary ground there are none, and this is all."""
    glimpse = np.ascontiguousarray(planes[:, ::_STRIDE, ::_STRIDE])
    # A thin collar shows on the edges alone.
    edges = [line[:, ::_STRIDE] for line in _rim_lines(planes, box, box)]
    seen = np.concatenate([glimpse.reshape(3, -1), *edges], axis=1)
    colours = [c for c in rules.tagged + rules.given if (c == seen.T).all(1).any()]
    slack = _NOISE if planes.dtype == np.uint8 else 0
    if np.count_nonzero((np.abs(seen) <= slack).all(0)) > 2:
        colours.append((0.0,) * 3)
    if slack and np.count_nonzero((seen >= 255 - slack).all(0)) > 2:
        colours.append((255.0,) * 3)
    if rules.any_colour:
        corner = glimpse[:, :-1, :-1]
        same = (corner == glimpse[:, 1:, :-1]) & (corner == glimpse[:, :-1, 1:])
        flat = [corner[:, (same & (corner == glimpse[:, 1:, 1:])).all(0)]]
        for line in edges:
            same = (line[:, 1:] == line[:, :-1]).all(0)
            flat.append(line[:, 3:][:, same[2:] & same[1:-1] & same[:-2]])
        found = np.concatenate(flat, axis=1)
        counts = Counter(map(tuple, found[:, :: found.shape[1] // 512 + 1].T.tolist()))
        colours += [
            colour
            for colour, _ in counts.most_common(4)
            if not slack or (max(colour) > slack and min(colour) < 255 - slack)
        ]
    return list(dict.fromkeys(colours))


def _coloured(planes: Samples, colour: Colour, lossy: bool) -> Mask:
    exact = functools.reduce(np.logical_and, map(np.equal, planes, np.array(colour, planes.dtype)))
    if planes.dtype != np.uint8 or not (lossy or set(colour) in ({0}, {255})):
        return exact
    near = [cv2.inRange(p, c - _NOISE, c + _NOISE) for p, c in zip(planes, colour, strict=True)]
    close = functools.reduce(np.bitwise_and, near) > 0
    # A file that was once compressed keeps the noise in its collar.
    return close if lossy or np.count_nonzero(exact) < 0.9 * np.count_nonzero(close) else exact


def _square(side: int) -> Samples:
    return np.ones((side, side), np.uint8)


def _longest_run(line: Samples) -> int:
    gaps = np.flatnonzero(np.concatenate([[True], line == 0, [True]]))
    return int(np.diff(gaps).max()) - 1


def _is_extensive(region: Samples, box: Box, file: Box, test: _Test) -> bool:
    runs = [_longest_run(line) for line in _rim_lines(region, box, file)]
    if runs and max(runs) >= min(test.rim, min(file.right, file.bottom) / 3):
        return True
    for row, y in ((0, box.top == file.top), (-1, box.bottom == file.bottom)):
        for column, x in ((0, box.left == file.left), (-1, box.right == file.right)):
            if x and y and region[row, column]:  # the tip of a turned sheet's collar
                return True
    area = np.count_nonzero(region)
    if area >= test.square**2 and min(region.shape) >= test.square:
        core = cv2.erode(region, _square(test.square), borderValue=0)
        if core.any():
            return True
    if max(region.shape) >= test.stripe:
        return bool(area >= 0.7 * cv2.contourArea(cv2.convexHull(cv2.findNonZero(region))))
    return False


def _ends_abruptly(region: Samples, planes: Samples, colour: Colour, step: float) -> bool:
    """Cloud and water fade into their surroundings. A fill does not."""
    ring = cv2.dilate(region, _square(7)) > cv2.dilate(region, _square(5))
    if not step or not ring.any():
        return True
    beside = np.nan_to_num(planes[:, ring].astype(np.float32))
    level = 1 if planes.dtype == np.uint8 else np.median(np.abs(beside)) / 255
    differences = np.abs(beside.T - np.array(colour, np.float32)).max(1)
    return bool(np.percentile(differences, 70) >= step * level)


def _regions(
    mask: Mask, view: Box, wanted: Box, least: float
) -> Iterator[tuple[Box, Box, Samples]]:
    """Those in `wanted` that reach the view's edge or are `least` long: each one's box, that box
    with a margin, and its pixels in the latter."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    starts, sizes = stats[:, :2] + view[:2], stats[:, 2:4]
    ends = starts + sizes
    cut = ((starts == view[:2]) | (ends == view[2:])).any(1) & (stats[:, 4] >= min(_SPECK, least))
    inside = ((starts < wanted[2:]) & (ends > wanted[:2])).all(1)
    for label in np.flatnonzero(inside & (cut | (sizes.max(1) >= least))):
        if label:
            box = Box(*starts[label].tolist(), *ends[label].tolist())
            around = box.grown(4, view)
            yield box, around, (labels[around.slices(view)] == label).view(np.uint8)


def _judge(
    planes: Samples, view: Box, wanted: Box, file: Box, colour: Colour, lossy: bool, test: _Test
) -> tuple[Mask, bool]:
    """The fill within `wanted`, and whether the view cuts off a region that may yet be one."""
    fill, undecided = np.zeros(planes.shape[1:], bool), False
    least = min(test.square, test.stripe, file.right * file.bottom)
    for box, around, region in _regions(_coloured(planes, colour, lossy), view, wanted, least):
        extensive = _is_extensive(region[box.slices(around)], box, file, test)
        cut = any(edge == end != rim for edge, end, rim in zip(box, view, file, strict=True))
        beside = planes[(..., *around.slices(view))]
        if (extensive or cut) and _ends_abruptly(region, beside, colour, test.step):
            if extensive:
                fill[around.slices(view)] |= region.view(bool)
            else:
                undecided = True
    return fill[wanted.slices(view)], undecided


def find_fill(
    planes: Samples,
    box: Box,
    file: Box,
    read: Callable[[Box], Samples],
    rules: FillRules,
    pixel_m: float,
    averaged: bool = False,
) -> Mask | None:
    """`planes` is `read(box)`: three bands of a file. None where they hold no fill."""
    read, fills = functools.cache(read), []
    for colour in _candidates(planes, box, rules):
        test = _test_for(colour, rules, pixel_m)
        fill, undecided = _judge(planes, box, box, file, colour, rules.lossy, test)
        for metres in _FOLLOWED_M:
            if undecided:
                view = box.grown(max(16, round(metres / pixel_m)), file)
                more, undecided = _judge(read(view), view, box, file, colour, rules.lossy, test)
                fill = fill | more
        if fill.any():
            fills.append(fill)
    if not fills:
        return None
    fringe = _RINGING if rules.lossy else int(averaged)
    fill = functools.reduce(np.logical_or, fills)
    return cv2.dilate(fill.astype(np.uint8), _square(2 * fringe + 1)) > 0
