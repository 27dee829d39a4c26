"""Inputs of the Engine tab's scenarios."""

import re
import subprocess
import sys

import pytest

import build
from tests.qgis_plugin.launcher import PROGRAMS


@pytest.fixture
def offline(program, tmp_path):
    """The second QGIS installs from a folder of wheels, on a named interpreter."""
    if PROGRAMS.index(program) % 2 == 0:
        return None
    project = (build.ROOT / "pyproject.toml").read_text()
    needed = re.findall(r'"(.+)"', project.split("\ndependencies = [")[1].split("\n]")[0])
    wheels = str(tmp_path / "wheels")
    download = [sys.executable, "-m", "pip", "download", "-q", "-d", wheels]
    subprocess.run([*download, *needed, "onnxruntime"], check=True)
    return {"python": sys.executable, "wheels": wheels}
