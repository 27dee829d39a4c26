"""Groups neighbouring changed tiles into the sites that a report has a card or a row for."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import shapely

from changecap.imagery.grid import Grid
from changecap.imagery.projection import WGS84, project
from changecap.reports.zones import Zone
from changecap.results.reading import Row
from changecap.results.schema import ACCEPTED, KINDS, MISSED

_WIDEST = 3  # tiles; a card's pictures would show no houses beyond that
SITE_FIELDS = (
    "site caption caption_source scene_before scene_after score changed_m2 footprints "
    "appeared_m2 removed_m2 altered_m2 latitude longitude review review_note zone_id known tile_ids"
).split()
FOOTPRINT_FIELDS = (
    "change_id site tile_id kind score area_m2 zone_id known review review_note".split()
)


def is_reviewed(tile: Row) -> bool:
    return tile["review"] in (ACCEPTED, MISSED)


def caption_of(tile: Row) -> tuple[str, str]:
    """A tile's sentence, and who answers for it."""
    if tile["review_caption"]:
        return tile["review_caption"], "written by the reviewer"
    if tile["review"] == MISSED:
        return "a change that the model missed", "marked by the reviewer"
    checked = tile["review"] == ACCEPTED
    return tile["caption"], "accepted by the reviewer" if checked else "machine-written"


@dataclass
class Site:
    shape: Any
    tiles: list[Row]
    footprints: list[Row]
    grid: Grid
    zone_id: str = ""
    number: int = 0

    @cached_property
    def ranked(self) -> list[Row]:
        """Tiles that a reviewer vouched for come first, then those with most change."""
        return sorted(
            self.tiles,
            key=lambda t: (
                bool(t["review_caption"]),
                is_reviewed(t),
                t["changed_m2"] or 0,
                t["change_score"] or 0,
            ),
            reverse=True,
        )

    @property
    def score(self) -> float:
        return float(max(tile["change_score"] or 0 for tile in self.tiles))

    def area_m2(self, kind: str | None = None) -> float:
        return round(sum(f["area_m2"] for f in self.footprints if kind in (None, f["kind"])), 1)

    @property
    def captions(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys(map(caption_of, self.ranked)))

    @property
    def verdict(self) -> str:
        if all(tile["review"] == MISSED for tile in self.tiles):
            return MISSED
        if all(map(is_reviewed, self.tiles)):
            return ACCEPTED
        return (
            "partly reviewed"
            if any(map(is_reviewed, self.tiles + self.footprints))
            else "unreviewed"
        )

    def row(self) -> Row:
        lead, centre = self.ranked[0], self.shape.centroid
        lon, lat = (round(float(v), 6) for v in project(centre.x, centre.y, self.grid.crs, WGS84))
        notes = dict.fromkeys(row["review_note"] for row in self.ranked + self.footprints)
        known = [row.get("known", False) for row in self.footprints or self.tiles]
        zones = (
            [self.zone_id]
            if self.zone_id
            else sorted({f.get("zone_id", "") for f in self.footprints})
        )
        return {
            "site": self.number,
            "caption": self.captions[0][0],
            "caption_source": self.captions[0][1],
            "scene_before": lead["scene_before"],
            "scene_after": lead["scene_after"],
            "score": round(self.score, 3),
            "changed_m2": self.area_m2(),
            "footprints": len(self.footprints),
            **{f"{kind}_m2": self.area_m2(kind) for kind in KINDS},
            "latitude": lat if self.grid.crs else None,
            "longitude": lon if self.grid.crs else None,
            "review": self.verdict,
            "review_note": "; ".join(filter(None, notes)),
            "zone_id": "; ".join(filter(None, zones)),
            "known": "yes" if all(known) else "partly" if any(known) else "",
            "tile_ids": " ".join(str(tile["tile_id"]) for tile in self.tiles),
        }

    def facts(self) -> list[tuple[str, str]]:
        """The lines under a card's pictures."""
        row = self.row()
        kinds = ", ".join(
            f"{area:,.0f} m² {kind}" for kind in KINDS if (area := self.area_m2(kind))
        )
        facts = {
            "Also": "; ".join(f"{text} ({source})" for text, source in self.captions[1:]),
            "Before": row["scene_before"] and f"{row['scene_before']} (machine-written)",
            "After": row["scene_after"] and f"{row['scene_after']} (machine-written)",
            "Score": f"{row['score']:.2f}",
            "Footprints": f"{row['footprints']:,}: {kinds}" if kinds else "none",
            "Place": ""
            if row["latitude"] is None
            else f"{row['latitude']:.5f}, {row['longitude']:.5f}",
            "Zone": row["zone_id"],
            "Known": row["known"],
            "Review": row["review"],
            "Note": row["review_note"],
        }
        return [(label, text) for label, text in facts.items() if text]


def _neighbourhoods(places: set[tuple[int, int]]) -> Iterator[list[tuple[int, int]]]:
    for start in sorted(places):
        if start in places:
            places.remove(start)
            group = [start]
            for row, column in group:
                near = {
                    (row + 1, column),
                    (row - 1, column),
                    (row, column + 1),
                    (row, column - 1),
                } & places
                places -= near
                group += near
            yield sorted(group)


def _cut_evenly(values: Sequence[int]) -> list[int]:
    first, span = min(values), max(values) - min(values) + 1
    return [(value - first) * math.ceil(span / _WIDEST) // span for value in values]


def sites_of_tiles(tiles: Sequence[Row], footprints: Sequence[Row], grid: Grid) -> list[Site]:
    by_place = {grid.position(tile["tile_id"]): tile for tile in tiles}
    by_tile = defaultdict(list)
    for footprint in footprints:
        by_tile[footprint["tile_id"]].append(footprint)
    sites = []
    for group in _neighbourhoods(set(by_place)):
        pieces = defaultdict(list)
        for place, *piece in zip(group, *map(_cut_evenly, zip(*group, strict=True)), strict=True):
            pieces[tuple(piece)].append(by_place[place])
        for members in pieces.values():
            shape = shapely.union_all([tile["shape"] for tile in members]).simplify(0)
            own = [footprint for tile in members for footprint in by_tile[tile["tile_id"]]]
            sites.append(Site(shape, members, own, grid))
    return sites


def sites_of_zones(
    zones: Sequence[Zone], tiles: Sequence[Row], footprints: Sequence[Row], grid: Grid
) -> list[Site]:
    """One site for each zone with change. Change outside all zones is grouped as usual."""
    by_id = {tile["tile_id"]: tile for tile in tiles}
    built = {footprint["tile_id"] for footprint in footprints}
    bare = [tile for tile in tiles if tile["tile_id"] not in built]
    centres = shapely.STRtree([tile["shape"].centroid for tile in bare])
    sites = []
    for zone in zones:
        ids = {footprint["tile_id"] for footprint in zone.footprints}
        ids |= {bare[index]["tile_id"] for index in centres.query(zone.shape, "intersects")}
        if members := [by_id[tile_id] for tile_id in sorted(ids)]:
            changed = shapely.union_all([tile["shape"] for tile in members])
            sites.append(Site(zone.shape & changed, members, zone.footprints, grid, zone.zone_id))
    outside = [footprint for footprint in footprints if "zone_id" not in footprint]
    left = set(by_id) - {tile["tile_id"] for site in sites for tile in site.tiles}
    left |= {footprint["tile_id"] for footprint in outside}
    return sites + sites_of_tiles([by_id[tile_id] for tile_id in sorted(left)], outside, grid)
