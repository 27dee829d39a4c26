"""Cuts the chosen squares out of the imagery, and finds how far the footprints lie off each.

A county's chips do not fit in memory, so they are written first and read again to be labelled.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import shapely

from changecap.arrays import FloatMap, Image, Integers, Mask
from changecap.errors import DatasetError
from changecap.events import Listener, progress
from changecap.imagery.grid import TILE
from changecap.imagery.inputs import Imagery
from changecap.imagery.tiles import Block, TileReader
from changecap.training.data.images import read_rgb, write_picture
from changecap.training.own import alignment
from changecap.training.own.footprints import Fate, Footprints
from changecap.training.own.labels import Labels, View, label_chip
from changecap.training.own.places import Chip, coverage
from changecap.training.own.roofs import RoofModel

_LEAST_VALID = 0.2
_ROOF_EXAMPLES = 40  # chips
_NEIGHBOURHOODS = (1, 5, 25)  # chips
_ENOUGH_TO_ALIGN = 4  # footprints; fewer can fit a wrong roof by chance


class ChipStore:
    def __init__(self, folder: Path, imagery: Imagery, footprints: Footprints) -> None:
        self.folder, self.warnings = folder, list[str]()
        self._imagery, self._footprints = imagery, footprints
        self._tree, self._coverage = shapely.STRtree(footprints.shapes), coverage(footprints)
        self._dates = ("before", "after")[-len(imagery.sources) :]
        self._known: dict[str, Image] = {}  # packed bits, by the chip's name
        self._fits: dict[str, dict[Chip, FloatMap]] = {date: {} for date in self._dates}

    def stems(self, chip: Chip) -> list[str]:
        return [f"{date}/{chip.name}" for date in self._dates]

    @property
    def shift_pixels(self) -> float:
        shifts = (self._shift(chip, "after") for chip in self._fits["after"])
        return float(np.median([math.hypot(*shift) for shift in shifts] or [0]))

    def _near(self, chip: Chip) -> Footprints:
        """In the chip's own pixels."""
        near = self._footprints[np.sort(self._tree.query(chip.box.buffer(alignment.REACH)))]
        shapes = alignment.moved(near.shapes, np.negative(chip.corner))
        return Footprints(shapes, near.fates).joined()

    def _present(self, chip: Chip, date: str) -> Footprints:
        near = self._near(chip)
        absent = Fate.APPEARED if date == "before" else Fate.REMOVED
        return near[np.flatnonzero(near.fates != absent)]

    def _read(self, reader: TileReader, chip: Chip, wanted: set[int]) -> tuple[list[Image], Mask]:
        grid, (left, top) = self._imagery.grid, chip.corner
        first, tiles = grid.tile_id(top // TILE, left // TILE), chip.side // TILE
        block = Block.around(first, grid, tiles, tiles)
        ids = wanted.intersection(grid.tile_id(row, column) for column, row in block.places())
        pictures = [np.zeros((chip.side, chip.side, 3), np.uint8) for _ in self._dates]
        valid = np.zeros((chip.side, chip.side), bool)
        for tile in reader.read_block(block, self._imagery.shifts, sorted(ids)):
            if tile.dates:
                y, x = np.multiply(grid.position(tile.tile_id), TILE) - (top, left)
                box = np.s_[y : y + TILE, x : x + TILE]
                valid[box] = True if tile.valid is None else tile.valid
                for picture, pixels in zip(pictures, tile.dates, strict=True):
                    picture[box] = pixels
        return pictures, valid

    def _keep(self, chip: Chip, pictures: Sequence[Image], known: Mask) -> None:
        self._known[chip.name] = np.packbits(known)
        for date, stem, picture in zip(self._dates, self.stems(chip), pictures, strict=True):
            write_picture(self.folder / f"{stem}.jpg", picture)
            if len(shapes := self._present(chip, date).shapes):
                edges = alignment.edge_directions(picture)
                self._fits[date][chip] = alignment.common_fits(edges, shapes)

    def cut(self, chips: Sequence[Chip], tile_ids: Integers, on_event: Listener) -> list[Chip]:
        """Writes the pictures, and returns the chips that have enough imagery."""
        imagery, wanted, kept = self._imagery, set(tile_ids.tolist()), []
        with TileReader(imagery.sources, imagery.grid, imagery.exclude) as reader:
            for done, chip in enumerate(chips, 1):
                pictures, valid = self._read(reader, chip, wanted)
                mapped = alignment.moved(np.array([self._coverage]), np.negative(chip.corner))
                known = valid & alignment.burned(mapped, valid.shape)
                if known.mean() >= _LEAST_VALID:
                    self._keep(chip, pictures, known)
                    kept.append(chip)
                on_event(progress("cutting", done, len(chips)))
        if not any(chip.buildings for chip in kept):
            raise DatasetError(
                "Wherever there are footprints, the imagery is empty, unreadable or left out. "
                "Check its no-data value and --exclude, and that it is over 100 m wide."
            )
        if 2 * len(kept) < len(chips):
            self.warnings.append(
                f"{len(chips) - len(kept):,} of {len(chips):,} sampled squares were left out, "
                "because the imagery there is mostly empty, unreadable or excluded."
            )
        return kept

    def _shift(self, chip: Chip, date: str) -> tuple[int, int]:
        """That of as few chips around it as have enough footprints to show one clearly."""
        fits = self._fits[date]
        nearest = sorted(fits, key=lambda one: math.dist(one.corner, chip.corner))
        for count in _NEIGHBOURHOODS:
            if sum(one.buildings for one in nearest[:count]) >= _ENOUGH_TO_ALIGN:
                pooled = np.sum([fits[one] for one in nearest[:count]], axis=0)
                if shift := alignment.clear_shift(pooled):
                    return shift
        return 0, 0

    def _picture(self, chip: Chip, date: str) -> Image:
        return read_rgb(self.folder / date / f"{chip.name}.jpg")

    def _known_pixels(self, chip: Chip) -> Mask:
        return np.unpackbits(self._known[chip.name]).reshape(chip.side, chip.side).view(bool)

    def _roof_example(self, chip: Chip, date: str) -> tuple[Image, Mask, Mask]:
        known = self._known_pixels(chip)
        shapes = alignment.moved(self._present(chip, date).shapes, self._shift(chip, date))
        return self._picture(chip, date), alignment.burned(shapes, known.shape), known

    def labelled(self, chips: Sequence[Chip]) -> Iterator[tuple[Chip, list[Image], Labels]]:
        built = [chip for chip in chips if chip.buildings]
        examples = built[:: 1 + len(built) // _ROOF_EXAMPLES]
        models = {
            date: RoofModel.fitted(self._roof_example(chip, date) for chip in examples)
            for date in self._dates
        }
        for chip in chips:
            views = [
                View(self._picture(chip, date), self._shift(chip, date), models[date])
                for date in self._dates
            ]
            labels = label_chip(views, self._near(chip), self._known_pixels(chip))
            yield chip, [view.picture for view in views], labels
