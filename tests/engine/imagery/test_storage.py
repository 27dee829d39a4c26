"""The same ground gives the same answer, however a date is stored."""

import functools

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from rasterio import Affine
from rasterio.enums import ColorInterp, Resampling
from rasterio.vrt import WarpedVRT

import changecap
from changecap.api import caption_point
from changecap.errors import InputError
from changecap.results.reading import Result
from tests.engine.imagery.faults import read_all, sixteen_bit, source_of
from tests.helpers import DATA, DEMO_CHANGED, TRANSFORM, changed_ids, needs_data, rows, write_raster

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
RGB = [ColorInterp.red, ColorInterp.green, ColorInterp.blue]


@pytest.fixture
def caption(stand_in):
    return functools.partial(changecap.caption, model=stand_in, scenes="none")


def setting(**attributes):
    return lambda file: [setattr(file, name, value) for name, value in attributes.items()]


def warped(crs):
    def store(path, image, **place):
        plain = write_raster(path.with_name("plain.tif"), image, **place)
        with (
            rasterio.open(plain) as source,
            WarpedVRT(source, crs=crs, resampling=Resampling.cubic) as view,
        ):
            rasterio.shutil.copy(view, path, driver="GTiff")
        return path

    return store


def converted(driver, suffix, **options):
    def store(path, image):
        rasterio.shutil.copy(
            write_raster(path, image), path.with_suffix(suffix), driver=driver, **options
        )
        return path.with_suffix(suffix)

    return store


def with_world_file(suffix):
    def store(path, image):
        cv2.imwrite(str(path.with_suffix(suffix)), image[..., ::-1])
        numbers = (0.5, 0, 0, -0.5, TRANSFORM.c + 0.25, TRANSFORM.f - 0.25)
        path.with_suffix(".wld").write_text("\n".join(map(str, numbers)))
        path.with_suffix(".prj").write_text(rasterio.CRS.from_epsg(32614).to_wkt())
        return path.with_suffix(suffix)

    return store


def folder_of_tiles(path, image):
    path.mkdir()
    for left in (0, 400, 800):
        write_raster(
            path / f"{left}.tif",
            image[:, left : left + 400],
            TRANSFORM * Affine.translation(left, 0),
        )
    return path


def infrared(image):
    return np.dstack([image, 255 - image[..., 1]])


STORES = {
    "degrees": warped("EPSG:4326"),
    "feet": warped("EPSG:2277"),
    "web mercator": warped("EPSG:3857"),
    "finer": lambda p, i: write_raster(
        p, cv2.resize(i, None, fx=2.5, fy=2.5), TRANSFORM * Affine.scale(0.4)
    ),
    "wider": lambda p, i: write_raster(
        p,
        np.pad(i, ((37, 5), (91, 60), (0, 0)), "reflect"),
        TRANSFORM * Affine.translation(-91, -37),
    ),
    "south-up": lambda p, i: write_raster(p, i[::-1], TRANSFORM * Affine(1, 0, 0, 0, -1, 768)),
    "rotated": lambda p, i: write_raster(p, np.rot90(i), TRANSFORM * Affine(0, -1, 1024, 1, 0, 0)),
    "11 bits": lambda p, i: write_raster(p, i.astype("uint16") * 8),
    "12 bits": lambda p, i: write_raster(p, i.astype("uint16") * 16),
    "16 bits": lambda p, i: write_raster(p, i.astype("uint16") * 257),
    "signed": lambda p, i: write_raster(p, i.astype("int16") * 9 - 700),
    "reflectance": lambda p, i: write_raster(p, i.astype("float32") / 700),
    "scale and offset": lambda p, i: write_raster(
        p, i.astype("uint16") * 50 + 7273, set_up=setting(scales=[2.75e-5] * 3, offsets=[-0.2] * 3)
    ),
    "bgr": lambda p, i: write_raster(p, i[..., ::-1], set_up=setting(colorinterp=RGB[::-1])),
    "infrared": lambda p, i: write_raster(
        p, infrared(i), set_up=setting(colorinterp=[*RGB, ColorInterp.undefined])
    ),
    "infrared as alpha": lambda p, i: write_raster(
        p, infrared(i), set_up=setting(colorinterp=[*RGB, ColorInterp.alpha])
    ),
    "cog": converted("COG", ".cog.tif", compress="jpeg"),
    "jpeg 2000": converted("JP2OpenJPEG", ".jp2"),
    "vrt": converted("VRT", ".vrt"),
    "png": with_world_file(".png"),
    "jpeg": with_world_file(".jpg"),
    "folder": folder_of_tiles,
    "odd name": lambda p, i: write_raster(p.with_name("año #1 航空 写真.tif"), i),
}


@pytest.mark.parametrize("how", STORES)
def test_the_before_date_reads_alike(how, images, pair, tmp_path):
    seen = read_all(STORES[how](tmp_path / "before.tif", images[0]), pair[1])
    assert seen.valid.mean() > 0.995
    for band in range(3):
        read, true = seen.before[seen.valid][:, band], images[0][seen.valid][:, band]
        assert np.corrcoef(read, true)[0, 1] > 0.97
    assert seen.before[..., 0].mean() > seen.before[..., 2].mean() + 15  # red stayed red


@pytest.mark.parametrize("how", ["degrees", "finer", "jpeg"])
def test_verdicts_hold_for_a_before_date(how, images, pair, tmp_path, out, caption):
    caption(STORES[how](tmp_path / "before.tif", images[0]), pair[1], out)
    assert changed_ids(out) == DEMO_CHANGED


@pytest.mark.parametrize("how", ["finer", "south-up", "rotated", "12 bits", "folder"])
def test_verdicts_hold_for_an_after_date(how, images, pair, tmp_path, out, caption):
    caption(pair[0], STORES[how](tmp_path / "after.tif", images[1]), out)
    assert changed_ids(out) == DEMO_CHANGED


@pytest.mark.parametrize("how", ["degrees", "feet", "web mercator"])
def test_areas_are_ground_metres_in_any_crs(
    how, images, pair, clean_result, tmp_path, out, caption
):
    summary = caption(pair[0], STORES[how](tmp_path / "after.tif", images[1]), out)
    assert sum(tile["valid_m2"] for tile in rows(out)) == pytest.approx(512 * 384, rel=0.01)
    assert summary.changed_m2 == pytest.approx(
        sum(f["area_m2"] for f in rows(clean_result, "changes")), rel=0.12
    )


@needs_data
def test_the_bundled_model_finds_the_same_in_a_clouded_16_bit_copy(tmp_path):
    """Half of a real scene, with a cloud beside the after date and a fill beside both."""
    found = []
    for spoilt in (False, True):
        dates = []
        for date in ("before", "after"):
            with rasterio.open(DATA / "pairs/levir-1" / f"{date}.tif") as file:
                image = file.read().transpose(1, 2, 0)[:512]
            if spoilt:
                cloud = np.random.default_rng(0).normal(9000, 900, (512, 256, 3)).astype("uint16")
                fill = np.full_like(cloud, 65535)
                image = np.hstack([sixteen_bit(image), cloud if date == "after" else fill, fill])
            dates.append(write_raster(tmp_path / f"{date}-{spoilt}.tif", image))
        output = changecap.caption(*dates, tmp_path / f"{spoilt}.gpkg", scenes="none").output
        found.append(shapely.union_all([row["shape"] for row in rows(output, "changes")]))
    assert (found[0] & found[1]).area > 0.75 * (found[0] | found[1]).area


def holed(image, value, dtype="uint8"):
    image = image.astype(dtype)
    image[:256, :330] = value
    return image


GAPS = {
    "no-data value": lambda p, i: write_raster(p, holed(i, -9999, "int16"), nodata=-9999),
    "nan": lambda p, i: write_raster(p, holed(i, np.nan, "float32")),
    "alpha": lambda p, i: write_raster(
        p, np.dstack([holed(i, 77), holed(np.full(i.shape[:2], 255), 0)])
    ),
    "mask": lambda p, i: write_raster(
        p, holed(i, 77), set_up=lambda f: f.write_mask(holed(np.full(i.shape[:2], 255), 0))
    ),
    "black collar": lambda p, i: write_raster(p, holed(i, 0)),
}


@pytest.mark.parametrize("how", GAPS)
def test_no_data_is_never_change(how, images, pair, tmp_path, out, caption):
    before = GAPS[how](tmp_path / "before.tif", images[0])
    caption(before, pair[1], out, bbox=(620_010, 3_359_900, 620_250, 3_359_990))
    gone, cut = rows(out)
    assert (gone["status"], gone["skip_reason"], gone["change_score"]) == (
        "skipped",
        "no data",
        None,
    )
    assert (cut["status"], cut["valid_m2"]) == ("unchanged", (512 - 330) * 256 / 4)


def test_many_bands_need_naming_and_the_choice_is_recorded(images, pair, tmp_path, out, caption):
    stack = np.dstack([images[0][..., :1], images[0][..., ::-1], images[0]])
    before = write_raster(tmp_path / "stack.tif", stack, photometric="minisblack")
    with pytest.raises(InputError, match="7 bands.*--bands"):
        caption(before, pair[1], out)
    caption(before, pair[1], out, before_bands="4,3,2", after_stretch="0,250")
    recorded = Result(out).run["sources"]
    assert changed_ids(out) == DEMO_CHANGED
    assert (recorded[0]["bands"], recorded[1]["stretch"]) == ([4, 3, 2], [[0] * 3, [250] * 3])


def test_grey_and_paletted_run_with_a_warning(images, tmp_path, out, caption):
    grey = [cv2.cvtColor(image[:256, 512:768], cv2.COLOR_RGB2GRAY) for image in images]
    palette = {level: (level, level, level, 255) for level in range(256)}
    before = write_raster(tmp_path / "grey.tif", grey[0])
    after = write_raster(
        tmp_path / "pct.tif", grey[1], set_up=lambda file: file.write_colormap(1, palette)
    )
    summary = caption(before, after, out)
    assert summary.changed == 1
    assert sum("the model learned on" in warning for warning in summary.warnings) == 2


def test_plain_images_run_in_pixel_space(images, tmp_path, out, caption):
    paths = [tmp_path / "a.png", tmp_path / "b.png"]
    for path, image in zip(paths, images, strict=True):
        cv2.imwrite(str(path), image[..., ::-1])
    assert "pixel space" in caption(*paths, out).warnings[0]
    assert changed_ids(out) == DEMO_CHANGED
    assert rows(out)[4]["shape"].bounds == (0, -512, 256, -256)
    assert changecap.report(out, tmp_path / "r.html").sites == 2


AWKWARD = {
    "all-nodata.tif": "skipped",
    "inverted_lat.tif": "pixels of",
    "goes.tif": "pixels of",
    "world.rgb.tif": "pixels of",
}


@needs_data
@pytest.mark.parametrize(
    "path",
    [p for p in sorted(DATA.glob("formats/*")) if p.suffix in (".tif", ".jp2")],
    ids=lambda p: p.name,
)
def test_awkward_files_give_a_result_or_a_cause(path, out, caption):
    try:
        planned = changecap.plan(path, path, estimate=False)
    except InputError as error:
        assert path.name in str(error) and AWKWARD[path.name] in str(error)
        return
    if planned.tiles > 30:
        place = source_of(path).placement
        assert caption_point(path, path, *place.centre, place.crs).status in (
            "unchanged",
            "skipped",
        )
        return
    summary = caption(path, path, out)
    assert summary.changed == 0
    assert bool(summary.unchanged) == (path.name not in AWKWARD)


@needs_data
@pytest.mark.parametrize(
    "name", ["derived_naip.jp2", "derived_naip_southup.tif", "derived_naip_rotated90.tif"]
)
def test_derived_naip_equals_its_original(name, out, caption):
    caption(DATA / "formats" / name, DATA / "pairs/naip-claremont_51/after.tif", out)
    assert [(tile["status"], tile["change_score"]) for tile in rows(out)] == [("unchanged", 0)]


@needs_data
def test_coarse_pixels_carry_a_warning(out, caption):
    folder = DATA / "pairs" / "landsat8-cold-springs"
    caption(folder / "before.tif", folder / "after.tif", out, bands=(4, 3, 2))
    assert "30 m is outside" in Result(out).run["warnings"][0]
