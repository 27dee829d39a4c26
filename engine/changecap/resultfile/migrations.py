"""Gives a result of any earlier format, or one that a tool has stripped, today's tables."""

from __future__ import annotations

from .schema import FORMAT_VERSION, ID_FIELDS, LAYERS
from .tables import Database, FileError, quoted

_SQL_TYPES = {int: "INTEGER", float: "REAL"}
NAMING_TABLES = (  # those that name a layer, in an order in which they can be filled
    "gpkg_contents gpkg_geometry_columns gpkg_tile_matrix_set gpkg_tile_matrix gpkg_extensions "
    "gpkg_ogr_contents gpkg_data_columns"
).split()

# What each row was like when its derived fields were last computed. Both can be rebuilt.
CACHES = {
    "changecap_measured": "(layer TEXT, fid INTEGER, digest INTEGER, row_id INTEGER, "
    "site_id INTEGER, caption TEXT, west REAL, south REAL, east REAL, north REAL, "
    "PRIMARY KEY (layer, fid)) WITHOUT ROWID",
    "changecap_shares": "(layer TEXT, fid INTEGER, tile_id INTEGER, area_m2 REAL, "
    "PRIMARY KEY (layer, fid, tile_id)) WITHOUT ROWID",
}


def _layers(database: Database) -> list[str]:
    """Those that this result should have. `unmatched_reviews` is made when it is first needed."""
    return [
        name
        for name, layer in LAYERS.items()
        if layer.task in ("", database.run["task"])
        and (name != "unmatched_reviews" or database.has_layer(name))
    ]


def _indexes(database: Database) -> dict[str, str]:
    indexes = {
        "tiles_by_id": "tiles (tile_id)",
        "tiles_by_site": "tiles (site_id)",
        "sites_by_id": "sites (site_id)",
        "attention_by_tile": "attention (tile_id)",
        "model_outlines_by_id": "model_outlines (layer, shape_id)",
        "model_outlines_by_tile": "model_outlines (tile_id, layer)",
        "changecap_measured_by_id": "changecap_measured (layer, row_id)",
        "changecap_shares_by_tile": "changecap_shares (tile_id, layer)",
    }
    for layer in database.shape_layers:
        indexes[f"{layer}_by_id"] = f"{layer} ({ID_FIELDS[layer]})"
        indexes[f"{layer}_by_tile"] = f"{layer} (tile_id)"
        if "site_id" in LAYERS[layer].fields:
            indexes[f"{layer}_by_site"] = f"{layer} (site_id)"
    return indexes


def _column(layer: str, field: str) -> str:
    text = "TEXT" if field in LAYERS[layer].nullable else "TEXT DEFAULT ''"
    return f"{field} {_SQL_TYPES.get(LAYERS[layer].fields[field], text)}"


def create_layer(database: Database, name: str) -> None:
    """A user's layer of that name is renamed."""
    for taken in database.values(
        "name", "sqlite_master", "type = 'table' AND lower(name) = ?", name
    ):
        rename_layer(database, taken, free_name(taken, database))
    layer = LAYERS[name]
    columns = ["fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL"]
    columns += [f"geom {layer.geometry.upper()}"] if layer.geometry else []
    columns += [_column(name, field) for field in layer.fields]
    database.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
    (srs_id,) = database.values("srs_id", "gpkg_geometry_columns", "table_name = 'tiles'")
    kind = "features" if layer.geometry else "attributes"
    contents = {"data_type": kind, "identifier": name, "srs_id": srs_id if layer.geometry else 0}
    database.insert("gpkg_contents", {"table_name": name, **contents})
    if layer.geometry:
        column = {"column_name": "geom", "geometry_type_name": layer.geometry.upper()}
        database.insert(
            "gpkg_geometry_columns",
            {"table_name": name, **column, "srs_id": srs_id, "z": 0, "m": 0},
        )


def rename_layer(database: Database, old: str, new: str) -> None:
    """It loses its spatial index, whose table and triggers spell out the old name."""
    for trigger in database.values(
        "name", "sqlite_master", "type = 'trigger' AND tbl_name = ?", old
    ):
        database.execute(f"DROP TRIGGER {quoted(trigger)}")
    index = f"rtree_{old}_{database.geometry_column(old)}"
    database.execute(f"DROP TABLE IF EXISTS {quoted(index)}")
    database.delete("gpkg_extensions", "table_name = ? AND extension_name LIKE '%rtree%'", old)
    database.delete("gpkg_ogr_contents", "table_name = ?", old)
    database.execute(f"ALTER TABLE {quoted(old)} RENAME TO {quoted(new)}")
    for table in filter(database.columns, NAMING_TABLES):
        database.update_where(table, {"table_name": new}, "table_name = ?", old)
    database.update_where("gpkg_contents", {"identifier": new}, "identifier = ?", old)
    if database.columns("layer_styles"):
        database.update_where("layer_styles", {"f_table_name": new}, "f_table_name = ?", old)


def _rename_users_field(database: Database, layer: str, field: str) -> None:
    present = {name.lower(): name for name in database.columns(layer)}
    if field in present:
        new = present[field] + "_user"
        while new.lower() in present:
            new += "_user"
        old = quoted(present[field])
        database.execute(f"ALTER TABLE {layer} RENAME COLUMN {old} TO {quoted(new)}")


def _step_to(database: Database, version: int, stored: list[str]) -> None:
    """Adds the layers and fields that this format added. A user's of those names make way.

    `stored` are the layers that the file came with. The others are made with all their fields.
    """
    for name in _layers(database):
        layer = LAYERS[name]
        if layer.since == version and name != "unmatched_reviews":
            create_layer(database, name)
        elif name in stored:
            for field, declared in layer.declared.items():
                # A user's `reviewer` field means what ours does. Any other would be overwritten.
                if declared.since == version and field != "reviewer":
                    _rename_users_field(database, name, field)
                    database.execute(f"ALTER TABLE {name} ADD COLUMN {_column(name, field)}")
    database.execute("UPDATE run SET format_version = ?", version)
    database.run["format_version"] = version


def free_name(name: str, *databases: Database) -> str:
    number = 2
    while any(database.columns(f"{name}_{number}") for database in databases):
        number += 1
    return f"{name}_{number}"


def _keep_model_outlines(database: Database) -> None:
    """The model's rows have an id and a score. Splitting one in QGIS repeats its id."""
    for layer in database.shape_layers:
        key, column = ID_FIELDS[layer], quoted(database.geometry_column(layer))
        fields = [name for name in LAYERS["model_outlines"].fields if name in LAYERS[layer].fields]
        names = ", ".join(fields)
        database.execute(
            f"INSERT INTO model_outlines (geom, layer, shape_id, {names}) "  # nosec B608
            f"SELECT {column}, ?, {key}, {names} FROM {layer} "
            f"WHERE rowid IN (SELECT min(rowid) FROM {layer} WHERE {key} > 0 AND score > 0 "
            f"AND origin IS NOT 'reviewer' GROUP BY {key})",
            layer,
        )


def is_migrated(database: Database) -> bool:
    names = set(database.values("name", "sqlite_master"))
    return (
        database.run["format_version"] == FORMAT_VERSION
        and names.issuperset([*CACHES, *_indexes(database)])
        and not any(map(database.missing_fields, _layers(database)))
    )


def migrate(database: Database) -> bool:
    """Call it in a transaction, and refresh afterwards. Returns whether anything was lacking."""
    if is_migrated(database):
        return False
    for layer, field in (("tiles", "tile_id"), ("tiles", "status"), ("changes", "change_id")):
        if field in database.missing_fields(layer):
            raise FileError(
                f"{database.path} is damaged: it has no layer {layer} with a field {field}. "
                "Use a copy that has all its layers and fields.",
                "damaged",
            )
    stored = list(filter(database.has_layer, LAYERS))
    for version in range(database.run["format_version"] + 1, FORMAT_VERSION + 1):
        _step_to(database, version, stored)
    for layer in _layers(database):
        if not database.columns(layer):
            create_layer(database, layer)
        for field in database.missing_fields(layer):
            database.execute(f"ALTER TABLE {layer} ADD COLUMN {_column(layer, field)}")
    if "model_outlines" not in stored:
        _keep_model_outlines(database)
    for name, definition in CACHES.items():
        database.execute(f"CREATE TABLE IF NOT EXISTS {name} {definition}")
    database.execute("UPDATE changecap_measured SET digest = NULL")
    for name, definition in _indexes(database).items():
        database.execute(f"CREATE INDEX IF NOT EXISTS {name} ON {definition}")
    return True
