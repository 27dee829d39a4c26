"""Brings the derived fields of tiles, shapes and sites in line with the reviews and outlines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from . import reviews, sites
from .cover_words import is_pool
from .database import deleted_outlines
from .measuring import Measurer, Tiling, chunks, digest_sql, displaced_layers, edited_rows
from .migrations import is_migrated, migrate
from .schema import (
    CHANGED,
    DESCRIBED,
    ID_FIELDS,
    MIN_AREA_M2,
    MODEL,
    REJECTED,
    AnyRow,
    Box,
    Outline,
    Row,
    Tile,
)
from .summaries import summarize, summarize_standing
from .tables import Database, FileError, Geometry, listed

T = TypeVar("T", bound=AnyRow)
_SITE_MARGIN_M = 5.0
_SITES_WITHOUT_ROW = "site_id NOT IN (SELECT site_id FROM sites WHERE site_id IS NOT NULL)"


@dataclass
class Touched:
    tile_ids: set[int] = field(default_factory=set)
    site_ids: set[int] = field(default_factory=set)
    migrated: bool = False


def _grouped(rows: Iterable[T], key: str) -> dict[int, list[T]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups


def _reaching_in(parts: dict[str, list[Outline]]) -> list[Outline]:
    """The model's outlines from next door, if they are what made this tile a changed one."""
    found = [part for rows in parts.values() for part in rows if part["origin"] == MODEL]
    return found if sum(part["area_m2"] for part in found) >= MIN_AREA_M2 else []


def is_current(database: Database) -> bool:
    return (
        is_migrated(database)
        and not any(edited_rows(database, layer) for layer in ("tiles", *database.shape_layers))
        and not database.count("tiles", _SITES_WITHOUT_ROW)
    )


def refresh(
    database: Database, geometry: Geometry, only: Mapping[str, Sequence[int]] | None = None
) -> Touched:
    """Call it in a transaction. `only` names the edited fids by layer, to spare the search."""
    database.use_geometry(geometry)
    migrated = migrate(database)
    job = _Refresh(database, geometry)
    if only is None or migrated:
        if displaced_layers(database, geometry):
            raise FileError(
                f"{database.path} has been saved in another CRS than that of its run. Merge it "
                "into a new file (“Merge reviewed copies”, or changecap merge), which puts it "
                "back with all its reviews.",
                "other_crs",
            )
        only = {layer: edited_rows(database, layer) for layer in ("tiles", *database.shape_layers)}
        job.site_ids.update(database.values("site_id", "tiles", _SITES_WITHOUT_ROW))
    job.run(only)
    return Touched(job.tile_ids, set(filter(None, job.site_ids)), migrated)


class _Refresh:
    """It works through a few hundred rows at a time, and holds only ids in between."""

    def __init__(self, database: Database, geometry: Geometry) -> None:
        self.database, self.geometry = database, geometry
        self.tiling, self.layers = Tiling(database.run), database.shape_layers
        self.has_sites = "changes" in self.layers
        self.digests = {layer: digest_sql(database, layer) for layer in ("tiles", *self.layers)}
        self.tile_ids: set[int] = set()
        self.site_ids: set[int | None] = set()

    def run(self, edited: Mapping[str, Sequence[int]]) -> None:
        database = self.database
        fids = {layer: set(edited.get(layer, ())) for layer in self.digests}
        for layer in self.digests:
            for chunk in chunks(fids[layer]):
                these = f"layer = '{layer}' AND fid IN {listed(chunk)}"
                self.site_ids.update(database.values("site_id", "changecap_measured", these))
        for chunk in chunks(fids["tiles"]):
            self._note_tiles(chunk, fids)
        for layer in self.layers:
            measurer = Measurer(database, self.geometry, layer)
            self.tile_ids |= measurer.measure(sorted(fids[layer]))
        if self.has_sites:
            self._assign_sites()
        for chunk in chunks(sorted(self.tile_ids)):
            self._derive_tiles(chunk)
        for layer in self.layers:
            self._derive_strays(layer)
        for chunk in chunks(sorted(filter(None, self.site_ids))):
            self._derive_sites(chunk)

    def _note_tiles(self, chunk: list[int], fids: dict[str, set[int]]) -> None:
        database, these = self.database, f"layer = 'tiles' AND fid IN {listed(chunk)}"
        now = {row["tile_id"] for row in database.tiles(f"rowid IN {listed(chunk)}")}
        gone = set(database.values("row_id", "changecap_measured", these)) - now - {None}
        database.delete("changecap_measured", these)
        self.tile_ids |= now - {None}
        for layer, fid in database.select(
            "layer, fid", "changecap_shares", f"tile_id IN {listed(gone)}"
        ):
            fids[layer].add(fid)
        # A row without an id is no tile of the grid. It is left as it is.
        self._seal("tiles", f"rowid IN {listed(chunk)} AND NOT ifnull(tile_id, 0)")

    def _seal(self, layer: str, where: str) -> None:
        """Records that these rows are up to date."""
        site = "NULL" if layer == "buildings" else "site_id"
        row_id = "tile_id" if layer == "tiles" else "NULL"
        self.database.execute(
            "INSERT INTO changecap_measured (layer, fid, digest, site_id, row_id) "  # nosec B608
            f"SELECT '{layer}', rowid, {self.digests[layer]}, {site}, {row_id} FROM {layer} "
            f"WHERE {where} ON CONFLICT (layer, fid) "
            "DO UPDATE SET digest = excluded.digest, site_id = excluded.site_id"
        )

    def _new_site_id(self) -> int:
        tables = ("sites", "tiles", *self.layers)
        used = [self.database.values("max(site_id)", name, "site_id < ''")[0] for name in tables]
        return int(max(number or 0 for number in used)) + 1

    def _assign_sites(self) -> None:
        """A tile keeps its site. A newcomer joins a neighbour's if there is room, or starts one."""
        database, tiling = self.database, self.tiling
        newcomers = {}
        for chunk in chunks(sorted(self.tile_ids)):
            built = {
                tile_id
                for layer in self.layers
                for tile_id in database.values("tile_id", layer, f"tile_id IN {listed(chunk)}")
            }
            for tile in database.tiles(f"tile_id IN {listed(chunk)}"):
                marked = reviews.shows_change({**tile, "outcome": reviews.tile_outcome(tile)})
                if not (tile["status"] == CHANGED or marked or tile["tile_id"] in built):
                    self.site_ids.add(tile["site_id"])
                    database.revise("tiles", tile, {"site_id": None})
                elif tile["site_id"] is None:
                    newcomers[tiling.place(tile["tile_id"])] = (tile["fid"], tile["status"])
        # The model's tiles come first, so that no review has a say in how they are numbered.
        found = [place for place, (_, status) in newcomers.items() if status == CHANGED]
        for group in sites.group_places(found):
            site_id = self._new_site_id()
            for place in group:
                database.update("tiles", newcomers.pop(place)[0], {"site_id": site_id})
        for place, (fid, _) in newcomers.items():
            database.update("tiles", fid, {"site_id": self._site_beside(place)})

    def _site_beside(self, place: sites.Place) -> int:
        near = f"tile_id IN {listed(self.tiling.ids(sites.neighbours(place)))} AND site_id > 0"
        for site_id in sorted(set(self.database.values("site_id", "tiles", near))):
            members = self.database.values("tile_id", "tiles", "site_id = ?", site_id)
            if sites.fit_one_site([place, *map(self.tiling.place, members)]):
                return int(site_id)
        return self._new_site_id()

    def _derive_shape(self, layer: str, shape: Outline, tile: Tile | None) -> None:
        values: Row = {"outcome": reviews.shape_outcome(shape, tile)}
        if self.has_sites:
            if tile:
                values["site_id"] = tile["site_id"]
            elif shape["area_m2"]:
                values["site_id"] = shape["site_id"] or self._new_site_id()
            self.site_ids.update((shape["site_id"], values.get("site_id", 0)))
            values["caption"] = self._caption(layer, shape, tile)
        self.database.revise(layer, shape, values)

    def _caption(self, layer: str, shape: Outline, tile: Tile | None) -> str:
        """Its tile's, unless somebody has typed another into the shape's own row."""
        caption, key = reviews.caption_for_shapes(tile), (layer, shape["fid"])
        if (
            tile
            and not tile["review_caption"]
            and shape["first_seen"] not in ("", tile["first_seen"])
        ):
            # In a series, the tile may speak of another pair of dates than the shape.
            own_pair = ("layer = ? AND shape_id = ?", layer, shape.get(ID_FIELDS[layer]))
            caption = "".join(
                filter(None, self.database.values("caption", "model_outlines", *own_pair))
            )
        where = "layer = ? AND fid = ?"
        (given,) = self.database.values("caption", "changecap_measured", where, *key)
        if given != caption:
            self.database.update_where("changecap_measured", {"caption": caption}, where, *key)
        own = shape["caption"] not in ("", given, tile and tile["caption"])
        return str(shape["caption"]) if own else caption

    def _derive_tiles(self, tile_ids: list[int]) -> None:
        database, among = self.database, f"tile_id IN {listed(tile_ids)}"
        shapes = {
            layer: _grouped(database.outlines(layer, among), "tile_id") for layer in self.layers
        }
        tiles = database.tiles(among)
        for tile in tiles:
            for layer in self.layers:
                for shape in shapes[layer][tile["tile_id"]]:
                    self._derive_shape(layer, shape, tile)
        shares = self._shares(among)
        emptied = {
            tile_id
            for layer in self.layers
            for tile_id in database.values(
                "tile_id", "model_outlines", f"{among} AND {deleted_outlines(layer)}"
            )
        }
        for tile in tiles:
            own = {layer: shapes[layer][tile["tile_id"]] for layer in self.layers}
            within = {layer: shares[layer][tile["tile_id"]] for layer in self.layers}
            judged: list[AnyRow] = [shape for rows in own.values() for shape in rows]
            if tile["tile_id"] in emptied and not any(within.values()):
                judged.append({"review": REJECTED})  # to delete a shape is to reject it
            if not judged and tile["status"] == CHANGED and not reviews.verdict_of(tile):
                judged += _reaching_in(within)
            values: Row = {"outcome": reviews.tile_outcome(tile, judged)}
            values["summary"] = self._summary(tile, own, within)
            if self.has_sites:
                values["changed_m2"] = round(sum(part["area_m2"] for part in within["changes"]), 2)
            database.revise("tiles", tile, values)
            self.site_ids.add(tile["site_id"])
        for layer in self.digests:
            self._seal(layer, among)

    def _shares(self, among: str) -> dict[str, dict[int, list[Outline]]]:
        """By layer and tile, the rows that reach into it, with the area of that part."""
        shares: dict[str, dict[int, list[Outline]]] = {}
        for layer in self.layers:
            where = f"{among} AND +layer = '{layer}'"
            parts = self.database.select("fid, tile_id, area_m2", "changecap_shares", where)
            fids = f"rowid IN (SELECT fid FROM changecap_shares WHERE {where})"  # nosec B608
            rows = {row["fid"]: row for row in self.database.outlines(layer, fids)}
            shares[layer] = defaultdict(list)
            for fid, tile_id, area in parts:
                if fid in rows:
                    shares[layer][tile_id].append({**rows[fid], "area_m2": area})
        return shares

    def _summary(
        self, tile: Tile, own: dict[str, list[Outline]], within: dict[str, list[Outline]]
    ) -> str:
        """A building or a pool counts whole, in the tile that holds most of it.

        Other ground is shared out.
        """
        if not self.has_sites:
            standing = list(filter(reviews.counts, own["buildings"]))
            return summarize_standing(standing) if standing or tile["status"] == DESCRIBED else ""
        if tile["site_id"] is None:
            return ""
        ground = [
            part
            for part in within["ground"]
            if reviews.shape_outcome(part, tile) != REJECTED and not is_pool(part)
        ]
        ground += [row for row in own["ground"] if reviews.counts(row) and is_pool(row)]
        return summarize(list(filter(reviews.counts, own["changes"])), ground)

    def _derive_strays(self, layer: str) -> None:
        """Shapes that lie in no tile."""
        for shape in self.database.outlines(layer, "tile_id IS NULL"):
            self._derive_shape(layer, shape, None)
        self._seal(layer, "tile_id IS NULL")

    def _derive_sites(self, site_ids: list[int]) -> None:
        database, among = self.database, f"site_id IN {listed(site_ids)}"
        site_tiles = _grouped(database.tiles(among), "site_id")
        outlines = [_grouped(database.outlines(layer, among), "site_id") for layer in self.layers]
        stored = {row["site_id"]: row for row in database.rows("sites", among, wkb=True)}
        for site_id in site_ids:
            tiles = site_tiles[site_id]
            changes, ground = (by_site[site_id] for by_site in outlines)
            boxes = self._boxes(tiles, {"changes": changes, "ground": ground})
            if not boxes:
                database.delete("sites", "site_id = ?", site_id)
                continue
            values = sites.site_fields(tiles, changes, ground) | {"wkb": self.geometry.hull(boxes)}
            if site_id in stored:
                database.revise("sites", stored[site_id], values)
            else:
                database.insert("sites", {"site_id": site_id, **values})

    def _boxes(self, tiles: Sequence[Tile], shapes: dict[str, list[Outline]]) -> list[Box]:
        """Around each shape, and each tile that has none."""
        built = {shape["tile_id"] for rows in shapes.values() for shape in rows}
        boxes = [self.tiling.box(tile["tile_id"]) for tile in tiles if tile["tile_id"] not in built]
        margin = _SITE_MARGIN_M / self.tiling.unit_m
        for layer, rows in shapes.items():
            these = f"layer = ? AND fid IN {listed(row['fid'] for row in rows)} AND west NOT NULL"
            found = self.database.select(
                "west, south, east, north", "changecap_measured", these, layer
            )
            boxes += [(w - margin, s - margin, e + margin, n + margin) for w, s, e, n in found]
        return boxes
