"""Names for the files inside a zip, which GDAL reads without unpacking them."""

from __future__ import annotations

import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from changecap.errors import RasterError

_ARCHIVE = re.compile(r"(?:/vsizip/\{?)*(.+?\.zip)\}?(?:[/\\]+(.*))?", re.IGNORECASE)
_AFTER_ZIP = re.compile(r"(?<=\.zip)\}?/", re.IGNORECASE)


def split_zip(path: str) -> tuple[str, str] | None:
    """The archive and the name within it, of `a.zip`, `a.zip/b.tif` or `/vsizip/a.zip/b.tif`."""
    found = _ARCHIVE.fullmatch(path)
    if found and os.path.isfile(found[1]):
        return found[1], _AFTER_ZIP.sub("/", (found[2] or "").replace("\\", "/")).rstrip("/")
    return None


def file_on_disk(path: str) -> str:
    return (split_zip(path) or (path,))[0]


def is_zip(name: str) -> bool:
    """The resource fork that macOS stores for a zip has its suffix, but is none."""
    return name.lower().endswith(".zip") and not os.path.basename(name).startswith(".")


def _walk(archive: zipfile.ZipFile, prefix: str) -> Iterator[tuple[str, str]]:
    for entry in archive.infolist():
        name = entry.filename.replace("\\", "/")
        if is_zip(name):
            with archive.open(entry) as file, zipfile.ZipFile(file) as inner:
                for within, path in _walk(inner, f"/vsizip/{{{prefix}/{name}}}"):
                    yield f"{name}/{within}", path
        else:
            yield name, f"{prefix}/{name}"


def members(archive: str, inside: str = "") -> dict[str, str]:
    """GDAL's path for each file at or under `inside`, by its name. Inner zips count as folders."""
    try:
        with zipfile.ZipFile(archive) as opened:
            paths = dict(_walk(opened, f"/vsizip/{archive}"))
    except (zipfile.BadZipFile, OSError, RuntimeError, zlib.error) as error:
        raise RasterError(
            f"{archive} is not a zip that can be read, or holds one that is not ({error}). Copy "
            "or download it again, or unpack it."
        ) from error
    return {
        name: path
        for name, path in paths.items()
        if not inside or name == inside or name.startswith(f"{inside}/")
    }


def _read_member(archive: str | IO[bytes], name: str) -> bytes:
    outer, *rest = _AFTER_ZIP.split(name, 1)
    with zipfile.ZipFile(archive) as opened, opened.open(outer) as file:
        return _read_member(file, *rest) if rest else file.read()


def read_sidecar(path: str, suffix: str) -> str | None:
    """The text of the file that has `path`'s name with another suffix, in either letter case."""
    for name in (os.path.splitext(path)[0] + end for end in (suffix, suffix.upper())):
        try:
            if zipped := split_zip(name):
                content = _read_member(*zipped)
            else:
                with open(name, "rb") as file:
                    content = file.read()
        except (OSError, KeyError):
            continue
        return content.decode("utf-8-sig", "replace").strip()
    return None
