import os
import shutil
import tempfile

import pytest

import changecap
from tests.helpers import ENVIRONMENT, write_raster
from tests.plain_scene import draw_pair
from tests.stand_in import write_stand_in

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
# Workers take whole files in turn. These go first, so that none is left to run alone at the end.
SLOWEST = (
    "test_windows.py test_engine_page.py test_train_page.py test_webgpu.py test_packaging.py "
    "test_training.py test_recipes.py test_builder.py test_own_model.py"
).split()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    ranks = {name: rank for rank, name in enumerate(SLOWEST)}
    items.sort(
        key=lambda item: (ranks.get(item.path.name, len(ranks)), "window" not in item.path.parts)
    )


def pytest_configure(config):
    """Kept models and device trials stay out of the user's home, in child processes too."""
    home = tempfile.TemporaryDirectory(prefix="changecap-", ignore_cleanup_errors=True)
    config.add_cleanup(home.cleanup)
    for environment in (os.environ, ENVIRONMENT):
        environment.update(CHANGECAP_HOME=home.name, CHANGECAP_CACHE=home.name)


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    """The folder of a change model that thresholds the pixels' difference."""
    return write_stand_in(tmp_path_factory.mktemp("models") / "stand-in")


@pytest.fixture(scope="session")
def images():
    """The synthetic pair: 4 by 3 tiles."""
    return draw_pair()


@pytest.fixture(scope="session")
def pair(tmp_path_factory, images):
    folder = tmp_path_factory.mktemp("pair")
    return [
        write_raster(folder / f"synthetic-{date}.tif", image)
        for date, image in zip(("before", "after"), images, strict=True)
    ]


@pytest.fixture(scope="session")
def clean_result(pair, stand_in):
    """Read it, never write to it."""
    output = pair[0].with_name("clean.gpkg")
    changecap.caption(*pair, output, model=stand_in, device="cpu")
    return output


@pytest.fixture
def result(clean_result, tmp_path):
    """A copy to review."""
    shutil.copy(clean_result.with_suffix(".heatmap.tif"), tmp_path / "result.heatmap.tif")
    return shutil.copy(clean_result, tmp_path / "result.gpkg")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.gpkg"
