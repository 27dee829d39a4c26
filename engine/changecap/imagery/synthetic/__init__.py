"""Writes the demo: two images of a made-up suburb, its parcels and permits. Never train on it."""

from __future__ import annotations

import csv
import json
from pathlib import Path
from typing import Any

import rasterio
import shapely

from changecap.errors import OutputError

from .scene import FARM, HEIGHT, NEW_STREET, OLD_STREET, WIDTH, Lot, draw_pair

__all__ = ["CRS", "NORTH", "WEST", "draw_pair", "parcel_options", "write_demo"]

CRS, PIXEL_M, WEST, NORTH = "EPSG:32614", 0.5, 620_000.0, 3_360_000.0
_TRANSFORM = rasterio.Affine(PIXEL_M, 0, WEST, 0, -PIXEL_M, NORTH)
_DATES = {"before": "2018-06-12", "after": "2022-07-03"}
_UNPERMITTED, _FARM_NUMBER = NEW_STREET.lots[7], "F-01"


def _is_current(path: Path, date: str) -> bool:
    """An earlier release drew another scene, without dates."""
    if not path.exists():
        return False
    with rasterio.open(path) as file:
        return bool(file.tags().get("ACQUISITION_DATE") == date)


def _write_images(paths: list[Path]) -> None:
    for path, image, date in zip(paths, draw_pair(), _DATES.values(), strict=True):
        partial = path.with_suffix(".partial")
        with rasterio.open(
            partial, "w", "GTiff", WIDTH, HEIGHT, 3, CRS, _TRANSFORM, "uint8"
        ) as file:
            file.write(image.transpose(2, 0, 1))
            file.update_tags(ACQUISITION_DATE=date)
        partial.replace(path)


def _number(lot: Lot) -> str:
    return f"{'N' if lot.street == NEW_STREET else 'M'}-{lot.number:02}"


def _parcel(number: str, address: str, corners: list[complex]) -> dict[str, object]:
    shape = shapely.Polygon([_TRANSFORM * (corner.real, corner.imag) for corner in corners])
    return {
        "type": "Feature",
        "properties": {"parcel": number, "address": address},
        "geometry": shape.__geo_interface__,
    }


def _write_parcels(path: Path) -> None:
    parcels = [
        _parcel(_number(lot), f"{lot.number} {lot.street.name}", lot.corners)
        for lot in (*OLD_STREET.lots, *NEW_STREET.lots)
    ]
    parcels.append(_parcel(_FARM_NUMBER, "1 Farm Track", FARM))
    crs = {"type": "name", "properties": {"name": CRS}}
    layer = {"type": "FeatureCollection", "crs": crs, "features": parcels}
    path.write_text(json.dumps(layer), "utf-8")


def _write_permits(path: Path) -> None:
    """One of the new houses has none, and neither has the pool."""
    permitted = [(_number(lot), "New house") for lot in NEW_STREET.lots if lot != _UNPERMITTED]
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["permit", "parcel", "type", "issued"])
        for day, (parcel, kind) in enumerate([*permitted, (_FARM_NUMBER, "Demolition")], 1):
            table.writerow([f"20-{day:03}", parcel, kind, f"2020-03-{day:02}"])


def parcel_options(folder: Path) -> dict[str, Any]:
    """The keywords of `report` that name the demo's parcels and permits."""
    return {
        "zones": str(folder / "synthetic-parcels.geojson"),
        "zone_field": "parcel",
        "per_zone": True,
        "known": str(folder / "synthetic-permits.csv"),
        "known_key": "parcel",
    }


def write_demo(folder: Path) -> list[Path]:
    """Returns the before and after GeoTIFFs. Those already there are kept: QGIS may hold them."""
    paths, tables = [folder / f"synthetic-{date}.tif" for date in _DATES], parcel_options(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not all(map(_is_current, paths, _DATES.values())):
            _write_images(paths)
        _write_parcels(Path(tables["zones"]))
        _write_permits(Path(tables["known"]))
    except OSError as error:
        raise OutputError(
            f"The demo cannot be written to {folder} ({error}). Name another folder."
        ) from error
    return paths
