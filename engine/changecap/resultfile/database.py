"""Opens a result as an SQLite database, and tells what state its file is in."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from .schema import ID_FIELDS, LAYERS, REVIEW_FIELDS, Role, Row
from .tables import Database, FileError, listed, quoted, wkb_of

__all__ = ["FileError", "count_reviews", "listed", "opened", "read_run"]  # what the plugin uses

_WAIT_S = 5.0


def _connect(path: Path, parameters: str) -> sqlite3.Connection:
    location = quote(path.absolute().as_posix())
    uri = f"file://{'' if location.startswith('/') else '/'}{location}?{parameters}"
    connection = sqlite3.connect(uri, _WAIT_S, isolation_level=None, uri=True)
    try:
        connection.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _connect_to_read(path: Path) -> sqlite3.Connection:
    # A read-only connection leaves a new -wal file behind, and any other empties an old one.
    if Path(f"{path}-wal").exists():
        return _connect(path, "mode=ro")
    try:
        return _connect(path, "mode=rw")
    except sqlite3.OperationalError as error:
        if "locked" in str(error):
            raise
        return _connect(path, "immutable=1")  # last used by QGIS, and in a read-only folder


def _file_error(path: Path, error: Exception, writing: bool) -> FileError:
    if "locked" in str(error):
        return FileError(f"{path} is being edited. Save or stop the edits.", "locked")
    if writing and isinstance(error, (sqlite3.OperationalError, sqlite3.IntegrityError)):
        message = f"{path} cannot be written ({error}). Make sure that it is writable and has room."
        return FileError(message, "unwritable")
    return FileError(
        f"{path} is not a ChangeCap result, or is damaged ({error}). "
        "Name a GeoPackage that ChangeCap wrote, with all its layers and fields.",
        "damaged",
    )


@contextmanager
def opened(path: Path, writing: bool = False) -> Iterator[Database]:
    """Raises FileError for anything that is wrong with the file."""
    if not path.is_file():
        message = f"{path} does not exist. Name a GeoPackage that ChangeCap wrote."
        raise FileError(message, "missing")
    try:
        with closing(
            _connect(path, "mode=rw") if writing else _connect_to_read(path)
        ) as connection:
            connection.execute(f"PRAGMA query_only = {int(not writing)}")
            yield Database(connection, path)
    except sqlite3.Error as error:
        raise _file_error(path, error, writing) from error


def signature(path: Path) -> list[tuple[int, int, int]]:
    """Differs after any write. To open the file would drop this process's locks on it."""
    states = []
    for name in (path, Path(f"{path}-wal")):
        with suppress(OSError):
            state = name.stat()
            if state.st_size:
                states.append((state.st_ino, state.st_size, state.st_mtime_ns))
    return states


def is_open_elsewhere(path: Path) -> bool:
    """Closing the last connection clears a -wal file, so one that stays is a live program's."""
    if Path(f"{path}-wal").exists():
        with suppress(sqlite3.Error):
            _connect(path, "mode=rw").close()
    return Path(f"{path}-wal").exists()


def read_run(path: Path) -> Row:
    with opened(path) as database:
        try:
            return database.run
        except (KeyError, TypeError, ValueError) as error:
            raise _file_error(path, error, False) from error


def reviewed_rows(layer: str) -> str:
    """An SQL condition. A cleared cell may be NULL or empty."""
    return " OR ".join(f"trim(coalesce({name}, '')) <> ''" for name in REVIEW_FIELDS[layer])


def deleted_outlines(layer: str) -> str:
    """An SQL condition on `model_outlines`."""
    live = f"SELECT 1 FROM {layer} WHERE {ID_FIELDS[layer]} = shape_id"  # nosec B608
    return f"layer = '{layer}' AND NOT EXISTS ({live})"


def _touched_shapes(database: Database, layer: str) -> str:
    """An SQL condition for drawn and edited rows, whether or not they were measured since."""
    key = ID_FIELDS[layer]
    if not database.has_layer("model_outlines"):
        return f"{key} IS NULL OR NOT ifnull(score, 0)"
    database.define("changecap_wkb", 1, wkb_of)
    shape = f"{layer}.{quoted(database.geometry_column(layer))}"
    same = f"m.shape_id = {key} AND "
    same += f"(m.geom = {shape} OR changecap_wkb(m.geom) = changecap_wkb({shape}))"
    for name in LAYERS[layer].named(Role.LABEL):
        if name in database.columns("model_outlines") and name in database.columns(layer):
            same += f" AND ifnull(m.{name}, '') = ifnull({layer}.{name}, '')"
    twin = f"SELECT 1 FROM model_outlines m WHERE m.layer = '{layer}' AND {same}"  # nosec B608
    return f"edited OR NOT EXISTS ({twin})"


def count_reviews(path: Path) -> int:
    """Rows that were reviewed, drawn, edited or deleted. 0 for a file that is no result."""
    total = 0
    try:
        with opened(path) as database:
            for layer in REVIEW_FIELDS:
                with suppress(sqlite3.OperationalError):  # it has no such layer
                    total += database.count(layer, reviewed_rows(layer))
            for layer in database.shape_layers:
                with suppress(sqlite3.OperationalError):
                    edited = _touched_shapes(database, layer)
                    total += database.count(layer, f"NOT ({reviewed_rows(layer)}) AND ({edited})")
                    total += database.count("model_outlines", deleted_outlines(layer))
            if database.has_layer("unmatched_reviews"):
                total += database.count("unmatched_reviews")
    except FileError as error:
        if error.code == "locked":
            raise
    except (KeyError, TypeError, ValueError):  # its `run` is damaged
        pass
    return total
