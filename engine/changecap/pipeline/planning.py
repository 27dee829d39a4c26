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
from changecap.inference.model_folder import ModelFolder, bundled_models, find_model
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
Scenes = tuple[str, ModelFolder | None]  # which tiles are described, and the scene model if any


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


def _scene_model(named: str | None, model: ModelFolder, asked: bool) -> ModelFolder | None:
    """The one that goes with a change model. Without one, its land cover describes the tiles.

    A model that maps none takes the bundled one, whatever its terms, if scenes are `asked` for.
    """
    if named:
        return find_model(named, "scene")
    bundled = bundled_models("scene")
    if not asked or model.manifest.cover_classes:
        bundled = (one for one in bundled if not _adds_terms(one, model))
    return next(bundled, None)


def _scenes(options: Options, model: ModelFolder, named: str | None) -> Scenes:
    if options.scenes == "none":
        return "none", None
    asked = options.scenes != "auto"
    scene_model = _scene_model(named, model, asked)
    if scene_model or model.manifest.cover_classes:
        return options.scenes if asked else "changed", scene_model
    if asked:
        raise ModelError(
            f"{model.manifest.name} maps no land cover, and this edition has no scene model, so "
            "nothing can describe the tiles. Set --scenes to none, or name a --scene-model."
        )
    return "none", None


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
    scenes = _scenes(options, model, options.scene_model)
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


def _models_of_one_date(options: Options) -> tuple[ModelFolder | None, str | None]:
    """The change model that outlines buildings, and the scene model that was named, if any.

    `model` may name either.
    """
    named = find_model(options.model, None) if options.model else None
    if named and named.manifest.kind == "change":
        if not named.manifest.has_outlines:
            raise ModelError(
                f"{named.path} is a change model that cannot outline one date's buildings. Name a "
                "scene model here, or a newer change model."
            )
        return named, options.scene_model
    if not (name := options.scene_model or options.model):
        return find_model(None, "change"), None
    scene_model = find_model(name, "scene")
    serving = (one for one in bundled_models("change") if not _adds_terms(one, scene_model))
    return next(serving, None), name


def plan_description(date: SourceOptions, options: Options) -> PlannedJob:
    model, named = _models_of_one_date(options)
    if model is None:
        first, second = find_model(named, "scene"), None
    elif scene_model := _scene_model(named, model, asked=True):
        first, second = scene_model, model
    else:
        first, second = model, None
    imagery = _open([date], options, model or first)
    job = DescribeJob(*_job_fields(imagery, options, first), "all", second)
    return _with_tiles(job, imagery, options)


def plan_reconciliation(
    date: SourceOptions, request: RegisterRequest, ledger: Ledger, options: Options
) -> tuple[PlannedJob, Register]:
    """Also reads the register into the `ledger`."""
    model, named = _models_of_one_date(options)
    if model is None:
        raise ModelError("Name a change model with --model: it is what outlines the buildings.")
    scenes, scene_model = _scenes(options, model, named)
    scenes = "none" if scenes == "none" else "all"  # no tile is known to differ until all are done
    imagery = _open([date], options, model)
    job = ReconcileJob(*_job_fields(imagery, options, model), scenes, scene_model)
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
