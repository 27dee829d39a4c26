"""Cuts windows out of samples: where, at what scale, and how far one date is displaced."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import Image, Mask
from changecap.training.change.samples import (
    BUILT_AFTER,
    BUILT_BEFORE,
    CHANGE,
    GROUND,
    UNKNOWN,
    YES,
    Sample,
)

MARGIN = 18  # pixels around a window, and so the greatest displacement: 9 m


def window(
    sample: Sample, side: int, zoom: float, degrees: float, focus: Mask | None, rng: Generator
) -> Sample:
    """A copy of `side` pixels and the margin, mirrored where it leaves the picture.

    It holds a cell of `focus`, which marks every fourth pixel.
    """
    size = np.array(sample.labels.shape[1::-1])
    reach = np.minimum(side / zoom, size) / 2
    centre = rng.uniform(reach, size - reach)
    if focus is not None and len(spots := np.argwhere(focus)):
        centre = 4 * rng.choice(spots)[::-1] + 0.75 * rng.uniform(-reach, reach)
    centre = centre.clip(reach, size - reach).round() - 0.5
    whole = side + 2 * MARGIN
    matrix = cv2.getRotationMatrix2D(tuple(centre), degrees, zoom)
    matrix[:, 2] += (whole - 1) / 2 - centre

    def cut(layer: Image, method: int) -> Image:
        return cv2.warpAffine(layer, matrix, (whole, whole), None, method, cv2.BORDER_REFLECT)

    before, after = (cut(date, cv2.INTER_LINEAR) for date in (sample.before, sample.after))
    labels, cover = (cut(layer, cv2.INTER_NEAREST) for layer in (sample.labels, sample.cover))
    return replace(sample, before=before, after=after, labels=labels, cover=cover)


def without_margin(sample: Sample, shift: float, rng: Generator) -> Sample:
    """Displaces the date that lacks the changed buildings, so that their outlines stay true."""
    changed = sample.labels[sample.labels[..., CHANGE] == YES]
    had, has = (bool((changed[:, date] == YES).any()) for date in (BUILT_BEFORE, BUILT_AFTER))
    if len(changed) and had == has:
        shift = min(shift, 2)
    elif not len(changed) and (sample.labels[..., GROUND] == YES).any():
        shift = min(shift, 4)  # changed ground has edges on both dates
    angle, side = rng.uniform(0, 2 * np.pi), len(sample.labels) - 2 * MARGIN
    top, left = (MARGIN + round(shift * part) for part in (np.sin(angle), np.cos(angle)))
    fixed = np.s_[MARGIN:-MARGIN, MARGIN:-MARGIN]
    moved = np.s_[top : top + side, left : left + side]
    before, after = (fixed, moved) if had else (moved, fixed)
    labels = sample.labels[fixed].copy()
    labels[..., BUILT_BEFORE] = sample.labels[before][..., BUILT_BEFORE]
    labels[..., BUILT_AFTER] = sample.labels[after][..., BUILT_AFTER]
    cover = np.stack([sample.cover[before][..., 0], sample.cover[after][..., 1]], -1)
    old, new = sample.before[before].copy(), sample.after[after].copy()
    return replace(sample, before=old, after=new, labels=labels, cover=cover)


def halved(sample: Sample) -> Sample:
    """As the first look sees a tile."""
    size = (len(sample.labels) // 2,) * 2
    before, after = (
        cv2.resize(date, size, interpolation=cv2.INTER_AREA)
        for date in (sample.before, sample.after)
    )
    labels, cover = sample.labels[::2, ::2].copy(), sample.cover[::2, ::2].copy()
    return replace(sample, before=before, after=after, labels=labels, cover=cover)


def with_no_data(sample: Sample, rng: Generator) -> Sample:
    """The edge of a survey: the engine blacks out what either date lacks on both."""
    side = len(sample.labels)
    valid = np.ones((side, side), np.uint8)
    ends = rng.integers(16, side, 2) if rng.random() < 0.5 else [rng.integers(16, side)] * 2
    corners = [(ends[0], 0), (side, 0), (side, side), (ends[1], side)]
    cv2.fillPoly(valid, [np.array(corners, np.int32)], (0,))
    before, after, labels = (
        cv2.bitwise_and(layer, layer, mask=valid)
        for layer in (sample.before, sample.after, sample.labels)
    )
    cover = np.where(valid[..., None], sample.cover, np.uint8(UNKNOWN))
    return Sample(before, after, labels, cover, None)
