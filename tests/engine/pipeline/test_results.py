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
from changecap.results.reading import Result
from changecap.training.language.rewriting import says_built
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

CONTRACT = {
    "tiles": "tile_id status skip_reason change_score caption confidence scene_before scene_after "
    "changed_m2 shift_m review review_caption review_note",
    "changes": "change_id tile_id kind score area_m2 caption review review_note",
    "attention": "tile_id level caption",
    "run": "format_version sources settings stretch models device warnings timings",
}


def test_layers_fields_styles_and_heatmap(clean_result):
    for layer, fields in CONTRACT.items():
        info = pyogrio.read_info(clean_result, layer)
        assert set(fields.split()) <= set(info["fields"])
        assert info["crs"] == (None if layer == "run" else CRS)
    with closing(sqlite3.connect(clean_result)) as database:
        styled = database.execute(
            "SELECT f_table_name FROM layer_styles WHERE useAsDefault"
        ).fetchall()
    assert styled == [("tiles",), ("changes",), ("attention",)]
    with rasterio.open(clean_result.with_suffix(".heatmap.tif")) as heatmap:
        assert heatmap.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert tuple(heatmap.bounds) == pixel_box(0, 0, 1024, 768).bounds
    assert sorted(p.name for p in clean_result.parent.glob("clean*")) == [
        "clean.gpkg",
        "clean.heatmap.tif",
    ]


def test_the_demo_is_read_rightly(clean_result):
    tiles = {tile["tile_id"]: tile for tile in rows(clean_result)}
    assert changed_ids(clean_result) == DEMO_CHANGED
    assert says_built(tiles[3]["caption"]) and not says_built(tiles[9]["caption"])
    assert {(f["tile_id"] == 9, f["kind"]) for f in rows(clean_result, "changes")} == {
        (False, "appeared"),
        (True, "removed"),
    }
    assert [tile_id for tile_id, tile in tiles.items() if tile["scene_after"]] == DEMO_CHANGED


def test_a_planted_house_lands_at_its_map_coordinates(images, pair, tmp_path, out):
    after = images[0].copy()
    after[540:604, 490:530] = images[0][56:120, 48:88]  # across a seam
    changecap.caption(pair[0], write_raster(tmp_path / "after.tif", after), out, scenes="none")
    (house,) = rows(out, "changes")
    assert house["shape"].centroid.distance(pixel_box(494, 548, 522, 590).centroid) < 3
    assert house["area_m2"] == pytest.approx(house["shape"].area, abs=0.01)
    with rasterio.open(out.with_suffix(".heatmap.tif")) as heatmap:
        assert next(heatmap.sample([house["shape"].centroid.coords[0]]))[0] > 0.5


@pytest.mark.parametrize("threshold", [0, "strict", 1])
def test_status_caption_and_footprints_agree_at_any_threshold(threshold, pair, out):
    changecap.caption(*pair, out, threshold=threshold, scenes="none")
    run, footprints = Result(out).run, rows(out, "changes")
    quiet = ("no difference", "same as before", "nothing has changed", "no change", "identical")
    for tile in rows(out):
        changed = tile["change_score"] >= run["settings"]["threshold"]
        covered = sum((f["shape"] & tile["shape"]).area for f in footprints)
        assert tile["status"] == ("changed" if changed else "unchanged")
        assert any(words in tile["caption"] for words in quiet) != changed
        assert tile["changed_m2"] == pytest.approx(covered, rel=0.02, abs=0.01)
        assert changed or covered == 0
    assert all(row["shape"].is_valid for row in footprints + rows(out, "attention"))


def test_the_same_image_twice_has_no_change(pair, out):
    summary = changecap.caption(pair[1], pair[1], out, threshold=0, scenes="all")
    assert (summary.changed, summary.footprints) == (0, 0)
    assert all(tile["scene_before"] == tile["scene_after"] != "" for tile in rows(out))


def test_describe_captions_each_tile(pair, clean_result, out):
    changecap.describe(pair[1], out)
    assert {tile["status"] for tile in rows(out)} == {"described"}
    assert rows(out)[2]["caption"] == rows(clean_result)[2]["scene_after"]


def test_one_tile_is_explained_word_by_word(pair, clean_result):
    stored, explained = rows(clean_result)[8], changecap.explain(clean_result, 9, device="cpu")
    assert (explained.caption, explained.change_score) == (
        stored["caption"],
        stored["change_score"],
    )
    assert np.shape(explained.word_maps) == (len(stored["caption"].split()), 16, 16)
    assert np.max(explained.after_map) == 1 > np.min(explained.after_map)
    assert (
        caption_point(*pair, *stored["shape"].centroid.coords[0], CRS, device="cpu").caption
        == stored["caption"]
    )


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
    assert says_built(rows(out)[0]["caption"])
    assert (
        shapely.union_all(
            [f["shape"] for f in rows(out, "changes") if f["kind"] == "appeared"]
        ).area
        > 1000
    )
