"""From an office's imagery and footprints to a training set."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import rasterio
import shapely
from rasterio.warp import calculate_default_transform, reproject

import changecap
from benchmarks.claims import bears_out
from changecap.errors import InputError
from changecap.imagery.grid import Grid
from changecap.training.data.images import read_rgb
from changecap.training.data.pairs import NO_CHANGE, Kind, read_pairs
from changecap.training.own.footprints import Fate, Footprints
from changecap.training.own.places import choose_chips, hold_out
from changecap.training.own.sentences import WORDS, write_sentences
from tests import suburb
from tests.helpers import ENVIRONMENT, edit, pixel_box, write_raster, write_shapes
from tests.stand_in import write_stand_in

HOUSES = suburb.houses()
NEW, GONE = HOUSES[:2], HOUSES[-1:]  # in the first tile, and in the last
TODAY, EARLIER = HOUSES[:-1], HOUSES[2:]


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Büro")
    suburb.write_image(folder / "after.tif", TODAY)
    suburb.write_image(folder / "before.tif", EARLIER, seed=1)
    suburb.write_layer(folder / "buildings.geojson", TODAY)
    return folder


def make(office, tmp_path, results=(), **options):
    given = {"after": office / "after.tif", "buildings": office / "buildings.geojson"} | options
    return changecap.dataset(results, tmp_path / "set", **given)


def pairs_of(tmp_path, kind):
    both = read_pairs(tmp_path / "set", "train") + read_pairs(tmp_path / "set", "val")
    return [pair for pair in both if pair.kind is kind]


def taught(tmp_path):
    """The chips' masks, put together again."""
    whole = np.full((suburb.SIDE, suburb.SIDE), 255, np.uint8)
    for pair in pairs_of(tmp_path, Kind.BUILDINGS):
        top, left = (256 * int(index) for index in pair.after.stem.split("-"))
        whole[top : top + 256, left : left + 256] = pair.marks()
    return whole


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def test_a_single_image_is_split_by_place_without_torch(office, tmp_path):
    script = "import sys; sys.modules['torch'] = None; from changecap.cli.main import main; main()"
    files = ["--after", office / "after.tif", "--buildings", office / "buildings.geojson"]
    arguments = [sys.executable, "-c", script, "dataset", *files, "-o", tmp_path / "set", "--json"]
    ran = subprocess.run(arguments, env=ENVIRONMENT, capture_output=True, text=True)
    made = json.loads(ran.stdout.splitlines()[-1])
    assert (made["train"], made["val"], made["buildings"], made["doubted"]) == (7, 2, 80, 0)
    assert overlap(taught(tmp_path) == 1, suburb.mask_of(TODAY)) > 0.97
    first = next(p for p in pairs_of(tmp_path, Kind.BUILDINGS) if p.after.stem == "0000-0000")
    assert np.abs(first.images()[1] - suburb.draw(TODAY)[:256, :256].astype(int)).mean() < 3
    sheet = read_rgb(tmp_path / "set" / "contact-sheet.png")
    assert (sheet == (255, 235, 0)).all(-1).sum() > 80 * 80  # an outline for each house


def test_footprints_that_lie_metres_off_are_moved_onto_the_roofs(office, tmp_path):
    wobble = np.random.default_rng(0).integers(-2, 3, (len(TODAY), 2))
    boxes = np.add(TODAY, np.tile(wobble, 2)).tolist()
    layer = suburb.write_layer(tmp_path / "off.geojson", boxes, off_m=(4, 3))
    made = make(office, tmp_path, buildings=layer)
    assert made.shift_m == pytest.approx(5, abs=1)
    assert overlap(taught(tmp_path) == 1, suburb.mask_of(TODAY)) > 0.9


def test_lone_farms_and_terraces_are_moved_too(tmp_path):
    farms = [(x + 90, y + 70, x + 130, y + 100) for y in (0, 256, 512) for x in (0, 256, 512)]
    terrace = [(x, 70, x + 10, 100) for x in range(90, 130, 10)]
    image = suburb.write_image(tmp_path / "after.tif", farms)
    layer = suburb.write_layer(tmp_path / "off.geojson", terrace + farms[1:], off_m=(-5, 4))
    made = make(tmp_path, tmp_path, after=image, buildings=layer)
    assert (made.buildings, made.doubted) == (9, 0)
    assert overlap(taught(tmp_path) == 1, suburb.mask_of(farms)) > 0.9


def test_an_outdated_layer_teaches_neither_of_its_mistakes(office, tmp_path):
    made = make(office, tmp_path, buildings=suburb.write_layer(tmp_path / "old.geojson", EARLIER))
    mask = taught(tmp_path)
    assert (made.doubted, made.unmapped) == (1, 2)
    assert (mask[suburb.mask_of(NEW + GONE)] == 255).mean() > 0.97
    assert (mask == 255).mean() < 0.02


def test_ground_beyond_the_layer_is_not_taught_as_empty(office, tmp_path):
    west = suburb.write_layer(tmp_path / "west.geojson", [box for box in TODAY if box[0] < 256])
    make(office, tmp_path, buildings=west)
    assert (taught(tmp_path)[:, 460:] == 255).all()


def test_a_year_field_marks_the_new_buildings(office, tmp_path):
    years = [2019, "2018-05-01", 0, None, 9999, 2016] + [1975.0] * (len(TODAY) - 6)
    layer = suburb.write_layer(tmp_path / "y.geojson", TODAY, [{"YR_BUILT": y} for y in years])
    dates = {"before_date": 2016, "after_date": "2020-06-30", "year_field": "yr_built"}
    make(office, tmp_path, before=office / "before.tif", buildings=layer, **dates)
    (pair,) = pairs_of(tmp_path, Kind.CHANGE)
    new = suburb.mask_of(NEW)[:256, :256]
    assert overlap(pair.building_mask() > 0, new) > 0.95
    assert len(pair.sentences) == 5
    assert all(bears_out(sentence, new, ~new & new) for sentence in pair.sentences)
    mask = taught(tmp_path)
    assert (mask[suburb.mask_of([*NEW, TODAY[5]])] == 255).all()  # the last is of the image's year
    assert (mask[suburb.mask_of(TODAY[2:5])] == 1).mean() > 0.95


def test_an_older_layer_marks_what_came_and_went(office, tmp_path):
    older = suburb.write_layer(tmp_path / "old.geojson", EARLIER, off_m=(2, -1))
    made = make(office, tmp_path, before=office / "before.tif", before_buildings=older)
    said = sorted(" ".join(pair.sentences) for pair in pairs_of(tmp_path, Kind.CHANGE))
    assert made.changed == 2
    assert "removed" in said[0] and "built" not in said[0] and "two" not in said[0]
    assert "built" in said[1] and "removed" not in said[1]


def test_an_unmarked_new_building_is_not_taught_as_unchanged(office, tmp_path):
    made = make(office, tmp_path, before=office / "before.tif")
    assert (taught(tmp_path)[suburb.mask_of(NEW)] == 255).all()
    assert all(pair.before != pair.after for pair in pairs_of(tmp_path, Kind.BUILDINGS))
    assert any("--year-field" in warning for warning in made.warnings)


@pytest.mark.parametrize("research_only", [True, False])
def test_reviews_are_added_without_a_research_only_models_work(office, tmp_path, research_only):
    model = write_stand_in(tmp_path / "model", research_only=research_only)
    result = tmp_path / "result.gpkg"
    images = office / "before.tif", office / "after.tif"
    changecap.caption(*images, result, model=model, scenes="none", device="cpu")
    edit(result, "UPDATE tiles SET review = 'accepted' WHERE tile_id IN (1, 5)")
    edit(result, "UPDATE tiles SET review_caption = 'a villa is erected' WHERE tile_id = 1")
    made = make(office, tmp_path, [result])
    quiet, changed = sorted(pairs_of(tmp_path, Kind.CHANGE), key=lambda pair: pair.changed)
    assert quiet.sentences == (NO_CHANGE,) and changed.changed
    assert (changed.mask is None) == (not changed.sentences) == research_only
    assert set(" ".join(changed.sentences).split()) <= set(WORDS)
    assert any("research only" in warning for warning in made.warnings) == research_only


def test_bad_input_gets_one_message_and_leaves_nothing(office, tmp_path_factory, tmp_path):
    inputs = tmp_path_factory.mktemp("inputs")
    points = write_shapes(inputs / "points.geojson", [pixel_box(9, 9, 20, 20).centroid])
    far = suburb.write_layer(inputs / "far.geojson", TODAY, off_m=(9000, 0))
    named = suburb.write_layer(inputs / "n.geojson", TODAY, [{"use": "home", "yr": 1990}] * 80)
    everything = write_shapes(inputs / "all.geojson", [pixel_box(0, 0, 768, 768)])
    years = {"buildings": named, "year_field": "yr"}
    both = {"before": office / "before.tif", "before_date": "2021", "after_date": "2020"}
    cases = {
        "--after needs --buildings": {"buildings": None},
        "--before-buildings needs --before": {"before_buildings": far},
        "not polygons": {"buildings": points},
        "lies on the imagery": {"buildings": far},
        "has no field built. Use one of: use, yr": {"buildings": named, "year_field": "built"},
        "holds no year": {"buildings": named, "year_field": "use"},
        "Give --after-date": years,
        "later than the after": years | both,
        "empty, unreadable or left out": {"exclude": everything},
        "--max-km2": {"max_km2": 0},
    }
    for message, options in cases.items():
        with pytest.raises(InputError, match=message):
            make(office, tmp_path, **options)
        assert not any(tmp_path.iterdir())
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        make(office, tmp_path)


def test_fine_imagery_in_feet_is_brought_to_the_models_scale(office, tmp_path):
    with rasterio.open(office / "after.tif") as source:
        shape = (source.width, source.height, *source.bounds)
        transform, width, height = calculate_default_transform(
            source.crs, "EPSG:2277", *shape, resolution=1
        )
        planes = np.zeros((3, height, width), np.uint8)
        reproject(
            rasterio.band(source, [1, 2, 3]), planes, dst_transform=transform, dst_crs="EPSG:2277"
        )
    feet = write_raster(tmp_path / "feet.tif", planes.transpose(1, 2, 0), transform, "EPSG:2277")
    make(office, tmp_path, after=feet)
    built = sum((pair.marks() == 1).sum() for pair in pairs_of(tmp_path, Kind.BUILDINGS))
    assert built == pytest.approx(suburb.mask_of(TODAY).sum(), rel=0.05)


def test_a_county_is_sampled_by_kind_and_held_out_by_district():
    rng, grid = np.random.default_rng(0), Grid(None, 0, 0, 0.5, 0.5, 240, 240)  # 31 km square
    city, farms = rng.normal(9000, 2000, (20_000, 2)), rng.uniform(0, 61_000, (3000, 2))
    corners = np.vstack([farms, city])
    sides = np.where(np.arange(len(corners)) < 20, 100, 24)[:, None]
    fates = np.where(np.arange(len(corners)) // 20 == 1, Fate.APPEARED, Fate.STANDING)
    footprints = Footprints(shapely.box(*corners.T, *(corners + sides).T), fates)
    chips = hold_out(choose_chips(footprints, grid, np.arange(1, 240**2 + 1), 20))
    kinds = Counter(chip.kind for chip in chips)
    assert len(chips) == 305
    assert kinds["changed"] == 20 and kinds["large"] >= 19
    assert kinds["dense"] > kinds["sparse"] > kinds["empty"] > 20
    train, val = ({c.place(8) for c in chips if c.split == split} for split in ("train", "val"))
    assert len(train) > 80 and not train & val
    held_out = [chip for chip in chips if chip.split == "val"]
    assert 0.15 <= sum(c.buildings for c in held_out) / sum(c.buildings for c in chips) <= 0.4
    assert any(chip.kind == "changed" for chip in held_out)


NONE = np.zeros((256, 256), bool)
CORNER = suburb.mask_of([(10, 10, 36, 36), (60, 20, 90, 44)], 256)


def test_written_sentences_are_varied_and_true():
    rng, said = np.random.default_rng(0), set()
    for _ in range(40):
        corners = rng.integers(0, rng.choice([90, 230]), (rng.integers(1, 12), 2))
        mask = suburb.mask_of(np.hstack([corners, corners + rng.choice([10, 24, 50])]), 256)
        masks = [(mask, NONE), (NONE, mask[::-1]), (mask, CORNER)][rng.integers(3)]
        sentences = write_sentences(*masks, rng)
        assert all(bears_out(sentence, *masks) for sentence in sentences)
        said.update(sentences)
    assert len(said) > 100
    assert set(" ".join(said).split()) <= set(WORDS)
    assert write_sentences(suburb.mask_of([(0, 0, 8, 8)], 256), NONE, rng) == ()


@pytest.mark.parametrize(
    ("caption", "holds"),
    [
        ("two houses are built in the top left corner", True),
        ("some buildings appear", True),
        ("a house is built in the top left corner", False),
        ("many houses are built", False),
        ("two houses are built in the top right corner", False),
        ("two houses are built in the middle", False),
        ("two houses are removed in the top left corner", False),
        ("two houses are built and a house is removed", False),
        ("houses are built", False),
        ("there is no difference", False),
        ("", False),
    ],
)
def test_a_caption_is_checked_for_count_place_and_direction(caption, holds):
    assert bears_out(caption, CORNER, NONE) == holds
