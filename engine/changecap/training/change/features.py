"""The frozen backbone's view of every changed pair, cached for the caption stages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from changecap.nets.lbtcap import LBTCap
from changecap.training.augment.images import other_camera
from changecap.training.change.sampler import as_sample, oriented, rewritten
from changecap.training.core.loop import Reporter, mixed_precision
from changecap.training.data.pairs import Pair, Pixels
from changecap.training.language.rewards import Reward
from changecap.training.language.rewriting import TURNS
from changecap.training.language.stages import Example
from changecap.training.language.tokens import stacked


def turn_maps(maps: Tensor, turn: int) -> Tensor:
    """`augment.turn_image` for the last two axes."""
    maps = maps.flip([axis for bit, axis in ((1, -1), (2, -2)) if turn & bit])
    return maps.transpose(-1, -2) if turn & 4 else maps


def turned_back(maps: Tensor, turn: int) -> Tensor:
    return turn_maps(turn_maps(maps, turn & 4), turn & 3)


@dataclass(frozen=True)
class CachedPair:
    """Every map lies as the stored images do, and has one row for each view."""

    pair: Pair
    features: Sequence[Tensor]
    change: Tensor  # the head's mask logits
    cells: Tensor | None  # the true buildings, on the decoder's grid


class ChangeFeatures:
    """The backbone sees each pair `views` times, turned and relit.

    Turning its maps then gives all eight turns, and swapped dates need no second pass.
    """

    def __init__(
        self,
        net: LBTCap,
        pairs: Sequence[Pair],
        extra_sentences: Sequence[str],
        views: int,
        report: Reporter,
    ) -> None:
        self.net, self.extra_sentences = net, extra_sentences
        pairs = [pair for pair in pairs if pair.changed and pair.sentences]
        self.reward = Reward(pair.sentences for pair in pairs)
        self._rows = [row for row, pair in enumerate(pairs) for _ in range(1 + pair.sharp)]
        self.cached: list[CachedPair] = []
        for index, pair in enumerate(pairs):
            self.cached.append(self._cache(pair, views, np.random.default_rng(index)))
            if index % 50 == 0:
                report(
                    {"event": "progress", "stage": "features", "done": index, "total": len(pairs)}
                )

    @torch.no_grad()
    def _cache(self, pair: Pair, views: int, rng: Generator) -> CachedPair:
        sample, turns = as_sample(pair), rng.permutation(TURNS)[:views].tolist()
        samples = [oriented(sample, turn) for turn in turns]
        device = next(self.net.parameters()).device
        with mixed_precision(device):
            features, verdict = self.net.eval().detect(
                stacked([other_camera(s.before, rng, 0.4) for s in samples], device),
                stacked([other_camera(s.after, rng, 0.4) for s in samples], device),
            )
        assert verdict is not None  # nosec B101
        *features, change = (
            torch.stack(list(map(turned_back, part, turns))).to("cpu", torch.bfloat16)
            for part in (*features, verdict.change[:, 0])
        )
        cells, side = None, self.net.decoder.sides[0]
        if sample.mask is not None and sample.mask.any():
            share = cv2.resize(sample.mask * 255, (side, side), interpolation=cv2.INTER_AREA)
            cells = torch.from_numpy(share / max(1, share.max())).float().sqrt()
        return CachedPair(pair, features, change, cells)

    def pick(self, rng: Generator) -> tuple[int, int]:
        """A pair's row and a turn."""
        return self._rows[rng.integers(len(self._rows))], int(rng.integers(TURNS))

    def seen(self, row: int, turn: int) -> Example:
        cached = self.cached[row]
        view = turn % len(cached.change)
        return Example(
            [turn_maps(part[view : view + 1], turn) for part in cached.features],
            rewritten(cached.pair.sentences, turn, swap=False),
            self.reward,
            None if cached.cells is None else turn_maps(cached.cells, turn).flatten(),
        )

    def mask_logits(self, row: int, turn: int) -> Pixels:
        change = self.cached[row].change
        return turn_maps(change[turn % len(change)], turn).float().contiguous().numpy()

    def swapped(self, seen: Example) -> Example:
        sentences = rewritten(seen.sentences, 0, swap=True)
        return replace(seen, features=self.net.swapped(seen.features), sentences=sentences)

    def draw(self, rng: Generator) -> Example:
        # A turn may leave a pair no sentence, but the first turn never does.
        while not (seen := self.seen(*self.pick(rng))).sentences:
            pass
        choice = rng.random()
        if choice < 0.2 and (swapped := self.swapped(seen)).sentences:
            return swapped
        if choice > 0.9 and self.extra_sentences:
            # Captions without an image still teach the language.
            sentences = tuple(
                self.extra_sentences[index]
                for index in rng.integers(len(self.extra_sentences), size=5)
            )
            return Example([torch.zeros_like(part) for part in seen.features], sentences)
        return seen
