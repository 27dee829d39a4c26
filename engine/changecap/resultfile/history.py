"""Keeps each decision that another replaced, so that a merge can tell newer from different."""

from __future__ import annotations

import json
import zlib
from datetime import datetime, timezone

from .schema import ID_FIELDS, LAYERS, AnyRow, Role, Row
from .tables import Database


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


def decided_fields(layer: str) -> tuple[str, ...]:
    """Those that a reviewer sets, beside the outline."""
    return LAYERS[layer].named(Role.REVIEW, Role.STAMP, Role.LABEL)


def decision(layer: str, row: AnyRow) -> str:
    """As JSON. A shape's row needs its `wkb`."""
    values: Row = {name: row[name] for name in decided_fields(layer) if row[name]}
    if layer != "tiles":
        values["outline_crc"] = zlib.crc32(row["wkb"])
    return json.dumps(values, ensure_ascii=False)


def log_replaced(database: Database, layer: str, row: AnyRow, reviewer: str) -> None:
    entry = {
        "layer": layer,
        "row_id": row[ID_FIELDS[layer]],
        "replaced_by": reviewer,
        "replaced_at": now(),
        "decision": decision(layer, row),
        "fingerprint": database.run["fingerprint"],
    }
    database.insert("review_history", entry)


def replaced_decisions(database: Database) -> set[tuple[str, int, str]]:
    """Layer, id and decision. Ids mean something within one run only."""
    own = ("fingerprint = ?", database.run["fingerprint"])
    return set(database.select("layer, row_id, decision", "review_history", *own))


def last_stamps(database: Database, layer: str) -> dict[int, Row]:
    """Who last altered each row, and when. For a deleted row nothing else tells."""
    own = "layer = ? AND fingerprint = ? AND replaced_by <> 'merge' ORDER BY replaced_at"
    entries = database.select(
        "row_id, replaced_by, replaced_at",
        "review_history",
        own,
        layer,
        database.run["fingerprint"],
    )
    return {row_id: {"reviewer": who, "reviewed_at": when} for row_id, who, when in entries}
