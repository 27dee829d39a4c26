"""The verbs that need no torch. The command line and the plugin call these too."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from changecap.diagnostics import diagnose, open_gpu
from changecap.inference.model_folder import find_model, installed_models
from changecap.pipeline.executors import Executor
from changecap.pipeline.explaining import Explanation, explain_point, explain_stored
from changecap.pipeline.options import Options, PathLike
from changecap.pipeline.output import Output, output_path
from changecap.pipeline.planning import lay_out
from changecap.pipeline.running import (
    Listener,
    Plan,
    Run,
    Summary,
    describe_plan,
    estimate_seconds,
)
from changecap.results.reading import Result

if TYPE_CHECKING:
    from changecap.reports.writing import Written


def ignore(event: dict[str, Any]) -> None:
    """The listener of those who gave none."""


def _run(
    images: Sequence[PathLike],
    output: PathLike,
    permissions: tuple[bool, bool],
    on_event: Listener,
    cancel: threading.Event | None,
    options: Options,
) -> Summary:
    started = time.monotonic()
    layout = lay_out(images, options)
    executor = Executor(layout, open_gpu)
    path = output_path(output, [*images, options.aoi, options.exclude])
    guarded = Output(path, layout.fingerprint(executor.device), *permissions)
    return Run(executor, guarded, on_event, started)(cancel or threading.Event())


def caption(
    before: PathLike,
    after: PathLike,
    output: PathLike,
    *,
    overwrite: bool = False,
    discard_reviews: bool = False,
    on_event: Listener = ignore,
    cancel: threading.Event | None = None,
    **options: Any,
) -> Summary:
    """Captions what changed, into a GeoPackage. An interrupted run carries on where it stopped.

    `options` are the command's flags, such as `aoi`, `bands` and `threshold`. `on_event` gets
    what `--json` prints. Setting `cancel` ends the run with a partial result.
    """
    permissions, chosen = (overwrite, discard_reviews), Options.from_keywords(options)
    return _run([before, after], output, permissions, on_event, cancel, chosen)


def describe(
    image: PathLike,
    output: PathLike,
    *,
    overwrite: bool = False,
    discard_reviews: bool = False,
    on_event: Listener = ignore,
    cancel: threading.Event | None = None,
    stretch: Sequence[float] | str | None = None,
    **options: Any,
) -> Summary:
    """Captions the scene in each tile of one image. The arguments are those of `caption`."""
    chosen = Options.from_keywords({"after_stretch": stretch, **options})
    return _run([image], output, (overwrite, discard_reviews), on_event, cancel, chosen)


def plan(
    before: PathLike,
    after: PathLike,
    *,
    estimate: bool = True,
    on_event: Listener = ignore,
    cancel: threading.Event | None = None,
    **options: Any,
) -> Plan:
    """Tile count, area, expected time and warnings of a run. Writes nothing."""
    executor = Executor(lay_out([before, after], Options.from_keywords(options)), open_gpu)
    seconds = estimate_seconds(executor, cancel or threading.Event()) if estimate else None
    planned = describe_plan(executor, seconds)
    on_event({"event": "plan", **asdict(planned)})
    return planned


def explain(result: PathLike, tile_id: int, *, device: str = "auto") -> Explanation:
    """Where the model looked for each word of one tile's caption, and its after-image map."""
    return explain_stored(Result(result), tile_id, device, open_gpu)


def caption_point(
    before: PathLike,
    after: PathLike,
    x: float,
    y: float,
    point_crs: str | None = None,
    **options: Any,
) -> Explanation:
    """The tile under one point, as a run would caption it."""
    around = {"aoi": None, "bbox": None, "scenes": "all"}
    chosen = Options.from_keywords(options | around)
    return explain_point(lay_out([before, after], chosen, select=False), x, y, point_crs, open_gpu)


def report(
    result: PathLike, output: PathLike, *, overwrite: bool = False, **options: Any
) -> Written:
    """Writes .html, .pdf, .csv, .xlsx or .geojson. `options` are the command's flags."""
    from changecap.reports.options import ReportOptions
    from changecap.reports.writing import write_report

    chosen = ReportOptions(**{name: value for name, value in options.items() if value is not None})
    return write_report(Result(result), Path(output), chosen, overwrite)


def demo(folder: PathLike = "demo", *, on_event: Listener = ignore) -> Summary:
    """Draws a synthetic before and after scene into `folder`, captions it and writes a report."""
    from changecap.imagery.synthetic import write_demo

    output = output_path(Path(folder) / "synthetic-changes.gpkg")
    before, after = write_demo(output.parent)
    summary = caption(before, after, output, overwrite=True, on_event=on_event)
    report(output, output.with_suffix(".html"), overwrite=True, title="Synthetic demo scene")
    return summary


def models() -> list[dict[str, Any]]:
    """The bundled models, and those in the folders that CHANGECAP_MODELS lists."""
    return [find_model(path, None).summary() for path in installed_models()]


def doctor() -> dict[str, Any]:
    """Versions, models and the device that works. `problems` is empty where all is well."""
    return diagnose()
