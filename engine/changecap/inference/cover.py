"""From one tile's land-cover maps to its changes: what became what, and where.

Maps are 128 x 128, so at the usual pixel size a cell is a square metre. `cover` is always what
`smoothed` gives: probabilities by date, class, row and column.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from changecap.arrays import FloatMap, Integers, Mask
from changecap.inference.manifest import TRANSITION_CELLS
from changecap.inference.regions import SIDE, SURE, Buildings, Regions, resized, sigmoid
from changecap.resultfile.cover_words import BUILDING, POOL

NO_CLASS = -1
_BLUR = 1.0
# The chance that both dates have one class: over the first, ground is not changed, and under the
# second it joins a patch that it touches, even where the map of change doubts it.
_ALIKE, _UNLIKE, _DOUBTED = 0.6, 0.35, -0.7
_FAINT_POOL, _LIKELY_POOL, _LARGEST_GARDEN_POOL = 0.08, 0.15, 200
_SURE_POOL = 0.5  # by this much a pool is likelier on its own date than nearby on the other
_LEAST_PATCH = 100
_LEAST_PART = 40  # of a patch, to be a patch of its own; or of one that the tile's edge cuts
_LEAST_POOL = 6
_LEAST_SEED = 100  # pixels of sure change, for a patch to grow from
_POOL_CHANGED = -1.0  # the logit of change that some part of it must reach
_NARROWEST_PATCH, _NARROWEST_ROOF, _NARROWEST_RIM = 3, 5, 5
_NARROWEST_MISSED = 9
_LARGE_ROOF = 1000  # pixels
_RIM_REACH = 13
_SIDEWAYS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True)
class Changes:
    """All of a tile's shapes. A caption may say no more than they do."""

    classes: Sequence[str]
    before: Integers  # an index into `classes`; NO_CLASS where nothing changed
    after: Integers
    buildings: Buildings

    @property
    def patches(self) -> Mask:
        """The changed ground that is no building."""
        return (self.after != NO_CLASS) & ~self.buildings.mask

    @property
    def pools(self) -> Mask:
        """Those that were dug, and those that were filled in."""
        return _is(self.before, POOL, self.classes) | _is(self.after, POOL, self.classes)

    def transitions(self) -> FloatMap:
        """The encoder's input, (2 * classes + 2, 16, 16).

        The share of each cell that was each class and changed; the share that became each class;
        and the counts of appeared and of removed buildings, by their centres.
        """
        cells, step = TRANSITION_CELLS, SIDE // TRANSITION_CELLS
        indices = np.arange(len(self.classes))[:, None, None]
        planes = np.concatenate([self.before == indices, self.after == indices])
        rows = planes.reshape(-1, cells, step, SIDE).sum(2, np.uint8)  # far quicker than both axes
        shares = rows.reshape(-1, cells, cells, step).sum(3) / step**2
        counts = np.zeros((2, cells, cells))
        roofs = np.ascontiguousarray(self.buildings.mask).view(np.uint8)
        count, labels, _, centres = cv2.connectedComponentsWithStats(roofs, connectivity=4)
        new = np.bincount(labels[_is(self.after, BUILDING, self.classes)], minlength=count) > 0
        for (x, y), appeared in zip((centres[1:] + 0.5) // step, new[1:], strict=True):
            counts[0 if appeared else 1, int(y), int(x)] += 1
        return np.concatenate([shares, counts]).astype(np.float32)


def _is(indices: Integers, name: str, classes: Sequence[str]) -> Mask:
    return indices == classes.index(name) if name in classes else np.zeros(indices.shape, bool)


def _morphed(mask: Mask, operation: int, side: int) -> Mask:
    square = np.ones((side, side), np.uint8)
    return cv2.morphologyEx(mask.astype(np.uint8), operation, square).astype(bool)


def _wide(mask: Mask, side: int) -> Mask:
    return _morphed(mask, cv2.MORPH_OPEN, side)


def _parts(mask: Mask, least: int, least_on_edge: int) -> list[Mask]:
    """The connected parts that are large enough. One on the edge may go on in the next tile."""
    if not mask.any():
        return []
    count, labels = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)
    needed = np.full(count, least)
    needed[labels[[0, -1]]] = needed[labels[:, [0, -1]]] = least_on_edge
    return [labels == label for label in np.flatnonzero(np.bincount(labels[mask]) >= needed)]


def _commonest(values: Integers) -> int:
    return int(np.bincount(values).argmax())


def _spread(cores: Integers, area: Mask) -> Integers:
    """Each cell of `area` takes the value of the core that is nearest along the ground."""
    values = cores.astype(np.int16)
    while True:
        grown = cv2.dilate(values, _SIDEWAYS)
        reached = area & (values == NO_CLASS) & (grown != NO_CLASS)
        if not reached.any():
            return values
        values[reached] = grown[reached]


def _cores(values: Integers, area: Mask, least: int) -> Integers:
    """`values` where they hold over a stretch that is neither small nor thin."""
    cores = np.full(values.shape, NO_CLASS)
    for value in np.flatnonzero(np.bincount(values[area]) >= least):
        for part in _parts(_wide(area & (values == value), _NARROWEST_PATCH), least, least):
            cores[part] = value
    return cores


def _with_pools(cover: FloatMap, classes: Sequence[str]) -> FloatMap:
    """The map of buildings takes a bright pool for a roof; but of a real roof it is far surer."""
    if POOL not in classes:
        return cover
    for date in cover:
        roof, pool = date[classes.index(BUILDING)], date[classes.index(POOL)]
        for part in _parts(
            pool > np.maximum(_FAINT_POOL, 1 - roof - pool), _LEAST_POOL, _LEAST_POOL
        ):
            if part.sum() <= _LARGEST_GARDEN_POOL and pool[part].mean() > _LIKELY_POOL:
                pool[part], roof[part] = (pool + roof)[part], 0
    return cover


def smoothed(logits: FloatMap, classes: Sequence[str]) -> FloatMap:
    """Probabilities from the outliner's `cover` of one pair, which may have any side."""
    odds = np.exp(logits - logits.max(1, keepdims=True), dtype=np.float32)
    cover = np.empty((*logits.shape[:2], SIDE, SIDE), np.float32)
    for date, planes in enumerate(odds / odds.sum(1, keepdims=True)):
        for index, plane in enumerate(map(resized, planes)):
            sharp = classes[index] == POOL  # a small one would be blurred away
            cover[date, index] = plane if sharp else cv2.GaussianBlur(plane, (0, 0), _BLUR)
    return _with_pools(cover, classes)


def _changed(ground: FloatMap, cover: FloatMap) -> Mask:
    alike = cover.prod(0).sum(0)
    sure = (ground > 0) & (alike < _ALIKE)
    possible = Regions.of(sure | ((ground > _DOUBTED) & (alike < _UNLIKE)))
    return possible.painted(possible.means(sure) * possible.pixels >= _LEAST_SEED) > 0


def _pools(ground: FloatMap, cover: FloatMap, classes: Sequence[str]) -> list[Mask]:
    """A blue car is smaller, and a pool that only moved a little is on both dates."""
    if POOL not in classes:
        return []
    dates = cover[:, classes.index(POOL)]
    nearby = [cv2.dilate(date, np.ones((5, 5), np.uint8)) for date in dates]
    return [
        part
        for own, other in zip(dates, nearby[::-1], strict=True)
        for part in _parts(own > 0.5, _LEAST_POOL, _LEAST_POOL)
        if (own - other)[part].mean() > _SURE_POOL and ground[part].max() > _POOL_CHANGED
    ]


def _likeliest_pairs(cover: FloatMap, area: Mask) -> Integers:
    """Of different classes, as before * classes + after."""
    count = cover.shape[1]
    before, after = cover[:, :, area]
    joint = (before[:, None] * after).reshape(count * count, -1)
    joint[:: count + 1] = -1
    pairs = np.zeros(area.shape, np.intp)
    pairs[area] = joint.argmax(0)
    return pairs


def _logit(probability: FloatMap) -> FloatMap:
    bounded = probability.clip(0.01, 0.99)
    return np.log(bounded / (1 - bounded))


def _with_roofs(outlines: FloatMap, probability: FloatMap) -> tuple[FloatMap, Mask]:
    """Only wide stretches are added, since a rim would join a house to its neighbour."""
    missed = _wide((probability > 0.5) & (outlines <= 0), _NARROWEST_MISSED)
    return np.where(missed, _logit(probability), outlines), missed


def _with_large_roofs_surer(change: FloatMap, probability: FloatMap) -> FloatMap:
    """The outliner learnt mostly houses, and doubts a factory that the other maps are sure of."""
    roofs = Regions.of(change)
    large = roofs.painted(roofs.pixels >= _LARGE_ROOF) > 0
    return np.where(large, np.maximum(change, _logit(probability)), change)


def with_missed_roofs(
    change: FloatMap, direction: FloatMap, ground: FloatMap, cover: FloatMap, classes: Sequence[str]
) -> tuple[FloatMap, FloatMap]:
    """`change` and `direction`, grown by the changed ground that became a building or was one."""
    before, after = cover[:, classes.index(BUILDING)]
    one_date_only = np.maximum(after * (1 - before), before * (1 - after))
    grown, missed = _with_roofs(change, one_date_only * (ground > 0))
    if POOL in classes:
        only_a_pool = (cover[:, classes.index(POOL)].max(0) > 0.5) & (
            np.maximum(before, after) < 0.5
        )
        grown = np.where(only_a_pool, -SURE, grown)
    grown = _with_large_roofs_surer(grown, np.sqrt(one_date_only * sigmoid(ground)))
    return grown, np.where(missed, after - before, direction)


def building_pairs(
    roofs: Mask, direction: FloatMap, cover: FloatMap, classes: Sequence[str]
) -> Integers:
    """Each changed building's class on both dates, painted on it."""
    regions, building = Regions.of(roofs), classes.index(BUILDING)
    appeared = regions.means(direction > 0) > 0.5
    members = regions.labels[roofs] - 1
    old, new = cover[:, :, roofs]
    other_date = np.where(appeared[members], old, new)
    sums = np.array([np.bincount(members, plane, len(appeared)) for plane in other_date], float)
    sums[building] = -1
    other = sums.argmax(0)
    pairs = np.full((2, *roofs.shape), NO_CLASS)
    pairs[0, roofs] = np.where(appeared[members], other[members], building)
    pairs[1, roofs] = np.where(appeared[members], building, other[members])
    return pairs


def _crisp(area: Mask, roofs: Mask) -> Mask:
    """Without pinholes, slivers, and the rims that buildings leave."""
    area = _wide(_morphed(area, cv2.MORPH_CLOSE, _NARROWEST_PATCH) & ~roofs, _NARROWEST_PATCH)
    beside = _morphed(roofs, cv2.MORPH_DILATE, _RIM_REACH)
    return area & (~beside | _wide(area, _NARROWEST_RIM))


def _patch_pairs(
    ground: FloatMap, roofs: Mask, cover: FloatMap, classes: Sequence[str]
) -> Integers:
    changed = _changed(ground, cover) & ~roofs
    pairs = _likeliest_pairs(cover, changed)
    dates = np.stack(np.divmod(pairs, len(classes)))
    built = changed & _is(dates, BUILDING, classes).any(0)
    pooled = changed & _is(dates, POOL, classes).any(0) & ~built
    pools = [pool & ~roofs for pool in _pools(ground, cover, classes) if (pool & ~roofs).any()]
    # What looks like a roof and has no outline was doubted as a building, and is no ground either.
    area = _crisp(changed, roofs | _wide(built, _NARROWEST_ROOF))
    for pool in pools:
        area &= ~pool
    plain = changed & ~built & ~pooled
    cores = _cores(pairs, area & plain, _LEAST_PART)
    kept = np.zeros_like(area)
    for part in _parts(area, _LEAST_PATCH, _LEAST_PART):
        kept |= part
        if (cores[part] == NO_CLASS).all() and plain[part].mean() > 0.5:
            cores[part] = _commonest(pairs[part & plain])
    patches = _spread(np.where(kept, cores, NO_CLASS), kept)
    for pool in pools:
        patches[pool] = _commonest(_likeliest_pairs(cover, pool)[pool])
    return patches


def find_changes(
    buildings: Buildings,
    direction: FloatMap,
    ground: FloatMap,
    cover: FloatMap,
    classes: Sequence[str],
) -> Changes:
    """`buildings` are the outlines that are kept. A patch has one pair of different classes."""
    dates = building_pairs(buildings.mask, direction, cover, classes)
    if (ground[~buildings.mask] > 0).any():
        pairs = _patch_pairs(ground, buildings.mask, cover, classes)
        dates[:, pairs != NO_CLASS] = np.divmod(pairs[pairs != NO_CLASS], len(classes))
    return Changes(classes, dates[0], dates[1], buildings)


def standing_roofs(buildings: FloatMap, cover: FloatMap, classes: Sequence[str]) -> FloatMap:
    """One date's logits of buildings, grown by the roofs that only its `cover` shows."""
    roofs = _with_roofs(buildings, cover[classes.index(BUILDING)])[0]
    return np.where(cover[classes.index(POOL)] > 0.5, -SURE, roofs) if POOL in classes else roofs


def cover_map(roofs: Mask, cover: FloatMap, classes: Sequence[str]) -> Integers:
    """One date's class in every cell, without specks. It is `building` on the `roofs` alone."""
    building = classes.index(BUILDING)
    others = cover.copy()
    others[building] = -1
    likeliest = others.argmax(0)
    pools = _parts(_is(likeliest, POOL, classes) & ~roofs, _LEAST_POOL, _LEAST_POOL)
    plain = ~roofs & ~_is(likeliest, POOL, classes)
    labels = _spread(_cores(likeliest, plain, _LEAST_PART // 2), ~roofs)
    labels = np.where(labels == NO_CLASS, likeliest, labels)  # a yard that roofs enclose
    for pool in pools:
        labels[pool] = classes.index(POOL)
    return np.where(roofs, building, labels)
