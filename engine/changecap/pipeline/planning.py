"""Turns inputs and options into a job and the tiles that it covers. Nothing is written."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from changecap.arrays import Integers
from changecap.errors import InputError, NoOverlapError
from changecap.imagery.grid import TILE, Grid, describe_extent, plan_grid
from changecap.imagery.projection import WGS84, project_shapes
from changecap.imagery.rasters import stamp_files
from changecap.imagery.registration import MAX_SHIFT_M, ShiftField
from changecap.imagery.source import Source, open_source
from changecap.imagery.tiles import Block, TileReader
from changecap.imagery.vectors import box_area, read_area
from changecap.inference.model_folder import ModelFolder, find_model
from changecap.installation import VERSION
from changecap.pipeline.change import ChangeJob
from changecap.pipeline.describe import DescribeJob
from changecap.pipeline.job import Job
from changecap.pipeline.options import Options, PathLike

BlockTiles = tuple[Block, list[int]]


@dataclass(frozen=True)
class PlannedJob:
    job: Job
    options: Options
    tile_ids: Integers
    area_km2: float
    warnings: list[str]

    def fingerprint(self, device: str) -> str:
        """Differs whenever the result could. Moving the inputs does not alter it."""
        job = self.job
        parts = [
            [
                [(p.stamp, p.layout, p.placement) for p in s.parts] + [s.stretch]
                for s in job.sources
            ],
            job.exclude and stamp_files([job.exclude.partition("|")[0]]),
            [model.hash for model in job.models],
            (job.grid, self.options.register, job.settings(), self.options.min_area),
            (device, VERSION),
        ]
        return hashlib.sha256(repr(parts).encode() + self.tile_ids.tobytes()).hexdigest()[:24]

    def block_shape(self, device: str) -> tuple[int, int]:
        """Rows and columns of tiles."""
        side, parts = 4 if device == "cpu" else 8, [p for s in self.job.sources for p in s.parts]
        if any(part.striped and part.placement.width > 32 * TILE for part in parts):
            return 1, side * side  # so that a row's strips stay in GDAL's cache
        return side, side

    def blocks(self, device: str, tile_ids: Integers) -> Iterator[BlockTiles]:
        """Each block with those of `tile_ids` in it, on a lattice that the area never moves."""
        grid, (down, across) = self.job.grid, self.block_shape(device)
        rows, columns = grid.position(tile_ids)
        blocks = rows // down * grid.columns + columns // across
        order = np.argsort(blocks, kind="stable")
        starts = np.flatnonzero(np.diff(blocks[order], prepend=-1))
        for start, end in pairwise(np.append(starts, len(order))):
            wanted = tile_ids[order[start:end]].tolist()
            yield Block.around(wanted[0], grid, down, across), wanted


def _chosen_ground(options: Options, grid: Grid, shared: Any, after: Source) -> Any:
    ground = shared
    if options.bbox:
        ground = ground & box_area(options.bbox, after.placement.crs, grid.crs, shared)
    if options.aoi:
        area = read_area(options.aoi, grid.crs)
        if not area.intersects(ground):
            extent = " ".join(
                f"{edge:.5f}" for edge in project_shapes(area, grid.crs, WGS84).bounds
            )
            raise NoOverlapError(
                f"The area of interest {options.aoi} ({extent}) misses the ground that is to be "
                f"examined; {describe_extent(after)}. Choose an area on it, "
                "or check the area's CRS."
            )
        ground = ground & area
    return ground


def _select(options: Options, grid: Grid, ground: Any) -> NDArray[Any]:
    count = ground.area / grid.tile_size**2  # estimated first: a wrong unit can mean billions
    if count <= options.max_tiles:
        parts = [grid.tiles_in(part) for part in shapely.get_parts(ground) if not part.is_empty]
        tile_ids = np.unique(np.concatenate([np.zeros(0, np.int64), *parts]))
        count = len(tile_ids)
        if not count:
            raise NoOverlapError("The area only touches the imagery's edge. Choose one inside it.")
        if count <= options.max_tiles:
            return tile_ids
    raise InputError(
        f"This run would have about {count:,.0f} tiles of {grid.pixel_m:.3g} m pixels, past the "
        f"limit of {options.max_tiles:,}. Choose an area with --aoi or --bbox, check --resolution, "
        "or raise the limit with --max-tiles."
    )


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


def _scenes(options: Options, model: ModelFolder) -> tuple[str, ModelFolder | None]:
    """Scene captions that nobody asked for never put research-only terms on a result."""
    if options.scenes == "none":
        return "none", None
    scene_model = find_model(options.scene_model, "scene")
    if options.scenes != "auto":
        return options.scenes, scene_model
    adds_terms = scene_model.manifest.research_only and not model.manifest.research_only
    return ("none", None) if adds_terms and not options.scene_model else ("changed", scene_model)


def lay_out(images: Sequence[PathLike], options: Options, select: bool = True) -> PlannedJob:
    """`images` is one date to describe, or before and after. Without `select`, lists no tiles."""
    two = len(images) == 2
    if two:
        model = find_model(options.model, "change")
        scenes = _scenes(options, model)
    else:
        model = find_model(options.scene_model or options.model, "scene")
    threshold = options.threshold_among(model.manifest.thresholds)
    readings = [options.of_date(date) for date in ("before", "after")[-len(images) :]]
    sources = tuple(
        open_source(image, reading["bands"], reading["stretch"], options.crs)
        for image, reading in zip(images, readings, strict=True)
    )
    suited = (model.manifest.pixel_size_m, model.manifest.pixel_range_m)
    grid, shared, warnings = plan_grid(sources, *suited, options.resolution, options.pixel_size)
    warnings += [warning for source in sources for warning in source.warnings()]
    warnings += _date_warnings(sources)
    ground = _chosen_ground(options, grid, shared, sources[-1])
    tile_ids = _select(options, grid, ground) if select else np.zeros(0, np.int64)

    exclude = os.path.abspath(options.exclude) if options.exclude else None
    with TileReader(sources, grid, exclude) as reader:
        measurable = two and options.register and grid.pixel_m <= MAX_SHIFT_M
        shifts = reader.survey(shared) if measurable else ShiftField()
    warnings += [shifts.warning] if shifts.warning else []
    common = (sources, grid, shifts, exclude, options.device, model, threshold)
    job = ChangeJob(*common, *scenes) if two else DescribeJob(*common)
    pixels = min(len(tile_ids) * TILE**2, shared.area / grid.pixel**2)
    return PlannedJob(
        job, options, tile_ids, pixels * grid.pixel_m**2 / 1e6, list(dict.fromkeys(warnings))
    )
