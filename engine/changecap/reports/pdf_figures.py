"""The PDF's map and pictures."""

from __future__ import annotations

import io

from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable

from changecap.reports import fonts
from changecap.reports.content import Report
from changecap.reports.frames import COLOURS, Frame
from changecap.reports.pictures import Card, Outlines, Overview, legend

INK, QUIET = "#1c2530", "#566270"
GAP = 6


class _Panel:
    """Draws in a picture's own pixels, at a place on the page."""

    def __init__(self, canvas: Canvas, frame: Frame, bottom: float, width: float) -> None:
        self.canvas, self.frame, self.bottom = canvas, frame, bottom
        self.scale = width / frame.width
        self.size = (width, frame.height * self.scale)

    def point(self, x: float, y: float) -> tuple[float, float]:
        return x * self.scale, self.bottom + (self.frame.height - y) * self.scale

    def image(self, data: bytes) -> None:
        self.canvas.drawImage(
            ImageReader(io.BytesIO(data)), 0, self.bottom, *self.size, mask="auto"
        )

    def outline(self, outlines: Outlines, width: float) -> None:
        self.canvas.setLineWidth(width)
        self.canvas.setLineJoin(1)
        for kind, lines in outlines:
            path = self.canvas.beginPath()
            for first, *rest in lines:
                path.moveTo(*self.point(*first))
                for corner in rest:
                    path.lineTo(*self.point(*corner))
            self.canvas.setStrokeColor(COLOURS[kind])
            self.canvas.setDash([3, 2] if kind in ("boundary", "recorded") else [])
            if lines:
                self.canvas.drawPath(path)
        self.canvas.setDash([])

    def scale_bar(self, report: Report) -> None:
        length, words = self.frame.scale_bar(report.result.grid, report.units)
        x, y, canvas = 7, self.bottom + 7, self.canvas
        canvas.setFillColor("white")
        canvas.rect(x - 3, y - 3, max(24, length * self.scale) + 6, 14, stroke=0, fill=1)
        canvas.setFillColor(INK)
        canvas.rect(x, y, length * self.scale, 1.5, stroke=0, fill=1)
        canvas.setFont(fonts.REGULAR, 6.5)
        canvas.drawString(x, y + 4, words)


class Map(Flowable):  # type: ignore[misc]
    def __init__(self, report: Report, overview: Overview, width: float) -> None:
        super().__init__()
        self.report, self.overview = report, overview
        self.width, self.height = width, width * overview.frame.height / overview.frame.width + 16

    def draw(self) -> None:
        canvas, overview = self.canv, self.overview
        panel = _Panel(canvas, overview.frame, 16, self.width)
        panel.image(overview.picture)
        panel.outline(overview.outlines, 0.5)
        canvas.setFont(fonts.BOLD, 6.5)
        canvas.setStrokeColor("white")
        for marker in overview.markers:
            (x, y), radius = panel.point(marker.x, marker.y), 7 if marker.number else 2
            canvas.setFillColor(marker.colour)
            wider = 2 * max(0, len(str(marker.number)) - 3) if marker.number else 0
            canvas.circle(x, y, radius + wider, fill=1)
            if marker.number:
                canvas.setFillColor("white")
                canvas.drawCentredString(x, y - 2.3, str(marker.number))
            if marker.card:
                box = (x - radius, y - radius, x + radius, y + radius)
                canvas.linkRect("", f"site-{marker.card}", box, relative=1)
        panel.scale_bar(self.report)
        self._legend()
        if overview.north_degrees is not None:
            self._north_arrow(overview.north_degrees)

    def _legend(self) -> None:
        canvas, x = self.canv, 1.0
        lines, dots = legend(self.report)
        canvas.setFont(fonts.REGULAR, 7.5)
        canvas.setLineWidth(1.5)
        for name, colour in (dots | lines).items():
            canvas.setStrokeColor(colour)
            canvas.setFillColor(colour)
            if name in dots:
                canvas.circle(x + 5, 6.5, 2, fill=1)
            else:
                canvas.rect(x, 4, 9, 5)
            canvas.setFillColor(QUIET)
            canvas.drawString(x + 13, 4, name)
            x += 23 + canvas.stringWidth(name)
        canvas.setFillColor(QUIET)
        canvas.drawRightString(self.width, 4, "Faded: not examined")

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
        canvas.drawCentredString(0, -10, "N")


class Photo(Flowable):  # type: ignore[misc]
    """One square picture of a card: images on top of each other, then outlines."""

    def __init__(
        self,
        card: Card,
        images: list[bytes],
        outlines: Outlines,
        side: float,
        scale_of: Report | None = None,
    ) -> None:
        super().__init__()
        self.card, self.images, self.outlines, self.scale_of = card, images, outlines, scale_of
        self.width = self.height = side

    def draw(self) -> None:
        panel = _Panel(self.canv, self.card.frame, 0, self.width)
        for image in self.images:
            panel.image(image)
        panel.outline(self.outlines, 0.8 if self.width > 100 else 0.5)
        if self.scale_of:
            panel.scale_bar(self.scale_of)


class Anchor(Flowable):  # type: ignore[misc]
    """A place that links and the PDF's outline lead to."""

    def __init__(self, key: str, title: str, level: int = 0) -> None:
        super().__init__()
        self.key, self.title, self.level = key, title, level

    def draw(self) -> None:
        self.canv.bookmarkHorizontal(self.key, 0, 0)
        self.canv.addOutlineEntry(self.title, self.key, self.level, closed=True)
