"""Inputs of the Engine tab's scenarios."""

import subprocess
import sys

import pytest

import build
from qgis_plugin.core.engine.setup.requirements import Requirements
from tests.qgis_plugin.launcher import PROGRAMS


@pytest.fixture
def offline(program, tmp_path):
    """The second QGIS installs from a folder of wheels, on a named interpreter."""
    if PROGRAMS.index(program) % 2 == 0:
        return None
    engine, extras = Requirements.read(build.ROOT)
    wheels = str(tmp_path / "wheels")
    download = [sys.executable, "-m", "pip", "download", "-q", "-d", wheels]
    subprocess.run([*download, *engine, *extras["cpu"]], check=True)
    return {"python": sys.executable, "wheels": wheels}
