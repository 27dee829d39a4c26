"""Which file may import which. The source is only read, so neither QGIS nor torch is needed."""

import ast
import sys
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

from tests.helpers import ROOT

# Each may import those after it. `vectors` and `imagery` use each other's files, in no ring.
ROOMS = "cli training nets reports pipeline results outlines inference imagery resultfile".split()


@cache
def imports():
    """For each module, the modules that it names: also in functions, and for types alone."""
    paths = {
        ".".join(path.relative_to(top.parent).with_suffix("").parts): path
        for top in (ROOT / "engine" / "changecap", ROOT / "qgis_plugin")
        for path in top.rglob("*.py")
    }
    modules = {name.removesuffix(".__init__") for name in paths}
    found = {}
    for name, path in paths.items():
        used = found[name.removesuffix(".__init__")] = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                used.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                members = (f"{base}.{alias.name}" for alias in node.names)
                used.update(member if member in modules else base for member in members)
    return found


def within(package):
    return [name for name in imports() if f"{name}.".startswith(f"{package}.")]


def test_no_files_import_each_other_in_a_ring():
    TopologicalSorter(imports()).prepare()  # its error lists the ring


@pytest.mark.parametrize("room", [*ROOMS, "vectors"])
def test_imports_run_down_the_rooms(room):
    above = ROOMS[: ROOMS.index("imagery" if room == "vectors" else room)]
    forbidden = {name for other in above for name in within(f"changecap.{other}")}
    modules = within(f"changecap.{room}")
    assert modules
    assert [(name, used) for name in modules for used in imports()[name] & forbidden] == []


@pytest.mark.parametrize("package", ["resultfile", "options"])
def test_what_qgis_loads_of_the_engine_needs_only_the_standard_library(package):
    modules = within(f"changecap.{package}")
    used = {used for name in modules for used in imports()[name]}.difference(modules)
    assert used and {name.partition(".")[0] for name in used} <= sys.stdlib_module_names
    for path in (ROOT / "engine" / "changecap" / package).glob("*.py"):
        assert "from changecap" not in path.read_text("utf-8"), "QGIS loads it under another name"
