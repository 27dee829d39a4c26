"""Writes maps.zip: trains the cover teacher on the hints, and maps the training tiles with it.

python -m datasets.cover.make_maps DATA CACHE
"""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from changecap.arrays import FloatMap, Image, Mask
from changecap.imagery.grid import TILE
from changecap.nets.dino import DinoTokens
from changecap.resultfile.cover_words import CLASSES
from changecap.training.data.cover_maps import NO_COVER, write_cover_maps
from changecap.training.data.images import read_rgb
from datasets.cover.hints import HERE, Hints
from datasets.cover.tiles import Tile, cache_tokens, grid_of, training_tiles

SIDE = TILE // 2
_STORED = TILE // 4  # about 2 m, which keeps the zip small
_LOOKS, _HIDDEN, _STEPS = 15, 96, 2500
_SURE = 0.55


def looks(pixels: Image) -> FloatMap:
    """Colour and texture at half resolution. They say where a thing ends, and DINOv2 what it is."""
    small = cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    lab = (cv2.cvtColor(small, cv2.COLOR_RGB2LAB).astype(np.float32) - 128) / np.array([50, 8, 12])
    near, far = cv2.blur(lab, (3, 3)), cv2.blur(lab, (13, 13))
    rough = np.abs(lab - near)[..., 0]
    texture = [np.log(cv2.blur(rough, (side, side)) + 0.01) + 2.5 for side in (3, 7, 15)]
    return np.dstack(
        [lab, near - cv2.mean(lab)[:3], 2 * (near - far), 2 * (lab - far), *texture]
    ).astype(np.float32)


def is_fill(pixels: Image) -> Mask:
    """Black or white over more ground than a shadow or a roof covers."""
    plain = (pixels.max(-1) < 3) | (pixels.min(-1) > 252)
    return plain & (plain.mean() > 0.15)


class CoverTeacher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.meaning = nn.Sequential(nn.Dropout(0.3), nn.Linear(DinoTokens.channels, _HIDDEN))
        self.looks = nn.Linear(_LOOKS, _HIDDEN)
        self.classes = nn.Sequential(nn.ReLU(), nn.Linear(_HIDDEN, len(CLASSES)))

    def forward(self, meaning: Tensor, looks: Tensor) -> Tensor:
        return self.classes(0.5 * meaning + 2 * self.looks(looks))

    @torch.no_grad()
    def map(self, pixels: Image, tokens: Tensor) -> Image:
        meaning = self.meaning(tokens.float()).permute(2, 0, 1)[None]
        meaning = F.interpolate(meaning, (SIDE, SIDE), mode="bilinear")[0].permute(1, 2, 0)
        logits = self(meaning, torch.from_numpy(looks(pixels))).permute(2, 0, 1)
        likelihood, classes = F.avg_pool2d(logits.contiguous().softmax(0), SIDE // _STORED).max(0)
        known = (likelihood.numpy() >= _SURE) & ~is_fill(cv2.resize(pixels, (_STORED, _STORED)))
        return np.where(known, classes.numpy(), NO_COVER).astype(np.uint8)


def examples(tile: Tile, hints: Hints, cache: Path) -> list[tuple[Tensor, Tensor, Tensor]]:
    """Tokens, looks and allowed classes, at a few points of each of the tile's hints."""
    if not (known := hints.of(tile)):
        return []
    tokens = torch.from_numpy(np.load(tile.cached(cache))).float().permute(2, 0, 1)[None]
    own, rng, found = looks(tile.pixels(hints.data)), np.random.default_rng(0), []
    for hint in known:
        rows, columns = np.divmod(rng.choice(np.flatnonzero(hint.mask), hint.points), TILE)
        places = torch.tensor(np.column_stack([columns, rows]) * 2 / TILE - 1).float()
        sampled = F.grid_sample(tokens, places[None, None], "bilinear", "border", False)[0, :, 0].T
        allowed = torch.tensor([name in hint.allowed for name in CLASSES]).expand(hint.points, -1)
        found.append((sampled.half(), torch.from_numpy(own[rows // 2, columns // 2]), allowed))
    return found


def train(points: Iterable[tuple[Tensor, Tensor, Tensor]]) -> CoverTeacher:
    torch.manual_seed(0)
    tokens, colours, allowed = map(torch.cat, zip(*points, strict=True))
    teacher = CoverTeacher()
    optimizer = torch.optim.AdamW(teacher.parameters(), weight_decay=0.3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, _STEPS)
    for rows in torch.randint(len(tokens), (_STEPS, 256)):
        logits = teacher(teacher.meaning(tokens[rows].float()), colours[rows])
        # Some hints are wrong, and the floor keeps those from pulling hard.
        loss = -((logits.softmax(1) * allowed[rows]).sum(1) + 0.01).log().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return teacher.eval()


def maps(
    teacher: CoverTeacher, tiles: Sequence[Tile], data: Path, cache: Path
) -> Iterator[tuple[str, Image]]:
    for file, own in groupby(tiles, lambda tile: tile.file):
        picture = read_rgb(data / file)
        whole = np.full(_STORED * np.array(grid_of(picture.shape)), NO_COVER, np.uint8)
        for tile in own:
            mapped = teacher.map(tile.cut(picture), torch.from_numpy(np.load(tile.cached(cache))))
            whole[tile.row * _STORED :, tile.column * _STORED :][:_STORED, :_STORED] = mapped
        yield file, whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the datasets")
    parser.add_argument("cache", type=Path, help="for DINOv2's tokens, about 6 GB")
    given = parser.parse_args()
    tiles, hints = training_tiles(given.data), Hints(given.data)
    cache_tokens(tiles, given.data, given.cache)
    teacher = train(point for tile in tiles for point in examples(tile, hints, given.cache))
    write_cover_maps(HERE / "maps.zip", CLASSES, maps(teacher, tiles, given.data, given.cache))


if __name__ == "__main__":
    main()
