"""The rows of the tables and layers. Released columns come first, in their released order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from changecap.reports import cards
from changecap.reports.changes import GROUND, Change, count_of, metre_on
from changecap.reports.content import Report
from changecap.reports.parcels.permits import Permit
from changecap.reports.parcels.zones import Zone
from changecap.reports.sites import Site
from changecap.reports.wording import UNITS, file_name
from changecap.resultfile import reviews
from changecap.resultfile.schema import KINDS

Cell = str | float | int | bool | None
Fields = dict[str, type]
_AREAS = ("changed", *KINDS)


@dataclass(frozen=True)
class Sheet:
    fields: Fields
    rows: Iterable[list[Cell]]


def _areas(site: Site) -> list[float]:
    """The buildings' square metres: all, then each kind."""
    sums = dict.fromkeys(KINDS, 0.0)
    for change in site.buildings:
        sums[change.kind] += change.area_m2
    return [round(area, 1) if area else 0.0 for area in (site.area_m2, *sums.values())]


def _ground_m2(site: Site) -> float:
    return round(sum([change.area_m2 for change in site.changes if change.kind == GROUND], 0.0), 1)


def _square_feet(m2: float) -> int:
    return round(UNITS["us"].floor_number(m2))


def _with_zone_columns(report: Report, fields: Fields) -> Fields:
    """A GeoPackage tells no field from another by case, and keeps `fid` and `geom` for itself."""
    taken = {"fid", "geom", "shape", *fields}
    names = report.zones.columns if report.zones else ()
    return fields | {f"zone_{name}" if name.lower() in taken else name: str for name in names}


def _zone_values(report: Report, zones: Sequence[Zone]) -> list[Cell]:
    columns = report.zones.columns.values() if report.zones else ()
    if len(zones) == 1:
        return [column[zones[0].row] for column in columns]
    return ["; ".join(dict.fromkeys([column[zone.row] for zone in zones])) for column in columns]


def sites(report: Report) -> Sheet:
    options, in_feet = report.options, report.options.units == "us"
    fields: Fields = {"site": int, "caption": str, "caption_source": str}
    fields |= {"scene_before": str, "scene_after": str, "score": float, "changed_m2": float}
    fields |= {"footprints": int, **{f"{kind}_m2": float for kind in KINDS}}
    fields |= {"latitude": float, "longitude": float}
    fields |= dict.fromkeys(
        "review review_note zone_id known tile_ids site_id summary".split(), str
    )
    fields |= {"ground_m2": float}
    fields |= {f"{area}_sqft": int for area in _AREAS if in_feet}
    fields |= {"permits": str} if report.permits else {}
    fields |= {"register": str, "unrecorded_m2": float} if options.register else {}
    fields |= {"first_seen": str, "persists": bool, "unconfirmed": int} if report.is_series else {}

    def row(site: Site) -> list[Cell]:
        lead, areas, zones = site.tiles[0] if site.tiles else None, _areas(site), site.zones
        cells: list[Cell] = [site.number]
        cells += (
            [*reviews.caption_of(lead), lead["scene_before"], lead["scene_after"]]
            if lead
            else [""] * 4
        )
        cells += [round(site.score, 3), areas[0], count_of(site.buildings), *areas[1:]]
        cells += site.degrees or (None, None)
        cells += [site.verdict, cards.notes_of(site), "; ".join([zone.zone_id for zone in zones])]
        cells += [site.known, " ".join(map(str, sorted([tile["tile_id"] for tile in site.tiles])))]
        stored = {change.row["site_id"] for change in site.changes} - {None}
        cells += [" ".join(map(str, sorted(stored))), cards.summary(report, site), _ground_m2(site)]
        if in_feet:
            exact = [sum(c.area_m2 for c in site.buildings if c.kind == kind) for kind in KINDS]
            cells += map(_square_feet, (site.area_m2, *exact))
        if report.permits:
            cells.append("; ".join([permit.text for permit in cards.permits_of(site)]))
        if options.register:
            cells.append("; ".join(dict.fromkeys([change.register for change in site.buildings])))
            cells.append(round(sum([c.unrecorded_m2 or 0.0 for c in site.buildings], 0.0), 1))
        if report.is_series:
            cells += [cards.first_seen(report, site), site.persists]
            cells.append(cards.unconfirmed(site.buildings))
        return cells + _zone_values(report, zones)

    return Sheet(_with_zone_columns(report, fields), map(row, report.sites))


def with_sources(report: Report, sheet: Sheet) -> Sheet:
    """For a format that has no other place to say where its rows come from."""
    run, options = report.result.run, report.options
    sources = {
        "before_image": run["sources"][0]["name"],
        "after_image": run["sources"][-1]["name"],
        "before_date": report.dates[0],
        "after_date": report.dates[-1],
        "result": report.result.path.name,
        "models": "; ".join(model["name"] for model in run["models"]),
        "terms": report.terms,
    }
    files = {"zones": options.zones, "permits": options.known, "register": options.register}
    sources |= {f"{name}_file": file_name(path) for name, path in files.items() if path}
    sources = {f"source_{k}" if k in sheet.fields else k: text for k, text in sources.items()}
    rows = ([*row, *sources.values()] for row in sheet.rows)
    return Sheet(sheet.fields | dict.fromkeys(sources, str), rows)


def outlines(report: Report, changes: Sequence[Change], id_field: str) -> Sheet:
    """Of buildings or of ground. One that two zones share has a row in each."""
    options, in_feet = report.options, report.options.units == "us"
    fields: Fields = {id_field: int, "site": int, "tile_id": int, "kind": str, "score": float}
    fields |= {"area_m2": float, "zone_id": str, "known": bool, "review": str, "review_note": str}
    fields |= {"site_id": int, "origin": str, "outcome": str, "reviewer": str, "reviewed_at": str}
    stored = list(fields)[8:]
    fields |= {"area_sqft": int} if in_feet else {}
    fields |= {"register": str, "unrecorded_m2": float} if options.register else {}
    fields |= {"first_seen": str, "persists": bool} if report.is_series else {}

    def row(change: Change) -> list[Cell]:
        own, zone = change.row, change.zone
        cells: list[Cell] = [own[id_field], report.site_of[change].number, own["tile_id"]]
        cells += [change.kind, own["score"], round(change.area_m2, 2)]
        cells.append(zone.zone_id if zone else None)
        cells += [change.known if report.permits else None, *[own[name] for name in stored]]
        cells += [_square_feet(change.area_m2)] if in_feet else []
        cells += [change.register, change.unrecorded_m2] if options.register else []
        cells += [own.get("first_seen"), change.persists] if report.is_series else []
        return cells + _zone_values(report, [zone] if zone else [])

    return Sheet(_with_zone_columns(report, fields), map(row, changes))


def zones(report: Report, unchanged: Sequence[Zone] = ()) -> Sheet:
    """The changed zones, then any `unchanged` ones."""
    unit_m2, in_feet = metre_on(report.result.grid) ** -2, report.options.units == "us"
    fields: Fields = {"zone_id": str, "footprints": int, **{f"{a}_m2": float for a in _AREAS}}
    fields |= {"changed_percent": float, "ground_m2": float, "known": str}
    fields |= {"changed_sqft": int} if in_feet else {}

    def rows() -> Iterator[list[Cell]]:
        for site in report.changed_zones:
            (zone,) = site.zones
            percent = round(100 * site.area_m2 / (zone.shape.area * unit_m2), 2)
            cells: list[Cell] = [zone.zone_id, count_of(site.buildings), *_areas(site)]
            cells += [percent, _ground_m2(site), site.known]
            cells += [_square_feet(site.area_m2)] if in_feet else []
            yield cells + _zone_values(report, [zone])
        nothing: list[Cell] = [0, *[0.0] * 6, "", *[0] * in_feet]
        for zone in unchanged:
            yield [zone.zone_id, *nothing, *_zone_values(report, [zone])]

    return Sheet(_with_zone_columns(report, fields), rows())


def permits(listed: Sequence[Permit]) -> Sheet:
    fields: Fields = {"row": int}
    fields |= dict.fromkeys("permit parcel_number type issued zone_id outcome".split(), str)
    return Sheet(
        fields,
        ([p.row_number, p.number, p.key, p.type, p.issued, p.zone_id, p.outcome] for p in listed),
    )
