"""Which tiles of the grid a box or an area of interest selects."""

from __future__ import annotations

import os
from collections.abc import Sequence

import shapely

from changecap.arrays import Integers
from changecap.errors import InputError, NoOverlapError
from changecap.imagery.grid import describe_extent
from changecap.imagery.inputs import Imagery
from changecap.imagery.projection import WGS84, project_shapes
from changecap.vectors.placing import box_area, clipped, read_features, tiles_entered


def select_tiles(
    imagery: Imagery,
    *,
    bbox: Sequence[float] | None = None,
    aoi: str | os.PathLike[str] | None = None,
    max_tiles: int,
) -> tuple[Integers, list[str]]:
    """Their ids in order, and warnings about the area's file."""
    grid, ground, after = imagery.grid, imagery.shared, imagery.sources[-1]
    if bbox:
        ground = ground & box_area(bbox, after.placement.crs, grid.crs, ground)
    shapes, warnings = shapely.get_parts(ground), []
    if aoi:
        features = read_features(aoi, grid.crs, imagery.shared)
        shapes, warnings = clipped(features.shapes, ground), features.warnings
        if not len(shapes):
            box = shapely.box(*shapely.total_bounds(features.shapes))
            extent = " ".join(f"{edge:.5f}" for edge in project_shapes(box, grid.crs, WGS84).bounds)
            raise NoOverlapError(
                f"The area of interest {aoi} ({extent}) misses the ground that is to be examined; "
                f"{describe_extent(after)}. Choose an area on it, or check the area's CRS."
            )
    # Estimated first: a wrong unit can mean billions.
    areas = shapely.area(shapes)
    count = areas.sum() / grid.tile_size**2
    if count > max_tiles and aoi and areas.max() / grid.tile_size**2 <= max_tiles:
        count = shapely.union_all(shapes).area / grid.tile_size**2  # they may overlap
    if count <= max_tiles:
        tile_ids = tiles_entered(grid, shapes, ground)
        count = len(tile_ids)
        if not count:
            raise NoOverlapError("The area only touches the imagery's edge. Choose one inside it.")
        if count <= max_tiles:
            return tile_ids, warnings
    raise InputError(
        f"This run would have about {count:,.0f} tiles of {grid.pixel_m:.3g} m pixels, past the "
        f"limit of {max_tiles:,}. Choose an area with --aoi or --bbox, check --resolution, "
        "or raise the limit with --max-tiles."
    )
