"""What is known of a tile's cover: the strokes, and whatever its dataset marks.

Few sources name one class, so a hint is a mask and the classes that it allows.
"""

from __future__ import annotations

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from changecap.arrays import Image, Mask
from changecap.imagery.grid import TILE
from changecap.resultfile.cover_words import CLASSES
from changecap.training.change.samples import grown
from changecap.training.data.images import read_mask
from datasets.cover.tiles import Tile

HERE = Path(__file__).parent
_NO_BUILDING = tuple(name for name in CLASSES if name != "building")
_GREEN, _FIELD = ("vegetation", "trees"), ("vegetation", "bare")
_NOT_GREEN = ("building", "paved", "bare", "water", "pool")
_DUBAI = {2: ("bare",), 3: ("paved",), 4: _GREEN, 5: ("water",)}
_RSICD = {
    "forest": ("trees",),
    "meadow": ("vegetation",),
    "bareland": ("bare",),
    "desert": ("bare",),
    "farmland": _FIELD,
}
_UCM = {0: _FIELD, 7: ("trees",), 15: ("paved",)}  # by hundreds: fields, forest, car parks
_BECAME = {
    "cleared": ("bare",),
    "earthworks": ("bare",),
    "water": ("water",),
    "road": ("paved", "bare"),
    "building": ("building", "paved", "bare"),
}


class Hint(NamedTuple):
    mask: Mask
    allowed: Sequence[str]
    points: int  # how many to learn from


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _inside(mask: Mask, reach: int = 2) -> Mask:
    return ~grown(~mask, reach)


def _line(ends: Sequence[int], width: int) -> Mask:
    blank = np.zeros((TILE, TILE), np.uint8)
    return cv2.line(blank, tuple(ends[:2]), tuple(ends[2:]), (1,), width) > 0


class Hints:
    def __init__(self, data: Path, strokes: Path = HERE / "strokes.csv") -> None:
        self.data = data
        self.strokes = defaultdict(list)
        for row in _rows(strokes):
            self.strokes[Tile(row["file"], int(row["row"]), int(row["column"]))].append(row)
        self._trees = defaultdict(list)
        for row in _rows(data / "naip/trees.csv"):
            self._trees[f"naip/{row['site']}/{row['year']}.tif"].append((row["x"], row["y"]))

    @cached_property
    def _kinds(self) -> dict[Tile, str]:
        return {
            Tile(f"cropland/train/B/{row['image']}.webp", int(row["row"]), int(row["col"])): row[
                "kinds"
            ]
            for row in _rows(HERE.parent / "cropland/sentences.csv")
            if row["split"] == "train"
        }

    def _marks(self, tile: Tile, file: Path) -> Image:
        return tile.cut(read_mask(self.data / file), cv2.INTER_NEAREST)

    def _drawn(self, tile: Tile) -> Iterator[Hint]:
        for row in self.strokes.get(tile, ()):
            ends = [int(row[name]) for name in ("x0", "y0", "x1", "y1")]
            length = np.hypot(ends[2] - ends[0], ends[3] - ends[1])
            points = 1 if row["seen"] == "group" else 5 + round(length / 7)
            yield Hint(_line(ends, 4), (row["cover"],), points)

    def _of_buildings(self, marks: Image) -> Iterator[Hint]:
        roofs = (marks > 0) & (marks < 255)
        yield Hint(_inside(roofs, 1), ("building",), 10)
        yield Hint(grown(roofs, 8) & ~grown(marks > 0, 1), _NO_BUILDING, 10)
        yield Hint(~grown(marks > 0, 2), _NO_BUILDING, 8)

    def _of_naip(self, tile: Tile) -> Iterator[Hint]:
        crowns = np.zeros((TILE, TILE), bool)
        for x, y in self._trees[tile.file]:
            crowns[min(int(y), TILE - 1), min(int(x), TILE - 1)] = True
        if (self.data / (name := Path(tile.file.replace(".tif", "-ndvi.webp")))).exists():
            ndvi = self._marks(tile, name) / 200 - 0.5
            # Its level differs between flights, so the tile's own trees set the scale.
            green = np.median(ndvi[crowns]) if crowns.sum() > 5 else 0.4
            yield Hint(grown(crowns, 1) & (ndvi > green), ("trees",), 5)
            yield Hint(ndvi > max(green, 0.25), _GREEN, 3)
            if crowns.sum() > 5:  # the trees are marked, so what is green elsewhere is lawn
                yield Hint(_inside(ndvi > 0.7 * green) & ~grown(crowns, 18), ("vegetation",), 5)
            yield Hint(ndvi < min(green - 0.3, 0.0), _NOT_GREEN, 6)

    def _of_dataset(self, tile: Tile) -> Iterator[Hint]:
        path, everywhere = Path(tile.file), _inside(np.ones((TILE, TILE), bool))
        dataset, beside = path.parts[0], path.with_suffix(".png")
        label = path.parents[1] / "label" / beside.name
        if dataset == "naip":
            yield from self._of_naip(tile)
        elif dataset == "buildings" or tile.file.startswith("disasters/train/A"):
            yield from self._of_buildings(
                self._marks(tile, beside if dataset == "buildings" else label)
            )
        elif dataset == "levir-cc" and path.parent.name == "B" and (self.data / label).exists():
            roofs = self._marks(tile, label) > 127
            yield Hint(_inside(roofs, 1), ("building",), 8)
            yield Hint(grown(roofs, 5) & ~grown(roofs, 1), (*_FIELD, "paved"), 10)
        elif dataset == "pools":
            water = self._marks(tile, beside) == 1
            yield Hint(_inside(water, 1), ("pool",), 12)
            yield Hint(
                grown(water, 10) & ~grown(water, 2), (*_GREEN, "building", "paved", "bare"), 12
            )
        elif dataset == "roads":
            yield Hint(_inside(self._marks(tile, beside) == 1), ("paved",), 30)
        elif dataset == "landcover":
            marks = self._marks(tile, beside)
            yield from (Hint(_inside(marks == n), names, 3) for n, names in _DUBAI.items())
        elif dataset == "rsicd" and (names := _RSICD.get(path.stem.split("_")[0])):
            yield Hint(everywhere, names, 10)
        elif dataset == "ucm" and (names := _UCM.get((int(path.stem) - 1) // 100)):
            yield Hint(everywhere, names, 15)
        elif dataset == "cropland" and (names := _BECAME.get(self._kinds.get(tile, ""))):
            yield Hint(_inside(self._marks(tile, label) > 0, 3), names, 8)

    def of(self, tile: Tile) -> list[Hint]:
        hints = (*self._drawn(tile), *self._of_dataset(tile))
        return [hint for hint in hints if hint.mask.any()]
