"""Writes a result's layers and their styles, a chunk of rows at a time."""

from __future__ import annotations

import json
import math
import sqlite3
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from changecap.imagery.grid import Grid
from changecap.installation import RESOURCES
from changecap.results.footprints import whole_footprints
from changecap.results.reading import Reviews, Row
from changecap.results.records import TileResult
from changecap.results.schema import LAYERS, Layer

Tiles = Callable[[], Iterable[TileResult]]
_CHUNK = 5000
_STYLE_TABLE = """
CREATE TABLE layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256),
    f_table_schema TEXT(256), f_table_name TEXT(256), f_geometry_column TEXT(256),
    styleName TEXT(30), styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN, description TEXT,
    owner TEXT(30), ui TEXT(30), update_time DATETIME);
INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id)
    VALUES ('layer_styles', 'attributes', 'layer_styles', 0);
"""


def _column(rows: list[Row], name: str, kind: type) -> Any:
    if kind in (dict, list):
        return np.array([json.dumps(row[name]) for row in rows], object)
    if kind is str:
        return np.array([row.get(name) or "" for row in rows], object)
    return np.array([row.get(name) for row in rows], kind)


def write_layer(path: Path, name: str, layer: Layer, rows: Iterable[Row], crs: str | None) -> int:
    """Each row has the layer's fields, and `shape`. Returns the number of rows."""
    written, remaining = 0, iter(rows)
    while (chunk := list(islice(remaining, _CHUNK))) or not written:
        shapes = np.array([row.get("shape") for row in chunk], object)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "'crs' was not provided")
                pyogrio.raw.write(
                    path,
                    shapely.to_wkb(shapes) if layer.geometry else None,
                    [_column(chunk, field, kind) for field, kind in layer.fields.items()],
                    list(layer.fields),
                    layer=name,
                    driver="GPKG",
                    geometry_type=layer.geometry,
                    crs=crs if layer.geometry else None,
                    promote_to_multi=layer.geometry == "MultiPolygon",
                    append=written > 0,
                    dataset_options={"VERSION": "1.2"},  # the GDAL of QGIS 3.22 warns of 1.4
                )
        except (DataLayerError, DataSourceError) as error:
            raise OSError(str(error)) from error
        if not chunk:
            break
        written += len(chunk)
    return written


def _on_map(rows: Iterable[Row], grid: Grid) -> Iterator[Row]:
    remaining = iter(rows)
    while chunk := list(islice(remaining, _CHUNK // 10)):
        shapes = grid.shapes_to_map(np.array([row["shape"] for row in chunk]))
        yield from (row | {"shape": shape} for row, shape in zip(chunk, shapes, strict=True))


def write_layers(
    path: Path, tiles: Tiles, grid: Grid, min_area: float, reviews: Reviews
) -> tuple[int, float]:
    """The three map layers. Returns the footprints' number and their square metres."""
    changed_m2: dict[int, float] = defaultdict(float)

    def changes() -> Iterator[Row]:
        for change_id, footprint in enumerate(whole_footprints(tiles(), grid, min_area), 1):
            for tile_id, area in footprint.area_by_tile.items():
                changed_m2[tile_id] += area
            rounded = {"score": round(footprint.score, 3), "area_m2": round(footprint.area_m2, 2)}
            yield {**vars(footprint), **rounded, "change_id": change_id}

    def tile_rows() -> Iterator[Row]:
        for tile in tiles():
            row = {**vars(tile), **reviews.tiles.get(tile.tile_id, {})}
            row["changed_m2"] = round(changed_m2.get(tile.tile_id, 0.0), 2)
            if tile.shift_x_px is not None and tile.shift_y_px is not None:
                row["shift_m"] = round(
                    math.hypot(tile.shift_x_px, tile.shift_y_px) * grid.pixel_m, 2
                )
            yield row | {"shape": shapely.box(*grid.bounds(tile.tile_id))}

    def bands() -> Iterator[Row]:
        for tile in tiles():
            for wkb, level in tile.bands:
                shape = shapely.from_wkb(wkb)
                yield {
                    "shape": shape,
                    "level": level,
                    "tile_id": tile.tile_id,
                    "caption": tile.caption,
                }

    # Footprints first: the tiles need their areas.
    reviewed = (row | reviews.of_footprint(row["shape"]) for row in _on_map(changes(), grid))
    count = write_layer(path, "changes", LAYERS["changes"], reviewed, grid.crs)
    write_layer(path, "tiles", LAYERS["tiles"], tile_rows(), grid.crs)
    write_layer(path, "attention", LAYERS["attention"], _on_map(bands(), grid), grid.crs)
    return count, sum(changed_m2.values())


def write_run(path: Path, run: Mapping[str, Any]) -> None:
    """The `run` table and the styles, which complete the file."""
    write_layer(path, "run", LAYERS["run"], [dict(run)], None)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(_STYLE_TABLE)
        database.execute("CREATE UNIQUE INDEX tiles_by_id ON tiles (tile_id)")
        database.execute("CREATE INDEX changes_by_tile ON changes (tile_id)")
        for layer in ("tiles", "changes", "attention"):
            database.execute(
                "INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, "
                "f_geometry_column, styleName, styleQML, styleSLD, useAsDefault, description) "
                "VALUES ('', '', ?, 'geom', 'ChangeCap', ?, '', 1, '')",
                (layer, (RESOURCES / "styles" / f"{layer}.qml").read_text("utf-8")),
            )
