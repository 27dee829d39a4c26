"""Counts a run's finished tiles, and says what ground they could not show."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from changecap.imagery.clouds import cloud_warning
from changecap.imagery.tiles import UNREADABLE
from changecap.outlines.records import TileResult
from changecap.resultfile.schema import SKIPPED


def count_tiles(tiles: Iterable[TileResult]) -> tuple[Counter[str], Counter[str]]:
    """By status, and the skipped ones by reason."""
    statuses: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    for tile in tiles:
        statuses[tile.status] += 1
        if tile.status == SKIPPED:
            reasons[tile.skip_reason.partition(":")[0]] += 1
    return statuses, reasons


def hidden_ground(tiles: Iterable[TileResult], output: Path) -> Iterator[str]:
    """Warnings of unreadable tiles and of cloud."""
    unreadable, cloud_m2, valid_m2 = 0, 0.0, 0.0
    for tile in tiles:
        unreadable += tile.skip_reason.startswith(UNREADABLE)
        cloud_m2 += tile.cloud_m2
        valid_m2 += tile.valid_m2
    if unreadable:
        yield (
            f"{unreadable} tile(s) could not be read and were skipped; their skip_reason names the "
            "file. Copy or download it again, then run the same command with --overwrite "
            f'--reviews-from "{output}" --flights same, which keeps any reviews.'
        )
    if warning := cloud_warning(cloud_m2, valid_m2):
        yield warning
