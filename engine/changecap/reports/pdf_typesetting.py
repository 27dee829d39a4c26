"""Sets text, facts, legends and tables for the PDF, whatever they say."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from html import escape

from reportlab.lib.enums import TA_LEFT, TA_RIGHT
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import CondPageBreak, Flowable, KeepTogether, LongTable, Paragraph, Table

from changecap.reports import fonts
from changecap.reports.columns import Column
from changecap.reports.frames import Pen
from changecap.reports.listings import Chart, Listing, printed
from changecap.reports.parcels.records import Facts
from changecap.reports.pdf_figures import GAP, INK, QUIET, Anchor, StackedBar, Swatch

BLUE, RULE, TINT = "#14507a", "#d5dbe1", "#eef3f7"
ALL = (0, 0), (-1, -1)
_CELL, _WIDEST_CELL = 8, 280  # points
_MOST_TOGETHER = 10  # rows
Story = list[Flowable]


def tight(vertical: float = 0.5, right: float = GAP) -> list[tuple[object, ...]]:
    paddings = {"TOP": vertical, "BOTTOM": vertical, "LEFT": 0, "RIGHT": right}
    return [("VALIGN", *ALL, "TOP"), *((f"{side}PADDING", *ALL, n) for side, n in paddings.items())]


def in_rows(cells: Sequence[list[object]], across: int) -> list[list[object]]:
    """Joins `across` groups of cells to each row, and fills up the last."""
    blank: list[object] = [""] * len(cells[0])
    groups = [*cells, *[blank] * (-len(cells) % across)]
    return [sum(groups[start : start + across], []) for start in range(0, len(groups), across)]


def _style(size: float, colour: str = INK, bold: bool = False, **more: float) -> ParagraphStyle:
    font = fonts.BOLD if bold else fonts.REGULAR
    return ParagraphStyle(
        "", fontName=font, fontSize=size, leading=1.3 * size, textColor=colour, **more
    )


class Typesetter:
    def __init__(self, width: float) -> None:
        self.width = width
        self.unprintable: set[str] = set()

    def text(
        self, text: str, size: float = 8.5, colour: str = INK, bold: bool = False, **more: float
    ) -> Flowable:
        self.unprintable |= fonts.unprintable(text)
        return fonts.paragraph(text, _style(size, colour, bold, **more))

    def link(self, text: str, target: str, size: float, **more: float) -> Flowable:
        """For our own words and numbers."""
        markup = f'<a href="{escape(target)}">{escape(text)}</a>' if target else escape(text)
        return Paragraph(markup, _style(size, BLUE if target else QUIET, bold=False, **more))

    def heading(self, text: str, room: float = 90) -> Story:
        """It moves to the next page unless there is `room` for what follows it."""
        words = self.text(text, 12, BLUE, True, spaceBefore=12, spaceAfter=4)
        return [CondPageBreak(room), Anchor(text, text), words]

    def facts(self, facts: Facts, label_width: float = 86, width: float = 0) -> Flowable:
        rows = [[self.text(label, colour=QUIET), self.text(text)] for label, text in facts]
        widths = [label_width, (width or self.width) - label_width]
        return Table(rows, widths, style=tight(right=4), splitInRow=1)

    def legend(self, entries: Mapping[str, Pen | str], across: int, width: float) -> Story:
        if not entries:
            return []
        cells: list[list[object]] = [
            [Swatch(shown), self.text(words, 7.5, QUIET)] for words, shown in entries.items()
        ]
        widths = [15, width / across - 15] * across
        return [Table(in_rows(cells, across), widths, style=tight(1.5, 0), hAlign="LEFT")]

    def chart(self, chart: Chart) -> Flowable:
        rows = [
            [self.text(bar.label, _CELL), StackedBar(bar.parts, bar.total, self.width - 110)]
            for bar in chart.bars
        ]
        pens = {words: Pen(colour, fill=1) for words, colour in chart.colours.items()}
        return KeepTogether(
            [
                self.text(chart.title, 9, bold=True, spaceBefore=9, spaceAfter=3),
                Table(rows, [110, self.width - 110], style=tight(1.5, 0), spaceAfter=3),
                *self.legend(pens, 5, self.width),
            ]
        )

    def _widths(self, columns: Sequence[Column], texts: list[list[str]]) -> list[float]:
        """Numbers and short words keep their room, and long text shares the rest."""
        style, needs = _style(_CELL, bold=True), []
        for index, column in enumerate(columns):
            longest = max((line[index] for line in texts), key=len, default="")
            widest = max(fonts.width_of(text, style) for text in (longest, *column.name.split()))
            needs.append(min(_WIDEST_CELL, widest) + 2 * GAP)
        short = [need for need in needs if need < 80]
        if len(short) == len(needs) or sum(needs) <= self.width or sum(short) > 0.8 * self.width:
            return [need * self.width / sum(needs) for need in needs]
        scale = (self.width - sum(short)) / (sum(needs) - sum(short))
        return [need if need < 80 else need * scale for need in needs]

    def _cell(self, column: Column, item: object, text: str, bold: bool) -> Flowable | str:
        if column.link:
            return self.link(text, column.link(item), _CELL, alignment=TA_RIGHT)
        # Plain strings are far quicker to set than paragraphs, and numbers need no more.
        return text if column.is_numeric else self.text(text, _CELL, bold=bold)

    def listing(self, listing: Listing) -> Story:
        columns, items = listing.sheet.columns, listing.items
        texts = [[printed(column, column.value(item)) for column in columns] for item in items]
        rows: list[list[Flowable | str]] = [
            [
                self.text(c.name, _CELL, bold=True, alignment=TA_RIGHT if c.is_numeric else TA_LEFT)
                for c in columns
            ]
        ]
        style = [*tight(2, GAP), ("LEFTPADDING", *ALL, 4), ("LINEBELOW", *ALL, 0.4, RULE)]
        style += [("TEXTCOLOR", *ALL, INK), ("FONT", *ALL, fonts.REGULAR, _CELL, 1.3 * _CELL)]
        style += [("BACKGROUND", (0, 0), (-1, 0), TINT), ("VALIGN", (0, 0), (-1, 0), "BOTTOM")]
        style += [
            ("ALIGN", (n, 0), (n, -1), "RIGHT") for n, c in enumerate(columns) if c.is_numeric
        ]
        first = 1  # of the rows that the next total sums
        for number, (item, line) in enumerate(zip(items, texts, strict=True), 1):
            bold = listing.is_total(item)
            rows.append([self._cell(c, item, t, bold) for c, t in zip(columns, line, strict=True)])
            if bold:
                style.append(("FONTNAME", (0, number), (-1, number), fonts.BOLD))
                style.append(("LINEBELOW", (0, number), (-1, number), 0.8, QUIET))
                if number - first < _MOST_TOGETHER:
                    style.append(("NOSPLIT", (0, first), (-1, number)))
                first = number + 1
        table = LongTable(rows, self._widths(columns, texts), style=style, repeatRows=1)
        story = [*self.heading(listing.title), table]
        if listing.footnote:
            story.append(self.text(listing.footnote, 8, QUIET, spaceBefore=4))
        return [*story, self.chart(listing.chart)] if listing.chart else story
