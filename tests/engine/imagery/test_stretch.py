"""The ground of a 16-bit image looks the same whatever else is in the file."""

import numpy as np
import pytest
import rasterio
from rasterio import Affine

from changecap.imagery import sampling
from tests.engine.imagery.faults import (
    billows,
    cloud_cover,
    difference,
    opened,
    painted,
    region,
    sixteen_bit,
    source_of,
    veiled,
)
from tests.helpers import CRS, TRANSFORM, pixel_box, write_raster, write_shapes

SHAPE = (768, 1024)


def noise(mean, spread, share):
    def spoil(image, rng):
        where = region(SHAPE, np.s_[round(768 * (1 - share)) :])
        return painted(image, where, rng.normal(mean, spread, (where.sum(), 3))), where

    return spoil


def cloud(share):
    def spoil(image, rng):
        opacity = cloud_cover(rng, SHAPE, share)
        return veiled(image, opacity, 9000 + 700 * billows(rng, SHAPE, 30)), opacity > 0

    return spoil


def snow(image, rng):
    where = billows(rng, SHAPE, 60) > 0
    return painted(image, where, image[where] * 0.6 + 5000), where


def glint(image, rng):
    where = (rng.random(SHAPE) < 0.02) | (billows(rng, SHAPE, 8) > 2)
    return painted(image, where, 60_000), where


def haze(image, rng):
    return (image * 0.5 + [2000, 2300, 2800]).astype("uint16"), np.zeros(SHAPE, bool)


FAULTS = {
    "cloud": cloud(0.18),
    "mostly cloud": cloud(0.6),
    "grainy cloud": noise(9000, 900, 0.3),
    "snow": snow,
    "glint": glint,
    "haze": haze,
    "water": noise(150, 8, 0.6),
    "white fill": noise(65535, 0, 0.4),
    "dark fill": noise(1, 0, 0.4),
}


@pytest.mark.parametrize("whole", [True, False], ids=["small file", "sampled"])
@pytest.mark.parametrize("fault", FAULTS)
def test_the_stretch_survives(fault, whole, images, tmp_path, monkeypatch):
    if not whole:
        monkeypatch.setattr(sampling, "_READ_WHOLE", 0)
    clean = sixteen_bit(images[1])
    spoilt, where = FAULTS[fault](clean, np.random.default_rng(0))
    # Against the same ground, with the fault properly marked.
    marked = write_raster(tmp_path / "a.tif", painted(clean.astype("int16"), where, -1), nodata=-1)
    expected = source_of(marked).stretch(clean)
    found = source_of(write_raster(tmp_path / "b.tif", spoilt)).stretch(spoilt)
    assert difference(found, expected, ~where) < (22 if fault == "water" else 16)  # shores count
    assert 25 < found[~where].std() < 60


@pytest.mark.parametrize("factor", [257, 256, 16, 1, 1 / 255])
def test_eight_bit_colour_in_a_wider_type_comes_back_exactly(factor, images, tmp_path):
    wide = images[1].astype("uint16" if factor >= 1 else "float32") * factor
    assert np.array_equal(
        source_of(write_raster(tmp_path / "a.tif", wide)).stretch(wide), images[1]
    )


@pytest.fixture
def half_glaring(images, tmp_path):
    """The east is ground too, but twice as bright. Also the stretch of the west alone."""
    image = sixteen_bit(images[1])
    west = source_of(write_raster(tmp_path / "west.tif", image[:, :512])).stretch
    image[:, 512:] = image[:, 512:] * 2 + 1
    path = write_raster(tmp_path / "a.tif", image)
    assert source_of(path).stretch.high[0] > 1.5 * west.high[0]
    return path, west


@pytest.mark.parametrize("kind", ["polygons", "raster"])
def test_excluded_ground_has_no_say(kind, half_glaring, tmp_path):
    if kind == "raster":
        place = TRANSFORM * Affine.translation(512, 0) * Affine.scale(4)
        mask = write_raster(tmp_path / "m.tif", np.ones((192, 128), "uint8"), place)
    else:
        mask = write_shapes(tmp_path / "m.geojson", [pixel_box(512, 0, 1024, 768)])
    assert opened(half_glaring[0], exclude=mask).sources[0].stretch == half_glaring[1]


def test_ground_that_the_other_date_lacks_has_no_say(half_glaring, tmp_path):
    assert opened(tmp_path / "west.tif", half_glaring[0]).sources[1].stretch == half_glaring[1]


def test_featureless_ground_is_not_stretched_into_texture(tmp_path):
    water = np.random.default_rng(0).normal(900, 6, (256, 256, 3)).astype("uint16")
    assert source_of(write_raster(tmp_path / "a.tif", water)).stretch(water).std() < 4


def test_a_small_picture_in_a_vast_blank_file_is_found(images, tmp_path):
    image = sixteen_bit(images[1])
    profile = ("w", "GTiff", 60_000, 60_000, 3, CRS, TRANSFORM, "uint16")
    with rasterio.open(tmp_path / "vast.tif", *profile, tiled=True, sparse_ok=True) as file:
        file.write(image.transpose(2, 0, 1), window=((0, 768), (0, 1024)))
    alone = source_of(write_raster(tmp_path / "a.tif", image))
    assert difference(source_of(tmp_path / "vast.tif").stretch(image), alone.stretch(image)) < 8
