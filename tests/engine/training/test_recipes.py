"""Recipe files, the datasets that they mix, and the commands that run them."""

import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

import changecap
from changecap.cli import model_commands
from changecap.errors import DatasetError, InputError
from changecap.inference.cover_claims import classes_named
from changecap.inference.model_folder import find_model
from changecap.nets.lbtcap import PRESETS
from changecap.nets.resnet import TruncatedResNet
from changecap.resultfile.cover_words import CLASSES
from changecap.training.change import cover_lessons, crops
from changecap.training.change.sampler import Sampler
from changecap.training.change.samples import BUILT_AFTER, BUILT_BEFORE, CHANGE, YES, as_sample
from changecap.training.core.recipe import (
    RECIPES,
    RETIRED_SOURCES,
    SOURCES,
    read_recipe,
    with_settings,
)
from changecap.training.data.cover_maps import write_cover_maps
from changecap.training.data.pairs import Kind, read_pairs
from tests.helpers import rows, write_raster

ROOF = 235


def place(seed, built):
    rng = np.random.default_rng(seed)
    image = cv2.resize(rng.integers(40, 90, (16, 16, 3), "uint8"), (256, 256))
    mask = np.zeros((256, 256), np.uint8)
    mask[40:70, 40:80] = mask[150:180, 120:150] = 1
    image[(mask > 0) & built] = ROOF
    return image, mask


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), pixels)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A little of every layout."""
    root, entries, index = tmp_path_factory.mktemp("data"), [], ["file,split,pixel_m"]
    labels = ["site,split,before,after,label,sentence"]
    for n, split in enumerate(["train"] * 2 + ["val"] * 2):
        (bare, mask), (built, _), name = place(n, False), place(n, True), f"town_{n}.png"
        after = built if n % 2 else bare + 1
        layouts = {
            "levir/images": (bare, after, 255 * mask * (n % 2)),
            "fields": (bare, built, 255 * mask),
            "storm": (cv2.resize(built, (1024, 1024)),) * 2 + (cv2.resize(mask, (1024, 1024)),),
        }
        for folder, layers in layouts.items():
            if folder != "storm" or n == 0:
                for part, layer in zip(("A", "B", "label"), layers, strict=True):
                    save(root / folder / split / part / name, layer)
        said = [{"raw": "two houses are built" if n % 2 else "there is no difference"}]
        entry = {"filepath": split, "filename": name, "split": split, "changeflag": n % 2}
        entries.append(entry | {"sentences": said})
        save(root / "roofs" / f"{n}.jpg", built)
        save(root / "roofs" / f"{n}.png", mask)
        index.append(f"{n},{split},0.5")
        save(root / "sites" / str(n) / "2018.tif", bare)
        save(root / "sites" / str(n) / "2020.tif", after)
        labels.append(f"{n},{split},2018,2020,{('same', 'changed')[n % 2]},")
    (root / "levir/LevirCCcaptions.json").write_text(json.dumps({"images": entries}))
    (root / "roofs/index.csv").write_text("\n".join(index))
    (root / "sites/labels.csv").write_text("\n".join(labels))
    save(root / "pools/0.jpg", place(0, True)[0])
    save(root / "pools/0.png", place(0, True)[1])
    (root / "pools/index.csv").write_text("file,split,pixel_m\n0,train,0.5")
    roofs = np.where(place(0, True)[1], 0, CLASSES.index("trees")).astype(np.uint8)
    pictures = [*root.glob("[lf]*/**/train/[AB]/*.png"), *root.glob("*/0.jpg")]
    maps = [(path.relative_to(root).as_posix(), roofs) for path in pictures]
    write_cover_maps(root / "maps.zip", CLASSES, maps)
    (root / "said.csv").write_text(
        "image,split,row,col,kinds,sentence\ntown_1,train,0,0,water,a pond of water appears"
    )
    return root


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.toml")), ids=lambda path: path.stem)
def test_every_bundled_recipe_reads(path):
    name, scene = path.stem.removesuffix("-scene"), path.stem.endswith("-scene")
    assert any(stage.steps for stage in read_recipe(name, "scene" if scene else "change").stages)


def test_the_compact_recipe_trains_exports_and_scores_from_the_command(data, tmp_path, out):
    def run(command, *arguments):
        done = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    settings = "pretrained=false crop_steps=3 word_steps=1 cider_steps=1 batch=2 min_count=1 "
    settings += "written_tiles=2 second_looks=0"
    folders = [data / name for name in ("levir", "fields", "storm", "roofs", "sites")]
    options = ["--recipe", "compact", "--sentences", data / "said.csv", "-o", tmp_path / "m"]
    run(model_commands.train, *folders, *options, *(f"--set={one}" for one in settings.split()))
    manifest = find_model(tmp_path / "m", "change").manifest
    assert [stage["name"] for stage in manifest.recipe["stages"]][:2] == ["teacher", "roofs"]
    assert (manifest.format_version, manifest.beams) == (2, 4) and "pond" in manifest.vocabulary
    assert "outline_mean" in manifest.calibration and "detector.int8.onnx" in manifest.files

    run(model_commands.export, tmp_path / "m", "-o", tmp_path / "again")
    scores = run(
        model_commands.evaluate,
        data / "levir",
        "--model",
        tmp_path / "again",
        "--split=val",
        "--quick",
    )
    assert "F1 by building" in scores
    dates = [write_raster(tmp_path / f"{n}.tif", place(9, n > 0)[0]) for n in (0, 1)]
    changecap.caption(*dates, out, model=tmp_path / "m", threshold=0, scenes="none")
    assert rows(out)[0]["status"] == "changed" and changecap.explain(out, 1).word_maps


def test_a_model_learns_land_cover_and_speaks_of_its_own_shapes(data, tmp_path, out, monkeypatch):
    monkeypatch.setattr(cover_lessons, "_SWAPPED", 0.5)  # so that these few steps meet a swap
    mix = {"changed": 12, "quiet": 2, "covered": 1, "swapped": 1, "pool": 1, "filled_pool": 1}
    settings = {"pretrained": False, "tiles.steps": 0, "places.steps": 0, "roofs.steps": 60}
    settings |= {"roofs.mix": mix, "roofs.side": 64, "roofs.halved": 0, "roofs.final_rate": 0.1}
    settings |= {"batch": 4, "rate": 1e-2, "word_steps": 1, "cider_steps": 2}
    settings |= {"min_count": 1, "written_tiles": 4, "second_looks": 0}
    folders = [data / name for name in ("levir", "fields", "pools")]
    model = changecap.train(folders, tmp_path / "m", cover=[data / "maps.zip"], settings=settings)
    manifest = find_model(model.model, "change").manifest
    assert (manifest.format_version, manifest.cover_classes) == (3, list(CLASSES))
    assert manifest.phrases["<start> <start>"]

    dates = [write_raster(tmp_path / f"{n}.tif", place(9, n > 0)[0]) for n in (0, 1)]
    changecap.caption(*dates, out, model=model.model, threshold=0.1, scenes="none")
    built = rows(out, "changes")
    assert {(row["cover_before"], row["cover_after"]) for row in built} == {("trees", "building")}
    assert any(classes_named(word) == ("building",) for word in rows(out)[0]["caption"].split())


def test_a_teacher_without_building_labels_is_refused(data, tmp_path, monkeypatch):
    monkeypatch.setattr(TruncatedResNet, "load_imagenet", lambda net: None)
    settings = {"teacher.mix": {"other_changed": 1}, "min_count": 1}
    folders = [data / name for name in ("levir", "fields", "roofs", "sites")]
    with pytest.raises(DatasetError, match="no building labels"):
        changecap.train(folders, tmp_path / "m", settings=settings)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('kind = "scene"', "trains a scene model"),
        ("kind = ", "not usable"),
        ('[[stages]]\nname = "a"\nmethod = "magic"', "one of the methods"),
        ('[[stages]]\nname = "a"\nmethod = "crops"\nstep = 3', "no setting step"),
        ('[[stages]]\nname = "a"\nmethod = "crops"\nmix = {chnged = 1}', "no source chnged"),
    ],
)
def test_a_faulty_recipe_is_refused_with_its_cause(text, cause, tmp_path):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_recipe(str(tmp_path / "mine.toml"), "change")


def test_settings_reach_one_stage_or_all_of_a_method():
    settings = {"crop_steps": 0, "sentences.steps": 7, "width": 64, "beams": 2}
    recipe = with_settings(read_recipe("compact", "change"), PRESETS["compact"], settings)
    steps = {stage.name: stage.steps for stage in recipe.stages}
    assert (steps["roofs"], steps["tiles"], steps["sentences"]) == (0, 0, 7)
    assert (recipe.network["width"], recipe.decoding["beams"]) == (64, 2)


def test_each_layout_is_told_by_its_files(data):
    kinds = [read_pairs(data / name, "train")[0].kind for name in ("fields", "storm", "roofs")]
    assert kinds == [Kind.GROUND, Kind.DAMAGE, Kind.BUILDINGS]
    assert set(Sampler([])._sources()) == set(SOURCES)


@pytest.mark.parametrize(("retired", "source"), RETIRED_SOURCES.items())
def test_a_recipe_may_still_name_a_retired_source(retired, source, data, tmp_path):
    (path := tmp_path / "mine.toml").write_text(
        f'kind = "change"\n[[stages]]\nname = "a"\nmethod = "crops"\nmix = {{ {retired} = 1 }}'
    )
    sampler = Sampler(read_pairs(data / "levir", "train") + read_pairs(data / "roofs", "train"))
    old, new = (
        sampler.mixed(mix, 128, 0)(np.random.default_rng(0)).after
        for mix in (read_recipe(str(path), "change").stages[0].mix, {source: 1})
    )
    assert np.array_equal(old, new)


def test_labels_are_read_as_people_type_them(tmp_path):
    header = "\ufeffSite,Split,before,after,label ,sentence\n"
    (tmp_path / "labels.csv").write_text(f"{header}a,Val,1,2,Changed ,\n\nb, val,1,2,same", "utf-8")
    assert [pair.changed for pair in read_pairs(tmp_path, "val")] == [True, False]
    from_excel = f"{header[1:]}Süd,val,1,2,changed,a café is built".replace(",", ";")
    (tmp_path / "labels.csv").write_text(from_excel, "cp1252")
    (pair,) = read_pairs(tmp_path, "val")
    assert (pair.after.parent.name, pair.sentences) == ("Süd", ("a café is built",))
    (tmp_path / "labels.csv").write_text(f"{header}a,val,1,2,chnaged,", "utf-8")
    with pytest.raises(InputError, match='Line 2 .* label "chnaged"'):
        read_pairs(tmp_path, "val")


@pytest.mark.parametrize("source", ["changed", "erased_single"])
def test_changed_outlines_stay_on_their_roofs_through_every_augmentation(source, data, monkeypatch):
    monkeypatch.setattr("changecap.training.change.variation.other_camera", lambda image, *_: image)
    monkeypatch.setattr("changecap.training.change.variation.other_survey", lambda dates, _: dates)
    monkeypatch.setattr("changecap.training.change.sampler.reroofed", lambda image, *_: image)
    monkeypatch.setattr("changecap.training.change.synthetic.reroofed", lambda image, *_: image)
    pairs = read_pairs(data / "levir", "train") + read_pairs(data / "roofs", "train")
    draw, rng, seen = Sampler(pairs).mixed({source: 1}, 128, 0.2), np.random.default_rng(0), 0
    for sample in (draw(rng) for _ in range(30)):
        changed = sample.labels[..., CHANGE] == YES
        if changed.sum() > 100:
            new = (sample.labels[changed, BUILT_AFTER] == YES).mean() > 0.5
            roofed, bare = (sample.after, sample.before)[:: 1 if new else -1]
            assert np.median(roofed[changed]) > 200 and np.median(bare[changed]) < 170
            seen += 1
    assert seen > 15


def test_a_displaced_date_takes_its_own_buildings_along(data):
    sample, rng = as_sample(read_pairs(data / "roofs", "train")[0]), np.random.default_rng(0)
    moved = crops.without_margin(sample, 15, rng)
    assert not np.array_equal(moved.labels[..., BUILT_BEFORE], moved.labels[..., BUILT_AFTER])
    for image, channel in ((moved.before, BUILT_BEFORE), (moved.after, BUILT_AFTER)):
        assert np.array_equal(image[..., 1] > 160, moved.labels[..., channel] == YES)
