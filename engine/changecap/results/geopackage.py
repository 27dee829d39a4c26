"""Writes a result's layers and their styles, a chunk of rows at a time."""

from __future__ import annotations

import json
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError

from changecap.arrays import Mask, Shapes
from changecap.imagery.grid import Grid
from changecap.installation import RESOURCES
from changecap.outlines.cover import cover_rows
from changecap.outlines.footprints import Footprint
from changecap.outlines.records import TileResult
from changecap.resultfile.database import opened
from changecap.resultfile.refreshing import refresh
from changecap.resultfile.schema import FORMAT_VERSION, ID_FIELDS, LAYERS, Layer, Row
from changecap.resultfile.tables import Database, FileError
from changecap.results.carrying import carry_over
from changecap.results.reading import Result
from changecap.results.shapes import ShapelyGeometry

Tiles = Callable[[], Iterable[TileResult]]
_CHUNK = 5000
_STYLE_TABLE = """CREATE TABLE layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256),
    f_table_schema TEXT(256), f_table_name TEXT(256), f_geometry_column TEXT(256),
    styleName TEXT(30), styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN, description TEXT,
    owner TEXT(30), ui TEXT(30), update_time DATETIME)"""


@dataclass(frozen=True)
class Written:
    """Its fields are those of a run's `Summary`."""

    footprints: int
    changed_m2: float
    ground_patches: int
    ground_m2: float
    sites: int
    buildings: int
    reviews_carried: int
    reviews_unmatched: int
    warnings: list[str]


def _column(values: Sequence[object], kind: type) -> NDArray[np.generic]:
    if kind in (dict, list):
        return np.array([json.dumps(value) for value in values], object)
    if kind is str:
        return np.array([value or "" for value in values], object)
    return np.array([value or 0 for value in values], kind)


def _nulls(values: Sequence[object], nullable: bool) -> Mask | None:
    if nullable and None in values:
        return np.array([value is None for value in values], bool)
    return None


def write_columns(
    path: Path,
    name: str,
    layer: Layer,
    columns: Sequence[Sequence[object]],
    shapes: Shapes | None,
    crs: str | None,
    append: bool = False,
) -> None:
    """`columns` are in the order of the layer's fields."""
    typed = list(zip(columns, layer.fields.values(), strict=True))
    nulls = [
        _nulls(values, kind in (int, float) or name in layer.nullable)
        for (values, kind), name in zip(typed, layer.fields, strict=True)
    ]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            pyogrio.raw.write(
                path,
                shapely.to_wkb(shapes) if layer.geometry else None,
                [_column(*column) for column in typed],
                list(layer.fields),
                field_mask=nulls,
                layer=name,
                driver="GPKG",
                geometry_type=layer.geometry,
                crs=crs if layer.geometry else None,
                promote_to_multi=layer.geometry == "MultiPolygon",
                append=append,
                dataset_options={"VERSION": "1.2"},  # the GDAL of QGIS 3.22 warns of 1.4
            )
    except (DataLayerError, DataSourceError) as error:
        raise OSError(str(error)) from error


def write_layer(path: Path, name: str, layer: Layer, rows: Iterable[Row], crs: str | None) -> int:
    """Each row has the layer's fields, and `shape`. Returns the number of rows."""
    written, remaining = 0, iter(rows)
    while (chunk := list(islice(remaining, _CHUNK))) or not written:
        shapes = np.array([row.get("shape") for row in chunk], object)
        columns = [[row.get(field) for row in chunk] for field in layer.fields]
        write_columns(path, name, layer, columns, shapes, crs, append=written > 0)
        if not chunk:
            break
        written += len(chunk)
    return written


def _on_map(rows: Iterable[Row], grid: Grid) -> Iterator[Row]:
    remaining = iter(rows)
    while chunk := list(islice(remaining, _CHUNK // 10)):
        shapes = grid.shapes_to_map(np.array([row["shape"] for row in chunk]))
        yield from (row | {"shape": shape} for row, shape in zip(chunk, shapes, strict=True))


def _shape_rows(footprints: Iterable[Footprint], layer: str) -> Iterator[Row]:
    for number, footprint in enumerate(footprints, 1):
        if undeclared := footprint.more.keys() - LAYERS[layer].fields.keys():
            raise KeyError(f"The schema of {layer} does not declare {sorted(undeclared)}.")
        rounded = {"score": round(footprint.score, 3), "area_m2": round(footprint.area_m2, 2)}
        yield {**vars(footprint), **footprint.more, **rounded, ID_FIELDS[layer]: number}


def _tile_rows(tiles: Iterable[TileResult], grid: Grid) -> Iterator[Row]:
    for tile in tiles:
        row = {name: value for name, value in vars(tile).items() if name in LAYERS["tiles"].fields}
        if tile.shift_x_px is not None and tile.shift_y_px is not None:
            row["shift_m"] = round(math.hypot(tile.shift_x_px, tile.shift_y_px) * grid.pixel_m, 2)
        yield row | {"changed_m2": 0.0, "shape": shapely.box(*grid.bounds(tile.tile_id))}


def _band_rows(tiles: Iterable[TileResult]) -> Iterator[Row]:
    for tile in tiles:
        for wkb, level in tile.bands:
            shape = shapely.from_wkb(wkb)
            yield {"shape": shape, "level": level, "tile_id": tile.tile_id, "caption": tile.caption}


def _area_scale(grid: Grid) -> list[float]:
    """Square metres in a square unit, for each row of tiles; one number where all agree."""
    middles = (grid.tile_id(row, grid.columns // 2) for row in range(grid.rows))
    scale = [float(f"{grid.pixel_area(tile_id) / grid.pixel**2:.9g}") for tile_id in middles]
    return scale[:1] if len(set(scale)) == 1 else scale


def add_styles(database: Database) -> None:
    """For each of our layers that has none."""
    if not database.columns("layer_styles"):
        database.execute(_STYLE_TABLE)
        contents = {"data_type": "attributes", "identifier": "layer_styles", "srs_id": 0}
        database.insert("gpkg_contents", {"table_name": "layer_styles", **contents})
    styled = database.values("f_table_name", "layer_styles")
    for layer in LAYERS:
        style = RESOURCES / "styles" / f"{layer}.qml"
        if style.exists() and database.has_layer(layer) and layer not in styled:
            blank = ("f_table_catalog", "f_table_schema", "styleSLD", "description")
            named = {"f_table_name": layer, "f_geometry_column": "geom", "styleName": "ChangeCap"}
            default = {"styleQML": style.read_text("utf-8"), "useAsDefault": 1}
            database.insert("layer_styles", dict.fromkeys(blank, "") | named | default)


def add_warnings(database: Database, messages: Sequence[str]) -> None:
    known = list(dict.fromkeys([*database.run["warnings"], *messages]))
    database.execute("UPDATE run SET warnings = ?", json.dumps(known))


def _count_and_area(database: Database, layer: str) -> tuple[int, float]:
    if not database.has_layer(layer):
        return 0, 0.0
    count, area = database.select("count(*), total(area_m2)", layer).fetchone()
    return count, round(area, 1)


def write_result(
    path: Path,
    tiles: Tiles,
    grid: Grid,
    run: Mapping[str, object],
    *,
    changes: Iterable[Footprint] = (),
    ground: Iterable[Footprint] = (),
    buildings: Iterable[Footprint] = (),
    register: Iterable[Row] = (),
    earlier: Sequence[Result] = (),
    flights: str = "auto",
) -> Written:
    """A whole result, with the reviews of `earlier` ones. Shapes come in the grid's pixels."""
    versioned = {"format_version": FORMAT_VERSION, "area_scale": _area_scale(grid)}
    layers: dict[str, Iterable[Row]] = {  # a viewer that is given no layer's name shows the first
        "changes": _on_map(_shape_rows(changes, "changes"), grid),
        "ground": _on_map(_shape_rows(ground, "ground"), grid),
        "buildings": _on_map(_shape_rows(buildings, "buildings"), grid),
        "cover": _on_map(cover_rows(tiles(), grid), grid),
        "register": _on_map(register, grid),
        "tiles": _tile_rows(tiles(), grid),
        "attention": _on_map(_band_rows(tiles()), grid),
        "sites": [],
        "run": [{"dates": [], **run, **versioned}],
    }
    for name, rows in layers.items():
        if LAYERS[name].task in ("", run["task"]):
            write_layer(path, name, LAYERS[name], rows, grid.crs)
    try:
        with opened(path, writing=True) as database:
            database.execute("PRAGMA synchronous = OFF")  # it is synced before it is renamed
            with database.transaction():
                database.execute("CREATE UNIQUE INDEX tiles_by_id ON tiles (tile_id)")
                refresh(database, ShapelyGeometry())
                add_styles(database)
            carried = carry_over(database, earlier, flights)
            add_styles(database)
            add_warnings(database, carried.warnings)
            return Written(
                *_count_and_area(database, "changes"),
                *_count_and_area(database, "ground"),
                database.count("sites"),
                _count_and_area(database, "buildings")[0],
                carried.reviews,
                carried.unmatched,
                carried.warnings,
            )
    except FileError as error:
        raise OSError(str(error.__cause__ or error)) from error
