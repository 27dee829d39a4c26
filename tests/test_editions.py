"""Which models each zip holds."""

import json
import shutil
import zipfile
from pathlib import PurePosixPath

import pytest

import build
from tests.helpers import ROOT
from tests.stand_in import write_stand_in

RESEARCH_ONLY = (
    ROOT / "resources/models/lbtcap-compact",
    ROOT / "resources/models/scenes-compact",
    ROOT / "tests/data/model-format-1",
)
RESEARCH_DATA = {"levir-cc", "rsicd", "cropland", "disasters"}
SOURCE_SUFFIXES = {"", *".py .typed .toml .txt .json .html .css .js .qml .qpt .svg".split()}


def stretches_of_weights():
    """A few kilobytes from inside each large file. They survive any renaming or repacking."""
    for file in (file for folder in RESEARCH_ONLY for file in folder.iterdir()):
        if (size := file.stat().st_size) > 1e6:
            content = file.read_bytes()
            for start in range(size // 10, size * 9 // 10, size // 10):
                # The public backbone's dead channels are all but zero in every model.
                if len(set(stretch := content[start : start + 4096])) > 16:
                    yield file, stretch


def research_only_in(path):
    """What in a zip is for research only, going by content and not by name."""
    with zipfile.ZipFile(path) as archive:
        members = {PurePosixPath(name): archive.read(name) for name in archive.namelist()}
    found, accounted = set(), set()
    for name, content in members.items():
        manifest = json.loads(content) if name.suffix == ".json" else None
        if isinstance(manifest, dict) and "vocabulary" in manifest:
            accounted |= {name.parent / own for own in (*manifest["files"], "MODEL_CARD.md")}
            if manifest.get("research_only", True):
                found.add(f"the terms of {manifest['name']}")
            found |= RESEARCH_DATA & set(manifest.get("training_data", ()))
    # A picture, a stored result, a table of sentences or loose weights would come from somewhere.
    found |= {n.name for n in members.keys() - accounted if n.suffix not in SOURCE_SUFFIXES}
    everything = b"".join(members.values())
    for file, stretch in stretches_of_weights():
        if stretch in everything:
            found.add(f"the weights of {file.parent.name}")
    return found


def models_in(edition):
    names = map(PurePosixPath, build.plugin_files(edition))
    return [name.parent.name for name in names if name.name == "model.json"]


@pytest.fixture
def models(tmp_path, monkeypatch):
    """Small models under the bundled ones' names."""
    folder = tmp_path / "models"
    for name in ("lbtcap-compact", "lbtcap-open", "scenes-compact"):
        write_stand_in(folder / name, research_only=name != "lbtcap-open", scores={})
    monkeypatch.setattr(build, "MODELS", folder)
    return folder


def test_the_open_zip_holds_nothing_for_research_only_and_can_compare_the_models(tmp_path):
    path = build.make_zip(tmp_path, "open")
    assert research_only_in(path) == set() and models_in("open") == ["lbtcap-open"]
    with zipfile.ZipFile(path) as archive:
        own, (other,) = (
            json.loads(archive.read(f"{build.PLUGIN}/resources/models/{name}"))
            for name in ("lbtcap-open/model.json", "left-out.json")
        )
    for model in (own, other):
        f1 = model["scores"]["test"]["levir-cc: outlines"]["F1 by building"]
        assert f"scores {f1:.2f}" in (ROOT / "README.md").read_text("utf-8")


def test_each_edition_has_its_own_models_and_says_so(models, tmp_path):
    assert models_in("plain") == ["lbtcap-compact", "scenes-compact"]
    assert models_in("open") == ["lbtcap-open"]
    assert models_in("whole") == ["lbtcap-compact", "lbtcap-open", "scenes-compact"]
    for edition in ("plain", "open"):
        with zipfile.ZipFile(build.make_zip(tmp_path, edition)) as archive:
            about = archive.read(f"{build.PLUGIN}/metadata.txt").decode()
        assert ("research" in about) == (edition == "plain")
    assert len(list(tmp_path.glob("*.zip"))) == 2
    with zipfile.ZipFile(build.make_model_file(tmp_path)) as archive:
        assert {"lbtcap-open/model.json", "lbtcap-open/decoder.onnx"} < set(archive.namelist())


def test_no_open_zip_is_made_of_a_model_for_research(models, tmp_path):
    write_stand_in(models / "lbtcap-open", research_only=True)
    with pytest.raises(SystemExit, match="marked as for research only"):
        build.make_zip(tmp_path, "open")


def test_research_only_content_is_noticed_under_an_open_name(models, tmp_path):
    assert research_only_in(build.make_zip(tmp_path, "open")) == set()
    own = write_stand_in(models / "lbtcap-open", research_only=False, training_data=["rsicd"])
    shutil.copy(RESEARCH_ONLY[0] / "detector.int8.onnx", own / "detector.onnx")
    shutil.copy(ROOT / "tests/data/format-2.gpkg", own / "demo.gpkg")
    shutil.copy(RESEARCH_ONLY[1] / "model.json", own / "words.json")
    assert research_only_in(build.make_zip(tmp_path, "open")) >= {
        "rsicd",
        "the weights of lbtcap-compact",
        "the terms of scenes-compact",
        "demo.gpkg",
    }
