"""Puts layers that somebody has saved in another CRS back into that of the run."""

from __future__ import annotations

import numpy as np
import shapely
from rasterio.crs import CRS

from changecap.imagery.projection import project_shapes
from changecap.resultfile.measuring import displaced_layers
from changecap.resultfile.schema import ID_FIELDS, LAYERS
from changecap.resultfile.tables import Database
from changecap.results.shapes import ShapelyGeometry, from_wkb, to_wkb

_FIRST_OWN_ID = 100_000  # as GDAL numbers a CRS without a code


def _stored_crs(database: Database, layer: str) -> str | None:
    joined = "gpkg_spatial_ref_sys JOIN gpkg_geometry_columns USING (srs_id)"
    found = database.select(
        "organization, organization_coordsys_id, definition", joined, "table_name = ?", layer
    )
    for organization, code, definition in found:
        if organization.upper() == "EPSG":
            return f"EPSG:{code}"
        if definition.startswith(("PROJ", "GEOG", "COMP")):
            return str(definition)
    return None


def _add_crs(database: Database, crs: str) -> int:
    """Returns its `srs_id`."""
    used = database.values("srs_id", "gpkg_spatial_ref_sys")
    code = CRS.from_user_input(crs).to_epsg(100)
    srs_id = code or max(*used, _FIRST_OWN_ID) + 1
    if srs_id not in used:
        named = {"srs_name": crs, "organization": "EPSG" if code else "NONE"}
        numbered = {"srs_id": srs_id, "organization_coordsys_id": srs_id}
        definition = {"definition": CRS.from_user_input(crs).to_wkt()}
        database.insert("gpkg_spatial_ref_sys", named | numbered | definition)
    return int(srs_id)


def _restore_model_outlines(database: Database, layer: str) -> None:
    """The round trip moves a corner by a hair, which is no edit."""
    originals = database.originals(layer)
    for row in database.rows(layer, wkb=True):
        if original := originals.get(row[ID_FIELDS[layer]]):
            hair = database.run["grid"]["pixel"] / 20
            if shapely.hausdorff_distance(*from_wkb([row["wkb"], original["wkb"]])) < hair:
                database.revise(layer, row, {"wkb": original["wkb"]})


def put_back(database: Database) -> None:
    """Only ever on a working copy."""
    geometry, crs = ShapelyGeometry(), database.run["grid"]["crs"]
    stored = {layer: _stored_crs(database, layer) for layer in displaced_layers(database, geometry)}
    if not stored or not crs or not all(stored.values()):
        return
    database.use_geometry(geometry)
    srs_id = _add_crs(database, crs)
    for layer in stored:
        for table in ("gpkg_contents", "gpkg_geometry_columns"):
            database.update_where(table, {"srs_id": srs_id}, "table_name = ?", layer)
    for layer, other in stored.items():
        rows = database.rows(layer, wkb=True)
        shapes = project_shapes(from_wkb([row["wkb"] for row in rows]), other, crs)
        for row, shape in zip(rows, shapes, strict=True):
            if np.isfinite(shape.bounds).all():
                single = LAYERS[layer].geometry == "Polygon"
                database.update(layer, row["fid"], {"wkb": shape.wkb if single else to_wkb(shape)})
    for layer in set(stored) & set(database.shape_layers):
        _restore_model_outlines(database, layer)
