"""The open tiles that get maps. No other picture may be read while the labels are made."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from changecap.training.data.images import read_rgb
from datasets.cover.tiles import Tile, cache_tokens, grid_of

HERE = Path(__file__).parent
OPEN_PLACES = ("accra", "kampala", "nairobi", "nepal", "philippines", "zanzibar")
# A tile of UCM covers half as many metres as the others, so a token is about 5 m in both.
TOKENS, _UCM_TOKENS = 28, 16
_RARE_IN_USE = ("airplane", "beach", "harbor", "overpass", "runway", "storagetanks")


def rows_of(index: Path, *splits: str) -> list[dict[str, str]]:
    with index.open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row["split"] in splits]


def open_buildings(data: Path, *splits: str) -> list[dict[str, str]]:
    rows = rows_of(data / "buildings/index.csv", *splits)
    return [row for row in rows if row["file"].split("/")[0] in OPEN_PLACES]


def ucm_classes(data: Path) -> dict[str, str]:
    """The land use of each training image, as UC Merced gives it. The captions are not open."""
    images = json.loads((data / "ucm/dataset.json").read_text("utf-8"))["images"]
    return {
        f"ucm/images/{image['filename']}": image["label"]
        for image in images
        if image["split"] == "train"
    }


def _pictures(data: Path) -> Iterator[tuple[str, int]]:
    """Each picture, and how many of its tiles are wanted."""
    for row in rows_of(data / "naip/labels.csv", "train"):
        yield from ((f"naip/{row['site']}/{row[date]}.tif", 1) for date in ("before", "after"))
    quiet = (row for row in rows_of(data / "naip/labels.csv", "val") if row["label"] == "same")
    yield from ((f"naip/{row['site']}/{row['after']}.tif", 1) for row in quiet)  # to calibrate on
    for number, (file, use) in enumerate(ucm_classes(data).items()):
        if use not in _RARE_IN_USE or number % 3 == 0:
            yield file, 1
    yield from ((f"buildings/{row['file']}.webp", 2) for row in open_buildings(data, "train"))
    yield from ((f"landcover/{path.name}", 1) for path in sorted(data.glob("landcover/*.webp")))


def open_tiles(data: Path) -> list[Tile]:
    rng, tiles = np.random.default_rng(0), []
    for file, count in _pictures(data):
        cells = list(np.ndindex(grid_of(read_rgb(data / file).shape)))
        tiles += [Tile(file, *cells[index]) for index in rng.permutation(len(cells))[:count]]
    return sorted(tiles)


def is_ucm(tile: Tile) -> bool:
    return tile.file.startswith("ucm/")


def cache_open_tokens(tiles: Sequence[Tile], data: Path, cache: Path) -> None:
    cache_tokens((tile for tile in tiles if not is_ucm(tile)), data, cache, TOKENS)
    cache_tokens(filter(is_ucm, tiles), data, cache, _UCM_TOKENS)
