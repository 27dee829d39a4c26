"""Small words that the reports share."""

from __future__ import annotations

from pathlib import Path

KIND_WORDS = {"appeared": "new", "removed": "removed", "altered": "altered"}


def some_of(items: list[str], most: int = 5, separator: str = ", ") -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(items[:most]) + more


def file_name(path: str) -> str:
    file, _, layer = path.partition("|layername=")
    return f"{Path(file).name}, {layer}" if layer else Path(file).name
