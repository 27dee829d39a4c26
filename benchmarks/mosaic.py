"""Large GeoTIFFs laid out from real LEVIR-CC pairs."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

from changecap.imagery.synthetic import CRS, NORTH, WEST
from changecap.training.data.pairs import TILE, read_pairs

COUNTY, BUILDING_SITE = 0.05, 0.6  # shares of changed tiles


def write_mosaic(
    levir: Path, folder: Path, tiles: int, changed_share: float = BUILDING_SITE
) -> list[Path]:
    """Before and after, tiled and deflated as orthophotos usually are.

    The pairs are held-out ones: a model dismisses quiet pairs that it was trained on too soon.
    """
    pairs = read_pairs(levir, "test")
    kinds = [[p.images() for p in pairs if p.changed == changed] for changed in (False, True)]
    columns = next(
        n for n in range(math.isqrt(tiles), 0, -1) if tiles % n == 0 and (n % 4 == 0 or n == 1)
    )
    transform, rng = rasterio.Affine(0.5, 0, WEST, 0, -0.5, NORTH), np.random.default_rng(0)
    profile = ("w", "GTiff", columns * TILE, tiles // columns * TILE, 3, CRS, transform, "uint8")
    storage = {
        "tiled": True,
        "compress": "deflate",
        "zlevel": 1,
        "predictor": 2,
        "num_threads": "all_cpus",
    }
    paths = [folder / f"{date}-{tiles}-{changed_share}.tif" for date in ("before", "after")]
    with (
        rasterio.open(paths[0], *profile, **storage) as before,
        rasterio.open(paths[1], *profile, **storage) as after,
    ):
        for index, rank in enumerate(rng.permutation(tiles).tolist()):
            kind = kinds[rank < changed_share * tiles]
            window = Window(index % columns * TILE, index // columns * TILE, TILE, TILE)
            for file, image in zip((before, after), kind[rng.integers(len(kind))], strict=True):
                file.write(image.transpose(2, 0, 1), window=window)
    return paths


def repeated(path: Path, times: int) -> Path:
    """A VRT of one mosaic stacked from north to south, which spares gigabytes of disk."""
    with rasterio.open(path) as file:
        width, height = file.width, file.height
    size = f'xSize="{width}" ySize="{height}"'
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}">'
        + "".join(
            f'<SimpleSource><SourceFilename relativeToVRT="1">{path.name}</SourceFilename>'
            f'<SourceBand>{band}</SourceBand><SrcRect xOff="0" yOff="0" {size}/>'
            f'<DstRect xOff="0" yOff="{copy * height}" {size}/></SimpleSource>'
            for copy in range(times)
        )
        + "</VRTRasterBand>"
        for band in (1, 2, 3)
    )
    place = f"<SRS>{CRS}</SRS><GeoTransform>{WEST}, 0.5, 0, {NORTH}, 0, -0.5</GeoTransform>"
    shape = f'rasterXSize="{width}" rasterYSize="{height * times}"'
    path.with_suffix(".vrt").write_text(f"<VRTDataset {shape}>{place}{bands}</VRTDataset>")
    return path.with_suffix(".vrt")
