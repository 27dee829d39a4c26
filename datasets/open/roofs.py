"""A roof teacher from the boxes' outlines and the open building sets, and its map of each tile."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from changecap.arrays import FloatMap, Image
from changecap.imagery.grid import TILE
from changecap.nets.dino import DinoTokens
from changecap.nets.roof_teacher import RoofTeacher
from changecap.training.augment.images import other_camera, turn_image
from changecap.training.change.features import turn_maps
from changecap.training.change.losses import map_loss, pixel_weights
from changecap.training.change.samples import NO, PROBABLY_NO
from changecap.training.data.images import read_mask
from datasets.cover.tiles import Tile
from datasets.open.boxes import POOL
from datasets.open.tiles import TOKENS, is_ucm, ucm_classes

_UCM_SIDE = 144  # so that a token has as many pixels as elsewhere
_CROP, _CROP_TOKENS = TILE // 2, TOKENS // 2
_STEPS = 800
_BATCH = {"naip": 6, "ucm": 6, "buildings": 1, "empty": 3}
# The land uses that show no building, or only a rare one at the edge.
EMPTY = {"agricultural": NO, "beach": NO, "chaparral": NO, "forest": NO, "runway": NO} | (
    dict.fromkeys(("freeway", "golfcourse", "harbor", "parkinglot", "river"), PROBABLY_NO)
)


class Example(NamedTuple):
    pixels: Image
    tokens: Tensor  # channels first
    marks: Image


def _seen(tile: Tile, data: Path, cache: Path) -> tuple[Image, Tensor]:
    side = _UCM_SIDE if is_ucm(tile) else TILE
    pixels = cv2.resize(tile.pixels(data), (side, side), interpolation=cv2.INTER_AREA)
    return pixels, torch.from_numpy(np.load(tile.cached(cache))).permute(2, 0, 1)


def _examples(
    tiles: Sequence[Tile], outlines: Mapping[str, Image], data: Path, cache: Path
) -> dict[str, list[Example]]:
    found: dict[str, list[Example]] = {name: [] for name in _BATCH}
    uses, dino, rng = ucm_classes(data), DinoTokens(TOKENS).eval(), np.random.default_rng(0)
    for tile in tiles:
        dataset = tile.file.split("/")[0]
        if tile.file in outlines:
            pixels, tokens = _seen(tile, data, cache)
            roofs = np.where(outlines[tile.file] == POOL, NO, outlines[tile.file]).astype(np.uint8)
            marks = cv2.resize(roofs, pixels.shape[:2], interpolation=cv2.INTER_NEAREST_EXACT)
            # These tiles are few, so DINOv2 sees each once more, turned and in another light.
            again, dino.side = other_camera(turn_image(pixels, 5), rng), tokens.shape[-1]
            found[dataset] += [
                Example(pixels, tokens, marks),
                Example(again, dino(torch.from_numpy(again)[None])[0], turn_image(marks, 5)),
            ]
        elif dataset == "buildings":
            marks = tile.cut(read_mask((data / tile.file).with_suffix(".png")), cv2.INTER_NEAREST)
            found[dataset].append(Example(*_seen(tile, data, cache), marks))
        elif (use := uses.get(tile.file)) in EMPTY:
            marks = np.full((_UCM_SIDE, _UCM_SIDE), EMPTY[use], np.uint8)
            found["empty"].append(Example(*_seen(tile, data, cache), marks))
    return found


def _crop(example: Example, rng: Generator) -> tuple[Tensor, Tensor, Tensor]:
    count, turn = example.tokens.shape[-1], int(rng.integers(8))
    row, column = rng.integers(count - _CROP_TOKENS + 1, size=2)
    step = (len(example.pixels) - _CROP) / (count - _CROP_TOKENS)
    top, left = round(row * step), round(column * step)
    pixels, marks = (
        turn_image(layer[top : top + _CROP, left : left + _CROP].copy(), turn)
        for layer in (example.pixels, example.marks)
    )
    tokens = example.tokens[:, row : row + _CROP_TOKENS, column : column + _CROP_TOKENS]
    labels = np.stack([marks == 1, pixel_weights(np.dstack([marks] * 4))[..., -1]])
    pixels = other_camera(pixels, rng, 0.7)
    return torch.from_numpy(pixels), turn_maps(tokens.float(), turn), torch.from_numpy(labels)


def train_roofs(
    tiles: Sequence[Tile], outlines: Mapping[str, Image], data: Path, cache: Path
) -> RoofTeacher:
    torch.manual_seed(0)
    examples, rng = _examples(tiles, outlines, data, cache), np.random.default_rng(0)
    teacher = RoofTeacher().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(teacher.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, _STEPS, pct_start=0.1)
    for _ in range(_STEPS):
        crops = [
            _crop(examples[name][index], rng)
            for name, count in _BATCH.items()
            for index in rng.integers(len(examples[name]), size=count)
        ]
        pixels, tokens, labels = map(torch.stack, zip(*crops, strict=True))
        targets, weights = labels.chunk(2, 1)
        optimizer.zero_grad()
        map_loss(teacher(pixels, tokens), targets, weights, 0.6).backward()
        optimizer.step()
        schedule.step()
    return teacher.eval()


@torch.no_grad()
def roof_logits(teacher: RoofTeacher, tile: Tile, data: Path, cache: Path) -> FloatMap:
    """For each of the tile's pixels: the mean of the tile and its half turn."""
    pixels, tokens = _seen(tile, data, cache)
    views = torch.from_numpy(np.stack([pixels, turn_image(pixels, 3)]))
    upright, turned = teacher(views, torch.stack([tokens, turn_maps(tokens, 3)]))[:, 0]
    return np.asarray(cv2.resize((upright + turn_maps(turned, 3)).numpy() / 2, (TILE, TILE)))
