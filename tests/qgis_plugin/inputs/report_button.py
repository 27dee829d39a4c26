import shutil

import numpy as np
import pytest

import changecap
from tests.helpers import pixel_box, write_raster
from tests.stand_in import COLOURS
from tests.town import write_town, write_vector
from tests.village import write_village


@pytest.fixture(scope="session")
def clean_town(tmp_path_factory, stand_in):
    return write_town(tmp_path_factory.mktemp("town"), stand_in)


@pytest.fixture
def town(clean_town, tmp_path):
    """A folder with town.gpkg, parcels.gpkg, and permits.csv under a title row."""
    folder = shutil.copytree(clean_town, tmp_path / "town")
    permits = folder / "permits.csv"
    permits.write_bytes(b"Permits issued\r\n\r\n" + permits.read_bytes())
    return folder


@pytest.fixture(scope="session")
def farm(tmp_path_factory):
    """A folder with 2018.tif, 2022.tif and wards.gpkg. In the west, 0.6 ha of a wood is cleared;
    a road of 0.2 ha runs through the fields of both wards; and the east has a new house."""
    folder = tmp_path_factory.mktemp("farm")
    image = np.full((256, 512, 3), COLOURS["vegetation"], np.uint8) + np.uint8(8)
    image[20:140, 20:220] = COLOURS["trees"]
    write_raster(folder / "2018.tif", image)
    image[20:140, 20:220] = COLOURS["bare"]
    image[200:220, 56:456] = COLOURS["paved"]
    image[40:72, 400:440] = COLOURS["building"]
    write_raster(folder / "2022.tif", image)
    wards = [pixel_box(0, 0, 256, 256), pixel_box(256, 0, 512, 256)]
    write_vector(folder / "wards.gpkg", wards, NAME=["West", "East"])
    return folder


@pytest.fixture
def reconciled(tmp_path, stand_in):
    output = tmp_path / "village.gpkg"
    changecap.reconcile(*write_village(tmp_path), output, model=stand_in, scenes="none")
    return output
