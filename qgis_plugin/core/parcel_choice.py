"""The parcels, permits and report options that the user chose for a result."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from qgis.core import QgsProject

from .files import short_hash

_SCOPE, _LAST = "changecap", "parcels/last"
_DATES = ("before_date", "after_date", "known_since", "known_until")
Options = dict[str, Any]  # keywords of the engine's `report`


def _key(result: Path) -> str:
    return f"parcels/for_{short_hash(os.path.normcase(os.path.realpath(result)))}"


def _read(key: str) -> Options:
    return dict(json.loads(QgsProject.instance().readEntry(_SCOPE, key)[0] or "{}"))


def parcel_options(result: Path) -> Options:
    """Empty until the user has chosen. They are saved with the QGIS project."""
    return _read(_key(result))


def suggested_options(result: Path) -> Options:
    """Next year's result starts from the last choice, but for its dates."""
    last = {name: one for name, one in _read(_LAST).items() if name not in _DATES}
    return parcel_options(result) or last


def save_parcel_options(result: Path, options: Options) -> None:
    for key in (_key(result), _LAST):
        QgsProject.instance().writeEntry(_SCOPE, key, json.dumps(options))
