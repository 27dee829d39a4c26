"""Files that change during a run or after it, and files that are cut short."""

import json
import os
import shutil

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio import Affine

import changecap
from changecap.errors import ImageryChangedError, RasterError
from changecap.imagery import stamps
from changecap.imagery.reader import Area, SourceReader
from changecap.imagery.recorded import reopen_source
from changecap.imagery.source import SourceOptions
from changecap.imagery.tiles import Block, TileReader
from tests.engine.imagery.faults import opened, painted, region
from tests.helpers import CRS, TRANSFORM, write_raster

WHOLE = Area(0, 0, 1024, 768)


def record_of(imagery):
    return json.loads(json.dumps(imagery.sources[-1].record()))


def rewrite(path, image, keep_time=False):
    status = os.stat(path)
    write_raster(path, image)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns + (0 if keep_time else 10**9)))


@pytest.fixture
def after(images, tmp_path):
    (tmp_path / "flight").mkdir()
    return write_raster(tmp_path / "flight/after.tif", images[1])


@pytest.mark.parametrize("form", ["file", "folder", "vrt"])
def test_no_block_is_read_from_a_rewritten_file(form, images, pair, after):
    rasterio.shutil.copy(after, after.with_suffix(".vrt"), driver="VRT")
    given = {"file": after, "folder": after.parent, "vrt": after.with_suffix(".vrt")}[form]
    imagery = opened(pair[0], given)
    with TileReader(imagery.sources, imagery.grid) as reader:
        reader.read_block(Block(0, 0, 1, 1), imagery.shifts, [1])
        imagery.check_unchanged()
        rewrite(after, images[0])
        with pytest.raises(ImageryChangedError, match="after.tif changed while"):
            reader.read_block(Block(0, 1, 1, 1), imagery.shifts, [2])
    assert opened(pair[0], given).fingerprint() != imagery.fingerprint()


def test_the_last_check_sees_a_writer_that_kept_the_time_and_a_new_mask(images, after, tmp_path):
    imagery = opened(after)
    rewrite(after, images[0], keep_time=True)
    with pytest.raises(ImageryChangedError):
        imagery.check_unchanged()
    mask = write_raster(tmp_path / "mask.tif", np.zeros((768, 1024), "uint8"))
    imagery = opened(after, exclude=mask)
    rewrite(mask, np.ones((768, 1024), "uint8"))
    with pytest.raises(ImageryChangedError, match="mask.tif"):
        imagery.check_unchanged()


def test_a_report_says_that_the_imagery_changed(images, pair, after, stand_in, out):
    changecap.caption(pair[0], after, out, model=stand_in, scenes="none")
    rewrite(after, images[0])
    changecap.report(out, out.with_suffix(".html"))
    assert "has changed since the run" in out.with_suffix(".html").read_text("utf-8")


@pytest.mark.parametrize("keep_time", [False, True])
def test_an_edit_after_the_run_is_noticed(keep_time, images, after):
    record = record_of(opened(after))
    rewrite(after, painted(images[1], np.s_[400, 500], 0), keep_time)
    with pytest.raises(ImageryChangedError, match="has changed since the run"):
        reopen_source(record, str(after))
    assert "not the very imagery" in reopen_source(record, str(after), replacement=True).stale


def test_a_copy_pyramids_and_new_sheets_are_no_change(images, after, tmp_path):
    record = record_of(opened(after.parent))
    copy = shutil.copytree(after.parent, tmp_path / "copy", copy_function=shutil.copy)
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(copy / "after.tif", "r+") as file:
        file.build_overviews([2])
    write_raster(copy / "a-later-flight.tif", images[0])
    source = reopen_source(record, str(copy))
    assert (source.used, source.stale) == (("after.tif",), "")
    (copy / "after.tif").unlink()
    with pytest.raises(ImageryChangedError, match="after.tif is no longer in it"):
        reopen_source(record, str(copy))


def test_a_file_too_large_to_hash_is_doubted_when_its_time_moves(images, after, monkeypatch):
    monkeypatch.setattr(stamps, "_HASHED_BYTES", 100_000)
    record = record_of(opened(after))
    assert reopen_source(record, str(after)).stale == ""
    rewrite(after, images[1])
    assert "saved again" in reopen_source(record, str(after)).stale
    rewrite(after, images[0])
    with pytest.raises(ImageryChangedError):
        reopen_source(record, str(after))


def test_overrides_are_recorded(images, tmp_path):
    hole = np.s_[100:140, 100:140]
    path = write_raster(tmp_path / "a.tif", painted(images[1], hole, 77), crs="EPSG:32615")
    imagery = opened(SourceOptions(path, bands=(3, 2, 1), crs=CRS, nodata=77))
    patch = SourceReader(reopen_source(record_of(imagery), str(path)), imagery.grid).read(WHOLE)
    assert np.array_equal(patch.valid, ~region(patch.valid.shape, hole))
    assert np.array_equal(patch.pixels[200:], images[1][200:, :, ::-1])


def test_a_record_of_format_1_shows_what_that_run_saw(images, pair, tmp_path):
    """The first file by name won, a no-data value masked roofs, and a grey collar was ground."""
    roof = np.s_[100:130, 100:130]
    first = painted(painted(images[0], roof, 255), np.s_[600:], 128)
    write_raster(tmp_path / "2012.tif", first, nodata=255)
    write_raster(tmp_path / "2020.tif", images[1][300:], TRANSFORM * Affine.translation(0, 300))
    record = {"bands_given": None, "stretch": [[0] * 3, [255] * 3]}
    patch = SourceReader(reopen_source(record, str(tmp_path)), opened(pair[1]).grid).read(WHOLE)
    assert np.array_equal(patch.pixels, first)
    assert np.array_equal(patch.valid, ~region(first.shape, roof))


@pytest.mark.parametrize("kept", [0.0001, 0.5])
def test_a_mask_that_was_cut_short_is_blamed(kept, pair, tmp_path):
    mask = write_raster(tmp_path / "mask.tif", np.ones((768, 1024), "uint8"))
    os.truncate(mask, int(mask.stat().st_size * kept))
    with pytest.raises(RasterError, match="--exclude mask .*mask.tif is damaged or cut short"):
        opened(*pair, exclude=mask)


def test_a_mask_that_is_damaged_inside_is_blamed(pair, stand_in, tmp_path, out):
    noise = np.random.default_rng(0).integers(0, 2, (768, 1024), "uint8")
    mask = write_raster(tmp_path / "mask.tif", noise, compress="deflate", tiled=True)
    with mask.open("r+b") as file:
        file.seek(mask.stat().st_size // 3)
        file.write(b"\xff" * 20_000)
    with pytest.raises(RasterError, match="--exclude mask .*mask.tif is damaged"):
        changecap.caption(*pair, out, exclude=mask, model=stand_in, scenes="none")


def test_a_mask_that_lies_elsewhere_is_warned_of(pair, tmp_path):
    mask = write_raster(tmp_path / "mask.tif", np.ones((9, 9), "uint8"), crs="EPSG:32615")
    assert "masks nothing" in opened(*pair, exclude=mask).warnings[0]
