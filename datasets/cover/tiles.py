"""The training tiles that get a cover map, and their DINOv2 tokens."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from changecap.arrays import Image
from changecap.imagery.grid import TILE
from changecap.nets.dino import DinoTokens
from changecap.training.data.images import read_rgb

TOKENS = 20  # along a tile, so about 6 m each


class Tile(NamedTuple):
    """A picture is stretched to the nearest whole number of tiles each way."""

    file: str  # from the folder that holds the datasets
    row: int
    column: int

    def cut(self, layer: Image, method: int = cv2.INTER_LINEAR) -> Image:
        rows, columns = grid_of(layer.shape)
        whole = cv2.resize(layer, (columns * TILE, rows * TILE), interpolation=method)
        return whole[self.row * TILE :, self.column * TILE :][:TILE, :TILE].copy()

    def pixels(self, data: Path) -> Image:
        return self.cut(read_rgb(data / self.file))

    def cached(self, cache: Path) -> Path:
        return cache / f"{self.file.replace('/', '+')}+{self.row}+{self.column}.npy"


def grid_of(shape: Sequence[int]) -> tuple[int, int]:
    return max(1, round(shape[0] / TILE)), max(1, round(shape[1] / TILE))


def _listed(index: Path) -> list[dict[str, str]]:
    with index.open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row["split"] == "train"]


def _captioned(index: Path) -> list[dict[str, str]]:
    images = json.loads(index.read_text("utf-8"))["images"]
    return [image for image in images if image["split"] == "train"]


def _places(data: Path) -> Iterator[tuple[list[str], int]]:
    """The dates of each place, and how many of its tiles are wanted."""
    for folder, tiles in (
        ("cropland/train", 4),
        ("disasters/train", 1),
        ("disasters/unlabelled", 1),
    ):
        for path in sorted((data / folder / "A").iterdir()):
            yield [f"{folder}/{date}/{path.name}" for date in "AB"], tiles
    for row in _listed(data / "naip/labels.csv"):
        if row["label"] != "unsure":
            yield [f"naip/{row['site']}/{row[date]}.tif" for date in ("before", "after")], 1
    for number, pair in enumerate(_captioned(data / "levir-cc/LevirCCcaptions.json")):
        if pair["resolution"] == "full" and (pair["changeflag"] or number % 2):
            yield [f"levir-cc/images/{pair['filepath']}/{d}/{pair['filename']}" for d in "AB"], 1
    for name, step, tiles in (("buildings", 1, 2), ("pools", 3, 1), ("roads", 1, 1)):
        for row in _listed(data / name / "index.csv")[::step]:
            yield [f"{name}/{row['file']}.webp"], tiles
    for path in sorted((data / "landcover").glob("*.webp")):
        yield [f"landcover/{path.name}"], 2
    for name, step in (("rsicd", 14), ("ucm", 6)):
        for image in _captioned(data / name / "dataset.json")[::step]:
            yield [f"{name}/images/{image['filename']}"], 1


def training_tiles(data: Path) -> list[Tile]:
    rng, tiles = np.random.default_rng(0), set()
    for dates, count in _places(data):
        cells = list(np.ndindex(grid_of(read_rgb(data / dates[0]).shape)))
        for index in rng.permutation(len(cells))[:count]:
            tiles |= {Tile(file, *cells[index]) for file in dates}
    return sorted(tiles)


def cache_tokens(tiles: Iterable[Tile], data: Path, cache: Path, side: int = TOKENS) -> None:
    dino = DinoTokens(side).eval()
    cache.mkdir(parents=True, exist_ok=True)
    for tile in tiles:
        if not tile.cached(cache).exists():
            tokens = dino(torch.from_numpy(tile.pixels(data))[None])[0].permute(1, 2, 0)
            np.save(tile.cached(cache), tokens.half().numpy())
