"""The report's rows as CSV, XLSX and GeoJSON, and its zones as a layer."""

from __future__ import annotations

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import shapely
import xlsxwriter
from shapely import affinity

from changecap.errors import InputError
from changecap.imagery.projection import WGS84, project_shapes
from changecap.reports.content import Report
from changecap.reports.sites import FOOTPRINT_FIELDS, SITE_FIELDS
from changecap.reports.zones import Zone
from changecap.results.contours import polygons_of
from changecap.results.geopackage import write_layer
from changecap.results.schema import LAYERS, Layer

_ZONE_FIELDS = {name: type(value) for name, value in Zone("", None, 1).row().items()}


def _inert(value: Any) -> Any:
    """A spreadsheet would run a cell that opens with one of these."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def write_csv(report: Report, path: Path) -> None:
    # Without the byte order mark, Excel garbles accents.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(SITE_FIELDS)
        writer.writerows(map(_inert, site.row().values()) for site in report.sites)


def write_xlsx(report: Report, path: Path) -> None:
    facts = [("Title", report.options.title), ("Period", report.subtitle), *report.summary()]
    facts += report.method() + report.warning_facts()
    sheets: dict[str, tuple[Sequence[str], list[dict[str, Any]]]] = {
        "Sites": (SITE_FIELDS, [site.row() for site in report.sites]),
        "Footprints": (FOOTPRINT_FIELDS, report.footprints),
        "Zones": (list(_ZONE_FIELDS), [zone.row() for zone in report.zones]),
        "Summary": (("fact", "value"), [{"fact": fact, "value": value} for fact, value in facts]),
    }
    with path.open("wb") as file, xlsxwriter.Workbook(file) as book:
        bold = book.add_format({"bold": True, "bottom": 1})
        for name, (fields, rows) in sheets.items():
            if name == "Zones" and not rows:
                continue
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, fields, bold)
            for line, row in enumerate(rows, 1):
                for column, value in enumerate(map(row.get, fields)):
                    if value not in (None, ""):
                        (sheet.write_string if isinstance(value, str) else sheet.write)(
                            line, column, value
                        )
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(rows), len(fields) - 1)
            sheet.autofit(480)


def _in_degrees(shape: Any, crs: str) -> Any:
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
    crs = report.result.grid.crs
    if not crs:
        raise InputError(
            f"{report.result.path} has no CRS, so it has no latitude and longitude for GeoJSON. "
            "Write a CSV instead."
        )
    features = [
        {
            "type": "Feature",
            "properties": site.row(),
            "geometry": _in_degrees(site.shape, crs).__geo_interface__,
        }
        for site in report.sites
    ]
    collection = {"type": "FeatureCollection", "features": features}
    path.write_text(json.dumps(collection, ensure_ascii=False), "utf-8", "replace")


def write_zone_layers(report: Report, path: Path) -> None:
    """The zones with their sums, and the report's footprints with `zone_id` and `known`."""
    crs = report.result.grid.crs
    if report.zones:
        zones = (
            zone.row() | {"shape": shapely.multipolygons(polygons_of(zone.shape))}
            for zone in report.zones
        )
        write_layer(path, "zones", Layer("MultiPolygon", _ZONE_FIELDS), zones, crs)
    fields = LAYERS["changes"].fields | {"site": int, "zone_id": str, "known": bool}
    write_layer(path, "changes", Layer("MultiPolygon", fields), report.footprints, crs)
