"""Results of a made-up town, written without a model, and ways to work on them."""

import sqlite3
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyogrio
import shapely

from changecap.imagery.grid import Grid
from changecap.imagery.projection import project_shapes
from changecap.outlines.footprints import Footprint
from changecap.outlines.records import TileResult
from changecap.resultfile.editing import Edit, ResultFile
from changecap.resultfile.tables import Database
from changecap.results.geopackage import write_result
from changecap.results.reading import Result
from changecap.results.shapes import ShapelyGeometry, to_wkb

CRS, WEST, NORTH = "EPSG:32614", 600_000.0, 3_350_000.0
GRID = Grid(CRS, WEST, NORTH, 0.5, 0.5, 6, 4)  # tiles of 128 m
SHIFTED = Grid(CRS, WEST - 50, NORTH + 40, 0.6, 0.6, 6, 4)
MERCATOR = Grid("EPSG:3857", -10_905_000.0, 3_539_350.0, 0.6, 0.52, 8, 6)


def box(x, y, width=20, height=10):
    """In metres east and south of the town's corner."""
    return shapely.box(WEST + x, NORTH - y - height, WEST + x + width, NORTH - y)


# Tile 1 has three, tile 2 has one that reaches into it, and tiles 5 and 20 have one each.
HOUSES = [
    (box(10, 10), "appeared", 0.9),
    (box(50, 10), "appeared", 0.6),
    (box(10, 60), "removed", 0.9),
    (box(123, 90), "appeared", 0.9),
    (box(560, 30), "appeared", 0.6),
    (box(160, 420), "altered", 0.9),
]
FIELD = (box(150, 10, 80, 50), "appeared", 0.9)


def write_town(
    path,
    houses=HOUSES,
    ground=(FIELD,),
    grid=GRID,
    threshold=0.5,
    earlier=(),
    tiles=None,
    flights="auto",
    **run,
):
    def footprints(found):
        for shape, kind, score, *covers in found:
            shape = project_shapes(shape, CRS, grid.crs)
            tile_id = grid.tile_at(*shape.centroid.coords[0])
            if score >= threshold and tile_id in tile_ids:
                pixels = shapely.transform(
                    shape, lambda xy: (xy - (grid.left, grid.top)) / (grid.pixel, -grid.pixel)
                )
                yield Footprint(
                    pixels, tile_id, kind, score, shape.area, "houses are built", {}, *covers
                )

    tile_ids = range(1, (tiles or grid.rows * grid.columns) + 1)
    changes, patches = list(footprints(houses)), list(footprints(ground))
    changed = {one.tile_id for one in changes + patches}
    results = [
        TileResult(tile_id, "changed", "", 0.9, "houses are built")
        if tile_id in changed
        else TileResult(tile_id, "unchanged", "", 0.1, "there is no difference")
        for tile_id in tile_ids
    ]
    shapes = {"changes": changes, "ground": patches}
    if run.get("task") == "describe":
        results = [TileResult(tile_id, "described") for tile_id in tile_ids]
        shapes = {"buildings": changes}
    record = {
        "changecap_version": "0",
        "task": "caption",
        "created": "2020-01-01T00:00:00+00:00",
        "partial": tiles is not None,
        "fingerprint": f"{threshold} {grid} {[house[0].wkt for house in houses][:9]}",
        "device": "CPU",
        "sources": [],
        "grid": asdict(grid),
        **dict.fromkeys(("settings", "timings"), {}),
        **dict.fromkeys(("stretch", "models", "warnings"), []),
        **run,
    }
    return write_result(
        path,
        lambda: results,
        grid,
        record,
        earlier=[Result(one) for one in earlier],
        flights=flights,
        **shapes,
    )


def open_file(path):
    return ResultFile(Path(path), ShapelyGeometry())


def at(path, shape, layer="changes"):
    """The rows that cover most of a shape of the town."""
    result = Result(path)
    shape = project_shapes(shape, CRS, result.grid.crs)
    return [row for row in result.rows(layer) if (row["shape"] & shape).area > shape.area / 2]


def decide(path, layer, number, reviewer="Ann", shape=None, **values):
    """As the panel does. No `number` draws, and no values delete."""
    file = open_file(path)
    key = {"tiles": "tile_id", "changes": "change_id", "ground": "ground_id"}[layer]
    row = file.rows(layer, f"{key} = ?", number, wkb=True)[0] if number else None
    values |= {"wkb": to_wkb(shape)} if shape else {}
    return file.save([Edit(layer, row, values or None)], reviewer)


def sql(path, statement, *values):
    """As another program does. Shapes among the values become GeoPackage geometries."""
    header = b"GP\0\1" + (32614).to_bytes(4, "little")
    values = [header + one.wkb if isinstance(one, shapely.Geometry) else one for one in values]
    with closing(sqlite3.connect(path)) as connection, connection:
        Database(connection, path).use_geometry(ShapelyGeometry())
        return connection.execute(statement, values).fetchall()


def append(path, layer, shapes, crs=CRS, **fields):
    """With GDAL, which leaves the other fields NULL."""
    pyogrio.raw.write(
        path,
        shapely.to_wkb(shapes),
        [np.array(values, object) for values in fields.values()],
        list(fields),
        layer=layer,
        crs=crs,
        geometry_type="MultiPolygon" if shapes[0].area else "Point",
        promote_to_multi=bool(shapes[0].area),
        append=layer in pyogrio.list_layers(path)[:, 0],
    )
