"""Draws augmented training examples for the change model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from changecap.imagery.bands import Pixels
from changecap.imagery.grid import TILE
from changecap.training.augment import pasting
from changecap.training.augment import roads as redevelopment
from changecap.training.augment.images import adjust, other_camera, reroofed, turn_image, warp
from changecap.training.data.pairs import Pair
from changecap.training.language.rewriting import (
    TURNS,
    reversed_in_time,
    says_built,
    says_removed,
    turned,
)


@dataclass(frozen=True)
class Sample:
    before: Pixels
    after: Pixels
    changed: bool | None  # None where augmentation may have hidden the change
    mask: Pixels | None
    direction: int = 0  # 1 where the mask's buildings appeared, -1 where they went, 0 unknown
    sentences: tuple[str, ...] = ()
    made: Pixels | None = None  # in a made pair, its change that is no pasted building

    def mapped(self, move: Callable[[Pixels], Pixels]) -> Sample:
        """With the same geometry applied to its images and masks."""
        mask, made = (None if layer is None else move(layer) for layer in (self.mask, self.made))
        return replace(self, before=move(self.before), after=move(self.after), mask=mask, made=made)

    def known_change(self) -> Pixels:
        masks = [mask for mask in (self.mask, self.made) if mask is not None]
        return np.maximum.reduce([np.zeros(self.before.shape[:2], np.uint8), *masks])


def rewritten(sentences: Sequence[str], turn: int, swap: bool) -> tuple[str, ...]:
    timed = filter(None, map(reversed_in_time, sentences)) if swap else sentences
    return tuple(filter(None, (turned(sentence, turn) for sentence in timed)))


def as_sample(pair: Pair) -> Sample:
    built, removed = (any(map(says, pair.sentences)) for says in (says_built, says_removed))
    direction = built - removed if removed or pair.mask is None else 1
    return Sample(*pair.images(), pair.changed, pair.building_mask(), direction, pair.sentences)


def oriented(sample: Sample, turn: int, swap: bool = False) -> Sample:
    if swap:
        sample = replace(
            sample, before=sample.after, after=sample.before, direction=-sample.direction
        )
    sample = sample.mapped(lambda layer: turn_image(layer, turn))
    return replace(sample, sentences=rewritten(sample.sentences, turn, swap))


def paper_sample(pair: Pair, rng: Generator) -> Sample:
    """Section 4.3: flips, quarter turns, and one colour jitter for both dates."""
    sample = oriented(as_sample(pair), int(rng.integers(TURNS)))
    jitter = rng.uniform(0.8, 1.2, 3)
    before, after = adjust(sample.before, *jitter), adjust(sample.after, *jitter)
    return replace(sample, before=before, after=after)


class RobustSampler:
    """Mixes real pairs with made ones that take away the dataset's short cuts."""

    def __init__(
        self,
        pairs: Sequence[Pair],
        other_ground: Sequence[Pair] = (),
        other_buildings: Sequence[pasting.Cutout] = (),
    ) -> None:
        # Sharp pairs are what users have, so they are drawn twice as often.
        weighted = [*pairs, *(pair for pair in pairs if pair.sharp)]
        self.changed = [pair for pair in weighted if pair.changed]
        slight = [pair for pair in self.changed if _is_slight(pair)]
        self.quiet = [pair for pair in weighted if not pair.changed]
        self.other_changed = [pair for pair in other_ground if pair.changed]
        self.other_quiet = [pair for pair in other_ground if not pair.changed]
        self.cutouts = [*pasting.new_buildings(pairs), *other_buildings]
        sources = [
            (0.20, self.changed, self._real),
            (0.16, slight, self._real),
            (0.21, self.quiet, self._real),
            (0.02, self.changed + self.other_quiet, self._twice),
            (0.02, self.quiet + self.other_quiet, self._with_road),
            (0.03, self.quiet if self.cutouts else [], self._pasted),
            (0.15, self.other_quiet, self._real),
            (0.06, self.other_changed, self._real),
            (0.07, self.other_quiet if self.cutouts else [], self._pasted),
            (0.08, self.other_quiet, self._redeveloped),
        ]
        self._sources = [source for source in sources if source[1]]
        shares = np.array([share for share, _, _ in self._sources])
        self._shares = shares / shares.sum()

    def draw(self, rng: Generator) -> Sample:
        _, pairs, make = self._sources[rng.choice(len(self._sources), p=self._shares)]
        sample = make(pairs[rng.integers(len(pairs))], rng)
        built = sample.mask if sample.direction > 0 else None
        if built is not None and built.any() and rng.random() < 0.5:
            sample = replace(sample, after=reroofed(sample.after, built, rng))
        # Zoomed, a pair whose change has no mask would teach nothing.
        if rng.random() < 0.2 and (not sample.changed or sample.known_change().any()):
            sample = _zoomed(sample, rng)
        shift = rng.uniform(-4.5, 4.5, 2) * (rng.random() < 0.6)
        strength = 1.0 if rng.random() < 0.7 else 0.3
        sample = replace(
            sample,
            before=other_camera(warp(sample.before, shift=tuple(shift)), rng, strength),
            after=other_camera(sample.after, rng, strength),
        )
        if rng.random() < 0.04:
            sample = _with_no_data(sample, rng)
        return oriented(sample, int(rng.integers(TURNS)), rng.random() < 0.25)

    def _real(self, pair: Pair, rng: Generator) -> Sample:
        sample = as_sample(pair)
        if pair.changed:
            return sample
        if self.cutouts and rng.random() < 0.25:
            pasting.paste_decoys(sample.before, sample.after, self.cutouts, rng)
        if self.other_quiet and rng.random() < 0.2:
            redevelopment.transplant((sample.before, sample.after), self._donor(rng), rng)
        if rng.random() < 0.05:
            redevelopment.lay_road([sample.before, sample.after], rng)
        return replace(sample, sentences=())

    def _donor(self, rng: Generator) -> redevelopment.Dates:
        return redevelopment.donor_of(self.other_quiet, rng)

    def _redeveloped(self, pair: Pair, rng: Generator) -> Sample:
        ground = self._real(pair, rng)
        lot = redevelopment.redevelop((ground.before, ground.after), lambda: self._donor(rng), rng)
        return replace(ground, changed=bool(lot.any()), made=lot)

    def _with_road(self, pair: Pair, rng: Generator) -> Sample:
        ground = self._real(pair, rng)
        road = redevelopment.lay_road([ground.after], rng)
        return replace(ground, changed=True, made=road)

    def _twice(self, pair: Pair, rng: Generator) -> Sample:
        image = pair.images()[int(rng.random() < 0.8)]
        return Sample(image, image, False, np.zeros((TILE, TILE), np.uint8))

    def _pasted(self, pair: Pair, rng: Generator) -> Sample:
        ground = oriented(self._real(pair, rng), 0, rng.random() < 0.5)
        count = int(rng.choice([1, 1, 1, 2, 3, 5]))
        mask = pasting.paste_buildings(ground.before, ground.after, self.cutouts, count, rng)
        return Sample(ground.before, ground.after, True, mask, 1, made=np.zeros_like(mask))


def _is_slight(pair: Pair) -> bool:
    """A house or two, or no building at all. Nearly every miss is one of these."""
    mask = pair.building_mask()
    return mask is not None and mask.sum() < 1500


def _cropped(sample: Sample, move: Callable[[Pixels], Pixels]) -> Sample:
    sample = sample.mapped(move)
    hidden = sample.changed and sample.known_change().sum() <= 100
    return replace(sample, changed=None if hidden else sample.changed, sentences=())


def quarter(sample: Sample, rng: Generator) -> Sample:
    """A crop of half the side: mostly on known change, else on the busier of two places."""
    side, change = TILE // 2, sample.known_change()
    corners = rng.integers(0, side + 1, (2, 2))
    if change.any() and rng.random() < 0.85:
        centre = rng.choice(np.argwhere(change))
        corners = (centre - rng.integers(16, side - 16, (1, 2))).clip(0, side)
    boxes = [np.s_[top : top + side, left : left + side] for top, left in corners]
    box = max(boxes, key=lambda box: float(sample.after[box][::4, ::4].std()))
    return _cropped(sample, lambda layer: layer[box])


def _zoomed(sample: Sample, rng: Generator) -> Sample:
    zoom, degrees = float(np.exp(rng.uniform(-0.4, 0.35))), rng.uniform(-25, 25)
    return _cropped(sample, lambda layer: warp(layer, zoom, degrees=degrees))


def _with_no_data(sample: Sample, rng: Generator) -> Sample:
    """The edge of a survey: the engine blacks out what either date lacks on both."""
    valid = np.ones((TILE, TILE), np.uint8)
    ends = rng.integers(16, TILE, 2) if rng.random() < 0.5 else [rng.integers(16, TILE)] * 2
    corners = [(ends[0], 0), (TILE, 0), (TILE, TILE), (ends[1], TILE)]
    cv2.fillPoly(valid, [np.array(corners, np.int32)], (0,))
    return _cropped(sample, lambda layer: cv2.bitwise_and(layer, layer, mask=valid))
