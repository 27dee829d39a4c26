"""Where this copy of ChangeCap keeps its bundled files, and its version."""

from __future__ import annotations

import configparser
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries them inside the package; a checkout and the plugin, two folders up.
_ROOT = _PACKAGE if (_PACKAGE / "metadata.txt").exists() else _PACKAGE.parents[1]
RESOURCES = _ROOT / "resources"


def _version() -> str:
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.read(_ROOT / "metadata.txt", "utf-8")
    return metadata["general"]["version"]


VERSION = _version()
