"""Text in the PDF. FiraGO has Latin, Greek, Cyrillic, Arabic, Hebrew, Thai and Devanagari."""

from __future__ import annotations

import io
import re
import unicodedata
from functools import cache
from html import escape
from itertools import groupby

from bidi.algorithm import get_display
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import ShapedStr, TTFont, shapeStr
from reportlab.platypus import Flowable, Paragraph

REGULAR, BOLD = "Report", "Report-Bold"
# Every PDF reader supplies these itself. Each is paired with an encoding of its repertoire.
_CJK = (
    ("STSong-Light", "gb2312"),
    ("HeiseiKakuGo-W5", "cp932"),
    ("HYGothic-Medium", "cp949"),
    ("STSong-Light", "gbk"),
)
_NEEDS_SHAPING = re.compile("[\u0590-\u08ff\u0900-\u097f\u0e00-\u0e7f\ufb1d-\ufdff\ufe70-\ufefc]")


@cache
def register() -> frozenset[int]:
    """Returns the letters that the main font has."""
    import pymupdf_fonts

    regular, bold = (
        TTFont(name, io.BytesIO(pymupdf_fonts.myfont(code)))
        for name, code in ((REGULAR, "figo"), (BOLD, "figbo"))
    )
    for font in (regular, bold, *map(UnicodeCIDFont, dict(_CJK))):
        pdfmetrics.registerFont(font)
    return frozenset(regular.face.charToGlyph)


@cache
def _font_of(letter: str) -> str | None:
    """ "" for the main font, and None where no font has the letter."""
    if ord(letter) in register() or letter.isspace():
        return ""
    return next((font for font, codec in _CJK if letter.encode(codec, "ignore")), None)


def _visible(text: str) -> str:
    """Without direction marks and the like. A non-joiner still parts its letters."""
    composed = unicodedata.normalize("NFC", text).replace("\u200c", "\u200a")
    kept = (c for c in composed if c.isspace() or unicodedata.category(c) not in ("Cf", "Cc"))
    return "".join(kept)


def unprintable(text: str) -> set[str]:
    return set() if text.isascii() else {c for c in _visible(text) if _font_of(c) is None}


def _script(letter: str) -> tuple[str | None, str]:
    """What a run of letters shares: a font, and a script if that must be shaped."""
    if not _NEEDS_SHAPING.match(letter) or unicodedata.bidirectional(letter) in ("AN", "EN"):
        return _font_of(letter), ""
    return "", unicodedata.name(letter, "").partition(" ")[0]


class ShapedText(Flowable):  # type: ignore[misc]
    """A paragraph with joined or right-to-left letters, which ReportLab's own would garble."""

    def __init__(self, text: str, style: ParagraphStyle) -> None:
        super().__init__()
        self.text, self.style = text, style
        self.lines: list[str] = []

    def _runs(self, line: str) -> list[tuple[str, str, float]]:
        """From left to right: a font, its glyphs and their width."""
        runs, size = [], self.style.fontSize
        for (fallback, script), letters in groupby(get_display(line), _script):
            font, run = fallback or self.style.fontName, "".join(letters)
            if script:  # HarfBuzz wants a word as it was typed
                run = shapeStr(
                    run[::-1] if script in ("ARABIC", "HEBREW") else run, font, size, True
                )
            if isinstance(run, ShapedStr):
                width = sum(glyph.x_advance for glyph in run.__shapeData__) * size / 1000
            else:
                width = pdfmetrics.stringWidth(run, font, size)
            runs.append((font, run, width))
        return runs

    def _width(self, line: str) -> float:
        return sum(width for _, _, width in self._runs(line))

    def wrap(self, width: float, height: float) -> tuple[float, float]:
        self.width, self.lines = width, []
        for paragraph in self.text.split("\n"):
            self.lines.append("")
            for word in re.findall(r"\S+\s*", paragraph):
                # Thai has no spaces, so a word that is too long breaks between its letters.
                for piece in [word] if self._width(word) <= width else word:
                    is_mark = unicodedata.category(piece[0]).startswith("M")
                    if not is_mark and self._width(self.lines[-1] + piece.rstrip()) > width:
                        self.lines.append("")
                    self.lines[-1] += piece
        self.height = len(self.lines) * self.style.leading
        return self.width, self.height

    def split(self, width: float, height: float) -> list[ShapedText]:
        self.wrap(width, height)
        fitting = int(height // self.style.leading)
        parts = filter(None, (self.lines[:fitting], self.lines[fitting:])) if fitting else ()
        return [ShapedText("\n".join(lines), self.style) for lines in parts]

    def draw(self) -> None:
        style = self.style
        self.canv.setFillColor(style.textColor)
        for number, line in enumerate(self.lines):
            x, y = 0.0, self.height - style.fontSize - number * style.leading
            for font, run, width in self._runs(line.rstrip()):
                text = self.canv.beginText(x, y)
                text.setFont(font, style.fontSize)
                text.textOut(run)
                self.canv.drawText(text)
                x += width


def width_of(text: str, style: ParagraphStyle) -> float:
    """On one line, and before any shaping."""
    return sum(
        pdfmetrics.stringWidth("".join(letters), font or style.fontName, style.fontSize)
        for font, letters in groupby(text, _font_of)
    )


def paragraph(text: str, style: ParagraphStyle) -> Flowable:
    """Shows any text and does nothing else. A letter that no font has becomes a question mark."""
    if text.isascii():
        return Paragraph(escape(text, False).replace("\n", "<br/>"), style)
    text = "".join("?" if _font_of(letter) is None else letter for letter in _visible(text))
    if _NEEDS_SHAPING.search(text):
        return ShapedText(text, style)
    runs = ((font, escape("".join(letters), False)) for font, letters in groupby(text, _font_of))
    markup = "".join(f'<font name="{font}">{run}</font>' if font else run for font, run in runs)
    return Paragraph(markup.replace("\n", "<br/>"), style)
