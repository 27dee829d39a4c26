"""Land-cover maps of a dataset's pictures, kept in one zip.

It holds `classes.txt`, and for each picture a PNG or lossless WebP of any size, named by the
picture's path. A pixel is the line of its class, from 0, or 255 where none is known.
"""

from __future__ import annotations

import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from changecap.arrays import Image
from changecap.errors import DatasetError

# In a dataset's folder, with paths from that folder: those from reviews, and any others.
OWN_MAPS, UNREVIEWED_MAPS = "cover.zip", "maps.zip"
NO_COVER = 255
_CLASSES = "classes.txt"
_LOSSLESS = [cv2.IMWRITE_WEBP_QUALITY, 101]


def write_cover_maps(path: Path, classes: Sequence[str], maps: Iterable[tuple[str, Image]]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_CLASSES), "\n".join(classes) + "\n")
        for name, indices in maps:
            _, packed = cv2.imencode(".webp", indices, _LOSSLESS)
            archive.writestr(zipfile.ZipInfo(f"{name}.webp"), packed.tobytes())


def enlarged(indices: Image, shape: Sequence[int]) -> Image:
    return cv2.resize(indices, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST_EXACT)


@dataclass
class CoverMaps:
    """Those of several zips, under one list of classes."""

    classes: list[str] = field(default_factory=list)
    reviewed: set[Path] = field(default_factory=set)  # pictures whose classes a person vouched for
    guessed: dict[Path, Image] = field(default_factory=dict)  # by a parent model, where none says
    _packed: dict[Path, tuple[bytes, Image]] = field(default_factory=dict)

    def add(self, path: Path, root: Path, reviewed: bool = False) -> None:
        """Only the maps of pictures that exist under `root`."""
        try:
            with zipfile.ZipFile(path) as archive:
                own = archive.read(_CLASSES).decode("utf-8-sig").strip().splitlines()
                names = (name for name in archive.namelist() if name.endswith((".png", ".webp")))
                found = {
                    (root / name).with_suffix("").resolve(): archive.read(name) for name in names
                }
        except (OSError, KeyError, UnicodeError, zipfile.BadZipFile) as error:
            raise DatasetError(
                f"{path} cannot be read as cover maps ({error}). Name a zip with {_CLASSES} and a "
                "PNG for each picture."
            ) from error
        self.classes[:] = dict.fromkeys(["building", *self.classes, *own])
        table = np.full(256, NO_COVER, np.uint8)
        table[: len(own)] = [self.classes.index(name) for name in own]
        found = {picture: packed for picture, packed in found.items() if picture.exists()}
        if not found:
            raise DatasetError(
                f"None of the pictures that {path} maps is in {root}. Keep the datasets side by "
                "side in one folder, under the names that the zip has for them."
            )
        self._packed |= {picture: (packed, table) for picture, packed in found.items()}
        if reviewed:
            self.reviewed |= set(found)

    def keep_to(self, classes: Sequence[str]) -> None:
        """For a network whose classes are fixed. They come first, and any others become unknown."""
        for _, table in self._packed.values():
            table[table >= len(classes)] = NO_COVER
        self.classes = list(classes)
        if not classes:
            self._packed = {}

    @property
    def pictures(self) -> Mapping[Path, object]:
        return self._packed

    def __contains__(self, picture: Path) -> bool:
        return picture.resolve() in self._packed

    def of(self, picture: Path, shape: Sequence[int]) -> Image:
        if picture not in self:
            return np.full(shape[:2], NO_COVER, np.uint8)
        packed, table = self._packed[picture.resolve()]
        indices = table[cv2.imdecode(np.frombuffer(packed, np.uint8), cv2.IMREAD_GRAYSCALE)]
        return enlarged(indices, shape)
