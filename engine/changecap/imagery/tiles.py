"""Cuts a block of the grid into aligned tile pairs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from changecap.imagery import registration
from changecap.imagery.bands import Pixels
from changecap.imagery.exclusion import Exclusion
from changecap.imagery.grid import TILE, Grid
from changecap.imagery.reader import Area, Patch, SourceReader, UnreadableWindow
from changecap.imagery.registration import Match, ShiftField
from changecap.imagery.source import Source

NO_DATA, MASKED, UNREADABLE = "no data", "masked", "unreadable"
_PROBES_ACROSS = 4
_LEAST_SHIFT = 1.5  # pixels; the model takes less in its stride


@dataclass(frozen=True)
class Tile:
    """Pixels that either date lacks are black on both, so that no-data is never change."""

    tile_id: int
    dates: tuple[Pixels, ...] = ()
    valid: Pixels | None = None  # None where every pixel is
    shift: tuple[float, float] = (0.0, 0.0)  # grid pixels
    skip_reason: str = ""


@dataclass(frozen=True)
class Block:
    """In tiles."""

    row: int
    column: int
    rows: int
    columns: int

    @classmethod
    def around(cls, tile_id: int, grid: Grid, rows: int, columns: int) -> Block:
        row, column = grid.position(tile_id)
        row, column = row - row % rows, column - column % columns
        return cls(row, column, min(rows, grid.rows - row), min(columns, grid.columns - column))

    @property
    def area(self) -> Area:
        return Area(self.column * TILE, self.row * TILE, self.columns * TILE, self.rows * TILE)

    def places(self) -> list[tuple[int, int]]:
        """Column and row of each tile."""
        return [
            (self.column + across, self.row + down)
            for down in range(self.rows)
            for across in range(self.columns)
        ]


def _tile_area(place: Sequence[int]) -> Area:
    return Area(place[0] * TILE, place[1] * TILE, TILE, TILE)


class _Sheet:
    """One read that tiles are cut from. Where it fails or falls short, tiles are read singly."""

    def __init__(self, reader: SourceReader, area: Area) -> None:
        self.reader, self.area = reader, area
        try:
            self.patch: Patch | None = reader.read(area)
        except UnreadableWindow:
            self.patch = None

    def cut(self, tile: Area) -> Patch:
        x, y = tile.left - self.area.left, tile.top - self.area.top
        if self.patch and 0 <= x <= self.area.width - TILE and 0 <= y <= self.area.height - TILE:
            box = np.s_[y : y + TILE, x : x + TILE]
            return Patch(self.patch.pixels[box], self.patch.valid[box])
        return self.reader.read(tile)


def _whole(shifts: Pixels) -> list[list[int]]:
    """Whole pixels, so that the correction blurs nothing."""
    worthwhile = np.hypot(*shifts.T)[:, None] >= _LEAST_SHIFT
    return list((shifts.round() * worthwhile).astype(int).tolist())


class TileReader:
    """`sources` is one date, or before and after. The before date is moved onto the after date."""

    def __init__(self, sources: Sequence[Source], grid: Grid, exclude: str | None = None) -> None:
        self.grid = grid
        self.readers = [SourceReader(source, grid) for source in sources]
        self._exclusion = Exclusion(exclude, grid) if exclude else None

    def __enter__(self) -> TileReader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for reader in self.readers:
            reader.close()

    def survey(self, shared: Any) -> ShiftField:
        """Probes a fixed lattice over the `shared` ground, whatever the area of interest."""
        grid = self.grid
        west, south, east, north = shared.bounds
        steps = (np.arange(_PROBES_ACROSS) + 0.5) / _PROBES_ACROSS
        points = [
            (west + (east - west) * x, north - (north - south) * y) for y in steps for x in steps
        ]
        probes = []
        for tile_id in sorted({tile for point in points if (tile := grid.tile_at(*point))}):
            place = grid.position(tile_id)[::-1]
            try:
                before, after = (reader.read(_tile_area(place)) for reader in self.readers)
            except UnreadableWindow:
                continue
            probes.append(registration.measure(before, after, place))
        spacing = max(east - west, north - south) / grid.tile_size / _PROBES_ACROSS
        return registration.fit_field([probe for probe in probes if probe], spacing, grid.pixel_m)

    def read_tile(self, tile_id: int, shift: tuple[float, float] = (0, 0)) -> Tile:
        """One tile again, with the shift that a run recorded for it."""
        row, column = self.grid.position(tile_id)
        area, shifts = _tile_area((column, row)), np.array([shift])
        areas = [area.moved(*_whole(shifts)[0]), area][-len(self.readers) :]
        sheets = [_Sheet(reader, at) for reader, at in zip(self.readers, areas, strict=True)]
        return self._cut(sheets, (column, row), shifts[0])

    def read_block(self, block: Block, field: ShiftField, wanted: Sequence[int]) -> list[Tile]:
        """The whole block is read and matched, so a tile never depends on which are `wanted`."""
        places = block.places()
        shifts = field.at(places)
        sheets = [_Sheet(self.readers[-1], block.area)]
        if len(self.readers) == 2:
            offsets = np.array(_whole(shifts))
            (left, top), (across, down) = offsets.min(0).tolist(), np.ptp(offsets, axis=0).tolist()
            area = block.area.moved(left, top)
            sheets.insert(
                0,
                _Sheet(
                    self.readers[0],
                    Area(area.left, area.top, area.width + across, area.height + down),
                ),
            )
            if field.limit:
                shifts = self._refined(sheets, places, shifts, field.limit)
        return [
            self._cut(sheets, place, shift)
            for place, shift in zip(places, shifts, strict=True)
            if self.grid.tile_id(place[1], place[0]) in wanted
        ]

    def _refined(
        self,
        sheets: Sequence[_Sheet],
        places: Sequence[tuple[int, int]],
        shifts: Pixels,
        limit: float,
    ) -> Pixels:
        offsets = _whole(shifts)

        def measured(indices: Sequence[int]) -> list[Match]:
            found = []
            for index in indices:
                area, (across, down) = _tile_area(places[index]), offsets[index]
                try:
                    before, after = sheets[0].cut(area.moved(across, down)), sheets[1].cut(area)
                except UnreadableWindow:
                    continue
                if match := registration.measure(before, after, places[index]):
                    shift = (match.shift[0] + across, match.shift[1] + down)
                    found.append(Match(match.place, shift, match.clarity))
            return [match for match in found if math.hypot(*match.shift) <= limit]

        # A few tiles that bear the survey out spare measuring the rest.
        spot_checks = sorted({0, len(places) // 2 + 1, len(places) - 1} & set(range(len(places))))
        found = measured(spot_checks)
        matches = registration.trusted(found)
        errors = [math.dist(m.shift, shifts[places.index(m.place)]) for m in matches]  # type: ignore[arg-type]
        if errors and max(errors) < _LEAST_SHIFT:
            return shifts
        found += measured([index for index in range(len(places)) if index not in spot_checks])
        matches = registration.trusted(found)
        return registration.shifts_at(matches, places, 2.0) if len(matches) > 1 else shifts

    def _cut(self, sheets: Sequence[_Sheet], place: tuple[int, int], shift: Pixels) -> Tile:
        tile_id, area = self.grid.tile_id(place[1], place[0]), _tile_area(place)
        shift = shift.round(2)  # as it is recorded, so that `read_tile` finds the same pixels
        areas = [area.moved(*_whole(shift[None])[0]), area][-len(sheets) :]
        try:
            patches = [sheet.cut(at) for sheet, at in zip(sheets, areas, strict=True)]
        except UnreadableWindow as error:
            return Tile(tile_id, skip_reason=f"{UNREADABLE}: {error}")
        valid = patches[0].valid & patches[-1].valid
        if not valid.any():
            return Tile(tile_id, skip_reason=NO_DATA)
        if self._exclusion:
            valid &= ~self._exclusion.excluded(area)
            if not valid.any():
                return Tile(tile_id, skip_reason=MASKED)
        if valid.all():
            return Tile(
                tile_id,
                tuple(np.ascontiguousarray(p.pixels) for p in patches),
                None,
                tuple(shift.tolist()),
            )
        return Tile(
            tile_id,
            tuple(p.pixels * valid[..., None] for p in patches),
            valid,
            tuple(shift.tolist()),
        )
