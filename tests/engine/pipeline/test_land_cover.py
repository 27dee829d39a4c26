"""What became what, through whole runs of the stand-in models."""

import numpy as np
import pytest
import shapely
from rasterio import Affine

import changecap
from changecap.inference import scene_claims
from changecap.inference.beam_search import Caption
from changecap.inference.captioners import SceneDescriber
from tests.helpers import NORTH, WEST, changed_ids, pixel_box, rows, write_raster
from tests.stand_in import (
    BUILT,
    COLOURS,
    GROUND,
    REMOVED,
    write_format_1_stand_in,
    write_stand_in,
)

HOUSE, ACROSS_THE_SEAM = (40, 40, 80, 72), (200, 120, 320, 200)


def picture(*strokes):
    """Two tiles of vegetation, under each (class or colour, box) in turn."""
    image = np.full((256, 512, 3), COLOURS["vegetation"], np.uint8)
    image[:] += np.uint8(8)  # not exactly the colour, so that only what is painted is ground
    for colour, (left, top, right, bottom) in strokes:
        image[top:bottom, left:right] = COLOURS.get(colour, colour)
    return image


@pytest.fixture
def run(stand_in, tmp_path, out):
    def run(before, after, pixel_m=0.5, **options):
        transform = Affine(pixel_m, 0, WEST, 0, -pixel_m, NORTH)
        dates = [
            write_raster(tmp_path / f"{index}.tif", picture(*strokes), transform)
            for index, strokes in enumerate((before, after))
        ]
        usual = {"model": stand_in, "scenes": "none", "register": False, "overwrite": True}
        return changecap.caption(*dates, out, **usual | options)

    return run


def pairs(path, layer):
    return sorted((row["cover_before"], row["cover_after"]) for row in rows(path, layer))


def test_shapes_say_what_became_what_and_are_whole_across_seams(run, out):
    road = (200, 180, 320, 200)
    after = [("building", HOUSE), ("bare", ACROSS_THE_SEAM), ("paved", road)]
    run([("trees", ACROSS_THE_SEAM)], after)
    assert pairs(out, "changes") == [("vegetation", "building")]
    assert pairs(out, "ground") == [("trees", "bare"), ("trees", "paved")]
    (paved,) = (row["shape"] for row in rows(out, "ground") if row["cover_after"] == "paved")
    assert paved.hausdorff_distance(pixel_box(*road)) < 1.5
    assert [tile["caption"] for tile in rows(out)] == [BUILT, GROUND]


def test_a_small_new_pool_makes_its_tile_changed(run, tmp_path, out):
    unlikely = {"slope": 1, "intercept": 0, "tile_bias": -5}
    run(
        [],
        [("pool", (300, 100, 306, 104))],
        model=write_stand_in(tmp_path / "m", calibration=unlikely),
    )
    assert changed_ids(out) == [2] and pairs(out, "ground") == [("vegetation", "pool")]
    assert rows(out, "ground")[0]["area_m2"] == 6


def test_a_tile_without_a_shape_is_not_changed_and_has_one_score(run, out):
    scores = []
    for threshold in ("thorough", 0.01):
        run([], [("bare", (100, 100, 112, 112))], threshold=threshold)
        scores.append(rows(out)[0]["change_score"])
        assert (1 in changed_ids(out)) == (threshold == 0.01)
    assert scores == [0.1, 0.1]


@pytest.mark.parametrize(("threshold", "count"), [("balanced", 2), ("strict", 1)])
def test_the_threshold_acts_on_each_outline(threshold, count, run, out):
    faint = tuple(np.add(COLOURS["vegetation"], (8, 8, 38)).tolist())
    run([], [("building", HOUSE), (faint, (140, 140, 180, 180))], threshold=threshold)
    assert len(rows(out, "changes")) == count


@pytest.mark.parametrize("write", [write_stand_in, write_format_1_stand_in])
def test_on_coarse_pixels_nothing_is_a_building(write, run, tmp_path, out):
    summary = run([], [("building", HOUSE)], pixel_m=10, model=write(tmp_path / "model"))
    assert (summary.changed, summary.footprints, summary.ground_patches) == (1, 0, 1)
    assert "building" not in rows(out)[0]["caption"] + str(pairs(out, "ground"))


def test_a_format_1_model_runs_without_classes(run, tmp_path, out):
    model = write_format_1_stand_in(tmp_path / "model")
    run([("building", (300, 40, 340, 72))], [("building", HOUSE)], model=model, threshold="strict")
    assert [tile["caption"] for tile in rows(out)] == [BUILT, REMOVED]
    found = [(row["kind"], row["cover_before"], row["cover_after"]) for row in rows(out, "changes")]
    assert found == [("appeared", None, None), ("removed", None, None)] and not rows(out, "ground")
    assert np.shape(changecap.explain(out, 1).word_maps) == (4, 16, 16)


@pytest.mark.parametrize("pixel_m", [0.5, 10])
def test_describe_outlines_buildings_and_maps_all_the_ground(pixel_m, stand_in, tmp_path, out):
    image = picture(("building", HOUSE), ("water", ACROSS_THE_SEAM))[:, :450]
    path = write_raster(tmp_path / "a.tif", image, Affine(pixel_m, 0, WEST, 0, -pixel_m, NORTH))
    changecap.describe(path, out, model=stand_in)
    cover = rows(out, "cover")
    pixels = {row["cover"]: row["shape"].area / pixel_m**2 for row in cover}
    assert pixels["water"] == pytest.approx(120 * 80, rel=0.02)
    whole = pytest.approx(256 * 450 * pixel_m**2)
    assert sum(row["shape"].area for row in cover) == whole
    assert shapely.union_all([row["shape"] for row in cover]).area == whole
    roofs = [row["shape"].area / pixel_m**2 for row in rows(out, "buildings")]
    assert roofs == ([pytest.approx(40 * 32, rel=0.05)] if pixel_m < 3 else [])
    assert ("building" in pixels) == (pixel_m < 3)


@pytest.mark.parametrize("verb", ["describe", "caption"])
def test_each_scene_is_held_to_its_own_dates_cover(verb, run, stand_in, tmp_path, out, monkeypatch):
    """Whatever the scene model says freely, only a date with water may have it said again."""
    monkeypatch.setattr(scene_claims, "_NEEDS", {r"\w+": {"water": 0.1}})
    monkeypatch.setattr(SceneDescriber, "_without", lambda *_: Caption("dry", 1, None))
    lake = [("water", (20, 20, 200, 200))]
    if verb == "describe":
        changecap.describe(write_raster(tmp_path / "a.tif", picture(*lake)), out, model=stand_in)
        assert [tile["caption"] == "dry" for tile in rows(out)] == [False, True]
    else:
        run([], lake, scenes="all")
        said = [tile[f"scene_{date}"] for tile in rows(out) for date in ("before", "after")]
        assert [sentence == "dry" for sentence in said] == [True, False, True, True]
