"""Spoils imagery as deliveries do, and reads it as a run would, without a model."""

from dataclasses import dataclass

import cv2
import numpy as np

from changecap.imagery.grid import TILE
from changecap.imagery.inputs import Imagery, open_imagery
from changecap.imagery.source import SourceOptions
from changecap.imagery.tiles import Block, TileReader


@dataclass
class Seen:
    """What the model is given, as whole pictures."""

    imagery: Imagery
    before: np.ndarray
    after: np.ndarray
    valid: np.ndarray
    cloud_m2: float
    skipped: int


def opened(*dates, **options):
    dates = [date if isinstance(date, SourceOptions) else SourceOptions(date) for date in dates]
    options = {"learned_m": 0.5, "suited_m": (0.35, 0.75), "register": False} | options
    return open_imagery(dates, **options)


def source_of(path):
    return opened(path).sources[0]


def read_tiles(imagery, side=4):
    grid = imagery.grid
    ids = range(1, grid.rows * grid.columns + 1)
    with TileReader(imagery.sources, grid, imagery.exclude) as reader:
        blocks = {Block.around(tile_id, grid, side, side) for tile_id in ids}
        return [tile for b in blocks for tile in reader.read_block(b, imagery.shifts, ids)]


def read_all(*dates, side=4, **options):
    imagery = opened(*dates, **options)
    grid, tiles = imagery.grid, read_tiles(imagery, side)
    pictures = np.zeros((2, grid.rows * TILE, grid.columns * TILE, 3), "uint8")
    valid = np.zeros(pictures.shape[1:3], bool)
    for tile in tiles:
        row, column = grid.position(tile.tile_id)
        box = np.s_[row * TILE : (row + 1) * TILE, column * TILE : (column + 1) * TILE]
        if not tile.skip_reason:
            pictures[0][box], pictures[1][box] = tile.dates[0], tile.dates[-1]
            valid[box] = True if tile.valid is None else tile.valid
    cloud_m2 = sum(tile.cloud_pixels for tile in tiles) * grid.pixel_m**2
    return Seen(imagery, *pictures, valid, cloud_m2, sum(bool(t.skip_reason) for t in tiles))


def sixteen_bit(image):
    return image.astype("uint16") * 6 + 100


def painted(image, where, value):
    image = image.copy()
    image[where] = value
    return image


def region(shape, where):
    return painted(np.zeros(shape[:2], bool), where, True)


def billows(rng, shape, size):
    """Smooth noise with a spread of 1."""
    coarse = rng.normal(size=(shape[0] // size + 2, shape[1] // size + 2)).astype("float32")
    field = cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return (field - field.mean()) / field.std()


def cloud_cover(rng, shape, share):
    """Opacity: 1 on about `share` of the picture, fading out over some tens of pixels."""
    field = billows(rng, shape, 300) + 0.1 * billows(rng, shape, 40)
    return ((field - np.quantile(field, 1 - share)) * 6 + 1).clip(0, 1)


def veiled(image, opacity, brightness):
    mixed = image + opacity[..., None] * (np.atleast_3d(brightness) - image.astype(float))
    return mixed.clip(0, np.iinfo(image.dtype).max).round().astype(image.dtype)


def difference(one, other, where=...):
    """The mean, in 8-bit levels."""
    return np.abs(one[where].astype(int) - other[where]).mean()
