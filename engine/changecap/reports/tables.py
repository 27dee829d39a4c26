"""The report's rows as CSV and GeoJSON, and as layers of a GeoPackage."""

from __future__ import annotations

import csv
import json
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path

import numpy as np
import shapely
from shapely import affinity
from shapely.geometry.base import BaseGeometry

from changecap.errors import InputError
from changecap.imagery.projection import WGS84, project_shapes
from changecap.outlines.contours import polygons_of
from changecap.reports import cards, rows
from changecap.reports.changes import Change, metre_on
from changecap.reports.columns import Cell, Column, Sheet
from changecap.reports.content import Report
from changecap.reports.sites import Site
from changecap.resultfile.schema import ID_FIELDS, Layer
from changecap.results.geopackage import write_columns

_AROUND_A_BUILDING_M = 20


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
    columns = [list(map(column.value, sheet.items)) for column in sheet.columns]
    polygons = None
    if shapes is not None:
        polygons = np.fromiter(shapes, object, len(shapes))
        mixed = shapely.get_type_id(polygons) == shapely.GeometryType.GEOMETRYCOLLECTION
        polygons[mixed] = [shapely.multipolygons(polygons_of(shape)) for shape in polygons[mixed]]
    layer = Layer(None if shapes is None else "MultiPolygon", sheet.fields)
    write_columns(path, name, layer, columns, polygons, report.result.grid.crs)


def _write_outlines(report: Report, path: Path, layer: str, changes: Sequence[Change]) -> None:
    caption = Column[Change]("caption", str, lambda change: change.row["caption"])
    sheet = rows.outlines(report, changes, ID_FIELDS[layer], caption)
    _write_sheet(report, path, layer, sheet, [change.shape for change in changes])


def write_zone_layers(report: Report, path: Path) -> None:
    """Every zone with its sums, the report's outlines, and the permits that matched nothing."""
    if report.zones:
        changed = {site.zone for site in report.changed_zones}
        sites = report.changed_zones + [Site([], z) for z in report.zones.all if z not in changed]
        shapes = [site.zones[0].shape for site in sites]
        _write_sheet(report, path, "zones", rows.zones(report, sites), shapes)
    _write_outlines(report, path, "changes", report.buildings)
    if report.ground:
        _write_outlines(report, path, "ground", report.ground)
    if report.permits and (missed := report.permits.unmatched):
        _write_sheet(report, path, "unmatched_permits", rows.permits(missed), None)


def _page(report: Report, site: Site) -> BaseGeometry:
    """What the atlas frames."""
    grid = report.result.grid
    if site.is_district:
        examined = site.zones[0].shape & grid.outline()
        return examined if examined.area else site.shape
    if site.is_outline:
        return site.shape.buffer(_AROUND_A_BUILDING_M * metre_on(grid)).envelope
    return site.shape


def write_atlas_layers(report: Report, path: Path) -> None:
    """`pages` has what the print layout's template shows of each card."""
    columns: list[Column[Site]] = [
        Column("site", int, lambda site: site.number),
        Column("title", str, lambda site: cards.title(report, site)),
        Column("summary", str, lambda site: cards.summary(report, site)),
        Column("facts", str, lambda site: "\n".join(map(": ".join, cards.facts(report, site)))),
        Column("small_print", str, cards.small_print),
        Column("dashed", bool, lambda site: not site.is_outline),
    ]
    pages = [_page(report, site) for site in report.sites]
    _write_sheet(report, path, "pages", Sheet(columns, report.sites), pages)
    _write_outlines(report, path, "changes", report.buildings)
    _write_outlines(report, path, "ground", report.ground)
    if report.is_reconciled:
        # The template's frames show more than the page's own shape.
        views = (page.envelope.buffer(page.envelope.length / 8).bounds for page in pages)
        near = (report.result.near("register", view) for view in views)
        recorded = list({row["fid"]: row for own in near for row in own}.values())
        sheet = Sheet([Column("register_id", str, itemgetter("register_id"))], recorded)
        _write_sheet(report, path, "register", sheet, [row["shape"] for row in recorded])
