"""How far the before date lies from the after date, as a smooth field in grid pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from changecap.arrays import FloatMap, Image
from changecap.imagery.grid import TILE
from changecap.imagery.reader import Patch

MAX_SHIFT_M = 15.0
_SIDE = TILE // 2
_REACH = 40  # half-resolution pixels searched each way
_WINDOW = np.outer(*[np.hanning(_SIDE) ** 0.5] * 2).astype(np.float32)
_AGREEMENT = 2.5  # pixels
_CLEAR, _UNMISTAKABLE = 1.35, 1.9  # the correlation peak over its best rival


@dataclass(frozen=True)
class Match:
    place: tuple[float, float]  # in tiles: column, row
    shift: tuple[float, float]  # the after date's ground is found this far on in the before date
    clarity: float


def _spectrum(patch: Patch, valid: Image | None) -> NDArray[np.complex64] | None:
    grey = cv2.cvtColor(patch.pixels, cv2.COLOR_RGB2GRAY)
    grey = cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    # Edges outlast seasons and sensors; brightness does not.
    edges = cv2.magnitude(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1))
    mean = cv2.mean(edges, valid)[0]
    if mean < 6:
        return None
    edges = (edges - mean) * (_WINDOW if valid is None else _WINDOW * valid)
    return cv2.dft(edges, flags=cv2.DFT_COMPLEX_OUTPUT).view(np.complex64)[..., 0]


def measure(before: Patch, after: Patch, place: tuple[float, float]) -> Match | None:
    """Phase correlation of one tile. None where there is too little texture to tell."""
    shared, valid = before.valid & after.valid, None
    if not shared.all():
        valid = cv2.erode(shared[::2, ::2].astype(np.uint8), np.ones((5, 5), np.uint8))
        if valid.mean() < 0.3:
            return None
    old, new = _spectrum(before, valid), _spectrum(after, valid)
    if old is None or new is None:
        return None
    cross = old * new.conj()
    root = np.sqrt(np.abs(cross))
    cross *= 1 / (root * np.sqrt(root) + 1e-6)  # full whitening would lift the noise too
    surface = cv2.idft(cross[..., None].view(np.float32), flags=cv2.DFT_REAL_OUTPUT)
    surface = np.roll(surface, (_REACH, _REACH), (0, 1))[: 2 * _REACH + 1, : 2 * _REACH + 1]
    row, column = (
        int(i) + 1 for i in np.unravel_index(surface[1:-1, 1:-1].argmax(), (2 * _REACH - 1,) * 2)
    )
    peak = float(surface[row, column])
    across = column - _REACH + _vertex(surface[row, column - 1 : column + 2])
    down = row - _REACH + _vertex(surface[row - 1 : row + 2, column])
    surface[max(0, row - 3) : row + 4, max(0, column - 3) : column + 4] = 0
    return Match(place, (2 * across, 2 * down), peak / max(float(surface.max()), 1e-9))


def _vertex(three: FloatMap) -> float:
    curve = float(three[0] - 2 * three[1] + three[2])
    return float(np.clip(0.5 * float(three[0] - three[2]) / curve, -1, 1)) if curve < 0 else 0.0


def trusted(matches: Sequence[Match]) -> list[Match]:
    """Clear matches that another bears out. A rebuilt tile matches nothing, so it cannot drag."""
    clear = [match for match in matches if match.clarity >= _CLEAR]
    if len(clear) == 1:
        return clear if clear[0].clarity >= _UNMISTAKABLE else []

    def distances(points: Sequence[tuple[float, float]]) -> FloatMap:
        column = np.array(points, float).reshape(-1, 1, 2)
        return np.linalg.norm(column - column[:, 0], axis=-1)

    # Mosaics drift up to a pixel a tile.
    drift = distances([match.place for match in clear]).clip(max=6)
    agree = distances([match.shift for match in clear]) <= _AGREEMENT + drift
    support = (agree.sum(1) - 1).tolist()  # less its own
    needed = max(1, max(support, default=0) / 4)
    return [match for match, count in zip(clear, support, strict=True) if count >= needed]


def shifts_at(
    matches: Sequence[Match], places: Sequence[tuple[float, float]], reach: float
) -> FloatMap:
    """(places, 2): a local plane through the matches within about `reach` tiles, less outliers."""
    if not matches:
        return np.zeros((len(places), 2))
    shifts = np.array([match.shift for match in matches])
    apart = (np.array([match.place for match in matches]) - np.array(places)[:, None]) / reach
    nearness = 1 / (1 + (apart**2).sum(-1)) ** 2
    nearness /= nearness.max(1, keepdims=True)
    terms = np.concatenate([np.ones((*nearness.shape, 1)), apart], -1)
    weights = nearness
    for _ in range(4):
        weighted = (terms * weights[..., None]).transpose(0, 2, 1)
        # Damped slopes: a few matches must not tilt the field far beyond themselves.
        damping = np.diag([1e-9, 0.1, 0.1]) * weights.sum(1)[:, None, None]
        planes = np.linalg.solve(weighted @ terms + damping, weighted @ shifts)
        weights = nearness / (1 + ((terms @ planes - shifts) ** 2).sum(-1))
    return planes[:, 0]


@dataclass(frozen=True)
class ShiftField:
    """Matches from a fixed lattice over the whole overlap. Each block refines it locally."""

    matches: tuple[Match, ...] = ()
    reach: float = 1.0
    limit: float = 0.0  # the longest shift that is corrected, in pixels
    warning: str = ""

    def at(self, places: Sequence[tuple[float, float]]) -> FloatMap:
        return shifts_at(self.matches, places, self.reach)


def fit_field(probes: Sequence[Match], spacing: float, pixel_m: float) -> ShiftField:
    """`probes` holds every textured tile that was tried, `spacing` tiles apart."""
    limit = MAX_SHIFT_M / pixel_m + 1
    matches = trusted(probes)
    near = tuple(match for match in matches if math.hypot(*match.shift) <= limit)
    warning = ""
    if len(near) < len(matches) / 2:
        metres = float(np.median([math.hypot(*match.shift) for match in matches])) * pixel_m
        near, warning = (
            (),
            (
                f"The dates lie about {metres:.0f} m apart, more than the {MAX_SHIFT_M:g} m that "
                "is corrected. Expect false changes; georeference one image to the other first."
            ),
        )
    elif probes and len(near) < 0.1 * len(probes):
        warning = (
            "The dates could not be matched to each other, so their registration is unchecked. "
            "Unless nearly everything changed, make sure that they line up."
        )
    return ShiftField(near, max(1.5, spacing), limit, warning)
