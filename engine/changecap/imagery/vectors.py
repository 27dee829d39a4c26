"""The user's vector files: areas of interest, masks, zones and permits."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from changecap.errors import NoOverlapError, VectorError
from changecap.imagery.projection import WGS84, densified, parse_crs, project_shapes


@dataclass(frozen=True)
class Features:
    shapes: NDArray[Any]
    attributes: list[dict[str, Any]]


def _mended(shape: Any) -> Any:
    # The default method would make a hole wherever two parts overlap.
    return shape if shape.is_valid else shapely.make_valid(shape, method="structure")


def _into(shapes: NDArray[Any], source: str | None, target: str | None, path: str) -> NDArray[Any]:
    if source and not target:
        return shapes  # GeoJSON claims WGS 84 even when it was drawn over a plain image
    if (
        source
        and parse_crs(source).is_geographic
        and np.abs(shapely.total_bounds(shapes)[1::2]).max() > 90
    ):
        raise VectorError(
            f"{path} claims to be in degrees, but its coordinates are not longitude and latitude. "
            "Export it again with its real CRS."
        )
    moved = project_shapes(
        np.array([densified(_mended(shape)) for shape in shapes]), source, target
    )
    finite = np.isfinite(shapely.bounds(moved)).all(1)
    return np.array(
        [_mended(s) if ok else shapely.Polygon() for s, ok in zip(moved, finite, strict=True)]
    )


def read_features(path: str | os.PathLike[str], crs: str | None) -> Features:
    """Every layer's features, mended and in `crs`. `FILE|layername=NAME` picks one layer."""
    import pyogrio  # brings a second GDAL, which most runs can start without
    from pyogrio.errors import DataLayerError, DataSourceError

    file, _, chosen = os.fspath(path).partition("|layername=")
    if not os.path.exists(file):
        raise VectorError(f"{file} does not exist. Check the file's name and folder.")
    shapes, attributes = [], []
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the open rings that are mended below
            layers = (
                [chosen] if chosen else [name for name, kind in pyogrio.list_layers(file) if kind]
            )
            tables = [pyogrio.raw.read(file, layer=layer, force_2d=True) for layer in layers]
    except (DataSourceError, DataLayerError, UnicodeError) as error:
        raise VectorError(
            f"{file} is not a vector file that can be read ({error}). "
            "Give a GeoPackage, Shapefile, GeoJSON or KML."
        ) from error
    for meta, _, geometry, columns in tables:
        layer = shapely.from_wkb(geometry, on_invalid="fix")
        rows = np.flatnonzero(~(shapely.is_missing(layer) | shapely.is_empty(layer)))
        if len(rows):
            shapes.append(_into(layer[rows], meta["crs"], crs, file))
            named = dict(zip(meta["fields"], (column.tolist() for column in columns), strict=True))
            attributes += [{name: column[row] for name, column in named.items()} for row in rows]
    if not shapes:
        raise VectorError(f"{file} holds no geometry. Draw at least one shape in it and save it.")
    return Features(np.concatenate(shapes), attributes)


def read_area(path: str | os.PathLike[str], crs: str | None) -> Any:
    return shapely.union_all(read_features(path, crs).shapes)


def box_area(bbox: Sequence[float], own_crs: str | None, crs: str | None, ground: Any) -> Any:
    """West, south, east, north: in degrees if that meets the `ground`, else in the raster's CRS."""
    west, south, east, north = bbox
    readings: list[tuple[Any, str | None, bool]] = []
    if crs and south < north and max(abs(west), abs(east)) <= 180 and max(-south, north) <= 90:
        readings.append(
            (
                shapely.box(west, south, east + 360 * (east < west), north),
                WGS84,
                east < west - 180 or west < east,
            )
        )
    readings.append((shapely.box(*bbox), own_crs, west < east and south < north))
    readings = [reading for reading in readings if reading[2]]
    if not readings:
        raise VectorError("The box is empty or inside out. Give it as west, south, east, north.")
    for box, box_crs, _ in readings:
        area = project_shapes(densified(box), box_crs, crs)
        if np.isfinite(area.bounds).all() and _mended(area).intersects(ground):
            return _mended(area)
    extent = " ".join(f"{edge:.5f}" for edge in project_shapes(ground, crs, WGS84).bounds)
    raise NoOverlapError(
        f"The box {' '.join(f'{edge:.10g}' for edge in bbox)} misses the imagery, which covers "
        f"{extent}. Give west, south, east, north in degrees or in the after image's CRS."
    )
