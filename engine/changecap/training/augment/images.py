"""Changes of light, sharpness and geometry that leave the ground as it is."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import FloatMap, Image, Mask

_LUMA = np.array([0.299, 0.587, 0.114])
_WARM, _GREEN = np.array([1, 0, -1.4]), np.array([-0.6, 0.6, -1.3])


def turn_image(image: Image, turn: int) -> Image:
    """The flips and quarter turns, numbered as `rewriting.turned` numbers them."""
    if turn & 1:
        image = cv2.flip(image, 1)
    if turn & 2:
        image = cv2.flip(image, 0)
    return cv2.transpose(image) if turn & 4 else image


def billows(side: int, rng: Generator, *grains: tuple[int, float]) -> FloatMap:
    """Smooth noise. Each grain is a number of cells across, and their spread."""
    layers = (
        cv2.resize(rng.normal(0, spread, (cells, cells)), (side, side), None, 0, 0, cv2.INTER_CUBIC)
        for cells, spread in grains
    )
    return np.asarray(sum(layers))


def adjust(image: Image, gain: FloatMap | float, contrast: float, saturation: float) -> Image:
    mixing = saturation * np.eye(3) + (1 - saturation) * _LUMA
    offset = np.full((3, 1), (1 - contrast) * float(np.dot(cv2.mean(image)[:3], _LUMA)))
    return cv2.transform(image, np.hstack([contrast * mixing, offset]) * np.reshape(gain, (-1, 1)))


def other_camera(image: Image, rng: Generator, strength: float = 1.0) -> Image:
    """The same ground under another sun, sensor and processing."""

    def factor(spread: float) -> float:
        return float(np.exp(strength * rng.uniform(-spread, spread)))

    cast = np.array([factor(0.1) for _ in range(3)])
    saturation = 0.0 if rng.random() < 0.02 * strength else factor(0.5)
    image = adjust(image, factor(0.3) * cast, factor(0.35), saturation)
    image = cv2.LUT(image, (255 * np.linspace(0, 1, 256) ** factor(0.3)).astype(np.uint8))
    choice = rng.random() / strength
    if choice < 0.25:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.6))
    elif choice < 0.45:
        amount = rng.uniform(0.4, 1.5)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (0, 0), 1.2), -amount, 0)
    if rng.random() < 0.2 * strength:
        grain = rng.standard_normal((*image.shape[:2], 1), np.float32) * rng.uniform(2, 7)
        image = np.clip(image + grain, 0, 255).astype(np.uint8)
    return image


def other_survey(dates: tuple[Image, Image], rng: Generator) -> tuple[Image, Image]:
    """Both dates washed out, darkened or tinted alike, as whole surveys are."""
    black, white = rng.choice([(rng.uniform(0, 130), 255.0), (0.0, rng.uniform(120, 255))])
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(
        rng.uniform(-0.5, 0.5) + rng.normal(0, 0.1, 3)
    )
    table = (black + (white - black) * levels * rng.uniform(0.85, 1.15, 3)).clip(0, 255)
    before, after = (cv2.LUT(date, table.astype(np.uint8)[None]) for date in dates)
    return before, after


def reroofed(image: Image, mask: Image, rng: Generator) -> Image:
    """Tile, tan or pale roofs, with their shading kept. LEVIR's are nearly all grey."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    warmth = rng.uniform(0.05, 0.25)
    colour = rng.uniform(115, 195) * np.array([1 + 0.7 * warmth, 1 - 0.1 * warmth, 1 - warmth])
    shading = (grey / max(1.0, float(grey[mask > 0].mean()))) ** rng.uniform(0.4, 1)
    cover = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1)[..., None]
    return (image + cover * (shading[..., None] * colour - image)).clip(0, 255).astype(np.uint8)


def warp(
    image: Image, zoom: float = 1.0, shift: tuple[float, float] = (0, 0), degrees: float = 0.0
) -> Image:
    """Zoom and rotate about the centre, then shift. The rim is mirrored."""
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, zoom)
    matrix[:, 2] += shift
    return cv2.warpAffine(image, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)


def other_season(image: Image, grass: Mask, rng: Generator) -> Image:
    """What is green withers in patches, or else dry `grass` turns green."""
    pixels = image.astype(np.float32)
    red, green, blue = cv2.split(cv2.GaussianBlur(pixels, (0, 0), 1))
    leafy = ((2 * green - red - blue) / (green + 20) * 8).clip(0, 1)
    if rng.random() < 0.65:
        where, tint = leafy, rng.uniform(1, 1.5) * (1 + rng.uniform(0.04, 0.2) * _WARM)
    else:
        where = np.maximum(leafy, cv2.GaussianBlur(grass.astype(np.float32), (0, 0), 2))
        tint = rng.uniform(0.65, 1) * (1 + rng.uniform(0.05, 0.25) * _GREEN)
    patches = cv2.resize(rng.normal(0.85, 0.25, (6, 6)), image.shape[1::-1]).clip(0, 1)
    recoloured = (pixels @ _LUMA)[..., None] * tint
    blended = pixels + (where * patches)[..., None] * (recoloured - pixels)
    return np.asarray(blended.clip(0, 255), np.uint8)


def shingled(image: Image, roofs: Mask, level: float) -> Image:
    """Grey roofs of about that brightness, with their shading kept."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    dull = (grey * level / max(1.0, float(grey[roofs].mean())))[..., None]
    cover = 0.85 * cv2.GaussianBlur(roofs.astype(np.float32), (0, 0), 0.8)[..., None]
    return np.asarray((image + cover * (dull - image)).clip(0, 255), np.uint8)
