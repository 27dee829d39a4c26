"""Cuts a block of the grid into aligned tile pairs."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from changecap.arrays import FloatMap, Image, Mask
from changecap.imagery import clouds, registration
from changecap.imagery.exclusion import Exclusion
from changecap.imagery.grid import TILE, Grid
from changecap.imagery.reader import Area, Patch, SourceReader, UnreadableWindow
from changecap.imagery.registration import Match, ShiftField
from changecap.imagery.source import Source, changed_during_run

NO_DATA, MASKED, UNREADABLE = "no data", "masked", "unreadable"
_PROBES_ACROSS = 4
_LEAST_SHIFT = 1.5  # pixels; the model takes less in its stride
_FEW_FILES, _SECONDS_A_FILE = 50, 0.002  # more files than that are checked less often


@dataclass(frozen=True)
class Tile:
    """Pixels that either date lacks are black on both, so that no-data is never change."""

    tile_id: int
    dates: tuple[Image, ...] = ()
    valid: Mask | None = None  # None where every pixel is
    shift: tuple[float, float] = (0.0, 0.0)  # grid pixels
    skip_reason: str = ""
    cloud_pixels: int = 0  # of the valid ones, those that cloud seems to hide on either date
    cloud: Mask | None = None  # where, at a coarser scale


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


def _of_tile(mask: Mask | None, block: Block, row: int, column: int) -> Mask | None:
    """One tile's part of a block's mask, of whatever scale."""
    if mask is None:
        return None
    side = len(mask) // block.rows
    return mask[(row - block.row) * side :, (column - block.column) * side :][:side, :side]


def _whole(shifts: FloatMap) -> list[list[int]]:
    """Whole pixels, so that the correction blurs nothing."""
    worthwhile = np.hypot(*shifts.T)[:, None] >= _LEAST_SHIFT
    return list((shifts.round() * worthwhile).astype(int).tolist())


class TileReader:
    """`sources` is one date, or before and after. The before date is moved onto the after date."""

    def __init__(self, sources: Sequence[Source], grid: Grid, exclude: str | None = None) -> None:
        self.grid = grid
        self.readers = [SourceReader(source, grid) for source in sources]
        self._exclusion = Exclusion(exclude, grid) if exclude else None
        self._next_check = 0.0

    def __enter__(self) -> TileReader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for reader in self.readers:
            reader.close()

    def survey(self, shared: shapely.Geometry) -> ShiftField:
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
        excluded = self._exclusion.excluded(area) if self._exclusion else None
        return self._cut(sheets, (column, row), shifts[0], excluded, None)

    def read_block(self, block: Block, field: ShiftField, wanted: Sequence[int]) -> list[Tile]:
        """The whole block is read and matched, so a tile never depends on which are `wanted`."""
        places = block.places()
        shifts = field.at(places)
        sheets = [_Sheet(self.readers[-1], block.area)]
        if len(self.readers) == 2:
            offsets = np.array(_whole(shifts))
            (left, top), (across, down) = offsets.min(0).tolist(), np.ptp(offsets, axis=0).tolist()
            area = block.area.moved(left, top)
            reach = Area(area.left, area.top, area.width + across, area.height + down)
            sheets.insert(0, _Sheet(self.readers[0], reach))
            if field.limit:
                shifts = self._refined(sheets, places, shifts, field.limit)
        excluded = self._exclusion.excluded(block.area) if self._exclusion else None
        cloud = self._cloud(sheets, block.area)
        tiles = []
        for (column, row), shift in zip(places, shifts, strict=True):
            if self.grid.tile_id(row, column) in wanted:
                at = (block, row, column)
                masks = (_of_tile(excluded, *at), _of_tile(cloud, *at))
                tiles.append(self._cut(sheets, (column, row), shift, *masks))
        self._check_files()
        return tiles

    def _check_files(self) -> None:
        """After reading, so that no tile of a rewritten file is kept."""
        stamps = [reader.source.stamp for reader in self.readers]
        count = sum(len(stamp.files) for stamp in stamps)
        if count > _FEW_FILES and time.monotonic() < self._next_check:
            return
        for stamp in stamps:
            if file := stamp.written_since():
                raise changed_during_run(file)
        self._next_check = time.monotonic() + count * _SECONDS_A_FILE

    def _cloud(self, sheets: Sequence[_Sheet], area: Area) -> Mask | None:
        box = np.s_[: area.height, : area.width]
        patches = [Patch(s.patch.pixels[box], s.patch.valid[box]) for s in sheets if s.patch]
        return clouds.find_cloud(patches, self.grid.pixel_m)

    def _refined(
        self,
        sheets: Sequence[_Sheet],
        places: Sequence[tuple[int, int]],
        shifts: FloatMap,
        limit: float,
    ) -> FloatMap:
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

    def _cut(
        self,
        sheets: Sequence[_Sheet],
        place: tuple[int, int],
        shift: FloatMap,
        excluded: Mask | None,
        cloud: Mask | None,
    ) -> Tile:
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
        if excluded is not None:
            valid &= ~excluded
            if not valid.any():
                return Tile(tile_id, skip_reason=MASKED)
        step = clouds.REDUCTION
        hidden = 0 if cloud is None else int(np.count_nonzero(cloud & valid[::step, ::step]))
        whole = valid.all()
        mask = valid.view(np.uint8)
        dates = tuple(p.pixels.copy() if whole else cv2.copyTo(p.pixels, mask) for p in patches)
        recorded = tuple(shift.tolist())
        return Tile(tile_id, dates, None if whole else valid, recorded, "", hidden * step**2, cloud)
