"""A `model.json` that cannot be run is refused in words."""

import json

import numpy as np
import pytest

from changecap.errors import ModelError
from changecap.inference.captioners import ChangeCaptioner
from changecap.inference.model_folder import find_model
from changecap.inference.runtime import OnnxGraphs
from tests.stand_in import COLOURS, write_stand_in


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("beams", 0),
        ("beams", "3"),
        ("beams", 9000),
        ("pixel_size_m", 0),
        ("pixel_size_m", float("nan")),
        ("pixel_range_m", [0.75]),
        ("pixel_range_m", [0.75, 0.35]),
        ("vocabulary", ["<pad>", "<start>"]),
        ("vocabulary", None),
        ("kind", "scenery"),
        ("network", {"change_head": True}),
        ("preprocessing", {}),
        ("second_looks", -1),
        ("length_penalty", None),
        ("no_change_sentences", []),
        ("thresholds", {"balanced": 50}),
        ("calibration", {"slope": 1}),
        ("files", []),
        ("cover_classes", ["trees", "water"]),
        ("cover_classes", ["building", "trees", "trees"]),
    ],
)
def test_a_value_that_cannot_be_run_is_named(key, value, stand_in, tmp_path):
    content = json.loads((stand_in / "model.json").read_text()) | {key: value}
    (tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(ModelError, match=f"{key}.* must be"):
        find_model(tmp_path, None)


@pytest.mark.parametrize("key", ["vocabulary", "cover_classes"])
def test_a_list_that_is_shorter_than_its_graph_is_named(key, stand_in, tmp_path):
    short = json.loads((stand_in / "model.json").read_text())[key][:-1]
    model = find_model(write_stand_in(tmp_path, **{key: short}), None)
    before = np.full((256, 256, 3), COLOURS["trees"], np.uint8)
    with pytest.raises(ModelError, match=f"{len(short)} entries in {key}"):
        ChangeCaptioner(OnnxGraphs(model), model.manifest)([before], [before + 150], 0.5)


def test_a_missing_graph_is_named(tmp_path):
    model = find_model(write_stand_in(tmp_path), None)
    del model.manifest.files["outliner.onnx"]
    with pytest.raises(ModelError, match="its outliner"):
        model.verify()
