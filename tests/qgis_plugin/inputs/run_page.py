"""Inputs of the Run tab's scenarios."""

import numpy as np
import pytest

from tests.helpers import write_raster
from tests.stand_in import write_stand_in
from tests.village import write_village


@pytest.fixture(scope="session")
def long_pair(tmp_path_factory, images):
    """64 tiles in a row: long enough to interrupt."""
    folder = tmp_path_factory.mktemp("long")
    return [
        write_raster(folder / f"{name}.tif", np.tile(image[:256], (1, 16, 1)), tiled=True)
        for name, image in zip(("before", "after"), images)
    ]


@pytest.fixture(scope="session")
def flights(tmp_path_factory, images):
    """Three years of two tiles. A shed appears on the left in 2018, and on the right in 2020."""
    folder, image = tmp_path_factory.mktemp("flights"), images[0][:256, :512] // 2
    paths = [write_raster(folder / "ortho_2016.tif", image)]
    for year, column in ((2018, 100), (2020, 350)):
        image[100:140, column : column + 40] = 240
        paths.append(write_raster(folder / f"ortho_{year}.tif", image))
    return paths


@pytest.fixture
def retouched_pair(pair, images, tmp_path):
    return [pair[0], write_raster(tmp_path / "retouched.tif", np.maximum(images[1], 40))]


@pytest.fixture
def village(tmp_path):
    return write_village(tmp_path)


@pytest.fixture
def own_model(tmp_path):
    terms = {"name": "county", "terms": "The county's own.", "research_only": False}
    return write_stand_in(tmp_path / "county", **terms)
