"""The tables of an open result: their rows, and transactions on them."""

from __future__ import annotations

import json
import sqlite3
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, Protocol, cast

from .schema import (
    FORMAT_VERSION,
    KINDS,
    LAYERS,
    AnyRow,
    Box,
    ModelOutline,
    Outline,
    Row,
    Tile,
    shape_layers,
)

_GRID_KEYS = "crs left top pixel pixel_m columns rows".split()
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)


class Geometry(Protocol):
    """What is needed of a geometry library: shapely in the engine, and QGIS's own in the panel."""

    def load(self, wkb: bytes) -> Any:
        """Its polygons, flat and made valid; None where they have no area."""

    def bounds(self, shape: Any) -> Box: ...

    def area(self, shape: Any, within: Box | None = None) -> float: ...

    def hull(self, boxes: Sequence[Box]) -> bytes:
        """The convex hull, as a WKB polygon."""


class FileError(Exception):
    """`code` is missing, damaged, newer, other_crs, locked, unwritable or conflict.

    For an output it may also be output_exists or reviews_at_risk.
    """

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
    if name in LAYERS[layer].nullable:
        return f"nullif(lower({text}), '')"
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
        version, declared = self.run["format_version"], LAYERS[layer].declared
        fields = [name for name in declared if declared[name].since <= version]
        ours = {*fields, *keys, self.geometry_column(layer).lower()}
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
        if layer not in LAYERS or LAYERS[layer].task not in ("", self.run["task"]):
            return False
        if layer == "unmatched_reviews" and "own_fields" not in self.columns(layer):
            return False  # ours is made only when it is needed, so the name may have been free
        return LAYERS[layer].since <= self.run["format_version"] and bool(self.columns(layer))

    def rows(self, layer: str, where: str = "1", *values: Any, wkb: bool = False) -> list[Row]:
        """With `fid` and every field of the layer, stored or not."""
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

    def tiles(self, where: str) -> list[Tile]:
        return cast("list[Tile]", self.rows("tiles", where))

    def outlines(self, layer: str, where: str, wkb: bool = False) -> list[Outline]:
        return cast("list[Outline]", self.rows(layer, where, wkb=wkb))

    def originals(self, layer: str, where: str = "1") -> dict[int, ModelOutline]:
        """That layer's outlines as the model drew them, by id."""
        rows = self.rows("model_outlines", f"layer = ? AND {where}", layer, wkb=True)
        return {row["shape_id"]: cast(ModelOutline, row) for row in rows}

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
        self.update_where(layer, values, "rowid = ?", fid)

    def update_where(self, layer: str, new: Row, where: str, *values: Any) -> None:
        if stored := self._stored(layer, new):
            changes = ", ".join(f"{name} = ?" for name in stored)
            sql = f"UPDATE {quoted(layer)} SET {changes} WHERE {where}"  # nosec B608
            self.execute(sql, *stored.values(), *values)

    def revise(self, layer: str, row: AnyRow, values: Row) -> None:
        """Stores those of `values` that differ from `row`, and puts them into it."""
        changed = {name: value for name, value in values.items() if row.get(name) != value}
        self.update(layer, row["fid"], changed)
        cast(Row, row).update(changed)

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
        try:
            with closing(sqlite3.connect(path)) as copy:
                copy.execute("PRAGMA synchronous = OFF")
                self.connection.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.OperationalError as error:
            raise FileError(
                f"A working copy of {self.path.name} cannot be written to {path.parents[1]} "
                f"({error}). Free some disk space there.",
                "unwritable",
            ) from error
        self.execute("COMMIT")
