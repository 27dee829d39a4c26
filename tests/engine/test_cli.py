import json
import shutil

import pytest
from click.testing import CliRunner
from rasterio import Affine

from changecap.cli.main import commands
from changecap.inference.runtime import import_runtime
from tests.helpers import (
    TRANSFORM,
    command,
    edit,
    pixel_box,
    rows,
    write_raster,
    write_shapes,
)
from tests.stand_in import write_stand_in


def invoke(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)))


def test_json_is_one_event_a_line(pair, stand_in, out):
    run = command("caption", *pair, "-o", out, "--model", stand_in, "--scenes", "none", "--json")
    events = [json.loads(line) for line in run.stdout.splitlines()]
    assert (run.returncode, run.stderr) == (0, "")
    assert [events[0]["event"], events[-1]["event"]] == ["plan", "done"]
    assert (
        sum(len(e["tiles"]) for e in events if e["event"] == "tiles") == events[-1]["changed"] == 4
    )


def test_plan_writes_nothing(pair, stand_in, out):
    said = invoke(
        "plan", *pair, "-o", out, "--overwrite", "--model", stand_in, "--scenes", "none"
    ).output
    assert "12 tile(s), 0.20 km²" in said and "Expected time" in said
    assert not list(out.parent.iterdir())


def test_demo_doctor_and_models(tmp_path):
    assert "changed tile(s)" in invoke("demo", tmp_path).output
    assert (tmp_path / "synthetic-changes.html").exists()
    assert "No problems found" in invoke("doctor").output
    assert invoke("models").output.count("research use only") == 2


def model_copy(folder, damage):
    copy = write_stand_in(folder / "model")
    damage(copy)
    return copy


def newer(model):
    (model / "model.json").write_text('{"format_version": 99}')


def refusals(images, pair, folder):
    before, after = pair
    small = images[0][:64, :64]
    (folder / "notes.txt").write_text("hello")
    far = Affine.translation(9000, 0) * TRANSFORM
    return {
        "missing": lambda: ([folder / "nowhere.tif", after], "nowhere.tif does not exist"),
        "no raster": lambda: ([folder / "notes.txt", after], "notes.txt is not a raster"),
        "no overlap": lambda: (
            [write_raster(folder / "far.tif", small, far), after],
            "far.tif covers longitude -97.6",
        ),
        "one crs": lambda: (
            [write_raster(folder / "bare.tif", small, crs=None), after],
            "bare.tif has none",
        ),
        "band": lambda: ([*pair, "--bands", "1,2,9"], "has 3 band(s)"),
        "band text": lambda: ([*pair, "--bands", "red"], "--bands 4,3,2"),
        "unwritable": lambda: ([*pair, "-o", folder / "notes.txt" / "x.gpkg"], "cannot be made"),
        "suffix": lambda: ([*pair, "-o", after, "--overwrite"], "ends in .gpkg"),
        "damaged model": lambda: (
            [*pair, "--model", model_copy(folder, lambda m: (m / "decoder.onnx").write_text(""))],
            "decoder.onnx",
        ),
        "newer model": lambda: ([*pair, "--model", model_copy(folder, newer)], "Upgrade ChangeCap"),
        "wrong model": lambda: ([*pair, "--model", "scenes-compact"], "is a scene model"),
        "limit": lambda: ([*pair, "--resolution", "0.00001"], "--max-tiles"),
        "resolution": lambda: ([*pair, "--resolution", "nan"], "above 0"),
        "threshold": lambda: ([*pair, "--threshold", "50"], "from 0 to 1"),
        "area": lambda: (
            [*pair, "--aoi", write_shapes(folder / "a.geojson", [pixel_box(5000, 0, 6000, 9)])],
            "misses",
        ),
        "no vector": lambda: ([*pair, "--aoi", before], "not a vector file"),
    }


@pytest.mark.parametrize(
    "case",
    "missing,no raster,no overlap,one crs,band,band text,unwritable,suffix,damaged model,newer "
    "model,wrong model,limit,resolution,threshold,area,no vector".split(","),
)
def test_refusals_name_the_cause(case, images, pair, tmp_path, out):
    arguments, cause = refusals(images, pair, tmp_path)[case]()
    run = invoke("caption", "-o", out, *arguments)
    assert run.exit_code == 2 and cause in run.stderr and run.stderr.count("\n") == 1
    assert not list(tmp_path.glob("out*"))


def test_cuda_is_refused_where_it_cannot_work(pair, out):
    if "CUDAExecutionProvider" in import_runtime().get_available_providers():
        pytest.skip("this machine has the GPU runtime")
    run = invoke("caption", *pair, "-o", out, "--device", "cuda", "--json")
    assert run.exit_code == 2 and json.loads(run.stdout)["kind"] == "DeviceError"


def test_merge_joins_two_copies_and_a_rerun_keeps_their_reviews(pair, stand_in, result, out):
    other = shutil.copy(result, result.with_name("other.gpkg"))
    edit(result, "UPDATE tiles SET review = 'accepted' WHERE tile_id IN (3, 4)")
    edit(other, "UPDATE tiles SET review = 'rejected' WHERE tile_id IN (4, 7)")
    assert "1 in conflict" in invoke("merge", result, other, "-o", out).output
    again = out.with_name("again.gpkg")
    flags = ("--model", stand_in, "--scenes", "none", "--reviews-from", out)
    assert "Kept 3 review(s)" in invoke("caption", *pair, "-o", again, *flags).output
    decided = {tile["tile_id"]: tile["review"] for tile in rows(again) if tile["review"]}
    assert decided == {3: "accepted", 4: "check", 7: "rejected"}


def test_a_newer_result_is_refused(result, tmp_path):
    edit(result, "UPDATE run SET format_version = 99")
    run = invoke("report", result, "-o", tmp_path / "r.csv")
    assert run.exit_code == 2 and "Upgrade ChangeCap" in run.stderr
