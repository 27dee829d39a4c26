"""The north-up grid of tiles that both dates are read onto."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar, overload

import numpy as np
import shapely

from changecap.arrays import TILE as TILE
from changecap.arrays import FloatMap, Integers
from changecap.errors import NoOverlapError, RasterError
from changecap.imagery import projection
from changecap.imagery.projection import WGS84, Geometry
from changecap.imagery.rasters import Number
from changecap.imagery.source import Source

# Both from benchmarks/coarse_pixels.py: enlarged pixels show the model more buildings.
_KEPT_UP_TO = 1.3  # times the model's pixel size
BUILDINGS_UP_TO_M = 3.03  # 3 m, as measured in any CRS
Bounds = tuple[float, float, float, float]
Index = TypeVar("Index", int, Integers)


@dataclass(frozen=True)
class Grid:
    crs: str | None
    left: float
    top: float
    pixel: float  # in the CRS's unit
    pixel_m: float  # on the ground, at the grid's centre
    columns: int
    rows: int

    @property
    def tile_size(self) -> float:
        return TILE * self.pixel

    def tile_id(self, row: Index, column: Index) -> Index:
        return row * self.columns + column + 1

    def position(self, tile_id: Index) -> tuple[Index, Index]:
        """Row and column."""
        return divmod(tile_id - 1, self.columns)

    @overload
    def bounds(self, tile_id: int) -> Bounds: ...
    @overload
    def bounds(self, tile_id: Integers) -> tuple[FloatMap, FloatMap, FloatMap, FloatMap]: ...
    def bounds(self, tile_id: int | Integers) -> tuple[float | FloatMap, ...]:
        row, column = divmod(tile_id - 1, self.columns)
        west, east = (self.left + (column + step) * TILE * self.pixel for step in (0, 1))
        north, south = (self.top - (row + step) * TILE * self.pixel for step in (0, 1))
        return west, south, east, north

    def to_map(self, column: Number, row: Number) -> tuple[Number, Number]:
        return self.left + column * self.pixel, self.top - row * self.pixel

    def shapes_to_map(self, shapes: Geometry) -> Geometry:
        """From the grid's pixel coordinates."""
        return shapely.transform(shapes, lambda xy: np.column_stack(self.to_map(*xy.T)))

    def shapes_to_pixels(self, shapes: Geometry) -> Geometry:
        corner, pixel = np.array([self.left, self.top]), np.array([self.pixel, -self.pixel])
        return shapely.transform(shapes, lambda xy: (xy - corner) / pixel)

    def outline(self) -> shapely.Geometry:
        return shapely.box(self.left, self.top, *self.to_map(self.columns * TILE, self.rows * TILE))

    def tile_at(self, x: float, y: float) -> int | None:
        row, column = (self.top - y) / self.tile_size, (x - self.left) / self.tile_size
        inside = 0 <= row < self.rows and 0 <= column < self.columns
        return int(self.tile_id(int(row), int(column))) if inside else None

    def pixel_area(self, tile_id: int) -> float:
        """Ground square metres at one tile; Web Mercator's vary from north to south."""
        if not self.crs:
            return self.pixel_m**2
        west, south, east, north = self.bounds(tile_id)
        unit = projection.metres_per_unit(self.crs, (west + east) / 2, (south + north) / 2)
        return (self.pixel * unit) ** 2

    def tiles_in(self, area: shapely.Geometry) -> Integers:
        """Ids of the tiles that `area` enters; brushing an edge is not enough."""
        shapely.prepare(area)
        west, south, east, north = area.bounds
        size, slack = self.tile_size, 0.01 * self.pixel if area.area else 0.0

        def span(start: float, end: float, count: int) -> Integers:
            return np.arange(
                max(0, math.floor(start / size)), min(count, math.floor(end / size) + 1)
            )

        columns = span(west - self.left, east - self.left, self.columns)
        chosen = [np.zeros(0, np.int64)]
        for row in span(self.top - north, self.top - south, self.rows):
            ids = self.tile_id(row, columns)
            x0, y0, x1, y1 = self.bounds(ids)
            boxes = shapely.box(x0 + slack, y0 + slack, x1 - slack, y1 - slack)
            chosen.append(ids[shapely.intersects(area, boxes)])
        return np.concatenate(chosen)


def describe_extent(source: Source) -> str:
    crs = WGS84 if source.placement.crs else None
    west, south, east, north = source.footprint(crs).bounds
    x, y = ("longitude", "latitude") if crs else ("x", "y")
    return f"{source.name} covers {x} {west:.5f} to {east:.5f} and {y} {south:.5f} to {north:.5f}"


def _check_comparable(before: Source, after: Source) -> None:
    for has, lacks in ((before, after), (after, before)):
        if has.placement.georeferenced and not lacks.placement.georeferenced:
            raise RasterError(
                f"{has.name} is georeferenced but {lacks.path} has no CRS and no position. "
                "Georeference it, for instance with QGIS's Georeferencer."
            )
        if has.placement.crs and not lacks.placement.crs:
            raise RasterError(
                f"{has.name} has a CRS but {lacks.path} has none. Name its CRS with "
                f"--{'before' if lacks is before else 'after'}-crs or --crs, or assign one to the "
                "file."
            )
    sizes = [f"{s.placement.width} x {s.placement.height}" for s in (before, after)]
    if not after.placement.georeferenced and sizes[0] != sizes[1]:
        raise RasterError(
            f"{before.name} ({sizes[0]}) and {after.name} ({sizes[1]}) have no georeferencing and "
            "differ in size. Georeference them, or crop them to the same ground and size."
        )


def _grid_crs(after: Source) -> str | None:
    crs, centre = after.placement.crs, after.placement.centre
    if crs is None:
        return None
    if projection.parse_crs(crs).is_projected:
        across, up = projection.unit_on_ground(crs, *centre)
        if abs(across / up - 1) < 0.05:  # otherwise houses would be squashed
            return crs
    return projection.local_utm(*map(float, projection.project(*centre, crs, WGS84)))


def _unit_without_crs(after: Source, pixel_size: float | None, learned: float) -> float:
    units = after.pixel_size(1.0)
    if pixel_size:
        return pixel_size / units
    if after.placement.unit_m:
        return after.placement.unit_m
    # A world file in degrees, or of no real scale, says nothing about metres.
    return 1.0 if after.placement.georeferenced and 0.01 <= units <= 100 else learned / units


def _pixel_m(sizes: Sequence[float], learned_m: float, suited_m: Sequence[float]) -> float:
    """For dates with pixels of these sizes."""
    before, after = sizes[0], sizes[-1]
    finest, coarsest = 0.999 * suited_m[0], 1.001 * suited_m[1]
    if max(sizes) <= BUILDINGS_UP_TO_M:
        return after if finest <= after <= min(coarsest, _KEPT_UP_TO * learned_m) else learned_m
    # Too coarse for buildings. A far sharper date would look like change.
    return before if before > max(coarsest, 2.05 * after) else after


def _resolution_warning(sizes: Sequence[float], pixel_m: float, suited_m: Sequence[float]) -> str:
    finest, coarsest = 0.999 * suited_m[0], 1.001 * suited_m[1]
    odd = pixel_m if pixel_m < finest else max(pixel_m, *sizes)
    if finest <= odd <= coarsest:
        return ""
    enlarged = f" It is enlarged to {pixel_m:.3g} m to find more." if odd > 1.01 * pixel_m else ""
    return (
        f"The pixel size of {odd:.3g} m is outside the {suited_m[0]:g} to {suited_m[1]:g} m that "
        f"the model knows. Its captions and outlines are unreliable at this resolution.{enlarged}"
    )


def plan_grid(
    sources: Sequence[Source],
    learned_m: float,
    suited_m: Sequence[float],
    resolution: float | None = None,
    pixel_size: float | None = None,
    grid: Grid | None = None,
) -> tuple[Grid, shapely.Geometry, list[str]]:
    """The grid, the ground that all dates cover, and warnings. The last source is the after."""
    before, after = sources[0], sources[-1]
    _check_comparable(before, after)
    warnings = []
    unit = 1.0 if after.placement.crs else _unit_without_crs(after, pixel_size, learned_m)
    sizes = [source.pixel_size(unit) for source in sources]
    crs = grid.crs if grid else _grid_crs(after)
    covered = after.footprint(crs)
    if grid:
        covered &= grid.outline()
    shared = covered & before.footprint(crs, covered) if covered.area else covered
    if crs:
        x, y = projection.project(*after.placement.centre, after.placement.crs, crs)
        unit = projection.metres_per_unit(crs, float(x), float(y))
    elif not after.placement.unit_m:
        space = "their world files' coordinates" if after.placement.georeferenced else "pixel space"
        warnings.append(
            f"The imagery has no CRS, so the run is in {space}, with pixels taken to be "
            f"{sizes[-1]:.3g} m. Give --pixel-size if they are not."
        )
    if shared.area * unit**2 < min(sizes) ** 2:
        raise NoOverlapError(
            f"The images do not overlap: {describe_extent(before)}; {describe_extent(after)}. "
            "Choose two images of the same place, or check their CRSs."
        )
    if crs and projection.same_crs(crs, after.placement.crs):
        sizes[-1] = math.sqrt(abs(after.placement.transform.determinant)) * unit
    if grid is None:
        west, south, east, north = covered.bounds
        pixel = float(f"{(resolution or _pixel_m(sizes, learned_m, suited_m)) / unit:.14g}")
        columns, rows = (
            max(1, math.ceil((span / pixel - 0.5) / TILE)) for span in (east - west, north - south)
        )
        grid = Grid(crs, west, north, pixel, pixel * unit, columns, rows)
    if warning := _resolution_warning(sizes, grid.pixel_m, suited_m):
        warnings.append(warning)
    return grid, shared, warnings
