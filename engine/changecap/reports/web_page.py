"""The report as one self-contained HTML file."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from changecap.reports import appendix, cards, cover_map, land_tables, listings, overview, pictures
from changecap.reports.content import Report
from changecap.reports.frames import Ring
from changecap.reports.wording import VERDICT_WORDS, noun_for, shortened
from changecap.resultfile.colours import CASING
from changecap.resultfile.cover_words import class_name


def _svg_path(rings: Sequence[Ring]) -> str:
    return "".join("M" + " ".join(f"{x:g} {y:g}" for x, y in ring) + "Z" for ring in rings)


def _choices(report: Report) -> dict[str, dict[str, str]]:
    """Of each list that filters the cards: its values, with their words."""
    changes = [change for site in report.cards for change in site.changes]
    kinds = {kind: noun_for(2, phrase) for kind, phrase in report.phrases.items()}
    kinds["ground"] = "ground"
    found = {change.kind for change in changes}
    verdicts = sorted({site.verdict for site in report.cards})
    choices = {
        "review": {verdict: VERDICT_WORDS.get(verdict, verdict) for verdict in verdicts},
        "kind": {kind: words for kind, words in kinds.items() if kind in found},
    }
    if report.permits and not report.options.hide_known:
        choices["permit"] = {words: words for words in ("no permit", "permitted")}
    if report.has_cover:
        for date, word in enumerate(("was", "became")):
            classes = sorted(filter(None, {change.covers[date] for change in changes}))
            choices[word] = {cover: f"{word} {class_name(cover)}" for cover in classes}
    return choices


def write_html(report: Report, path: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters |= {"svg_path": _svg_path, "shortened": shortened}
    with (
        pictures.Painter(report) as painter,
        path.open("w", encoding="utf-8", errors="replace") as file,
    ):
        page = environment.get_template("report.html").generate(
            report=report,
            painter=painter,
            map=cover_map.cover_map(painter, 1.0),
            answers=land_tables.answers(report),
            to_check=listings.permits_to_check(report),
            choices=_choices(report),
            appendix=appendix,
            cards=cards,
            overview=overview,
            pictures=pictures,
            printed=listings.printed,
            casing=CASING,
            dot=cover_map.DOT,
        )
        file.writelines(page)
