"""Whatever is done to a pair, the answer is the clean one, or a warning names the cause."""

import cv2
import numpy as np
import pytest
import shapely

import changecap
from tests.engine.imagery.faults import cloud_cover, painted, read_all, veiled
from tests.helpers import pixel_box, rows, write_raster

SHAPE = (768, 1024)


def random_fill(rng):
    """Beyond a line across the picture, or in a notch, on any edge."""
    side = 1024
    along, depth = np.mgrid[:side, :side][::-1]
    if rng.random() < 0.3:
        start = rng.integers(270, 600)
        where = (along > start) & (along < start + rng.integers(100, 160)) & (depth < 400)
    else:
        where = depth < rng.uniform(20, 260) + rng.uniform(-0.3, 0.3) * (along - side / 2)
    where = np.rot90(where, rng.integers(4)).astype("uint8")
    return cv2.resize(where, SHAPE[::-1], interpolation=cv2.INTER_NEAREST) > 0


def spoilt(image, rng):
    """The stored values, their tag, where they are fill, and how opaque any cloud is."""
    scale, top = [(1, 255), (1, 255), (16, 4095), (257, 65535)][rng.integers(4)]
    image = image.astype("uint8" if scale == 1 else "uint16") * scale
    opacity, fill = np.zeros(SHAPE), np.zeros(SHAPE, bool)
    if rng.random() < 0.25:
        opacity = cloud_cover(rng, SHAPE, rng.uniform(0.1, 0.3))
        image = veiled(image, opacity, rng.uniform(0.88, 0.96) * top)
    colour = [0, top, np.iinfo(image.dtype).max, rng.integers(0, top, 3)][rng.integers(4)]
    if rng.random() < 0.7:
        fill = random_fill(rng)
        image = painted(image, fill, colour)
    return image, [None, 0, top][rng.integers(3)], fill, opacity


def spoilt_pair(images, seed, folder):
    """The paths, where either date is fill, and where either has cloud."""
    rng = np.random.default_rng(seed)
    dates = [spoilt(image, rng) for image in images]
    paths = [write_raster(folder / f"{n}.tif", d[0], nodata=d[1]) for n, d in enumerate(dates)]
    return paths, dates[0][2] | dates[1][2], np.maximum(dates[0][3], dates[1][3])


@pytest.fixture(scope="module")
def contrasty(images):
    """With saturated roofs and black shadows, which the tags must not take."""
    after = images[1].copy()
    for index, (row, column) in enumerate(np.random.default_rng(0).integers(50, 700, (12, 2))):
        after[row : row + 24, column : column + 30] = 255 * (index % 2)
    return images[0], after


@pytest.mark.parametrize("seed", range(24))
def test_the_model_is_given_the_clean_pixels(seed, contrasty, tmp_path):
    paths, fill, opacity = spoilt_pair(contrasty, seed, tmp_path)
    seen = read_all(*paths)
    hidden_m2 = np.count_nonzero((opacity > 0.9) & ~fill) / 4
    assert seen.cloud_m2 > hidden_m2 / 2 or hidden_m2 < 8000
    if opacity.any():
        return
    assert seen.cloud_m2 == 0 and not seen.valid[fill].any()
    # A roof that touches a fill of its own colour goes with it.
    assert seen.valid[cv2.dilate(fill.view("uint8"), np.ones((61, 61))) == 0].all()
    for found, clean in zip((seen.before, seen.after), contrasty, strict=True):
        assert np.array_equal(found[seen.valid], clean[seen.valid])


@pytest.mark.parametrize("seed", range(100, 108))
def test_a_run_gives_the_clean_answer_or_names_the_cause(
    seed, images, clean_result, stand_in, tmp_path, out
):
    paths, fill, opacity = spoilt_pair(images, seed, tmp_path)
    summary = changecap.caption(*paths, out, model=stand_in, scenes="none")
    warned = any(warning.startswith("Cloud") for warning in summary.warnings)
    assert warned == bool(np.count_nonzero((opacity > 0.9) & ~fill) / 4 > 2000)
    if warned:
        return
    doubtful = cv2.dilate((fill | (opacity > 0)).view("uint8"), np.ones((41, 41))) > 0
    clear = [pixel_box(x, y, x + 8, y + 8) for y, x in 8 * np.argwhere(~doubtful[::8, ::8])]
    clear = shapely.coverage_union_all(clear)
    found, expected = ([row["shape"] for row in rows(p, "changes")] for p in (out, clean_result))
    # A footprint that a fill cuts is squared anew, so only whole ones are compared.
    assert any(clear.contains(shape) for shape in expected)
    for these, those in ((found, expected), (expected, found)):
        for shape in filter(clear.contains, these):
            assert any((shape ^ other).area < 0.02 * shape.area for other in those)
