"""Inputs of the Run tab's scenarios."""

import math
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest
import rasterio
from rasterio.warp import reproject

from changecap.imagery.projection import project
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


@pytest.fixture(scope="session")
def xyz(tmp_path_factory, images):
    """The address of a local tile server for the before date."""
    folder = tmp_path_factory.mktemp("xyz")
    write_xyz(folder, images[0])

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="session")
def long_pair(tmp_path_factory, images):
    """64 tiles in a row: long enough to interrupt."""
    folder = tmp_path_factory.mktemp("long")
    return [
        write_raster(folder / f"{name}.tif", np.tile(image[:256], (1, 16, 1)), tiled=True)
        for name, image in zip(("before", "after"), images)
    ]
