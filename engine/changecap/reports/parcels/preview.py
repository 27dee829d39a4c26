"""The changed parcels with their permits, for QGIS to preview and to review by."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import shapely

from changecap.reports import cards, overview
from changecap.reports.changes import GROUND
from changecap.reports.content import Report
from changecap.reports.parcels import matching
from changecap.reports.parcels.records import MATCHED, permit_in_words
from changecap.reports.parcels.statuses import BLANK
from changecap.reports.parcels.zones import Zones
from changecap.reports.sites import Site, zone_sites
from changecap.vectors.files import stored_layers
from changecap.vectors.tables.places import named_places

_MOST_UNMATCHED, _MOST_VALUES = 1000, 200


@dataclass(frozen=True)
class ParcelPermit:
    text: str
    counts: bool


@dataclass(frozen=True)
class Parcel:
    zone_id: str
    title: str
    columns: dict[str, str]
    wkt: str  # in the result's CRS
    summary: str  # of what the report would list
    listed: bool  # False where the reviews and filters leave nothing of it
    change_fids: list[int]
    ground_fids: list[int]
    known: str
    permits: list[ParcelPermit]
    address: str
    permit_words: str  # "" where no permits were given


@dataclass(frozen=True)
class PermitMatches:
    read: int
    counted: int
    matched: int
    unmatched_count: int
    unmatched: list[str]  # the first thousand
    key_field: str
    type_field: str
    date_field: str
    roles: dict[str, str]  # the columns in each role, as A,B
    conflict_count: int
    conflicts: list[str]  # the first thousand


@dataclass(frozen=True)
class Parcels:
    headline: str
    facts: list[tuple[str, str]]
    zone_field: str
    parcels: list[Parcel]  # whatever their reviews; the largest change first
    outside_change_fids: list[int]
    permits: PermitMatches | None
    warnings: list[str]


@dataclass(frozen=True)
class TableFields:
    fields: list[str]
    values: dict[str, list[str]]  # of each field that has few
    located: bool
    places: list[str]  # columns that hold places, as X,Y where there are two


def fields_of(path: str, encoding: str) -> TableFields:
    values: dict[str, set[str]] = {}
    places, has_shapes = list[str](), False
    for layer in stored_layers(path, bool, encoding):
        if shapely.is_missing(layer.shapes).all():
            places += [",".join(place.fields) for place in named_places(layer.columns)]
        else:
            has_shapes = True
        for name, column in layer.columns.items():
            values.setdefault(name, set()).update(cell or BLANK for cell in column)
    few = {name: sorted(own) for name, own in values.items() if len(own) <= _MOST_VALUES}
    return TableFields(list(values), few, has_shapes or bool(places), list(dict.fromkeys(places)))


def _permit_matches(report: Report) -> PermitMatches | None:
    if not (permits := report.permits):
        return None
    missed, clashing = permits.unmatched, permits.conflicts
    return PermitMatches(
        len(permits.all),
        sum(not permit.objection for permit in permits.all),
        sum(permit.outcome == MATCHED for permit in permits.all),
        len(missed),
        [
            f"{matching.describe(p)}: {p.outcome.partition(': ')[2]}"
            for p in missed[:_MOST_UNMATCHED]
        ],
        permits.roles["parcel"],
        permits.roles["type"],
        permits.roles["date"],
        permits.roles,
        len(clashing),
        [f"{matching.describe(p)}: {p.conflict}" for p in clashing[:_MOST_UNMATCHED]],
    )


def _changed_parcels(report: Report, zones: Zones) -> Iterator[Parcel]:
    listed = {site.zone for site in report.changed_zones}
    outlined = [change for change in report.found if change.area_m2]
    for site in sorted(zone_sites(outlined, zones.are_parcels), key=lambda s: -s.area_m2):
        (zone,) = site.zones
        standing = [change for change in site.changes if not change.is_rejected]
        shown = Site(standing or site.changes, zone)
        yield Parcel(
            zone.zone_id,
            zones.title(zone),
            zones.values(zone),
            shapely.to_wkt(zone.shape, 3),
            cards.summary(report, shown) if standing else "All rejected",
            zone in listed,
            [change.row["fid"] for change in site.buildings],
            [change.row["fid"] for change in site.changes if change.kind == GROUND],
            shown.known,
            [ParcelPermit(p.text, not p.objection) for p in cards.permits_of(site)],
            zones.address(zone),
            permit_in_words(shown.known, cards.permits_of(site)) if report.permits else "",
        )


def list_parcels(report: Report) -> Parcels:
    zones = report.zones
    parcels = list(_changed_parcels(report, zones)) if zones else []
    inside = {fid for parcel in parcels for fid in parcel.change_fids}
    return Parcels(
        overview.headline(report),
        report.input_facts,
        zones.id_field if zones else "",
        parcels,
        sorted({change.row["fid"] for change in report.found if change.is_building} - inside),
        _permit_matches(report),
        report.cautions + report.notes,
    )
