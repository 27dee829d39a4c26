"""Light and air that one flight has and the other lacks. Nothing on the ground changes."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import FloatMap, Image, Mask


def billows(side: int, rng: Generator, *cells: int) -> FloatMap:
    """Smooth noise of about unit spread. Each further size of cell counts half as much."""
    layers = (
        cv2.resize(rng.normal(0, 0.5**n, (count, count)), (side, side), None, 0, 0, cv2.INTER_CUBIC)
        for n, count in enumerate(cells)
    )
    return np.asarray(sum(layers), np.float32)


def low_sun(image: Image, tall: Mask, rng: Generator) -> Image:
    """Long, dark shadows beside what is `tall`."""
    bearing, length = rng.uniform(0, 2 * np.pi), rng.uniform(4, 16)
    cast = np.zeros(tall.shape, np.uint8)
    for step in np.arange(2, length, 2):
        shift = np.array([[1, 0, step * np.cos(bearing)], [0, 1, step * np.sin(bearing)]])
        cast |= cv2.warpAffine(tall.view(np.uint8), shift, tall.shape[::-1]) > 0
    ragged = billows(len(image), rng, len(image) // 5) > -0.8
    shade = cv2.GaussianBlur(((cast > 0) & ~tall & ragged).astype(np.float32), (0, 0), 0.7)
    return np.asarray(image * (1 - rng.uniform(0.45, 0.8) * shade[..., None]), np.uint8)


def other_exposure(image: Image, rng: Generator) -> Image:
    """Stretched until the shadows are black and the soil is white, or else dark and flat."""
    darkest, brightest = np.percentile(image[::4, ::4], (3, 97))
    black, white, colour = rng.uniform((10, 90, 0.45), (50, 170, 0.9))
    if rng.random() < 0.4:
        black, white, colour = rng.uniform((-10, 200, 0.8), (25, 275, 1.2))
    gain = min((white - black) / (brightest - darkest + 1), 2.5)
    grey = image.mean(-1, np.float32, keepdims=True)
    level = (black + white) / 2 + gain * (grey - (darkest + brightest) / 2)
    return np.asarray((level + colour * gain * (image - grey)).clip(0, 255), np.uint8)


def hazy(image: Image, rng: Generator) -> Image:
    """As a satellite sees it: soft, and behind an uneven veil."""
    soft = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.8, 2.4))
    veil = (rng.uniform(0, 0.5) + 0.12 * billows(len(image), rng, 3)).clip(0, 0.7)[..., None]
    air = rng.uniform(70, 170) * rng.uniform(0.93, 1.07, 3)
    return np.asarray(soft + veil * (air - soft), np.uint8)


def dormant(image: Image, grass: Mask, rng: Generator) -> Image:
    """Winter grass is as grey as paving, and only its texture and its shape tell them apart."""
    tint = rng.uniform(0.75, 1.3) * (1 + rng.uniform(0, 0.12) * np.array([1, 0, -1.2]))
    grey = image.mean(-1, np.float32, keepdims=True)
    where = cv2.GaussianBlur(grass.astype(np.float32), (0, 0), 1.5)[..., None] * rng.uniform(0.7, 1)
    return np.asarray((image + where * (grey * tint - image)).clip(0, 255), np.uint8)
