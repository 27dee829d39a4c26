import numpy as np
import pyogrio
import pytest
import shapely
from rasterio import Affine

import changecap
from changecap.imagery.projection import project_shapes
from changecap.imagery.selection import select_tiles
from tests.engine.imagery.faults import difference, opened, read_all, read_tiles
from tests.helpers import CRS, TRANSFORM, pixel_box, rows, write_raster, write_shapes


@pytest.mark.parametrize("seed", range(12))
def test_every_shared_pixel_is_in_exactly_one_tile(seed, tmp_path):
    rng = np.random.default_rng(seed)
    (height, width), (down, across) = rng.integers(40, 1300, 2), rng.integers(-300, 39, 2)
    numbers = np.arange(height * width).reshape(height, width)
    coded = np.dstack([numbers % 200 + 1, numbers // 200 % 200 + 1, numbers // 40_000 + 1]).astype(
        "uint8"
    )
    size = rng.integers(340, 1300, 2)
    before = write_raster(
        tmp_path / "a.tif",
        np.full((*size, 3), 90, "uint8"),
        TRANSFORM * Affine.translation(across, down),
    )
    imagery = opened(before, write_raster(tmp_path / "b.tif", coded))
    selected, seen = select_tiles(imagery, max_tiles=100)[0], []
    for tile in read_tiles(imagery):
        if tile.tile_id in selected:
            pixels = tile.dates[1].reshape(-1, 3).astype(int)
            seen.append((pixels[pixels.any(1)] - 1) @ [1, 200, 40_000])
    shared = numbers[max(0, down) : down + size[0], max(0, across) : across + size[1]]
    assert np.array_equal(np.sort(np.concatenate(seen)), shared.ravel())


@pytest.mark.parametrize("seed", range(4))
def test_an_area_never_changes_a_tile(seed, pair, clean_result, stand_in, tmp_path, out):
    corners = np.random.default_rng(seed).uniform((0, 0), (1024, 768), (3, 2))
    area = shapely.Polygon([pixel_box(*corner, *corner).bounds[:2] for corner in corners])
    aoi = write_shapes(tmp_path / "a.geojson", [area])
    changecap.caption(*pair, out, aoi=aoi, model=stand_in, device="cpu")
    expected = [tile for tile in rows(clean_result) if tile["shape"].intersects(area)]
    for tile, whole in zip(rows(out), expected, strict=True):
        for name in (
            "shape",
            "status",
            "change_score",
            "caption",
            "scene_before",
            "scene_after",
            "shift_m",
        ):
            assert tile[name] == whole[name]


def planned_ids(pair, **options):
    runs = changecap.plan(*pair, estimate=False, **options).tile_runs
    return [first + step for first, count in runs for step in range(count)]


@pytest.mark.parametrize(
    ("name", "driver", "crs"),
    [
        ("a.gpkg", "GPKG", "EPSG:2277"),
        ("año.shp", "ESRI Shapefile", "EPSG:3857"),
        ("a.geojson", "GeoJSON", "EPSG:4326"),
        ("a.kml", "KML", "EPSG:4326"),
    ],
)
def test_areas_with_holes_and_parts_in_any_format(name, driver, crs, pair, tmp_path):
    ring = pixel_box(100, 100, 700, 700) - pixel_box(240, 240, 530, 530)
    shape = project_shapes(shapely.MultiPolygon([ring, pixel_box(900, 600, 950, 650)]), CRS, crs)
    pyogrio.raw.write(
        tmp_path / name,
        np.array([shape.wkb], object),
        [],
        [],
        driver=driver,
        crs=crs,
        geometry_type="MultiPolygon",
    )
    assert planned_ids(pair, aoi=tmp_path / name) == [1, 2, 3, 5, 7, 9, 10, 11, 12]


def test_a_bow_tie_keeps_both_wings(pair, tmp_path):
    west, south, east, north = pixel_box(10, 10, 1000, 200).bounds
    bow = shapely.Polygon([(west, south), (east, north), (east, south), (west, north)])
    assert planned_ids(pair, aoi=write_shapes(tmp_path / "a.geojson", [bow])) == [1, 2, 3, 4]


def test_a_box_in_degrees_or_in_the_crs(pair):
    box = pixel_box(300, 300, 600, 400)
    assert planned_ids(pair, bbox=box.bounds) == [6, 7]
    assert planned_ids(pair, bbox=project_shapes(box, CRS, "EPSG:4326").bounds) == [6, 7]


@pytest.mark.parametrize("kind", ["polygons", "raster"])
def test_masked_ground_is_left_out(kind, pair, stand_in, tmp_path, out):
    cloud = np.zeros((768, 1024), "uint8")
    cloud[:256, 512:900] = 1
    mask = (
        write_raster(tmp_path / "m.tif", cloud)
        if kind == "raster"
        else write_shapes(tmp_path / "m.geojson", [pixel_box(512, 0, 900, 256)])
    )
    summary = changecap.caption(*pair, out, exclude=mask, model=stand_in, scenes="none")
    assert summary.skip_reasons == {"masked": 1}
    footprints = shapely.union_all([row["shape"] for row in rows(out, "changes")])
    assert not footprints.intersects(pixel_box(512, 0, 899, 256))
    assert footprints.intersects(pixel_box(900, 0, 1024, 256))


@pytest.mark.parametrize(
    ("sizes", "grid_m", "warned"),
    [
        ((0.6, 0.6), 0.6, None),
        ((0.25, 0.25), 0.5, None),
        ((0.75, 0.75), 0.5, None),
        ((1, 1), 0.5, 1),
        ((2, 2), 0.5, 2),
        ((2, 0.5), 0.5, 2),
        ((8, 8), 8, 8),
        ((8, 0.5), 8, 8),
    ],
)
def test_the_pixel_size_that_a_run_takes(sizes, grid_m, warned, images, tmp_path):
    dates = [
        write_raster(tmp_path / f"{n}.tif", images[n][:64, :64], TRANSFORM * Affine.scale(2 * size))
        for n, size in enumerate(sizes)
    ]
    imagery = opened(*dates)
    assert imagery.grid.pixel_m == pytest.approx(grid_m, rel=0.001)
    expected = [f"The pixel size of {warned} m"] if warned else []
    assert [warning.partition(" is outside")[0] for warning in imagery.warnings] == expected
    assert opened(*dates, resolution=4).grid.pixel_m == 4


def test_enlarged_pixels_keep_their_place(images, tmp_path):
    coarse = images[1].reshape(192, 4, 256, 4, 3).mean((1, 3)).round().astype("uint8")
    seen = read_all(write_raster(tmp_path / "a.tif", coarse, TRANSFORM * Affine.scale(4)))
    errors = [difference(np.roll(seen.after, n, (0, 1)), images[1]) for n in (-1, 0, 1)]
    assert seen.valid.all() and errors[1] == min(errors) < 4
