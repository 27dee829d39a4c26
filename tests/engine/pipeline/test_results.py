import sqlite3
from contextlib import closing

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from rasterio.features import rasterize

import changecap
from changecap.api import caption_point
from changecap.errors import ResultError
from changecap.inference.model_folder import find_model
from changecap.results.reading import Result
from tests.helpers import (
    CRS,
    DATA,
    DEMO_CHANGED,
    changed_ids,
    needs_data,
    pixel_box,
    rows,
    write_raster,
)
from tests.stand_in import MANY_BUILT, MANY_REMOVED, QUIET


def test_layers_styles_and_heatmap(clean_result):
    with closing(sqlite3.connect(clean_result)) as database:
        query = "SELECT f_table_name FROM layer_styles WHERE useAsDefault"
        styled = {name for (name,) in database.execute(query)}
    assert styled >= {"tiles", "changes", "attention", "ground", "sites"}
    assert {pyogrio.read_info(clean_result, layer)["crs"] for layer in styled} == {CRS}
    with rasterio.open(clean_result.with_suffix(".heatmap.tif")) as heatmap:
        assert heatmap.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert tuple(heatmap.bounds) == pixel_box(0, 0, 1024, 768).bounds
    assert sorted(p.name for p in clean_result.parent.glob("clean*")) == [
        "clean.gpkg",
        "clean.heatmap.tif",
    ]


def test_changed_tiles_get_captions_and_scenes(clean_result):
    tiles = {tile["tile_id"]: tile for tile in rows(clean_result)}
    assert changed_ids(clean_result) == DEMO_CHANGED
    assert [tiles[tile_id]["caption"] for tile_id in (1, 3, 9)] == [QUIET, MANY_BUILT, MANY_REMOVED]
    assert [tile_id for tile_id, tile in tiles.items() if tile["scene_after"]] == DEMO_CHANGED


def test_the_bundled_model_runs_and_captions_what_it_calls_changed(pair, out):
    changecap.caption(*pair, out, scenes="none", bbox=pixel_box(520, 10, 1000, 200).bounds)
    quiet = find_model(None, "change").manifest.no_change_sentences[0]
    tiles = rows(out)
    assert len(tiles) == 2
    for tile in tiles:
        assert (tile["change_score"] >= 0.5) == (tile["caption"] != quiet)


def test_a_planted_house_lands_at_its_map_coordinates(images, pair, stand_in, tmp_path, out):
    after = images[0].copy()
    after[548:592, 492:524] = 230  # across a seam
    changecap.caption(
        pair[0], write_raster(tmp_path / "after.tif", after), out, model=stand_in, scenes="none"
    )
    (house,) = rows(out, "changes")
    assert house["shape"].centroid.distance(pixel_box(492, 548, 524, 592).centroid) < 1
    assert house["area_m2"] == pytest.approx(house["shape"].area, abs=0.01)
    with rasterio.open(out.with_suffix(".heatmap.tif")) as heatmap:
        assert next(heatmap.sample([house["shape"].centroid.coords[0]]))[0] > 0.5


@pytest.mark.parametrize("threshold", [0, "strict", 1])
def test_status_caption_and_footprints_agree_at_any_threshold(threshold, pair, stand_in, out):
    changecap.caption(*pair, out, model=stand_in, threshold=threshold, scenes="none")
    run, footprints = Result(out).run, rows(out, "changes")
    for tile in rows(out):
        changed = tile["change_score"] >= run["settings"]["threshold"]
        covered = sum((f["shape"] & tile["shape"]).area for f in footprints)
        assert tile["status"] == ("changed" if changed else "unchanged")
        assert (tile["caption"] == QUIET) != changed
        assert tile["changed_m2"] == pytest.approx(covered, rel=0.02, abs=0.01)
        assert changed or covered == 0
    assert all(row["shape"].is_valid for row in footprints + rows(out, "attention"))


def test_the_same_image_twice_has_no_change(pair, stand_in, out):
    options = {"model": stand_in, "bbox": pixel_box(0, 0, 500, 200).bounds, "scenes": "all"}
    summary = changecap.caption(pair[1], pair[1], out, threshold=0, **options)
    assert (summary.changed, summary.footprints) == (0, 0)
    assert all(tile["scene_before"] == tile["scene_after"] != "" for tile in rows(out))


def test_describe_captions_each_tile(pair, stand_in, clean_result, out):
    changecap.describe(pair[1], out, model=stand_in)
    assert {tile["status"] for tile in rows(out)} == {"described"}
    assert rows(out)[2]["caption"] == rows(clean_result)[2]["scene_after"]


def test_one_tile_is_explained_word_by_word(pair, stand_in, clean_result):
    stored, explained = rows(clean_result)[8], changecap.explain(clean_result, 9, device="cpu")
    assert (explained.caption, explained.change_score) == (
        stored["caption"],
        stored["change_score"],
    )
    assert np.shape(explained.word_maps) == (len(stored["caption"].split()), 16, 16)
    assert np.max(explained.after_map) == 1 > np.min(explained.after_map)
    assert (
        caption_point(*pair, *stored["shape"].centroid.coords[0], CRS, model=stand_in).caption
        == stored["caption"]
    )


def test_each_date_can_be_given_its_crs_and_no_data(images, pair, stand_in, tmp_path, out):
    filled = images[0].copy()
    filled[256:512, 512:768] = 77  # all of tile 7
    before = write_raster(tmp_path / "before.tif", filled, crs="EPSG:32615")
    options = {"before_crs": CRS, "before_nodata": 77, "model": stand_in, "scenes": "none"}
    assert changecap.caption(before, pair[1], out, **options).skip_reasons == {"no data": 1}
    assert changed_ids(out) == [3, 4, 9]
    assert changecap.explain(out, 3).change_score == rows(out)[2]["change_score"]


def test_reviews_of_another_task_are_refused_before_any_work(pair, clean_result, out):
    heard = []
    with pytest.raises(ResultError, match="results of one kind"):
        changecap.describe(pair[1], out, reviews_from=clean_result, on_event=heard.append)
    assert not heard and not list(out.parent.iterdir())


@needs_data
def test_footprints_lie_on_the_new_houses_of_a_real_scene(out):
    folder = DATA / "pairs" / "levir-1"
    changecap.caption(folder / "before.tif", folder / "after.tif", out, scenes="none")
    with rasterio.open(folder / "buildings-changed.tif") as file:
        true = file.read(1) > 0
        found = (
            rasterize(
                [f["shape"] for f in rows(out, "changes")], file.shape, transform=file.transform
            )
            > 0
        )
    assert 2 * (found & true).sum() / (found.sum() + true.sum()) > 0.8


@needs_data
def test_new_housing_is_found_on_naip(out):
    folder = DATA / "pairs" / "naip-claremont_51"
    changecap.caption(folder / "before.tif", folder / "after.tif", out)
    assert changed_ids(out)
    assert (
        shapely.union_all(
            [f["shape"] for f in rows(out, "changes") if f["kind"] == "appeared"]
        ).area
        > 1000
    )
