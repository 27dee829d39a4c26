"""Draws a suburb whose every building is known, as an office's imagery and building layer."""

import cv2
import numpy as np
import shapely.affinity

from tests.helpers import pixel_box, write_raster, write_shapes

SIDE = 768
ROOFS = [(190, 185, 180), (170, 95, 80), (120, 120, 130), (225, 222, 215)]


def houses(side=SIDE):
    """Left, top, right and bottom of nine to a tile, none on a tile's edge."""
    rng = np.random.default_rng(1)
    lots = [tile + lot for tile in range(0, side, 256) for lot in (24, 104, 184)]
    corners = [np.add((x, y), rng.integers(0, 14, 2)) for y in lots for x in lots]
    return [(*corner.tolist(), *(corner + rng.integers(20, 34, 2)).tolist()) for corner in corners]


def draw(boxes, side=SIDE, seed=0):
    grass = cv2.resize(np.random.default_rng(0).normal(0, 9, (side // 12,) * 2), (side, side))
    picture = (
        grass[..., None] + (78, 108, 62) + np.random.default_rng(seed).normal(0, 3, (side, side, 3))
    )
    for left, top, right, bottom in boxes:
        picture[top + 3 : bottom + 3, left + 3 : right + 3] *= 0.5
        picture[top:bottom, left:right] = ROOFS[(left + top) % len(ROOFS)]
    return picture.clip(1, 254).astype(np.uint8)


def mask_of(boxes, side=SIDE):
    mask = np.zeros((side, side), bool)
    for left, top, right, bottom in boxes:
        mask[top:bottom, left:right] = True
    return mask


def write_image(path, boxes, side=SIDE, seed=0):
    return write_raster(path, draw(boxes, side, seed))


def write_layer(path, boxes, properties=None, off_m=(0, 0)):
    shapes = [shapely.affinity.translate(pixel_box(*box), *off_m) for box in boxes]
    return write_shapes(path, shapes, properties=properties)
