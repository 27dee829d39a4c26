"""Reads and writes a dataset's pictures and masks."""

from __future__ import annotations

import warnings
from pathlib import Path

import cv2
import numpy as np
import rasterio

from changecap.arrays import Image
from changecap.errors import DatasetError


def read_rgb(path: Path, side: int | None = None) -> Image:
    """At its own size, unless a `side` is given."""
    pixels: Image | None
    try:
        if path.suffix.lower() in (".tif", ".tiff"):
            # OpenCV would multiply by NAIP's fourth band, which is tagged as alpha.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                with rasterio.open(path) as source:
                    bands = [1, 2, 3] if source.count >= 3 else [1, 1, 1]
                    pixels = np.ascontiguousarray(source.read(bands).transpose(1, 2, 0))
        else:
            # imread cannot open non-ASCII paths on Windows.
            decoded = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
            pixels = None if decoded is None else cv2.cvtColor(decoded, cv2.COLOR_BGR2RGB)
    except (OSError, cv2.error):
        pixels = None
    if pixels is None or pixels.dtype != np.uint8:
        raise DatasetError(f"{path} is missing or not an 8-bit image. Restore it or unlist it.")
    if side and pixels.shape[:2] != (side, side):
        pixels = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
    return pixels


def read_mask(path: Path, side: int | None = None) -> Image:
    """One value a pixel."""
    mask = read_rgb(path).max(-1)
    if side and mask.shape != (side, side):
        mask = cv2.resize(mask, (side, side), interpolation=cv2.INTER_NEAREST)
    return mask


def write_picture(path: Path, pixels: Image) -> None:
    """imwrite cannot open non-ASCII paths on Windows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    quality = [cv2.IMWRITE_JPEG_QUALITY, 97] if path.suffix == ".jpg" else []
    stored = pixels[..., ::-1] if pixels.ndim == 3 else pixels
    path.write_bytes(cv2.imencode(path.suffix, stored, quality)[1].tobytes())
