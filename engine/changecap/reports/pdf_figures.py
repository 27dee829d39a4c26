"""The PDF's map, pictures and charts."""

from __future__ import annotations

import io
from collections.abc import Sequence

from reportlab.lib.enums import TA_CENTER
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable

from changecap.reports import fonts
from changecap.reports.content import Report
from changecap.reports.cover_map import DOT, CoverMap, Name
from changecap.reports.frames import Frame, Outlines, Pen
from changecap.reports.pictures import Card, Picture, colour_of
from changecap.resultfile.colours import CASING

INK, QUIET = "#1c2530", "#566270"
GAP = 6


def _draw_path(
    canvas: Canvas, rings: Sequence[Sequence[Sequence[float]]], pen: Pen, width: float
) -> None:
    """A dark line under the coloured one makes it show on pale ground."""
    path = canvas.beginPath()
    for first, *rest in rings:
        path.moveTo(*first)
        for corner in rest:
            path.lineTo(*corner)
        path.close()
    canvas.saveState()
    canvas.setLineJoin(1)
    canvas.setFillColor(pen.colour, pen.fill)
    canvas.setStrokeColor(CASING, 0.55)
    canvas.setLineWidth(2 * width)
    canvas.drawPath(path, fill=bool(pen.fill))
    canvas.setStrokeColor(pen.colour, 1)
    canvas.setLineWidth(width)
    canvas.setDash([3, 2] if pen.dashed else [])
    canvas.drawPath(path)
    canvas.restoreState()


def _draw_disc(canvas: Canvas, x: float, y: float, radius: float, colour: str, number: str) -> None:
    canvas.setStrokeColor("white")
    canvas.setLineWidth(0.5)
    canvas.setFillColor(colour)
    canvas.circle(x, y, radius, fill=1)
    size = radius * min(1.15, 2.7 / max(1, len(number)))
    canvas.setFillColor("white")
    canvas.setFont(fonts.BOLD, size)
    canvas.drawCentredString(x, y - 0.35 * size, number)


class _View(Flowable):  # type: ignore[misc]
    """Draws in a picture's own pixels."""

    def __init__(self, report: Report, frame: Frame, width: float) -> None:
        super().__init__()
        self.report, self.frame, self.scale = report, frame, width / frame.width
        self.width, self.height = width, frame.height * self.scale

    def point(self, x: float, y: float) -> tuple[float, float]:
        return x * self.scale, (self.frame.height - y) * self.scale

    def picture(self, jpeg: bytes, outlines: Outlines, line_width: float) -> None:
        canvas, edge = self.canv, self.canv.beginPath()
        edge.rect(0, 0, self.width, self.height)
        canvas.clipPath(edge, stroke=0)
        canvas.drawImage(ImageReader(io.BytesIO(jpeg)), 0, 0, self.width, self.height)
        for pen, rings in outlines:
            if rings:
                on_page = [[self.point(*corner) for corner in ring] for ring in rings]
                _draw_path(canvas, on_page, pen, 0.8 if pen.dashed else line_width)

    def scale_bar(self) -> None:
        length, words = self.frame.scale_bar(self.report.result.grid, self.report.units)
        canvas = self.canv
        canvas.setFillColor("white")
        canvas.rect(4, 4, max(24, length * self.scale) + 6, 14, stroke=0, fill=1)
        canvas.setFillColor(INK)
        canvas.rect(7, 7, length * self.scale, 1.5, stroke=0, fill=1)
        canvas.setFont(fonts.REGULAR, 6.5)
        canvas.drawString(7, 11, words)


class Map(_View):
    def __init__(self, report: Report, shown: CoverMap, width: float) -> None:
        super().__init__(report, shown.frame, width)
        self.shown = shown

    def draw(self) -> None:
        canvas, shown = self.canv, self.shown
        self.picture(shown.picture, shown.outlines, 0.4)
        self.scale_bar()
        for name in shown.names:
            self._name(name)
        for marker in shown.markers:
            (x, y), radius = self.point(marker.x, marker.y), marker.radius * self.scale
            number = "" if marker.radius == DOT else str(marker.number)
            _draw_disc(canvas, x, y, radius, marker.colour, number)
            if marker.number <= self.report.options.max_cards:
                box = (x - radius, y - radius, x + radius, y + radius)
                canvas.linkRect("", f"site-{marker.number}", box, relative=1)
        if shown.north_degrees is not None:
            self._north_arrow(shown.north_degrees)

    def _name(self, name: Name) -> None:
        style = ParagraphStyle(
            "", fontName=fonts.BOLD, fontSize=8, leading=10, textColor=INK, alignment=TA_CENTER
        )
        label, (x, y) = fonts.paragraph(name.text, style), self.point(name.x, name.y)
        width = fonts.width_of(name.text, style) + 8
        _, height = label.wrapOn(self.canv, width, 20)
        x = min(max(0, x - width / 2), self.width - width)
        self.canv.setFillColor("white")
        self.canv.roundRect(x, y - 6, width, height + 1, 2, stroke=0, fill=1)
        label.drawOn(self.canv, x, y - 5.5)

    def _north_arrow(self, degrees: float) -> None:
        canvas = self.canv
        canvas.translate(self.width - 20, self.height - 20)
        canvas.rotate(-degrees)
        canvas.setFillColor("white")
        canvas.circle(0, 0, 14, stroke=0, fill=1)
        canvas.setFillColor(INK)
        arrow = canvas.beginPath()
        arrow.moveTo(0, 11)
        for corner in ((4.5, -1), (0, 2), (-4.5, -1)):
            arrow.lineTo(*corner)
        canvas.drawPath(arrow, stroke=0, fill=1)
        canvas.setFont(fonts.BOLD, 6.5)
        canvas.drawCentredString(0, -10, "N")


class Photo(_View):
    """On a card, the first picture has the scale bar and the last has the number."""

    def __init__(self, report: Report, card: Card, shown: Picture, side: float) -> None:
        super().__init__(report, card.frame, side)
        self.card, self.shown = card, shown

    def draw(self) -> None:
        site, is_thumbnail = self.card.site, self.width < 100
        thin = is_thumbnail or site.is_district
        self.picture(self.shown.jpeg, self.shown.outlines, 0.4 if thin else 0.8)
        if is_thumbnail:
            return
        if self.shown is self.card.pictures[0]:
            self.scale_bar()
        if self.shown is self.card.pictures[-1] and not site.is_district:
            colour = colour_of(self.report, site)
            _draw_disc(self.canv, self.width - 13, self.height - 13, 10, colour, str(site.number))


class Swatch(Flowable):  # type: ignore[misc]
    """In a legend: a pen's line, or a marker's colour."""

    def __init__(self, shown: Pen | str) -> None:
        super().__init__()
        self.shown, self.width, self.height = shown, 11, 9

    def draw(self) -> None:
        if isinstance(self.shown, Pen):
            _draw_path(self.canv, [[(1, 1), (10, 1), (10, 7), (1, 7)]], self.shown, 0.9)
        else:
            _draw_disc(self.canv, 5.5, 4, 4, self.shown, "")


class StackedBar(Flowable):  # type: ignore[misc]
    """Ends in its total, for which it keeps room."""

    def __init__(self, parts: Sequence[tuple[str, float]], total: str, width: float) -> None:
        super().__init__()
        self.parts, self.total, self.width, self.height = parts, total, width, 11

    def draw(self) -> None:
        canvas, x = self.canv, 0.0
        canvas.setStrokeColor(QUIET)
        canvas.setLineWidth(0.25)
        for colour, share in self.parts:
            length = share * (self.width - 60)
            canvas.setFillColor(colour)
            canvas.rect(x, 0, length, self.height, fill=1)
            x += length
        canvas.setFillColor(INK)
        canvas.setFont(fonts.REGULAR, 8)
        canvas.drawString(x + 4, 2.5, self.total)


class Anchor(Flowable):  # type: ignore[misc]
    """A place that links and the PDF's outline lead to."""

    def __init__(self, key: str, title: str, level: int = 0) -> None:
        super().__init__()
        self.key, self.title, self.level = key, title, level

    def draw(self) -> None:
        self.canv.bookmarkHorizontal(self.key, 0, 0)
        self.canv.addOutlineEntry(self.title, self.key, self.level, closed=True)
