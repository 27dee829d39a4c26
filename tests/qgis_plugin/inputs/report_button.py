import shutil

import pytest

from tests.town import write_town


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
