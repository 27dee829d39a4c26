"""The verbs that read imagery. None needs torch. The command and the plugin call these too."""

from __future__ import annotations

import operator
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from changecap.diagnostics import diagnose, open_gpu
from changecap.events import Listener, ModelFacts, ignore, warning
from changecap.inference.registry import list_models
from changecap.keywords import with_keywords
from changecap.options import PathLike
from changecap.options.runs import CaptionKeywords, DescribeKeywords, PlanKeywords
from changecap.pipeline.estimating import estimate_seconds, plan_event, plan_of
from changecap.pipeline.executors import Executor
from changecap.pipeline.explaining import explain_point, explain_stored
from changecap.pipeline.options import Options, parse_stretch
from changecap.pipeline.outcomes import Explanation, Plan, Summary
from changecap.pipeline.output import Output, output_path
from changecap.pipeline.planning import lay_out
from changecap.pipeline.running import Run
from changecap.report_api import report
from changecap.results.reading import Result

__all__ = [
    "caption",
    "caption_point",
    "demo",
    "describe",
    "doctor",
    "explain",
    "ignore",
    "models",
    "plan",
    "report",
]


def _run(
    images: Sequence[PathLike],
    output: PathLike,
    options: Options,
    on_event: Listener,
    cancel: threading.Event | None,
) -> Summary:
    started = time.monotonic()
    executor = Executor(lay_out(images, options), open_gpu)
    path = output_path(output, [*images, options.aoi, options.exclude])
    guarded = Output(path, executor.fingerprint, options.overwrite, options.discard_reviews)
    return Run([executor], guarded, on_event, started)(cancel or threading.Event())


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
    return _run([before, after], output, Options(**options), on_event, cancel)


@with_keywords(DescribeKeywords, also=PlanKeywords)
def describe(
    image: PathLike,
    output: PathLike,
    *,
    on_event: Listener = ignore,
    cancel: threading.Event | None = None,
    **options: Unpack[DescribeKeywords],
) -> Summary:
    """Captions the scene in each tile of one image. The arguments are those of `caption`."""
    as_after = {
        "after_stretch": parse_stretch("stretch", options.get("stretch")),
        "after_crs": options.get("image_crs"),
        "after_nodata": options.get("nodata"),
    }
    return _run([image], output, Options(**{**as_after, **options}), on_event, cancel)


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
    executor = Executor(lay_out([before, after], Options(**options)), open_gpu)
    seconds = estimate_seconds(executor, cancel or threading.Event()) if estimate else None
    planned = plan_of([executor], seconds)
    on_event(plan_event(planned))
    return planned


def explain(result: PathLike, tile_id: int, *, device: str = "auto") -> Explanation:
    """Where the model looked for each word of one tile's caption, and its after-image map."""
    return explain_stored(Result(result), operator.index(tile_id), device, open_gpu)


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
    chosen = Options(**{**options, "aoi": None, "bbox": None})
    if chosen.scenes != "auto":
        chosen.scenes = "all"
    return explain_point(lay_out([before, after], chosen, select=False), x, y, point_crs, open_gpu)


def demo(folder: PathLike = "demo", *, on_event: Listener = ignore) -> Summary:
    """Draws a synthetic before and after scene into `folder`, captions it and writes a report."""
    from changecap.imagery.synthetic import write_demo

    output = output_path(Path(folder) / "synthetic-changes.gpkg")
    before, after = write_demo(output.parent)
    summary = caption(before, after, output, overwrite=True, on_event=on_event)
    report(output, output.with_suffix(".html"), overwrite=True, title="Synthetic demo scene")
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
