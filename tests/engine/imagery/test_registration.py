import cv2
import numpy as np
import pytest
from rasterio import Affine

import changecap
from tests.engine.imagery.faults import opened, read_tiles
from tests.helpers import DEMO_CHANGED, TRANSFORM, changed_ids, rows, write_raster


def texture(seed, side=2048):
    noise = np.random.default_rng(seed).integers(20, 235, (side // 8, side // 8, 3), "uint8")
    return cv2.GaussianBlur(
        cv2.resize(noise, (side, side), interpolation=cv2.INTER_NEAREST), (0, 0), 1
    )


def test_a_shift_is_corrected_and_recorded(images, pair, stand_in, tmp_path, out):
    before = write_raster(tmp_path / "a.tif", images[0], TRANSFORM * Affine.translation(16, -12))
    changecap.caption(before, pair[1], out, model=stand_in, scenes="none")
    assert changed_ids(out) == DEMO_CHANGED
    assert [tile["shift_m"] for tile in rows(out)] == pytest.approx([10] * 12, abs=0.5)


def test_a_drifting_mosaic_is_followed_and_real_change_does_not_drag(tmp_path):
    after = cv2.resize(
        np.dstack([texture(0, 1200), texture(1, 1200)])
        .reshape(1200, 1200, 2, 3)
        .mean(2)
        .astype("uint8"),
        (2048, 2048),
    )
    x, y = np.meshgrid(*[np.arange(2048, dtype=np.float32)] * 2)
    before = cv2.remap(
        after, x - (2 + x / 256), y + 5, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
    )
    before[500:1300, 300:1100] = texture(2)[:800, :800]
    paths = [write_raster(tmp_path / "a.tif", before), write_raster(tmp_path / "b.tif", after)]
    tiles = read_tiles(opened(*paths, register=True))
    errors = [np.hypot(t.shift[0] - (2.5 + (t.tile_id - 1) % 8), t.shift[1] + 5) for t in tiles]
    assert max(errors) < 2


@pytest.mark.parametrize(
    ("seed", "offset", "warning"), [(1, 0, "could not be matched"), (0, 50, "about 25 m apart")]
)
def test_dates_that_do_not_line_up_are_warned_of(seed, offset, warning, tmp_path):
    before = write_raster(
        tmp_path / "a.tif", texture(seed, 1024), TRANSFORM * Affine.translation(offset, 0)
    )
    after = write_raster(tmp_path / "b.tif", texture(0, 1024))
    assert warning in changecap.plan(before, after, estimate=False).warnings[0]


def test_dates_in_the_wrong_order_are_warned_of(images, tmp_path):
    new, old = (
        write_raster(
            tmp_path / f"{year}.tif",
            images[0],
            set_up=lambda f, y=year: f.update_tags(ACQUISITION_DATE=f"{y}-05-01"),
        )
        for year in (2022, 2018)
    )
    assert "Swap them" in changecap.plan(new, old, estimate=False).warnings[0]
    assert changecap.plan(old, new, estimate=False).warnings == []
