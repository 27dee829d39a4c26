"""Land cover: in summaries, in a reviewer's hands, and through reruns and merges."""

import shutil
from dataclasses import replace

import pytest
import shapely

from changecap.outlines.footprints import Footprint
from changecap.outlines.records import Band, Piece, TileResult
from changecap.pipeline.output import merge
from changecap.pipeline.store import Store
from changecap.pipeline.timeline import PairFinds, dated_footprints
from changecap.resultfile import editing
from changecap.resultfile.database import count_reviews
from changecap.resultfile.summaries import summarize
from changecap.resultfile.units import UNITS
from changecap.results.reading import Result
from changecap.results.shapes import to_wkb
from tests.engine.results.towns import SHIFTED, at, box, decide, open_file, sql, write_town

CLEARING, POOL = box(150, 10, 80, 50), box(125, 40, 8, 4)  # the pool lies across a seam
HOUSE = (box(10, 10), "appeared", 0.9, "vegetation", "building")
GROUND = [(CLEARING, "", 0.9, "trees", "bare"), (POOL, "", 0.6, "vegetation", "pool")]
OTHER_MODEL = [(CLEARING.buffer(1), "", 0.9, "vegetation", "water"), GROUND[1]]


@pytest.fixture
def town(tmp_path):
    write_town(tmp_path / "ann.gpkg", [HOUSE], GROUND)
    return tmp_path / "ann.gpkg"


def classes(path, shape):
    (row,) = at(path, shape, "ground")
    return row["cover_before"], row["cover_after"], open_file(path).corrected("ground", row)


def patches(*found):
    return [
        dict(zip(("cover_before", "cover_after", "area_m2"), one, strict=True)) for one in found
    ]


def test_summaries_give_the_transitions_and_count_a_pool_once(town):
    assert sql(town, "SELECT summary FROM sites") == [
        ("1 building appeared (200 m²); 0.4 ha of trees became bare ground; 1 new pool",)
    ]
    assert sql(town, "SELECT summary FROM tiles WHERE tile_id < 3") == [
        ("1 building appeared (200 m²)",),
        ("0.4 ha of trees became bare ground; 1 new pool",),
    ]


def test_a_summary_says_only_what_is_known_and_stays_short():
    doubtful = patches((None, "paved", 300), ("trees", None, 200), (None, None, 100))
    assert summarize([], doubtful + patches(("pool", "paved", 30))) == (
        "300 m² of ground became paving; 200 m² of trees changed; 100 m² of ground changed; "
        "1 pool removed"
    )
    many = patches(*(("trees", f"crop {number}", 100 * number) for number in range(1, 6)))
    assert summarize([], many).endswith("became crop 3; 300 m² of other ground changed")
    assert summarize([], many[:1], UNITS["us"]) == "1,076 sq ft of trees became crop 1"


def test_a_corrected_class_is_told_from_the_models_and_can_be_undone(town):
    saved = decide(town, "ground", 1, cover_after="paved")
    assert classes(town, CLEARING) == ("trees", "paved", {"cover_after": "bare"})
    assert (saved.rows[0]["edited"], count_reviews(town)) == (1, 1)
    assert "trees became paving" in sql(town, "SELECT summary FROM sites")[0][0]
    open_file(town).save(saved.undo, "Ann")
    assert classes(town, CLEARING) == ("trees", "bare", {}) and count_reviews(town) == 0


def test_a_class_that_is_typed_into_the_table_counts(town):
    sql(town, "UPDATE ground SET cover_before = '', cover_after = ' Water ' WHERE ground_id = 1")
    assert count_reviews(town) == 1
    assert classes(town, CLEARING)[:2] == (None, "water")
    assert "ground became water" in Result(town).rows("sites")[0]["summary"]


def test_corrections_and_drawn_ground_outlast_another_model_but_its_own_classes_do_not(town, out):
    decide(town, "ground", 1, cover_after="paved", review="accepted")
    decide(town, "ground", None, shape=box(300, 300), cover_before="bare", cover_after="water")
    write_town(out, [HOUSE], OTHER_MODEL, SHIFTED, earlier=[town])
    assert classes(out, CLEARING) == ("vegetation", "paved", {"cover_after": "water"})
    (drawn,) = at(out, box(300, 300), "ground")
    assert (drawn["origin"], drawn["cover_before"], drawn["cover_after"]) == (
        "reviewer",
        "bare",
        "water",
    )


def test_a_correction_waits_among_the_unmatched_for_a_run_that_finds_its_patch(town, out, tmp_path):
    decide(town, "ground", 2, cover_after="water")
    write_town(tmp_path / "strict.gpkg", [HOUSE], GROUND, threshold=0.8, earlier=[town])
    write_town(out, [HOUSE], GROUND, earlier=[tmp_path / "strict.gpkg"])
    assert classes(out, POOL) == ("vegetation", "water", {"cover_after": "pool"})


def test_a_merge_joins_corrections_and_marks_those_that_differ(town, out, tmp_path):
    bob = shutil.copy(town, tmp_path / "bob.gpkg")
    decide(town, "ground", 1, cover_before="vegetation")
    decide(bob, "ground", 1, "Bob", cover_after="paved")
    decide(town, "ground", 2, cover_after="water")
    decide(bob, "ground", 2, "Bob", cover_after="paved")
    assert merge([town, bob], out).conflicts == 1
    assert classes(out, CLEARING)[:2] == ("vegetation", "paved")
    assert "water (Ann) or paved (Bob)" in at(out, POOL, "ground")[0]["conflict"]


def test_the_pieces_of_a_split_keep_classes_dates_and_verdict(town, out):
    sql(town, "UPDATE ground SET first_seen = '2020', persists = 0, review = 'check'")
    file, halves = open_file(town), [box(150, 10, 50, 50), box(200, 10, 30, 50)]
    file.save(editing.split("ground", file.rows("ground")[0], list(map(to_wkb, halves))), "Ann")
    (piece,) = at(town, halves[1], "ground")
    assert (piece["first_seen"], piece["persists"], piece["review"]) == ("2020", 0, "check")
    write_town(out, [HOUSE], GROUND, earlier=[town])
    assert [classes(out, half)[:2] for half in halves] == [("trees", "bare")] * 2


def test_in_a_series_each_transition_of_a_place_has_its_date():
    patch = Footprint(shapely.box(0, 0, 9, 9), 1, "", 0.9, 20, "", {})
    steps = {"2018": ("trees", "bare"), "2020": ("bare", "pool"), "2022": ("pool", "bare")}
    pairs = [
        PairFinds(year, [replace(patch, cover_before=before, cover_after=after)], {1: (0, 0)})
        for year, (before, after) in steps.items()
    ]
    found = [(one.first_seen, one.cover_after, one.persists) for one in dated_footprints(pairs)]
    assert found == [("2018", "bare", True), ("2020", "pool", False), ("2022", "bare", True)]


def test_the_store_gives_back_every_field(out):
    pieces = (Piece(b"\0one", 0.5, 1.0, None, "pool"), Piece(b"two", 0.25, 0.0))
    tile = TileResult(3, "changed", ground=pieces, cover=pieces[:1], bands=(Band(b"b", 0.5),))
    tiles = [replace(tile, heat=b"\xff", caption="año"), TileResult(4, "skipped", "no data")]
    store = Store(out)
    store.add("job", tiles)
    assert list(store.tiles("job")) == tiles
    store.close()
