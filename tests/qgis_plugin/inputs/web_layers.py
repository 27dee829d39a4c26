"""The map service of the web layers' scenarios."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def service(pair):
    """The address of `map_server.py`, which shows the before date."""
    command = [sys.executable, Path(__file__).parents[1] / "map_server.py", pair[0]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        yield run.stdout.readline().strip()
