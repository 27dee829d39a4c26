"""The north-up grid of tiles that both dates are read onto."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from changecap.errors import NoOverlapError, RasterError
from changecap.imagery import projection
from changecap.imagery.projection import WGS84
from changecap.imagery.source import Source

TILE = 256
Bounds = tuple[float, float, float, float]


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

    def tile_id(self, row: Any, column: Any) -> Any:
        return row * self.columns + column + 1

    def position(self, tile_id: Any) -> tuple[Any, Any]:
        """Row and column."""
        return divmod(tile_id - 1, self.columns)

    def bounds(self, tile_id: Any) -> tuple[Any, Any, Any, Any]:
        row, column = self.position(tile_id)
        west, south = self.to_map(column * TILE, (row + 1) * TILE)
        east, north = self.to_map((column + 1) * TILE, row * TILE)
        return west, south, east, north

    def to_map(self, column: Any, row: Any) -> tuple[Any, Any]:
        return self.left + column * self.pixel, self.top - row * self.pixel

    def shapes_to_map(self, shapes: Any) -> Any:
        """From the grid's pixel coordinates."""
        return shapely.transform(shapes, lambda xy: np.column_stack(self.to_map(*xy.T)))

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

    def tiles_in(self, area: Any) -> NDArray[Any]:
        """Ids of the tiles that `area` enters; brushing an edge is not enough."""
        shapely.prepare(area)
        west, south, east, north = area.bounds
        size, slack = self.tile_size, 0.01 * self.pixel if area.area else 0.0

        def span(start: float, end: float, count: int) -> NDArray[Any]:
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


def footprint(source: Source, crs: str | None, within: Any = None) -> Any:
    return shapely.union_all([part.placement.outline(crs, within) for part in source.parts])


def describe_extent(source: Source) -> str:
    crs = WGS84 if source.placement.crs else None
    west, south, east, north = footprint(source, crs).bounds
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
                f"{has.name} has a CRS but {lacks.path} has none. Name its CRS with --crs, or "
                "assign one to the file."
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
    # A world file in degrees, or of no real scale, says nothing about metres.
    return 1.0 if after.placement.georeferenced and 0.01 <= units <= 100 else learned / units


def plan_grid(
    sources: Sequence[Source],
    learned_m: float,
    suited_m: Sequence[float],
    resolution: float | None = None,
    pixel_size: float | None = None,
) -> tuple[Grid, Any, list[str]]:
    """The grid, the ground that all dates cover, and warnings. The last source is the after."""
    before, after = sources[0], sources[-1]
    _check_comparable(before, after)
    warnings = []
    unit = 1.0 if after.placement.crs else _unit_without_crs(after, pixel_size, learned_m)
    sizes = [source.pixel_size(unit) for source in sources]
    crs = _grid_crs(after)
    covered = footprint(after, crs)
    shared = covered & footprint(before, crs, covered) if covered.area else covered
    if crs:
        x, y = projection.project(*after.placement.centre, after.placement.crs, crs)
        unit = projection.metres_per_unit(crs, float(x), float(y))
    else:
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

    finest, coarsest = 0.999 * suited_m[0], 1.001 * suited_m[1]
    pixel_m = sizes[-1] if sizes[-1] >= finest else learned_m
    if sizes[0] > max(coarsest, 2.05 * pixel_m):  # a far sharper date would look like change
        pixel_m = sizes[0]
    pixel_m = resolution or pixel_m
    if not finest <= max(pixel_m, *sizes) <= coarsest or pixel_m < finest:
        odd = pixel_m if pixel_m < finest else max(pixel_m, *sizes)
        warnings.append(
            f"The pixel size of {odd:.3g} m is outside the {suited_m[0]:g} to {suited_m[1]:g} m "
            "that the model knows. Its captions and footprints are unreliable at this resolution."
        )
    west, south, east, north = covered.bounds
    pixel = float(f"{pixel_m / unit:.14g}")
    columns, rows = (
        max(1, math.ceil((span / pixel - 0.5) / TILE)) for span in (east - west, north - south)
    )
    return Grid(crs, west, north, pixel, pixel * unit, columns, rows), shared, warnings
