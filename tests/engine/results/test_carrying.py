"""Reviews go with the ground: into another run, and into a merge of colleagues' copies."""

import shutil

import pyogrio
import pytest
import shapely

import changecap
from changecap.errors import OutputExistsError, ResultError, ReviewsAtRiskError
from changecap.pipeline.output import merge
from changecap.results.reading import Result
from tests.engine.results.towns import (
    HOUSES,
    MERCATOR,
    SHIFTED,
    append,
    at,
    box,
    decide,
    sql,
    write_town,
)

OTHER_MODEL = [(shape.buffer(1, join_style="mitre"), *rest) for shape, *rest in HOUSES[::-1]]
RERUNS = {
    "again": {},
    "another model": {"houses": OTHER_MODEL},
    "another grid": {"houses": OTHER_MODEL, "grid": SHIFTED},
    "another CRS": {"grid": MERCATOR},
}


def one(path, shape, layer="changes"):
    (row,) = at(path, shape, layer)
    return row


def listed(path):
    return Result(path).rows("unmatched_reviews")


@pytest.fixture
def bob(town, tmp_path):
    return shutil.copy(town, tmp_path / "bob.gpkg")


@pytest.mark.parametrize("rerun", RERUNS.values(), ids=RERUNS)
def test_verdicts_and_outlines_are_carried_by_place(town, out, rerun):
    decide(town, "changes", 1, review="check", review_note="año; shed?")
    decide(town, "changes", 2, shape=box(50, 10, 14, 10), kind="altered")
    decide(town, "changes", 3)
    decide(town, "changes", None, shape=box(300, 300), kind="removed")
    decide(town, "ground", 1, review="rejected")
    decide(town, "tiles", 5, "Bob", review="rejected")
    decide(town, "tiles", 20, review="accepted", review_caption="a wing is added")
    written = write_town(out, earlier=[town], **rerun)

    noted, reshaped, drawn = (one(out, s) for s in (box(10, 10), box(50, 10), box(300, 300)))
    assert (noted["review"], noted["review_note"], noted["reviewer"]) == (
        "check",
        "año; shed?",
        "Ann",
    )
    assert noted["reviewed_at"] == one(town, box(10, 10))["reviewed_at"]
    assert (reshaped["kind"], reshaped["area_m2"]) == ("altered", pytest.approx(140, rel=0.005))
    assert (drawn["origin"], drawn["kind"], drawn["outcome"]) == ("reviewer", "removed", "accepted")
    assert {row["outcome"] for row in at(out, HOUSES[2][0])} <= {"rejected"}
    assert one(out, box(150, 10, 80, 50), "ground")["outcome"] == "rejected"
    assert [one(out, house[0])["outcome"] for house in HOUSES[3:]] == ["", "rejected", "accepted"]
    assert one(out, HOUSES[5][0])["caption"] == "a wing is added"
    assert (written.reviews_carried, written.reviews_unmatched, written.warnings) == (7, 0, [])


def test_what_a_stricter_run_lacks_is_kept_and_listed_and_found_again(town, out, tmp_path):
    decide(town, "changes", 2, review="rejected", review_note="a lorry")
    decide(town, "tiles", 5, review="accepted")
    written = write_town(out, threshold=0.8, earlier=[town])
    assert one(out, HOUSES[4][0], "tiles")["review"] == "missed"
    assert one(out, HOUSES[4][0])["outcome"] == "accepted"
    assert [row["review"] for row in listed(out)] == ["rejected", "accepted"]
    assert written.warnings == Result(out).run["warnings"]
    assert "2 reviews matched nothing" in written.warnings[0]
    assert pyogrio.read_info(out, "unmatched_reviews")["features"] == 2

    back = tmp_path / "back.gpkg"
    assert write_town(back, earlier=[out]).footprints == len(HOUSES)
    assert one(back, HOUSES[1][0])["review_note"] == "a lorry"
    assert one(back, HOUSES[4][0], "tiles")["review"] == "accepted"
    assert not listed(back)


def test_no_change_stays_no_change_and_nothing_unseen_is_accepted(town, out, tmp_path):
    strict = tmp_path / "strict.gpkg"
    write_town(strict, threshold=0.8)
    for tile_id in (1, 5):  # the second is unchanged in this run
        decide(strict, "tiles", tile_id, review="accepted")
    write_town(out, earlier=[strict])
    outcomes = [row["outcome"] for row in Result(out).rows("changes")]
    assert outcomes == ["accepted", "", "accepted", "", "rejected", ""]
    decide(out, "tiles", 1, review="accepted")
    assert one(out, HOUSES[1][0])["outcome"] == "accepted"


def test_a_rejected_shed_does_not_reject_the_block_that_swallowed_it(town, out):
    decide(town, "changes", 1, review="rejected")
    write_town(out, [(box(5, 5, 70, 40), "appeared", 0.9)], earlier=[town])
    assert one(out, box(10, 10))["outcome"] == ""
    assert [row["review"] for row in listed(out)] == ["rejected"]


def test_a_split_and_a_join_survive_another_model(town, out):
    decide(town, "changes", 1, shape=box(10, 10, 60, 10))
    decide(town, "changes", 2)
    decide(town, "changes", 3, shape=box(10, 60, 10, 10))
    decide(town, "changes", None, shape=box(20, 60, 10, 10))
    write_town(out, OTHER_MODEL, earlier=[town])
    areas = [row["area_m2"] for row in Result(out).rows("changes", "tile_id = 1")]
    assert sorted(areas) == [100, 100, 600]
    assert not listed(out)


def test_finishing_keeps_drawn_shapes_and_the_users_layers_fields_and_styles(out, tmp_path):
    part = tmp_path / "part.gpkg"
    write_town(part, tiles=6)
    append(part, "changes", [box(300, 20), box(160, 420, 22, 10)])
    append(part, 'my "visits"', [shapely.Point(-98, 30)], "EPSG:4326", who=["Zoë"])
    sql(part, "CREATE VIEW big AS SELECT change_id FROM changes WHERE area_m2 > 210")
    for layer in ("tiles", "changes", "sites"):
        sql(part, f'ALTER TABLE {layer} ADD COLUMN "Case no" TEXT')
        sql(part, f"UPDATE {layer} SET \"Case no\" = 'C-{layer}' WHERE fid = 2")
    style = "(f_table_name, styleName, styleQML, useAsDefault) VALUES ('tiles', 'mine', '<q/>', 1)"
    sql(part, f"INSERT INTO layer_styles {style}")

    assert write_town(out, earlier=[part]).footprints == len(HOUSES) + 1
    assert one(out, HOUSES[5][0])["area_m2"] == 220
    for layer in ("tiles", "changes", "sites"):
        cases = sql(out, f'SELECT fid, "Case no" FROM {layer} WHERE "Case no" NOT NULL')
        assert cases == [(2, f"C-{layer}")]
    meta, _, _, values = pyogrio.raw.read(out, 'my "visits"', bbox=(-99, 29, -97, 31))
    assert (meta["crs"], list(values[0])) == ("EPSG:4326", ["Zoë"])
    assert len(sql(out, "SELECT * FROM big")) == 1
    default = "SELECT styleName FROM layer_styles WHERE f_table_name = 'tiles' AND useAsDefault"
    assert sql(out, default) == [("mine",)]


def test_merge_joins_copies_and_marks_conflicts(town, bob, out):
    for path, who, verdict, width in ((town, "Ann", "accepted", 22), (bob, "Bob", "rejected", 24)):
        decide(path, "changes", 1, who, review=verdict, review_note=f"{who} was here")
        decide(path, "changes", 2, who, review="accepted")
        decide(path, "changes", 3, who, shape=box(10, 60, width, 10))
        decide(path, "changes", None, who, shape=box(300, 10 * width))
        append(path, "visits", [box(1, width)])
    decide(town, "changes", 4, review="accepted")
    decide(bob, "changes", 4, "Bob")
    decide(bob, "changes", 5, "Bob")
    decide(bob, "tiles", 20, "Bob", review="accepted")

    for order in ((town, bob), (bob, town), (out, town, bob)):
        merged = merge(order, out, overwrite=True, discard_reviews=True)
        assert (merged.conflicts, merged.unmatched) == (3, 1)
        first, second, third, fourth = (one(out, house[0]) for house in HOUSES[:4])
        assert {first["review"], third["review"], fourth["review"]} == {"check"}
        assert "accepted (Ann)" in first["conflict"]
        assert "rejected (Bob)" in first["conflict"]
        assert set(first["review_note"].split("; ")) == {"Ann was here", "Bob was here"}
        assert (second["review"], second["conflict"]) == ("accepted", "")
        assert {third["area_m2"], listed(out)[0]["shape"].area} == {220, 240}
        assert not at(out, HOUSES[4][0])
        assert one(out, HOUSES[5][0])["outcome"] == "accepted"
        assert len(Result(out).rows("changes", "origin = 'reviewer'")) == 2
        layers = [name for name in pyogrio.list_layers(out)[:, 0] if name.startswith("visits")]
        assert layers == ["visits", "visits_2"]

    decide(out, "changes", 1, "Cy", review="accepted")
    assert merge([out, town, bob], out, overwrite=True).conflicts == 2


def test_a_change_of_mind_in_one_copy_is_no_conflict(town, out, tmp_path):
    decide(town, "changes", 1, review="accepted")
    decide(town, "tiles", 5, review="accepted")
    for x in (300, 400):
        decide(town, "changes", None, shape=box(x, 300))
    later = shutil.copy(town, tmp_path / "later.gpkg")
    decide(later, "changes", 1, review="rejected")
    decide(later, "tiles", 5, review="")
    decide(later, "changes", 7)
    decide(later, "changes", 8, shape=box(400, 300, 25, 10))
    for order in ((town, later), (later, town)):
        assert merge(order, out, overwrite=True, discard_reviews=True).conflicts == 0
        rows = Result(out).rows("changes", "outcome <> ''")
        assert [(row["outcome"], row["area_m2"]) for row in rows] == [
            ("rejected", 200),
            ("accepted", 250),
        ]


def test_a_deletion_meets_a_verdict_that_was_given_in_another_run(town, out, tmp_path):
    rerun = tmp_path / "rerun.gpkg"
    write_town(rerun, OTHER_MODEL)
    decide(rerun, "changes", one(rerun, HOUSES[0][0])["fid"], "Bob", review="accepted")
    decide(town, "changes", 1)
    assert merge([town, rerun], out).conflicts == 1
    assert one(out, HOUSES[0][0])["review"] == "check"


def test_a_rejected_reshape_is_merged_once_after_a_run_that_lacked_it(town, out, tmp_path):
    decide(town, "changes", 2, shape=box(50, 10, 14, 10), review="rejected")
    strict, merged = tmp_path / "strict.gpkg", tmp_path / "merged.gpkg"
    write_town(strict, threshold=0.8, earlier=[town])
    write_town(out, OTHER_MODEL, earlier=[town])
    merge([out, strict], merged)
    assert [row["review"] for row in at(merged, box(50, 10))] == ["rejected"]


def test_merge_guards_its_output_and_refuses_what_cannot_be_compared(town, bob, out):
    decide(bob, "tiles", 1, review="accepted")
    with pytest.raises(OutputExistsError):
        merge([town], bob)
    with pytest.raises(ReviewsAtRiskError):
        merge([town], bob, overwrite=True)
    with pytest.raises(ResultError, match="does not exist"):
        merge([town, out.with_name("typo.gpkg")], out)
    sql(bob, "UPDATE run SET task = 'describe'")
    with pytest.raises(ResultError, match="describe"):
        merge([town, bob], out)
    assert not out.exists()


def test_the_verb_carries_reviews_in_place_and_onto_another_grid(pair, result, stand_in, out):
    first = Result(result).rows("changes")[0]
    decide(result, "changes", first["change_id"], review="rejected", review_note="a tent")
    options = {"model": stand_in, "scenes": "none", "reviews_from": result}
    changecap.caption(*pair, result, overwrite=True, min_area=10, **options)
    changecap.caption(*pair, out, resolution=0.55, **options)
    for path in (result, out):
        assert [row["review_note"] for row in at(path, first["shape"])] == ["a tent"]


def test_the_buildings_of_one_date_are_reviewed_and_carried_too(out, tmp_path):
    old = tmp_path / "old.gpkg"
    write_town(old, task="describe")
    append(old, "buildings", [box(300, 20, 10, 10)])
    sql(old, "UPDATE buildings SET review = 'rejected' WHERE building_id = 1")
    written = write_town(out, OTHER_MODEL, task="describe", earlier=[old])
    assert (written.buildings, written.footprints, written.sites) == (len(HOUSES) + 1, 0, 0)
    summaries = sql(out, "SELECT summary FROM tiles WHERE tile_id IN (1, 3, 4)")
    assert summaries == [
        ("2 buildings (528 m²)",),
        ("1 building (100 m²)",),
        ("No outlined building",),
    ]


def test_a_cancelled_rerun_is_finished_with_each_review_once(town, out, tmp_path):
    decide(town, "changes", 5, review="rejected")
    decide(town, "changes", 6, shape=box(160, 420, 15, 10))
    decide(town, "changes", None, shape=box(300, 300))
    decide(town, "tiles", 20, review="accepted")
    part = tmp_path / "part.gpkg"
    assert write_town(part, tiles=3, earlier=[town]).reviews_unmatched == 2
    assert write_town(out, earlier=[part, town]).warnings == []
    found = [
        sorted((row["area_m2"], row["outcome"]) for row in Result(path).rows("changes"))
        for path in (town, out)
    ]
    assert found[0] == found[1]
