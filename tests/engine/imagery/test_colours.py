import numpy as np
import pytest
import rasterio

from tests.engine.imagery.faults import opened, sixteen_bit
from tests.helpers import DATA, needs_data, write_raster


def infrared(image):
    red, green, _ = np.moveaxis(image.astype(int), 2, 0)
    return np.dstack([red + 4 * (green - red).clip(0), red, green]).clip(0, 255).astype("uint8")


@pytest.mark.parametrize("stored", [np.copy, sixteen_bit])
@pytest.mark.parametrize(("date", "flag"), [(0, "--before-bands"), (1, "--after-bands")])
def test_colour_infrared_is_named_on_either_date(date, flag, stored, images, pair, tmp_path):
    dates = list(pair)
    dates[date] = write_raster(tmp_path / "a.tif", stored(infrared(images[date])))
    (warning,) = opened(*dates).warnings
    assert warning.startswith("a.tif looks like colour infrared") and flag in warning


@pytest.mark.parametrize("profile", [{}, {"compress": "jpeg", "photometric": "ycbcr"}])
def test_grey_in_three_bands_is_named(profile, images, pair, tmp_path):
    grey = write_raster(tmp_path / "a.tif", images[0][..., [1, 1, 1]], **profile)
    (warning,) = opened(grey, pair[1]).warnings
    assert warning.startswith("a.tif is grey")


def test_a_blank_picture_is_not_called_grey(tmp_path):
    blank = write_raster(tmp_path / "a.tif", np.full((256, 256, 3), 90, "uint8"))
    assert opened(blank).warnings == []


@needs_data
def test_real_infrared_is_told_from_real_colour(tmp_path):
    for name in ("levir-1/before", "levir-2/after", "naip-claremont_51/after"):
        assert opened(DATA / f"pairs/{name}.tif").warnings == []
    with rasterio.open(DATA / "pairs/naip-claremont_51/after.tif") as file:
        false_colour = write_raster(tmp_path / "a.tif", np.dstack(file.read((4, 1, 2))))
    assert "colour infrared" in opened(false_colour).warnings[0]
