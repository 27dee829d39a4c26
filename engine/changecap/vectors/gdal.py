"""The layers of the formats that GDAL reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from changecap.arrays import Integers, Shapes
from changecap.imagery.projection import parse_crs
from changecap.vectors.stored import FieldFilter, StoredLayer
from changecap.vectors.tables import cells

_INDEXED = (".shp", ".gpkg", ".gdb", ".fgb")  # the others are parsed anew for each question
_GML = {
    "GML_FETCH_ALL_GEOMETRIES": "YES",  # else a parcel's label point takes its boundary's place
    "GML_FIELDTYPES": "ALWAYS_STRING",  # lot 10.10 is not lot 10.1
    "GML_DOWNLOAD_SCHEMA": "NO",
    "GML_DOWNLOAD_WFS_SCHEMA": "NO",
}
Reader = Callable[..., Any]  # pyogrio's, bound to one layer


def layer_names(dataset: str, chosen: str) -> list[str | None]:
    """None stands for a dataset's only layer."""
    import pyogrio

    pyogrio.set_gdal_config_options(_GML)
    if not chosen and dataset.lower().endswith((".shp", ".geojson", ".geojsonl")):
        return [None]
    layers = dict(pyogrio.list_layers(dataset).tolist())
    if chosen:
        return [name for name in layers if name.lower() == chosen.lower()]
    if "other_relations" in layers:  # OpenStreetMap
        return ["multipolygons"]
    return [name for name, kind in layers.items() if kind] or list(layers)[:1]


def closed_outlines(shapes: Shapes) -> Shapes:
    """With each line that ends where it began as the polygon inside it."""
    closed = shapely.is_closed(shapes) & (shapely.get_num_points(shapes) > 3)
    shapes = shapes.copy()
    shapes[closed] = [shapely.Polygon(line.coords) for line in shapes[closed]]
    return shapes


def _name_outlines(layer: StoredLayer) -> None:
    """CAD has outlines for polygons, and names each with a text inside it."""
    layer.shapes = closed_outlines(layer.shapes)
    areas = np.flatnonzero(shapely.area(layer.shapes) > 0)
    if not len(areas):
        return
    labels = layer.columns.get("Text", [])
    texts = [index for index, label in enumerate(labels) if label]
    inside = shapely.STRtree(layer.shapes[areas]).query(layer.shapes[texts], "within")
    for text, area in inside.T:
        labels[areas[area]] = labels[areas[area]] or labels[texts[text]]
    layer.keep(areas.tolist(), "no closed outline")


def _without_label_points(shapes: Shapes) -> Shapes:
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    for index in np.flatnonzero(mixed & (shapely.area(shapes) > 0)):
        parts = shapely.get_parts(shapely.get_parts(shapes[index]))
        shapes[index] = shapely.multipolygons(parts[shapely.area(parts) > 0])
    return shapes


def _stated_crs(crs: str | None) -> str | None:
    """A GeoPackage without a CRS names a stand-in."""
    return None if not crs or parse_crs(crs).name.lower().startswith("undefined") else crs


def _long_ids(read: Reader, title: str, fids: Integers) -> Any:
    """With gaps, a column comes as floats, which lose the last digits of long ids."""
    where = f'"{title}" IS NOT NULL'
    _, filled, _, (values,) = read(columns=[title], where=where, read_geometry=False)
    exact = dict(zip(filled.tolist(), values.tolist(), strict=True))
    return np.array([exact.get(fid) for fid in fids.tolist()], object)


def _read(read: Reader, **part: Any) -> tuple[dict[str, Any], Integers, Any, dict[str, Any]]:
    meta, fids, wkb, values = read(force_2d=True, datetime_as_string=True, **part)
    columns = dict(zip(meta["fields"], values, strict=True))
    for (title, column), kind in zip(columns.items(), meta["dtypes"], strict=True):
        if kind == "int64" and column.dtype.kind == "f" and (np.abs(column) > 2**53).any():
            columns[title] = _long_ids(read, title, fids)
    return meta, fids, np.full(len(fids), None) if wkb is None else wkb, columns


def gdal_layers(
    dataset: str, name: str | None, wanted: FieldFilter | None, encoding: str, batch: int
) -> Iterator[StoredLayer]:
    """One layer, in batches. Without a CRS it comes whole, to be tried against the imagery."""
    import pyogrio

    path, suffix = Path(dataset), Path(dataset).suffix.lower()
    options: dict[str, str | None] = {"layer": name}
    if suffix == ".shp":  # without this, ids of 19 digits' width are read as floats
        options |= {"ADJUST_TYPE": "YES", "encoding": encoding or None}
    read = partial(pyogrio.raw.read, dataset, return_fids=True, **options)
    fields: list[str] | None = None if wanted or suffix == ".dxf" else []
    stored, most = [], None
    if suffix in _INDEXED:
        info = pyogrio.read_info(dataset, **options)
        stored = list(info["fields"])
        if info["geometry_type"]:  # a plain table may have its places in any field
            fields = list(filter(wanted, stored)) if wanted else []
        else:
            fields = stored
        most = batch if _stated_crs(info["crs"]) else None
    for done in count(0, batch):
        meta, fids, wkb, values = _read(read, columns=fields, skip_features=done, max_features=most)
        crs = _stated_crs(meta["crs"])
        step = batch if crs else max(1, len(fids))
        for start in range(0, max(len(fids), not done), step):
            rows = slice(start, start + step)
            shapes = _without_label_points(shapely.from_wkb(wkb[rows], on_invalid="fix"))
            columns = {k: list(map(cells.text, v[rows].tolist())) for k, v in values.items()}
            numbers = list(range(done + start + 1, done + start + len(shapes) + 1))
            layer = StoredLayer(shapes, columns, numbers, fids[rows].tolist(), crs=crs)
            layer.unread = [title for title in stored if title not in columns]
            unsure = suffix == ".shp" and not encoding and meta["encoding"] != "UTF-8"
            if unsure and not all("".join(column).isascii() for column in columns.values()):
                layer.warnings.append(
                    f"{path.name} has no .cpg file, so its encoding is uncertain; it was read as "
                    f"{meta['encoding']}. If letters look wrong, give --encoding."
                )
            if suffix == ".dxf":
                _name_outlines(layer)
            yield layer
        if len(fids) != most:
            return
