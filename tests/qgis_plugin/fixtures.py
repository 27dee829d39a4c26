"""The files that the scenarios open. They are made outside QGIS, with the engine's libraries."""

import math
import threading
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import rasterio
from rasterio.warp import reproject

from changecap.imagery.grid import Grid
from changecap.imagery.projection import project
from changecap.results import geopackage
from changecap.results.reading import Reviews
from changecap.results.records import TileResult
from changecap.results.schema import LAYERS
from tests.helpers import CRS, NORTH, TRANSFORM, WEST, write_raster

ZOOM, WORLD = 18, 2 * math.pi * 6378137


def write_xyz(folder, image):
    size = WORLD / 2**ZOOM
    x, y = project(WEST, NORTH, CRS, "EPSG:3857")
    for column in int((x + WORLD / 2) / size) + np.arange(-1, 6):
        (folder / str(ZOOM) / str(column)).mkdir(parents=True)
        for row in int((WORLD / 2 - y) / size) + np.arange(-1, 5):
            place = rasterio.Affine(
                size / 256, 0, column * size - WORLD / 2, 0, -size / 256, WORLD / 2 - row * size
            )
            tile = np.zeros((3, 256, 256), np.uint8)
            reproject(
                image.transpose(2, 0, 1),
                tile,
                src_transform=TRANSFORM,
                src_crs=CRS,
                dst_transform=place,
                dst_crs="EPSG:3857",
                resampling=2,
            )
            cv2.imwrite(
                str(folder / str(ZOOM) / str(column) / f"{row}.png"),
                tile.transpose(1, 2, 0)[..., ::-1],
            )


@contextmanager
def served(folder):
    """The address of a local server for a folder."""

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def write_county(path):
    """50,000 made-up tiles, every second one changed."""
    grid = Grid(rasterio.CRS.from_string(CRS).to_wkt(), WEST, NORTH, 0.5, 0.5, 250, 200)
    captions = ("a road appears", "no difference", "a house appears", "no difference")
    tiles = [
        TileResult(
            n + 1,
            "unchanged" if n % 2 else "changed",
            "",
            0.5 - n % 2 / 2 + n / 1e5,
            captions[n % 4],
        )
        for n in range(50_000)
    ]
    geopackage.write_layers(path, lambda: tiles, grid, 20, Reviews())
    source = dict.fromkeys(("path", "relative_path", "name", "bands_reason"), "gone.tif")
    run = {name: kind() for name, kind in LAYERS["run"].fields.items()}
    geopackage.write_run(
        path,
        run
        | {"format_version": 1, "task": "caption", "grid": asdict(grid), "sources": [source] * 2},
    )


def write_inputs(folder, images):
    for name, image in zip(("before", "after"), images, strict=True):
        write_raster(folder / f"{name} año.tif", image)
        write_raster(folder / f"long {name}.tif", np.tile(image[:256], (1, 16, 1)), tiled=True)
    write_xyz(folder / "xyz", images[0])
    write_county(folder / "county.gpkg")
