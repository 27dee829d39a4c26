"""The frozen detector's view of every captioned tile, cached for the caption stages."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from changecap.events import Listener, progress
from changecap.inference.cover import NO_CLASS
from changecap.inference.cover_claims import Facts
from changecap.inference.detection import OutlineDetector
from changecap.inference.manifest import Manifest
from changecap.inference.regions import Buildings, Regions, sigmoid
from changecap.inference.vocabulary import UNNAMED_CHANGE
from changecap.nets.graphs import TorchGraphs
from changecap.nets.lbtcap import LBTCap
from changecap.training.augment.images import other_camera, turn_image
from changecap.training.change.samples import (
    BUILT_AFTER,
    BUILT_BEFORE,
    CHANGE,
    GROUND,
    YES,
    Sample,
    as_sample,
    oriented,
    rewritten,
)
from changecap.training.core.loop import mixed_precision
from changecap.training.data.pairs import Kind, Pair
from changecap.training.language.rewriting import TURNS
from changecap.training.language.sentence_pool import Rarity
from changecap.training.language.stages import Example
from changecap.training.language.tokens import stacked
from changecap.training.own.sentences import write_sentences

Key = tuple[int, int]  # a cached tile's row, and a turn
_MOST_REPEATS = 4
_KEPT_OUTLINE = 0.75  # the mean probability at which calibration usually puts `balanced`


def turn_maps(maps: Tensor, turn: int) -> Tensor:
    """`augment.images.turn_image` for the last two axes."""
    maps = maps.flip([axis for bit, axis in ((1, -1), (2, -2)) if turn & bit])
    return maps.transpose(-1, -2) if turn & 4 else maps


def turned_back(maps: Tensor, turn: int) -> Tensor:
    return turn_maps(turn_maps(maps, turn & 4), turn & 3)


@dataclass(frozen=True)
class CachedTile:
    """Every map lies as the stored images do, and has one row for each view."""

    pair: Pair | None  # None for a synthetic tile
    sentences: tuple[str, ...]
    features: Sequence[Tensor]
    buildings: Sequence[Buildings]  # the head's own
    cells: Tensor | None  # the true change, on the decoder's grid
    standing: frozenset[str] = frozenset()  # the land-cover classes that either date has


def written_tile(draw: Callable[[Generator], Sample], rng: Generator) -> Sample:
    """A synthetic tile, with sentences written from its masks where a building changed."""
    sample = oriented(draw(rng), 0, rng.random() < 0.5)
    changed = sample.labels[..., CHANGE] == YES
    appeared, removed = (
        changed & (sample.labels[..., date] == YES) for date in (BUILT_AFTER, BUILT_BEFORE)
    )
    if not sample.changed:
        return replace(sample, sentences=())
    said = write_sentences(appeared, removed, rng) if changed.any() else (UNNAMED_CHANGE,)
    return replace(sample, sentences=said)


def _repeats(pairs: Sequence[Pair | None]) -> list[int]:
    """Sharp pairs are what users have, and a rare topic would else never be the likeliest."""
    topics = Counter(pair.topics[0] for pair in pairs if pair and pair.topics)
    commonest = max(topics.values(), default=1)

    def repeats(pair: Pair | None) -> int:
        if pair and pair.topics and pair.topics[0] != "other":
            return min(_MOST_REPEATS, round(math.sqrt(commonest / topics[pair.topics[0]])))
        return 2 if pair and pair.kind is Kind.CHANGE and pair.sharp else 1

    return list(map(repeats, pairs))


class ChangeFeatures:
    """The backbone sees each tile `views` times, turned and relit.

    Turning its maps then gives all eight turns, and swapped dates need no second pass.
    """

    def __init__(
        self,
        net: LBTCap,
        tiles: Sequence[Pair | Callable[[Generator], Sample]],
        extra_sentences: Sequence[str],
        views: int,
        report: Listener,
        manifest: Manifest,
    ) -> None:
        """A tile is a captioned pair, or a source of synthetic ones.

        A network with land cover gets the transitions of its own shapes as a last feature.
        """
        self.net, self.extra_sentences = net, extra_sentences
        self.classes = manifest.cover_classes
        self._detector = OutlineDetector(TorchGraphs(net), manifest)
        self.cached: list[CachedTile] = []
        for index, tile in enumerate(tiles):
            rng, pair = np.random.default_rng(index), tile if isinstance(tile, Pair) else None
            sample = as_sample(tile) if isinstance(tile, Pair) else written_tile(tile, rng)
            if self.classes:
                self.cached += self._cache_with_cover(pair, sample, views, rng)
            elif sample.sentences:
                self.cached.append(self._cache(pair, sample, views, rng))
            if index % 50 == 0:
                report(progress("features", index, len(tiles)))
        self.rarity = Rarity(
            [tile.sentences for tile in self.cached if tile.pair and tile.pair.kind is Kind.CHANGE]
            or [tile.sentences for tile in self.cached]
        )
        repeats = _repeats([tile.pair for tile in self.cached])
        self._rows = [row for row, count in enumerate(repeats) for _ in range(count)]

    @torch.no_grad()
    def _cache(self, pair: Pair | None, sample: Sample, views: int, rng: Generator) -> CachedTile:
        turns = rng.permutation(TURNS)[:views].tolist()
        samples = [oriented(sample, turn) for turn in turns]
        device = next(self.net.parameters()).device
        with mixed_precision(device):
            features, maps = self.net.eval().detect(
                stacked([other_camera(s.before, rng, 0.3) for s in samples], device),
                stacked([other_camera(s.after, rng, 0.3) for s in samples], device),
            )

        def upright(views: Tensor) -> Tensor:
            return torch.stack(list(map(turned_back, views, turns))).cpu()

        buildings = []
        if maps:
            layers = (
                upright(layer[:, 0]).float().numpy() for layer in (maps.change, maps.direction)
            )
            for change, direction in zip(*layers, strict=True):
                regions = Regions.of(change)
                kept = regions.means(sigmoid(change)) >= _KEPT_OUTLINE
                buildings.append(Buildings.of(regions, direction, kept))
        cells, side = None, self.net.decoder.sides[0]
        if (truth := sample.labels[..., GROUND] == YES).any():
            share = cv2.resize(truth.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
            cells = torch.from_numpy(share / share.max()).sqrt()
        stored = [upright(part).bfloat16() for part in features]
        return CachedTile(pair, sample.sentences, stored, buildings, cells)

    def _cache_with_cover(
        self, pair: Pair | None, sample: Sample, views: int, rng: Generator
    ) -> list[CachedTile]:
        """Nothing, where the model sees no shape to speak of."""
        seen, standing = [], frozenset[str]()
        for turn in rng.permutation(TURNS)[:views].tolist():
            view = oriented(sample, turn)
            dates = ([other_camera(date, rng, 0.2)] for date in (view.before, view.after))
            (maps,), out = self._detector.outline(self._detector.screen(*dates), np.arange(1))
            changes = self._detector.detection(maps, 0.5).changes
            if changes and maps.cover is not None and (changes.after != NO_CLASS).any():
                parts = [part[0] for name, part in out.items() if name.startswith("features")]
                facts = Facts.of(changes, maps.cover)
                tensors = map(torch.as_tensor, [*parts, facts.transitions])
                seen.append([turned_back(part, turn).cpu().half() for part in tensors])
                standing = frozenset(facts.standing)
        features = [torch.stack(views) for views in zip(*seen, strict=True)]
        return [CachedTile(pair, sample.sentences, features, (), None, standing)] if seen else []

    def transitions(self, row: int, turn: int) -> Tensor:
        views = self.cached[row].features[-1]
        return turn_maps(views[turn % len(views)], turn)[None].float()

    def facts(self, row: int, turn: int) -> Facts:
        return Facts(
            self.classes, self.transitions(row, turn)[0].numpy(), self.cached[row].standing
        )

    def sentences(self, row: int, turn: int) -> tuple[str, ...]:
        return rewritten(self.cached[row].sentences, turn, swap=False)

    def pick(self, rng: Generator) -> Key:
        return self._rows[rng.integers(len(self._rows))], int(rng.integers(TURNS))

    def example(self, row: int, turn: int) -> Example:
        tile = self.cached[row]
        view = turn % len(tile.features[0])
        return Example(
            [turn_maps(part[view : view + 1], turn).float() for part in tile.features],
            self.sentences(row, turn),
            self.rarity,
            None if tile.cells is None else turn_maps(tile.cells, turn).flatten(),
        )

    def buildings(self, row: int, turn: int, swap: bool = False) -> Buildings:
        views = self.cached[row].buildings
        found = views[turn % len(views)]
        counts = (found.removed, found.appeared) if swap else (found.appeared, found.removed)
        return Buildings(turn_image(found.mask.view(np.uint8), turn).view(bool), *counts)

    def swapped(self, example: Example) -> Example:
        sentences = rewritten(example.sentences, 0, swap=True)
        return replace(example, features=self.net.swapped(example.features), sentences=sentences)

    def draw(self, rng: Generator) -> Example:
        # A turn may leave a tile no sentence, but the first turn never does.
        while not (example := self.example(*(key := self.pick(rng)))).sentences:
            pass
        choice, pair = rng.random(), self.cached[key[0]].pair
        reversible = not (pair and pair.topics)  # cleared land is not farmland "appearing"
        if choice < 0.2 and reversible and (swapped := self.swapped(example)).sentences:
            return swapped
        if choice > 0.9 and self.extra_sentences:
            # Captions without an image still teach the language.
            chosen = rng.integers(len(self.extra_sentences), size=5)
            blank = [torch.zeros_like(part) for part in example.features]
            return Example(blank, tuple(self.extra_sentences[index] for index in chosen))
        return example
