"""Collects `window/test_*.py`, whose functions run inside a real QGIS.

pytest cannot import those files, since its Python has no `qgis`. It reads their functions' names
and parameters, and runs a proxy for each. The first parameter is `user`, or `newcomer` for a
QGIS without the plugin. The others are ordinary fixtures, made out here and sent as JSON; those of
`window/test_NAME*.py` alone are in `inputs/NAME.py`.
"""

import ast
import inspect
from importlib import import_module
from types import ModuleType

import pytest

import build
from tests.qgis_plugin.launcher import PROGRAMS, WINDOW, Qgis


def _proxy(module, name, parameters):
    def scenario(**inputs):
        qgis, folder = inputs.pop(parameters[0]), inputs.pop("tmp_path")
        if failure := qgis.play(module, name, folder, inputs):
            pytest.fail(failure, pytrace=False)

    kind = inspect.Parameter.KEYWORD_ONLY
    names = [*parameters, "tmp_path"]
    scenario.__signature__ = inspect.Signature([inspect.Parameter(n, kind) for n in names])
    return scenario


class Scenarios(pytest.Module):
    def _getobj(self):
        module = ModuleType(self.path.stem)
        panel = self.path.stem.removeprefix("test_")
        for inputs in WINDOW.with_name("inputs").glob("*.py"):
            if panel.startswith(inputs.stem):
                vars(module).update(vars(import_module(f"tests.qgis_plugin.inputs.{inputs.stem}")))
        for node in ast.parse(self.path.read_text("utf-8")).body:
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test_"):
                parameters = [parameter.arg for parameter in node.args.args]
                setattr(module, node.name, _proxy(self.path.stem, node.name, parameters))
        return module


def pytest_pycollect_makemodule(module_path, parent):
    return Scenarios.from_parent(parent, path=module_path) if module_path.parent == WINDOW else None


@pytest.fixture(scope="session", params=PROGRAMS or [None])
def program(request):
    if request.param is None:
        pytest.skip("there is no QGIS; set CHANGECAP_QGIS")
    return request.param


@pytest.fixture(scope="session")
def _running():
    """By program. They stay up for the session, in whatever order pytest takes the tests."""
    running = {}
    yield running
    for qgis in running.values():
        qgis.close()


@pytest.fixture
def user(program, _running, tmp_path_factory):
    if program not in _running:
        _running[program] = Qgis(program, tmp_path_factory.mktemp("qgis"))
    return _running[program]


@pytest.fixture
def newcomer(program, tmp_path):
    qgis = Qgis(program, tmp_path, installed=False)
    yield qgis
    qgis.close()


@pytest.fixture(scope="session")
def plugin_zip(tmp_path_factory):
    return build.make_zip(tmp_path_factory.mktemp("zip"))
