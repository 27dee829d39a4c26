"""Finds the rows that were edited, by whatever tool, and measures their shapes as they are now."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from .schema import (
    CHANGED,
    ID_FIELDS,
    LAYERS,
    MODEL,
    REVIEWER,
    UNCHANGED,
    AnyRow,
    Box,
    ModelOutline,
    Outline,
    Role,
    Row,
    corrections,
)
from .sites import Place
from .tables import Database, Geometry, listed, quoted

_TILE_PIXELS = 256
_CHUNK = 500


def chunks(numbers: Iterable[int]) -> Iterator[list[int]]:
    remaining = iter(numbers)
    while chunk := list(islice(remaining, _CHUNK)):
        yield chunk


class Tiling:
    """The run's grid, without the engine's libraries."""

    def __init__(self, run: Row) -> None:
        grid = run["grid"]
        self.left, self.top = grid["left"], grid["top"]
        self.rows, self.columns = grid["rows"], grid["columns"]
        self.size = _TILE_PIXELS * grid["pixel"]
        self.unit_m = grid["pixel_m"] / grid["pixel"]
        self._area_scale = run["area_scale"] or [self.unit_m**2]

    def place(self, tile_id: int) -> Place:
        return divmod(tile_id - 1, self.columns)

    def ids(self, places: Iterable[Place]) -> list[int]:
        """Of those that lie in the grid."""
        return [
            row * self.columns + column + 1
            for row, column in places
            if 0 <= row < self.rows and 0 <= column < self.columns
        ]

    def box(self, tile_id: int) -> Box:
        row, column = self.place(tile_id)
        west, north = self.left + column * self.size, self.top - row * self.size
        return west, north - self.size, west + self.size, north

    def _span(self, start: float, end: float, count: int) -> range:
        return range(max(0, math.floor(start / self.size)), min(count, math.ceil(end / self.size)))

    def under(self, box: Box) -> list[int]:
        west, south, east, north = box
        rows = self._span(self.top - north, self.top - south, self.rows)
        columns = self._span(west - self.left, east - self.left, self.columns)
        return self.ids((row, column) for row in rows for column in columns)

    def square_metres(self, box: Box) -> float:
        """In a square unit at that place. Web Mercator's vary from north to south."""
        row = int((self.top - (box[1] + box[3]) / 2) / self.size)
        return float(self._area_scale[min(max(row, 0), len(self._area_scale) - 1)])


def _digest(blob: bytes | None, *values: Any) -> int:
    return zlib.crc32(repr(values).encode(), zlib.crc32(blob if isinstance(blob, bytes) else b""))


def digest_sql(database: Database, layer: str) -> str:
    """An SQL expression that changes whenever a row's derived fields may have to."""
    database.define("changecap_digest", -1, _digest)
    shape = "NULL" if layer == "tiles" else quoted(database.geometry_column(layer))
    derived = LAYERS[layer].named(Role.DERIVED)
    names = [
        name for name, kind in LAYERS[layer].fields.items() if kind is not float or name in derived
    ]
    return f"changecap_digest({shape}, {', '.join(f'{layer}.{name}' for name in names)})"


def edited_rows(database: Database, layer: str) -> list[int]:
    """The fids of the rows that were added, altered or deleted since the last refresh."""
    own = f"m.layer = '{layer}' AND m.fid = {layer}.rowid"
    known = f"(SELECT digest FROM changecap_measured m WHERE {own})"  # nosec B608
    altered = database.values("rowid", layer, f"{known} IS NOT {digest_sql(database, layer)}")
    gone = f"layer = '{layer}' AND fid NOT IN (SELECT rowid FROM {layer})"  # nosec B608
    return altered + database.values("fid", "changecap_measured", gone)


def _first_boxes(database: Database, geometry: Geometry, layer: str) -> list[tuple[Row, Box]]:
    first = f"rowid IN (SELECT rowid FROM {layer} LIMIT 5)"  # nosec B608
    rows = [row for row in database.rows(layer, first, wkb=True) if row["wkb"]]
    shapes = [(row, geometry.load(row["wkb"])) for row in rows]
    return [(row, geometry.bounds(shape)) for row, shape in shapes if shape is not None]


def displaced_layers(database: Database, geometry: Geometry) -> list[str]:
    """Those that a tool has saved in another CRS than the run's. Their place gives them away."""
    tiling = Tiling(database.run)
    srs_ids = dict(database.select("table_name, srs_id", "gpkg_geometry_columns"))
    layers = list(filter(database.has_layer, srs_ids))
    offsets = [
        math.dist(box, tiling.box(row["tile_id"]))
        for row, box in _first_boxes(database, geometry, "tiles")
        if row["tile_id"]
    ]
    if min(offsets, default=0) > tiling.size / _TILE_PIXELS:
        return layers
    return [
        layer
        for layer in layers
        if srs_ids[layer] != srs_ids.get("tiles")
        and (boxes := _first_boxes(database, geometry, layer))
        and not any(tiling.under(box) for _, box in boxes)
    ]


class Measurer:
    """Gives the rows of one layer of shapes their id, origin, tile and area."""

    def __init__(self, database: Database, geometry: Geometry, layer: str) -> None:
        self.database, self.geometry, self.layer = database, geometry, layer
        self.tiling, self.key = Tiling(database.run), ID_FIELDS[layer]

    def measure(self, fids: Sequence[int]) -> set[int]:
        """Returns the ids of the tiles that these rows lay in, or lie in now."""
        database, touched = self.database, set()
        for chunk in chunks(fids):
            these = f"layer = '{self.layer}' AND fid IN {listed(chunk)}"
            touched.update(database.values("tile_id", "changecap_shares", these))
            database.delete("changecap_shares", these)
            database.update_where("changecap_measured", {"row_id": None}, these)
        for chunk in chunks(sorted(fids)):
            rows = database.outlines(self.layer, f"rowid IN {listed(chunk)}", wkb=True)
            ids = listed(self._id(row) or 0 for row in rows)
            originals = database.originals(self.layer, f"shape_id IN {ids}")
            for row in rows:
                self._identify(row)
                touched.update(self._measure(row, originals.get(self._id(row))))
            gone = listed(set(chunk).difference(row["fid"] for row in rows))
            database.delete("changecap_measured", f"layer = ? AND fid IN {gone}", self.layer)
        return touched

    def _id(self, row: AnyRow) -> int:
        return row[self.key]

    def _identify(self, row: Outline) -> None:
        """A drawn row has no id, and a split or pasted one has another row's."""
        database, layer = self.database, self.layer
        holders = ("layer = ? AND row_id = ?", layer, self._id(row))
        if self._id(row) and not database.count("changecap_measured", *holders):
            return
        used = database.values(f"max({self.key})", layer, f"{self.key} < ''")  # numbers only
        used += database.values("max(shape_id)", "model_outlines", "layer = ?", layer)
        database.revise(layer, row, {self.key: int(max(number or 0 for number in used)) + 1})

    def _shares(self, shape: Any, box: Box) -> dict[int, float]:
        """The fraction of it that lies in each tile."""
        under, whole = self.tiling.under(box), self.geometry.area(shape)
        if len(under) == 1:
            return {under[0]: 1.0}
        areas = {tile_id: self.geometry.area(shape, self.tiling.box(tile_id)) for tile_id in under}
        return {tile_id: area / whole for tile_id, area in areas.items() if area > 1e-6 * whole}

    def _measure(self, row: Outline, outline: ModelOutline | None) -> Iterable[int]:
        database, layer = self.database, self.layer
        shape = self.geometry.load(row["wkb"]) if row["wkb"] else None
        box = None if shape is None else self.geometry.bounds(shape)
        area = self.geometry.area(shape) * self.tiling.square_metres(box) if box else 0.0
        shares = self._shares(shape, box) if box else {}

        reshaped = outline is None or outline["wkb"] != row["wkb"]
        if outline and not reshaped and not database.run["area_scale"]:
            # This file's originals were copied from rows that may have been reshaped by then, when
            # it was migrated. So only the area can tell; and its areas stay as they were.
            reshaped = not math.isclose(area, outline["area_m2"] or 0, rel_tol=0.02, abs_tol=0.1)
            area = area if reshaped else outline["area_m2"]
        home = None if outline is None or reshaped else outline["tile_id"]
        if list(shares) != [home]:
            home, shares = self._settle(home, shares)
        values = {
            "tile_id": home,
            "area_m2": round(area, 2),
            "origin": MODEL if outline else REVIEWER,
            "edited": int(bool(outline and (reshaped or corrections(layer, row, outline)))),
        }
        if "site_id" in row and home != row["tile_id"]:
            values["site_id"] = None
        database.revise(layer, row, values)
        if layer == "changes" and outline is None:
            blank = "rowid = ? AND trim(coalesce(kind, '')) = ''"
            database.update_where(layer, {"kind": row["kind"]}, blank, row["fid"])

        database.execute(
            "INSERT INTO changecap_measured (layer, fid, row_id, west, south, east, north) "
            "VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (layer, fid) DO UPDATE "
            "SET row_id = excluded.row_id, west = excluded.west, south = excluded.south, "
            "east = excluded.east, north = excluded.north",
            *(layer, row["fid"], self._id(row), *(box or [None] * 4)),
        )
        database.connection.executemany(
            "INSERT INTO changecap_shares VALUES (?, ?, ?, ?)",
            [(layer, row["fid"], tile_id, share * area) for tile_id, share in shares.items()],
        )
        return shares

    def _settle(
        self, models_tile: int | None, shares: dict[int, float]
    ) -> tuple[int | None, dict[int, float]]:
        """The tile that holds most of a shape. It also gets what lies outside all tiles.

        The model's own outline stays with its tile, and gives an unchanged tile no area.
        """
        among = listed([*shares, models_tile or 0])
        status = dict(self.database.select("tile_id, status", "tiles", f"tile_id IN {among}"))
        kept = {tile_id: share for tile_id, share in shares.items() if tile_id in status}
        if models_tile is not None and models_tile in status:
            home = models_tile
            kept = {tile_id: kept[tile_id] for tile_id in kept if status[tile_id] != UNCHANGED}
        elif kept:
            home = max(
                kept, key=lambda tile_id: (round(kept[tile_id], 6), status[tile_id] == CHANGED)
            )
        else:
            return None, {}
        kept[home] = kept.get(home, 0) + 1 - sum(kept.values())
        return home, kept
