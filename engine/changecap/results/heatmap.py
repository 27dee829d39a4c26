"""The change probability as a Cloud Optimized GeoTIFF, at a quarter of the grid's resolution."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
import rasterio
import rasterio.shutil
from rasterio.windows import Window

from changecap.arrays import FloatMap, Integers, Mask
from changecap.imagery.grid import TILE, Grid
from changecap.outlines.records import TileResult

SIDE = TILE // 4
NO_DATA = -1.0
_MISSING = 255
_PROBABILITIES = np.append(np.arange(_MISSING) / 100, NO_DATA).astype(np.float32)


def pack(probability: FloatMap, valid: Mask | None) -> bytes:
    """Whole percents, compressed: most of a county is zero."""
    percent = (100 * cv2.resize(probability.astype(np.float32), (SIDE, SIDE)) + 0.5).astype(
        np.uint8
    )
    if valid is not None:
        percent[~valid.reshape(SIDE, 4, SIDE, 4).all((1, 3))] = _MISSING
    return zlib.compress(percent.tobytes(), 1)


def unpack(heat: bytes) -> FloatMap:
    return _PROBABILITIES[np.frombuffer(zlib.decompress(heat), np.uint8)].reshape(SIDE, SIDE)


def write_heatmap(path: Path, tiles: Iterable[TileResult], grid: Grid, tile_ids: Integers) -> None:
    """Covers the bounding box of `tile_ids`. `path` lies in a scratch folder."""
    rows, columns = grid.position(tile_ids)
    top, left = int(rows.min()), int(columns.min())
    west, north = grid.to_map(left * TILE, top * TILE)
    cell = grid.tile_size / SIDE
    plain = path.with_suffix(".plain.tif")
    with rasterio.open(
        plain,
        "w",
        driver="GTiff",
        width=(int(np.ptp(columns)) + 1) * SIDE,
        height=(int(np.ptp(rows)) + 1) * SIDE,
        count=1,
        dtype="float32",
        nodata=NO_DATA,
        crs=grid.crs,
        transform=rasterio.Affine(cell, 0, west, 0, -cell, north),
        tiled=True,
        blockxsize=SIDE,
        blockysize=SIDE,
        sparse_ok=True,
        bigtiff="if_safer",
    ) as raster:
        raster.set_band_description(1, "change probability")
        for tile in tiles:
            if tile.heat:
                row, column = grid.position(tile.tile_id)
                window = Window((column - left) * SIDE, (row - top) * SIDE, SIDE, SIDE)
                raster.write(unpack(tile.heat)[None], window=window)
    rasterio.shutil.copy(
        plain,
        path,
        driver="COG",
        compress="deflate",
        level=1,
        overview_resampling="average",
        sparse_ok=True,
        bigtiff="if_safer",
    )
