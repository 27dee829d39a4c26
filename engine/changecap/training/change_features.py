"""The frozen backbone's view of every changed pair, cached for the caption stages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.random import Generator

from changecap.nets.lbtcap import LBTCap
from changecap.training.augment import other_camera
from changecap.training.caption_stages import Seen
from changecap.training.change_samples import as_sample, oriented, rewritten
from changecap.training.loop import Report, mixed_precision
from changecap.training.losses import stacked
from changecap.training.pairs import Pair
from changecap.training.rewards import Reward
from changecap.training.rewriting import TURNS


class ChangeFeatures:
    """Holds each pair in `views` of its eight turns. Swapped dates need no second pass."""

    def __init__(
        self, net: LBTCap, pairs: Sequence[Pair], lone: Sequence[str], views: int, report: Report
    ) -> None:
        self.net, self.lone = net, lone
        pairs = [pair for pair in pairs if pair.changed and pair.sentences]
        self._reward = Reward(pair.sentences for pair in pairs)
        self.seen: list[Seen] = []
        for index, pair in enumerate(pairs):
            views_of_pair = self._views(pair, views, np.random.default_rng(index))
            self.seen += views_of_pair * (2 if pair.sharp else 1)
            if index % 50 == 0:
                report(
                    {"event": "progress", "stage": "features", "done": index, "total": len(pairs)}
                )

    @torch.no_grad()
    def _views(self, pair: Pair, views: int, rng: Generator) -> list[Seen]:
        sample = as_sample(pair)
        samples = [oriented(sample, int(turn)) for turn in rng.permutation(TURNS)[:views]]
        device = next(self.net.parameters()).device
        with mixed_precision(device):
            features, _ = self.net.eval().detect(
                stacked([other_camera(s.before, rng, 0.5) for s in samples], device),
                stacked([other_camera(s.after, rng, 0.5) for s in samples], device),
            )
        features = [part.to("cpu", torch.bfloat16) for part in features]
        side = self.net.decoder.sides[0]
        seen = []
        for row, view in enumerate(samples):
            cells = None
            if view.mask is not None and view.mask.any():
                share = cv2.resize(view.mask * 255, (side, side), interpolation=cv2.INTER_AREA)
                cells = torch.from_numpy(share / max(1, share.max())).flatten().float().sqrt()
            if view.sentences:
                own = [part[row : row + 1] for part in features]
                seen.append(Seen(own, view.sentences, self._reward, cells))
        return seen

    def draw(self, rng: Generator) -> Seen:
        seen = self.seen[rng.integers(len(self.seen))]
        choice = rng.random()
        if choice < 0.2 and (sentences := rewritten(seen.sentences, 0, swap=True)):
            return replace(seen, features=self.net.swapped(seen.features), sentences=sentences)
        if choice > 0.9 and self.lone:
            # Captions without an image still teach the language.
            sentences = tuple(self.lone[index] for index in rng.integers(len(self.lone), size=5))
            return Seen([torch.zeros_like(part) for part in seen.features], sentences)
        return seen
