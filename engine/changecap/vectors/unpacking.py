"""Finds the datasets in a user's file: through zips and compression, and never writing there."""

from __future__ import annotations

import bz2
import gzip
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from changecap.vectors.tables.reading import is_table

_COMPRESSED: dict[str, Callable[[str], Any]] = {".gz": gzip.open, ".bz2": bz2.open}
# GDAL writes a .gfs beside these, and with a schema it reads only their first geometry.
_XML = (".gml", ".xml")
_NOT_FOR_GDAL = (*_COMPRESSED, *_XML, ".zip", ".parquet", ".geoparquet")
_HAS_SIDECARS = re.compile(r"(.+\.)(?:shp|tab|mif)", re.IGNORECASE)
_MEMBER = re.compile(r".*?\.gdb(?=/)|.*[^/]$", re.IGNORECASE)
_NO_DATA = re.compile(r"__MACOSX.*|(.*/)?\.[^/]*|.*\.(pdf|xsd|gfs|html?)", re.IGNORECASE)


def _new_place(name: str, scratch: str) -> str:
    return os.path.join(tempfile.mkdtemp(dir=scratch), name)


def _members(archive: zipfile.ZipFile) -> list[str]:
    """Without the files that belong to another, as a .dbf does to its Shapefile."""
    found = dict.fromkeys(match[0] for match in map(_MEMBER.match, archive.namelist()) if match)
    leading = {match[0]: match[1] for match in map(_HAS_SIDECARS.fullmatch, found) if match}
    stems = tuple(leading.values())
    return [
        name
        for name in found
        if not _NO_DATA.fullmatch(name)
        and (name in leading or is_table(name) or not name.startswith(stems))
    ]


def _in_zip(file: str, scratch: str) -> list[str]:
    """GDAL looks only at the top of a zip, and exports often have a folder in theirs."""
    found = []
    with zipfile.ZipFile(file) as archive:
        for name in _members(archive):
            if is_table(name) or name.lower().endswith(_NOT_FOR_GDAL):
                found += datasets_in(archive.extract(name, scratch), scratch)
            else:
                found.append(f"/vsizip/{os.path.abspath(file)}/{name}")
    return found


def _is_geojson(file: str) -> bool:
    with open(file, "rb") as opened:
        return bool(re.match(rb'\s*\{\s*"', opened.read(100)))


def datasets_in(file: str, scratch: str) -> list[str]:
    """Paths that can be read for as long as the folder `scratch` lasts."""
    path = Path(file)
    suffix = path.suffix.lower()
    if suffix == ".zip":
        return _in_zip(file, scratch)
    if suffix in _COMPRESSED:
        plain = _new_place(path.stem, scratch)
        with _COMPRESSED[suffix](file) as source, open(plain, "wb") as target:
            shutil.copyfileobj(source, target)
        return datasets_in(plain, scratch)
    if suffix in _XML:
        return [shutil.copyfile(file, _new_place(path.name, scratch))]
    if suffix == ".csv" and _is_geojson(file):  # as Microsoft names its building outlines
        return [shutil.copyfile(file, _new_place(f"{path.stem}.geojsonl", scratch))]
    return [file]
