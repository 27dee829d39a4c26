"""A layer's shapes, with what people have done to each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import cast

import shapely

from changecap.arrays import Shapes
from changecap.resultfile import history
from changecap.resultfile.replacing import own_values
from changecap.resultfile.schema import (
    ID_FIELDS,
    LAYERS,
    STAMP_FIELDS,
    AnyRow,
    Outline,
    Row,
    Tile,
    corrections,
)
from changecap.resultfile.tables import Database
from changecap.results.shapes import rounded


class ShapeRow(Outline, total=False):
    shape: shapely.Geometry  # in the target's coordinates
    tile: Tile | None
    own: Row  # the user's fields, and a typed caption
    deleted: bool
    drawn: bool
    reshaped: bool
    corrected: list[str]  # the labels that a person changed
    identity: tuple[bytes, str | None]  # the same in two files if it began as the same outline
    rounded: bytes
    stored: AnyRow  # as its file has it, where a verdict has been put in since


def read_shapes(
    database: Database, layer: str, place: Callable[[Sequence[bytes]], Shapes]
) -> list[ShapeRow]:
    """The layer's rows, and the model's that were deleted."""
    key, own = ID_FIELDS[layer], own_values(database, layer)
    outlines = database.originals(layer)
    rows = database.rows(layer, wkb=True)
    blank = LAYERS[layer].blank()
    stamps = history.last_stamps(database, layer)
    for shape_id in sorted(set(outlines).difference(row[key] for row in rows)):
        kept = {
            name: value for name, value in outlines[shape_id].items() if name in (*blank, "wkb")
        }
        gone = blank | kept | {"fid": None, key: shape_id}
        rows.append(gone | stamps.get(shape_id, {}) | {"stored": gone | {"wkb": b""}})
    given = dict(database.select("fid, caption", "changecap_measured", "layer = ?", layer))
    tiles = {tile["tile_id"]: tile for tile in database.rows("tiles", "site_id OR review <> ''")}
    wkbs = [row["wkb"] for row in rows]
    began = dict(zip(outlines, rounded([one["wkb"] for one in outlines.values()]), strict=True))
    for row, shape, now in zip(rows, place(wkbs), rounded(wkbs), strict=True):
        outline, tile = outlines.get(row[key]), tiles.get(row["tile_id"])
        corrected = corrections(layer, row, outline)
        redrawn = outline and (outline["wkb"] != row["wkb"] or (row["edited"] and not corrected))
        typed = row["fid"] and row.get("caption") not in (None, "", given.get(row["fid"]))
        row |= {
            "shape": shape,
            "tile": tile,
            "own": own.get(row["fid"], {}) | ({"caption": row["caption"]} if typed else {}),
            "deleted": row["fid"] is None,
            "drawn": outline is None,
            "reshaped": bool(redrawn),
            "corrected": list(corrected),
            "identity": (began[row[key]], outline["kind"]) if outline else (now, None),
            "rounded": now,
        }
    return cast("list[ShapeRow]", rows)


def is_authored(row: ShapeRow) -> bool:
    return row["drawn"] or row["reshaped"]


def shapes_of(rows: Sequence[ShapeRow]) -> list[shapely.Geometry]:
    return [row["shape"] for row in rows]


def spelled_out(row: ShapeRow) -> ShapeRow:
    """With the verdict that it had from its tile, and who gave that."""
    if row["review"] or not row["outcome"] or not row["tile"]:
        return row
    stamp = {name: row.get(name) or row["tile"].get(name) for name in STAMP_FIELDS}
    return cast(ShapeRow, {**row, **stamp, "review": row["outcome"], "stored": row})
