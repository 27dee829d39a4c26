"""Inputs of the scenarios about choosing and adding a model."""

import shutil
from pathlib import Path

import pytest

from tests.stand_in import write_stand_in


def zipped(folder):
    return Path(shutil.make_archive(folder, "zip", folder.parent, folder.name))


@pytest.fixture
def model_files(tmp_path):
    """Two versions of one model: the first as a zip, the second as its manifest."""
    first = write_stand_in(tmp_path / "first", name="county", research_only=False)
    write_stand_in(first / "training")  # as `train` leaves one there
    second = write_stand_in(tmp_path / "second", name="county", research_only=False, beams=2)
    return [zipped(first), second / "model.json"]


@pytest.fixture
def bad_files(tmp_path):
    """Each with words of its message."""
    (write_stand_in(tmp_path / "altered") / "decoder.onnx").write_text("something else")
    (write_stand_in(tmp_path / "lacking") / "encoder.onnx").unlink()
    (write_stand_in(tmp_path / "other") / "model.json").write_text('["of another program"]')
    write_stand_in(tmp_path / "scenes", kind="scene")
    write_stand_in(tmp_path / "climbing", files={"../altered/encoder.onnx": ""})
    for name in ("a", "b"):
        write_stand_in(tmp_path / "both" / name)
    (tmp_path / "photos").mkdir()
    (tmp_path / "cut.zip").write_bytes(zipped(tmp_path / "both").read_bytes()[:3000])
    return [
        (zipped(tmp_path / "altered"), "decoder.onnx is missing or was altered"),
        (tmp_path / "lacking/model.json", "encoder.onnx is missing or was altered"),
        (tmp_path / "other/model.json", "holds no ChangeCap model"),
        (tmp_path / "climbing/model.json", "holds no ChangeCap model"),
        (tmp_path / "lacking/decoder.onnx", "holds no ChangeCap model"),
        (zipped(tmp_path / "photos"), "holds no ChangeCap model"),
        (zipped(tmp_path / "scenes"), "is a scene model"),
        (tmp_path / "both.zip", "holds several models"),
        (tmp_path / "cut.zip", "cannot be read"),
    ]
