"""Opens the imagery of a run: its dates, their grid, and what the user should know about them."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import shapely

from changecap.imagery.colours import colour_warning
from changecap.imagery.datums import datum_warning
from changecap.imagery.exclusion import Exclusion
from changecap.imagery.grid import Grid, plan_grid
from changecap.imagery.registration import MAX_SHIFT_M, ShiftField
from changecap.imagery.sampling import fitted_stretch
from changecap.imagery.source import (
    Source,
    SourceOptions,
    changed_during_run,
    open_unstretched,
    reading,
)
from changecap.imagery.stamps import Stamp
from changecap.imagery.tiles import TileReader


@dataclass(frozen=True)
class Imagery:
    sources: tuple[Source, ...]  # one date, or before and after
    grid: Grid
    shared: shapely.Geometry  # the ground that all dates cover, in the grid's CRS
    exclude: str | None
    shifts: ShiftField
    warnings: list[str]
    exclude_stamp: Stamp = Stamp()

    @property
    def _stamps(self) -> list[Stamp]:
        return [*(source.stamp for source in self.sources), self.exclude_stamp]

    def fingerprint(self) -> str:
        """Differs whenever a tile's pixels could. Moving the files does not alter it."""
        facts = (
            [[(part.layout, part.placement) for part in s.parts] for s in self.sources],
            [source.stretch for source in self.sources],
            [(stamp.content, stamp.times) for stamp in self._stamps],
            self.exclude and self.exclude.partition("|")[2],
            self.grid,
            self.shifts.limit,
        )
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]

    def check_unchanged(self) -> None:
        """Raises ImageryChangedError if a file has been written to since it was opened."""
        names = [*(source.path for source in self.sources), self.exclude or ""]
        for stamp, name in zip(self._stamps, names, strict=True):
            if (file := stamp.written_since()) or stamp.content_differs():
                raise changed_during_run(file or name)


def _date_warnings(sources: Sequence[Source]) -> list[str]:
    before, after = sources[0], sources[-1]
    if before.date and after.date and before.date > after.date:
        return [
            f"The before image is dated {before.date}, later than the after image ({after.date}). "
            "Swap them, or new buildings will read as removed."
        ]
    if len(sources) == 2 and before.path == after.path and before.parts == after.parts:
        return ["Before and after are the same image, so nothing can have changed."]
    return []


def open_imagery(
    dates: Sequence[SourceOptions],
    *,
    learned_m: float,
    suited_m: Sequence[float],
    resolution: float | None = None,
    pixel_size: float | None = None,
    exclude: str | os.PathLike[str] | None = None,
    register: bool = True,
    grid: Grid | None = None,
) -> Imagery:
    """`learned_m` and `suited_m` are the model's pixel size and range. A given `grid` is kept."""
    sources = [open_unstretched(date) for date in dates]
    unit_m = grid.pixel_m / grid.pixel if grid and not pixel_size else sources[-1].placement.unit_m
    sources = [source.in_unit(unit_m) for source in sources]
    grid, shared, warnings = plan_grid(sources, learned_m, suited_m, resolution, pixel_size, grid)
    exclusion = Exclusion(os.path.abspath(exclude), grid) if exclude else None
    exclude_stamp = exclusion.stamp() if exclusion else Stamp()
    for index, source in enumerate(sources):
        if source.options.stretch is None:
            with reading(os.fspath(source.options.path)):
                stretch = fitted_stretch(source, shared, grid.crs, exclusion)
            sources[index] = replace(source, stretch=stretch)
        warnings += source.warnings()
        flag = "--bands" if len(sources) == 1 else ("--before-bands", "--after-bands")[index]
        warnings.append(colour_warning(sources[index], flag))
        for crs in dict.fromkeys(part.placement.crs for part in source.parts):
            warnings.append(datum_warning(crs, grid.crs, shared))
    warnings += _date_warnings(sources)
    warnings += exclusion.warnings() if exclusion else []
    shifts = ShiftField()
    if len(sources) == 2 and register and grid.pixel_m <= MAX_SHIFT_M:
        with TileReader(sources, grid) as reader:
            shifts = reader.survey(shared)
    warnings = [warning for warning in dict.fromkeys([*warnings, shifts.warning]) if warning]
    path = exclusion.path if exclusion else None
    return Imagery(tuple(sources), grid, shared, path, shifts, warnings, exclude_stamp)
