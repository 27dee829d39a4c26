"""Finished blocks, kept in an SQLite file beside the output. Holding it open is the run's lock."""

from __future__ import annotations

import json
import sqlite3
import struct
from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from changecap.errors import OutputError
from changecap.imagery.tiles import UNREADABLE
from changecap.results.records import Band, Piece, TileResult

_VERSION = 2
_PLAIN = [field.name for field in fields(TileResult)][:-4]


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

    def __init__(self, output: Path, fingerprint: str) -> None:
        self.path, self._job = store_path(output), fingerprint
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
                f"PRAGMA user_version = {_VERSION};"
                "CREATE TABLE IF NOT EXISTS tiles (job, tile_id, status, skip_reason, plain, "
                "pieces, ground, bands, heat, UNIQUE (job, tile_id));"
            )
        except sqlite3.Error:
            database.close()
            raise

    def holds_other_jobs(self) -> bool:
        query = "SELECT 1 FROM tiles WHERE job <> ? LIMIT 1"
        return self._database.execute(query, (self._job,)).fetchone() is not None

    def finished_ids(self) -> set[int]:
        """Unreadable tiles are tried again: the network drive may be back."""
        query = "SELECT tile_id FROM tiles WHERE job = ? AND skip_reason NOT LIKE ?"
        return {row[0] for row in self._database.execute(query, (self._job, f"{UNREADABLE}%"))}

    def add(self, tiles: Sequence[TileResult]) -> None:
        rows = [
            (self._job, tile.tile_id, tile.status, tile.skip_reason)
            + (json.dumps([getattr(tile, name) for name in _PLAIN]),)
            + (_pack(tile.pieces, "<Idd"), _pack(tile.ground, "<Idd"))
            + (_pack(tile.bands, "<Id"), tile.heat)
            for tile in tiles
        ]
        with self._database:
            query = "REPLACE INTO tiles VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
            self._database.executemany(query, rows)

    def tiles(self) -> Iterator[TileResult]:
        query = "SELECT plain, pieces, ground, bands, heat FROM tiles WHERE job = ? ORDER BY tile_id"
        for plain, pieces, ground, bands, heat in self._database.execute(query, (self._job,)):
            yield TileResult(
                **dict(zip(_PLAIN, json.loads(plain), strict=True)),
                pieces=tuple(Piece(*piece) for piece in _unpack(pieces, "<Idd")),
                ground=tuple(Piece(*piece) for piece in _unpack(ground, "<Idd")),
                bands=tuple(Band(*band) for band in _unpack(bands, "<Id")),
                heat=heat,
            )

    def counts(self) -> list[tuple[str, str, int]]:
        """Status, skip reason and number of tiles."""
        query = "SELECT status, skip_reason, count(*) FROM tiles WHERE job = ? GROUP BY 1, 2"
        return self._database.execute(query, (self._job,)).fetchall()

    def close(self, remove: bool = False) -> None:
        remove = remove or self._database.execute("SELECT 1 FROM tiles").fetchone() is None
        self._database.close()
        if remove:
            self._remove_files()

    def _remove_files(self) -> None:
        for suffix in ("-wal", "-shm", ""):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
