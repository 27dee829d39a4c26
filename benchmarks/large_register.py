"""The peak memory of `reconcile` with a county's register, on drawn houses.

The image is one drawn band of streets, repeated southward. In each band the register lacks one
building in fifty, and has as many that are gone.
"""

from __future__ import annotations

import argparse
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio
import shapely

from benchmarks.county import measure
from benchmarks.mosaic import repeated
from changecap.imagery.projection import project_shapes
from changecap.imagery.synthetic import CRS, NORTH, WEST

_LOT, _ACROSS, _DOWN = 32, 512, 32  # pixels, and the lots of one band
_HOUSE = np.array([(0, 0), (9, 0), (9, 5), (7, 5), (7, 9), (0, 9)]) + 3.0  # metres, in its lot
_REGISTER_CRS = "EPSG:2277"  # not the imagery's, as in most offices


def _write_band(path: Path) -> None:
    lot = np.full((3, _LOT, _LOT), np.reshape((100, 140, 60), (3, 1, 1)), np.uint8)
    band = np.tile(lot, (_DOWN, _ACROSS))
    for row, column in (divmod(n, _ACROSS) for n in range(_DOWN * _ACROSS) if n % 50 != 25):
        roof = band[:, row * _LOT + 6 :, column * _LOT + 6 :]
        roof[:, :10, :18] = roof[:, :18, :14] = 215
    place = (CRS, rasterio.Affine(0.5, 0, WEST, 0, -0.5, NORTH))
    with rasterio.open(
        path, "w", "GTiff", *band.shape[::-1][:2], 3, *place, "uint8", tiled=True
    ) as file:
        file.write(band)


def _write_register(path: Path, buildings: int) -> None:
    lots = np.arange(2 * buildings)
    lots = lots[lots % (_DOWN * _ACROSS) % 50 > 0][:buildings]
    corners = np.column_stack([lots % _ACROSS, lots // _ACROSS]) * _LOT / 2
    houses = shapely.polygons((corners[:, None] + _HOUSE) * (1, -1) + (WEST + 1.5, NORTH - 1))
    columns = {
        "BLDG_ID": [f"B{lot:08d}" for lot in lots],
        "ADDRESS": [f"{lot % _ACROSS + 1} Street {lot // _ACROSS + 1}" for lot in lots],
    }
    wkb = shapely.to_wkb(project_shapes(houses, CRS, _REGISTER_CRS))
    fields = [np.array(column, object) for column in columns.values()]
    pyogrio.raw.write(path, wkb, fields, list(columns), geometry_type="Polygon", crs=_REGISTER_CRS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--buildings", type=int, default=500_000)
    parser.add_argument("--bands", type=int, help="of 256 tiles; by default, all of the register")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--write-to", type=Path, help=argparse.SUPPRESS)
    chosen = parser.parse_args()
    if chosen.write_to:
        _write_band(chosen.write_to / "band.tif")
        _write_register(chosen.write_to / "register.gpkg", chosen.buildings)
        return
    bands = chosen.bands or math.ceil(chosen.buildings / 0.98 / (_DOWN * _ACROSS))
    with tempfile.TemporaryDirectory() as scratch:
        # In a process of its own, or its memory would be counted in that of the run.
        writing = ["--write-to", scratch, "--buildings", str(chosen.buildings)]
        subprocess.run([sys.executable, "-m", "benchmarks.large_register", *writing], check=True)
        image = repeated(Path(scratch, "band.tif"), bands)
        arguments = f"reconcile {image.name} register.gpkg -o out.gpkg --scenes none"
        if chosen.model:
            Path(scratch, "model").symlink_to(chosen.model.resolve())
            arguments += " --model ./model"
        measure(f"{chosen.buildings:,} buildings, {256 * bands:,} tiles", Path(scratch), arguments)
        for layer in ("register", "changes"):
            count = pyogrio.read_info(Path(scratch, "out.gpkg"), layer)["features"]
            print(f"{count:,} rows in {layer}")


if __name__ == "__main__":
    main()
