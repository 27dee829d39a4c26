"""Inputs of the Train tab's scenarios."""

import numpy as np
import pytest

import changecap
from changecap.inference.model_folder import find_model
from tests import suburb
from tests.helpers import edit, pixel_box, write_raster, write_shapes

SIDE = 512


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    """An orthophoto and its footprints. Each names a wrong CRS, which the analyst corrects."""
    folder, houses = tmp_path_factory.mktemp("office"), suburb.houses(SIDE)
    roofs = [pixel_box(*house) for house in houses]
    return (
        write_raster(folder / "ortho.tif", suburb.draw(houses, SIDE), crs="EPSG:32615"),
        write_shapes(folder / "roofs.geojson", roofs, crs="EPSG:32613"),
    )


@pytest.fixture
def reviewed(stand_in, out):
    """Six tiles in a row, each with an accepted new building."""
    before = np.random.default_rng(0).integers(60, 100, (256, 6 * 256, 3), np.uint8)
    after = before.copy()
    for left in range(40, 6 * 256, 256):
        after[40:90, left : left + 50] += 130
    dates = [write_raster(out.with_name(f"{n}.tif"), one) for n, one in enumerate((before, after))]
    changecap.caption(*dates, out, model=stand_in, scenes="none")
    edit(out, "UPDATE tiles SET review = 'accepted'")
    return out


@pytest.fixture(scope="session")
def answers(tmp_path_factory):
    return tmp_path_factory.mktemp("answers")


@pytest.fixture
def bundled():
    return str(find_model(None, "change").path)
