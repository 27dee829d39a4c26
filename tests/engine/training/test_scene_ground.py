"""Sentences written from maps of land cover, and a scene model that learns them."""

import json

import cv2
import numpy as np
import pytest

import changecap
from changecap.errors import DatasetError
from changecap.events import ignore
from changecap.inference.model_folder import find_model
from changecap.inference.scene_claims import SceneClaims, cover_shares, names_a_landmark
from changecap.nets.scene_captioner import PRESETS
from changecap.nets.weights import load_net
from changecap.resultfile.cover_words import CLASSES
from changecap.training.core.recipe import TrainingRequest
from changecap.training.data.cover_maps import NO_COVER, write_cover_maps
from changecap.training.data.scenes import Scene
from changecap.training.scene.cached_views import view_counts
from changecap.training.scene.ground import read_ground
from changecap.training.scene.ground_sentences import SIDE, ground_sentence
from changecap.training.scene.sampler import SceneSampler
from changecap.training.scene.trainer import train_scene

ROAD = ("paved", np.s_[30:34])


def mapped(ground, *patches):
    cover = np.full((SIDE, SIDE), CLASSES.index(ground), np.uint8)
    for name, box in patches:
        cover[box] = CLASSES.index(name)
    return cover


def row_of(name, top, side, count):
    return [(name, np.s_[top : top + side, 10 * k : 10 * k + side]) for k in range(count)]


@pytest.mark.parametrize(
    ("cover", "sentence"),
    [
        (mapped("vegetation", ("building", np.s_[:3, :3])), "it is a stretch of open fields"),
        (mapped("vegetation", ("water", np.s_[:8])), "fields lie beside the water"),
        (mapped("water", ("trees", np.s_[:20])), "there is water with trees beside it"),
        (mapped("trees", ROAD), "a road runs through woods"),
        (mapped("trees", ("paved", np.s_[:9, :20])), "the ground is covered with trees"),
        (mapped("trees", ("building", np.s_[:10, :10])), "a building stands among trees"),
        (
            mapped("bare", ROAD, *row_of("building", 20, 6, 6)),
            "some houses stand beside bare ground near a road",
        ),
        (
            mapped("paved", ("building", np.s_[:30, :30])),
            "a large building stands beside paved ground",
        ),
        (
            mapped("paved", *row_of("building", 0, 8, 6), *row_of("pool", 9, 2, 2)),
            "houses with swimming pools stand along streets",
        ),
    ],
)
def test_a_written_sentence_says_what_is_mapped_and_passes_a_runs_check(cover, sentence):
    assert ground_sentence(cover) == sentence
    shares = cover_shares(cover, CLASSES, None, False)
    assert not SceneClaims(sentence.split()).contradicted_by(shares).any()
    assert not names_a_landmark(sentence)


def test_a_views_map_and_sentence_follow_its_crop_and_turn(tmp_path):
    cover = mapped("vegetation", ("water", np.s_[:8]))
    tile = np.where(cover[..., None] == CLASSES.index("water"), 250, 60).astype(np.uint8)
    scene = Scene(tmp_path, ("unused",), "", tile.repeat(3, 2), cover)
    views = SceneSampler([[scene]], PRESETS["compact"]).views(40, np.random.default_rng(0))
    assert {"fields lie beside the water", "it is a stretch of open fields"} == {
        view.sentences[0] for view in views
    }
    for view in views:
        grey = cv2.resize(view.pixels[..., 0], (SIDE, SIDE))
        water, fields = (grey[view.cover == CLASSES.index(n)] for n in ("water", "vegetation"))
        assert len(water) < 200 or np.median(water) > np.median(fields) + 50
        assert not (view.cover == NO_COVER).any() or np.median(grey[view.cover == NO_COVER]) == 0


def test_a_small_dataset_gets_more_views():
    assert view_counts([100, 4, 1], 2) == [2] * 100 + [8] * 5


@pytest.fixture
def data(tmp_path):
    """A captioned dataset, and beside it a picture of three tiles, of which two are mapped."""
    pixels = np.random.default_rng(0).integers(1, 256, (256, 768, 3), np.uint8)
    for name in ("captioned/a.png", "farms/val/A/a.png", "farms/val/B/a.png", "farms/wide.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(tmp_path / name), pixels if "wide" in name else pixels[:, :256])
    entries = [
        {"filename": "a.png", "split": split, "sentences": [{"raw": "an airport"}]}
        for split in ("train", "val")
    ]
    (tmp_path / "captioned/dataset.json").write_text(json.dumps({"images": entries}))
    wide = np.hstack([mapped("trees"), np.full((SIDE, SIDE), NO_COVER, np.uint8), mapped("water")])
    maps = [("farms/wide.png", wide), ("captioned/a.png", mapped("bare"))]
    write_cover_maps(tmp_path / "maps.zip", CLASSES, maps)
    return tmp_path


def test_only_mapped_tiles_outside_the_captioned_datasets_get_sentences(data):
    ground = read_ground([data / "maps.zip"], [data / "captioned"])
    said = ["the ground is covered with trees", "it is a stretch of open water"]
    assert [scene.sentences[0] for scene in ground] == said
    with pytest.raises(DatasetError, match="no tile to write a sentence for"):
        read_ground([data / "maps.zip"], [data / "captioned", data / "farms"])


def test_the_ground_recipe_trains_and_its_model_is_scored_on_a_change_dataset(data):
    settings = {"vision_steps": 2, "cider_steps": 2, "batch": 4, "views": 1}
    trained = changecap.train(
        data / "captioned",
        data / "model",
        recipe="ground",
        cover=[data / "maps.zip"],
        teacher="none",
        settings=settings | {"pretrained": False, "min_count": 1, "width": 32, "hidden": 32},
    )
    manifest = find_model(trained.model, "scene").manifest
    assert "stretch" in manifest.vocabulary and manifest.training_data == ["captioned", "farms"]
    scores = changecap.evaluate(data / "farms", model=trained.model, split="val", device="cpu")
    assert scores["farms: scenes, held to the cover map"]["names a landmark"]["of"] == 2


def test_a_reshaped_model_keeps_its_parents_captioner_and_learns_from_cached_views(data):
    parent, settings = find_model(None, "scene"), {"reshape": True, "pretrained": False}
    settings |= {"backbone": "convnext", "stage_depths": [1, 1, 1], "reduction": 4}
    settings |= {"language_steps": 0, "joint_steps": 0, "word_steps": 1, "batch": 2}
    request = TrainingRequest.of(
        (data / "captioned",), data / "model", recipe="paper", teacher="none", settings=settings
    )
    net, _ = train_scene(request, parent, ignore)
    own, earlier = (one.decoder.gpt.lm_head.weight for one in (net, load_net(parent)))
    assert net.backbone.channels != load_net(parent).backbone.channels
    assert 0 < (own - earlier).abs().max() < 1e-3


def test_a_teacher_with_edges_teaches_a_student_without(data):
    settings = {"pretrained": False, "width": 32, "hidden": 32, "batch": 2, "vision_steps": 1}
    settings |= {"language_steps": 0, "joint_steps": 0, "cider_steps": 0, "edges": "none"}
    request = TrainingRequest.of(
        (data / "captioned",), data / "model", teacher="scenes-compact", settings=settings
    )
    events = []
    train_scene(request, None, events.append)
    assert any("dense" in event.get("losses", {}) for event in events)
