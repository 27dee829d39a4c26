"""The report as one self-contained HTML file."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from changecap.reports import cards, overview
from changecap.reports.content import Report
from changecap.reports.frames import COLOURS, Ring
from changecap.reports.pictures import Painter, colour_of, legend


def _svg_path(lines: Sequence[Ring]) -> str:
    return "".join("M" + " ".join(f"{x:g} {y:g}" for x, y in line) for line in lines)


def write_html(report: Report, path: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters["svg_path"] = _svg_path
    with Painter(report) as painter, path.open("w", encoding="utf-8", errors="replace") as file:
        page = environment.get_template("report.html").generate(
            report=report,
            painter=painter,
            cards=cards,
            overview=overview,
            colours=COLOURS,
            colour_of=colour_of,
            legend=legend(report),
        )
        file.writelines(page)
