"""The verbs that make something to send out of a result."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from typing_extensions import Unpack

from changecap.keywords import checked_options, with_keywords
from changecap.options import PathLike
from changecap.options.reports import ReportKeywords
from changecap.results.reading import Result

if TYPE_CHECKING:
    from changecap.reports.writing import Written


@with_keywords(ReportKeywords)
def report(result: PathLike, output: PathLike, **options: Unpack[ReportKeywords]) -> Written:
    """Writes .html, .pdf, .csv, .xlsx or .geojson."""
    from changecap.reports.options import ReportOptions
    from changecap.reports.writing import write_report

    chosen = checked_options(ReportKeywords, options)
    overwrite = chosen.pop("overwrite")
    return write_report(Result(result), Path(output), ReportOptions(**chosen), overwrite)
