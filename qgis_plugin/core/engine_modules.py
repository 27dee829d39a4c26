"""The few modules of the engine that need only the standard library, for use inside QGIS.

With them, what an option or a verdict means is stated once. Under `TYPE_CHECKING`, import the
same module from `changecap`.
"""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType

from .common import ROOT

_PACKAGE = "changecap_shared"

# QGIS does not know these modules for the plugin's, so an upgrade would leave the old ones loaded.
for _stale in [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]:
    del sys.modules[_stale]
sys.modules[_PACKAGE] = ModuleType(_PACKAGE)  # in place of the engine's own, heavy `__init__`
sys.modules[_PACKAGE].__path__ = [str(ROOT / "engine" / "changecap")]


def load(name: str) -> ModuleType:
    """`name` is such as "options" or "resultfile.database"."""
    return import_module(f"{_PACKAGE}.{name}")
