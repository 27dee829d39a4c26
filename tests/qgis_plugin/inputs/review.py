"""Results with known contents, for the scenarios of the Review tab."""

import shutil
import sys
from dataclasses import replace

import pytest
import shapely
from rasterio import Affine

import changecap
from changecap.imagery.grid import Grid
from changecap.outlines.footprints import Footprint
from changecap.outlines.records import TileResult
from changecap.results.geopackage import write_result
from changecap.results.reading import Result
from tests import village
from tests.helpers import ROOT, TRANSFORM, edit, pixel_box, write_raster, write_shapes

# By change_id: the box in pixels, and the tile. At 0.5 m a box of 40 by 20 has 200 m².
HOUSES = [
    ((560, 40, 600, 60), 3),
    ((604, 40, 624, 60), 3),
    ((680, 150, 720, 190), 3),
    ((60, 600, 100, 630), 9),
]


def footprint(shape, tile_id, score, kind="appeared"):
    area = shape.area / 4
    return Footprint(shape, tile_id, kind, score, area, "a house is built")


def tile(tile_id, changed, caption="a house is built"):
    status, words = ("changed", caption) if changed else ("unchanged", "there is no difference")
    scenes = {"scene_before": "a wide green meadow " * 5, "scene_after": "many small houses " * 5}
    return TileResult(tile_id, status, "", 1 - tile_id / 1e6 if changed else 0.1, words, **scenes)


@pytest.fixture(scope="session")
def clean_street(clean_result, tmp_path_factory):
    source, path = Result(clean_result), tmp_path_factory.mktemp("street") / "street.gpkg"
    shapes = [shapely.box(*box) for box, _ in HOUSES]
    shapes[2] = shapes[2].difference(shapely.box(700, 170, 720, 190)).buffer(-4).buffer(4)
    houses = [footprint(shapes[n], tile_id, 0.9 - n / 10) for n, (_, tile_id) in enumerate(HOUSES)]
    field = footprint(shapely.box(150, 650, 230, 730), 9, 0.55)
    tiles = [tile(n, n in (3, 9)) for n in range(1, 13)]
    write_result(path, lambda: tiles, source.grid, source.run, changes=houses, ground=[field])
    return path


@pytest.fixture
def street(clean_street, tmp_path):
    """Three houses in tile 3, the third a rounded L; a house and changed ground in tile 9."""
    return shutil.copy(clean_street, tmp_path / "street.gpkg")


@pytest.fixture(scope="session")
def county(clean_result, tmp_path_factory):
    """10,000 tiles. Every second one changed, and every fourth has a house."""
    source, path = Result(clean_result), tmp_path_factory.mktemp("county") / "county.gpkg"
    grid = Grid(**source.run["grid"] | {"columns": 250, "rows": 40})
    tiles = [
        tile(n, n % 2, "a road appears" if n % 4 == 3 else "a house is built")
        for n in range(1, 10_001)
    ]
    corners = {n: [256 * place + 40 for place in grid.position(n)] for n in range(1, 10_001, 4)}
    houses = [footprint(shapely.box(x, y, x + 40, y + 20), n, 0.9) for n, (y, x) in corners.items()]
    write_result(path, lambda: tiles, grid, source.run | {"grid": vars(grid)}, changes=houses)
    return path


@pytest.fixture
def released_result(pair, tmp_path):
    """Format 1, with reviews, as the first release wrote it."""
    for image in pair:
        shutil.copy(image, tmp_path)
    return shutil.copy(ROOT / "tests/data/format-1.gpkg", tmp_path / "released.gpkg")


@pytest.fixture
def python():
    """For a colleague's program."""
    return sys.executable


@pytest.fixture
def parcel_file(tmp_path):
    """The first parcel holds houses 1 and 2, and the second house 3."""
    lots = [pixel_box(540, 20, 640, 90), pixel_box(660, 130, 740, 210)]
    fields = [{"PIN": "001", "ADDRESS": "1 <Elm> St"}, {"PIN": "002", "ADDRESS": "2 Oak Rd"}]
    return write_shapes(tmp_path / "parcels.geojson", lots, properties=fields)


@pytest.fixture
def permit_file(tmp_path):
    (tmp_path / "permits.csv").write_text("PIN,TYPE\n001,New house\n")
    return tmp_path / "permits.csv"


@pytest.fixture
def three_dates(images, stand_in, tmp_path):
    """A series in which one building is put up, and is gone again by the third date."""
    bare = images[0][:256, :256]
    built = bare.copy()
    built[100:140, 100:140] = 255
    paths = [write_raster(tmp_path / f"{n}.tif", one) for n, one in enumerate((bare, built, bare))]
    options = {"dates": ["2016", "2018", "2020"], "model": stand_in, "scenes": "none"}
    changecap.series(paths, tmp_path / "series.gpkg", **options)
    return tmp_path / "series.gpkg"


@pytest.fixture
def merged(clean_street, tmp_path):
    """Two colleagues disagree on house 1, and one noted a house that the first copy lacks."""
    copies = [shutil.copy(clean_street, tmp_path / f"{name}.gpkg") for name in ("ana", "bo")]
    for copy, verdict in zip(copies, ("accepted", "rejected")):
        edit(copy, "UPDATE changes SET review = ? WHERE change_id = 1", verdict)
    edit(copies[1], "UPDATE changes SET review_note = 'a shed' WHERE change_id = 4")
    edit(copies[0], "DELETE FROM changes WHERE change_id = 4")
    edit(copies[0], "DELETE FROM model_outlines WHERE layer = 'changes' AND shape_id = 4")
    changecap.merge(copies, tmp_path / "merged.gpkg")
    return tmp_path / "merged.gpkg"


@pytest.fixture
def from_folders(images, stand_in, tmp_path):
    """Each date is a folder of two 16-bit files, which show black unless they are stretched."""
    for name, image in zip(("before", "after"), images):
        (tmp_path / name).mkdir()
        for left in (256, 512):
            piece = image[:256, left : left + 256].astype("uint16") * 8 + 1
            place = TRANSFORM * Affine.translation(left, 0)
            write_raster(tmp_path / name / f"{left}.tif", piece, place)
    dates, output = (tmp_path / "before", tmp_path / "after"), tmp_path / "folders.gpkg"
    changecap.caption(*dates, output, model=stand_in, scenes="none")
    return output


@pytest.fixture
def one_date(clean_result, tmp_path):
    """As `describe` writes it, with one building."""
    source = Result(clean_result)
    run = source.run | {"task": "describe", "sources": source.run["sources"][1:]}
    tiles = [TileResult(n, "described", caption="some houses") for n in range(1, 13)]
    houses = [footprint(shapely.box(*HOUSES[0][0]), 3, 0.9)]
    write_result(tmp_path / "one.gpkg", lambda: tiles, source.grid, run, buildings=houses)
    return tmp_path / "one.gpkg"


def covered(box, tile_id, before, after, score=0.9):
    return replace(
        footprint(shapely.box(*box), tile_id, score), cover_before=before, cover_after=after
    )


@pytest.fixture(scope="session")
def clean_farm(clean_result, tmp_path_factory):
    source, path = Result(clean_result), tmp_path_factory.mktemp("farm") / "farm.gpkg"
    house = covered(HOUSES[0][0], 3, "trees", "building", 0.99)
    ground = [
        covered((520, 80, 760, 100), 3, "vegetation", "paved", 0.9),
        covered((610, 40, 630, 50), 3, "vegetation", "pool", 0.8),
        covered((56, 520, 406, 720), 9, "trees", "bare", 0.7),
        covered((600, 600, 660, 660), 11, "vegetation", "water", 0.6),
        covered((540, 700, 700, 720), 11, "paved", "vegetation", 0.5),
    ]
    captions = {3: "a road and a pool are built by a house", 8: "a road appears"}
    tiles = [tile(n, n in (3, 8, 9, 10, 11), captions.get(n, "land is dug")) for n in range(1, 13)]
    write_result(path, lambda: tiles, source.grid, source.run, changes=[house], ground=ground)
    return path


@pytest.fixture
def farm(clean_farm, tmp_path):
    """A house, a road and a pool; a clearing across tiles 9 and 10; a pond; a road that is gone.

    Tile 8 has changed, but has no outline.
    """
    return shutil.copy(clean_farm, tmp_path / "farm.gpkg")


@pytest.fixture
def canon_road(clean_result, tmp_path):
    """The result and the options of five parcels in a row. Numbers 29 and 30 have a permit.

    Each has a house, smaller than the last, but for number 31 with only a pool.
    """
    source, path, lefts = Result(clean_result), tmp_path / "canon.gpkg", range(520, 760, 48)
    houses = [
        covered((left, 40, left + 32, 76 - 2 * n), 3, "vegetation", "building")
        for n, left in enumerate(lefts[:4])
    ]
    pool = covered((720, 40, 740, 50), 3, "vegetation", "pool")
    lawn = covered((714, 60, 750, 110), 3, "trees", "vegetation")
    tiles = [tile(n, n == 3) for n in range(1, 13)]
    write_result(path, lambda: tiles, source.grid, source.run, changes=houses, ground=[lawn, pool])
    lots = [pixel_box(left - 8, 20, left + 40, 120) for left in lefts]
    fields = [
        {"PIN": f"7-28{n}", "ADDRESS": f"{number} Cañon Rd"}
        for n, number in enumerate((29, 128, 28, 30, 31))
    ]
    parcels = write_shapes(tmp_path / "lots.geojson", lots, properties=fields)
    (tmp_path / "granted.csv").write_text("PIN,TYPE\n7-280,New house\n7-283,New house\n")
    options = {"zones": str(parcels), "zone_field": "PIN", "zone_columns": "ADDRESS"}
    return path, options | {"known": str(tmp_path / "granted.csv"), "known_key": "PIN"}


@pytest.fixture
def compared(stand_in, tmp_path):
    """A village against its register, with the ids of the first gone and the hidden building."""
    output = tmp_path / "compared.gpkg"
    changecap.reconcile(*village.write_village(tmp_path), output, model=stand_in, scenes="none")
    return output, village.id_of(village.GONE[0]), village.id_of(village.UNDER_TREES)
