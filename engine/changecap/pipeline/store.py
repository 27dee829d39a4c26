"""Finished blocks, kept in an SQLite file beside the output. Holding it open is the run's lock."""

from __future__ import annotations

import json
import sqlite3
import struct
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from changecap.arrays import Integers
from changecap.errors import OutputError
from changecap.imagery.tiles import UNREADABLE
from changecap.outlines.records import Band, Piece, TileResult

_VERSION = 2
_PLAIN = [field.name for field in fields(TileResult)][:-4]
_COLUMNS = (
    "(job TEXT, tile_id INTEGER, status TEXT, skip_reason TEXT, plain TEXT, pieces BLOB, "
    "ground BLOB, bands BLOB, heat BLOB, UNIQUE (job, tile_id))"
)
_VALUES = "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"


def store_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.changecap-store")


def _pack(shapes: Sequence[Any], layout: str) -> bytes:
    return b"".join(struct.pack(layout, len(wkb), *numbers) + wkb for wkb, *numbers in shapes)


def _unpack(blob: bytes, layout: str) -> Iterator[tuple[Any, ...]]:
    end = 0
    while end < len(blob):
        size, *numbers = struct.unpack_from(layout, blob, end)
        end += struct.calcsize(layout) + size
        yield (blob[end - size : end], *numbers)


class Store:
    """Rows carry their job's fingerprint, so a mistyped flag neither mixes in nor wipes any."""

    def __init__(self, output: Path) -> None:
        self.path = store_path(output)
        try:
            try:
                self._open()
            except sqlite3.OperationalError:
                raise
            except sqlite3.DatabaseError:  # damaged, or of another version
                self._remove_files()
                self._open()
        except (sqlite3.OperationalError, OSError) as error:
            if "locked" in str(error):
                raise OutputError(
                    f"Another run is writing {output}. Wait for it, or choose another output."
                ) from error
            raise OutputError(
                f"{output} cannot be written ({error}). Choose a folder that you may write to "
                "and that has room."
            ) from error

    def _open(self) -> None:
        database = self._database = sqlite3.connect(self.path, timeout=0.2)
        try:
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                "PRAGMA synchronous = NORMAL; BEGIN EXCLUSIVE; COMMIT;"
            )
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version not in (0, _VERSION) or database.execute(
                "PRAGMA quick_check"
            ).fetchone() != ("ok",):
                raise sqlite3.DatabaseError("not a store that this version reads")
            database.executescript(
                f"PRAGMA user_version = {_VERSION};CREATE TABLE IF NOT EXISTS tiles {_COLUMNS};"
            )
        except sqlite3.Error:
            database.close()
            raise

    def holds_any(self) -> bool:
        return self._database.execute("SELECT 1 FROM tiles").fetchone() is not None

    def finished_ids(self, job: str) -> Integers:
        """In order. Unreadable tiles are tried again: the network drive may be back."""
        query = "SELECT tile_id FROM tiles WHERE job = ? AND skip_reason NOT LIKE ? ORDER BY 1"
        rows = self._database.execute(query, (job, f"{UNREADABLE}%"))
        return np.fromiter((row[0] for row in rows), np.int64)

    def add(self, job: str, tiles: Sequence[TileResult]) -> None:
        rows = [
            (job, tile.tile_id, tile.status, tile.skip_reason)
            + (json.dumps([getattr(tile, name) for name in _PLAIN]),)
            + (_pack(tile.pieces, "<Idd"), _pack(tile.ground, "<Idd"))
            + (_pack(tile.bands, "<Id"), tile.heat)
            for tile in tiles
        ]
        with self._database:
            self._database.executemany(f"REPLACE INTO tiles {_VALUES}", rows)

    def tiles(self, job: str) -> Iterator[TileResult]:
        query = (
            "SELECT plain, pieces, ground, bands, heat FROM tiles WHERE job = ? ORDER BY tile_id"
        )
        for plain, pieces, ground, bands, heat in self._database.execute(query, (job,)):
            yield TileResult(
                **dict(zip(_PLAIN, json.loads(plain), strict=True)),
                pieces=tuple(Piece(*piece) for piece in _unpack(pieces, "<Idd")),
                ground=tuple(Piece(*piece) for piece in _unpack(ground, "<Idd")),
                bands=tuple(Band(*band) for band in _unpack(bands, "<Id")),
                heat=heat,
            )

    def copy_to(self, result: Path, jobs: Sequence[str]) -> None:
        """A series keeps its pairs' tiles in the result, for the day that a date is added."""
        with closing(sqlite3.connect(result)) as database, database:
            database.execute(f"CREATE TABLE series_pairs {_COLUMNS}")
            for job in jobs:
                rows = self._database.execute("SELECT * FROM tiles WHERE job = ?", (job,))
                database.executemany(f"INSERT INTO series_pairs {_VALUES}", rows)

    def copy_from(self, result: Path, jobs: Sequence[str]) -> None:
        with closing(sqlite3.connect(result)) as database, self._database:
            if database.execute("PRAGMA table_info(series_pairs)").fetchone():
                for job in jobs:
                    rows = database.execute("SELECT * FROM series_pairs WHERE job = ?", (job,))
                    self._database.executemany(f"INSERT OR IGNORE INTO tiles {_VALUES}", rows)

    def close(self, remove: bool = False) -> None:
        remove = remove or not self.holds_any()
        self._database.close()
        if remove:
            self._remove_files()

    def _remove_files(self) -> None:
        for suffix in ("-wal", "-shm", ""):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
