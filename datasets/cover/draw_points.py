"""Draws the places of points.csv, unlabelled: python draw_points.py DATA_FOLDER > drawn.csv"""

from __future__ import annotations

import csv
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from changecap.arrays import Image, Mask
from changecap.training.data.images import read_rgb
from changecap.training.data.pairs import Pair, read_pairs

DATASETS = ("levir-cc", "naip", "cropland", "disasters", "buildings", "pools", "roads")
# Split, dataset, sample and count.
DRAWS = [
    *(("test", name, "random", 66) for name in DATASETS),
    *(("val", name, "random", 24) for name in DATASETS),
    ("test", "pools", "pool", 22),
    ("val", "pools", "pool", 8),
    ("test", "cropland", "water", 48),
    ("val", "cropland", "water", 16),
    # To make up for those that could not be told.
    *(("test", name, "random", 12) for name in DATASETS),
    *(("val", name, "random", 5) for name in DATASETS),
]


def candidates(sample: str, pair: Pair, image: Image) -> Mask:
    """Pools are drawn within their masks. Water has none, so it is sought on smooth ground."""
    if sample == "pool":
        return np.asarray(pair.marks()) == 1
    if sample == "water":
        grey = image.mean(-1, np.float32)
        return cv2.blur(grey**2, (21, 21)) - cv2.blur(grey, (21, 21)) ** 2 < 9
    return np.asarray(image.any(-1))


def draw(data: Path) -> Iterator[tuple[str, str, str, int, int, str]]:
    rng = np.random.default_rng(0)
    for split, name, sample, count in DRAWS:
        pairs = read_pairs(data / name, split)
        while count:
            pair = pairs[rng.integers(len(pairs))]
            path = (pair.before, pair.after)[rng.integers(2)]
            places = np.argwhere(candidates(sample, pair, read_rgb(path)))
            if len(places) >= (3000 if sample == "water" else 1):
                y, x = rng.choice(places).tolist()
                yield name, split, path.relative_to(data / name).as_posix(), x, y, sample
                count -= 1


if __name__ == "__main__":
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["dataset", "split", "file", "x", "y", "sample"])
    writer.writerows(draw(Path(sys.argv[1])))
