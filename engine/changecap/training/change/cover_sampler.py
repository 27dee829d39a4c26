"""The sources of a mix that need cover maps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from changecap.training.augment.pasting import Cutout, cut_buildings
from changecap.training.change import crops, synthetic, synthetic_cover
from changecap.training.change.cover_labels import BUILDING
from changecap.training.change.samples import UNKNOWN, YES, Sample, any_of, oriented
from changecap.training.data.cover_maps import CoverMaps
from changecap.training.data.pairs import Kind, Pair


@dataclass
class CoverSampler:
    pairs: Sequence[Pair]
    maps: CoverMaps
    whole: Callable[[Pair], Sample]

    @cached_property
    def covered(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.after in self.maps]

    @cached_property
    def pools(self) -> list[Cutout]:
        pools = []
        for pair in self.pairs if "pool" in self.maps.classes else ():
            if pair.kind is Kind.FEATURE and pair.topics == ("pool",):
                image, marks = pair.images()[0], np.asarray(pair.marks() == YES)
                pools += cut_buildings(image, marks.view(np.uint8), None, image, least=40)
        return pools

    def _on_cover(self, pair: Pair, side: int, rng: Generator, index: int | None = None) -> Sample:
        """A window on a class of one of the dates, which comes first. Rare classes count more."""
        sample, date = self.whole(pair), int(rng.integers(2))
        cells = sample.cover[::4, ::4, date]
        if index is None:
            odds = np.bincount(cells.ravel(), minlength=256)[:UNKNOWN] ** 0.3 + 1e-9
            index = int(rng.choice(UNKNOWN, p=odds / odds.sum()))
        zoom, degrees = float(np.exp(rng.uniform(-0.25, 0.3))), rng.uniform(-45, 45)
        cut = crops.window(sample, side, zoom, degrees * (rng.random() < 0.5), cells == index, rng)
        return oriented(replace(cut, changed=None, sentences=()), 0, swap=bool(date))

    def two_covers(self, pair: Pair, side: int, rng: Generator) -> Sample:
        singles = self._singles or self.covered
        places = (pair if rng.random() < 0.4 else any_of(singles, rng), any_of(singles, rng))
        return synthetic.unrelated(*(self._on_cover(place, side, rng) for place in places))

    @cached_property
    def _singles(self) -> list[Pair]:
        """Pairs are met under their own sources too, and single dates only here."""
        singles = [pair for pair in self.covered if pair.before == pair.after]
        return singles + 5 * [pair for pair in singles if pair.topics == ("paved",)]

    def swapped(self, pair: Pair, side: int, rng: Generator) -> Sample:
        sample = self._on_cover(pair, side, rng)
        # Mostly from the same survey, or the donor's colours would give the patch away.
        others = [any_of(self.covered, rng) for _ in range(int(rng.choice([1, 40, 40, 40])))]
        other = next((one for one in others if one.kind is pair.kind), others[0])
        donor = self._on_cover(other, side, rng)
        synthetic_cover.swap_cover(sample, donor, self.maps.classes, rng)
        return sample

    def with_pool(self, pair: Pair, side: int, rng: Generator) -> Sample:
        sample = self._on_cover(pair, side, rng, BUILDING)
        synthetic_cover.paste_pool(sample, self.pools, self.maps.classes, rng, decoy=False)
        return sample

    def without_pool(self, pair: Pair, side: int, rng: Generator) -> Sample:
        sample = self._on_cover(pair, side, rng, self.maps.classes.index("pool"))
        if rng.random() < 0.7:
            synthetic_cover.fill_pools(sample, self.maps.classes, rng)
        return sample
