"""Groups changes into what a report has a card or a row for: a stored site, or a zone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from changecap.imagery.grid import Grid
from changecap.imagery.projection import WGS84, project
from changecap.reports.changes import Change, grouped, in_zones
from changecap.reports.parcels.records import Zone
from changecap.resultfile import reviews
from changecap.resultfile.schema import CHECK, Row


def _weight(tile: Row) -> tuple[bool, bool, float, float]:
    vouched = bool(tile["review_caption"]), reviews.is_confirmed(tile)
    return (*vouched, tile["changed_m2"] or 0, tile["change_score"] or 0)


@dataclass(eq=False, slots=True)
class Site:
    changes: list[Change]
    zone: Zone | None = None
    is_parcel: bool = False
    is_outline: bool = False  # one building that differs from a register
    number: int = 0
    place: tuple[float, float] = (0, 0)  # on the map
    degrees: tuple[float, float] | None = None  # latitude and longitude
    buildings: list[Change] = field(init=False)
    structures: list[Change] = field(init=False)  # buildings and new pools
    tiles: list[Row] = field(init=False)  # those that a reviewer vouched for first, then by change
    area_m2: float = field(init=False)  # of the buildings
    score: float = field(init=False)
    known: str = field(init=False)  # yes, partly or ""
    doubtful: bool = field(init=False)  # a later date contradicts all of it

    def __post_init__(self) -> None:
        self.buildings = [change for change in self.changes if change.is_building]
        self.structures = [change for change in self.changes if change.is_structure]
        self.tiles = list({id(c.tile): c.tile for c in self.changes if c.tile}.values())
        if len(self.tiles) > 1:
            self.tiles.sort(key=_weight, reverse=True)
        self.area_m2 = sum([change.area_m2 for change in self.buildings])
        self.score = float(max([tile["change_score"] or 0 for tile in self.tiles], default=0))
        known = [change.known for change in self.leading]
        self.known = "" if not any(known) else "yes" if all(known) else "partly"
        self.doubtful = all(change.persists is False for change in self.leading)

    @property
    def leading(self) -> list[Change]:
        """Where there are buildings or pools, the ground around them decides nothing."""
        return self.structures or [c for c in self.changes if not c.is_overhang] or self.changes

    @property
    def is_district(self) -> bool:
        """A ward or the like."""
        return self.zone is not None and not self.is_parcel

    @property
    def is_large(self) -> bool:
        """In more tiles than meet at a corner."""
        return self.is_district or len(self.tiles) > 4

    @property
    def size_m2(self) -> float:
        """Of what it is listed for."""
        return sum(
            [change.area_m2 for change in (self.leading if self.is_parcel else self.changes)]
        )

    @property
    def persists(self) -> bool | None:
        if any(change.persists for change in self.leading):
            return True
        return False if self.doubtful else None

    @property
    def unrecorded_m2(self) -> float:
        return sum([change.unrecorded_m2 or 0.0 for change in self.buildings], 0.0)

    @property
    def verdict(self) -> str:
        # A tile that is still unreviewed may be so only for changes that are not this site's.
        tiles = [tile for tile in self.tiles if reviews.is_confirmed(tile)]
        return reviews.site_outcome(tiles, [change.row for change in self.changes]) or "unreviewed"

    @property
    def zones(self) -> list[Zone]:
        if self.zone:
            return [self.zone]
        found = {change.zone for change in self.leading if change.zone}
        return sorted(found, key=lambda zone: natural(zone.zone_id))

    @property
    def shape(self) -> BaseGeometry:
        """A parcel's or a building's outline; else the tiles' squares, within the zone."""
        if self.zone and self.is_parcel:
            return self.zone.shape
        if self.is_outline:
            return shapely.union_all([change.shape for change in self.changes])
        parts = [change.tile["shape"] if change.tile else change.shape for change in self.changes]
        squares = shapely.union_all(list({id(part): part for part in parts}.values())).simplify(0)
        inside = squares & self.zone.shape if self.zone else squares
        return inside if inside.area else squares


def natural(text: str) -> list[int | str]:
    """A key that sorts W2 before W10."""
    parts = re.split(r"(\d+)", text.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _says_nothing(change: Change) -> bool:
    if not change.is_overhang:
        return False
    tile = change.row
    return not (tile["review_caption"] or tile["review_note"] or reviews.verdict_of(tile) == CHECK)


def stored_sites(changes: Sequence[Change]) -> list[Site]:
    """But for those that hold only the edge of another site's outline."""
    members = grouped(changes, lambda change: change.row["site_id"] or -id(change.row))
    return [Site(own) for own in members.values() if not all(map(_says_nothing, own))]


def outline_sites(changes: Sequence[Change]) -> list[Site]:
    members = grouped(changes, lambda change: id(change.row))
    return [Site(own, is_outline=True) for own in members.values()]


def zone_sites(changes: Sequence[Change], are_parcels: bool) -> list[Site]:
    members = in_zones([change for change in changes if not change.is_overhang])
    return [Site(own, zone, are_parcels) for zone, own in members.items() if zone]


def order(sites: list[Site], by: str) -> None:
    """What a later date does not confirm comes last, and before it parcels without buildings."""
    sites.sort(key=lambda site: (-round(site.score, 2), -site.size_m2))
    if by == "zone":
        sites.sort(key=lambda s: (not s.zones, [natural(zone.zone_id) for zone in s.zones]))
        return
    if by == "area":
        sites.sort(key=lambda site: -site.size_m2)
    else:
        sites.sort(key=lambda site: site.is_parcel and site.known == "yes")
    sites.sort(key=lambda site: (site.doubtful, site.is_parcel and not site.structures))


def locate(sites: Sequence[Site], grid: Grid) -> None:
    """A parcel's place is its largest change, since a farm's middle is a field."""
    if not sites:
        return
    shapes = [
        max(site.leading, key=lambda change: change.area_m2).shape if site.is_parcel else site.shape
        for site in sites
    ]
    centres = shapely.get_coordinates(shapely.centroid(np.array(shapes, object)))
    degrees = np.column_stack(project(centres[:, 0], centres[:, 1], grid.crs, WGS84)[::-1]).round(6)
    for site, centre, place in zip(sites, centres.tolist(), degrees.tolist(), strict=True):
        site.place, site.degrees = tuple(centre), tuple(place) if grid.crs else None
