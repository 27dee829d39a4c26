"""Carries the reviews of tiles over, also onto a grid that cuts the ground elsewhere."""

from __future__ import annotations

from typing import cast

import shapely

from changecap.resultfile.database import reviewed_rows
from changecap.resultfile.replacing import own_values
from changecap.resultfile.reviews import counts, sees_change, verdict_for
from changecap.resultfile.schema import CHANGED, REVIEW_FIELDS, SKIPPED, Row, Tile
from changecap.resultfile.tables import listed
from changecap.results.carrying.transfer import Transfer, holds_work
from changecap.results.shapes import from_wkb

_SAME_TILE = 0.98  # the share of each that the other covers
_CLEARED = 0.9  # of a new tile, for "no change" to hold for it


class TileRow(Tile, total=False):
    shape: shapely.Geometry  # in the target's coordinates
    own: Row  # the user's fields
    stored: Tile  # as its file has it, where its verdict has been put in another run's terms


def _says_anything(tile: TileRow) -> bool:
    return any(tile.get(name) for name in (*REVIEW_FIELDS["tiles"], "own"))


def _reviewed(transfer: Transfer) -> list[TileRow]:
    own = own_values(transfer.source, "tiles")
    where = f"{reviewed_rows('tiles')} OR reviewed_at <> '' OR rowid IN {listed(own)}"
    rows = [row | {"own": own.get(row["fid"], {})} for row in transfer.rows("tiles", where)]
    return transfer.of_shared_flights("tiles", cast("list[TileRow]", rows), _says_anything)


class _Tiles:
    def __init__(self, transfer: Transfer) -> None:
        self.transfer, self.own = transfer, own_values(transfer.target, "tiles")
        self.rows: dict[int, TileRow] = {}
        self.given: dict[int, TileRow] = {}  # the old tile whose verdict each new one got

    def under(self, old: TileRow) -> list[tuple[TileRow, float]]:
        """The new tiles that it reaches into, with the area that it shares; the largest first."""
        if old["shape"].is_empty:
            return []
        tiling = self.transfer.tiling
        ids = tiling.under(old["shape"].bounds)
        unread = listed(set(ids) - set(self.rows))
        for row in self.transfer.target.rows("tiles", f"tile_id IN {unread}"):
            row["shape"] = shapely.box(*tiling.box(row["tile_id"]))
            row["own"] = self.own.get(row["fid"], {})
            self.rows[row["tile_id"]] = cast(TileRow, row)
        tiles = [self.rows[tile_id] for tile_id in ids if tile_id in self.rows]
        shared = [(tile, (tile["shape"] & old["shape"]).area) for tile in tiles]
        least = 1e-4 * old["shape"].area
        return sorted((pair for pair in shared if pair[1] > least), key=lambda pair: -pair[1])

    def give(self, new: TileRow, old: TileRow) -> None:
        before = sees_change(new)
        translated = old | {"review": verdict_for(old, new["status"]), "stored": old}
        self.transfer.join("tiles", new, translated)
        self.given[new["tile_id"]] = old
        if sees_change(new) and not before:
            self.transfer.newly_confirmed.add(new["tile_id"])

    def is_free_for(self, new: TileRow, old: TileRow) -> bool:
        """Two old tiles may share a new one only if they say the same."""
        other = self.given.get(new["tile_id"])
        if new["status"] == SKIPPED or other is None:
            return bool(new["status"] != SKIPPED)
        captions = {other["review_caption"], old["review_caption"]} - {""}
        verdicts = {verdict_for(one, new["status"]) for one in (other, old)} - {""}
        agree = all(other["own"].get(name, value) == value for name, value in old["own"].items())
        return len(captions) < 2 and len(verdicts) < 2 and agree

    def where_change_lies(self, old: TileRow, under: list[tuple[TileRow, float]]) -> TileRow | None:
        """The new tile that holds most of the old one's outlines, or else most of itself."""
        shapes = [
            row["shape"]
            for layer in self.transfer.source.shape_layers
            for row in self.transfer.rows(layer, "tile_id = ?", old.get("tile_id"))
            if counts(row)
        ]
        outlines = shapely.union_all(shapes)
        held = [((outlines & tile["shape"]).area, tile) for tile, _ in under]
        if most := max((pair for pair in held if pair[0]), key=lambda p: p[0], default=None):
            return most[1]
        found = [
            tile
            for tile, area in under
            if tile["status"] == CHANGED and area > 0.2 * old["shape"].area
        ]
        mostly = [tile for tile, area in under if area >= 0.5 * old["shape"].area]
        return next(iter(found + mostly), None)

    def changed_since(self, new: TileRow) -> bool:
        """Whether it holds change at a date that was added to the series after the review."""
        target, added = self.transfer.target, self.transfer.added_dates
        return bool(added) and any(
            row["first_seen"] in added
            for layer in ("tiles", *target.shape_layers)
            for row in target.rows(layer, "tile_id = ?", new["tile_id"])
        )

    def is_cleared(self, new: TileRow, cleared: shapely.STRtree) -> bool:
        """Whether "no change" was said of nearly all of it, or of every outline in it."""
        if self.changed_since(new):
            return False
        ground = shapely.union_all(cleared.geometries[cleared.query(new["shape"])])
        if (ground & new["shape"]).area >= _CLEARED * new["shape"].area:
            return True
        target = self.transfer.target
        rows = [
            row
            for layer in target.shape_layers
            for row in target.rows(layer, "tile_id = ?", new["tile_id"], wkb=True)
        ]
        shapes = from_wkb([row["wkb"] for row in rows])
        inside = shapely.area(shapely.intersection(shapes, ground)) >= 0.5 * shapely.area(shapes)
        return bool(rows) and bool(inside.all())

    def successors(self, old: TileRow, cleared: shapely.STRtree) -> list[TileRow]:
        under = self.under(old)
        if not under:
            return []
        first, shared = under[0]
        if shared >= _SAME_TILE * max(first["shape"].area, old["shape"].area):
            if sees_change(old) is False and (
                first["status"] == SKIPPED or self.changed_since(first)
            ):
                return []
            if "tile_id" in old:
                self.transfer.same_tiles[old["tile_id"]] = first["tile_id"]
            return [first]
        change = sees_change(old)
        if change is False:
            found = [tile for tile, _ in under if self.is_cleared(tile, cleared)]
        else:
            best = self.where_change_lies(old, under) if change else first
            found = [best] if best else []
        return [tile for tile in found if self.is_free_for(tile, old)]


def carry_tiles(transfer: Transfer) -> None:
    reviewed, retried = _reviewed(transfer), cast("list[TileRow]", transfer.retried("tiles"))
    tiles = _Tiles(transfer)
    cleared = shapely.STRtree(
        [old["shape"] for old in reviewed + retried if sees_change(old) is False]
    )
    # What was said of change comes first: no neighbour's "no change" may take its place.
    for old in sorted(reviewed, key=lambda old: not sees_change(old)) + retried:
        successors = tiles.successors(old, cleared)
        if "reason" in old:  # whatever was decided there since is newer
            successors = [tile for tile in successors if not holds_work("tiles", tile)]
        for tile in successors:
            tiles.give(tile, old)
        if not successors and _says_anything(old):
            transfer.list_unmatched("tiles", old)
