"""Readers of change datasets. docs/training.md describes the layouts."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from changecap.arrays import Image
from changecap.errors import DatasetError, VectorError
from changecap.imagery.grid import TILE
from changecap.inference.vocabulary import tokenize
from changecap.training.data.images import read_mask, read_rgb
from changecap.vectors.tables.reading import read_table

LEVIR_INDEX, NAIP_INDEX, BUILDINGS_INDEX = "LevirCCcaptions.json", "labels.csv", "index.csv"
NO_CHANGE = "there is no difference"
PIXEL_M = 0.5
LEAST_GROUND_PIXELS = 400  # 100 m²: a tile with less changed ground counts as neither
_WORST_GRADE = 5
_XBD_SCENE_M = 512  # every xBD scene covers this, whatever its pixels
_MARKED_IN = {"pools": "pool", "roads": "paved"}  # by folder, where no `cover` column says


class Kind(Enum):
    """What a pair's `mask` marks."""

    CHANGE = "changed buildings"
    TILE_LABEL = "nothing: only the tile is labelled"
    GROUND = "change of any kind"
    DAMAGE = "every building, by its damage grade"
    BUILDINGS = "every building; on one date, or on two between which none changed"
    FEATURE = "every part of one land-cover class, which is the pair's topic"
    COVER = "nothing: a single date that has only a cover map"
    UNLABELLED = "nothing, but few buildings changed"


@dataclass(frozen=True, eq=False)
class Pair:
    """Two dates of one place, of any size. A single date stands for both."""

    before: Path
    after: Path
    changed: bool | None
    sentences: tuple[str, ...]
    mask: Path | None = None
    sharp: bool = True  # false where the pair was upsampled from half its resolution
    kind: Kind = Kind.CHANGE
    pixel_m: float = PIXEL_M
    corner: tuple[int, int] | None = None  # top and left, where the pair is one tile of its files
    topics: tuple[str, ...] = ()  # what its sentence speaks of, such as road or water
    unmarked: bool = False  # buildings may have changed that its topics do not name

    def _cut(self, layer: Image) -> Image:
        if self.corner is None:
            return layer
        top, left = self.corner
        return layer[top : top + TILE, left : left + TILE].copy()

    @property
    def _side(self) -> int | None:
        return TILE if self.kind in (Kind.CHANGE, Kind.TILE_LABEL) else None

    def images(self) -> tuple[Image, Image]:
        before = self._cut(read_rgb(self.before, self._side))
        if self.after == self.before:
            return before, before
        return before, self._cut(read_rgb(self.after, self._side))

    def marks(self) -> Image | None:
        """The mask as it is stored."""
        return None if self.mask is None else self._cut(read_mask(self.mask, self._side))

    def building_mask(self) -> Image | None:
        """1 on changed buildings, or None where nobody knows which pixels changed."""
        if self.kind is Kind.CHANGE and (marks := self.marks()) is not None:
            return (marks > 127).astype(np.uint8)
        return np.zeros((TILE, TILE), np.uint8) if self.changed is False else None


def read_index(path: Path) -> list[dict[str, Any]]:
    """The `images` list of a caption file."""
    try:
        return list(json.loads(path.read_text("utf-8-sig"))["images"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DatasetError(
            f"{path} cannot be read as a caption list ({error}). "
            'Name a dataset folder whose JSON file has an "images" list.'
        ) from error


def _plain(sentence: str) -> str:
    return " ".join(tokenize(sentence))


def sentences_of(entry: dict[str, Any]) -> tuple[str, ...]:
    return tuple(_plain(sentence["raw"]) for sentence in entry["sentences"])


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
    return [_plain(line) for line in lines if line.strip()]


def read_rows(
    path: Path, columns: Sequence[str], choices: Mapping[str, Sequence[str]]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each with its line. A value outside its `choices` is refused, never dropped."""
    try:
        table = read_table(path)
    except VectorError as error:
        raise DatasetError(str(error)) from error
    header = [name.lower() for name in table.columns]
    if missing := [name for name in columns if name not in header]:
        raise DatasetError(f"{path} has no column {missing[0]}. Give it {', '.join(columns)}.")
    for number, *line in zip(table.row_numbers, *table.columns.values(), strict=True):
        row = dict(zip(header, line, strict=True))
        for name, allowed in choices.items():
            if row[name].lower() not in allowed:
                raise DatasetError(
                    f'Line {number} of {path} has the {name} "{row[name]}". '
                    f"Use one of: {', '.join(allowed)}."
                )
            row[name] = row[name].lower()
        yield number, row


_SPLITS = {"split": ("train", "val", "test")}


def read_naip(folder: Path, split: str) -> list[Pair]:
    """Pairs listed in `labels.csv`, less the `unsure` ones."""
    columns = ("site", "split", "before", "after", "label", "sentence")
    choices = _SPLITS | {"label": ("same", "changed", "unsure")}
    return [
        Pair(
            folder / row["site"] / f"{row['before']}.tif",
            folder / row["site"] / f"{row['after']}.tif",
            row["label"] == "changed",
            (_plain(row["sentence"]),) if row["sentence"] else (),
            kind=Kind.TILE_LABEL,
        )
        for _, row in read_rows(folder / NAIP_INDEX, columns, choices)
        if row["split"] == split and row["label"] != "unsure"
    ]


def _picture(stem: Path) -> Path:
    named = (Path(f"{stem}{suffix}") for suffix in (".webp", ".jpg", ".tif"))
    return next((path for path in named if path.exists()), Path(f"{stem}.webp"))


def _indexed_pair(folder: Path, row: Mapping[str, str]) -> Pair:
    marked = row.get("cover") or _MARKED_IN.get(folder.resolve().name, "building")
    return Pair(
        _picture(folder / (row.get("before") or row["file"])),
        _picture(folder / row["file"]),
        False,
        (),
        folder / f"{row['file']}.png",
        kind=Kind.BUILDINGS if marked == "building" else Kind.FEATURE,
        pixel_m=float(row["pixel_m"] or PIXEL_M),
        topics=() if marked == "building" else (marked,),
    )


def read_buildings(folder: Path, split: str) -> list[Pair]:
    """Single dates, or, with a `before` column, pairs whose buildings all stand."""
    return [
        _indexed_pair(folder, row)
        for _, row in read_rows(folder / BUILDINGS_INDEX, ("file", "split", "pixel_m"), _SPLITS)
        if row["split"] == split
    ]


def read_scene_pairs(folder: Path, split: str) -> list[Pair]:
    """`SPLIT/A`, `B` and `label`, whose values are either 0 and 255 or damage grades."""
    befores = sorted(path for path in (folder / split / "A").glob("*.*") if path.name[0] != ".")
    masks = [(folder / split / "label" / path.name).with_suffix(".png") for path in befores]
    kind = Kind.UNLABELLED
    if any(mask.exists() for mask in masks):
        peaks = (int(read_mask(mask).max()) for mask in masks)
        kind = Kind.DAMAGE if next(filter(None, peaks), 255) <= _WORST_GRADE else Kind.GROUND
    pairs = []
    for before, mask in zip(befores, masks, strict=True):
        pair = Pair(before, folder / split / "B" / before.name, None, (), kind=kind)
        if kind is not Kind.UNLABELLED:
            pair = replace(pair, mask=mask)
        if kind is Kind.DAMAGE:
            pair = replace(pair, pixel_m=_XBD_SCENE_M / len(read_mask(mask)))
        pairs.append(pair)
    return pairs


def read_sentences(path: Path, pairs: Sequence[Pair]) -> list[Pair]:
    """The tiles of `pairs` that a `sentences.csv` describes."""
    columns = ("image", "split", "row", "col", "kinds", "sentence")
    by_name = {(pair.before.parents[1].name, pair.before.stem): pair for pair in pairs}
    return [
        replace(
            pair,
            changed=True,
            sentences=(_plain(row["sentence"]),),
            corner=(TILE * int(row["row"]), TILE * int(row["col"])),
            topics=tuple(row["kinds"].split()),
            unmarked=bool(row.get("unmarked")),
        )
        for _, row in read_rows(path, columns, _SPLITS)
        if row["sentence"] and (pair := by_name.get((row["split"], row["image"])))
    ]


def is_change_dataset(folder: Path) -> bool:
    indexes = (LEVIR_INDEX, NAIP_INDEX, BUILDINGS_INDEX)
    return any((folder / name).exists() for name in indexes) or any(folder.glob("*/A"))


def read_pairs(folder: Path, split: str) -> list[Pair]:
    """Of any layout. A folder may hold both captioned pairs and buildings."""
    readers = {NAIP_INDEX: read_naip, LEVIR_INDEX: read_levir, BUILDINGS_INDEX: read_buildings}
    found = [read for name, read in readers.items() if (folder / name).exists()]
    return [pair for read in found or [read_scene_pairs] for pair in read(folder, split)]
