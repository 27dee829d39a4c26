"""The short cuts that an export adds: int8 graphs, the sifter, and fewer second looks."""

import json
import zlib

import cv2
import numpy as np
import pytest
import torch

import changecap
from changecap.inference.detection import OutlineDetector
from changecap.inference.model_folder import find_model
from changecap.inference.runtime import OnnxGraphs
from changecap.nets.weights import load_net
from changecap.training.exporting import calibration, finishing, sifting


def pair(seed, changed):
    before = cv2.resize(np.random.default_rng(seed).integers(50, 90, (8, 8, 3), "u1"), (256, 256))
    after, mask = before + 2, np.zeros((256, 256), np.uint8)
    if changed:
        after[60:100, 40:100], mask[60:100, 40:100] = 215, 255
    return before, after, mask


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    root, entries = tmp_path_factory.mktemp("export"), []
    for n, split in enumerate(["train"] * 4 + ["val"] * 4):
        for part, layer in zip(("A", "B", "label"), pair(n, n % 2), strict=True):
            (folder := root / "images" / split / part).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / f"{n}.png"), layer)
        entry = {"filepath": split, "filename": f"{n}.png", "split": split, "changeflag": n % 2}
        entries.append(entry | {"sentences": [{"raw": "a house is built"}]})
    (root / "LevirCCcaptions.json").write_text(json.dumps({"images": entries}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(finishing, "_LEAST_SIFTING_PAIRS", 4)
        patch.setattr(calibration, "_ENOUGH_CHANGES", 1)
        patch.setattr(sifting, "_SAMPLES", 48)
        patch.setattr(sifting, "_EPOCHS", 15)
        patch.setattr(sifting, "_MIX", {"quiet": 1, "sharp": 1})
        folder = changecap.export(find_model(None, "change").path, root / "model", data=[root])
    return find_model(folder, "change")


def test_an_export_trains_a_sifter_and_no_other_weight(exported):
    exported.verify()
    own, parent = (load_net(one).state_dict() for one in (exported, find_model(None, "change")))
    assert all(torch.equal(own[name], parent[name]) for name in own if "sifter" not in name)
    detector = OutlineDetector(OnnxGraphs(exported), exported.manifest)
    pairs = (pair(9, changed) for changed in (False, True))
    quiet, built = (detector.glance([old], [new])["sifted"][0] for old, new, _ in pairs)
    assert quiet + 1 < built


def test_int8_graphs_share_the_weights_and_stay_close_to_them(exported):
    before, after, _ = pair(9, False)
    maps = []
    for precision in ("fp32", "int8"):
        detector = OutlineDetector(OnnxGraphs(exported, precision=precision), exported.manifest)
        maps += detector.outline(detector.screen([before], [after]), np.arange(1))[0]
    assert 0 < np.abs(maps[0].change - maps[1].change).mean() < 0.1 * np.abs(maps[0].change).mean()
    for graph in ("detector", "outliner"):
        stored = (exported.path / f"{graph}.int8.onnx").read_bytes()
        assert len(zlib.compress(stored)) < 0.4 * len(stored)


@pytest.mark.parametrize(("mended", "spoilt", "kept"), [(0, 0, False), (5, 4, False), (8, 1, True)])
def test_second_looks_are_kept_only_where_they_beat_chance(mended, spoilt, kept):
    first = np.array([False] * mended + [True] * spoilt + [True] * 20)
    after_all = np.array([True] * mended + [False] * spoilt + [True] * 20)
    assert calibration.second_looks_help(np.ones_like(first), first, after_all) == kept
