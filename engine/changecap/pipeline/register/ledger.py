"""The recorded buildings near a run's tiles, and what became of each. They are kept on disk."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from changecap.arrays import Integers, Shapes
from changecap.pipeline.register.comparing import EXTENDED, Judgement

_TABLES = """
PRAGMA journal_mode = OFF;
CREATE TABLE buildings (
    key INTEGER PRIMARY KEY, wkb BLOB, register_id TEXT, tile_id INTEGER,
    status TEXT, reason TEXT, roof_share REAL, score REAL, across REAL, down REAL);
CREATE VIRTUAL TABLE boxes USING rtree(key, left_x, right_x, top_y, bottom_y);
"""
_NEAR = (
    "SELECT buildings.* FROM boxes JOIN buildings USING (key) "
    "WHERE right_x >= ? AND bottom_y >= ? AND left_x <= ? AND top_y <= ? ORDER BY key"
)


class Recorded(NamedTuple):
    """Places are in the grid's pixels. All from `status` on is None until it has been judged."""

    key: int
    shape: BaseGeometry
    register_id: str
    tile_id: int  # that holds its middle; 0 beyond the grid
    status: str
    reason: str
    roof_share: float
    score: float
    across: float  # how far it was moved onto its roof
    down: float


def _read(rows: Iterable[tuple]) -> Iterator[Recorded]:  # type: ignore[type-arg]
    return (Recorded(key, shapely.from_wkb(wkb), *rest) for key, wkb, *rest in rows)


class Ledger:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # a temporary file, which goes with the process
        self._database.executescript(_TABLES)
        self._count = 0

    def close(self) -> None:
        self._database.close()

    def add(self, shapes: Shapes, ids: Sequence[str], tile_ids: Integers) -> None:
        keys = range(self._count, self._count + len(shapes))
        self._count += len(shapes)
        self._database.executemany(
            "INSERT INTO buildings (key, wkb, register_id, tile_id) VALUES (?, ?, ?, ?)",
            zip(keys, shapely.to_wkb(shapes), ids, tile_ids.tolist(), strict=True),
        )
        boxes = np.column_stack([keys, shapely.bounds(shapes)[:, [0, 2, 1, 3]]])
        self._database.executemany("INSERT INTO boxes VALUES (?, ?, ?, ?, ?)", boxes.tolist())

    def near(self, bounds: Sequence[float]) -> list[Recorded]:
        return list(_read(self._database.execute(_NEAR, bounds)))

    def judge(self, key: int, judgement: Judgement) -> None:
        self._database.execute(
            "UPDATE buildings SET (status, reason, roof_share, score, across, down) "
            "= (?, ?, ?, ?, ?, ?) WHERE key = ?",
            (*judgement, key),
        )

    def mark_extended(self, key: int) -> None:
        self._database.execute("UPDATE buildings SET status = ? WHERE key = ?", (EXTENDED, key))

    def judged(self, status: str = "%") -> Iterator[Recorded]:
        query = "SELECT * FROM buildings WHERE status LIKE ? ORDER BY key"
        return _read(self._database.execute(query, (status,)))

    def counts(self) -> list[tuple[str, str, int]]:
        """By status and reason, the commonest first."""
        return self._database.execute(
            "SELECT status, reason, count(*) FROM buildings WHERE status NOT NULL "
            "GROUP BY 1, 2 ORDER BY 3 DESC"
        ).fetchall()
