"""Files that earlier releases wrote. Add a file for each new version, and never alter one."""

import csv
import hashlib
import json
import shutil

import pytest

import changecap
from changecap.inference.model_folder import Manifest
from changecap.nets.weights import build_net
from tests.helpers import ROOT


def test_format_1_opens_with_its_reviews(tmp_path):
    stored = shutil.copy(ROOT / "tests" / "data" / "format-1.gpkg", tmp_path)
    with open(changecap.report(stored, tmp_path / "r.csv").output, encoding="utf-8-sig") as file:
        (site,) = csv.DictReader(file)
    assert (site["caption"], site["review_note"]) == ("two farms went", "año")
    assert (site["review"], site["footprints"]) == ("accepted", "1")


@pytest.mark.parametrize("kind", ["change", "scene"])
def test_the_first_released_models_still_build_the_networks_of_their_weights(kind):
    stored = json.loads((ROOT / "tests" / "data" / "format-1-networks.json").read_text())[kind]
    net = build_net(Manifest(kind, "", stored["network"], ["word"] * stored["words"], {}))
    shapes = sorted((name, tuple(tensor.shape)) for name, tensor in net.state_dict().items())
    assert hashlib.sha256(repr(shapes).encode()).hexdigest() == stored["shapes"]
