"""Chooses which squares of a county to learn from, and which places to hold out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from changecap.arrays import Integers, Mask, Shapes
from changecap.errors import DatasetError
from changecap.imagery.grid import TILE, Grid
from changecap.training.own.footprints import Footprints

_FEW_CHIPS = 12  # with fewer, chips are single tiles, so that a small image can still be split
_LARGE_PIXELS = 4000  # 1,000 m²
_DENSE = 25  # buildings in a chip
# The shares of the sample. In a county open country would otherwise crowd out all the rest.
_SHARES = {"changed": 0.2, "large": 0.15, "dense": 0.35, "sparse": 0.2, "empty": 0.1}
_DISTRICT = 8  # chips to a side: 2 km
_HELD_OUT, _MOST_HELD_OUT = 0.15, 0.4
_LEAST_PLACES = 10
_COVERAGE_MARGIN = 200  # pixels


@dataclass(frozen=True)
class Chip:
    """A square of the grid; `row` and `column` count chips."""

    row: int
    column: int
    side: int  # pixels
    buildings: int
    kind: str
    split: str = "train"

    @property
    def name(self) -> str:
        return f"{self.row:04}-{self.column:04}"

    @property
    def corner(self) -> tuple[int, int]:
        """Left and top, in the grid's pixels."""
        return self.column * self.side, self.row * self.side

    @property
    def box(self) -> shapely.Polygon:
        left, top = self.corner
        return shapely.box(left, top, left + self.side, top + self.side)

    def place(self, chips: int) -> tuple[int, int]:
        return self.row // chips, self.column // chips


def coverage(footprints: Footprints) -> shapely.Geometry:
    """Where the layer can be taken to know every building: it may end before the imagery does."""
    boxes = shapely.geometrycollections(shapely.envelope(footprints.shapes))
    return boxes.convex_hull.buffer(_COVERAGE_MARGIN)


def _counts(shapes: Shapes, side: int) -> Counter[tuple[int, int]]:
    cells = shapely.get_coordinates(shapely.centroid(shapes))[:, ::-1] // side
    return Counter((int(row), int(column)) for row, column in cells)


def _candidates(footprints: Footprints, grid: Grid, tile_ids: Integers, side: int) -> list[Chip]:
    """Empty ground counts only beside buildings; farther off, the layer may just have a gap."""
    rows, columns = (index * TILE // side for index in grid.position(tile_ids))
    counts, changed = _counts(footprints.shapes, side), _counts(footprints.changed, side)
    is_large: Mask = shapely.area(footprints.shapes) >= _LARGE_PIXELS
    large = _counts(footprints.shapes[is_large], side)
    near = {(row + y, column + x) for row, column in counts for y in (-1, 0, 1) for x in (-1, 0, 1)}
    chips = []
    for cell in sorted(near.intersection(zip(rows.tolist(), columns.tolist(), strict=True))):
        holds = (changed[cell], large[cell], counts[cell] >= _DENSE, counts[cell], True)
        kind = next(kind for kind, held in zip(_SHARES, holds, strict=True) if held)
        chips.append(Chip(*cell, side, counts[cell], kind))
    return chips


def _shuffled(chips: Sequence[Chip]) -> list[Chip]:
    return [chips[index] for index in np.random.default_rng(0).permutation(len(chips))]


def _sampled(chips: Sequence[Chip], most: int) -> list[Chip]:
    """Each kind gets its share, and takes from every district before it takes twice from one."""
    taken: Counter[object] = Counter()
    rounds, turns = {}, {}
    for chip in _shuffled(chips):
        taken[chip.kind, chip.place(_DISTRICT)] += 1
        rounds[chip] = taken[chip.kind, chip.place(_DISTRICT)]
    for chip in sorted(rounds, key=rounds.__getitem__):
        taken[chip.kind] += 1
        turns[chip] = taken[chip.kind] / _SHARES[chip.kind]
    # A kind that runs out leaves its room to the others, but not to more empty ground.
    room = 1 + 2 * _SHARES["empty"] * min(most, sum(chip.kind != "empty" for chip in chips))
    wanted = [
        chip for chip in turns if chip.kind != "empty" or turns[chip] * _SHARES["empty"] <= room
    ]
    return sorted(sorted(wanted, key=turns.__getitem__)[:most], key=lambda chip: chip.name)


def choose_chips(footprints: Footprints, grid: Grid, tile_ids: Integers, km2: float) -> list[Chip]:
    for side in (2 * TILE, TILE):
        chips = _candidates(footprints, grid, tile_ids, side)
        most = max(2, int(km2 * 1e6 / (side * grid.pixel_m) ** 2))
        if min(most, sum(chip.buildings > 0 for chip in chips)) >= _FEW_CHIPS:
            break
    if not any(chip.buildings for chip in chips):
        raise DatasetError("No footprint lies in the area of interest. Check --aoi.")
    return _sampled(chips, most)


def hold_out(chips: Sequence[Chip]) -> list[Chip]:
    """Neighbours look alike, so whole places are held out, as large as leave a choice."""
    for size in (_DISTRICT, 4, 2, 1):
        if len({chip.place(size) for chip in chips if chip.buildings}) >= _LEAST_PLACES:
            break
    buildings: Counter[tuple[int, int]] = Counter()
    changes: Counter[tuple[int, int]] = Counter()
    for chip in _shuffled(chips):
        buildings[chip.place(size)] += chip.buildings
        changes[chip.place(size)] += chip.kind == "changed"
    held: set[tuple[int, int]] = set()

    def share(counts: Counter[tuple[int, int]], places: set[tuple[int, int]]) -> float:
        return sum(counts[place] for place in places) / max(1, counts.total())

    for counts in (changes, buildings):
        for place in +counts:
            spares = all(
                share(one, held | {place}) <= _MOST_HELD_OUT for one in (changes, buildings)
            )
            if spares and share(counts, held) < _HELD_OUT:
                held.add(place)
    if not held and len(built := +buildings) > 1:
        held = {built.most_common()[-1][0]}
    return [replace(chip, split="val") if chip.place(size) in held else chip for chip in chips]
