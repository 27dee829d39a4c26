"""Buildings found and false footprints on coarse pixels: run as they are, and enlarged."""

from __future__ import annotations

import argparse
import math
import tempfile
from pathlib import Path

import cv2
import numpy as np
import rasterio
import rasterio.features
import shapely
from rasterio import Affine

import changecap
from changecap.arrays import Image
from changecap.imagery.synthetic import CRS, NORTH, WEST
from changecap.results.reading import Result
from changecap.training.data.pairs import read_levir

_TRUE_M = 0.5
_SIZES_M = ((0.5, 0.5), (0.75, 0.75), (1, 1), (1.5, 1.5), (2, 2), (3, 3), (2, 0.5))
_ACROSS = 6  # pairs; a whole number of pixels at every size
_LEAST_M2 = 20


def _mosaics(levir: Path, count: int) -> list[Image]:
    """Before, after and the changed buildings, of `val` pairs of which half changed."""
    pairs = read_levir(levir, "val")
    kinds = [[pair for pair in pairs if pair.changed == changed] for changed in (True, False)]
    half = math.ceil(count / 2 / _ACROSS) * _ACROSS
    chosen = [kind[index * len(kind) // half] for kind in kinds for index in range(half)]
    layers = zip(*((*pair.images(), pair.building_mask()) for pair in chosen), strict=True)
    return [
        np.vstack([np.hstack(tiles[at : at + _ACROSS]) for at in range(0, len(tiles), _ACROSS)])
        for tiles in layers
    ]


def _place(pixel_m: float) -> Affine:
    return Affine(pixel_m, 0, WEST, 0, -pixel_m, NORTH)


def _write(path: Path, image: Image, pixel_m: float) -> Path:
    scale = _TRUE_M / pixel_m
    planes = cv2.resize(image, None, None, scale, scale, cv2.INTER_AREA).transpose(2, 0, 1)
    with rasterio.open(
        path, "w", "GTiff", *planes.shape[::-1], CRS, _place(pixel_m), "uint8"
    ) as file:
        file.write(planes)
    return path


def _score(result: Path, buildings: list[shapely.Geometry]) -> str:
    """Found: footprints cover half of a building. False: a tenth of a footprint at most is one."""
    found = [row["shape"] for row in Result(result).rows("changes")]
    drawn, true = shapely.union_all(found), shapely.union_all(buildings)
    hits = sum((house & drawn).area >= house.area / 2 for house in buildings) if found else 0
    false = sum((shape & true).area <= shape.area / 10 for shape in found)
    return f"{hits} found, {false} false"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levir", type=Path, help="a LEVIR-CC folder")
    parser.add_argument("--model", help="a change model; the bundled one by default")
    parser.add_argument("--pairs", type=int, default=48, help="of `val`; at most 72")
    arguments = parser.parse_args()
    *dates, mask = _mosaics(arguments.levir, min(72, arguments.pairs))
    outlines = rasterio.features.shapes(mask, mask > 0, transform=_place(_TRUE_M))
    shapes = (shapely.geometry.shape(outline) for outline, _ in outlines)
    buildings = [shape for shape in shapes if shape.area >= _LEAST_M2]
    print(f"{mask.size // 256**2} pairs, {len(buildings)} changed buildings\n")
    print(f"| Pixels | At the coarser size | Enlarged to {_TRUE_M} m |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for sizes in _SIZES_M:
            before, after = (
                _write(Path(scratch, f"{index}.tif"), dates[index], sizes[index])
                for index in (0, 1)
            )
            output, scores = Path(scratch, "result.gpkg"), {}
            for resolution in {max(sizes), _TRUE_M}:
                changecap.caption(
                    before,
                    after,
                    output,
                    model=arguments.model,
                    resolution=resolution,
                    scenes="none",
                    register=False,  # the pairs of a mosaic share no shift
                    overwrite=True,
                )
                scores[resolution] = _score(output, buildings)
            name = " before, ".join(f"{size:g} m" for size in dict.fromkeys(sizes))
            name += " after" if sizes[0] != sizes[1] else ""
            print(f"| {name} | {scores[max(sizes)]} | {scores[_TRUE_M]} |", flush=True)


if __name__ == "__main__":
    main()
