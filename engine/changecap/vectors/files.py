"""Opens the user's vector files and tables, and gives their layers as they are stored."""

from __future__ import annotations

import os
import re
import warnings
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely

from changecap.arrays import Shapes
from changecap.errors import VectorError
from changecap.imagery.projection import WGS84, parse_crs
from changecap.vectors.tables import cells
from changecap.vectors.tables.reading import is_table, read_table

Columns = dict[str, list[str]]
FieldFilter = Callable[[str], bool]
_DATASET = re.compile(
    r"(?!__MACOSX)(.*?\.(?:shp|gpkg|geojson|kml|dxf|tab|fgb)$|.*?\.gdb(?=/))", re.I
)
_WKT = re.compile(r"(?:SRID=(\d+);)?\s*((?:MULTI)?(?:POINT|POLYGON|LINESTRING)\b.*)", re.I)
_LATITUDES = "latitude lat latitud breitengrad".split()
_LONGITUDES = "longitude lon long lng longitud langengrad".split()
_EASTINGS = "x xcoord xcoordinate coordx pointx easting east rechtswert".split()
_NORTHINGS = "y ycoord ycoordinate coordy pointy northing north hochwert".split()
_PAIR = re.compile(r"\(?(-?\d\d?\.\d{3,}), ?(-?\d{1,3}\.\d{3,})\)?")  # as web maps copy a place


@dataclass
class StoredLayer:
    name: str
    shapes: Shapes  # None where a row has no place
    crs: str | None
    columns: Columns
    row_numbers: list[int]
    warnings: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # the fields that were not wanted


def _axis(columns: Columns, names: list[str]) -> list[float] | None:
    found = cells.named(columns, names) or [
        name for name in columns if set(cells.words(name)) & set(names[:2]) - {"x", "y"}
    ]
    return [cells.number(cell) for cell in columns[found[0]]] if found else None


def _points(x: list[float], y: list[float]) -> Shapes:
    xy = np.column_stack([x, y])
    placed = np.isfinite(xy).all(1) & xy.any(1)  # a failed geocoder writes 0, 0
    shapes = np.full(len(xy), None)
    shapes[placed] = shapely.points(xy[placed])
    return shapes


def _mostly(pattern: re.Pattern[str], column: list[str]) -> bool:
    sample = list(filter(None, column))[:20]
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in sample) > len(sample)


def _places(columns: Columns, rows: int) -> tuple[Shapes, str | None]:
    """A table's shapes and their CRS, from a column of WKT or from coordinates."""
    for name, column in columns.items():
        if _mostly(_WKT, column):
            found = [_WKT.fullmatch(cell) for cell in columns.pop(name)]
            srid = next((match[1] for match in found if match), None)
            wkt = np.array([match and match[2] for match in found], object)
            return shapely.force_2d(
                shapely.from_wkt(wkt, on_invalid="fix")
            ), srid and f"EPSG:{srid}"
    for across, up, crs in ((_LONGITUDES, _LATITUDES, WGS84), (_EASTINGS, _NORTHINGS, None)):
        if (x := _axis(columns, across)) and (y := _axis(columns, up)):
            shapes = _points(x, y)
            if not shapely.is_missing(shapes).all():
                return shapes, crs
    for column in columns.values():
        if _mostly(_PAIR, column):
            pairs = [_PAIR.fullmatch(cell) for cell in column]
            lat, lon = ([float(pair[n]) if pair else np.nan for pair in pairs] for n in (1, 2))
            return _points(lon, lat), None
    return np.full(rows, None), None


def _table_layer(file: str, sheet: str, encoding: str) -> StoredLayer:
    table = read_table(Path(file), sheet, encoding)
    shapes, crs = _places(table.columns, len(table.row_numbers))
    return StoredLayer(
        Path(file).name, shapes, crs, table.columns, table.row_numbers, table.warnings
    )


def _datasets(file: str) -> list[str]:
    """GDAL looks only at the top of a zip, and exports often have a folder in theirs."""
    if not file.lower().endswith(".zip"):
        return [file]
    with zipfile.ZipFile(file) as archive:
        found = dict.fromkeys(m[1] for m in map(_DATASET.match, archive.namelist()) if m)
    return [f"/vsizip/{os.path.abspath(file)}/{member}" for member in found]


def _stated_crs(crs: str | None) -> str | None:
    """A GeoPackage without a CRS names a stand-in."""
    return None if not crs or parse_crs(crs).name.lower().startswith("undefined") else crs


def _gdal_layer(
    dataset: str, name: str | None, wanted: FieldFilter | None, encoding: str
) -> StoredLayer:
    import pyogrio

    suffix = Path(dataset).suffix.lower()
    source: dict[str, str | None] = {"layer": name}
    if suffix == ".shp":  # without this, ids of 19 digits' width are read as floats
        source |= {"ADJUST_TYPE": "YES", "encoding": encoding or None}
    fields: list[str] | None = None if wanted or suffix == ".dxf" else []
    stored: list[str] = []
    if wanted and suffix in (".shp", ".gpkg", ".gdb"):  # the others would be parsed twice
        stored = list(pyogrio.read_info(dataset, **source)["fields"])
        fields = list(filter(wanted, stored))
    meta, _, wkb, values = pyogrio.raw.read(
        dataset, columns=fields, force_2d=True, datetime_as_string=True, **source
    )
    columns = {}
    for title, kind, column in zip(meta["fields"], meta["dtypes"], values, strict=True):
        if kind == "int64" and column.dtype.kind == "f" and (np.abs(column) > 2**53).any():
            # With gaps, the column came as floats, which lose the last digits of long ids.
            filled, column = ~np.isnan(column), column.astype(object)
            column[filled] = pyogrio.raw.read(
                dataset, columns=[title], where=f'"{title}" IS NOT NULL', **source
            )[3][0].tolist()
        columns[title] = [cells.text(value) for value in column.tolist()]
    count = len(values[0]) if wkb is None and len(values) else 0
    shapes = np.full(count, None) if wkb is None else shapely.from_wkb(wkb, on_invalid="fix")
    numbers = list(range(1, len(shapes) + 1))
    layer = StoredLayer(name or "", shapes, _stated_crs(meta["crs"]), columns, numbers)
    layer.unread = [title for title in stored if title not in columns]
    unsure = suffix == ".shp" and not encoding and meta["encoding"] != "UTF-8"
    if unsure and not all("".join(column).isascii() for column in columns.values()):
        layer.warnings.append(
            f"{Path(dataset).name} has no .cpg file, so its encoding is uncertain; it was read as "
            f"{meta['encoding']}. If letters look wrong, give --encoding."
        )
    return _drawing(layer) if suffix == ".dxf" else layer


def closed_outlines(shapes: Shapes) -> Shapes:
    """With each line that ends where it began as the polygon inside it."""
    closed = shapely.is_closed(shapes) & (shapely.get_num_points(shapes) > 3)
    shapes = shapes.copy()
    shapes[closed] = [shapely.Polygon(line.coords) for line in shapes[closed]]
    return shapes


def _drawing(layer: StoredLayer) -> StoredLayer:
    """CAD has outlines for polygons, and names each with a text inside it."""
    layer.shapes = closed_outlines(layer.shapes)
    areas = np.flatnonzero(shapely.area(layer.shapes) > 0)
    if not len(areas):
        return layer
    labels = layer.columns.get("Text", [])
    texts = [index for index, label in enumerate(labels) if label]
    inside = shapely.STRtree(layer.shapes[areas]).query(layer.shapes[texts], "within")
    for text, area in inside.T:
        labels[areas[area]] = labels[areas[area]] or labels[texts[text]]
    layer.shapes, layer.row_numbers = layer.shapes[areas], (areas + 1).tolist()
    layer.columns = {name: [column[n] for n in areas] for name, column in layer.columns.items()}
    return layer


def _layer_names(dataset: str, chosen: str) -> list[str | None]:
    import pyogrio

    if not chosen and dataset.lower().endswith((".shp", ".geojson")):
        return [None]
    if chosen and not dataset.startswith("/vsizip/"):
        return [chosen]
    layers = pyogrio.list_layers(dataset)
    if chosen:
        return [name for name, _ in layers if name == chosen]
    return [name for name, kind in layers if kind] or [name for name, _ in layers[:1]]


def stored_layers(
    path: str | os.PathLike[str], wanted: FieldFilter | None = None, encoding: str = ""
) -> list[StoredLayer]:
    """`FILE|layername=NAME` picks one layer or sheet. Only `wanted` fields are sure to come."""
    # pyogrio brings a second GDAL, which most runs can start without.
    from pyogrio.errors import DataLayerError, DataSourceError

    file, _, chosen = os.fspath(path).partition("|layername=")
    if not os.path.exists(file):
        raise VectorError(f"{file} does not exist. Check the file's name and folder.")
    if is_table(file):
        return [_table_layer(file, chosen, encoding)]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the open rings that from_wkb mends
            layers = []
            for dataset in _datasets(file):
                for name in _layer_names(dataset, chosen):
                    layers.append(_gdal_layer(dataset, name, wanted, encoding))
                    layers[-1].name = name or Path(dataset).stem
            return layers
    except (UnicodeError, LookupError) as error:
        raise VectorError(
            f"The text in {file} cannot be read ({error}). Name its code page with --encoding."
        ) from error
    except (DataSourceError, DataLayerError, zipfile.BadZipFile) as error:
        raise VectorError(
            f"{file} is not a vector file that can be read ({error}). "
            "Give a GeoPackage, Shapefile, GeoJSON, KML, DXF, CSV or XLSX."
        ) from error
