"""The verbs that make something to send out of a result."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from typing_extensions import Unpack

from changecap.keywords import with_keywords
from changecap.options import PathLike
from changecap.options.reports import ReportKeywords
from changecap.reports.options import ReportOptions
from changecap.results.reading import Result

if TYPE_CHECKING:
    from changecap.reports.parcels.preview import Parcels, TableFields
    from changecap.reports.writing import Atlas, Written


@with_keywords(ReportKeywords)
def report(result: PathLike, output: PathLike, **options: Unpack[ReportKeywords]) -> Written:
    """Writes .html, .pdf, .csv, .xlsx or .geojson."""
    from changecap.reports.writing import write_report

    chosen = ReportOptions.from_keywords(options)
    written = write_report(Result(result), Path(output), chosen)
    chosen.save()
    return written


@with_keywords(ReportKeywords)
def parcels(result: PathLike, **options: Unpack[ReportKeywords]) -> Parcels:
    """The changed parcels and their permits, as `report` would match them. No report is written."""
    from changecap.reports.content import build_report
    from changecap.reports.parcels.preview import list_parcels

    chosen = ReportOptions.from_keywords(options)
    listed = list_parcels(build_report(Result(result), chosen))
    chosen.save()
    return listed


@with_keywords(ReportKeywords)
def atlas(result: PathLike, output: PathLike, **options: Unpack[ReportKeywords]) -> Atlas:
    """Writes the GeoPackage that the plugin's print layout pages through."""
    from changecap.reports.writing import write_atlas

    chosen = ReportOptions.from_keywords(options)
    written = write_atlas(Result(result), Path(output), chosen)
    chosen.save()
    return written


def table_fields(path: PathLike, encoding: str = "") -> TableFields:
    """The fields of a vector file or a table, for the plugin to offer."""
    from changecap.reports.parcels.preview import fields_of

    return fields_of(os.fspath(path), encoding)
