"""The report as a PDF. Page one answers the question; cards follow, then tables and the method."""

from __future__ import annotations

from pathlib import Path

from reportlab import rl_config
from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.pagesizes import A4, LETTER
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import (
    CondPageBreak,
    Flowable,
    HRFlowable,
    KeepTogether,
    LongTable,
    PageBreak,
    SimpleDocTemplate,
    Spacer,
    Table,
)

from changecap.reports import cards, fonts, overview
from changecap.reports.cards import Facts
from changecap.reports.content import Report
from changecap.reports.overview import Listing
from changecap.reports.pdf_figures import GAP, INK, QUIET, Anchor, Map, Photo
from changecap.reports.pictures import Card, Painter, colour_of
from changecap.reports.wording import some_of

_MARGIN = 40
_BLUE, _AMBER, _RULE, _TINT = "#14507a", "#8a5a00", "#d5dbe1", "#eef3f7"
_ALL = (0, 0), (-1, -1)
_THUMBNAIL = 56
_PHOTO = {"a4": 160, "letter": 148}  # so that three cards fit a page
_SHORT_FACT = 44  # letters
Story = list[Flowable]


def _tight(vertical: float = 0.5, right: float = GAP) -> list[tuple[object, ...]]:
    paddings = {"TOP": vertical, "BOTTOM": vertical, "LEFT": 0, "RIGHT": right}
    return [
        ("VALIGN", *_ALL, "TOP"),
        *((f"{side}PADDING", *_ALL, n) for side, n in paddings.items()),
    ]


class _Pages:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.size = LETTER if report.paper == "letter" else A4
        self.width = self.size[0] - 2 * _MARGIN - 12
        self.unprintable: set[str] = set()

    def text(
        self, text: str, size: float = 8.5, colour: str = INK, bold: bool = False, **more: float
    ) -> Flowable:
        self.unprintable |= fonts.unprintable(text)
        font = fonts.BOLD if bold else fonts.REGULAR
        style = ParagraphStyle(
            "", fontName=font, fontSize=size, leading=1.3 * size, textColor=colour, **more
        )
        return fonts.paragraph(text, style)

    def heading(self, text: str) -> Story:
        words = self.text(text, 12, _BLUE, True, spaceBefore=9, spaceAfter=4)
        return [CondPageBreak(80), Anchor(text, text), words]

    def facts(self, facts: Facts) -> Flowable:
        rows = [[self.text(label, colour=QUIET), self.text(text)] for label, text in facts]
        return Table(rows, [86, self.width - 86], style=_tight(), splitInRow=1)

    def card_facts(self, facts: Facts) -> Flowable:
        """Two to a line where they are short."""
        if any(len(text) > _SHORT_FACT for _, text in facts):
            return self.facts(facts)
        cells = [[self.text(label, colour=QUIET), self.text(text)] for label, text in facts]
        cells += [[[], []]] * (len(cells) % 2)
        rows = [left + right for left, right in zip(cells[::2], cells[1::2], strict=True)]
        return Table(rows, [54, self.width / 2 - 54] * 2, style=_tight())

    def key_figures(self) -> Flowable:
        figures = overview.key_figures(self.report)
        cells = [[self.text(n, 18, _BLUE, True), self.text(what, 8, QUIET)] for n, what in figures]
        style = [("BACKGROUND", *_ALL, _TINT), ("INNERGRID", *_ALL, GAP, "white")]
        style += [("LEFTPADDING", *_ALL, 10), ("BOTTOMPADDING", *_ALL, 6), ("VALIGN", *_ALL, "TOP")]
        return Table([cells], self.width / len(cells), style=style, spaceAfter=8)

    def find(self, card: Card) -> list[Flowable | Story]:
        report, site = self.report, card.site
        ends = [card.pictures[0], card.pictures[-1]] if len(card.pictures) > 1 else []
        photos = [Photo(card, [end.jpeg], end.outlines, _THUMBNAIL) for end in ends]
        words = [
            self.text(cards.title(report, site)[:80], 9, bold=True),
            self.text(cards.summary(report, site), 8),
            self.text(overview.reference(report, site), 7.5, QUIET),
        ]
        return [*photos, words] if photos else [[], [], words]

    def largest_finds(self, painter: Painter) -> Story:
        finds = [painter.card(site) for site in overview.largest_finds(self.report)]
        if not finds:
            return []
        cells = [self.find(card) for card in finds] + [[[], [], []]] * (len(finds) % 2)
        rows = [left + right for left, right in zip(cells[::2], cells[1::2], strict=True)]
        side = _THUMBNAIL if len(finds[0].pictures) > 1 else 0
        widths = [side + 2, side + GAP, self.width / 2 - 2 * side - 2 - GAP] * 2
        return [
            *self.heading(overview.finds_title(self.report)),
            Table(rows, widths, style=_tight(2, 2)),
        ]

    def first_page(self, painter: Painter) -> Story:
        report = self.report
        # The map takes what room the page has left.
        tallest = (0.72 if self.size == A4 else 0.58) - 0.045 * len(report.warnings)
        return [
            self.text(report.options.title, 20, bold=True),
            self.text(overview.subtitle(report), 9.5, QUIET, spaceAfter=6),
            self.text(overview.headline(report), 11.5, spaceAfter=8),
            self.key_figures(),
            Map(report, painter.overview(tallest), self.width),
            *self.largest_finds(painter),
            Spacer(0, GAP),
            self.facts(overview.key_facts(report)),
        ]

    def photos(self, card: Card) -> Story:
        views = [(p.label, [p.jpeg], p.outlines) for p in card.pictures]
        if card.heat:
            layers = [card.pictures[-1].jpeg, card.heat]
            views.append(("Change probability: bright is high", layers, []))
        across = 4 if len(views) > 3 else 3
        side = min(_PHOTO[self.report.paper], (self.width + GAP) / across - GAP)
        cells = [
            [
                Photo(card, images, lines, side, None if n else self.report),
                self.text(label, 7, QUIET),
            ]
            for n, (label, images, lines) in enumerate(views)
        ]
        cells += [[]] * (-len(cells) % across)
        rows = [cells[start : start + across] for start in range(0, len(cells), across)]
        widths = [side + GAP] * (across - 1) + [side]
        return [Table(rows, widths, style=_tight(1, 0), hAlign="LEFT")] if rows else []

    def card(self, card: Card) -> Flowable:
        report, site = self.report, card.site
        title = cards.numbered_title(report, site)
        colour = colour_of(site) if report.permits else INK
        top = [
            [self.text(title, 11, bold=True), self.text(cards.summary(report, site), 9.5, colour)],
            self.text(cards.small_print(site), 7.5, QUIET, alignment=TA_RIGHT),
        ]
        return KeepTogether(
            [
                Anchor(f"site-{site.number}", title, 1),
                HRFlowable("100%", 0.4, color=_RULE, spaceBefore=5, spaceAfter=3),
                Table([top], [self.width - 140, 140], style=_tight(1, 0), spaceAfter=2),
                *self.photos(card),
                self.card_facts(cards.facts(report, site)),
            ]
        )

    def listing(self, listing: Listing) -> Story:
        lines = [listing.heading, *listing.rows]
        # Plain strings are far quicker to set than paragraphs, and numbers need no more.
        rows = [
            [
                cell if column in listing.numeric else self.text(cell, 8, bold=not n)
                for column, cell in enumerate(line)
            ]
            for n, line in enumerate(lines)
        ]
        letters = [4 + min(40, max(map(len, column))) for column in zip(*lines, strict=True)]
        widths = [self.width * count / sum(letters) for count in letters]
        style = [*_tight(2, 12), ("LINEBELOW", *_ALL, 0.4, _RULE), ("TEXTCOLOR", *_ALL, INK)]
        style += [("FONT", *_ALL, fonts.REGULAR, 8), ("FONT", (0, 0), (-1, 0), fonts.BOLD, 8)]
        style += [("ALIGN", (column, 0), (column, -1), "RIGHT") for column in listing.numeric]
        note = [self.text(listing.note, colour=QUIET)] * bool(listing.note)
        return [
            *self.heading(listing.title),
            LongTable(rows, widths, style=style, repeatRows=1),
            *note,
        ]

    def story(self) -> Story:
        report, rest = self.report, []
        with Painter(report) as painter:
            first = self.first_page(painter)
            if report.cards:
                rest += [PageBreak(), *self.heading(f"{report.noun.capitalize()}s")]
                rest += map(self.card, painter.cards())
        rest += [self.text(report.cards_note, colour=QUIET, spaceBefore=GAP)]
        rest += [PageBreak()] * bool(report.cards)
        rest += [*self.heading("Summary"), self.facts(overview.summary(report))]
        for listing in overview.listings(report):
            rest += self.listing(listing)
        rest += [*self.heading("Method"), self.facts(overview.method(report))]
        if self.unprintable:
            codes = some_of([f"U+{ord(letter):04X}" for letter in sorted(self.unprintable)], 3)
            report.cautions.append(
                f"The PDF has no font for some letters ({codes}), and shows question marks for "
                "them. The HTML report shows them all."
            )
        cautions = [self.text(text, 8, _AMBER, spaceBefore=2) for text in report.warnings]
        return first + cautions + rest

    def footer(self, canvas: Canvas, document: SimpleDocTemplate) -> None:
        title = self.text(self.report.options.title[:90], 7.5, QUIET)
        title.wrapOn(canvas, self.width - 50, 20)
        title.drawOn(canvas, _MARGIN + 6, 21)
        canvas.setFont(fonts.REGULAR, 7.5)
        canvas.setFillColor(QUIET)
        canvas.drawRightString(self.size[0] - _MARGIN - 6, 23, f"Page {document.page}")


def write_pdf(report: Report, path: Path) -> None:
    fonts.register()
    rl_config.useA85 = 0  # a quarter smaller, and much quicker
    pages = _Pages(report)
    document = SimpleDocTemplate(
        str(path),
        pagesize=pages.size,
        title=report.options.title,
        author=report.options.author,
        creator="ChangeCap",
        leftMargin=_MARGIN,
        rightMargin=_MARGIN,
        topMargin=_MARGIN - 10,
        bottomMargin=_MARGIN - 6,
    )
    document.build(pages.story(), onFirstPage=pages.footer, onLaterPages=pages.footer)
