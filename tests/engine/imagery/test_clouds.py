import cv2
import numpy as np
import pytest

import changecap
from changecap.imagery.clouds import cloud_warning
from changecap.imagery.source import SourceOptions
from tests.engine.imagery.faults import cloud_cover, painted, read_all, sixteen_bit, veiled
from tests.helpers import DATA, needs_data, pixel_box, write_raster, write_shapes

OPACITY = cloud_cover(np.random.default_rng(3), (768, 1024), 0.2)
HIDDEN_M2 = (OPACITY > 0.75).sum() / 4


@pytest.mark.parametrize(("bits", "level"), [(8, 235), (8, 300), (16, 9000)])
@pytest.mark.parametrize("date", [0, 1])
def test_the_area_under_cloud_is_measured(date, bits, level, images, pair, tmp_path):
    image = images[date] if bits == 8 else sixteen_bit(images[date])
    dates = list(pair)
    dates[date] = write_raster(tmp_path / "a.tif", veiled(image, OPACITY, level))
    seen = read_all(*dates)
    assert seen.valid.all()  # a saturated cloud is no fill
    assert seen.cloud_m2 == pytest.approx(HIDDEN_M2, rel=0.4 if bits == 16 else 0.2)


def turned_roof(image):
    corners = cv2.boxPoints(((500, 380), (380, 220), 25)).astype("int32")
    return cv2.fillPoly(image.copy(), [corners], (244, 245, 247))


def terraces(image):
    rows, columns = np.mgrid[:768, :1024]
    return painted(image, (rows % 50 < 36) & (columns % 50 < 44) & (rows > 50), 255)


def ribbed_roof(image, box, noise, shadow):
    """With ribs and a sensor's noise, in a yard."""
    left, top, right, bottom = box
    image = painted(image, np.s_[top - 40 : bottom + 40, left - 40 : right + 40], 148)
    if shadow:
        image[top - 8 : bottom - 8, left + 6 : right + 6] = 45
    roof = np.random.default_rng(0).normal(226, noise, (bottom - top, right - left, 1))
    roof[:, ::24] -= 8
    return painted(image, np.s_[top:bottom, left:right], roof.clip(0, 255))


ROOFS = {
    "ribbed, at noon": lambda image: ribbed_roof(image, (230, 330, 800, 710), 2.5, False),
    "ribbed, 460 m long": lambda image: ribbed_roof(image, (50, 100, 970, 700), 7, True),
    "turned warehouse": turned_roof,
    "distribution centre": lambda image: painted(image, np.s_[200:580, 150:850], 250),
    "tank": lambda image: cv2.circle(image.copy(), (400, 400), 80, (250, 250, 250), -1),
    "terraces": terraces,
}


@pytest.mark.parametrize("roofs", ROOFS)
def test_white_roofs_are_not_cloud(roofs, images, pair, tmp_path):
    seen = read_all(pair[0], write_raster(tmp_path / "a.tif", ROOFS[roofs](images[1])))
    assert seen.valid.all() and seen.cloud_m2 == 0


def test_ground_that_is_white_on_both_dates_is_not_cloud(images, tmp_path):
    dates = [write_raster(tmp_path / f"{n}.tif", veiled(images[n], OPACITY, 235)) for n in (0, 1)]
    assert read_all(*dates).cloud_m2 == 0


def test_a_run_gives_the_area_unless_it_is_excluded(images, pair, stand_in, tmp_path):
    after = write_raster(tmp_path / "a.tif", veiled(images[1], OPACITY, 235))
    options = {"model": stand_in, "scenes": "none", "register": False}
    summary = changecap.caption(pair[0], after, tmp_path / "a.gpkg", **options)
    measured = read_all(pair[0], after).cloud_m2
    assert cloud_warning(measured, 512 * 384) in summary.warnings
    mask = write_shapes(tmp_path / "m.geojson", [pixel_box(0, 0, 1024, 768)])
    assert read_all(pair[0], after, exclude=mask).cloud_m2 == 0


def test_the_warning_gives_the_area_and_the_share():
    assert "about 42,300 m² of ground (21% " in cloud_warning(42_340, 200_000)
    assert "about 3.2 km² of ground (under 1% " in cloud_warning(3.21e6, 1e9)
    assert cloud_warning(0, 200_000) == ""


@needs_data
def test_real_cloud_is_found_and_real_roofs_are_not():
    dates = ("before.tif", "after.tif")
    landsat = DATA / "pairs/landsat8-cold-springs"
    assert read_all(*(SourceOptions(landsat / d, bands=(4, 3, 2)) for d in dates)).cloud_m2 > 1e6
    for name in ("levir-1", "levir-2", "naip-claremont_51"):
        assert read_all(*(DATA / "pairs" / name / date for date in dates)).cloud_m2 == 0
