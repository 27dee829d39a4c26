"""`changecap report`."""

from __future__ import annotations

from typing import Any

import click

import changecap
from changecap.cli import flags
from changecap.cli.console import Console, with_console
from changecap.options.reports import ReportKeywords


@click.command()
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
