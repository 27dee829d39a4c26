"""Lists the rasters in a folder or a zip, and what their names and headers say of them."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from rasterio.io import DatasetReader

from changecap.errors import RasterError
from changecap.imagery.delivery.archives import is_zip, members, split_zip
from changecap.imagery.rasters import Placement, acquisition_date, open_raster, placement_of

RASTER_SUFFIXES = tuple(
    ".tif .tiff .jp2 .j2k .png .jpg .jpeg .img .webp .ecw .sid .ntf .bil .bip .bsq".split()
)
_OTHER_ARCHIVES = (".7z", ".rar", ".tar", ".tar.gz", ".tgz", ".tif.gz")
COLOURS = ("red", "green", "blue")
_ROLES = {
    "a preview": r"preview|thumb(nail)?|browse|quicklook|ql|overview|pvi|pre|lowres|icon|logo",
    "a mask": r"\w*mask|msk|cloud|cld|udm|qa|quality|scl|alpha|seamline|footprint|index|label",
    "no photograph": r"dsm|dtm|dem|chm|elevation|height|hillshade|ndvi|ndwi",
}
_YEAR = re.compile(r"(?<!\d)(19[3-9]\d|20[0-4]\d)(?:[01]\d[0-3]\d)?(?!\d)")


@dataclass(frozen=True)
class Raster:
    path: str  # for GDAL
    names: tuple[str, ...]  # within the folder or zip; three where each band has a file
    placement: Placement
    count: int
    dtype: str
    date: str | None
    files: tuple[str, ...]  # with the sidecars, and a VRT's sources
    colour: str = ""  # of a single band, where its header names one
    warning: str = ""  # from whoever wrote it, such as the holes in a copy of a web layer

    @property
    def name(self) -> str:
        return " + ".join(self.names)

    @property
    def years(self) -> set[str]:
        return {self.date[:4]} if self.date else set(_YEAR.findall(self.names[0]))


def words_of(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", os.path.splitext(name)[0])
    return re.findall("[a-z]+", spaced.lower())


def roles_of(name: str) -> dict[str, str]:
    """The words of a name which say that it is not the image, each with what it is instead."""
    return {
        word: role
        for word in words_of(name)
        for role, pattern in _ROLES.items()
        if re.fullmatch(f"({pattern})s?", word)
    }


def is_collection(path: str) -> bool:
    return os.path.isdir(path) or split_zip(path) is not None


def _paths(path: str) -> dict[str, str]:
    if not os.path.isdir(path):
        archive, inside = split_zip(path) or (path, "")
        return members(archive, inside)
    paths: dict[str, str] = {}
    for folder, folders, files in os.walk(path):
        folders[:] = [name for name in folders if not name.endswith(".changecap-writing")]
        for file in (Path(folder, name) for name in files):
            name = file.relative_to(path).as_posix()
            if is_zip(name):
                paths |= {f"{name}/{inner}": at for inner, at in members(str(file)).items()}
            else:
                paths[name] = str(file)
    return paths


def _is_listed(name: str) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in PurePosixPath(name).parts)
    ours = name.endswith(".heatmap.tif")
    return name.lower().endswith((*RASTER_SUFFIXES, ".gpkg")) and not hidden and not ours


def describe(
    dataset: DatasetReader, path: str, name: str, fallback_crs: str | None, crs: str | None
) -> Raster:
    placement = placement_of(dataset, path, fallback_crs, crs)
    said = words_of(f"{dataset.descriptions[0] or ''} {dataset.colorinterp[0].name}")
    colours = [word for word in said if word in COLOURS and "edge" not in said]
    return Raster(
        path,
        (name,),
        placement,
        dataset.count,
        dataset.dtypes[0],
        acquisition_date(dataset),
        (*dataset.files, os.path.splitext(path)[0] + ".prj"),
        colours[0] if colours and dataset.count == 1 else "",
        dataset.tags().get("CHANGECAP_WARNING", ""),
    )


def _tables(path: str, name: str) -> dict[str, str]:
    """A GeoPackage's rasters. It may hold several, or only vectors, as a result does."""
    try:
        with open_raster(path) as dataset:
            tables = [] if dataset.count else dataset.subdatasets
    except RasterError as error:
        if re.search("malformed|not a database", str(error)):
            raise
        return {}
    names = [table.rpartition(":")[2] for table in tables]
    return {f"{name}:{table}": f'GPKG:"{path}":{table}' for table in names} or {name: path}


def list_rasters(
    path: str, fallback_crs: str | None, crs: str | None, only: Collection[str] | None = None
) -> tuple[list[Raster], dict[str, str]]:
    """The rasters by name, and the files that are passed over, each with the reason."""
    everything = _paths(path)
    paths: dict[str, str] = {}
    for name in sorted(name for name in everything if _is_listed(name) or name in (only or ())):
        is_geopackage = name.lower().endswith(".gpkg")
        paths |= _tables(everything[name], name) if is_geopackage else {name: everything[name]}
    if not paths and len(everything) == 1:  # a zip of one file, of whatever format
        paths = everything
    rasters = []
    packed = (name for name in everything if name.lower().endswith(_OTHER_ARCHIVES))
    left_out = dict.fromkeys(packed, "an archive that must be unpacked first")
    for name, file in paths.items():
        if only is not None and name not in only:
            continue
        try:
            with open_raster(file) as dataset:
                rasters.append(describe(dataset, file, name, fallback_crs, crs))
        except RasterError:
            roles = roles_of(name).items()
            own = [role for word, role in roles if any(word not in words_of(n) for n in paths)]
            if not own:
                raise
            left_out[name] = own[0]
    return rasters, left_out
