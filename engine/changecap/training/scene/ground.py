"""Tiles of ordinary ground, cut from the pictures that have a map of land cover.

RSICD and UCM show landmarks, so a captioner that knows only them takes a field for a ball park.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from changecap.errors import DatasetError
from changecap.imagery.grid import TILE
from changecap.resultfile.cover_words import CLASSES
from changecap.training.data.cover_maps import NO_COVER, CoverMaps
from changecap.training.data.images import read_rgb
from changecap.training.data.scenes import Scene
from changecap.training.scene.ground_sentences import SIDE, ground_sentence

_LEAST_KNOWN = 0.7  # of a tile
_LABEL = "ordinary ground"


def _mapped_tiles(picture: Path, maps: CoverMaps) -> Iterator[Scene]:
    """The picture is stretched to the nearest whole number of tiles each way."""
    pixels = read_rgb(picture)
    rows, columns = (max(1, round(side / TILE)) for side in pixels.shape[:2])
    pixels = cv2.resize(pixels, (columns * TILE, rows * TILE))
    whole = maps.of(picture, (rows * SIDE, columns * SIDE))
    for row, column in np.ndindex(rows, columns):
        cover = whole[row * SIDE :, column * SIDE :][:SIDE, :SIDE].copy()
        if (cover != NO_COVER).mean() >= _LEAST_KNOWN:
            tile = pixels[row * TILE :, column * TILE :][:TILE, :TILE].copy()
            yield Scene(picture, (ground_sentence(cover),), _LABEL, tile, cover)


def read_ground(zips: Sequence[Path], captioned: Sequence[Path]) -> list[Scene]:
    """Pictures in the `captioned` datasets are left out: people have described those."""
    maps = CoverMaps(list(CLASSES))
    for path in zips:
        maps.add(path, captioned[0].resolve().parent)
    maps.keep_to(CLASSES)
    roots = {folder.resolve() for folder in captioned}
    pictures = sorted(path for path in maps.pictures if roots.isdisjoint(path.parents))
    scenes = [scene for picture in pictures for scene in _mapped_tiles(picture, maps)]
    if not scenes:
        raise DatasetError(
            "The cover maps give no tile to write a sentence for. They need pictures outside the "
            f"captioned datasets, mapped for the most part as {', '.join(CLASSES)}."
        )
    return scenes


def dataset_folders(ground: Sequence[Scene], captioned: Sequence[Path]) -> list[Path]:
    """Those that the tiles were cut from, for the model's record."""
    root = captioned[0].resolve().parent
    inside = (scene.path for scene in ground if scene.path.is_relative_to(root))
    return sorted({root / path.relative_to(root).parts[0] for path in inside})
