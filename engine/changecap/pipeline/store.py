"""Finished blocks, kept in an SQLite file beside the output. Holding it open is the run's lock."""

from __future__ import annotations

import io
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from changecap.arrays import Integers
from changecap.errors import OutputError
from changecap.imagery.tiles import UNREADABLE
from changecap.outlines.records import TileResult

_VERSION = 3
_COLUMNS = (
    "(job TEXT, tile_id INTEGER, skip_reason TEXT, fields TEXT, data BLOB, UNIQUE (job, tile_id))"
)
_VALUES = "VALUES (?, ?, ?, ?, ?)"
_MEMBERS = {
    name: get_args(hint)[0]
    for name, hint in get_type_hints(TileResult).items()
    if get_origin(hint) is tuple
}


def store_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.changecap-store")


def _pack(tile: TileResult) -> tuple[str, bytes]:
    """Its fields as JSON, in which each run of bytes is only a length; and those bytes."""
    data = io.BytesIO()

    def plain(value: bytes | np.generic) -> Any:
        return {"bytes": data.write(value)} if isinstance(value, bytes) else value.item()

    return json.dumps(vars(tile), default=plain), data.getvalue()


def _unpack(text: str, blob: bytes) -> TileResult:
    data = io.BytesIO(blob)

    def with_bytes(value: dict[str, Any]) -> Any:
        return data.read(value["bytes"]) if "bytes" in value else value

    fields = json.loads(text, object_hook=with_bytes)
    for name, member in _MEMBERS.items():
        fields[name] = tuple(member(*values) for values in fields.get(name, ()))
    return TileResult(**fields)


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
                    f"Another run is writing {output}. Wait for it, or choose another output.",
                    "output_in_use",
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
        rows = [(job, tile.tile_id, tile.skip_reason, *_pack(tile)) for tile in tiles]
        with self._database:
            self._database.executemany(f"REPLACE INTO tiles {_VALUES}", rows)

    def tiles(self, job: str) -> Iterator[TileResult]:
        query = "SELECT fields, data FROM tiles WHERE job = ? ORDER BY tile_id"
        for row in self._database.execute(query, (job,)):
            yield _unpack(*row)

    def copy_to(self, result: Path, jobs: Sequence[str]) -> None:
        """A series keeps its pairs' tiles in the result, for the day that a date is added."""
        with closing(sqlite3.connect(result)) as database, database:
            database.execute(f"CREATE TABLE series_pairs {_COLUMNS}")
            for job in jobs:
                rows = self._database.execute("SELECT * FROM tiles WHERE job = ?", (job,))
                database.executemany(f"INSERT INTO series_pairs {_VALUES}", rows)

    def copy_from(self, result: Path, jobs: Sequence[str]) -> None:
        with closing(sqlite3.connect(result)) as database, self._database:
            # Format 2 kept its pairs in another form. They are computed again.
            if "fields" in [row[1] for row in database.execute("PRAGMA table_info(series_pairs)")]:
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
