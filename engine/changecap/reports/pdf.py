"""The report as a PDF: the answer on page one, its list on page two, then cards and the method."""

from __future__ import annotations

from pathlib import Path

from reportlab import rl_config
from reportlab.lib.pagesizes import A4, LETTER
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import (
    Flowable,
    HRFlowable,
    KeepTogether,
    PageBreak,
    SimpleDocTemplate,
    Spacer,
    Table,
)

from changecap.reports import appendix, cards, fonts, land_tables, listings, overview
from changecap.reports.content import Report
from changecap.reports.cover_map import cover_map
from changecap.reports.frames import Pen
from changecap.reports.pdf_figures import GAP, INK, QUIET, Anchor, Map, Photo
from changecap.reports.pdf_typesetting import (
    ALL,
    BLUE,
    RULE,
    TINT,
    Story,
    Typesetter,
    in_rows,
    tight,
)
from changecap.reports.pictures import Card, Painter, colour_of, legend
from changecap.reports.wording import shortened, some_of

_MARGIN, _TOP, _BOTTOM, _PADDING = 40, 30, 34, 12
_AMBER = "#8a5a00"
_THUMBNAIL, _LEGEND, _LEAST_MAP = 56, 112, 220
_PHOTO: dict[str, float] = {"a4": 162, "letter": 154}  # so that four cards fit a page
_WIDE_PHOTO = 230  # and two of a district
_MOST_WARNINGS = 4


def _height(story: Story, width: float) -> float:
    spaces = sum(part.getSpaceBefore() + part.getSpaceAfter() for part in story)
    return float(spaces + sum(part.wrap(width, 1e6)[1] for part in story))


class _Pages(Typesetter):
    def __init__(self, report: Report) -> None:
        self.report, self.size = report, LETTER if report.paper == "letter" else A4
        super().__init__(self.size[0] - 2 * _MARGIN - _PADDING)

    def key_figures(self) -> Flowable:
        figures = overview.key_figures(self.report)
        letters = max(len(number) for number, _ in figures)
        size = min(18, (self.width / len(figures) - 18) / (0.6 * letters))
        cells = [[self.text(n, size, BLUE, True), self.text(what, 8, QUIET)] for n, what in figures]
        style = [("BACKGROUND", *ALL, TINT), ("INNERGRID", *ALL, GAP, "white")]
        style += [("LEFTPADDING", *ALL, 10), ("BOTTOMPADDING", *ALL, 6), ("VALIGN", *ALL, "TOP")]
        return Table([cells], self.width / len(cells), style=style, spaceAfter=8)

    def find(self, card: Card) -> list[object]:
        report, site = self.report, card.site
        photos: list[object] = [Photo(report, card, shown, _THUMBNAIL) for shown in card.pictures]
        words = [
            self.text(shortened(cards.title(report, site), 50), 9, bold=True),
            self.text(shortened(cards.summary(report, site), 130), 8),
        ]
        if not site.is_district:
            words.append(
                self.link(f"No. {report.listed_as(site).number}", report.link_to(site), 7.5)
            )
        return [*photos, words]

    def largest_finds(self, painter: Painter) -> Story:
        finds = [painter.thumbnail(site) for site in overview.largest_finds(self.report)]
        if not finds:
            return []
        count = min(len(card.pictures) for card in finds)
        cells = [cell[:count] + cell[-1:] for cell in map(self.find, finds)]
        photos = [_THUMBNAIL + 3] * count
        widths = [*photos, self.width / 2 - sum(photos)] * 2
        title = self.text(
            overview.finds_title(self.report), 10, BLUE, True, spaceBefore=8, spaceAfter=2
        )
        return [title, Table(in_rows(cells, 2), widths, style=tight(2, 2))]

    def map(self, painter: Painter, height: float) -> Story:
        """Its legend stands beside it, or under a wide one."""
        width = self.width - _LEGEND
        shown = cover_map(painter, height / width)
        entries: dict[str, Pen | str] = {**shown.dots, **legend(self.report)}
        notes = self.text(" ".join(shown.notes), 7.5, QUIET, spaceBefore=4)
        wide = [Map(self.report, shown, self.width), Spacer(0, 3)]
        wide += [*self.legend(entries, 4, self.width), notes]
        if _height(wide, self.width) <= height:
            return wide
        cells = [Map(self.report, shown, width), [*self.legend(entries, 1, _LEGEND - 8), notes]]
        return [Table([cells], [width + 8, _LEGEND - 8], style=tight(0, 0))]

    def warnings(self) -> Story:
        if self.unprintable:
            codes = some_of([f"U+{ord(letter):04X}" for letter in sorted(self.unprintable)], 3)
            self.report.cautions.append(
                f"The PDF has no font for some letters ({codes}), and shows question marks for "
                "them. The HTML report shows them all."
            )
        texts = [shortened(text, 300) for text in self.report.warnings]
        if len(texts) > _MOST_WARNINGS:
            more = len(texts) - _MOST_WARNINGS + 1
            texts[_MOST_WARNINGS - 1 :] = [f"{more} more warnings stand on the last page."]
        return [self.text(text, 8, _AMBER, spaceBefore=2) for text in texts]

    def first_page(self, painter: Painter) -> Story:
        """The map takes what room is left, and the finds go where that would be too little."""
        report, audit = self.report, overview.audit_in_words(self.report)
        top = [
            self.text(shortened(report.options.title, 150), 20, bold=True),
            self.text(shortened(overview.subtitle(report), 300), 9.5, QUIET, spaceAfter=6),
            self.text(overview.headline(report), 11.5, spaceAfter=8),
            self.key_figures(),
        ]
        if audit:
            top.append(self.text(audit, spaceAfter=8))
        finds = self.largest_finds(painter)
        bottom = [Spacer(0, GAP), self.facts(overview.key_facts(report)), *self.warnings()]
        room = self.size[1] - _TOP - _BOTTOM - _PADDING - 2 - _height(top + bottom, self.width)
        if room - _height(finds, self.width) < _LEAST_MAP:
            finds = []
        return [*top, *self.map(painter, room - _height(finds, self.width)), *finds, *bottom]

    def photo_rows(self, card: Card, side: float, across: int) -> list[list[object]]:
        cells: list[list[object]] = []
        for shown in card.pictures:
            label = self.text(shortened(shown.label, 40), 7, QUIET)
            cells.append([[Photo(self.report, card, shown, side), label]])
        return in_rows(cells, across)

    def card(self, card: Card) -> Flowable:
        """Its words stand beside two pictures where they fit, and else above and below them."""
        report, site, side = self.report, card.site, _PHOTO[self.report.paper]
        title, facts = cards.title(report, site), cards.facts(report, site)
        colour = colour_of(report, site) if report.permits else INK
        start = [
            Anchor(f"site-{site.number}", title, 1),
            HRFlowable("100%", 0.4, color=RULE, spaceBefore=4, spaceAfter=5),
        ]
        heading = [
            self.text(title, 11, bold=True),
            self.text(cards.summary(report, site), 9.5, colour, spaceAfter=5),
        ]
        small_print = cards.small_print(site) if card.pictures else f"No. {site.number}"
        end = self.link(small_print, cards.map_link(site), 7.5, spaceBefore=3)
        narrow = self.width - 2 * side - GAP
        words = [*heading, self.facts(facts, 48, narrow - GAP), end]
        if len(card.pictures) == 2 and not site.is_large and _height(words, narrow - GAP) < 250:
            (row,) = self.photo_rows(card, side, 2)
            style = [*tight(0, 0), ("RIGHTPADDING", (0, 0), (0, 0), GAP)]
            return KeepTogether(
                [*start, Table([[words, *row]], [narrow, side + GAP, side], style=style)]
            )
        if card.pictures:
            across = min(4, max(2, len(card.pictures)))
            side = min(_WIDE_PHOTO, (self.width + GAP) / across - GAP)
            widths = [*[side + GAP] * (across - 1), side]
            rows = self.photo_rows(card, side, across)
            heading.append(Table(rows, widths, style=tight(1, 0), hAlign="LEFT"))
        return KeepTogether([*start, *heading, self.facts(facts), end])

    def cards(self, painter: Painter) -> Story:
        report = self.report
        note = self.text(f"{overview.HOW_TO_READ} {report.cards_note}", 8, QUIET, spaceBefore=3)
        if not report.cards:
            return [note]
        room = 420 if report.cards[0].is_large else 270
        return [
            *self.heading(f"Pictures of each {report.noun}", room),
            *self.legend(legend(report, on_cards=True), 4, self.width),
            note,
            *map(self.card, painter.cards()),
        ]

    def story(self) -> Story:
        """Page one is set last, since it owns up to the letters that the rest could not print."""
        report, rest = self.report, [PageBreak()]
        with Painter(report) as painter:
            for listing in land_tables.answers(report):
                rest += self.listing(listing)
            if report.sites:
                rest += self.cards(painter)
            rest += [*self.heading("Summary", 200), self.facts(appendix.summary(report))]
            for listing in listings.permits_to_check(report):
                rest += self.listing(listing)
            rest += [*self.heading("Method", 200), self.facts(appendix.method(report))]
            return self.first_page(painter) + rest

    def footer(self, canvas: Canvas, document: SimpleDocTemplate) -> None:
        title = self.text(shortened(self.report.options.title, 90), 7.5, QUIET)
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
        topMargin=_TOP,
        bottomMargin=_BOTTOM,
    )
    document.build(pages.story(), onFirstPage=pages.footer, onLaterPages=pages.footer)
