"""The tiles of an office's dataset that show real change or were reviewed, as captioned pairs."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
import shapely

from changecap.arrays import Image, Mask
from changecap.imagery.grid import TILE, Grid
from changecap.imagery.projection import project_shapes
from changecap.resultfile.schema import REVIEWER, Row
from changecap.results.reading import Result
from changecap.training.data import reviewed
from changecap.training.data.pairs import NO_CHANGE
from changecap.training.own.alignment import burned, moved
from changecap.training.own.labels import Labels
from changecap.training.own.places import Chip
from changecap.training.own.provenance import research_only_models
from changecap.training.own.sentences import write_sentences


def _masks(rows: Sequence[Row], tile_id: int, grid: Grid) -> dict[str, Mask]:
    """Of each kind of footprint."""
    row, column = grid.position(tile_id)
    shapes = grid.shapes_to_pixels(np.array([shape["shape"] for shape in rows], object))
    shapes = moved(shapes, (-column * TILE, -row * TILE))
    kinds = np.array([shape["kind"] for shape in rows])
    return {kind: burned(shapes[kinds == kind], (TILE, TILE)) for kind in set(kinds.tolist())}


class RealPairs:
    def __init__(self, folder: Path) -> None:
        self._folder, self._rng = folder, np.random.default_rng(0)
        self._entries: list[Row] = []
        self.changed = 0
        self._cover = reviewed.CoverWriter()

    def _add(
        self,
        split: str,
        dates: Sequence[Image],
        mask: Mask | None,
        changed: bool,
        sentences: Sequence[str],
    ) -> None:
        name = f"{len(self._entries):06}.png"
        marks = None if mask is None else mask * np.uint8(255)
        entry = reviewed.write_pair(self._folder, split, name, dates, marks, changed, sentences)
        self._entries.append(entry)
        self.changed += changed

    def add_changes(self, chip: Chip, pictures: Sequence[Image], labels: Labels) -> None:
        """Not where a building may have changed: such a mask has no value for unknown."""
        for top, left in product(range(0, chip.side, TILE), repeat=2):
            box = np.s_[top : top + TILE, left : left + TILE]
            appeared, removed = labels.appeared[box], labels.removed[box]
            mask = appeared | removed
            if 4 * labels.unsure[box].sum() < mask.sum() and (
                sentences := write_sentences(appeared, removed, self._rng)
            ):
                self._add(chip.split, [one[box] for one in pictures], mask, True, sentences)

    def add_reviews(self, result: Result, grid: Grid, chips: Sequence[Chip]) -> list[str]:
        """Takes what the reviewer decided and drew, and returns warnings.

        An outline by a research-only model would make that model a teacher, so a tile that has
        one teaches only that it changed. Captions are written anew.
        """
        held_out = shapely.STRtree([chip.box.buffer(-1) for chip in chips if chip.split == "val"])
        borrowed, unused, count = research_only_models(result), 0, len(self._entries)
        for seen in reviewed.reviewed_tiles(result):
            ground = project_shapes(np.array([seen.tile["shape"]]), result.grid.crs, grid.crs)
            split = "val" if held_out.query(grid.shapes_to_pixels(ground)[0]).size else "train"
            # An accepted outline that a later run did not find again is kept as the reviewer's.
            carried = result.near("unmatched_reviews", seen.tile["shape"].bounds)
            drawn = not carried and all(one["origin"] == REVIEWER for one in seen.shapes or ())
            if not seen.changed:
                self._add(split, seen.dates, None, False, [NO_CHANGE])
            elif seen.shapes and (drawn or not borrowed):
                masks = _masks(seen.shapes, seen.tile["tile_id"], result.grid)
                empty = np.zeros((TILE, TILE), bool)
                appeared, removed = masks.get("appeared", empty), masks.get("removed", empty)
                sentences = write_sentences(appeared, removed, self._rng)
                self._add(split, seen.dates, np.any([*masks.values()], 0), True, sentences)
            else:
                self._add(split, seen.dates, None, True, [])
                unused += bool(seen.shapes)
            if not (borrowed and carried):
                self._cover.add(self._entries[-1], seen.cover(only_drawn=bool(borrowed)))
        if len(self._entries) == count:
            return [f"{result.path.name} has no reviewed tile, so it adds nothing."]
        if unused:
            return [
                f"The outlines in {unused:,} tile(s) of {result.path.name} are by {borrowed[0]}, "
                "which is for research only. Those tiles teach only that something changed."
            ]
        return []

    def write_index(self) -> None:
        if self._entries:
            reviewed.write_index(self._folder, self._entries)
            self._cover.write(self._folder)
