"""The open recipe: what it refuses to learn from, and the change that it draws."""

import csv
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest

import changecap
from changecap.errors import DatasetError
from changecap.resultfile.cover_words import CLASSES
from changecap.training.augment.images import other_season
from changecap.training.change.samples import (
    BUILT_AFTER,
    BUILT_BEFORE,
    CHANGE,
    GROUND,
    NO,
    YES,
    Sample,
    blank_labels,
)
from changecap.training.change.synthetic_cover import add_woods
from changecap.training.change.synthetic_estates import add_estate
from changecap.training.change.synthetic_fields import add_fields
from changecap.training.core.recipe import TrainingRequest, read_recipe
from changecap.training.data.cover_maps import UNREVIEWED_MAPS, write_cover_maps
from changecap.training.data.pairs import read_pairs
from changecap.training.own.provenance import Record, trace
from datasets.open.write_dataset import write_dataset
from tests.helpers import DATA, needs_data

LABELS = Path(__file__).parents[3] / "datasets/open"
OPEN = ("naip/", "ucm/images/", "landcover/") + tuple(
    f"buildings/{place}/" for place in ("accra", "nairobi", "nepal", "zanzibar")
)
GRASS = (70, 120, 60)


@pytest.fixture
def town(tmp_path):
    folder = tmp_path / "town"
    folder.mkdir()
    cv2.imwrite(str(folder / "a.jpg"), np.full((256, 256, 3), 90, np.uint8))
    cv2.imwrite(str(folder / "a.png"), np.tri(256, dtype=np.uint8))
    (folder / "index.csv").write_text("file,split,pixel_m\na,train,0.5")
    Record(["the town's survey"], "CC BY 4.0").write(folder)
    return folder


def traced(town, recipe, **options):
    request = TrainingRequest.of((town,), town.with_name("m"), **options)
    return trace(request, None, [town], read_recipe(recipe, "change"))


def refused(town, cause, **options):
    with pytest.raises(DatasetError, match=f"{cause}.* only from what allows any use"):
        changecap.train([town], town.with_name("m"), recipe="open", **options)


def test_recorded_open_data_gives_a_model_for_any_use(town):
    manifest = traced(town, "open")
    assert not manifest["research_only"] and "CC BY 4.0" in manifest["terms"]


def test_data_that_is_unrecorded_borrowed_or_for_research_is_refused(town):
    Record(["a survey"], research_only=True).write(town)
    refused(town, "recorded as being for research only")
    Record(["a survey"], borrowed_from=["lbtcap-compact"]).write(town)
    refused(town, "outlines and captions by lbtcap-compact")
    (town / "provenance.json").unlink()
    refused(town, "no readable record")


def test_a_research_only_parent_is_refused(town):
    refused(town, "lbtcap-compact is for research only", parent="lbtcap-compact")


def test_sentences_and_cover_maps_from_elsewhere_are_refused(town, tmp_path):
    (said := tmp_path / "said.csv").write_text("image,split,row,col,kinds,sentence\n")
    refused(town, "said.csv has no record", sentences=[said])
    cover = np.zeros((8, 8), np.uint8)
    write_cover_maps(tmp_path / "other.zip", CLASSES, [("town/a.jpg", cover)])
    refused(town, "other.zip has no record", cover=[tmp_path / "other.zip"])
    assert traced(town, "compact", cover=[tmp_path / "other.zip"])["research_only"]
    write_cover_maps(town / UNREVIEWED_MAPS, CLASSES, [("a.jpg", cover)])
    refused(town, "maps.zip, which its record does not cover")


def test_the_open_labels_are_of_open_pictures_alone():
    named = (LABELS / "overgrown.txt").read_text().split()
    for table in ("boxes.csv", "strokes.csv"):
        with (LABELS / table).open(encoding="utf-8") as file:
            named += [row["file"] for row in csv.DictReader(file)]
    for maps in ("roofs.zip", "maps.zip"):
        with zipfile.ZipFile(LABELS / maps) as archive:
            named += set(archive.namelist()) - {"classes.txt"}
    assert len(named) > 1000 and [name for name in named if not name.startswith(OPEN)] == []


@needs_data
def test_the_open_dataset_is_accepted_and_holds_no_test_site(tmp_path):
    write_dataset(DATA, folder := tmp_path / "open")
    assert not traced(folder, "open")["research_only"]
    held_out = {pair.after.parent.name for pair in read_pairs(DATA / "naip", "test")}
    written = {path.name for path in folder.glob("naip/*")}
    written |= {path.stem for path in folder.glob("images/*/A/*")}
    assert len(written) > 200 and held_out and written.isdisjoint(held_out)


def test_an_estate_marks_as_changed_the_roofs_that_only_the_after_date_has():
    new = standing = 0
    for seed in range(12):
        dates = np.full((2, 164, 164, 3), GRASS, np.uint8)
        cover = np.full((164, 164, 2), CLASSES.index("vegetation"), np.uint8)
        sample = Sample(*dates, blank_labels(cover.shape, NO, NO), cover, None)
        add_estate(sample, [], CLASSES, np.random.default_rng(seed))
        changed, had, has = (
            sample.labels[..., n] == YES for n in (CHANGE, BUILT_BEFORE, BUILT_AFTER)
        )
        assert np.array_equal(np.stack([had, has], -1), cover == CLASSES.index("building"))
        assert np.array_equal(changed, has ^ had) and (sample.labels[changed, GROUND] == YES).all()
        assert not (sample.after[has] == GRASS).all(-1).any()
        new, standing = new + changed.sum(), standing + had.sum()
    assert new > 10_000 and standing > 2000


def test_in_the_woods_only_a_roof_that_no_part_of_shows_is_new():
    new = overhung = 0
    for seed in range(12):
        roofs = np.outer(*[np.arange(164) % 54 > 30] * 2)
        labels, dates = blank_labels(roofs.shape, NO, NO), np.full((2, 164, 164, 3), 90, np.uint8)
        labels[..., BUILT_BEFORE:], dates[:, roofs] = roofs[..., None], (240, 0, 0)
        sample = Sample(*dates, labels, np.zeros((164, 164, 2), np.uint8), None)
        add_woods(sample, [np.full_like(dates[0], GRASS)] * 2, CLASSES, np.random.default_rng(seed))
        had, has = (date[..., 1] < 20 for date in (sample.before, sample.after))
        changed = labels[..., CHANGE] == YES
        assert not had[changed].any() and roofs[changed].all()
        assert has[changed].sum() >= 0.4 * changed.sum()
        new += changed.sum()
        overhung += (has & ~had)[labels[..., CHANGE] == NO].sum()
    assert new > 2000 and overhung > 5000


def test_farmland_spares_the_buildings_and_is_never_a_change():
    for seed in range(6):
        roof = np.pad(np.ones((24, 24), bool), 70)
        labels, dates = blank_labels(roof.shape, NO, NO), np.full((2, 164, 164, 3), 255, np.uint8)
        labels[..., BUILT_BEFORE:] = roof[..., None]
        cover = np.full((164, 164, 2), CLASSES.index("paved"), np.uint8)
        sample = Sample(*dates, labels, cover, None)
        add_fields(sample, [np.full_like(dates[0], GRASS)], CLASSES, np.random.default_rng(seed))
        assert (dates[:, roof] > 250).all() and dates[:, :50].mean() < 220
        assert {CLASSES[index] for index in np.unique(cover[:50])} <= {"vegetation", "bare"}
        assert np.array_equal(labels[..., BUILT_AFTER] == YES, roof)
        assert not (labels[..., :BUILT_BEFORE] == YES).any()


def test_another_season_recolours_the_grass_and_leaves_the_road():
    image = np.full((64, 64, 3), GRASS, np.uint8)
    image[:, 32:] = 150
    for seed in range(6):
        later = other_season(image, image[..., 0] < 100, np.random.default_rng(seed))
        assert cv2.absdiff(later, image)[:, :24].mean() > 2
        assert np.array_equal(later[:, 44:], image[:, 44:])
