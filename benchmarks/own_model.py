"""Trains a model of one's own, with Hurricane Michael's scenes standing in for an office's data.

xBD's outlines follow the roofs before the storm, so that date is the office's current imagery and
the date after the storm is its second flight. The damage grades are not used. The stand-in is
itself for research only, and the model is marked so.
"""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio.features
import shapely.affinity
import shapely.geometry

import changecap
from changecap.arrays import Image, Shapes
from changecap.training.core.recipe import parse_settings
from changecap.training.data.pairs import PIXEL_M, Pair, read_pairs
from changecap.training.exporting.model_card import scores_markdown

EVENT, CRS = "hurricane-michael", "EPSG:32616"
WEST, NORTH = 410_000, 3_360_000
SCENE_PIXELS, SPACING_PIXELS = 1024, 4096  # each scene is a place of its own


def scenes(data: Path, split: str) -> list[Pair]:
    return [pair for pair in read_pairs(data / "disasters", split) if EVENT in pair.before.name]


def write_raster(path: Path, picture: Image, transform: rasterio.Affine) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width, bands = picture.shape
    with rasterio.open(path, "w", "GTiff", width, height, bands, CRS, transform, "uint8") as file:
        file.write(picture.transpose(2, 0, 1))


def outlines(pair: Pair) -> Shapes:
    """In the scene's pixels."""
    built = np.asarray(pair.marks()) > 0
    traced = rasterio.features.shapes(built.view(np.uint8), built)
    return np.array([shapely.geometry.shape(outline) for outline, _ in traced], object)


@dataclass(frozen=True)
class Office:
    """Two folders of tiles and a building layer. The scenes lie in a row from west to east."""

    after: Path
    before: Path
    buildings: Path

    @staticmethod
    def place_of(chip: str, side: int) -> tuple[int, tuple[slice, slice]]:
        """The scene that a dataset's chip was cut from, and where."""
        top, across = (side * int(index) for index in chip.split("-"))
        scene, left = divmod(across, SPACING_PIXELS)
        return scene, np.s_[top : top + side, left : left + side]


def write_office(pairs: Sequence[Pair], layers: Sequence[Shapes], folder: Path) -> Office:
    office, features = Office(folder / "after", folder / "before", folder / "buildings.geojson"), []
    for number, (pair, layer) in enumerate(zip(pairs, layers, strict=True)):
        west = WEST + number * SPACING_PIXELS * PIXEL_M
        transform = rasterio.Affine(PIXEL_M, 0, west, 0, -PIXEL_M, NORTH)
        for date, picture in zip((office.after, office.before), pair.images(), strict=True):
            write_raster(date / f"{number:03}.tif", picture, transform)
        for outline in layer:
            placed = shapely.affinity.affine_transform(outline, transform.to_shapely())
            geometry = shapely.geometry.mapping(placed)
            features.append({"type": "Feature", "properties": {}, "geometry": geometry})
    crs = {"type": "name", "properties": {"name": CRS}}
    content = {"type": "FeatureCollection", "crs": crs, "features": features}
    office.buildings.write_text(json.dumps(content))
    return office
