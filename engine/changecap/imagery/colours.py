"""Notices a picture that is stored as red, green and blue, but is grey or colour infrared."""

from __future__ import annotations

import contextlib
import math

import numpy as np
from rasterio.errors import RasterioError

from changecap.arrays import FloatMap
from changecap.imagery.bands import GREY, sample_windows
from changecap.imagery.rasters import open_raster
from changecap.imagery.source import Source

_FILES = 4
_LEAST_PIXELS = 500
_FLAT = 4  # levels; a sample that varies less shows no ground
_TINT = 3  # levels by which compression parts the bands of a grey picture


def _sample(source: Source) -> FloatMap:
    """Rows of red, green and blue, as the model would see them."""
    pixels = [np.zeros((0, 3), np.uint8)]
    for part in source.parts[:: math.ceil(len(source.parts) / _FILES)]:
        # The run reports what is damaged, tile by tile.
        with open_raster(part.path) as dataset, contextlib.suppress(RasterioError):
            for window in sample_windows(dataset):
                values, valid = part.layout.read(dataset, window, fills=False)
                pixels.append(source.stretch(values[::4, ::4])[valid[::4, ::4]])
    sample = np.concatenate(pixels)
    ground = (sample.max(1) > 0) & (sample.min(1) < 255)  # and no collar
    return sample[ground].astype(np.float32)


def _is_infrared(pixels: FloatMap) -> bool:
    """Plants are crimson there, and the first band hardly follows the two visible ones.

    Red soil and tiles have less blue than green, and so are not crimson.
    """
    red, green, blue = pixels.T
    crimson = np.mean((red > 1.2 * green + 3) & (blue >= green))
    unlike = 1 - np.asarray(np.corrcoef(pixels.T))
    if unlike[1, 2] > 0.5:  # in any photograph, two visible bands are much alike
        return False
    return bool(crimson > 0.25 or (crimson > 0.03 and unlike[0, 1] > 6 * unlike[1, 2]))


def colour_warning(source: Source, bands_flag: str) -> str:
    """Empty for natural colour, and where the file's header has already given its own doubt."""
    if source.parts[0].layout.doubt:
        return ""
    pixels = _sample(source)
    if len(pixels) < _LEAST_PIXELS or pixels.std(0).min() < _FLAT:
        return ""
    if np.mean(np.ptp(pixels, axis=1) <= _TINT) > 0.99:
        return f"{source.name} {GREY}."
    if _is_infrared(pixels):
        return (
            f"{source.name} looks like colour infrared, in which plants are red. The model learned "
            "on natural colour, so it will make many mistakes. Give the red, green and blue bands "
            f"with {bands_flag}, or use the natural-colour edition of the imagery."
        )
    return ""
