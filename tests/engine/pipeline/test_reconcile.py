"""One image against a register."""

import shutil
import threading

import numpy as np
import pyogrio
import pytest
import shapely

import changecap
from changecap.errors import InputError
from changecap.imagery.projection import WGS84, project_shapes
from changecap.results.reading import Result
from tests import village
from tests.engine.imagery.faults import painted, veiled
from tests.helpers import CRS, command, edit, pixel_box, rows, write_raster, write_shapes
from tests.town import write_vector
from tests.village import EXTENDED, EXTENSION, GONE, HOUSES, RECORDED, UNRECORDED, id_of

EXPECTED = sorted(
    [("appeared", ""), ("appeared", ""), ("altered", id_of(EXTENDED))]
    + [("removed", id_of(box)) for box in GONE]
)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return village.write_village(tmp_path_factory.mktemp("village"))


@pytest.fixture(scope="module")
def reconcile(stand_in):
    def run(*files, **options):
        return changecap.reconcile(*files, model=stand_in, scenes="none", device="cpu", **options)

    return run


@pytest.fixture(scope="module")
def summary(inputs, reconcile):
    return reconcile(*inputs, inputs[0].with_name("compared.gpkg"))


@pytest.fixture
def compared(summary, tmp_path):
    return shutil.copy(summary.output, tmp_path / "compared.gpkg")


def found(path):
    return sorted((row["kind"], row["register_id"]) for row in rows(path, "changes"))


def overlap(shape, box):
    return (shape & pixel_box(*box)).area / (shape | pixel_box(*box)).area


def write_register(path, shapes, ids=None, **options):
    return write_vector(path, shapes, ID=ids or list(map(str, range(len(shapes)))), **options)


def test_what_is_missing_gone_or_extended_is_outlined_and_nothing_else(summary):
    changes = rows(summary.output, "changes")
    assert found(summary.output) == EXPECTED
    for kind, boxes in (("appeared", UNRECORDED), ("altered", [EXTENSION])):
        for box in boxes:
            assert max(overlap(row["shape"], box) for row in changes if row["kind"] == kind) > 0.6
    removed = shapely.union_all([row["shape"] for row in changes if row["kind"] == "removed"])
    assert removed.equals(shapely.union_all(village.footprints(GONE)))
    changed = {row["tile_id"] for row in rows(summary.output) if row["status"] == "changed"}
    assert changed == {row["tile_id"] for row in changes} and summary.changed == len(changed)
    assert summary.heatmap and summary.sites and not summary.skipped


def test_the_register_is_kept_with_what_became_of_each_building(summary):
    recorded = {row["register_id"]: row for row in rows(summary.output, "register")}
    unusual = {
        number: (row["status"], row["reason"])
        for number, row in recorded.items()
        if row["status"] != "standing"
    }
    assert len(recorded) == len(RECORDED) and unusual == {
        id_of(EXTENDED): ("extended", ""),
        id_of(GONE[0]): ("gone", ""),
        id_of(GONE[1]): ("gone", ""),
        id_of(village.UNDER_TREES): ("cannot tell", "trees"),
        id_of(village.SHED): ("cannot tell", "too small"),
    }
    assert recorded[id_of(HOUSES[0])]["shift_m"] == pytest.approx(2.1, abs=0.8)
    assert Result(summary.output).run["settings"]["register"]["id_field"] == "BLDG_ID"
    guessed, hidden = summary.warnings
    assert "BLDG_ID was taken as the id" in guessed and "trees: 1" in hidden


@pytest.mark.parametrize("off_m", [(0, 0), (-9, 6)])
def test_a_register_in_degrees_that_lies_metres_off_gives_the_same(off_m, inputs, reconcile, out):
    shapes = project_shapes(np.array(village.footprints(off_m=off_m)), CRS, WGS84)
    ids = list(map(id_of, RECORDED))
    reconcile(inputs[0], write_register(out.with_name("r.geojson"), shapes, ids, crs=WGS84), out)
    assert found(out) == EXPECTED


def test_a_register_that_fits_no_roof_draws_a_warning(inputs, reconcile, out):
    register = write_register(out.with_name("r.gpkg"), village.footprints(off_m=(0, -30)))
    warnings = reconcile(inputs[0], register, out).warnings
    assert any("were found under a roof" in text and "--register-crs" in text for text in warnings)


def test_a_building_under_cloud_or_off_the_picture_is_not_gone(inputs, reconcile, out):
    down, across = np.mgrid[:512, :768]
    opacity = ((130 - np.hypot(across - 114, down - 342)) / 50).clip(0, 1)
    image = painted(veiled(village.picture(), opacity, 235), np.s_[:, 580:], 0)
    reconcile(write_raster(out.with_name("a.tif"), image), inputs[1], out)
    reasons = {row["register_id"]: row["reason"] for row in rows(out, "register")}
    assert (reasons[id_of(GONE[0])], reasons[id_of(village.CHURCH)]) == ("cloud", "no imagery")
    assert found(out) == [one for one in EXPECTED if one != ("removed", id_of(GONE[0]))]


def test_ground_beyond_the_register_is_said_to_be_so(inputs, reconcile, out):
    west = [box for box in RECORDED if box[2] < 256]
    register = write_register(out.with_name("r.gpkg"), village.footprints(west))
    summary = reconcile(inputs[0], register, out)
    assert summary.skip_reasons == {"outside the register": 2}
    assert any(
        "does not cover" in text and "--register-covers-all" in text for text in summary.warnings
    )
    assert (
        max(row["shape"].centroid.x for row in rows(out, "changes"))
        < pixel_box(0, 0, 350, 1).bounds[2]
    )
    summary = reconcile(inputs[0], register, out, overwrite=True, register_covers_all=True)
    east = [row for row in rows(out, "changes") if overlap(row["shape"], HOUSES[-1]) > 0.6]
    assert not summary.skipped and [row["kind"] for row in east] == ["appeared"]


def test_a_lone_house_beyond_the_last_is_listed_and_far_ground_is_not_examined(reconcile, out):
    lone, far = (900, 100, 930, 124), (2900, 100, 2930, 124)
    image = write_raster(
        out.with_name("a.tif"), village.draw([*HOUSES[:4], lone, far], (256, 3072))
    )
    register = write_register(out.with_name("r.gpkg"), village.footprints(HOUSES[:4]))
    summary = reconcile(image, register, out)
    (house,) = rows(out, "changes")
    assert overlap(house["shape"], lone) > 0.6 and summary.resumed == 0
    assert summary.skip_reasons == {"outside the register": 3}


def test_buildings_wider_than_a_block_stay_whole(reconcile, out):
    recorded, unrecorded = (60, 900, 700, 1200), (760, 500, 1260, 1240)
    picture = village.draw([*HOUSES, recorded, unrecorded], (1280, 1280))
    register = write_register(out.with_name("r.gpkg"), village.footprints([*HOUSES, recorded]))
    reconcile(write_raster(out.with_name("a.tif"), picture), register, out)
    (hall,) = rows(out, "changes")
    assert hall["kind"] == "appeared" and overlap(hall["shape"], unrecorded) > 0.97


def test_a_filter_and_an_id_field(inputs, reconcile, out):
    where = f"BLDG_ID NOT IN ('{id_of(GONE[0])}', '{id_of(HOUSES[3])}')"
    reconcile(*inputs, out, register_where=where, register_id_field="parcel_id")
    assert found(out) == [
        ("altered", str(RECORDED.index(EXTENDED))),
        *[("appeared", "")] * 3,
        ("removed", str(RECORDED.index(GONE[1]))),
    ]


def test_unusable_registers_are_refused_and_nothing_is_written(inputs, reconcile, tmp_path, out):
    points = write_shapes(tmp_path / "p.geojson", shapely.centroid(village.footprints()))
    elsewhere = write_shapes(tmp_path / "e.geojson", village.footprints(off_m=(9000, 0)))
    for register, options, words in (
        (points, {}, "no polygons"),
        (elsewhere, {}, "No building of .* lies on the image"),
        (inputs[1], {"register_where": "BLDG_ID = 'x'"}, "that --register-where .* selects"),
        (inputs[1], {"register_id_field": "UPRN"}, "no field UPRN. Use one of"),
        (inputs[1], {"resolution": 10}, "too coarse to show buildings"),
    ):
        with pytest.raises(InputError, match=words):
            reconcile(inputs[0], register, out, **options)
    assert not list(tmp_path.glob("out*"))
    with pytest.raises(InputError, match="is also an input"):
        reconcile(*inputs, inputs[1], overwrite=True)


def test_a_stopped_run_carries_on_to_the_same_result(inputs, reconcile, summary, out):
    cancel = threading.Event()

    def stop(event):
        if event["event"] == "progress" and event["done"]:
            cancel.set()

    assert reconcile(*inputs, out, on_event=stop, cancel=cancel, threads=1).partial
    assert reconcile(*inputs, out).resumed
    for layer in ("tiles", "changes", "register"):
        assert rows(out, layer) == rows(summary.output, layer)


def test_reviews_survive_a_run_against_the_updated_register(inputs, reconcile, compared, out):
    edit(compared, "UPDATE changes SET review = 'rejected' WHERE register_id = ?", id_of(GONE[0]))
    edit(compared, "UPDATE changes SET review = 'accepted' WHERE kind = 'altered'")
    shapes = village.footprints([*RECORDED, UNRECORDED[0]])
    register = write_register(out.with_name("r.gpkg"), shapes, [*map(id_of, RECORDED), "new"])
    assert reconcile(inputs[0], register, out, reviews_from=compared).reviews_carried == 2
    assert {row["register_id"]: row["review"] for row in rows(out, "changes")} == {
        "": "",
        id_of(EXTENDED): "accepted",
        id_of(GONE[0]): "rejected",
        id_of(GONE[1]): "",
    }


def test_reviews_follow_another_file_of_the_same_flight(inputs, reconcile, compared, out):
    edit(compared, "UPDATE changes SET review = 'accepted' WHERE kind = 'altered'")
    again = write_raster(out.with_name("a.tif"), painted(village.picture(), np.s_[0, 0], 99))
    summary = reconcile(again, inputs[1], out, reviews_from=compared, flights="same")
    assert summary.reviews_carried == 1


def exported(path, layer):
    meta, _, wkb, values = pyogrio.raw.read(path, layer)
    return dict(zip(meta["fields"], map(list, values), strict=True), shape=shapely.from_wkb(wkb))


def test_accepted_outlines_are_exported_with_the_registers_ids(compared, out):
    edit(compared, "UPDATE changes SET review = 'accepted', review_note = 'seen' WHERE fid > 1")
    edit(compared, "UPDATE changes SET review = 'rejected' WHERE register_id = ?", id_of(GONE[1]))
    waiting = rows(compared, "changes")[0]
    made = changecap.updates(compared, out)
    assert (made.additions, made.deletions, made.unreviewed) == (2, 1, 1)
    assert "1 outline without a verdict" in made.warnings[0]
    additions, deletions = exported(out, "additions"), exported(out, "deletions")
    kept = [one for one in EXPECTED if one[0] != "removed"]
    kept.remove((waiting["kind"], waiting["register_id"]))
    assert sorted(zip(additions["kind"], additions["register_id"], strict=True)) == kept
    assert (deletions["register_id"], deletions["review_note"]) == ([id_of(GONE[0])], ["seen"])
    assert deletions["shape"][0].equals(village.footprints(GONE)[0])
    with pytest.raises(InputError, match="exists"):
        changecap.updates(compared, out)
    assert changecap.updates(compared, out, overwrite=True).additions == 2


def test_a_reviewers_own_outlines_get_their_ids_by_place(compared, out):
    porch = (HOUSES[0][0], HOUSES[0][3], HOUSES[0][2], HOUSES[0][3] + 10)
    corner = (*HOUSES[1][:2], HOUSES[1][0] + 10, HOUSES[1][1] + 10)
    shapes = [
        shapely.MultiPolygon([pixel_box(*box)]) for box in (village.UNDER_TREES, porch, corner)
    ]
    kinds = [np.array(["removed", "altered", "removed"], object)]
    layer = {"layer": "changes", "geometry_type": "MultiPolygon", "crs": CRS, "append": True}
    pyogrio.raw.write(compared, shapely.to_wkb(shapes), kinds, ["kind"], **layer)
    made = changecap.updates(compared, out)
    assert exported(out, "deletions")["register_id"] == [id_of(village.UNDER_TREES)]
    assert exported(out, "additions")["register_id"] == [id_of(HOUSES[0])]
    assert "1 removed outline under half the size" in made.warnings[1]


def test_a_comparison_has_updates_but_no_pairs_and_they_replace_no_input(
    compared, result, inputs, out
):
    with pytest.raises(InputError, match="no pairs to learn from"):
        changecap.dataset(compared, out.with_name("set"))
    with pytest.raises(InputError, match="no comparison with a register"):
        changecap.updates(result, out)
    for path in (compared, inputs[1]):
        with pytest.raises(InputError, match="is also an input"):
            changecap.updates(compared, path, overwrite=True)


def test_the_command_captions_the_scenes_too(inputs, stand_in, out):
    box = pixel_box(10, 10, 200, 200).bounds
    done = command("reconcile", *inputs, "-o", out, "--model", stand_in, "--bbox", *box)
    assert done.returncode == 0 and "Not in the register: 1. Gone: 0." in done.stdout, done.stderr
    assert rows(out)[0]["caption"]
