import os
import shutil

import pytest

import changecap
from changecap.imagery import synthetic

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def images():
    """The synthetic pair: 4 by 3 tiles."""
    return synthetic.draw_pair()


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    return synthetic.write_demo(tmp_path_factory.mktemp("pair"))


@pytest.fixture(scope="session")
def clean_result(pair):
    """Read it, never write to it."""
    output = pair[0].with_name("clean.gpkg")
    changecap.caption(*pair, output, device="cpu")
    return output


@pytest.fixture
def result(clean_result, tmp_path):
    """A copy to review."""
    shutil.copy(clean_result.with_suffix(".heatmap.tif"), tmp_path / "result.heatmap.tif")
    return shutil.copy(clean_result, tmp_path / "result.gpkg")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.gpkg"
