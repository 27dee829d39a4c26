"""Files that say something else than the analyst has told QGIS."""

import numpy as np
import pytest

from tests.helpers import write_raster


@pytest.fixture(scope="session")
def misleading(tmp_path_factory, images):
    """By name. Each is the synthetic after image, once QGIS has been told what is wrong."""
    folder, after = tmp_path_factory.mktemp("misleading"), images[1]

    def patched(colour):
        """Inside tile 6, where nothing changed, and too small to pass for a collar."""
        image = after.copy()
        image[360:400, 360:400] = colour
        return image

    rasters = {
        "wrong zone": (after, {"crs": "EPSG:32615"}),
        "no crs": (after, {"crs": None}),
        "infrared first": (np.dstack([255 - after[..., 1], after]), {"photometric": "MINISBLACK"}),
        "grey patch": (patched(222), {}),
        "pink patch": (patched((255, 0, 255)), {}),
    }
    return {
        name: write_raster(folder / f"{name}.tif", image, **profile)
        for name, (image, profile) in rasters.items()
    }
