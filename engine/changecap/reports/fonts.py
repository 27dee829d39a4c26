"""Fonts for the PDF, chosen letter by letter so that accents and CJK survive."""

from __future__ import annotations

import os
from functools import cache
from itertools import groupby
from pathlib import Path
from xml.sax.saxutils import escape  # nosec B406

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFError, TTFont

_FOLDERS = (
    Path(os.environ.get("WINDIR", "C:/Windows")) / "Fonts",
    Path("/System/Library/Fonts/Supplemental"),
    Path("/usr/share/fonts"),
)
_FAMILIES = (
    ("segoeui.ttf", "segoeuib.ttf"),
    ("Arial.ttf", "Arial Bold.ttf"),
    ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"),
    ("LiberationSans-Regular.ttf", "LiberationSans-Bold.ttf"),
)
# Every PDF reader supplies these itself. Each is paired with an encoding of its repertoire.
_CJK = {"STSong-Light": "gb2312", "HeiseiKakuGo-W5": "cp932", "HYGothic-Medium": "cp949"}
REGULAR, BOLD = "Report", "Report-Bold"


@cache
def register() -> frozenset[int]:
    """Returns the letters that the main font has."""
    installed = {file.name: file for folder in _FOLDERS for file in folder.rglob("*.ttf")}
    families = [
        [installed[name] for name in family]
        for family in _FAMILIES
        if set(family) <= set(installed)
    ]
    try:
        regular, bold = TTFont(REGULAR, families[0][0]), TTFont(BOLD, families[0][1])
    except (IndexError, TTFError):
        regular, bold = TTFont(REGULAR, "Vera.ttf"), TTFont(BOLD, "VeraBd.ttf")  # reportlab's own
    for font in (regular, bold, *map(UnicodeCIDFont, _CJK)):
        pdfmetrics.registerFont(font)
    return frozenset(regular.face.charToGlyph)


def _fallback(letter: str) -> str:
    if ord(letter) in register() or letter.isspace():
        return ""
    return next(
        (font for font, codec in _CJK.items() if letter.encode(codec, "ignore")), "STSong-Light"
    )


def markup(text: str) -> str:
    """Any text as a reportlab paragraph that shows it and does nothing else."""
    runs = ((font, escape("".join(letters))) for font, letters in groupby(text, _fallback))
    return "".join(
        f'<font name="{font}">{run}</font>' if font else run for font, run in runs
    ).replace("\n", "<br/>")
