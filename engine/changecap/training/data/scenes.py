"""Reader of single-image caption datasets in the RSICD, UCM and Sydney layout."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import cv2

from changecap.arrays import Image
from changecap.errors import DatasetError
from changecap.training.data.images import read_rgb
from changecap.training.data.pairs import read_index, read_pairs, sentences_of

_IMAGE_FOLDERS = ("images", "imgs", "RSICD_images", ".")


@dataclass(frozen=True)
class Scene:
    path: Path
    sentences: tuple[str, ...] = ()
    label: str = ""
    tile: Image | None = field(default=None, compare=False)  # where it is a part of its picture
    cover: Image | None = field(default=None, compare=False)  # where its sentence is written

    def pixels(self, side: int) -> Image:
        if self.tile is None:
            return read_rgb(self.path, side)
        return cv2.resize(self.tile, (side, side), interpolation=cv2.INTER_AREA)


def read_scenes(folder: Path, split: str) -> list[Scene]:
    index = next(iter(sorted(folder.glob("dataset*.json"))), folder / "dataset.json")
    entries = read_index(index)
    images = next(folder / name for name in _IMAGE_FOLDERS if (folder / name).is_dir())
    try:
        return [
            Scene(images / entry["filename"], sentences_of(entry), entry.get("label", ""))
            for entry in entries
            if entry["split"] == split
        ]
    except KeyError as error:
        raise DatasetError(
            f"An entry of {index} has no {error}. Each needs filename, split and sentences."
        ) from error


def read_unlabelled(folder: Path) -> list[Scene]:
    """The sharp training images of a change dataset, for a teacher to caption."""
    pairs = [pair for pair in read_pairs(folder, "train") if pair.sharp]
    # The two dates of a quiet pair teach the same thing.
    return [Scene(pair.after) for pair in pairs] + [Scene(p.before) for p in pairs if p.changed]
