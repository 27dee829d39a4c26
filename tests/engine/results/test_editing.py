"""Decisions that are saved as the panel saves them, and edits that other programs make."""

import shutil
import sqlite3
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path

import pyogrio
import pytest
import shapely

from changecap.resultfile.database import FileError, count_reviews
from changecap.resultfile.editing import ConflictError, Edit
from changecap.results.reading import Result
from changecap.results.shapes import to_wkb
from tests.engine.results.towns import (
    CRS,
    HOUSES,
    MERCATOR,
    append,
    at,
    box,
    decide,
    open_file,
    sql,
    write_town,
)


def column(path, layer, name, where="1"):
    return [row[name] for row in Result(path).rows(layer, where)]


def tile(path, tile_id):
    return Result(path).rows("tiles", "tile_id = ?", tile_id)[0]


def test_a_run_stores_sites_and_measured_summaries(town):
    assert sql(town, "SELECT site_id, summary FROM sites") == [
        (1, "3 buildings appeared (600 m²), 1 removed; 0.4 ha of ground changed"),
        (2, "1 building appeared (200 m²)"),
        (3, "1 building altered (200 m²)"),
    ]
    assert sql(town, "SELECT changed_m2, summary FROM tiles WHERE tile_id < 4") == [
        (650, "2 buildings appeared (400 m²), 1 removed"),
        (150, "1 building appeared (200 m²); 0.4 ha of ground changed"),
        (0, ""),
    ]
    sites = {row["site_id"]: row["shape"] for row in Result(town).rows("sites")}
    assert all(sites[row["site_id"]].contains(row["shape"]) for row in Result(town).rows("changes"))
    assert pyogrio.read_info(town, "sites")["features"] == 3
    assert count_reviews(town) == 0


def test_areas_are_ground_areas_in_web_mercator(out):
    write_town(out, grid=MERCATOR)
    assert column(out, "changes", "area_m2") == pytest.approx([200] * len(HOUSES), rel=0.005)


def test_a_shape_drawn_with_gdal_counts_everywhere_and_reading_alters_nothing(town):
    append(town, "changes", [box(300, 20, 10, 10), box(700, 400)])
    stored = Path(town).read_bytes()
    near, far = Result(town).rows("changes", "origin = 'reviewer'")
    assert (near["change_id"], near["tile_id"], near["area_m2"]) == (7, 3, 100)
    assert (near["kind"], near["outcome"], near["caption"]) == ("appeared", "accepted", "")
    assert (near["site_id"], far["site_id"]) == (1, 4)
    assert (tile(town, 3)["outcome"], tile(town, 3)["changed_m2"]) == ("missed", 100)
    assert column(town, "sites", "footprints") == [5, 1, 1, 1]
    assert count_reviews(town) == 2
    assert Path(town).read_bytes() == stored
    assert [path.name for path in Path(town).parent.iterdir()] == ["ann.gpkg"]


@pytest.mark.parametrize(
    ("shape", "area", "tile_id"),
    [
        (box(10, 10, 30, 10), 300, 1),
        (box(10, 10) | box(80, 100), 400, 1),
        (shapely.Polygon([box(10, 10).exterior.coords[i] for i in (0, 2, 1, 3)]), 100, 1),
        (shapely.force_3d(box(10, 10, 5, 5), 7), 25, 1),
        (box(300, 300), 200, 15),
        (box(-500, 10), 200, None),
        (shapely.Polygon(), 0, None),
        (None, 0, None),
    ],
    ids=["larger", "two parts", "bow tie", "heights", "moved", "off the grid", "empty", "null"],
)
def test_a_reshaped_outline_is_measured_as_it_is_and_the_models_is_kept(town, shape, area, tile_id):
    sql(town, "UPDATE changes SET geom = ? WHERE change_id = 1", shape)
    result = Result(town)
    row = result.rows("changes")[0]
    assert (row["area_m2"], row["tile_id"], row["edited"]) == (area, tile_id, 1)
    assert row["shape"].is_valid
    assert row["shape"].area == pytest.approx(area)
    assert sum(column(town, "sites", "changed_m2")) == 1000 + area
    assert sum(column(town, "tiles", "changed_m2")) == 1000 + (area if tile_id else 0)
    assert result.rows("model_outlines")[0]["shape"].equals(HOUSES[0][0])
    assert count_reviews(town) == 1


def test_a_split_that_repeats_the_attributes_gets_an_id_of_its_own(town):
    sql(town, "UPDATE changes SET geom = ? WHERE change_id = 1", box(10, 10, 12, 10))
    copied = "change_id, tile_id, kind, score, area_m2, origin, site_id"
    split = f"INSERT INTO changes (geom, {copied}) SELECT ?, {copied} FROM changes WHERE fid = 1"
    sql(town, split, box(22, 10, 8, 10))
    rows = Result(town).rows("changes", "fid IN (1, 7)")
    assert [(r["change_id"], r["origin"], r["area_m2"]) for r in rows] == [
        (1, "model", 120),
        (7, "reviewer", 80),
    ]


def test_deleting_rejects_and_no_review_renumbers_a_site(town):
    sql(town, "DELETE FROM changes WHERE change_id = 5")
    decide(town, "tiles", 1, review="rejected")
    decide(town, "tiles", 13, review="missed")
    assert (tile(town, 5)["outcome"], tile(town, 5)["changed_m2"]) == ("rejected", 0)
    assert sql(town, "SELECT site_id, outcome, summary FROM sites") == [
        (1, "partly reviewed", "1 building appeared (200 m²); 0.4 ha of ground changed"),
        (2, "rejected", "No outlined change"),
        (3, "", "1 building altered (200 m²)"),
        (4, "missed", "No outlined change"),
    ]


def test_a_deleted_tile_or_site_row_loses_no_shape(town):
    sql(town, "DELETE FROM tiles WHERE tile_id = 5")
    sql(town, "DELETE FROM sites WHERE site_id = 3")
    assert sum(column(town, "sites", "footprints")) == len(HOUSES)


def test_a_layer_that_a_script_wrote_anew_is_read(town):
    """It has other fids, no triggers, fewer fields, and reals for whole numbers."""
    meta, _, wkbs, values = pyogrio.raw.read(town, "changes", columns=["change_id", "kind"])
    fields = [values[0][:0:-1].astype(float), values[1][:0:-1]]
    options = {"crs": CRS, "geometry_type": "MultiPolygon"}
    pyogrio.raw.write(
        town, wkbs[:0:-1], fields, meta["fields"], layer="changes", GEOMETRY_NAME="g", **options
    )
    assert column(town, "changes", "change_id") == [6, 5, 4, 3, 2]
    assert set(column(town, "changes", "edited")) == {0}
    assert column(town, "sites", "footprints") == [3, 1, 1]


def test_a_corrected_caption_reaches_shapes_and_sites_but_spares_a_typed_one(town):
    sql(town, "UPDATE changes SET caption = 'a barn' WHERE change_id = 2")
    for caption in ("three homes", "two homes"):
        saved = decide(town, "tiles", 1, review_caption=caption)
    stored = sql(town, "SELECT caption FROM changes WHERE tile_id = 1")
    assert stored == [("two homes",), ("a barn",), ("two homes",)]
    assert sql(town, "SELECT caption FROM sites")[0] == ("two homes",)
    assert saved.rows[0]["caption"] == "houses are built"


def test_a_decision_says_who_and_when_and_undo_restores_all(town):
    decide(town, "changes", 1, "Bob", review="check")
    sql(town, "ALTER TABLE changes ADD COLUMN permit TEXT")
    sql(town, "UPDATE changes SET permit = 'P-7' WHERE change_id = 2")
    stored = "SELECT change_id, review, reviewer, reviewed_at, area_m2, permit FROM changes"
    before = sql(town, stored)
    file = open_file(town)
    one, other = file.rows("changes", wkb=True)[:2]
    whole = {"wkb": to_wkb(box(10, 10, 60, 10)), "review": "accepted"}
    saved = file.save([Edit("changes", one, whole), Edit("changes", other, None)], "Ann")
    row = saved.rows[0]
    assert (row["reviewer"], row["area_m2"], saved.rows[1]) == ("Ann", 600, None)
    age = datetime.now(timezone.utc) - datetime.fromisoformat(row["reviewed_at"])
    assert 0 <= age.total_seconds() < 600
    assert len(pyogrio.raw.read(town, "changes", bbox=box(35, 12, 2, 2).bounds)[2]) == 1
    redo = file.save(saved.undo, "Ann").undo
    assert sorted(sql(town, stored)) == before
    assert count_reviews(town) == 1
    assert file.save(redo, "Ann").rows[0]["area_m2"] == 600


def test_a_colleagues_decision_is_noticed_and_never_overwritten_silently(town):
    file = open_file(town)
    one, other = file.rows("changes")[:2]
    assert not file.changed_elsewhere()
    decide(town, "changes", 2, "Bob", review="rejected")
    assert file.changed_elsewhere()
    edits = [Edit("changes", row, {"review": "accepted"}) for row in (one, other)]
    with pytest.raises(ConflictError, match="Bob") as caught:
        file.save(edits, "Ann")
    assert caught.value.theirs["review"] == "rejected"
    assert column(town, "changes", "review")[:2] == ["", "rejected"]
    file.save(edits, "Ann", force=True)
    assert column(town, "changes", "review")[:2] == ["accepted", "accepted"]
    assert "Bob" in column(town, "review_history", "decision")[-1]


def test_a_decision_is_in_the_file_itself_while_another_program_holds_it_open(town, tmp_path):
    with closing(sqlite3.connect(town)) as qgis:
        qgis.execute("PRAGMA journal_mode = WAL")
        qgis.execute("SELECT * FROM tiles").fetchall()
        assert decide(town, "tiles", 1, review="accepted").checkpointed
        mailed = shutil.copy(town, tmp_path / "mailed.gpkg")
    assert column(mailed, "tiles", "review")[0] == "accepted"


def test_a_changed_tile_without_outlines_of_its_own_follows_those_that_reach_in(out):
    write_town(out, [], [(box(150, 10, 150, 50), "", 0.9)])
    sql(out, "UPDATE tiles SET status = 'changed' WHERE tile_id = 3")
    sql(out, "DELETE FROM changecap_measured")
    decide(out, "ground", 1, review="accepted")
    assert tile(out, 3)["outcome"] == column(out, "sites", "outcome")[0] == "accepted"


def test_a_site_is_decided_through_its_members(town):
    decide(town, "changes", None, shape=box(300, 20))
    decide(town, "changes", 2, review="rejected")
    file = open_file(town)
    for verdict, buildings in (("accepted", 4), ("rejected", 0)):
        file.save(file.decide_site(1, verdict), "Ann")
        (site,) = file.rows("sites", "site_id = 1")
        assert (site["outcome"], site["footprints"]) == (verdict, buildings)
    assert at(town, HOUSES[4][0])[0]["outcome"] == ""


def test_a_result_that_was_replaced_meanwhile_is_not_written_to(town, out):
    file = open_file(town)
    write_town(out, created="2021")
    shutil.copy(out, town)
    with pytest.raises(FileError, match="replaced"):
        file.save([Edit("tiles", file.rows("tiles")[0], {"review": "accepted"})], "Ann")
