"""A result as an SQLite database: its rows, and its transactions."""

from __future__ import annotations

import json
import sqlite3
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote

from .schema import FORMAT_VERSION, ID_FIELDS, KINDS, LAYERS, REVIEW_FIELDS, Box, Row, shape_layers

_WAIT_S = 5.0
_GRID_KEYS = "crs left top pixel pixel_m columns rows".split()
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)


class Geometry(Protocol):
    """What is needed of a geometry library: shapely in the engine, and QGIS's own in the dock."""

    def load(self, wkb: bytes) -> Any:
        """Its polygons, flat and made valid; None where they have no area."""

    def bounds(self, shape: Any) -> Box: ...

    def area(self, shape: Any, within: Box | None = None) -> float: ...

    def hull(self, boxes: Sequence[Box]) -> bytes:
        """The convex hull, as a WKB polygon."""


class FileError(Exception):
    """`code` is missing, damaged, newer, locked, unwritable or conflict."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def listed(numbers: Iterable[int]) -> str:
    """For SQL's IN."""
    return f"({', '.join(str(int(number)) for number in numbers)})"


def wkb_of(blob: bytes | None) -> bytes:
    """Skips the GeoPackage header. GDAL cannot do so inside a transaction that is not its own."""
    if not isinstance(blob, bytes) or not blob.startswith(b"GP"):
        return b""
    return blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :]


def _tidied(layer: str, name: str, column: str) -> str:
    """An SQL expression. Tools leave NULL for text, and store whole numbers as reals."""
    kind = LAYERS[layer].fields[name]
    if kind in (int, float):
        return f"CAST(nullif({column}, '') AS {'INTEGER' if kind is int else 'REAL'})"
    text = f"trim(coalesce({column}, ''), ' \t\r\n')"
    if (layer, name) == ("changes", "kind"):
        known = " ".join(f"WHEN '{one}' THEN '{one}'" for one in KINDS)
        return f"CASE lower({text}) {known} WHEN '' THEN 'appeared' ELSE 'altered' END"
    return f"lower({text})" if name == "review" else text


class Database:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self.connection, self.path = connection, path
        self._columns: dict[str, dict[str, str]] = {}
        self._functions: set[str] = set()

    def execute(self, sql: str, *values: Any) -> sqlite3.Cursor:
        if sql.startswith(("ALTER", "CREATE", "DROP")):
            self._columns.clear()
        return self.connection.execute(sql, values)

    def query(self, sql: str, *values: Any) -> list[Row]:
        cursor = self.execute(sql, *values)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row)) for row in cursor]

    def select(self, what: str, source: str, where: str = "1", *values: Any) -> sqlite3.Cursor:
        """Only `values` may come from a user. Names from a file go through `quoted`."""
        return self.execute(f"SELECT {what} FROM {source} WHERE {where}", *values)  # nosec B608

    def values(self, what: str, source: str, where: str = "1", *values: Any) -> list[Any]:
        return [row[0] for row in self.select(what, source, where, *values)]

    def count(self, source: str, where: str = "1", *values: Any) -> int:
        return int(self.values("count(*)", source, where, *values)[0])

    def columns(self, table: str) -> dict[str, str]:
        """Names and SQL types; empty where there is no such table."""
        if table not in self._columns:
            self._columns[table] = dict(
                self.select("name, type", "pragma_table_info(?)", "1", table)
            )
        return self._columns[table]

    def missing_fields(self, layer: str) -> list[str]:
        present = {name.lower() for name in self.columns(layer)}
        return [name for name in LAYERS[layer].fields if name not in present]

    def geometry_column(self, layer: str) -> str:
        names = self.values("column_name", "gpkg_geometry_columns", "table_name = ?", layer)
        return str(names[0]) if names else "geom"

    def user_fields(self, layer: str) -> dict[str, str]:
        """The fields that somebody has added, with their SQL types."""
        keys = self.values("lower(name)", "pragma_table_info(?)", "pk", layer)
        ours = {*LAYERS[layer].fields, *keys, self.geometry_column(layer).lower()}
        return {
            name: kind for name, kind in self.columns(layer).items() if name.lower() not in ours
        }

    @cached_property
    def run(self) -> Row:
        (stored,) = self.query("SELECT * FROM run LIMIT 1")
        if stored["format_version"] > FORMAT_VERSION:
            raise FileError(
                f"{self.path} has format {stored['format_version']}, which is newer than this "
                f"ChangeCap reads ({FORMAT_VERSION}). Upgrade ChangeCap.",
                "newer",
            )
        stored |= {name: stored.get(name) or "[]" for name in ("area_scale", "dates")}
        run = {
            name: json.loads(stored[name]) if kind in (dict, list) else stored[name]
            for name, kind in LAYERS["run"].fields.items()
        }
        run["grid"] = {name: run["grid"][name] for name in _GRID_KEYS}
        return run

    @property
    def shape_layers(self) -> tuple[str, ...]:
        return shape_layers(self.run["task"])

    def has_layer(self, layer: str) -> bool:
        """One of ours, that is, and no user's layer of the same name."""
        ours = layer in LAYERS and (layer != "buildings" or layer in self.shape_layers)
        return ours and bool(self.columns(layer))

    def rows(self, layer: str, where: str = "1", *values: Any, wkb: bool = False) -> list[Row]:
        """With `fid` and every field of the layer, stored or not. Text is never None."""
        if not self.has_layer(layer):
            return []
        fields, missing = LAYERS[layer].fields, self.missing_fields(layer)
        names = ["fid", *fields]
        columns = [
            "rowid",
            *(_tidied(layer, name, "NULL" if name in missing else name) for name in fields),
        ]
        if wkb:
            names.append("wkb")
            columns.append(quoted(self.geometry_column(layer)))
        cursor = self.select(", ".join(columns), layer, f"({where}) ORDER BY rowid", *values)
        rows = [dict(zip(names, row)) for row in cursor]
        for row in rows if wkb else ():
            row["wkb"] = wkb_of(row["wkb"])
        return rows

    @cached_property
    def _header(self) -> bytes:
        (srs_id,) = self.values("srs_id", "gpkg_geometry_columns", "table_name = 'tiles'")
        return struct.pack("<2sBBi", b"GP", 0, 1, srs_id)

    def _stored(self, layer: str, values: Row) -> Row:
        stored = {quoted(name): value for name, value in values.items() if name != "wkb"}
        if "wkb" in values:
            blob = self._header + values["wkb"] if values["wkb"] else None
            stored[quoted(self.geometry_column(layer))] = blob
            self.execute(  # GDAL measures the extent afresh
                "UPDATE gpkg_contents SET min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL "
                "WHERE table_name = ? AND min_x IS NOT NULL",
                layer,
            )
        return stored

    def insert(self, layer: str, values: Row) -> int:
        stored = self._stored(layer, values)
        names, marks = ", ".join(stored), ", ".join("?" * len(stored))
        sql = f"INSERT INTO {quoted(layer)} ({names}) VALUES ({marks})"  # nosec B608
        return self.execute(sql, *stored.values()).lastrowid or 0

    def update(self, layer: str, fid: int, values: Row) -> None:
        if stored := self._stored(layer, values):
            changes = ", ".join(f"{name} = ?" for name in stored)
            sql = f"UPDATE {quoted(layer)} SET {changes} WHERE rowid = ?"  # nosec B608
            self.execute(sql, *stored.values(), fid)

    def revise(self, layer: str, row: Row, values: Row) -> None:
        """Stores those of `values` that differ from `row`, and puts them into it."""
        changed = {name: value for name, value in values.items() if row.get(name) != value}
        self.update(layer, row["fid"], changed)
        row.update(changed)

    def delete(self, table: str, where: str, *values: Any) -> None:
        self.execute(f"DELETE FROM {quoted(table)} WHERE {where}", *values)  # nosec B608

    def define(self, name: str, arguments: int, function: Callable[..., Any]) -> None:
        """An SQL function. SQLite cannot replace one while a spatial index is being written."""
        if name not in self._functions:
            self._functions.add(name)
            self.connection.create_function(name, arguments, function)

    def use_geometry(self, geometry: Geometry) -> None:
        """The triggers of a spatial index call functions that SQLite lacks."""

        @lru_cache(maxsize=1)
        def bounds(blob: bytes) -> Box | None:
            shape = geometry.load(wkb_of(blob)) if wkb_of(blob) else None
            return None if shape is None else geometry.bounds(shape)

        def side(index: int, blob: bytes) -> float | None:
            box = bounds(blob)
            return box[index] if box else None

        self.define("ST_IsEmpty", 1, lambda blob: bounds(blob) is None)
        for index, name in enumerate(("MinX", "MinY", "MaxX", "MaxY")):
            self.define(f"ST_{name}", 1, partial(side, index))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN IMMEDIATE")
        with self.connection:
            yield

    def checkpoint(self) -> bool:
        """Moves what is committed from the `-wal` file into the GeoPackage. False if it cannot."""
        self.execute("PRAGMA busy_timeout = 1000")
        _, logged, moved = self.execute("PRAGMA wal_checkpoint(FULL)").fetchone()
        return bool(logged == moved)

    def copy_to(self, path: Path) -> None:
        """A consistent copy, with whatever still lies in the `-wal` file."""
        self.execute("BEGIN")  # a backup would wait for a lock for ever
        self.count("sqlite_master")
        with closing(sqlite3.connect(path)) as copy:
            copy.execute("PRAGMA synchronous = OFF")
            self.connection.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
        self.execute("COMMIT")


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
    if database.run["format_version"] == 1 or not database.columns("model_outlines"):
        return f"{key} IS NULL OR NOT ifnull(score, 0)"
    database.define("changecap_wkb", 1, wkb_of)
    shape = f"{layer}.{quoted(database.geometry_column(layer))}"
    same = f"m.shape_id = {key} AND "
    same += f"(m.geom = {shape} OR changecap_wkb(m.geom) = changecap_wkb({shape}))"
    same += " AND m.kind = changes.kind" if layer == "changes" else ""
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
            total += database.count("unmatched_reviews")
    except FileError as error:
        if error.code == "locked":
            raise
    except (KeyError, TypeError, ValueError):  # its `run` is damaged
        pass
    return total
