"""A model of one's own: what gets into it, and the terms that it then carries."""

import json
import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file

import changecap
from changecap.errors import DatasetError
from changecap.inference.model_folder import find_model
from changecap.inference.vocabulary import SPECIAL_WORDS
from changecap.results.reading import Result
from changecap.training.core.recipe import TrainingRequest, read_recipe
from changecap.training.own.provenance import trace
from changecap.training.own.sentences import WORDS
from tests import suburb
from tests.helpers import edit
from tests.stand_in import write_stand_in

SIDE = 512
HOUSES = suburb.houses(SIDE)
BRIEF = {"crop_steps": 2, "word_steps": 1, "batch": 2, "written_tiles": 4, "second_looks": 0}
BACKBONE = "timm/resnet18.a1_in1k"


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    folder = tmp_path_factory.mktemp("office")
    suburb.write_image(folder / "old.tif", HOUSES[2:], SIDE, seed=1)
    changecap.dataset(
        output=folder / "set",
        after=suburb.write_image(folder / "ortho.tif", HOUSES, SIDE),
        buildings=suburb.write_layer(folder / "buildings.geojson", HOUSES),
        terms="Property of the county",
    )
    return folder


@pytest.fixture
def data(office, tmp_path):
    return shutil.copytree(office / "set", tmp_path / "set")


def traced(data, recipe="own", parent=None, **request):
    asked = TrainingRequest.of((data,), Path("model"), **request)
    return trace(asked, parent, asked.folders, read_recipe(recipe, "change"), BACKBONE)


def test_the_own_recipe_reads_nothing_but_the_dataset_and_the_backbone(
    office, tmp_path, monkeypatch
):
    def recording(path):
        opened.add(path.parent.resolve())
        return load_file(path)

    backbones, opened = [], set()
    monkeypatch.setattr(
        "changecap.nets.resnet.TruncatedResNet.load_imagenet",
        lambda net: backbones.append(net.depth),
    )
    monkeypatch.setattr("changecap.nets.weights.load_file", recording)
    changecap.train(office / "set", tmp_path / "m", recipe="own", settings=BRIEF)
    monkeypatch.undo()
    manifest = find_model(tmp_path / "m", "change").manifest
    assert opened == {(tmp_path / "m").resolve()}  # export reads back what it wrote
    assert backbones == [18] and not manifest.research_only
    assert set(manifest.vocabulary) == {*SPECIAL_WORDS, *WORDS}
    assert "outline_mean" in manifest.calibration
    card = (tmp_path / "m" / "MODEL_CARD.md").read_text("utf-8")
    for fact in (
        "ortho.tif",
        "buildings.geojson",
        "Property of the county",
        BACKBONE,
        "Apache-2.0",
    ):
        assert fact in card and fact in manifest.terms
    assert "a program wrote from building masks" in card and "research" not in card

    dates = office / "old.tif", office / "ortho.tif"
    changecap.caption(*dates, tmp_path / "run.gpkg", model=tmp_path / "m", threshold=0)
    assert [model["name"] for model in Result(tmp_path / "run.gpkg").run["models"]] == ["m"]


def test_training_on_one_building_warns_before_it_starts(office, tmp_path):
    def stop(event):
        raise InterruptedError(event)

    layer = suburb.write_layer(tmp_path / "one.geojson", HOUSES[:1])
    made = changecap.dataset(output=tmp_path / "set", after=office / "ortho.tif", buildings=layer)
    assert any(warning.startswith("Only 1 building") for warning in made.warnings)
    with pytest.raises(InterruptedError, match="Only 1 building.*may find nothing"):
        changecap.train(tmp_path / "set", tmp_path / "m", recipe="own", on_event=stop)


def test_with_a_parent_the_same_data_adapts_it_under_its_terms(office, tmp_path):
    parent = find_model(None, "change").manifest
    changecap.train(
        office / "set", tmp_path / "m", recipe="own", parent=parent.name, settings=BRIEF
    )
    manifest = find_model(tmp_path / "m", "change").manifest
    assert manifest.research_only and manifest.terms.startswith(parent.terms)
    assert "ortho.tif" in manifest.terms and set(parent.vocabulary) <= set(manifest.vocabulary)
    assert manifest.recipe["stages"][0]["rate"] < read_recipe("own", "change").stages[0].rate


def add_a_picture(data):
    (data / "after" / "0000-0000.jpg").write_bytes((data / "contact-sheet.png").read_bytes())


def add_a_sentence(data):
    (data / "extra-sentences.txt").write_text("many villas are built along the road")


def remove_the_record(data):
    (data / "provenance.json").unlink()


@pytest.mark.parametrize("spoil", [add_a_picture, add_a_sentence, remove_the_record])
def test_what_the_record_does_not_cover_is_refused_or_marked(data, spoil):
    assert not traced(data, "compact")["research_only"]
    spoil(data)
    with pytest.raises(DatasetError, match="learns only from your own data"):
        changecap.train(data, data.with_name("m"), recipe="own", settings=BRIEF)
    assert traced(data, "compact", terms="Free for all")["research_only"]


def test_other_inputs_are_refused_too(data, tmp_path):
    (tmp_path / "labels.csv").write_text("site,split,before,after,label,sentence\n")
    for other in ({"naip": tmp_path}, {"sentences": (tmp_path / "labels.csv",)}):
        with pytest.raises(DatasetError, match="record of its sources"):
            traced(data, **other)


def test_a_square_can_be_dropped_from_a_dataset(data):
    lines = (data / "index.csv").read_text().splitlines()
    (data / "index.csv").write_text("\n".join(lines[:-1]))
    assert not traced(data)["research_only"]


def test_data_that_is_itself_for_research_marks_the_model(data):
    record = json.loads((data / "provenance.json").read_text())
    (data / "provenance.json").write_text(json.dumps(record | {"research_only": True}))
    assert traced(data)["research_only"] and "research use only" in traced(data)["terms"]


@pytest.mark.parametrize("research_only", [True, False])
def test_reviews_alone_carry_the_terms_of_the_model_reviewed(office, tmp_path, out, research_only):
    model = write_stand_in(tmp_path / "model", research_only=research_only)
    changecap.caption(office / "old.tif", office / "ortho.tif", out, model=model, scenes="none")
    edit(out, "UPDATE tiles SET review = 'accepted'")
    changecap.dataset(out, tmp_path / "set")
    mine = find_model(write_stand_in(tmp_path / "mine", research_only=False), "change")
    assert traced(tmp_path / "set", "fine-tune", mine)["research_only"] == research_only
    if research_only:
        with pytest.raises(DatasetError, match="a model for research only"):
            traced(tmp_path / "set")
