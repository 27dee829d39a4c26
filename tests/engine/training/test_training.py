"""Tiny trainings on drawn blocks, and the loop from reviews to a model."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import changecap
from changecap.errors import InputError
from changecap.inference.model_folder import find_model
from changecap.nets.weights import load_net
from changecap.training.core.loop import Stage, Trainer
from changecap.training.data.cover_maps import OWN_MAPS, CoverMaps
from changecap.training.data.pairs import read_levir
from tests.helpers import DATA, edit, needs_data, rows, write_raster

TINY = {
    "pretrained": False,
    "width": 32,
    "heads": 2,
    "kv_heads": 1,
    "decoder_hidden": 32,
    "batch": 2,
    "min_count": 1,
    "max_tokens": 8,
}
PAPER = TINY | {"depth": 18, "token_pooling": 4, "joint_steps": 2}


@pytest.fixture
def released():
    """The first release's change model, as it was shipped."""
    return Path(__file__).parents[2] / "data" / "model-format-1"


def blocks(seed):
    rng = np.random.default_rng(seed)
    before = cv2.resize(rng.integers(60, 160, (16, 16, 3), "uint8"), (256, 256))
    after = before.copy()
    after[40:90, 40:90] = 240
    return before, after


@pytest.fixture(scope="module")
def official(tmp_path_factory):
    """The official layout: PNG, no masks, no extra keys."""
    folder, entries = tmp_path_factory.mktemp("official"), []
    for index, split in enumerate(["train"] * 4 + ["val"] * 2):
        before, after = blocks(index)
        for date, image in (("A", before), ("B", after if index % 2 else before + 1)):
            (folder / "images" / split / date).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / "images" / split / date / f"{index}.png"), image)
        sentence = " a hut appears ." if index % 2 else " there is no difference ."
        entries.append(
            {
                "filepath": split,
                "filename": f"{index}.png",
                "split": split,
                "changeflag": index % 2,
                "sentences": [{"raw": sentence}],
            }
        )
    (folder / "LevirCCcaptions.json").write_text(json.dumps({"images": entries}))
    return folder


@pytest.mark.parametrize("muon", [False, True])
def test_a_resumed_training_equals_an_unbroken_one(muon, tmp_path, monkeypatch):
    monkeypatch.setattr("changecap.training.core.loop._CHECKPOINT_SECONDS", -1)

    def trained(name, fail_at=None):
        torch.manual_seed(0)
        net, seen = torch.nn.Linear(16, 16), []

        def losses(rng):
            if len(seen) == fail_at:
                raise KeyboardInterrupt
            inputs = torch.from_numpy(rng.standard_normal((32, 16), np.float32))
            seen.append((net(inputs) - inputs).square().mean())
            return {"loss": seen[-1]}

        Trainer(net, tmp_path / name, 0, lambda event: None).run(
            Stage("s", 60, [(net, 0.08)], losses, muon=muon)
        )
        return net.weight, seen

    whole, losses = trained("whole")
    with pytest.raises(KeyboardInterrupt):
        trained("broken", 25)
    resumed, rest = trained("broken")
    assert len(rest) == 35 and torch.equal(whole, resumed) and losses[-1] < losses[0] / 10


def test_the_papers_recipe_trains_exports_and_captions(official, tmp_path, out):
    settings = PAPER
    trained = changecap.train(official, tmp_path / "m", preset="paper", settings=settings)
    assert trained.scores["after"][f"{official.name}: detection"]["recall, balanced"]["of"] == 1
    dates = [write_raster(tmp_path / f"{n}.tif", image) for n, image in enumerate(blocks(9))]
    summary = changecap.caption(*dates, out, model=trained.model, threshold=0, scenes="none")
    assert (summary.changed, summary.footprints) == (1, 0)
    assert set(rows(out)[0]["caption"].split()) <= set(
        find_model(trained.model, None).manifest.vocabulary
    )
    with pytest.raises(InputError, match=r"other settings \(width"):
        changecap.train(official, tmp_path / "m", preset="paper", settings=settings | {"width": 64})


def test_a_scene_model_trains_and_is_distilled(tmp_path, out):
    (tmp_path / "images").mkdir()
    entries = []
    for index, split in enumerate(["train"] * 4 + ["val"] * 2):
        cv2.imwrite(str(tmp_path / "images" / f"{index}.png"), blocks(index)[index % 2])
        entries.append(
            {
                "filename": f"{index}.png",
                "split": split,
                "sentences": [{"raw": ["a meadow", "many buildings"][index % 2]}],
            }
        )
    (tmp_path / "dataset.json").write_text(json.dumps({"images": entries}))
    steps = dict.fromkeys(("language_steps", "vision_steps", "joint_steps", "cider_steps"), 2)
    settings = steps | {
        "batch": 2,
        "width": 32,
        "hidden": 32,
        "backbone": "convnext",
        "convnext_weights": "",
        "reduction": 5,
        "stage_depths": [1, 1, 1],
        "edges": "canny",
    }
    trained = changecap.train(tmp_path, tmp_path / "m", teacher="scenes-compact", settings=settings)
    assert (
        find_model(trained.model, "scene").manifest.vocabulary
        == find_model(None, "scene").manifest.vocabulary
    )
    changecap.describe(write_raster(tmp_path / "a.tif", blocks(9)[0]), out, model=trained.model)
    assert rows(out)[0]["caption"].endswith("(uncertain)")


def test_reviews_become_a_dataset_and_a_fine_tuned_model(stand_in, tmp_path, out):
    pairs = [blocks(seed) for seed in range(6)]
    dates = [
        write_raster(tmp_path / f"{n}.tif", np.hstack([pair[n] for pair in pairs])) for n in (0, 1)
    ]
    changecap.caption(*dates, out, model=stand_in, threshold=0, scenes="none")
    with pytest.raises(InputError, match="No tile has been reviewed"):
        changecap.dataset(out, tmp_path / "set")
    edit(
        out,
        "UPDATE tiles SET review = 'accepted', "
        "review_caption = 'A yurt appears.' WHERE tile_id < 4",
    )
    edit(out, "UPDATE tiles SET review = 'rejected' WHERE tile_id IN (4, 5)")
    edit(out, "UPDATE changes SET cover_before = 'water'")
    made = changecap.dataset(out, tmp_path / "set")
    train, val = (read_levir(tmp_path / "set", split) for split in ("train", "val"))
    assert (made.train, made.val, made.changed) == (len(train), len(val), 3) == (3, 2, 3)
    assert {(p.changed, p.sentences) for p in train} == {
        (True, ("a yurt appears",)),
        (False, ("there is no difference",)),
    }
    assert all(any(np.array_equal(p.images()[1], after) for _, after in pairs) for p in train + val)
    maps = CoverMaps()
    maps.add(tmp_path / "set" / OWN_MAPS, tmp_path / "set")
    built = next(pair for pair in train if pair.changed)
    taught = [
        maps.classes[maps.of(date, (256, 256))[65, 65]] for date in (built.before, built.after)
    ]
    assert taught == ["water", "building"]

    steps = {"joint_steps": 1, "crop_steps": 1, "word_steps": 1, "cider_steps": 1}
    steps |= {"batch": 2, "views": 1}
    trained = changecap.train(
        made.folder, tmp_path / "mine", parent="lbtcap-compact", settings=steps
    )
    parent, child = (
        find_model(None, "change").manifest,
        find_model(trained.model, "change").manifest,
    )
    assert child.vocabulary == [*parent.vocabulary, "yurt"] and child.terms == parent.terms
    assert child.cover_classes == parent.cover_classes
    assert set(trained.scores) == {"before", "after"}
    assert "whose terms it inherits" in Path(trained.model, "MODEL_CARD.md").read_text("utf-8")
    assert (
        changecap.caption(
            *dates, out.with_name("again.gpkg"), model=trained.model, scenes="none"
        ).tiles
        == 6
    )


def test_a_new_captioner_learns_the_consensus_on_a_released_detector(official, released, tmp_path):
    switches = {"new_captioner": True, "consensus": True}
    steps = {"joint_steps": 0, "word_steps": 1, "cider_steps": 25, "word_rate": 0.02, "views": 1}
    trained = changecap.train(
        official, tmp_path / "m", parent=released, settings=TINY | steps | switches
    )
    own, parent = (find_model(name, "change") for name in (trained.model, released))
    assert torch.equal(load_net(own).head.change.weight, load_net(parent).head.change.weight)
    assert (own.manifest.beams, own.manifest.second_looks) == (1, 3)  # the parent's decoding
    dates = [write_raster(tmp_path / f"{n}.tif", image) for n, image in enumerate(blocks(9))]
    changecap.caption(*dates, tmp_path / "o.gpkg", model=trained.model, threshold=0, scenes="none")
    assert rows(tmp_path / "o.gpkg")[0]["caption"] == "a hut appears"


def test_a_released_model_folder_still_runs(released, images, tmp_path, out):
    dates = [write_raster(tmp_path / f"{n}.tif", image) for n, image in enumerate(images)]
    summary = changecap.caption(*dates, out, model=released, scenes="none")
    assert [row["tile_id"] for row in rows(out) if row["status"] == "changed"] == [3, 4, 7, 9]
    assert summary.footprints > 20 and changecap.explain(out, 3).word_maps


def test_training_again_on_other_data_is_refused(official, tmp_path):
    data, settings = shutil.copytree(official, tmp_path / "data"), PAPER | {"joint_steps": 1}
    changecap.train(data, tmp_path / "m", preset="paper", settings=settings)
    index = json.loads((data / "LevirCCcaptions.json").read_text())
    index["images"].append(index["images"][1])
    (data / "LevirCCcaptions.json").write_text(json.dumps(index))
    with pytest.raises(InputError, match="The data has changed"):
        changecap.train(data, tmp_path / "m", preset="paper", settings=settings)


def test_export_leaves_a_bundled_model_alone():
    with pytest.raises(InputError, match="part of ChangeCap"):
        changecap.export("lbtcap-compact")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"widht": 3}, "no setting widht"), ({"depth": 19}, "depth must be"), ({"batch": 0}, "batch")],
)
def test_bad_settings_are_refused(settings, cause, official, tmp_path):
    with pytest.raises(InputError, match=cause):
        changecap.train(official, tmp_path / "m", settings=settings)


@needs_data
def test_the_bundled_change_model_keeps_its_quality():
    scores = changecap.evaluate(
        [DATA / "levir-cc", DATA / "naip"], split="val", quick=True, device="cpu"
    )
    assert scores["levir-cc: detection"]["recall, balanced"]["rate"] >= 0.85
    # LEVIR calls a tile unchanged although it has a new pool, pond or road, which the model finds.
    assert scores["levir-cc: detection"]["false alarms, balanced"]["rate"] <= 0.25
    assert (
        scores["levir-cc: against the masks"]["changed buildings under the attention bands"] > 0.8
    )
    assert scores["naip: detection"]["false alarms, balanced"]["rate"] <= 0.1
    assert scores["levir-cc: against the masks"]["footprint pixel F1"] >= 0.85
    outlines = scores["levir-cc: outlines"]
    assert outlines["F1 by building"] >= 0.9
    assert outlines["outlines that merge buildings"]["rate"] <= 0.02
    assert outlines["median share along the main axes"] >= 0.85
    placed = scores["levir-cc: against the masks"]["those that name a place"]
    assert placed["of"] >= 10 and placed["rate"] >= 0.8
    captions = scores["levir-cc: captions of changed pairs"]
    assert (
        captions["model"]["CIDEr-D"]
        > 2.5 * captions["always 'many houses are built along the road'"]["CIDEr-D"]
    )


@needs_data
def test_the_bundled_scene_model_keeps_its_quality():
    scores = changecap.evaluate(DATA / "ucm", split="val", quick=True, device="cpu")
    assert scores["ucm: captions"]["model"]["CIDEr-D"] >= 320


@needs_data
def test_the_bundled_scene_model_sees_few_landmarks_on_farmland():
    scores = changecap.evaluate(DATA / "cropland", model="scenes-compact", split="val")
    assert scores["cropland: scenes, by the scene model alone"]["names a landmark"]["rate"] <= 0.05
