"""Names for the files inside a zip, which GDAL reads without unpacking them."""

from __future__ import annotations

import os
import re
import zipfile

from changecap.errors import RasterError

_ARCHIVE = re.compile(r"(?:/vsizip/)?\{?(.+?\.zip)\}?(?:[/\\]+(.*))?", re.IGNORECASE)


def split_zip(path: str) -> tuple[str, str] | None:
    """The archive and the name within it, of `a.zip`, `a.zip/b.tif` or `/vsizip/a.zip/b.tif`."""
    found = _ARCHIVE.fullmatch(path)
    if found and os.path.isfile(found[1]):
        return found[1], (found[2] or "").replace("\\", "/").rstrip("/")
    return None


def file_on_disk(path: str) -> str:
    return (split_zip(path) or (path,))[0]


def members(archive: str, inside: str = "") -> dict[str, str]:
    """GDAL's path for each file at or under `inside`, by its name in the archive."""
    try:
        with zipfile.ZipFile(archive) as opened:
            names = [name.replace("\\", "/") for name in opened.namelist()]
    except (zipfile.BadZipFile, OSError) as error:
        raise RasterError(
            f"{archive} is not a zip that can be read ({error}). Copy or download it again."
        ) from error
    return {
        name: f"/vsizip/{archive}/{name}"
        for name in names
        if not inside or name == inside or name.startswith(f"{inside}/")
    }


def read_sidecar(path: str, suffix: str) -> str | None:
    """The text of the file that has `path`'s name with another suffix, in either letter case."""
    for name in (os.path.splitext(path)[0] + end for end in (suffix, suffix.upper())):
        try:
            if zipped := split_zip(name):
                content = zipfile.Path(*zipped).read_bytes()
            else:
                with open(name, "rb") as file:
                    content = file.read()
        except (OSError, KeyError):
            continue
        return content.decode("utf-8-sig", "replace").strip()
    return None
