"""Turns inputs and options into a job and the tiles that it covers. Nothing is written."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from changecap.arrays import Integers
from changecap.errors import ModelError, RasterError
from changecap.imagery.grid import TILE, Grid
from changecap.imagery.inputs import Imagery, open_imagery
from changecap.imagery.registration import ShiftField
from changecap.imagery.selection import select_tiles
from changecap.imagery.source import Source, SourceOptions
from changecap.imagery.tiles import Block
from changecap.inference.model_folder import ModelFolder, find_model
from changecap.installation import VERSION
from changecap.pipeline.change import ChangeJob
from changecap.pipeline.describe import DescribeJob
from changecap.pipeline.job import Job
from changecap.pipeline.options import Options
from changecap.pipeline.register.comparing import THRESHOLDS
from changecap.pipeline.register.job import ReconcileJob
from changecap.pipeline.register.ledger import Ledger
from changecap.pipeline.register.loading import Register, RegisterRequest, load_register

BlockTiles = tuple[Block, list[int]]


def block_shape(job: Job, device: str) -> tuple[int, int]:
    """Rows and columns of tiles."""
    side, parts = 4 if device == "cpu" else 8, [p for source in job.sources for p in source.parts]
    if any(part.striped and part.placement.width > 32 * TILE for part in parts):
        return 1, side * side  # so that a row's strips stay in GDAL's cache
    return side, side


@dataclass(frozen=True)
class PlannedJob:
    job: Job
    imagery: Imagery
    options: Options
    tile_ids: Integers
    area_km2: float
    warnings: list[str]

    def fingerprint(self, device: str) -> str:
        """Differs whenever the result could. Moving the inputs does not alter it."""
        hashes = [model.hash for model in self.job.models]
        settings = (self.job.settings(), float(self.options.min_area), device, VERSION)
        parts = (self.imagery.fingerprint(), hashes, settings)
        return hashlib.sha256(repr(parts).encode() + self.tile_ids.tobytes()).hexdigest()[:24]

    def blocks(self, device: str, tile_ids: Integers) -> Iterator[BlockTiles]:
        """Each block with those of `tile_ids` in it, on a lattice that the area never moves."""
        grid, (down, across) = self.job.grid, block_shape(self.job, device)
        rows, columns = grid.position(tile_ids)
        blocks = rows // down * grid.columns + columns // across
        order = np.argsort(blocks, kind="stable")
        starts = np.flatnonzero(np.diff(blocks[order], prepend=-1))
        for start, end in pairwise(np.append(starts, len(order))):
            wanted = tile_ids[order[start:end]].tolist()
            yield Block.around(wanted[0], grid, down, across), wanted


def _adds_terms(extra: ModelFolder, model: ModelFolder) -> bool:
    """A model that nobody asked for never puts research-only terms on a result."""
    return extra.manifest.research_only and not model.manifest.research_only


def _scenes(options: Options, model: ModelFolder) -> tuple[str, ModelFolder | None]:
    if options.scenes == "none":
        return "none", None
    scene_model = find_model(options.scene_model, "scene")
    if options.scenes != "auto":
        return options.scenes, scene_model
    if _adds_terms(scene_model, model) and not options.scene_model:
        return "none", None
    return "changed", scene_model


def _open(
    dates: Sequence[SourceOptions], options: Options, model: ModelFolder, grid: Grid | None = None
) -> Imagery:
    return open_imagery(
        dates,
        learned_m=model.manifest.pixel_size_m,
        suited_m=model.manifest.pixel_range_m,
        resolution=options.resolution,
        pixel_size=options.pixel_size,
        exclude=options.exclude,
        register=options.register,
        grid=grid,
    )


def _job_fields(
    imagery: Imagery, options: Options, model: ModelFolder
) -> tuple[tuple[Source, ...], Grid, ShiftField, str | None, str, ModelFolder, float]:
    threshold = options.threshold_among(model.manifest.thresholds)
    place = (imagery.sources, imagery.grid, imagery.shifts, imagery.exclude)
    return *place, options.device, model, threshold


def change_job(
    before: SourceOptions, after: SourceOptions, options: Options, grid: Grid | None = None
) -> tuple[ChangeJob, Imagery]:
    model = find_model(options.model, "change")
    scenes = _scenes(options, model)
    imagery = _open([before, after], options, model, grid)
    return ChangeJob(*_job_fields(imagery, options, model), *scenes), imagery


def _with_tiles(job: Job, imagery: Imagery, options: Options) -> PlannedJob:
    tile_ids, warnings = select_tiles(
        imagery, bbox=options.bbox, aoi=options.aoi, max_tiles=options.max_tiles
    )
    pixels = min(len(tile_ids) * TILE**2, imagery.shared.area / job.grid.pixel**2)
    area_km2 = pixels * job.grid.pixel_m**2 / 1e6
    return PlannedJob(job, imagery, options, tile_ids, area_km2, imagery.warnings + warnings)


def plan_pairs(dates: Sequence[SourceOptions], options: Options) -> list[PlannedJob]:
    """Consecutive pairs, all on the first one's grid, which a later date therefore never moves."""
    planned: list[PlannedJob] = []
    for before, after in pairwise(dates):
        grid = planned[0].job.grid if planned else None
        if planned:  # a date has one stretch, whichever pair it is in
            fitted = planned[-1].job.sources[-1].stretch
            before = replace(before, stretch=(fitted.low, fitted.high))
        planned.append(_with_tiles(*change_job(before, after, options, grid), options))
    return planned


def _describing_models(options: Options) -> tuple[ModelFolder, ModelFolder | None]:
    """The scene model, and the change model that outlines buildings. `model` may name either."""
    named = find_model(options.model, None) if options.model else None
    if named and named.manifest.kind == "change":
        if not named.manifest.has_outlines:
            raise ModelError(
                f"{named.path} is a change model that cannot outline one date's buildings. Name a "
                "scene model here, or a newer change model."
            )
        return find_model(options.scene_model, "scene"), named
    scene_model = find_model(options.scene_model or options.model, "scene")
    bundled = find_model(None, "change")
    serves = bundled.manifest.has_outlines and not _adds_terms(bundled, scene_model)
    return scene_model, bundled if serves else None


def plan_description(date: SourceOptions, options: Options) -> PlannedJob:
    model, building_model = _describing_models(options)
    imagery = _open([date], options, building_model or model)
    job = DescribeJob(*_job_fields(imagery, options, model), building_model)
    return _with_tiles(job, imagery, options)


def plan_reconciliation(
    date: SourceOptions, request: RegisterRequest, ledger: Ledger, options: Options
) -> tuple[PlannedJob, Register]:
    """Also reads the register into the `ledger`."""
    scene_model, model = _describing_models(options)
    if model is None:
        raise ModelError("Name a change model with --model: it is what outlines the buildings.")
    unwanted = options.scenes == "auto" and _adds_terms(scene_model, model)
    scenes = None if unwanted or options.scenes == "none" else scene_model
    imagery = _open([date], options, model)
    job = ReconcileJob(*_job_fields(imagery, options, model), scenes)
    if job.coarse:
        raise RasterError(
            f"{imagery.sources[0].name} is too coarse to show buildings, so all of the register "
            "would seem to be gone. Give an image with pixels of 3 m or less; 0.5 m is best."
        )
    planned = _with_tiles(job, imagery, options)
    register = load_register(request, imagery, planned.tile_ids, ledger)
    job = replace(
        job, threshold=options.threshold_among(THRESHOLDS), register_digest=register.digest
    )
    return replace(planned, job=job, warnings=planned.warnings + register.warnings), register
