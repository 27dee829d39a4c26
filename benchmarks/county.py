"""The time and memory of a county's report and plan, on invented parcels, permits and houses."""

from __future__ import annotations

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio
import shapely
from rasterio import Affine

import changecap
from benchmarks.hardware import describe_hardware
from changecap.imagery.grid import TILE, Grid
from changecap.imagery.projection import WGS84, project, project_shapes
from changecap.imagery.synthetic import CRS, NORTH, WEST, write_demo
from changecap.outlines.footprints import Footprint
from changecap.outlines.records import TileResult
from changecap.results.geopackage import write_result
from changecap.results.reading import Result

_LOT_PX, _ACROSS = 64, 500
_PARCELS_CRS = "EPSG:2277"  # not the imagery's, as in most offices


def _corners(parcels: int) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.divmod(np.arange(parcels), _ACROSS)
    return columns * _LOT_PX, rows * _LOT_PX


def _write_parcels(folder: Path, grid: Grid, parcels: int) -> None:
    x, y = _corners(parcels)
    lots = grid.shapes_to_map(shapely.box(x, y, x + _LOT_PX, y + _LOT_PX))
    columns = {
        "PIN": [f"{n:09d}" for n in range(parcels)],
        "ADDRESS": [f"{n % _ACROSS + 1} Street {n // _ACROSS + 1}" for n in range(parcels)],
        "OWNER": [f"Owner {n}" for n in range(parcels)],
    }
    wkb = shapely.to_wkb(project_shapes(lots, CRS, _PARCELS_CRS))
    fields = [np.array(column, object) for column in columns.values()]
    kind = {"geometry_type": "Polygon", "crs": _PARCELS_CRS}
    pyogrio.raw.write(folder / "parcels.gpkg", wkb, fields, list(columns), **kind)
    ward = shapely.box(*shapely.total_bounds(lots)).centroid.buffer(6000, 5000)
    names = [np.array(["W1"], object)]
    kind["crs"] = CRS
    pyogrio.raw.write(folder / "ward.gpkg", shapely.to_wkb([ward]), names, ["WARD"], **kind)


def _write_permits(folder: Path, grid: Grid, parcels: int, random: np.random.Generator) -> None:
    chosen = random.choice(parcels, parcels // 4, replace=False)
    x, y = (corner[chosen] + _LOT_PX / 2 for corner in _corners(parcels))
    longitudes, latitudes = project(*grid.to_map(x, y), CRS, WGS84)
    with (folder / "permits.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["Permit", "Parcel", "Type", "Issued", "Latitude", "Longitude"])
        for n, lot in enumerate(chosen):
            kind, day = "Fence" if n % 5 == 0 else "House", f"{n % 12 + 1}/{n % 28 + 1}/2021"
            writer.writerow([f"B-{n}", f"{lot:09d}", kind, day, latitudes[n], longitudes[n]])


def _write_result(folder: Path, grid: Grid, parcels: int, random: np.random.Generator) -> None:
    """A house on every other parcel. About one in six reaches over a parcel's line."""
    before, after = write_demo(folder)
    changecap.caption(before, after, folder / "demo.gpkg", scenes="none")
    run = Result(folder / "demo.gpkg").run | {"grid": vars(grid)}
    x, y = (corner[::2] + random.uniform(12, 52, parcels // 2) for corner in _corners(parcels))
    houses = shapely.buffer(shapely.points(x, y), 14, quad_segs=4)
    ids = grid.tile_id(y // TILE, x // TILE).astype(int).tolist()
    footprints = (
        Footprint(house, tile_id, "appeared", 0.9, house.area / 4, "a house is built", {})
        for house, tile_id in zip(houses, ids, strict=True)
    )
    tiles = [
        TileResult(tile_id, "changed", change_score=0.9, caption="houses are built", valid_m2=16384)
        for tile_id in sorted(set(ids))
    ]
    write_result(folder / "county.gpkg", lambda: tiles, grid, run, changes=footprints)


def _write_imagery(folder: Path, grid: Grid) -> None:
    """Sparse files, which take no room: planning reads hardly a pixel."""
    size = {"width": grid.columns * TILE, "height": grid.rows * TILE, "count": 3, "dtype": "uint8"}
    place = {"crs": CRS, "transform": Affine(0.5, 0, WEST, 0, -0.5, NORTH)}
    for name in ("old.tif", "new.tif"):
        rasterio.open(folder / name, "w", tiled=True, sparse_ok=True, **size, **place).close()


def write_county(folder: Path, parcels: int) -> None:
    tiles = (count * _LOT_PX // TILE + 1 for count in (_ACROSS, parcels // _ACROSS))
    grid, random = Grid(CRS, WEST, NORTH, 0.5, 0.5, *tiles), np.random.default_rng(0)
    _write_parcels(folder, grid, parcels)
    _write_permits(folder, grid, parcels, random)
    _write_imagery(folder, grid)
    _write_result(folder, grid, parcels, random)


def measure(name: str, folder: Path, arguments: str) -> None:
    started = time.perf_counter()
    command = [sys.executable, "-m", "changecap", *arguments.split()]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{name} failed")
    print(
        f"{name}: {time.perf_counter() - started:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} CPU-s, {usage.ru_maxrss / 1024:.0f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parcels", type=int, default=200_000)
    parser.add_argument("--folder", type=Path, help="keep the inputs here, and reuse them")
    parser.add_argument("--write-only", action="store_true", help=argparse.SUPPRESS)
    chosen = parser.parse_args()
    print(describe_hardware())
    if chosen.write_only:
        write_county(chosen.folder, chosen.parcels)
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = (chosen.folder or Path(scratch)).absolute()
        if not (folder / "county.gpkg").exists():
            # In a process of its own, or its memory would be counted in that of the others.
            folder.mkdir(exist_ok=True)
            writing = ["--write-only", "--folder", str(folder), "--parcels", str(chosen.parcels)]
            subprocess.run([sys.executable, "-m", "benchmarks.county", *writing], check=True)
        job = (
            "--overwrite --zones parcels.gpkg --zone-field PIN --zone-columns ADDRESS,OWNER "
            "--per-zone --known permits.csv --known-type-field Type --known-types House "
            "--known-date-field Issued --known-since 2020-01-01"
        )
        measure("XLSX by parcel", folder, f"report county.gpkg -o r.xlsx {job}")
        measure("The same of few changes", folder, f"report demo.gpkg -o few.xlsx {job}")
        ward = "--overwrite --zones ward.gpkg --zone-field WARD"
        measure("CSV by one ward", folder, f"report county.gpkg -o ward.csv {ward}")
        measure("plan --aoi", folder, "plan old.tif new.tif --aoi parcels.gpkg")


if __name__ == "__main__":
    main()
