"""Carries over what users have added to a result: layers, fields and styles."""

from __future__ import annotations

from itertools import zip_longest

from changecap.resultfile.migrations import NAMING_TABLES, free_name, rename_layer
from changecap.resultfile.replacing import USERS_STYLES, own_values, user_tables
from changecap.resultfile.schema import LAYERS, Row
from changecap.resultfile.tables import Database, listed, quoted
from changecap.results.carrying import matching
from changecap.results.carrying.transfer import Transfer
from changecap.results.shapes import from_wkb


def _rows(database: Database, table: str, where: str = "1", *values: object) -> list[Row]:
    names = list(database.columns(table))
    if not names:
        return []
    found = database.select(", ".join(map(quoted, names)), quoted(table), where, *values)
    return [dict(zip(names, row, strict=True)) for row in found]


def _is_view(database: Database, name: str) -> bool:
    return bool(database.count("sqlite_master", "type = 'view' AND name = ?", name))


def _same(source: Database, table: str, target: Database, other: str) -> bool:
    if source.columns(table) != target.columns(other):
        return False
    rows = source.select("*", quoted(table)), target.select("*", quoted(other))
    return not sum(one != other for one, other in zip_longest(*rows))


def _copy_table(source: Database, target: Database, table: str) -> None:
    """Shapes go as they are stored. Triggers come last, or they would count each row twice."""
    parts = source.select("type, sql", "sqlite_master", "tbl_name = ? AND sql NOT NULL", table)
    definition, *others = sorted(parts, key=lambda part: part[0] not in ("table", "view"))
    target.execute(definition[1])
    if definition[0] == "table":
        names = [quoted(name) for name in source.columns(table)]
        marks = ", ".join("?" * len(names))
        insert = f"INSERT INTO {quoted(table)} ({', '.join(names)}) VALUES ({marks})"  # nosec B608
        target.connection.executemany(insert, source.select(", ".join(names), quoted(table)))
    for _, sql in others:
        target.execute(sql)


def _srs_id(source: Database, target: Database, srs_id: int) -> int:
    """Two files may give one number to different CRSs that have no code."""
    for row in _rows(source, "gpkg_spatial_ref_sys", "srs_id = ?", srs_id):
        coded = "organization = ? AND organization_coordsys_id = ? AND organization <> 'NONE'"
        same = (row["definition"], row["organization"], row["organization_coordsys_id"])
        known = target.values("srs_id", "gpkg_spatial_ref_sys", f"definition = ? OR {coded}", *same)
        if known:
            return srs_id if srs_id in known else int(known[0])
        used = target.values("srs_id", "gpkg_spatial_ref_sys")
        srs_id = max(used) + 1 if srs_id in used else srs_id
        columns = target.columns("gpkg_spatial_ref_sys")
        values = {name: value for name, value in row.items() if name in columns}
        target.insert("gpkg_spatial_ref_sys", values | {"srs_id": srs_id})
    return srs_id


def _copy_layer(source: Database, target: Database, table: str) -> None:
    _copy_table(source, target, table)
    index = f"rtree_{table}_{source.geometry_column(table)}"
    if source.columns(index):
        _copy_table(source, target, index)
    for naming in NAMING_TABLES:
        for row in _rows(source, naming, "table_name = ?", table):
            if row.get("srs_id") is not None:
                row["srs_id"] = _srs_id(source, target, row["srs_id"])
            if row not in _rows(target, naming, "table_name = ?", table):
                target.insert(naming, row)


def _copy_styles(source: Database, target: Database) -> None:
    def what(style: Row) -> tuple[str, str, str]:
        return style["f_table_name"], style["styleName"], style["styleQML"]

    present, columns = set(map(what, _rows(target, "layer_styles"))), target.columns("layer_styles")
    for style in _rows(source, "layer_styles", USERS_STYLES):
        if what(style) not in present and target.columns(style["f_table_name"] or ""):
            if style["useAsDefault"]:
                reset = "UPDATE layer_styles SET useAsDefault = 0 WHERE f_table_name = ?"
                target.execute(reset, style["f_table_name"])
            kept = {name: style[name] for name in style if name in columns and name != "id"}
            target.insert("layer_styles", kept)


def _add_fields(source: Database, target: Database) -> None:
    for layer in filter(target.has_layer, filter(source.has_layer, LAYERS)):
        present = {name.lower() for name in target.columns(layer)}
        for name, kind in source.user_fields(layer).items():
            if name.lower() not in present:
                target.execute(f"ALTER TABLE {layer} ADD COLUMN {quoted(name)} {kind}")
    for values in own_values(source, "run").values():
        for fid in target.values("rowid", "run"):
            target.update("run", fid, values | own_values(target, "run").get(fid, {}))


def copy_layers(transfer: Transfer) -> None:
    source, target = transfer.source, transfer.target
    _add_fields(source, target)
    users = user_tables(source)
    for table in source.values("name", "sqlite_master", "type = 'table' AND name GLOB 'gpkg_*'"):
        if table not in users and not target.columns(table):  # metadata, or lists of values
            _copy_table(source, target, table)
    for table in users:
        if target.columns(table):
            versions = target.values(
                "name", "sqlite_master", "type = 'table' AND instr(name, ?) = 1", table
            )
            if _is_view(source, table) or any(
                _same(source, table, target, one) for one in versions
            ):
                continue
            renamed = free_name(table, source, target)
            rename_layer(source, table, renamed)
            transfer.warnings.append(
                f"The layer {table} of {transfer.name} differs from the other file's, and is kept "
                f"as {renamed}."
            )
            table = renamed
        _copy_layer(source, target, table)
    _copy_styles(source, target)


def carry_fields(transfer: Transfer, layer: str) -> None:
    """The user's fields of a layer that has no reviews."""
    source, target = transfer.source, transfer.target
    own, ours_own = own_values(source, layer), own_values(target, layer)
    filled = transfer.rows(layer, f"rowid IN {listed(own)}")
    theirs = [row | {"own": own[row["fid"]]} for row in filled]
    theirs = transfer.of_shared_flights(layer, theirs) + transfer.retried(layer)
    ours = target.rows(layer, wkb=True) if theirs else []
    shapes = list(from_wkb([row["wkb"] for row in ours]))
    found = matching.successors([row["shape"] for row in theirs], shapes, 0)
    for index, row in enumerate(theirs):
        placed = False
        for fid in (ours[other]["fid"] for other in found.get(index, ())):
            have = ours_own.setdefault(fid, {})
            if all(have.get(name, value) == value for name, value in row["own"].items()):
                have |= row["own"]
                target.update(layer, fid, row["own"])
                placed = True
        if not placed:
            transfer.list_unmatched(layer, row)


def copy_history(transfer: Transfer) -> None:
    names = list(LAYERS["review_history"].fields)
    known = set(transfer.target.select(", ".join(names), "review_history"))
    for entry in transfer.source.select(", ".join(names), "review_history"):
        if entry not in known:
            transfer.target.insert("review_history", dict(zip(names, entry, strict=True)))
