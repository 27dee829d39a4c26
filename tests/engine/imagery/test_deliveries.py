"""Folders and zips, as suppliers fill them."""

import shutil
import zipfile

import cv2
import numpy as np
import pytest
import rasterio.shutil
from rasterio import Affine

from changecap.errors import RasterError
from changecap.imagery.recorded import reopen_source
from changecap.imagery.source import SourceOptions
from tests.engine.imagery.faults import painted, read_all, sixteen_bit
from tests.helpers import TRANSFORM, write_raster

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.fixture
def image(images):
    return images[1][:512, 512:]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "delivery"


@pytest.fixture
def put(folder):
    def write(name, image, left=0, scale=1, **profile):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        image = cv2.resize(image, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA)
        place = TRANSFORM * Affine.translation(left, 0) * Affine.scale(scale)
        return write_raster(folder / name, image, **{"transform": place} | profile)

    return write


def assert_shows(path, image, **options):
    seen = read_all(SourceOptions(path, **options))
    assert seen.valid.all() and np.array_equal(seen.after, image)
    return seen.imagery


EXTRAS = {
    "a-clouds.tif": lambda put, name, i: put(name, np.ones(i.shape[:2], "uint8")),
    "a_udm2.tif": lambda put, name, i: put(name, np.ones((*i.shape[:2], 8), "uint8")),
    "a_pan.tif": lambda put, name, i: put(name, sixteen_bit(i[..., 1]), scale=0.5),
    "a_dsm.tif": lambda put, name, i: put(name, i[..., 0].astype("float32"), left=900),
    "a_CIR.tif": lambda put, name, i: put(name, 255 - i),
    "a_analytic.tif": lambda put, name, i: put(name, sixteen_bit(np.dstack([i[..., ::-1], i]))),
    "Preview.tif": lambda put, name, i: put(name, i, scale=2),
    "a.tif": lambda put, name, i: put(name, i, scale=8),
    "tiny.tif": lambda put, name, i: put(name, i, scale=32),
    "half.tif": lambda put, name, i: put(name, i, scale=2),
    "masks/scene.tif": lambda put, name, i: put(name, i // 200 * 255),
    "scene.jp2": lambda put, name, i: put(name, i, driver="JP2OpenJPEG"),
    "a.png": lambda put, name, i: put(name, i, scale=4, driver="PNG", transform=None, crs=None),
    "model_texture.png": lambda put, name, i: put(name, i, driver="PNG", transform=None, crs=None),
    "DJI_0001.tif": lambda put, name, i: put(name, i[:400], transform=None, crs=None),
    "south.7z": lambda put, name, i: put("scene.tif", i).with_name(name).write_text("packed"),
    "a_thumb.jpg": lambda put, name, i: put("scene.tif", i).with_name(name).write_text("cut"),
}


@pytest.mark.parametrize("extra", EXTRAS)
def test_the_image_wins_and_the_rest_is_named(extra, image, put, folder):
    put("scene.tif", image)
    EXTRAS[extra](put, extra, image)
    imagery = assert_shows(folder, image)
    summary = imagery.sources[0].summary()
    assert (summary["used"], list(summary["left_out"])) == (["scene.tif"], [extra])
    assert f"used: scene.tif. Left out: {extra} (" in imagery.warnings[0]


@pytest.mark.parametrize(
    ("names", "left", "scale"),
    [
        (("2012/sheet.tif", "2020/sheet.tif"), 0, 1),
        (("north.tif", "spring.tif"), 0, 1),
        (("north.tif", "spring.tif"), 0, 2),
        (("north.tif", "spring.tif"), 128, 1),
        (("ortho_2012.tif", "ortho_2020.tif"), 0, 4),
    ],
)
def test_two_flights_are_refused_by_name(names, left, scale, images, put, folder):
    put(names[0], images[0][:512, 512 + left :], left, scale)
    put(names[1], images[1][:512, 512:])
    with pytest.raises(RasterError, match=f"{names[0]} and {names[1]}"):
        read_all(folder)


def test_one_stray_sheet_of_another_flight_is_found(images, put, folder):
    for left in range(0, 1024, 128):
        put(f"sheet_{left}.tif", images[1][:256, left : left + 170], left)
    put("sheet_999.tif", images[0][:256, 640:810], 640)
    with pytest.raises(RasterError, match="sheet_999.tif"):
        read_all(folder)


@pytest.mark.parametrize("overlap", [0, 20, 150])
def test_sheets_of_one_flight_may_overlap(overlap, image, put, folder):
    put("St_Cloud_2010_5630.tif", image[:, : 256 + overlap])
    put("St_Cloud_2011_5630.tif", image[:, 256:], 256)
    assert assert_shows(folder, image).warnings == []


def test_a_word_that_every_name_has_marks_no_file(image, put, folder):
    put("St_Cloud_ortho.tif", image)
    put("St_Cloud_elevation.tif", 255 - image)
    assert_shows(folder, image)


def test_two_flights_are_told_apart_beside_a_blank_middle(images, put, folder):
    for name, image in zip(("north.tif", "spring.tif"), images, strict=True):
        put(name, painted(np.tile(image[:128], (1, 3, 1)), np.s_[:, 1000:2100], 90))
    with pytest.raises(RasterError, match="north.tif and spring.tif"):
        read_all(folder)


def test_a_visual_product_may_clip_what_its_analytic_twin_shows(image, put, folder):
    glare = np.s_[64:192, 64:192]
    visual = image.copy()
    visual[glare] = np.random.default_rng(0).integers(250, 254, visual[glare].shape)
    put("visual.tif", visual)
    put("analytic.tif", sixteen_bit(image))
    assert_shows(folder, visual)


def test_a_zip_of_one_file_may_hold_any_format(image, put, tmp_path):
    with zipfile.ZipFile(tmp_path / "scene.zip", "w") as archive:
        archive.write(put("scene.gtiff", image), "scene.gtiff")
    assert_shows(tmp_path / "scene.zip", image)


def test_a_sheet_shows_through_its_neighbours_collar(image, put, folder):
    put("a.tif", painted(image, np.s_[:, 300:], 255))
    put("b.tif", painted(image, np.s_[:, :200], 255))
    assert_shows(folder, image)


@pytest.mark.parametrize(("name", "rows"), [("b.tif", 512), ("sheet_2.tif", 100)])
def test_a_sheet_that_lost_its_world_file_is_not_dropped(name, rows, image, put, folder):
    put("sheet_1.tif", image)
    put(name, image[:rows], transform=None, crs=None)
    with pytest.raises(RasterError, match=f"{name} has no georeferencing"):
        read_all(folder)


@pytest.mark.parametrize(
    ("pattern", "names", "bands"),
    [
        ("scene_{}.tif", ("red", "green", "blue", "nir"), None),
        ("Green Bay {} #1.TIF", ("R", "G", "B"), None),
        ("{}/sheet.tif", ("Red", "Green", "Blue"), None),
        ("T14RPU_20200101_{}_10m.tif", ("B04", "B03", "B02", "B08"), None),
        ("LC08_L2SP_SR_{}.TIF", ("B4", "B3", "B2", "B1", "B5"), None),
        ("LE07_L2SP_SR_{}.TIF", ("B3", "B2", "B1", "B4"), None),
        ("scene_{}.tif", ("B4", "B3", "B2"), None),
        ("flight_band{}.tif", "2314", (2, 3, 1)),
    ],
)
def test_band_files_are_joined(pattern, names, bands, image, put, folder):
    for band, name in enumerate(names):
        put(pattern.format(name), image[..., band] if band < 3 else 255 - image[..., 0])
    summary = assert_shows(folder, image, bands=bands).sources[0].summary()
    assert summary["used"] == [pattern.format(name) for name in names[:3]]
    assert summary["band_files"] and len(summary["left_out"]) == len(names) - 3


def test_numbered_bands_of_an_unknown_sensor_are_not_guessed(image, put, folder):
    for band in range(3):
        put(f"flight_b{band + 1}.tif", image[..., band])
    with pytest.raises(RasterError, match="--bands"):
        read_all(folder)


def test_bands_that_only_their_headers_name(image, put, folder):
    for band in range(3):
        put(f"scene_{3 - band}.tif", image[..., band])
    with pytest.raises(RasterError, match="scene_1.tif and scene_2.tif .* one band each"):
        read_all(folder)
    for band, colour in enumerate(("Red", "Green", "Blue")):
        with rasterio.open(folder / f"scene_{3 - band}.tif", "r+") as file:
            file.set_band_description(1, colour)
    assert_shows(folder, image)


def test_band_files_come_in_sheets_too(image, put, folder):
    for left in (0, 256):
        for band, name in enumerate("rgb"):
            put(f"{left}_{name}.tif", image[:, left : left + 256, band], left)
    assert_shows(folder, image)


def test_zips(image, put, folder, tmp_path):
    put("export/año.tif", image)
    (folder / "__MACOSX").mkdir()
    (folder / "__MACOSX/año.tif").write_text("a resource fork")
    archive = shutil.make_archive(tmp_path / "my scene", "zip", folder)
    for path in (archive, f"{archive}/export/año.tif", f"/vsizip/{archive}/export/año.tif"):
        source = assert_shows(path, image).sources[0]
        assert (source.path, source.stamp.files) == (archive, (archive,))
        assert reopen_source(source.record(), archive).parts == source.parts


def test_zipped_sheets_with_world_files_in_a_folder_and_in_zips(image, folder, tmp_path):
    folder.mkdir()
    for left in (0, 256):
        numbers = (0.5, 0, 0, -0.5, TRANSFORM.c + left / 2 + 0.25, TRANSFORM.f - 0.25)
        with zipfile.ZipFile(folder / f"{left}.zip", "w") as archive:
            png = cv2.imencode(".png", image[:, left : left + 256, ::-1])[1]
            archive.writestr("sheet.png", png.tobytes())
            archive.writestr("sheet.pgw", "\n".join(map(str, numbers)))
            archive.writestr("sheet.prj", rasterio.CRS.from_epsg(32614).to_wkt())
    assert assert_shows(folder, image).warnings == []
    (folder / "._0.zip").write_text("a resource fork")
    twice = shutil.make_archive(tmp_path / "order/twice", "zip", folder)
    for archive in (twice, shutil.make_archive(tmp_path / "thrice", "zip", tmp_path / "order")):
        imagery = assert_shows(archive, image)
        (source,) = imagery.sources
        assert imagery.warnings == [] and source.stamp.files == (archive,)
        assert reopen_source(source.record(), archive).parts == source.parts
    assert_shows(f"{twice}/0.zip/sheet.png", image[:, :256])


def test_a_zip_that_was_cut_short_is_named(tmp_path):
    (tmp_path / "a.zip").write_bytes(b"PK\x03\x04 and no more")
    with pytest.raises(RasterError, match="a.zip is not a zip that can be read"):
        read_all(tmp_path / "a.zip")


@pytest.mark.parametrize("names", [("a.gpkg", "b.gpkg"), ("a.gpkg", "a.gpkg")])
def test_geopackage_tiles_beside_a_result(names, image, put, folder, result):
    for left, name in zip((0, 256), names, strict=True):
        sheet = put("sheet.tif", image[:, left : left + 256], left)
        table = {"raster_table": f"sheet{left}", "append_subdataset": "YES", "tile_format": "PNG"}
        rasterio.shutil.copy(sheet, folder / name, driver="GPKG", **table)
        sheet.unlink()
    shutil.copy(result, folder)
    shutil.copy(result.with_suffix(".heatmap.tif"), folder)
    assert assert_shows(folder, image).warnings == []


def test_a_warning_that_a_file_carries_is_passed_on(image, put):
    path = put("a.tif", image, set_up=lambda file: file.update_tags(CHANGECAP_WARNING="Holes."))
    assert read_all(path).imagery.warnings == ["Holes."]
