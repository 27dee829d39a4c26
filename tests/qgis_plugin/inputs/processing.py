"""Inputs of the Processing scenarios."""

import pytest

from changecap.cli import main
from tests.qgis_plugin.inputs.run_page import flights as flights


@pytest.fixture
def commands():
    return [name for name, command in main.commands.commands.items() if not command.hidden]
