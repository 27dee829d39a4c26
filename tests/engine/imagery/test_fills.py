"""A collar or fill is no data. A roof or a shadow of the same value is ground."""

import cv2
import numpy as np
import pytest
from rasterio import Affine

from changecap.errors import InputError
from changecap.imagery.source import SourceOptions
from tests.engine.imagery.faults import painted, read_all, region, sixteen_bit
from tests.helpers import TRANSFORM, write_raster

ROWS, COLUMNS = np.mgrid[:768, :1024]
SHAPES = {
    "bottom": ROWS >= 600,
    "notch": (COLUMNS > 900) & (abs(ROWS - 400) < 60),
    "thin": COLUMNS < 3,
    "turned": (ROWS < 60 - COLUMNS / 9) | (COLUMNS - 1000 > (768 - ROWS) * 0.7),
    "inlet": (abs(ROWS - 330) < 45) & (COLUMNS < 700),
}
COLOURS = {"black": 0, "white": 255, "grey": 128, "magenta": (255, 0, 255)}


def seen_alone(path, side=4, **options):
    return read_all(SourceOptions(path, **options), side=side)


@pytest.mark.parametrize("colour", COLOURS)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_fill_of_any_colour_on_any_edge_is_no_data(shape, colour, images, tmp_path):
    path = write_raster(tmp_path / "a.tif", painted(images[1], SHAPES[shape], COLOURS[colour]))
    assert np.array_equal(seen_alone(path).valid, ~SHAPES[shape])


@pytest.mark.parametrize("shape", ["bottom", "inlet"])
def test_a_fill_is_the_same_in_a_tile_as_in_a_block(shape, images, tmp_path):
    image = painted(images[1], SHAPES[shape] & (COLUMNS < 600), 255)
    path = write_raster(tmp_path / "a.tif", image)
    assert np.array_equal(seen_alone(path, side=1).valid, seen_alone(path).valid)


@pytest.mark.parametrize(
    ("dtype", "value"), [("uint16", 65535), ("uint16", 1), ("int16", -32768), ("float32", -9999)]
)
def test_an_untagged_fill_of_any_bit_depth_is_skipped(dtype, value, images, tmp_path):
    image = painted(sixteen_bit(images[1]).astype(dtype), COLUMNS >= 700, value)
    seen = seen_alone(write_raster(tmp_path / "a.tif", image))
    assert np.array_equal(seen.valid, COLUMNS < 700)
    assert seen.skipped == 3


@pytest.mark.parametrize("colour", COLOURS)
def test_a_compressed_fill_goes_with_its_ringing(colour, images, tmp_path):
    fill = ROWS > 500 + COLUMNS / 7
    image, jpeg = painted(images[1], fill, COLOURS[colour]), {"compress": "jpeg", "tiled": True}
    valid = seen_alone(write_raster(tmp_path / "a.tif", image, photometric="ycbcr", **jpeg)).valid
    assert not valid[fill].any()
    assert valid[ROWS < 478 + COLUMNS / 7].all()


def test_a_collar_that_kept_its_noise_is_no_data(images, tmp_path):
    noise = np.random.default_rng(0).integers(0, 4, (SHAPES["bottom"].sum(), 3))
    path = write_raster(tmp_path / "a.tif", painted(images[1], SHAPES["bottom"], noise))
    assert np.array_equal(seen_alone(path).valid, ~SHAPES["bottom"])


def test_a_fill_in_finer_pixels_leaves_no_seam(images, tmp_path):
    fine = cv2.resize(images[1][:256, :256], None, fx=4, fy=4)
    fine[:, 601:] = 255
    seen = seen_alone(write_raster(tmp_path / "a.tif", fine, TRANSFORM * Affine.scale(0.25)))
    assert seen.valid[:, :148].all() and not seen.valid[:, 150:].any()


ROOFS = [np.s_[100:140, 100:150], np.s_[240:280, 490:530], np.s_[:30, 600:640], np.s_[-30:, -40:]]


@pytest.mark.parametrize("tagged", [True, False])
@pytest.mark.parametrize(("scale", "value"), [(1, 255), (1, 0), (257, 65535), (257, 0)])
def test_white_roofs_and_deep_shadows_are_ground(scale, value, tagged, images, tmp_path):
    image = images[1] if scale == 1 else images[1].astype("uint16") * scale
    for roof in [*ROOFS, *([np.s_[400:560, 200:500]] if value else [])]:
        image = painted(image, roof, value)
    seen = seen_alone(write_raster(tmp_path / "a.tif", image, nodata=value if tagged else None))
    assert seen.valid.all()
    assert np.array_equal(seen.after, image // scale)


def test_white_roofs_stay_where_a_white_collar_goes(images, tmp_path):
    image = painted(painted(images[1], ROOFS[0], 255), SHAPES["bottom"], 255)
    seen = seen_alone(write_raster(tmp_path / "a.tif", image, nodata=255), side=1)
    assert np.array_equal(seen.valid, ~SHAPES["bottom"])


@pytest.mark.parametrize(
    ("hole", "value", "tag"),
    [
        (np.s_[200:456, 300:556], 255, 255),
        (np.s_[200:300, 300:400], 0, None),
        (np.s_[300:304, 100:900], 0, 0),
        (np.s_[200:220, 300:320], 77, 77),
    ],
    ids=["missing sheet", "redaction", "dropped lines", "odd tag"],
)
def test_a_hole_that_no_roof_or_shadow_could_be_is_no_data(hole, value, tag, images, tmp_path):
    path = write_raster(tmp_path / "a.tif", painted(images[1], hole, value), nodata=tag)
    assert np.array_equal(seen_alone(path, side=1).valid, ~region(ROWS.shape, hole))


@pytest.mark.parametrize(
    ("nodata", "masked"),
    [(None, [0]), (90, [0, 1]), ("none", []), ("none, 90 10/200/30", [1, 2]), ("nan", [0])],
)
def test_the_user_may_add_values_and_set_the_tag_aside(nodata, masked, images, tmp_path):
    image, expected = images[1], np.ones(ROWS.shape, bool)
    for index, colour in enumerate((77, 90, (10, 200, 30))):
        patch = np.s_[300:340, 100 + 100 * index : 140 + 100 * index]
        image, expected[patch] = painted(image, patch, colour), index not in masked
    path = write_raster(tmp_path / "a.tif", image, nodata=77)
    assert np.array_equal(seen_alone(path, nodata=nodata).valid, expected)


def test_a_no_data_value_that_is_no_number_is_refused(pair):
    with pytest.raises(InputError, match="white is not usable.*--after-nodata"):
        seen_alone(pair[1], nodata="white")


def test_the_background_of_a_drawing_is_no_fill(tmp_path):
    drawing = painted(np.full((512, 512, 3), 90, "uint8"), ROOFS[0], 200)
    assert seen_alone(write_raster(tmp_path / "a.tif", drawing)).valid.all()
