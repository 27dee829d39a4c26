"""The report as a paginated A4 PDF."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reportlab import rl_config
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.platypus import (
    Flowable,
    KeepTogether,
    PageBreak,
    Paragraph,
    SimpleDocTemplate,
    Spacer,
    Table,
)

from changecap.imagery.grid import Grid
from changecap.reports import fonts
from changecap.reports.content import Facts, Report
from changecap.reports.pictures import (
    KIND_COLOURS,
    SITE_COLOUR,
    Card,
    Frame,
    Overview,
    Painter,
    Ring,
)

_MARGIN = 42
_WIDTH = A4[0] - 2 * _MARGIN - 12
_INK, _QUIET, _BLUE = "#1c2530", "#566270", "#14507a"


def _text(text: str, size: float = 8.5, colour: str = _INK, bold: bool = False, **more: Any) -> Any:
    font = fonts.BOLD if bold else fonts.REGULAR
    style = ParagraphStyle(
        "", fontName=font, fontSize=size, leading=1.3 * size, textColor=colour, **more
    )
    return Paragraph(fonts.markup(text), style)


def _heading(text: str) -> Any:
    return _text(text, 13, _BLUE, True, spaceBefore=12, spaceAfter=5, keepWithNext=1)


def _facts(facts: Facts) -> Any:
    padding = [(f"{side}PADDING", (0, 0), (-1, -1), 0.5) for side in ("TOP", "BOTTOM", "LEFT")]
    rows = [[_text(label, colour=_QUIET), _text(text)] for label, text in facts]
    return Table(
        rows, [80, _WIDTH - 80], style=[("VALIGN", (0, 0), (-1, -1), "TOP"), *padding], splitInRow=1
    )


class _Panel:
    """Draws in a picture's own pixels, at a place on the page."""

    def __init__(self, canvas: Any, frame: Frame, left: float, bottom: float, width: float) -> None:
        self.canvas, self.frame, self.left, self.bottom = canvas, frame, left, bottom
        self.scale = width / frame.width
        self.size = (width, frame.height * self.scale)

    def point(self, x: float, y: float) -> tuple[float, float]:
        return self.left + x * self.scale, self.bottom + (self.frame.height - y) * self.scale

    def image(self, data: bytes) -> None:
        self.canvas.drawImage(
            ImageReader(io.BytesIO(data)), self.left, self.bottom, *self.size, mask="auto"
        )

    def outline(self, rings: Sequence[Ring], colour: str, width: float = 0.6) -> None:
        path = self.canvas.beginPath()
        for first, *rest in rings:
            path.moveTo(*self.point(*first))
            for corner in rest:
                path.lineTo(*self.point(*corner))
        self.canvas.setStrokeColor(colour)
        self.canvas.setLineWidth(width)
        if rings:
            self.canvas.drawPath(path)

    def scale_bar(self, grid: Grid) -> None:
        length, words = self.frame.scale_bar(grid)
        x, y, canvas = self.left + 7, self.bottom + 7, self.canvas
        canvas.setFillColor("white")
        canvas.rect(x - 3, y - 3, max(24, length * self.scale) + 6, 14, stroke=0, fill=1)
        canvas.setFillColor(_INK)
        canvas.rect(x, y, length * self.scale, 1.5, stroke=0, fill=1)
        canvas.setFont(fonts.REGULAR, 6.5)
        canvas.drawString(x, y + 4, words)


class _Map(Flowable):
    def __init__(self, report: Report, overview: Overview) -> None:
        super().__init__()
        self.report, self.overview = report, overview
        self.width, self.height = _WIDTH, _WIDTH * overview.frame.height / overview.frame.width + 18

    def draw(self) -> None:
        canvas, frame, report = self.canv, self.overview.frame, self.report
        panel = _Panel(canvas, frame, 0, 18, _WIDTH)
        panel.image(self.overview.picture)
        for site in report.sites:
            panel.outline(frame.rings(site.shape), SITE_COLOUR, 1.2)
        for row in report.overview_footprints(frame.step):
            panel.outline(frame.rings(row["shape"]), KIND_COLOURS[row["kind"]])
        canvas.setFont(fonts.REGULAR, 6.5)
        canvas.setStrokeColor("white")
        for site in reversed(report.cards):
            x, y = panel.point(*frame.place(site.shape))
            canvas.setFillColor(_BLUE)
            canvas.circle(x, y, 7, fill=1)
            canvas.setFillColor("white")
            canvas.drawCentredString(x, y - 2.3, str(site.number))
            canvas.linkRect("", f"site-{site.number}", (x - 7, y - 7, x + 7, y + 7), relative=1)
        panel.scale_bar(report.result.grid)
        self._legend()
        if self.overview.north_degrees is not None:
            self._north_arrow(self.overview.north_degrees)

    def _legend(self) -> None:
        canvas, entries = self.canv, {"site": SITE_COLOUR, **KIND_COLOURS}
        canvas.setFont(fonts.REGULAR, 8)
        canvas.setFillColor(_QUIET)
        canvas.setLineWidth(1.5)
        for index, (name, colour) in enumerate(entries.items()):
            canvas.setStrokeColor(colour)
            canvas.rect(70 * index + 1, 4, 9, 6)
            canvas.drawString(70 * index + 15, 4, name)
        canvas.drawRightString(_WIDTH, 4, "Faded ground was not examined.")

    def _north_arrow(self, degrees: float) -> None:
        canvas = self.canv
        canvas.translate(_WIDTH - 20, self.height - 20)
        canvas.rotate(-degrees)
        canvas.setFillColor("white")
        canvas.circle(0, 0, 14, stroke=0, fill=1)
        canvas.setFillColor(_INK)
        arrow = canvas.beginPath()
        arrow.moveTo(0, 11)
        for corner in ((4.5, -1), (0, 2), (-4.5, -1)):
            arrow.lineTo(*corner)
        canvas.drawPath(arrow, stroke=0, fill=1)
        canvas.drawCentredString(0, -10, "N")


class _Pictures(Flowable):
    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card, self.side = card, (_WIDTH - 12) / 3
        self.width, self.height = _WIDTH, self.side + 14 if card.before and card.after else 0

    def draw(self) -> None:
        canvas, card = self.canv, self.card
        canvas.bookmarkHorizontal(f"site-{card.site.number}", 0, self.height + 30)
        if not card.before or not card.after:
            return
        views = {"Before": [card.before], "After": [card.after]}
        views |= (
            {"Change probability: bright is high": [card.after, card.heat]} if card.heat else {}
        )
        for index, (label, layers) in enumerate(views.items()):
            panel = _Panel(canvas, card.frame, index * (self.side + 6), 14, self.side)
            for layer in layers:
                panel.image(layer)
            if label == "Before":
                panel.scale_bar(card.site.grid)
            for kind, rings in card.outlines() if label == "After" else []:
                panel.outline(rings, KIND_COLOURS[kind])
            canvas.setFont(fonts.REGULAR, 7)
            canvas.setFillColor(_QUIET)
            canvas.drawString(panel.left, 5, label)


def _card(card: Card) -> Any:
    sentence, source = card.site.captions[0]
    title = _text(f"{card.site.number}. {sentence}", 10.5, bold=True, spaceBefore=10)
    return KeepTogether(
        [
            title,
            _text(source, 7.5, _QUIET, spaceAfter=3),
            _Pictures(card),
            _facts(card.site.facts()),
        ]
    )


def _zone_table(report: Report) -> Any:
    rows = [
        [_text(cell, bold=not line, alignment=2 * bool(column)) for column, cell in enumerate(row)]
        for line, row in enumerate(report.zone_table())
    ]
    return Table(
        rows,
        [_WIDTH / 6] * 6,
        style=[("LINEBELOW", (0, 0), (-1, -1), 0.4, "#d5dbe1")],
        repeatRows=1,
    )


def _footer(canvas: Any, document: Any) -> None:
    canvas.setFont(fonts.REGULAR, 7.5)
    canvas.setFillColor(_QUIET)
    canvas.drawRightString(A4[0] - _MARGIN, 24, f"Page {document.page}")


def write_pdf(report: Report, path: Path) -> None:
    fonts.register()
    rl_config.useA85 = 0  # a quarter smaller, and much quicker
    with Painter(report) as painter:
        story = [
            _text(report.options.title, 21, bold=True),
            _text(report.subtitle, 9.5, _QUIET, spaceAfter=8),
            _text(report.headline, 12),
            _heading("Summary"),
            _facts(report.summary()),
            *(_text(warning, colour="#8a5a00", spaceBefore=4) for warning in report.warnings),
            Spacer(0, 10),
            _Map(report, painter.overview()),
        ]
        if report.zones:
            story += [_heading("Change by zone"), _zone_table(report)]
        if report.sites:
            story += [PageBreak(), _heading("Sites"), _text(report.cards_note, colour=_QUIET)]
            story += map(_card, painter.cards())
    story += [_heading("Method"), _facts(report.method() + report.warning_facts())]
    margins = {f"{side}Margin": _MARGIN for side in ("left", "right", "top", "bottom")}
    document = SimpleDocTemplate(
        str(path),
        pagesize=A4,
        title=report.options.title,
        author=report.options.author,
        creator="ChangeCap",
        **margins,
    )
    document.build(story, onFirstPage=_footer, onLaterPages=_footer)
