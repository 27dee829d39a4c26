"""The report's rows as CSV and GeoJSON, and as layers of a GeoPackage."""

from __future__ import annotations

import csv
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from shapely import affinity
from shapely.geometry.base import BaseGeometry

from changecap.errors import InputError
from changecap.imagery.projection import WGS84, project_shapes
from changecap.outlines.contours import polygons_of
from changecap.reports import cards, rows
from changecap.reports.changes import GROUND, Change
from changecap.reports.content import Report
from changecap.reports.parcels import matching
from changecap.reports.rows import Cell, Sheet
from changecap.resultfile.schema import Layer
from changecap.results.geopackage import write_columns


def _inert(value: Cell) -> Cell:
    """A spreadsheet would run a cell that opens with one of these."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def write_csv(report: Report, path: Path) -> None:
    sheet = rows.with_sources(report, rows.sites(report))
    # Without the byte order mark, Excel garbles accents.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, sheet.fields))
        writer.writerows(map(_inert, row) for row in sheet.rows)


def _in_degrees(shape: BaseGeometry, crs: str) -> BaseGeometry:
    """As RFC 7946 asks: wound to the right-hand rule, and cut at the antimeridian."""
    shape = project_shapes(shape, crs, WGS84)
    if shape.bounds[2] - shape.bounds[0] > 180:
        whole = shapely.transform(shape, lambda xy: xy + (xy < 0) * [360, 0])
        east = affinity.translate(whole & shapely.box(180, -90, 360, 90), -360)
        shape = shapely.union(whole & shapely.box(0, -90, 180, 90), east)
    return shapely.orient_polygons(
        shapely.multipolygons(polygons_of(shapely.set_precision(shape, 1e-7)))
    )


def write_geojson(report: Report, path: Path) -> None:
    crs, sheet = report.result.grid.crs, rows.with_sources(report, rows.sites(report))
    if not crs:
        raise InputError(
            f"{report.result.path} has no CRS, so it has no latitude and longitude for GeoJSON. "
            "Write a CSV instead."
        )
    features = [
        {
            "type": "Feature",
            "properties": dict(zip(sheet.fields, row, strict=True)),
            "geometry": _in_degrees(site.shape, crs).__geo_interface__,
        }
        for site, row in zip(report.sites, sheet.rows, strict=True)
    ]
    collection = {"type": "FeatureCollection", "features": features}
    path.write_text(json.dumps(collection, ensure_ascii=False), "utf-8", "replace")


def _write_sheet(
    report: Report, path: Path, name: str, sheet: Sheet, shapes: Sequence[BaseGeometry] | None
) -> None:
    columns = list(zip(*sheet.rows, strict=True)) or [()] * len(sheet.fields)
    polygons = None
    if shapes is not None:
        polygons = np.fromiter(shapes, object, len(shapes))
        mixed = shapely.get_type_id(polygons) == shapely.GeometryType.GEOMETRYCOLLECTION
        polygons[mixed] = [shapely.multipolygons(polygons_of(shape)) for shape in polygons[mixed]]
    layer = Layer(None if shapes is None else "MultiPolygon", sheet.fields)
    write_columns(path, name, layer, columns, polygons, report.result.grid.crs)


def _write_outlines(report: Report, path: Path) -> None:
    ground = [change for change in report.changes if change.kind == GROUND]
    layers: list[tuple[str, str, list[Change]]] = [("changes", "change_id", report.buildings)]
    for name, id_field, changes in layers + [(GROUND, "ground_id", ground)] * bool(ground):
        sheet = rows.outlines(report, changes, id_field)
        captioned = ([*row, c.row["caption"]] for row, c in zip(sheet.rows, changes, strict=True))
        sheet = Sheet(sheet.fields | {"caption": str}, captioned)
        _write_sheet(report, path, name, sheet, [change.shape for change in changes])


def write_zone_layers(report: Report, path: Path) -> None:
    """Every zone with its sums, the report's outlines, and the permits that matched nothing."""
    if report.zones:
        changed = dict.fromkeys(site.zones[0] for site in report.changed_zones)
        unchanged = [zone for zone in report.zones.all if zone not in changed]
        shapes = [zone.shape for zone in (*changed, *unchanged)]
        _write_sheet(report, path, "zones", rows.zones(report, unchanged), shapes)
    _write_outlines(report, path)
    if report.permits and (missed := matching.unmatched(report.permits)):
        _write_sheet(report, path, "unmatched_permits", rows.permits(missed), None)


def write_atlas_layers(report: Report, path: Path) -> None:
    """`pages` has what the print layout's template shows of each card."""
    pages: list[list[Cell]] = [
        [
            site.number,
            cards.title(report, site),
            cards.summary(report, site),
            "\n".join(f"{label}: {text}" for label, text in cards.facts(report, site)),
            cards.small_print(site),
        ]
        for site in report.sites
    ]
    fields = {"site": int, "title": str, "summary": str, "facts": str, "small_print": str}
    _write_sheet(report, path, "pages", Sheet(fields, pages), [site.shape for site in report.sites])
    _write_outlines(report, path)
