"""The parcels, permits and report options that the user chose for a result."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from qgis.core import QgsProject

from .common import UserError
from .files import short_hash
from .options import in_control_words, table
from .result_format import cover_words, database

NO_COLUMN, ROLES = table.NO_COLUMN, table.ROLES
_SCOPE = "changecap"
BY_WARD = {"zone_kind": "zone", "per_zone": True}
Options = dict[str, Any]  # keywords of the engine's `report`


def _key(result: Path) -> str:
    return f"parcels/for_{short_hash(os.path.normcase(os.path.realpath(result)))}"


def _read(key: str) -> Options:
    return dict(json.loads(QgsProject.instance().readEntry(_SCOPE, key)[0] or "{}"))


def parcel_options(result: Path) -> Options:
    """Empty until the user has chosen. They are saved with the QGIS project."""
    return _read(_key(result))


def _is_by_ward(options: Options) -> bool:
    return BY_WARD.items() <= options.items() and "known" not in options


def _last_key(wards: bool) -> str:
    return "parcels/last_wards" if wards else "parcels/last"


def suggested_options(result: Path, wards: bool = False) -> Options:
    """The last choice of parcels, or of wards, with none but this result's own dates."""
    own = parcel_options(result)
    if own and _is_by_ward(own) == wards:
        return own
    last = _read(_last_key(wards))
    kept = {name: one for name, one in last.items() if name not in table.OF_ONE_RUN}
    return {**kept, **{name: own[name] for name in ("before_date", "after_date") if name in own}}


def save_parcel_options(result: Path, options: Options) -> None:
    for key in (_key(result), _last_key(_is_by_ward(options))):
        QgsProject.instance().writeEntry(_SCOPE, key, json.dumps(options))


def cover_titles(result: Path) -> dict[str, str]:
    """The land-cover classes that a report of it can be filtered by."""
    try:
        classes = cover_words.classes_of(database.read_run(result))
    except database.FileError:  # the preview will say what is wrong with it
        classes = cover_words.CLASSES
    return {name: cover_words.class_name(name) for name in classes}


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
