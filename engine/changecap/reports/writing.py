"""Picks a report's format by its suffix, and puts the finished files in place."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from changecap.errors import OutputError
from changecap.pipeline.output import spare_inputs
from changecap.reports import pdf, tables, web_page
from changecap.reports.content import build_report
from changecap.reports.options import ReportOptions
from changecap.results.reading import Result

_WRITERS = {
    ".html": web_page.write_html,
    ".pdf": pdf.write_pdf,
    ".csv": tables.write_csv,
    ".xlsx": tables.write_xlsx,
    ".geojson": tables.write_geojson,
}


@dataclass(frozen=True)
class Written:
    output: str
    layers: str | None  # the GeoPackage that --zones and --known add
    sites: int
    headline: str
    warnings: list[str]


def write_report(result: Result, output: Path, options: ReportOptions, overwrite: bool) -> Written:
    output = Path(os.path.abspath(output.expanduser()))
    if output.suffix.lower() not in _WRITERS:
        raise OutputError(f"{output} names no report format. End it in {', '.join(_WRITERS)}.")
    layers = (
        output.with_name(f"{output.name}.zones.gpkg") if options.zones or options.known else None
    )
    writers = {output: _WRITERS[output.suffix.lower()]}
    writers |= {layers: tables.write_zone_layers} if layers else {}
    spare_inputs(writers, (result.path, options.zones, options.known))
    for path in writers:
        if path.exists() and not overwrite:
            raise OutputError(f"{path} exists. Choose another name, or give --overwrite.")
    report = build_report(result, options)
    partials = {path: path.with_name(f"~{path.name}") for path in writers}
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        for path, write in writers.items():
            partials[path].unlink(missing_ok=True)
            write(report, partials[path])
        for path, partial in partials.items():
            partial.replace(path)
    except OSError as error:
        raise OutputError(
            f"{output} cannot be written ({error}). Close it where it is open, "
            "or choose another folder."
        ) from error
    finally:
        for partial in filter(os.path.isfile, partials.values()):
            partial.unlink()
    notices = report.notices + [report.cards_note] * (
        bool(report.cards_note) and output.suffix in (".html", ".pdf")
    )
    return Written(
        str(output), str(layers) if layers else None, len(report.sites), report.headline, notices
    )
