"""Draws the detector's training examples from the sources that a recipe mixes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import Image, Mask
from changecap.errors import DatasetError
from changecap.imagery.grid import TILE
from changecap.training.augment.houses import is_house
from changecap.training.augment.images import adjust, reroofed
from changecap.training.augment.pasting import Cutout, cut_buildings
from changecap.training.change import crops, synthetic, synthetic_cover, variation
from changecap.training.change.cover_labels import BUILDING, is_of, with_cover
from changecap.training.change.cover_sampler import CoverSampler
from changecap.training.change.samples import (
    BUILT_AFTER,
    BUILT_BEFORE,
    CHANGE,
    GROUND,
    NO,
    YES,
    Sample,
    any_of,
    as_sample,
    oriented,
)
from changecap.training.change.synthetic_estates import add_estate
from changecap.training.change.synthetic_fields import add_fields
from changecap.training.core.recipe import RETIRED_SOURCES
from changecap.training.data.cover_maps import CoverMaps
from changecap.training.data.pairs import PIXEL_M, Kind, Pair
from changecap.training.language.rewriting import TURNS

Maker = Callable[[Pair, int, Generator], Sample]
_KEPT_PAIRS = 6000
_CUTOUT_PAIRS = 400
_SHARP_WEIGHT = 3  # sharp pairs are what users have


def paper_sample(pair: Pair, rng: Generator) -> Sample:
    """Section 4.3: flips, quarter turns, and one colour jitter for both dates."""
    sample = oriented(as_sample(pair), int(rng.integers(TURNS)))
    jitter = rng.uniform(0.8, 1.2, 3)
    before, after = adjust(sample.before, *jitter), adjust(sample.after, *jitter)
    return replace(sample, before=before, after=after)


class Sampler:
    """Mixes real pairs with synthetic ones that take away the datasets' short cuts.

    `predicted` holds the labels that a model has completed, for some of the pairs.
    """

    def __init__(
        self,
        pairs: Sequence[Pair],
        described: Sequence[Pair] = (),
        maps: CoverMaps | None = None,
    ) -> None:
        self.pairs, self.described = pairs, described
        self.maps = maps or CoverMaps()
        self.predicted: Mapping[Pair, Image] = {}
        self.whole = lru_cache(_KEPT_PAIRS)(self._read)
        self._cover = CoverSampler(pairs, self.maps, self.whole)

    def predict(self, labels: Mapping[Pair, Image]) -> None:
        self.predicted = labels
        self.whole.cache_clear()

    def _read(self, pair: Pair) -> Sample:
        sample = as_sample(pair)
        if pair in self.predicted:
            sample = replace(sample, labels=self.predicted[pair])
        return with_cover(sample, pair, self.maps)

    def _of(self, *kinds: Kind) -> list[Pair]:
        return [pair for pair in self.pairs if pair.kind in kinds]

    def _sources(self) -> dict[str, tuple[Callable[[], list[Pair]], Maker]]:
        """By their names in a recipe's mix; docs/training.md says what each is."""
        masked = [p for p in self._of(Kind.CHANGE) for _ in range(_SHARP_WEIGHT if p.sharp else 1)]
        changed = [pair for pair in masked if pair.changed]
        quiet = [pair for pair in masked if not pair.changed]
        labelled = self._of(Kind.TILE_LABEL)
        other_quiet = [pair for pair in labelled if not pair.changed]
        mapped = self._of(Kind.DAMAGE, Kind.BUILDINGS)
        single = [pair for pair in mapped if pair.before == pair.after]
        standing = [pair for pair in mapped if pair.before != pair.after]
        # Coarse outlines merge whole blocks, and erasing those would teach the same.
        fine = [pair for pair in standing if pair.pixel_m < 0.75]
        predicted = [pair for pair in self.predicted if not pair.changed]
        # The larger sets would drown out the others.
        grounds = (
            quiet + 4 * (other_quiet + standing) if quiet or other_quiet or standing else single
        )
        features = self._of(Kind.FEATURE)
        with_pools = [pair for pair in features if pair.topics == ("pool",)]
        steady = [
            pair for pair in self._cover.covered if pair.before != pair.after and not pair.changed
        ]
        gardens = [pair for pair in steady if pair.kind is not Kind.GROUND] + with_pools
        return {
            "changed": (lambda: changed, self._real),
            "sharp": (lambda: [pair for pair in changed if pair.sharp], self._real),
            "quiet": (lambda: quiet, self._decoyed),
            "other_quiet": (lambda: other_quiet, self._decoyed),
            "other_changed": (lambda: [pair for pair in labelled if pair.changed], self._real),
            "standing": (lambda: standing or single, self._decoyed),
            "erased": (lambda: standing + 3 * fine, self._erased),
            "erased_single": (lambda: single, self._erased),
            "erased_predicted": (lambda: predicted, self._erased),
            "erased_lone": (lambda: fine + single, partial(self._erased, lone=True)),
            "unrelated": (lambda: single or standing, partial(self._unrelated, single + standing)),
            "pasted": (lambda: grounds if self._cutouts else [], self._pasted),
            "cleared": (lambda: fine + predicted or mapped, self._cleared),
            "cloud": (lambda: grounds, self._clouded),
            "any_ground": (lambda: self._of(Kind.GROUND), self._window),
            "ground": (lambda: self._of(Kind.GROUND), self._real),
            "described": (lambda: [p for p in self.described if p.kind is Kind.GROUND], self._real),
            "covered": (lambda: self._cover.covered, self._cover.two_covers),
            "swapped": (lambda: steady, self._cover.swapped),
            "pool": (lambda: gardens if self._cover.pools else [], self._cover.with_pool),
            "filled_pool": (
                lambda: with_pools if self._cover.pools else [],
                self._cover.without_pool,
            ),
            "warehouse": (lambda: steady or grounds, self._with_warehouse),
            "single": (lambda: single, self._decoyed),
            "swapped_single": (
                lambda: [p for p in single if p.after in self.maps],
                self._cover.swapped,
            ),
            "estate": (lambda: self._open_land, self._with_estate),
            "developed": (lambda: self._built_up if self._open_land else [], self._developed),
            "wooded": (lambda: self._built_up if self._woods else [], self._wooded),
            "farmed": (lambda: self._rural if self._meadows else [], self._farmed),
            "unlabelled": (lambda: self._of(Kind.UNLABELLED), self._real),
        }

    def mixed(
        self, mix: Mapping[str, float], side: int, halved: float, restyled: float = 0.0
    ) -> Callable[[Generator], Sample]:
        """Draws from the sources that the data has. A share `halved` is seen at half its scale."""
        known = self._sources()
        sources = []
        for name, share in mix.items():
            find_pairs, make = known[RETIRED_SOURCES.get(name, name)]
            if share and (pairs := find_pairs()):
                sources.append((share, pairs, make))
        if not sources:
            raise DatasetError(
                f"The data has none of what the recipe mixes ({', '.join(mix)}). "
                "Use another recipe."
            )
        shares = np.array([share for share, _, _ in sources])

        def draw(rng: Generator) -> Sample:
            _, pairs, make = sources[rng.choice(len(sources), p=shares / shares.sum())]
            pair = any_of(pairs, rng)
            # Where only the tile is labelled, a crop of it may miss the change.
            unmarked = pair.changed and pair.mask is None
            halve = (side < TILE and unmarked) or rng.random() < halved
            sample = make(pair, 2 * side if halve else side, rng)
            if restyled:
                variation.restyle(sample, self.maps.classes, restyled, rng)
            return variation.finished(sample, halve, self.maps.classes, rng)

        return draw

    @cached_property
    def _cutouts(self) -> list[Cutout]:
        cutouts = []
        for kind in (Kind.CHANGE, Kind.DAMAGE, Kind.BUILDINGS):
            pairs = [pair for pair in self._of(kind) if pair.sharp and pair.pixel_m < 0.75]
            for pair in pairs[:: 1 + len(pairs) // _CUTOUT_PAIRS]:
                sample = self.whole(pair)
                built, other = sample.before, sample.after
                roofs = sample.labels[..., BUILT_BEFORE] == YES
                if kind is Kind.CHANGE:
                    roofs, built, other = sample.labels[..., BUILT_AFTER] == YES, other, built
                bare, again = (other, built) if kind is Kind.CHANGE else (None, other)
                cutouts += cut_buildings(built, roofs.view(np.uint8), bare, again)[:20]
        return cutouts

    def _window(self, pair: Pair, side: int, rng: Generator, *foci: int) -> Sample:
        """Mostly on the first of the label channels `foci` that marks anything."""
        sample = self.whole(pair)
        marks = (sample.labels[::4, ::4, channel] == YES for channel in foci)
        focus = next((mark for mark in marks if mark.any()), None) if rng.random() < 0.85 else None
        zoom, degrees = pair.pixel_m / PIXEL_M if rng.random() < 0.7 else 1.0, 0.0
        # Single dates come from few places, and would be learnt by heart as they lie.
        share = 0.7 if pair.before == pair.after else 0.3
        if rng.random() < share and not (pair.changed and side >= TILE):
            zoom, degrees = zoom * float(np.exp(rng.uniform(-0.45, 0.35))), rng.uniform(-45, 45)
        cut = crops.window(sample, side, zoom, degrees, focus, rng)
        if side >= TILE and pair.changed:
            return cut
        return replace(cut, changed=None, sentences=())

    def _real(self, pair: Pair, side: int, rng: Generator) -> Sample:
        anywhere = pair.kind is Kind.GROUND and rng.random() < 0.35
        sample = self._window(pair, side, rng, *(() if anywhere else (GROUND,)))
        roofs = (sample.labels[..., CHANGE] == YES) & (sample.labels[..., BUILT_AFTER] == YES)
        if roofs.any() and rng.random() < 0.25:
            return replace(sample, after=reroofed(sample.after, roofs.view(np.uint8), rng))
        return sample

    def _standing(self, pair: Pair, side: int, rng: Generator) -> Sample:
        sample = self._window(pair, side, rng, BUILT_BEFORE)
        if pair.before == pair.after:
            synthetic.lean(sample, rng)
        elif pair.kind is Kind.BUILDINGS:  # its outlines follow the after date
            return oriented(sample, 0, swap=True)
        return sample

    def _decoyed(self, pair: Pair, side: int, rng: Generator) -> Sample:
        sample, choice = self._standing(pair, side, rng), rng.random()
        if choice > 0.94 and self._cover.pools:
            synthetic_cover.paste_pool(
                sample, self._cover.pools, self.maps.classes, rng, decoy=True
            )
        elif choice < 0.1 and self._cutouts:
            synthetic.paste_buildings(sample, self._cutouts, rng, decoy=True)
        elif choice < 0.16:
            ground = partial(self._open_ground, pair, side, rng)
            synthetic.erase_buildings(sample, ground, rng, decoy=True, lone=choice < 0.135)
        return sample

    def _open_ground(self, pair: Pair, side: int, rng: Generator, lot: Mask) -> Image:
        """Of the same place if it has room, so that the colours match; else of a building site."""
        for _ in range(5 if rng.random() < 0.75 else 0):
            donor = self._window(pair, side, rng)
            if (donor.labels[lot, BUILT_BEFORE] == NO).mean() > 0.97:
                return donor.after
        return self._bare_ground(len(lot), rng)

    @cached_property
    def _sites(self) -> list[Image]:
        grounds = (cutout.bare for cutout in self._cutouts if cutout.bare is not None)
        return [ground for ground in grounds if ground[..., 1].std() < 24]  # not woods

    def _bare_ground(self, side: int, rng: Generator) -> Image:
        if self._sites:
            zoom = rng.uniform(1, 2)
            patch = self._sites[int(rng.integers(len(self._sites)))]
            patch = cv2.resize(patch, None, fx=zoom, fy=zoom)
            ground = cv2.copyMakeBorder(patch, 0, side, 0, side, cv2.BORDER_REFLECT)[:side, :side]
        else:
            grains = [rng.normal(0, rng.uniform(2, 9), (cells, cells)) for cells in (6, 24, 80)]
            soil = 120 + np.sum([cv2.resize(grain, (side, side)) for grain in grains], 0)
            ground = (soil[..., None] * rng.uniform((0.9, 0.9, 0.6), (1.2, 1.1, 0.9))).clip(0, 255)
        ground = np.ascontiguousarray(ground, np.uint8)
        return (
            reroofed(ground, np.ones((side, side), np.uint8), rng) if rng.random() < 0.4 else ground
        )

    def _erased(self, pair: Pair, side: int, rng: Generator, lone: bool = False) -> Sample:
        sample = self._standing(pair, side, rng)
        ground = partial(self._open_ground, pair, side, rng)
        synthetic.erase_buildings(sample, ground, rng, decoy=False, lone=lone)
        return sample

    def _unrelated(self, others: Sequence[Pair], pair: Pair, side: int, rng: Generator) -> Sample:
        places = (self._standing(one, side, rng) for one in (pair, any_of(others, rng)))
        return synthetic.unrelated(*places)

    def _pasted(self, pair: Pair, side: int, rng: Generator) -> Sample:
        sample = self._window(pair, side, rng)
        synthetic.paste_buildings(sample, self._cutouts, rng, decoy=False)
        return sample

    def _cleared(self, pair: Pair, side: int, rng: Generator) -> Sample:
        sample = self._standing(pair, side, rng)
        synthetic.clear_lot(sample, self._bare_ground(len(sample.labels), rng), rng)
        return sample

    def _clouded(self, pair: Pair, side: int, rng: Generator) -> Sample:
        sample = self._standing(pair, side, rng)
        synthetic.add_cloud(sample, rng)
        return sample

    def _with_warehouse(self, pair: Pair, side: int, rng: Generator) -> Sample:
        sample = self._window(pair, side, rng)
        # On an older roof it would be no new building.
        crowded = (sample.labels[..., BUILT_BEFORE] == YES) | (sample.cover[..., 0] == BUILDING)
        decoy = crowded.mean() > 0.1 or rng.random() < 0.15
        synthetic_cover.add_warehouse(sample, rng, bool(decoy))
        return sample

    @cached_property
    def _roofed(self) -> dict[Pair, float]:
        """The share of each mapped picture that is roofs."""
        return {pair: float(np.mean(pair.marks() == YES)) for pair in self._of(Kind.BUILDINGS)}

    @cached_property
    def _open_land(self) -> list[Pair]:
        def is_land(pair: Pair) -> bool:
            cover = self.maps.of(pair.after, (16, 16))
            return bool(is_of(cover, self.maps.classes, "water", "paved").mean() < 0.3)

        return [pair for pair, share in self._roofed.items() if not share and is_land(pair)]

    @cached_property
    def _rural(self) -> list[Pair]:
        return [pair for pair, share in self._roofed.items() if share < 0.1]

    @cached_property
    def _built_up(self) -> list[Pair]:
        return [pair for pair, share in self._roofed.items() if share > 0.03]

    def _mostly(self, name: str) -> list[Pair]:
        """The open land that is nearly all of one class."""
        covers = ((pair, self.maps.of(pair.after, (16, 16))) for pair in self._open_land)
        return [pair for pair, one in covers if is_of(one, self.maps.classes, name).mean() > 0.85]

    @cached_property
    def _woods(self) -> list[Pair]:
        return self._mostly("trees")

    @cached_property
    def _meadows(self) -> list[Pair]:
        return self._mostly("vegetation") if "bare" in self.maps.classes else []

    def _farmed(self, pair: Pair, side: int, rng: Generator) -> Sample:
        sample = self._standing(pair, side, rng)
        grounds = [self._window(any_of(self._meadows, rng), side, rng).after for _ in range(3)]
        add_fields(sample, grounds, self.maps.classes, rng)
        return sample

    def _wooded(self, pair: Pair, side: int, rng: Generator) -> Sample:
        sample = self._standing(pair, side, rng)
        woods = [self._window(any_of(self._woods, rng), side, rng).after for _ in range(2)]
        if rng.random() < 0.6:
            woods[1] = woods[0]
        synthetic_cover.add_woods(sample, woods, self.maps.classes, rng)
        return sample

    @cached_property
    def _houses(self) -> list[Cutout]:
        return list(filter(is_house, self._cutouts))

    def _developed(self, pair: Pair, side: int, rng: Generator) -> Sample:
        """Real buildings, where the before date is open land from elsewhere."""
        land = self._window(any_of(self._open_land, rng), side, rng)
        sample = synthetic.unrelated(land, self._standing(pair, side, rng))
        sample.labels[sample.labels[..., CHANGE] == YES, GROUND] = YES
        return sample

    def _with_estate(self, pair: Pair, side: int, rng: Generator) -> Sample:
        sample = self._window(pair, side, rng)
        if rng.random() < 0.3:
            other = self._window(any_of(self._open_land, rng), side, rng)
            sample = synthetic.unrelated(sample, other)
        add_estate(sample, self._houses, self.maps.classes, rng)
        return sample
