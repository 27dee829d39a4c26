"""One picture of what a dataset will teach, drawn from its files as training reads them."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from changecap.arrays import Image, Mask
from changecap.imagery.grid import TILE
from changecap.training.data.pairs import Kind, Pair, read_pairs
from changecap.training.own.labels import BUILDING, UNKNOWN

CONTACT_SHEET = "contact-sheet.png"
_COLUMNS, _GAP, _LINE = 6, 6, 17
_CELLS = {Kind.BUILDINGS: 24, Kind.CHANGE: 18}
_YELLOW, _CYAN, _MAGENTA = (255, 235, 0), (0, 240, 255), (255, 0, 220)
_LEGEND = (
    "Yellow: taught as a building. Cyan: taught as a changed building. Hatched: doubtful, changed "
    "or unmapped, and taught as neither a building nor open ground. The rest is taught as no "
    "building. Where there are two dates, before is left of after."
)


def _text(text: str, width: int) -> Image:
    """Two lines on white."""
    strip = np.full((2 * _LINE + _GAP, width, 3), 255, np.uint8)
    for row, line in enumerate(textwrap.wrap(text, width // 8, max_lines=2), 1):
        origin = (2, row * _LINE - 3)
        cv2.putText(strip, line, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA)
    return strip


def _outline(mask: Mask) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8)) > mask


def _busiest_tile(marks: Image) -> tuple[slice, slice]:
    starts = range(0, len(marks), TILE)
    tiles = [np.s_[top : top + TILE, left : left + TILE] for top in starts for left in starts]
    return max(tiles, key=lambda tile: np.count_nonzero(marks[tile] == BUILDING))


def _cells(pair: Pair, split: str) -> list[Image]:
    pictures = pair.images()[pair.before == pair.after :]
    marks = pair.marks()
    marks = np.zeros((TILE, TILE), np.uint8) if marks is None else marks
    tile = _busiest_tile(marks)
    pictures, marks = tuple(picture[tile].copy() for picture in pictures), marks[tile]
    stripes = np.indices(marks.shape).sum(0) % 7 == 0
    for picture in pictures:
        if pair.kind is Kind.BUILDINGS:
            picture[stripes & (marks == UNKNOWN)] = _MAGENTA
            picture[_outline(marks == BUILDING)] = _YELLOW
        else:
            picture[_outline(marks > 0)] = _CYAN
    said = pair.sentences[0] if pair.sentences else "changed" if pair.changed else ""
    name = f"{pair.after.stem} (held out)" if split == "val" else pair.after.stem
    texts = (said, name)[-len(pictures) :]
    cells = (np.vstack([one, _text(text, TILE)]) for one, text in zip(pictures, texts, strict=True))
    return [np.pad(cell, ((0, 0), (0, _GAP), (0, 0)), constant_values=255) for cell in cells]


def _rows(cells: Sequence[Image]) -> list[Image]:
    filled = [*cells, *[np.full_like(cells[0], 255)] * (-len(cells) % _COLUMNS)]
    return [
        np.hstack(filled[start : start + _COLUMNS]) for start in range(0, len(filled), _COLUMNS)
    ]


def contact_sheet(folder: Path) -> Image:
    pairs = [(pair, split) for split in ("train", "val") for pair in read_pairs(folder, split)]
    rows = [_text(_LEGEND, _COLUMNS * (TILE + _GAP))]
    for kind, most in _CELLS.items():
        if own := [(pair, split) for pair, split in pairs if pair.kind is kind]:
            shown = min(len(own), most // (1 + (own[0][0].before != own[0][0].after)))
            spread = np.linspace(0, len(own) - 1, shown).round().astype(int)
            rows += _rows([cell for index in spread for cell in _cells(*own[index])])
    return np.vstack(rows)
