"""Inputs of the Train tab's scenarios."""

import numpy as np
import pytest

from tests.helpers import pixel_box, write_raster, write_shapes


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    """An orthophoto of bright roofs on grass, and their footprints. Both have the wrong CRS."""
    folder, random = tmp_path_factory.mktemp("office"), np.random.default_rng(0)
    image = random.integers(60, 100, (1024, 1024, 3), np.uint8)
    roofs = []
    for top in range(20, 1000, 84):
        for left in range(20, 1000, 84):
            x, y = (corner + random.integers(30) for corner in (left, top))
            image[y : y + 26, x : x + 32] += np.uint8(120)
            roofs.append(pixel_box(x, y, x + 32, y + 26))
    return (
        write_raster(folder / "ortho.tif", image, crs="EPSG:32615"),
        write_shapes(folder / "roofs.geojson", roofs, crs="EPSG:32613"),
    )
