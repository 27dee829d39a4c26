"""The QGIS client of ChangeCap. It imports nothing heavy: the engine is a child process."""

from typing import Any


def classFactory(iface: Any) -> Any:
    from .plugin import ChangeCapPlugin

    return ChangeCapPlugin()
