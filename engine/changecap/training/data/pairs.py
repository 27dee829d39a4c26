"""Readers of change datasets: the LEVIR-CC layout, and labelled NAIP pairs."""

from __future__ import annotations

import csv
import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio

from changecap.errors import DatasetError
from changecap.imagery.bands import Pixels
from changecap.imagery.grid import TILE
from changecap.inference.vocabulary import tokenize

LEVIR_INDEX, NAIP_INDEX = "LevirCCcaptions.json", "labels.csv"
NO_CHANGE = "there is no difference"


@dataclass(frozen=True)
class Pair:
    before: Path
    after: Path
    changed: bool
    sentences: tuple[str, ...]
    mask: Path | Pixels | None = None
    sharp: bool = True  # false where the pair was upsampled from half its resolution

    def images(self) -> tuple[Pixels, Pixels]:
        return read_rgb(self.before, TILE), read_rgb(self.after, TILE)

    def building_mask(self) -> Pixels | None:
        """1 on changed buildings, or None where nobody knows which pixels changed."""
        if self.mask is None:
            return None if self.changed else np.zeros((TILE, TILE), np.uint8)
        if isinstance(self.mask, np.ndarray):
            return self.mask
        return (read_rgb(self.mask, TILE).max(-1) > 127).astype(np.uint8)


def read_rgb(path: Path, side: int) -> Pixels:
    pixels: Pixels | None
    try:
        if path.suffix.lower() in (".tif", ".tiff"):
            # OpenCV would multiply by NAIP's fourth band, which is tagged as alpha.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                with rasterio.open(path) as source:
                    bands = [1, 2, 3] if source.count >= 3 else [1, 1, 1]
                    pixels = np.ascontiguousarray(source.read(bands).transpose(1, 2, 0))
        else:
            # imread cannot open non-ASCII paths on Windows.
            decoded = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
            pixels = None if decoded is None else cv2.cvtColor(decoded, cv2.COLOR_BGR2RGB)
    except (OSError, cv2.error):
        pixels = None
    if pixels is None or pixels.dtype != np.uint8:
        raise DatasetError(f"{path} is missing or not an 8-bit image. Restore it or unlist it.")
    if pixels.shape[:2] != (side, side):
        pixels = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
    return pixels


def read_index(path: Path) -> list[dict[str, Any]]:
    """The `images` list of a caption file."""
    try:
        return list(json.loads(path.read_text("utf-8-sig"))["images"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DatasetError(
            f"{path} cannot be read as a caption list ({error}). "
            'Name a dataset folder whose JSON file has an "images" list.'
        ) from error


def sentences_of(entry: dict[str, Any]) -> tuple[str, ...]:
    return tuple(" ".join(tokenize(sentence["raw"])) for sentence in entry["sentences"])


def read_levir(folder: Path, split: str) -> list[Pair]:
    index = folder / LEVIR_INDEX
    pairs = []
    try:
        for entry in read_index(index):
            if entry["split"] != split:
                continue
            images, name = folder / "images" / entry["filepath"], entry["filename"]
            mask = (images / "label" / name).with_suffix(".png")
            pairs.append(
                Pair(
                    images / "A" / name,
                    images / "B" / name,
                    bool(entry["changeflag"]),
                    sentences_of(entry),
                    mask if mask.exists() else None,
                    entry.get("resolution", "full") == "full",
                )
            )
    except KeyError as error:
        raise DatasetError(
            f"An entry of {index} has no {error}. Add it, as in the LEVIR-CC layout."
        ) from error
    return pairs


def read_extra_sentences(folder: Path) -> list[str]:
    """Captions that come without images."""
    path = folder / "extra-sentences.txt"
    lines = path.read_text("utf-8-sig").splitlines() if path.exists() else []
    return [" ".join(tokenize(line)) for line in lines if line.strip()]


def read_naip(folder: Path, split: str) -> list[Pair]:
    """Pairs listed in `labels.csv`, less the `unsure` ones."""
    index = folder / NAIP_INDEX
    try:
        with index.open(encoding="utf-8-sig", newline="") as file:
            return [
                Pair(
                    folder / row["site"] / f"{row['before']}.tif",
                    folder / row["site"] / f"{row['after']}.tif",
                    row["label"] == "changed",
                    (" ".join(tokenize(row["sentence"])),) if row["sentence"] else (),
                )
                for row in csv.DictReader(file)
                if row["split"] == split and row["label"] in ("same", "changed")
            ]
    except (OSError, KeyError, UnicodeError) as error:
        raise DatasetError(
            f"{index} cannot be read ({error}). Give a UTF-8, comma-separated file with the "
            "columns site, split, before, after, label and sentence."
        ) from error


def is_change_dataset(folder: Path) -> bool:
    return (folder / LEVIR_INDEX).exists() or (folder / NAIP_INDEX).exists()


def read_pairs(folder: Path, split: str) -> list[Pair]:
    """Of either layout."""
    return (read_naip if (folder / NAIP_INDEX).exists() else read_levir)(folder, split)
