"""A result with known contents, for the scenarios of the map."""

import shutil

import pytest
import shapely

from changecap.imagery.grid import Grid
from changecap.outlines.footprints import Footprint
from changecap.outlines.records import TileResult
from changecap.results.geopackage import write_result
from changecap.results.reading import Result

SENTENCE = (
    "a road is built on the bareland and many villas are constructed on both sides of the road"
)


def _shape(box, tile_id, kind, *covers):
    area = shapely.box(*box).area / 4
    return Footprint(shapely.box(*box), tile_id, kind, 0.9, area, SENTENCE, {}, *covers)


@pytest.fixture(scope="session")
def clean_land(clean_result, tmp_path_factory):
    source, path = Result(clean_result), tmp_path_factory.mktemp("land") / "land.gpkg"
    grid = Grid(**source.run["grid"] | {"columns": 20, "rows": 3})
    # A house in the middle of tiles 1 and 2, and seven ever larger ones, each in a site of its own.
    houses = [_shape((x, 110, x + 40, 150), n, "appeared") for n, x in ((1, 108), (2, 364))]
    for n in range(7):
        left = 256 * (4 + 2 * n) + 20
        houses.append(_shape((left, 20, left + 100 + 10 * n, 120), 5 + 2 * n, "appeared"))
    ground = [
        _shape((10, 10, 70, 50), 1, "", "trees", "paved"),
        _shape((266, 10, 326, 50), 2, "", "vegetation", "o'marsh"),
    ]
    changed = {house.tile_id for house in houses}
    tiles = [
        TileResult(n, "changed" if n in changed else "unchanged", "", 0.9, SENTENCE)
        for n in range(1, 61)
    ]
    classes = ["building", "paved", "vegetation", "trees", "o'marsh"]
    models = [model | {"cover_classes": classes} for model in source.run["models"]]
    run = source.run | {"grid": vars(grid), "models": models}
    write_result(path, lambda: tiles, grid, run, changes=houses, ground=ground)
    return path


@pytest.fixture
def land(clean_land, tmp_path):
    return shutil.copy(clean_land, tmp_path / "land.gpkg")
