import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pyproj.datadir
import pytest
import rasterio
import shapely
from rasterio import Affine

from changecap.errors import RasterError
from changecap.imagery.datums import datum_warning
from changecap.imagery.projection import WGS84, project, project_shapes
from changecap.imagery.source import SourceOptions
from tests.engine.imagery.faults import opened, read_all
from tests.helpers import COMMAND, CRS, ENVIRONMENT, write_raster

FOOT = 1200 / 3937


def on_site(path, image, unit, metres):
    crs = rasterio.CRS.from_wkt(f'LOCAL_CS["site",UNIT["{unit}",{metres}]]')
    return write_raster(
        path, image, Affine.scale(1 / metres) * Affine(0.5, 0, 90, 0, -0.5, 700), crs
    )


@pytest.mark.parametrize("unit", [("US survey foot", FOOT), ("metre", 1), ("foot", 0.3048)])
def test_a_local_crs_counts_in_its_own_unit(unit, images, tmp_path):
    before = on_site(tmp_path / "a.tif", images[0], *unit)
    seen = read_all(before, on_site(tmp_path / "b.tif", images[1], "US survey foot", FOOT))
    grid = seen.imagery.grid
    assert (grid.pixel, grid.pixel_area(1)) == pytest.approx((0.5 / FOOT, 0.25))
    assert np.array_equal(seen.before, images[0]) and seen.imagery.warnings == []


def test_a_given_crs_overrides_the_files_for_that_date_only(images, pair, tmp_path):
    wrong = write_raster(tmp_path / "a.tif", images[1], crs="EPSG:32615")
    seen = read_all(pair[0], SourceOptions(wrong, crs=CRS))
    assert pyproj.CRS(seen.imagery.grid.crs).to_epsg() == 32614
    assert np.array_equal(seen.after, images[1])
    with pytest.raises(RasterError, match="--before-crs"):
        opened(write_raster(tmp_path / "b.tif", images[0], crs=None), SourceOptions(wrong, crs=CRS))


@pytest.mark.parametrize("variable", ["PROJ_LIB", "PROJ_DATA"])
def test_another_programs_proj_database_is_not_used(variable, images, stand_in, tmp_path):
    with closing(sqlite3.connect(tmp_path / "proj.db")) as database:
        database.execute("CREATE TABLE metadata (key, value)")
    place = Affine(0.5 / FOOT, 0, 3_100_000, 0, -0.5 / FOOT, 10_070_000)
    path = str(write_raster(tmp_path / "a.tif", images[0], place, "EPSG:2277"))
    code = "import changecap, json, sys; print(json.dumps(changecap.plan(*sys.argv[1:3], "
    code += "model=sys.argv[3], device='cpu', estimate=False).grid))"
    grid = json.loads(
        subprocess.check_output(
            [COMMAND[0], "-c", code, path, path, stand_in],
            env=ENVIRONMENT | {variable: str(tmp_path)},
        )
    )
    assert pyproj.CRS(grid["crs"]).to_epsg() == 2277
    assert grid["pixel_m"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("source", "target", "place", "grid"),
    [
        ("EPSG:26714", "EPSG:26914", (-97.7, 30.3), "us_noaa_"),
        ("EPSG:27700", "EPSG:25830", (-1.5, 52.5), "uk_os_OSTN15"),
        ("EPSG:2277", "EPSG:32614", (-97.7, 30.3), None),
        ("EPSG:6343", "EPSG:26914", (-97.7, 30.3), None),
        ("EPSG:25832", "EPSG:3857", (9, 50), None),
        ("EPSG:28992", "EPSG:25831", (5, 52), None),
    ],
)
def test_a_missing_grid_is_named_where_it_matters(source, target, place, grid):
    if grid and any(Path(pyproj.datadir.get_user_data_dir()).glob(f"{grid}*")):
        pytest.skip("this computer has the grid")
    warning = datum_warning(source, target, project_shapes(shapely.Point(place), WGS84, target))
    assert f"lacks its grid ({grid}" in warning if grid else warning == ""


def test_dates_on_two_datums_carry_the_warning(images, tmp_path):
    dates = []
    for image, crs in zip(images, ("EPSG:26714", "EPSG:26914"), strict=True):
        west, north = map(float, project(-97.7, 30.3, WGS84, crs))
        place = Affine(0.5, 0, west, 0, -0.5, north)
        dates.append(write_raster(tmp_path / f"{crs[5:]}.tif", image, place, crs))
    (warning,) = opened(*dates).warnings
    assert warning.startswith("The datum shift from NAD27")
