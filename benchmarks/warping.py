"""The CPU time of the engine's resampling against GDAL's warper, and how alike their pixels are."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio import Affine
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from benchmarks.hardware import describe_hardware
from changecap.arrays import Image
from changecap.imagery.grid import Grid
from changecap.imagery.projection import project
from changecap.imagery.reader import Area, SourceReader
from changecap.imagery.source import SourceOptions, open_unstretched
from changecap.imagery.synthetic import CRS, NORTH, WEST, draw_pair

_BLOCK = 1024  # pixels of the grid
_CASES = {  # the file's CRS, and its pixel size in that CRS's unit
    "the grid's own pixels": (CRS, 0.5),
    "0.6 m": (CRS, 0.6),
    "0.3 m": (CRS, 0.3),
    "0.15 m": (CRS, 0.15),
    "1 m": (CRS, 1),
    "1.5 ft, State Plane": ("EPSG:2277", 1.5),
    "degrees": ("EPSG:4326", 5e-6),
}


def _write(path: Path, image: Image, crs: str, pixel: float) -> None:
    """A file that covers the block with a margin."""
    x, y = project([WEST - 30, WEST + 542], [NORTH + 30, NORTH - 542], CRS, crs)
    width, height = (int(abs(ends[1] - ends[0]) / pixel) for ends in (x, y))
    place = Affine(pixel, 0, x[0], 0, -pixel, y[0])
    with rasterio.open(path, "w", "GTiff", width, height, 3, crs, place, "uint8", tiled=True) as f:
        f.write(cv2.resize(image, (width, height)).transpose(2, 0, 1))


def _timed(read: Callable[[], Image]) -> tuple[float, Image]:
    """The best of three, so that the file's blocks are decoded already for both."""
    seconds = []
    for _ in range(3):
        started = time.process_time()
        pixels = read()
        seconds.append(time.process_time() - started)
    return min(seconds), pixels


def _compare(path: Path) -> str:
    reader = SourceReader(
        open_unstretched(SourceOptions(path)), Grid(CRS, WEST, NORTH, 0.5, 0.5, 4, 4)
    )
    ours, pixels = _timed(lambda: reader.read(Area(0, 0, _BLOCK, _BLOCK)).pixels)
    reader.close()
    grid = {"crs": CRS, "transform": Affine(0.5, 0, WEST, 0, -0.5, NORTH), "add_alpha": True}

    def warp(resampling: Resampling) -> Image:
        with WarpedVRT(file, width=_BLOCK, height=_BLOCK, resampling=resampling, **grid) as view:
            return cv2.merge(list(view.read(window=Window(0, 0, _BLOCK, _BLOCK))[:3]))

    with rasterio.open(path) as file:
        cubic, warped = _timed(lambda: warp(Resampling.cubic))
        bilinear, _ = _timed(lambda: warp(Resampling.bilinear))
    difference = cv2.absdiff(pixels, warped).mean()
    return f"{cubic / ours:.1f}x | {bilinear / ours:.1f}x | {difference:.1f}"


def main() -> None:
    cv2.setNumThreads(1)
    image = np.ascontiguousarray(draw_pair()[1], np.uint8)
    print(f"{describe_hardware()}\n")
    print("| File | GDAL cubic | GDAL bilinear | Mean difference, in levels |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for index, (name, (crs, pixel)) in enumerate(_CASES.items()):
            _write(path := Path(scratch, f"{index}.tif"), image, crs, pixel)
            print(f"| {name} | {_compare(path)} |", flush=True)


if __name__ == "__main__":
    main()
