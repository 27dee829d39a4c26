"""Augmented views of single images, each with the sentences that are true of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import Image
from changecap.inference.edges import with_edges
from changecap.nets.scene_captioner import SceneConfig
from changecap.training.augment.images import other_camera, turn_image
from changecap.training.data.cover_maps import NO_COVER, enlarged
from changecap.training.data.scenes import Scene
from changecap.training.language.rewriting import TURNS
from changecap.training.scene.ground_sentences import SIDE, ground_sentence

_STORED_SIDE = 224
_AT_AN_EDGE = 0.15  # the share of mapped views that overhang their imagery
Box = tuple[float, float, float, float]  # left, top, width, height, as shares of the image


@dataclass(frozen=True)
class View:
    index: int
    pixels: Image
    box: Box
    turn: int
    sentences: tuple[str, ...]
    cover: Image | None = None


def _cut(layer: Image, box: Box) -> Image:
    x, y, across, down = (round(share * len(layer)) for share in box)
    return layer[y : y + down, x : x + across]


def _overhang(image: Image, cover: Image, rng: Generator) -> None:
    """Blanks a side or two, as on a tile at the edge of a run, which else passes for water."""
    for turn in rng.permutation(4)[: rng.integers(1, 3)]:
        share = rng.uniform(0.05, 0.45)
        for layer, blank in ((image, 0), (cover, NO_COVER)):
            np.rot90(layer, turn)[: round(share * len(layer))] = blank


class SceneSampler:
    """Draws augmented images. A dataset's share grows with the root of its size."""

    def __init__(self, datasets: Sequence[Sequence[Scene]], config: SceneConfig) -> None:
        self.config = config
        self.scenes = [scene for dataset in datasets for scene in dataset]
        self.labels = sorted({scene.label for scene in self.scenes} - {""})
        self._images: dict[int, Image] = {}
        weights = [
            len(dataset) ** -0.5 * (1.0 if scene.sentences else 0.4)
            for dataset in datasets
            for scene in dataset
        ]
        self._cumulative = np.cumsum(weights) / sum(weights)

    def index(self, rng: Generator) -> int:
        return min(int(np.searchsorted(self._cumulative, rng.random())), len(self.scenes) - 1)

    def image(self, index: int) -> Image:
        if index not in self._images:
            self._images[index] = self.scenes[index].pixels(_STORED_SIDE)
        return self._images[index]

    def plain(self, index: int) -> View:
        """The image as the engine sees it."""
        scene = self.scenes[index]
        pixels = with_edges(self.image(index), self.config.side, self.config.edges)
        return View(index, pixels, (0, 0, 1, 1), 0, scene.sentences, scene.cover)

    def view(self, index: int, rng: Generator) -> View:
        scene = self.scenes[index]
        # A written sentence follows the crop, so that can be as close as an enlarged 1 m image.
        closest = 0.65 if scene.cover is None else 0.5
        width, height = np.minimum(1, rng.uniform(closest, 1.08) * rng.uniform(0.9, 1.1, 2))
        box = (rng.uniform(0, 1 - width), rng.uniform(0, 1 - height), width, height)
        side, turn = self.config.side, int(rng.integers(TURNS))
        crop = _cut(self.image(index), box)
        if side < _STORED_SIDE:
            # Halving by area is what the engine's shrinking looks like, and is OpenCV's quick case.
            crop = cv2.resize(crop, (2 * side, 2 * side))
        image = turn_image(cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA), turn)
        by_people = scene.sentences and scene.cover is None
        image = other_camera(image, rng, 0.3 if by_people else 0.7)
        sentences, cover = scene.sentences, None
        if scene.cover is not None:
            cover = turn_image(enlarged(_cut(scene.cover, box), (SIDE, SIDE)), turn)
            if rng.random() < _AT_AN_EDGE:
                _overhang(image, cover, rng)
            sentences = (ground_sentence(cover),)
        return View(index, with_edges(image, side, self.config.edges), box, turn, sentences, cover)

    def views(self, count: int, rng: Generator) -> list[View]:
        return [self.view(self.index(rng), rng) for _ in range(count)]
