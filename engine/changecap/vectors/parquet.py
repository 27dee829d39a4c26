"""Reads GeoParquet, for which the GDAL in pyogrio's wheels has no driver."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from itertools import islice

import numpy as np
import shapely

from changecap.errors import VectorError
from changecap.imagery.projection import WGS84
from changecap.vectors.stored import FieldFilter, StoredLayer
from changecap.vectors.tables import cells

_ROWS_AT_A_TIME = 1024  # as the library reads them


def is_parquet(file: str) -> bool:
    return file.lower().endswith((".parquet", ".geoparquet"))


def parquet_layers(file: str, wanted: FieldFilter, batch: int) -> Iterator[StoredLayer]:
    from arro3.core import DataType, Table
    from arro3.io import read_parquet

    with open(file, "rb") as opened:  # the library panics on a download that broke off
        opened.seek(-4, os.SEEK_END)
        if opened.read() != b"PAR1":
            raise VectorError(f"{file} is not Parquet that can be read. Copy or download it again.")
    reader = read_parquet(file)
    geo = json.loads(reader.schema.metadata_str.get("geo", "{}"))
    geometry, geometries = geo.get("primary_column"), geo.get("columns", {})
    about = geometries.get(geometry, {})
    if about.get("encoding", "WKB") != "WKB":
        raise VectorError(f"{file} stores its shapes as GeoArrow. Export it with WKB geometry.")
    crs = about.get("crs", WGS84 if geometry else None)
    crs = json.dumps(crs) if isinstance(crs, dict) else crs
    fields = zip(reader.schema.names, reader.schema.types, strict=True)
    plain = [name for name, kind in fields if not DataType.is_nested(kind)]
    names = [name for name in plain if name not in geometries]
    done = 0
    while parts := list(islice(reader, max(1, batch // _ROWS_AT_A_TIME))):
        rows = Table.from_batches(parts)
        wkb = rows[geometry].to_pylist() if geometry else [None] * rows.num_rows
        shapes = shapely.force_2d(shapely.from_wkb(np.array(wkb, object), on_invalid="fix"))
        columns = {
            name: list(map(cells.text, rows[name].to_pylist())) for name in names if wanted(name)
        }
        numbers = list(range(done + 1, done + len(shapes) + 1))
        unread = [name for name in names if name not in columns]
        yield StoredLayer(shapes, columns, numbers, numbers, unread=unread, crs=crs)
        done += len(shapes)
