"""The report as one self-contained HTML file."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from changecap.reports.content import Report
from changecap.reports.pictures import KIND_COLOURS, SITE_COLOUR, Painter, Ring


def _svg_path(rings: Sequence[Ring]) -> str:
    return "".join("M" + " ".join(f"{x:g} {y:g}" for x, y in ring[:-1]) + "Z" for ring in rings)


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
            overview=painter.overview(),
            cards=painter.cards(),
            colours=KIND_COLOURS,
            site_colour=SITE_COLOUR,
        )
        file.writelines(page)
