"""Finding models by name and by hash, and the terms that a run takes on."""

import os
import shutil

import numpy as np
import pytest

import changecap
from changecap.api import caption_point
from changecap.errors import ModelError
from changecap.inference.model_folder import find_model
from changecap.inference.registry import kept_models
from tests.helpers import NORTH, WEST, rows
from tests.stand_in import write_format_1_stand_in, write_stand_in

ONE_TILE = (WEST + 266, NORTH - 100, WEST + 276, NORTH - 90)  # tile 3


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CHANGECAP_HOME", str(tmp_path / "home"))


def test_listed_folders_add_models_and_a_damaged_one_is_a_warning(pair, tmp_path, out, monkeypatch):
    write_stand_in(tmp_path / "office" / "ours")
    write_stand_in(tmp_path / "single")
    for name, text in {"cut": '{"format_version": 1, "ki', "list": "[]"}.items():
        (write_stand_in(tmp_path / "office" / name) / "model.json").write_text(text)
    listed = [tmp_path / "office", tmp_path / "absent", tmp_path / "single"]
    monkeypatch.setenv("CHANGECAP_MODELS", os.pathsep.join(map(str, listed)))
    heard = []
    names = [model["name"] for model in changecap.models(on_event=heard.append)]
    assert names[0] == "lbtcap-compact" and names[-3:] == ["scenes-compact", "ours", "single"]
    assert ["damaged" in event["message"] for event in heard] == [True, True]
    summary = changecap.caption(*pair, out, model="ours", scenes="none", bbox=ONE_TILE)
    assert [model["name"] for model in summary.models] == ["ours"]
    with pytest.raises(ModelError, match="ours, scenes-compact, single"):
        find_model("theirs", "change")


def test_a_folder_comes_before_the_bundled_model_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scenes-compact").mkdir()
    own = write_stand_in(tmp_path / "lbtcap-compact")
    assert find_model("lbtcap-compact", "change").path == own.resolve()
    assert find_model(None, "change").bundled
    assert find_model("scenes-compact", "scene").bundled  # that folder holds no model


def test_a_result_explains_itself_after_its_model_is_upgraded_or_gone(pair, tmp_path, out):
    model = write_stand_in(tmp_path / "model")
    changecap.caption(*pair, out, model=model, scenes="none")
    first = changecap.explain(out, 9)
    write_stand_in(model, calibration={"slope": 0.1, "intercept": 0})
    assert changecap.explain(out, 9) == first and not first.stored

    shutil.rmtree(kept_models())
    stored = changecap.explain(out, 9)
    assert stored.stored and "is no longer at" in stored.reason and not stored.word_maps
    assert (stored.caption, stored.change_score) == (first.caption, first.change_score)
    peak = np.unravel_index(np.argmax(first.word_maps[0]), (16, 16))
    assert np.array(stored.attention)[peak] == 1 and np.min(stored.attention) == 0


def test_a_run_goes_on_where_no_copy_can_be_kept(pair, stand_in, tmp_path, out):
    (tmp_path / "home").write_text("a file is in the way")
    summary = changecap.caption(*pair, out, model=stand_in, scenes="none", bbox=ONE_TILE)
    assert summary.changed == 1 and "No copy of the model" in summary.warnings[0]


@pytest.mark.parametrize(
    ("research_only", "has_cover", "asked", "source"),
    [
        (True, True, {}, "model"),
        (False, True, {}, "cover"),
        (False, True, {"scenes": "all"}, "cover"),
        (False, True, {"scene_model": "scenes-compact"}, "model"),
        (False, False, {}, None),
        (False, False, {"scenes": "changed"}, "model"),
    ],
)
def test_research_only_scenes_are_not_added_unasked(
    research_only, has_cover, asked, source, pair, tmp_path, out
):
    write = write_stand_in if has_cover else write_format_1_stand_in
    model = write(tmp_path / "model", research_only=research_only)
    summary = changecap.caption(*pair, out, model=model, bbox=ONE_TILE, **asked)
    assert [one["name"] for one in summary.models[1:]] == ["scenes-compact"] * (source == "model")
    said = rows(out)[0]["scene_after"]
    assert (bool(said), said.endswith("(measured)")) == (bool(source), source == "cover")
    assert caption_point(*pair, *ONE_TILE[:2], model=model, **asked).scene_after == said


def test_an_edition_without_a_scene_model_runs_on_its_open_one(pair, tmp_path, out, monkeypatch):
    write_stand_in(tmp_path / "models" / "lbtcap-open", research_only=False)
    monkeypatch.setattr("changecap.inference.model_folder.BUNDLED", tmp_path / "models")
    summary = changecap.caption(*pair, out, bbox=ONE_TILE)
    assert [model["name"] for model in summary.models] == ["lbtcap-open"]
    facts = changecap.doctor()
    assert facts["change model"].startswith("lbtcap-open") and not facts["problems"]
    plain = write_format_1_stand_in(tmp_path / "plain")
    assert changecap.plan(*pair, model=plain, estimate=False).scenes == "none"
    with pytest.raises(ModelError, match="nothing can describe the tiles"):
        changecap.plan(*pair, model=plain, scenes="all")
    with pytest.raises(ModelError, match="has no scene model"):
        find_model(None, "scene")
