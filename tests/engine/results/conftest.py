import shutil

import pytest

from tests.engine.results.towns import write_town


@pytest.fixture(scope="session")
def clean_town(tmp_path_factory):
    path = tmp_path_factory.mktemp("town") / "town.gpkg"
    write_town(path)
    return path


@pytest.fixture
def town(clean_town, tmp_path):
    return shutil.copy(clean_town, tmp_path / "ann.gpkg")
