"""The `changecap` command."""

from __future__ import annotations

import io
import os
import sys
from collections import Counter
from typing import Any

import click

import changecap
from changecap.cli import flags, model_commands
from changecap.cli.console import Console, duration, with_console
from changecap.options.register import ReconcileKeywords, UpdatesKeywords
from changecap.options.reports import ReportKeywords
from changecap.options.runs import (
    CaptionKeywords,
    DescribeKeywords,
    PlanKeywords,
    ReplacingKeywords,
    SeriesKeywords,
    WritingKeywords,
)
from changecap.pipeline.outcomes import Summary


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(changecap.__version__, prog_name="changecap")
def commands() -> None:
    """Says in sentences on a map what changed between aerial images.

    Try `changecap demo` first.
    """


def _conclude(console: Console, summary: Summary, *more: str) -> None:
    if console.as_json:
        return  # the run has sent its own `done`
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in summary.skip_reasons.items())
    skipped = f"{summary.skipped:,} skipped" + (f" ({reasons})" if reasons else "")
    counts = f"{summary.tiles - summary.skipped:,} tile(s) described, {skipped}."
    if summary.heatmap:
        counts = (
            f"{summary.changed:,} changed tile(s), {summary.unchanged:,} unchanged, {skipped}; "
            f"{summary.footprints:,} outline(s) on {summary.changed_m2:,.0f} m²."
        )
    if summary.ground_patches:
        counts += f" {summary.ground_patches:,} patch(es) of ground on {summary.ground_m2:,.0f} m²."
    if summary.buildings:
        counts += f" {summary.buildings:,} building(s)."
    if summary.reviews_carried:
        counts += f" Kept {summary.reviews_carried:,} review(s)."
    resumed = (
        f", with {summary.resumed:,} tile(s) kept from an earlier run" if summary.resumed else ""
    )
    written = f"Wrote {summary.output} in {duration(summary.seconds)}{resumed}."
    console.finish(summary, "\n".join([counts, written, *more]))


@commands.command()
@click.argument("before")
@click.argument("after")
@flags.output
@flags.of(CaptionKeywords)
@with_console
def caption(console: Console, **arguments: Any) -> None:
    """Caption what changed between two rasters, or folders of tiles."""
    _conclude(console, changecap.caption(on_event=console, **arguments))


@commands.command()
@click.argument("before")
@click.argument("after")
@click.option("-o", "--output", hidden=True, expose_value=False)
@flags.of(WritingKeywords, hidden=True)  # so that a caption's command line can be planned as it is
@flags.of(PlanKeywords)
@with_console
def plan(console: Console, **arguments: Any) -> None:
    """Show a run's tiles, area, expected time and warnings. Writes nothing."""
    planned = changecap.plan(on_event=console, **arguments)
    console.warn(planned.warnings)
    console.finish(planned, f"Expected time: about {duration(planned.seconds or 0)}.")


@commands.command()
@click.argument("image")
@flags.output
@flags.of(DescribeKeywords)
@with_console
def describe(console: Console, **arguments: Any) -> None:
    """Caption the scene in each tile of one raster."""
    _conclude(console, changecap.describe(on_event=console, **arguments))


@commands.command()
@click.argument("image")
@click.argument("footprints")
@flags.output
@flags.of(ReconcileKeywords)
@with_console
def reconcile(console: Console, **arguments: Any) -> None:
    """Find the buildings that a register lacks, and those in it that are gone."""
    from changecap.results.reading import Result

    summary = changecap.reconcile(on_event=console, **arguments)
    kinds = Counter(row["kind"] for row in Result(str(summary.output)).rows("changes"))
    _conclude(
        console,
        summary,
        f"Not in the register: {kinds['appeared']:,}. Gone: {kinds['removed']:,}. "
        f"Extended: {kinds['altered']:,}.",
    )


@commands.command()
@click.argument("result")
@flags.output
@flags.of(UpdatesKeywords)
@with_console
def updates(console: Console, **arguments: Any) -> None:
    """Export what was accepted after reconcile, as additions and deletions."""
    made = changecap.updates(**arguments)
    console.warn(made.warnings)
    counts = f"{made.additions:,} addition(s) and {made.deletions:,} deletion(s)."
    console.finish(made, f"{counts}\nWrote {made.output}.")


@commands.command()
@click.argument("images", nargs=-1, required=True)
@flags.output
@flags.of(SeriesKeywords)
@with_console
def series(console: Console, **arguments: Any) -> None:
    """Date the changes over several rasters, earliest first.

    Run it again with one more raster to add that date: only the new pair is computed, and
    reviews are kept. --before-... is for the first raster, and --after-... for the others.
    """
    summary = changecap.series(on_event=console, **arguments)
    _conclude(console, summary, f"Dates: {', '.join(summary.dates)}.")


@commands.command()
@click.argument("results", nargs=-1, required=True)
@flags.output
@flags.of(ReplacingKeywords)
@with_console
def merge(console: Console, **arguments: Any) -> None:
    """Join colleagues' copies of a result, and mark their conflicts for review."""
    merged = changecap.merge(**arguments)
    console.warn(merged.warnings)
    console.finish(
        merged,
        f"{merged.reviews:,} review(s), {merged.conflicts:,} in conflict and marked check, "
        f"{merged.unmatched:,} that match nothing.\nWrote {merged.output}.",
    )


@commands.command()
@click.argument("result")
@click.option(
    "-o", "--output", required=True, metavar="FILE", help=".html, .pdf, .csv, .xlsx or .geojson"
)
@flags.of(ReportKeywords)
@with_console
def report(console: Console, **arguments: Any) -> None:
    """Write a report or a table of a result, with its reviews applied."""
    written = changecap.report(**arguments)
    console.warn(written.warnings)
    files = " and ".join(filter(None, (written.output, written.layers)))
    facts = [f"{label}: {text}" for label, text in written.input_facts]
    console.finish(written, "\n".join([*facts, written.headline, f"Wrote {files}."]))


@commands.command()
@click.argument("folder", default="demo")
@with_console
def demo(console: Console, folder: str) -> None:
    """Draw a synthetic scene into FOLDER and caption it."""
    summary = changecap.demo(folder, on_event=console)
    page = str(summary.output).removesuffix(".gpkg") + ".html"
    _conclude(
        console, summary, f"Open {page} in a browser, or the GeoPackage and the two images in QGIS."
    )


@commands.command()
@with_console
def doctor(console: Console) -> None:
    """Report versions, and prove the device with a real inference."""
    from changecap.diagnostics import as_text

    facts = changecap.doctor()
    console.finish(facts, as_text(facts))
    if facts["problems"]:
        sys.exit(2)


@commands.command(hidden=True)
def serve() -> None:
    """Answer the QGIS plugin's requests on stdin and stdout."""
    from changecap.cli.serving import serve_requests

    serve_requests()


for command in model_commands.COMMANDS:
    commands.add_command(command)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the cores belong to the networks
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a Windows code page lacks most letters
    commands(prog_name="changecap", windows_expand_args=False)
