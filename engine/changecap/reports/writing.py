"""Picks a report's format by its suffix, and puts the finished files in place."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from changecap.errors import OutputError, OutputExistsError
from changecap.pipeline.output import spare_inputs
from changecap.reports import overview, tables
from changecap.reports.content import Report, build_report
from changecap.reports.options import ReportOptions
from changecap.reports.pdf import write_pdf
from changecap.reports.web_page import write_html
from changecap.reports.workbook import write_xlsx
from changecap.results.reading import Result

Writer = Callable[[Report, Path], None]
_WRITERS: dict[str, Writer] = {
    ".html": write_html,
    ".pdf": write_pdf,
    ".csv": tables.write_csv,
    ".xlsx": write_xlsx,
    ".geojson": tables.write_geojson,
}


@dataclass(frozen=True)
class Written:
    output: str
    layers: str | None  # the GeoPackage that --zones, --known and --register add
    sites: int
    headline: str
    warnings: list[str]
    unmatched_permits: int = 0
    input_facts: list[tuple[str, str]] = field(default_factory=list)  # how the files were read


@dataclass(frozen=True)
class Atlas:
    """The GeoPackage that a print layout reads, and the words that are the same on each page."""

    output: str
    pages: int
    title: str
    units: str
    paper: str
    dates: list[str]
    images: list[str]
    footer: str
    warnings: list[str]
    has_register: bool = False  # it then stands for the first image


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A county is millions of objects that all stay alive, and Python would search them often."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


@_collector_paused()
def _write_files(result: Result, writers: dict[Path, Writer], options: ReportOptions) -> Report:
    """Each is written under another name first, so that a failure leaves the old one whole."""
    spare_inputs(writers, (result.path, options.zones, options.known, options.register))
    for path in writers:
        if path.exists() and not options.overwrite:
            raise OutputExistsError(f"{path} exists. Choose another name, or give --overwrite.")
    report = build_report(result, options)
    partials = {path: path.with_name(f"~{path.name}") for path in writers}
    try:
        for path, write in writers.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            partials[path].unlink(missing_ok=True)
            write(report, partials[path])
        for path, partial in partials.items():
            partial.replace(path)
    except OSError as error:
        raise OutputError(
            f"{path} cannot be written ({error.strerror or error}). Close it where it is open, "
            "make room on its disk, or choose another folder."
        ) from error
    finally:
        for partial in filter(os.path.isfile, partials.values()):
            partial.unlink()
    return report


def write_report(result: Result, output: Path, options: ReportOptions) -> Written:
    output = Path(os.path.abspath(output.expanduser()))
    suffix = output.suffix.lower()
    if suffix not in _WRITERS:
        raise OutputError(f"{output} names no report format. End it in {', '.join(_WRITERS)}.")
    writers, layers = {output: _WRITERS[suffix]}, None
    if options.zones or options.known or options.register:
        layers = output.with_name(f"{output.name}.zones.gpkg")
        writers[layers] = tables.write_zone_layers
    report = _write_files(result, writers, options)
    warnings = report.cautions + report.notes
    if report.cards_note and suffix in (".html", ".pdf"):
        warnings.append(report.cards_note)
    return Written(
        str(output),
        str(layers) if layers else None,
        len(report.sites),
        overview.headline(report),
        warnings,
        len(report.permits.unmatched) if report.permits else 0,
        report.input_facts,
    )


def write_atlas(result: Result, output: Path, options: ReportOptions) -> Atlas:
    report = _write_files(result, {output: tables.write_atlas_layers}, options)
    sources = [report.open_source(date) for date in range(len(report.dates))]
    images = [source.path if source else "" for source in sources]
    return Atlas(
        str(output),
        len(report.sites),
        options.title,
        options.units,
        report.paper,
        report.date_labels,
        images,
        f"{overview.subtitle(report)}. {overview.HOW_TO_READ} {report.terms}",
        report.cautions + report.notes,
        report.is_reconciled,
    )
