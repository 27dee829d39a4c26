"""The parcels, permits and report options that the user chose for a result."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import QgsProject

from .common import UserError
from .engine_modules import load
from .files import short_hash
from .options import in_control_words

if TYPE_CHECKING:
    from changecap import options as table
else:
    table = load("options")

NO_COLUMN, ROLES = table.NO_COLUMN, table.ROLES
_SCOPE, _LAST = "changecap", "parcels/last"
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
    last = {name: one for name, one in _read(_LAST).items() if name not in table.OF_ONE_RUN}
    return parcel_options(result) or last


def save_parcel_options(result: Path, options: Options) -> None:
    for key in (_key(result), _LAST):
        QgsProject.instance().writeEntry(_SCOPE, key, json.dumps(options))


def export_choices(path: str, options: Options) -> None:
    try:
        table.save_choices(path, options)
    except table.BadOption as error:
        raise UserError(in_control_words(str(error))) from error


def import_choices(path: str, current: Options) -> Options:
    """The file's choices, with the dates that belong to this result."""
    try:
        saved = table.load_choices(path)
    except table.BadOption as error:
        raise UserError(in_control_words(str(error))) from error
    dates = {name: one for name, one in current.items() if name in table.OF_ONE_RUN}
    return {"per_zone": False, "units": "metric", **saved, **dates}
