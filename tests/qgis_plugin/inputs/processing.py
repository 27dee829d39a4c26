"""Inputs of the Processing scenarios."""

import pytest

from changecap.cli import main
from tests.qgis_plugin.inputs.run_page import flights as flights
from tests.village import write_village


@pytest.fixture
def commands():
    return [name for name, command in main.commands.commands.items() if not command.hidden]


@pytest.fixture
def village(tmp_path):
    return write_village(tmp_path)
