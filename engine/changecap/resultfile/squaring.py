"""Gives an outline the straight walls and right angles that its building has.

A run and the reviewer's Square up both use it. The `buildingregulariser` library does this too,
but it needs GeoPandas. A point is a complex number, and lengths are in pixels.
"""

from __future__ import annotations

import cmath
import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

Ring = Sequence[complex]  # closed; a hole runs against its shell
Cell = tuple[int, int]  # column and row, between the walls

_LONGEST_STEP = 3
_SHORTEST_WALL = 2.2
_CLOSEST_WALLS = 2.5
_BINS = 2  # for each pixel
_REACH = int(_CLOSEST_WALLS * _BINS)
_BLUR = [math.exp(-((offset / _BINS / 0.8) ** 2) / 2) for offset in range(-_REACH, _REACH + 1)]


def _steps(rings: Sequence[Ring]) -> Iterator[tuple[complex, complex]]:
    """The middle and the vector of each short stretch."""
    for ring in rings:
        for start, end in zip(ring, ring[1:]):
            count = math.ceil(abs(end - start) / _LONGEST_STEP)
            step = (end - start) / max(count, 1)
            for index in range(count):
                yield start + (index + 0.5) * step, step


def _walls(stretches: list[tuple[float, float]]) -> list[float]:
    """Where, along one axis, the outline runs across it for some length; and both ends.

    `stretches` have a place on that axis and a length.
    """
    first, last = min(stretches)[0] - 3, max(stretches)[0] + 3
    stretches = [(place, length) for place, length in stretches if length > 0]
    profile = [0.0] * (int((last - first) * _BINS) + 2 * _REACH)
    for place, length in stretches:
        for index, weight in enumerate(_BLUR, int((place - first) * _BINS) - _REACH):
            profile[index] += weight * length
    walls = [first]
    for index, height in enumerate(profile):
        if height and height >= max(profile[max(index - _REACH, 0) : index + _REACH + 1]):
            peak = first + (index + 0.5) / _BINS
            near = [one for one in stretches if abs(one[0] - peak) < _CLOSEST_WALLS / 2]
            total = sum(length for _, length in near)
            if total >= _SHORTEST_WALL:
                wall = sum(place * length for place, length in near) / total
                if wall > walls[-1] + 1:
                    walls.append(wall)
    return [*walls, last]


def _areas(rings: Sequence[Ring], xs: list[float], ys: list[float]) -> dict[Cell, float]:
    """The area inside the rings in each cell, by Green's theorem."""
    areas: dict[Cell, float] = defaultdict(float)
    for ring in rings:
        places = [(point, bisect(xs, point.real), bisect(ys, point.imag)) for point in ring]
        for (start, x0, y0), (end, x1, y1) in zip(places, places[1:]):
            step, cuts = end - start, [0.0, 1.0]
            if x0 != x1:
                cuts += [(x - start.real) / step.real for x in xs[min(x0, x1) : max(x0, x1)]]
            if y0 != y1:
                cuts += [(y - start.imag) / step.imag for y in ys[min(y0, y1) : max(y0, y1)]]
            cuts.sort()
            for since, until in zip(cuts, cuts[1:]):
                middle = start + step * (since + until) / 2
                row, rise = bisect(ys, middle.imag) - 1, step.imag * (until - since)
                if 0 <= row < len(ys) - 1:
                    for column in range(min(bisect(xs, middle.real), len(xs) - 1)):
                        areas[column, row] += (min(middle.real, xs[column + 1]) - xs[column]) * rise
    return {cell: abs(area) for cell, area in areas.items()}


def _around(cells: set[Cell]) -> list[list[Cell]]:
    """The rings of corners around the cells, a shell first. Empty where two only touch."""
    edges: set[tuple[Cell, Cell]] = set()
    for x, y in cells:
        corners = [(x, y), (x + 1, y), (x + 1, y + 1), (x, y + 1), (x, y)]
        edges.update(zip(corners, corners[1:]))
    boundary = [(start, end) for start, end in edges if (end, start) not in edges]
    following, rings = dict(boundary), []
    if len(following) < len(boundary):
        return []
    while following:
        path = [min(following)]
        while path[-1] in following:
            path.append(following.pop(path[-1]))
        turns = [b for a, b, c in zip(path, path[1:], path[2:]) if a[0] != c[0] and a[1] != c[1]]
        rings.append([path[0], *turns, path[0]])
    return rings


def square_rings(
    rings: Sequence[Ring],
    least_overlap: float = 0.0,
    seen: Sequence[Ring] = (),
    is_wall: Callable[[complex], bool] | None = None,
) -> list[list[complex]]:
    """One polygon's rings, squared. There are none if they fit worse than `least_overlap`.

    Where the edge of the imagery cuts it, `seen` is the ground that was looked at, and `is_wall`
    is false along that edge.
    """
    steps = [(at, step if not is_wall or is_wall(at) else 0j) for at, step in _steps(rings)]
    # Four times the angle makes the four walls of a rectangle point one way.
    heading = sum(step**4 / abs(step) ** 3 for _, step in steps if step)
    turn = cmath.rect(1, cmath.phase(heading) / 4)
    steps = [(at / turn, step / turn) for at, step in steps]
    # A rounded corner is part of neither wall.
    xs = _walls([(at.real, abs(step.imag) - abs(step.real)) for at, step in steps])
    ys = _walls([(at.imag, abs(step.real) - abs(step.imag)) for at, step in steps])

    inside = _areas([[point / turn for point in ring] for ring in rings], xs, ys)
    if seen:
        room = _areas([[point / turn for point in ring] for ring in seen], xs, ys)
    else:
        room = {(x, y): (xs[x + 1] - xs[x]) * (ys[y + 1] - ys[y]) for x, y in inside}
    filled = {cell for cell, area in inside.items() if 2 * area > room.get(cell, 0) > 1e-6}
    shared = sum(inside[cell] for cell in filled)
    either = sum(room[cell] for cell in filled) + sum(inside.values()) - shared
    if shared < least_overlap * either:
        return []
    return [[complex(xs[x], ys[y]) * turn for x, y in ring] for ring in _around(filled)]
