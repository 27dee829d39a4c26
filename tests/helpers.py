"""Makes rasters, vectors and reviews for the tests."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from rasterio import Affine

from changecap.imagery import synthetic
from changecap.results.reading import Result

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("CHANGECAP_DATA") or ROOT.parent / "shared" / "data")
CRS, WEST, NORTH = synthetic.CRS, synthetic.WEST, synthetic.NORTH
TRANSFORM = Affine(0.5, 0, WEST, 0, -0.5, NORTH)
DEMO_CHANGED = [3, 4, 7, 9]
COMMAND = [sys.executable, "-m", "changecap"]
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT / "engine")}

needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="the real data is absent; set CHANGECAP_DATA"
)


def write_raster(path, image, transform=TRANSFORM, crs=CRS, driver="GTiff", set_up=None, **profile):
    planes = np.atleast_3d(image).transpose(2, 0, 1)
    count, height, width = planes.shape
    with rasterio.open(
        path, "w", driver, width, height, count, crs, transform, planes.dtype, **profile
    ) as file:
        if set_up:
            set_up(file)
        file.write(planes)
    return path


def write_shapes(path, shapes, crs=CRS, properties=None):
    features = [
        {"type": "Feature", "properties": own, "geometry": shapely.geometry.mapping(shape)}
        for shape, own in zip(shapes, properties or [{}] * len(shapes), strict=True)
    ]
    named = {"type": "name", "properties": {"name": crs}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": named, "features": features}))
    return path


def pixel_box(left, top, right, bottom):
    return shapely.box(WEST + left / 2, NORTH - bottom / 2, WEST + right / 2, NORTH - top / 2)


def rows(path, layer="tiles"):
    return Result(path).rows(layer)


def changed_ids(path):
    return [tile["tile_id"] for tile in rows(path) if tile["status"] == "changed"]


def content(path):
    return {layer: rows(path, layer) for layer in ("tiles", "changes", "attention")}


def edit(path, sql, *values):
    """As QGIS would. The spatial index's triggers name functions that only GDAL has."""
    with closing(sqlite3.connect(path)) as database, database:
        for name in ("IsEmpty", "MinX", "MaxX", "MinY", "MaxY"):
            database.create_function(f"ST_{name}", 1, lambda _: 0)
        database.execute(sql, values)


def command(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], env=ENVIRONMENT, capture_output=True, text=True, **options
    )
