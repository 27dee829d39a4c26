"""Descriptions that are measured from land cover, where no scene model may write them."""

import numpy as np
import pytest

import changecap
from changecap.pipeline.descriptions import cover_in_words
from tests.helpers import pixel_box, rows, write_raster, write_shapes
from tests.stand_in import COLOURS, write_stand_in

WOODS = "the area is almost all trees (measured)"
BUILT = (
    "the area is about 70% trees and 25% paving, with smaller areas of buildings and pools "
    "(measured)"
)


@pytest.mark.parametrize(
    ("shares", "words"),
    [
        ({"trees": 0.99, "bare": 0.009, "building": 0.001}, "almost all trees"),
        ({"trees": 0.996, "building": 0.004}, "almost all trees, with smaller areas of buildings"),
        ({"bare": 0.47, "vineyard": 0.53}, "about 55% vineyard and 45% bare ground"),
        (
            {"building": 0.1, "paved": 0.2, "vegetation": 0.41, "trees": 0.29},
            "about 40% grass or crops, 30% trees and 20% paving, with smaller areas of buildings",
        ),
    ],
)
def test_the_largest_classes_get_figures_and_specks_are_not_named(shares, words):
    assert cover_in_words(shares) == f"the area is {words} (measured)"


def test_without_a_map_nothing_is_said():
    assert cover_in_words({}) == cover_in_words({"building": 0.0, "pool": 0.0}) == ""


@pytest.fixture(scope="module")
def open_model(tmp_path_factory):
    return write_stand_in(tmp_path_factory.mktemp("open") / "ours", research_only=False)


@pytest.fixture(scope="module")
def dates(tmp_path_factory):
    """A wood, in which a house with a yard and a pool is built."""
    folder, image = tmp_path_factory.mktemp("wood"), np.full((256, 256, 3), COLOURS["trees"])
    image += np.random.default_rng(0).integers(-9, 9, image.shape)
    before = write_raster(folder / "before.tif", image.astype(np.uint8))
    image[:64], image[100:140, 100:150] = COLOURS["paved"], COLOURS["building"]
    image[160:176, 100:116] = COLOURS["pool"]
    return before, write_raster(folder / "after.tif", image.astype(np.uint8))


def test_a_report_shows_them_as_measured_and_has_no_research_terms(dates, open_model, out):
    changecap.caption(*dates, out, model=open_model, register=False)
    assert (rows(out)[0]["scene_before"], rows(out)[0]["scene_after"]) == (WOODS, BUILT)
    for suffix in (".html", ".csv"):
        changecap.report(out, out.with_suffix(suffix))
        text = out.with_suffix(suffix).read_text("utf-8")
        assert BUILT in text and f"“{BUILT}" not in text and "research" not in text
    assert b"research use" not in out.read_bytes()


def test_one_date_is_measured_and_has_no_caption(dates, open_model, tmp_path):
    register = write_shapes(tmp_path / "register.geojson", [pixel_box(100, 100, 150, 140)])
    described, compared = tmp_path / "described.gpkg", tmp_path / "compared.gpkg"
    for result, summary in (
        (described, changecap.describe(dates[1], described, model=open_model)),
        (compared, changecap.reconcile(dates[1], register, compared, model=open_model)),
    ):
        (tile,) = rows(result)
        assert (tile["caption"], tile["confidence"], tile["scene_after"]) == ("", None, BUILT)
        assert [model["name"] for model in summary.models] == ["ours"]
    assert len(rows(described, "buildings")) == 1 and len(rows(described, "cover")) == 4
