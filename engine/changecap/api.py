"""The verbs that read imagery. None needs torch. The command and the plugin call these too."""

from __future__ import annotations

import operator
import os
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typing_extensions import Unpack

from changecap.diagnostics import diagnose
from changecap.events import Listener, ModelFacts, ignore, warning
from changecap.imagery.source import SourceOptions
from changecap.inference.registry import list_models
from changecap.keywords import checked_options, with_keywords
from changecap.options import PathLike
from changecap.options.register import ReconcileKeywords, UpdatesKeywords
from changecap.options.runs import (
    CaptionKeywords,
    DescribeKeywords,
    PlanKeywords,
    ReplacingKeywords,
    SeriesImage,
    SeriesKeywords,
)
from changecap.pipeline.estimating import all_sources, estimate_seconds, plan_event, plan_of
from changecap.pipeline.executors import Executor
from changecap.pipeline.explaining import explain_point, explain_stored
from changecap.pipeline.options import Options
from changecap.pipeline.outcomes import Explanation, Plan, Summary
from changecap.pipeline.output import Output, output_path
from changecap.pipeline.output import merge as merge_into
from changecap.pipeline.planning import (
    change_job,
    plan_description,
    plan_pairs,
    plan_reconciliation,
)
from changecap.pipeline.register.ledger import Ledger
from changecap.pipeline.register.loading import RegisterRequest
from changecap.pipeline.register.run import ReconcileRun
from changecap.pipeline.register.updates import Updates, write_updates
from changecap.pipeline.running import Run
from changecap.pipeline.series import SeriesRun, parse_dates
from changecap.report_api import report
from changecap.results.reading import Result

if TYPE_CHECKING:
    from changecap.results.merging import Merged

__all__ = [
    "caption",
    "caption_point",
    "demo",
    "describe",
    "doctor",
    "explain",
    "ignore",
    "merge",
    "models",
    "plan",
    "reconcile",
    "report",
    "series",
    "updates",
]


def _executors(images: Sequence[PathLike | SeriesImage], options: Options) -> list[Executor]:
    return [Executor(pair) for pair in plan_pairs(options.dates(images), options)]


def _only_date(image: PathLike, chosen: Options, given: DescribeKeywords) -> SourceOptions:
    date = SeriesImage(
        path=image,
        stretch=given.get("stretch"),
        crs=given.get("image_crs"),
        nodata=given.get("nodata"),
    )
    return chosen.dates([date])[0]


def _guarded(output: PathLike, executors: Sequence[Executor], *inputs: PathLike) -> Output:
    options, images = executors[0].planned.options, [s.path for s in all_sources(executors)]
    return Output(
        output_path(output, [*images, *inputs, options.aoi, options.exclude]),
        executors[0].fingerprint,
        options.overwrite,
        options.discard_reviews,
        options.reviews_from,
        options.flights,
    )


@with_keywords(CaptionKeywords)
def caption(
    before: PathLike,
    after: PathLike,
    output: PathLike,
    *,
    on_event: Listener = ignore,
    cancel: threading.Event | None = None,
    **options: Unpack[CaptionKeywords],
) -> Summary:
    """Captions what changed, into a GeoPackage. An interrupted run carries on where it stopped.

    `on_event` gets what `--json` prints. Setting `cancel` ends the run with a partial result.
    """
    started, labels = time.monotonic(), parse_dates(options.get("dates"), 2, distinct=False)
    executors = _executors([before, after], Options(**options))
    return Run(executors, _guarded(output, executors), on_event, started, labels)(cancel)


@with_keywords(SeriesKeywords)
def series(
    images: Sequence[PathLike | SeriesImage],
    output: PathLike,
    *,
    on_event: Listener = ignore,
    cancel: threading.Event | None = None,
    **options: Unpack[SeriesKeywords],
) -> Summary:
    """Captions consecutive pairs of `images`, earliest first, into one GeoPackage.

    The same call with one more image computes only the new pair, and keeps the reviews.
    """
    started, count = time.monotonic(), 1 if isinstance(images, str | os.PathLike) else len(images)
    labels = parse_dates(checked_options(SeriesKeywords, options)["dates"], count)
    executors = _executors(images, Options(**options))
    return SeriesRun(executors, labels, _guarded(output, executors), on_event, started)(cancel)


@with_keywords(ReplacingKeywords)
def merge(
    results: Sequence[PathLike], output: PathLike, **options: Unpack[ReplacingKeywords]
) -> Merged:
    """Joins colleagues' copies of a result. Decisions that conflict are marked `check`."""
    paths = [results] if isinstance(results, str | os.PathLike) else list(results)
    return merge_into(paths, output, **checked_options(ReplacingKeywords, options))


@with_keywords(DescribeKeywords, also=PlanKeywords)
def describe(
    image: PathLike,
    output: PathLike,
    *,
    on_event: Listener = ignore,
    cancel: threading.Event | None = None,
    **options: Unpack[DescribeKeywords],
) -> Summary:
    """Describes the scene in each tile of one image. The arguments are those of `caption`."""
    started, chosen = time.monotonic(), Options(**options)
    executors = [Executor(plan_description(_only_date(image, chosen, options), chosen))]
    return Run(executors, _guarded(output, executors), on_event, started)(cancel)


@with_keywords(ReconcileKeywords)
def reconcile(
    image: PathLike,
    footprints: PathLike,
    output: PathLike,
    *,
    on_event: Listener = ignore,
    cancel: threading.Event | None = None,
    **options: Unpack[ReconcileKeywords],
) -> Summary:
    """Compares one image with a register of buildings, which stands for the before date.

    The result is an ordinary change result. The other arguments are those of `caption`.
    """
    started, chosen = time.monotonic(), Options(**options)
    given = checked_options(ReconcileKeywords, options)
    request = RegisterRequest(
        os.fspath(footprints),
        where=given["register_where"],
        id_field=given["register_id_field"],
        crs=given["register_crs"],
        encoding=given["encoding"],
        covers_all=given["register_covers_all"],
    )
    with closing(Ledger()) as ledger:
        date = _only_date(image, chosen, options)
        planned, register = plan_reconciliation(date, request, ledger, chosen)
        executor = Executor(planned)
        guarded = _guarded(output, [executor], footprints)
        return ReconcileRun(executor, register, guarded, on_event, started)(cancel)


@with_keywords(UpdatesKeywords)
def updates(result: PathLike, output: PathLike, **options: Unpack[UpdatesKeywords]) -> Updates:
    """Exports the accepted outlines of `reconcile` as the layers `additions` and `deletions`."""
    return write_updates(Result(result), output, **checked_options(UpdatesKeywords, options))


@with_keywords(PlanKeywords)
def plan(
    before: PathLike,
    after: PathLike,
    *,
    estimate: bool = True,
    on_event: Listener = ignore,
    cancel: threading.Event | None = None,
    **options: Unpack[PlanKeywords],
) -> Plan:
    """Tile count, area, expected time and warnings of a run. Writes nothing."""
    (executor,) = _executors([before, after], Options(**options))
    seconds = estimate_seconds(executor, cancel or threading.Event()) if estimate else None
    planned = plan_of([executor], seconds)
    on_event(plan_event(planned))
    return planned


def explain(result: PathLike, tile_id: int, *, device: str = "auto") -> Explanation:
    """Where the model looked for each word of one tile's caption, and its after-image map."""
    return explain_stored(Result(result), operator.index(tile_id), device)


@with_keywords(PlanKeywords)
def caption_point(
    before: PathLike,
    after: PathLike,
    x: float,
    y: float,
    point_crs: str | None = None,
    **options: Unpack[PlanKeywords],
) -> Explanation:
    """The tile under one point, as a run would caption it."""
    chosen = Options(**options)
    if chosen.scenes == "none":  # one tile's descriptions cost little
        chosen.scenes = "auto"
    first, second = chosen.dates([before, after])
    return explain_point(change_job(first, second, chosen)[0], x, y, point_crs)


def demo(folder: PathLike = "demo", *, on_event: Listener = ignore) -> Summary:
    """Draws a synthetic before and after scene into `folder`, captions it and writes a report."""
    from changecap.imagery.synthetic import parcel_options, write_demo

    output = output_path(Path(folder) / "synthetic-changes.gpkg")
    before, after = write_demo(output.parent)
    summary = caption(before, after, output, overwrite=True, on_event=on_event)
    page, records = output.with_suffix(".html"), parcel_options(output.parent)
    report(output, page, overwrite=True, title="Synthetic demo scene", **records)
    return summary


def models(*, on_event: Listener = ignore) -> list[ModelFacts]:
    """The bundled models, and those that CHANGECAP_MODELS lists. A damaged one is a warning."""
    found, problems = list_models()
    for problem in problems:
        on_event(warning(problem))
    return found


def doctor() -> dict[str, Any]:
    """Versions, models and the device that works. `problems` is empty where all is well."""
    return diagnose()
