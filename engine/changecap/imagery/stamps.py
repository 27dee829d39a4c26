"""Tells whether files are still what a run read."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass

from changecap.imagery.delivery.archives import file_on_disk

_HASHED_BYTES = 64 << 20  # of all the files together, so that planning does not grow with them
_PIECE = 16 << 10
# QGIS writes statistics and pyramids beside a file just for showing it.
_DERIVED = (".aux.xml", ".ovr", ".aux", ".rrd")


def _status(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _digest(files: Iterable[str], allowance: int) -> str:
    """Of each file's size and up to `allowance` bytes, evenly spread."""
    digest = hashlib.sha256()
    for path in files:
        size = os.path.getsize(path)
        digest.update(b"%d:" % size)
        with open(path, "rb") as file:
            if size <= allowance:
                digest.update(file.read())
                continue
            pieces = min(256, allowance // _PIECE)
            for index in range(pieces):
                file.seek((size - _PIECE) * index // (pieces - 1))
                digest.update(file.read(_PIECE))
    return digest.hexdigest()[:24]


@dataclass(frozen=True)
class Stamp:
    """`content` outlasts a copy and a new name; `times` does not. Remote files have neither."""

    files: tuple[str, ...] = ()
    statuses: tuple[tuple[int, int] | None, ...] = ()
    content: str = ""
    whole: bool = True  # every byte is in `content`

    @classmethod
    def of(cls, names: Iterable[str]) -> Stamp:
        found = dict.fromkeys(file_on_disk(n) for n in names if not n.lower().endswith(_DERIVED))
        files = tuple(path for path in found if os.path.isfile(path))
        allowance = max(2 * _PIECE, _HASHED_BYTES // max(1, len(files)))
        statuses = tuple(map(_status, files))
        whole = all(status and status[0] <= allowance for status in statuses)
        return cls(files, statuses, _digest(files, allowance), whole)

    @property
    def times(self) -> str:
        return hashlib.sha256(repr(self.statuses).encode()).hexdigest()[:16]

    def written_since(self) -> str | None:
        """The first file with a new size or time. One that is gone is unreadable, not changed."""
        for path, status in zip(self.files, self.statuses, strict=True):
            if _status(path) not in (status, None):
                return path
        return None

    def content_differs(self) -> bool:
        """Catches a writer that kept the size and put the time back."""
        try:
            now = Stamp.of(self.files)
        except OSError:
            return False
        return bool(self.files) and now.files == self.files and now.content != self.content
