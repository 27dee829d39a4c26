"""Writes roofs.zip and maps.zip, from open tiles alone.

python -m datasets.open.make_maps DATA CACHE
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from changecap.arrays import FloatMap, Image
from changecap.imagery.grid import TILE
from changecap.resultfile.cover_words import CLASSES
from changecap.training.change.cover_labels import BUILDING, opened
from changecap.training.change.samples import NO, UNKNOWN, YES, grown
from changecap.training.data.cover_maps import NO_COVER, write_cover_maps
from datasets.cover import make_maps as cover
from datasets.cover.hints import Hint, Hints
from datasets.cover.tiles import Tile
from datasets.open.boxes import POOL, outlines
from datasets.open.roofs import EMPTY, roof_logits, train_roofs
from datasets.open.tiles import HERE, cache_open_tokens, open_tiles, rows_of, ucm_classes

_ROOF_CLASSES = ("ground", "building")
_DRY_LAND = ("paved", "bare", "vegetation", "trees")
_USES = {"chaparral": ("bare", "vegetation"), "golfcourse": ("vegetation", "trees", "bare")}


class OpenHints(Hints):
    def __init__(self, data: Path, outlines: Mapping[str, Image]) -> None:
        super().__init__(data, HERE / "strokes.csv")
        self._outlines, self._uses = outlines, ucm_classes(data)
        self._held_out = {row["site"] for row in rows_of(data / "naip/labels.csv", "val")}

    def of(self, tile: Tile) -> list[Hint]:
        if Path(tile.file).parent.name in self._held_out:
            return []
        hints = super().of(tile)
        if (marks := self._outlines.get(tile.file)) is not None:
            hints += [
                Hint(~grown(marks != YES, 1), ("building",), 40),
                Hint(~grown(marks != POOL, 1), ("pool",), 40),
                Hint(grown(marks == POOL, 8) & ~grown(marks != NO, 2), _DRY_LAND, 20),
                Hint(grown(marks == YES, 8) & ~grown(marks != NO, 2), _DRY_LAND, 40),
            ]
        if names := _USES.get(self._uses.get(tile.file, "")):
            hints.append(Hint(np.ones((TILE, TILE), bool), names, 5))
        return [hint for hint in hints if hint.mask.any()]


def _moved_onto(logits: FloatMap, other: FloatMap) -> FloatMap:
    """Two flights lie a few pixels apart."""
    inner = np.tanh(other)[8:-8, 8:-8]
    _, _, _, (left, top) = cv2.minMaxLoc(cv2.matchTemplate(np.tanh(logits), inner, cv2.TM_CCORR))
    shift = np.array([[1, 0, 8 - left], [0, 1, 8 - top]], np.float32)
    return np.asarray(cv2.warpAffine(logits, shift, (TILE, TILE), borderMode=cv2.BORDER_REPLICATE))


def _roof_maps(
    logits: Mapping[str, FloatMap], outlines: Mapping[str, Image], data: Path
) -> Iterator[tuple[str, Image]]:
    """Where nothing changed, the other flight is a second opinion."""
    others: dict[str, str] = {}
    uses = ucm_classes(data)
    for row in rows_of(data / "naip/labels.csv", "train"):
        if row["label"] == "same":
            before, after = (f"naip/{row['site']}/{row[date]}.tif" for date in ("before", "after"))
            others |= {before: after, after: before}
    for file, own in logits.items():
        if file in others:
            own = cv2.addWeighted(own, 0.6, _moved_onto(logits[others[file]], own), 0.4, 0)
        if file in outlines:
            yield file, np.where(outlines[file] == POOL, NO, outlines[file]).astype(np.uint8)
        else:
            yield file, (opened(own > 0, 2) & (EMPTY.get(uses.get(file, "")) != NO)).view(np.uint8)


def _with_roofs(classes: Image, roofs: Image | None) -> Image:
    """The roof teacher knows better where a building ends."""
    if roofs is None:
        return classes
    roofs = cv2.resize(roofs, classes.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    ground = np.where((classes == BUILDING) | (roofs == UNKNOWN), NO_COVER, classes)
    return np.where(roofs == YES, BUILDING, ground).astype(np.uint8)


def make_roofs(tiles: Sequence[Tile], data: Path, cache: Path) -> dict[str, Image]:
    drawn = outlines(data, cache)
    tiles = sorted({*tiles, *(Tile(file, 0, 0) for file in drawn)})
    cache_open_tokens(tiles, data, cache)
    teacher = train_roofs(tiles, drawn, data, cache)
    unmapped = (tile for tile in tiles if tile.file.startswith(("naip/", "ucm/")))
    logits = {tile.file: roof_logits(teacher, tile, data, cache) for tile in unmapped}
    roofs = dict(_roof_maps(logits, drawn, data))
    write_cover_maps(HERE / "roofs.zip", _ROOF_CLASSES, roofs.items())
    return roofs


def make_cover(tiles: Sequence[Tile], roofs: Mapping[str, Image], data: Path, cache: Path) -> None:
    hints = OpenHints(data, outlines(data, cache))
    teacher = cover.train(point for tile in tiles for point in cover.examples(tile, hints, cache))
    maps = cover.maps(teacher, tiles, data, cache)
    write_cover_maps(
        HERE / "maps.zip",
        CLASSES,
        ((file, _with_roofs(own, roofs.get(file))) for file, own in maps),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the datasets")
    parser.add_argument("cache", type=Path, help="for DINOv2's tokens, about 2.5 GB")
    given = parser.parse_args()
    given.cache.mkdir(parents=True, exist_ok=True)
    tiles = open_tiles(given.data)
    make_cover(tiles, make_roofs(tiles, given.data, given.cache), given.data, given.cache)


if __name__ == "__main__":
    main()
