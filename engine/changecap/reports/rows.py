"""The rows of the tables and layers. Released columns come first, in their released order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from changecap.reports import cards
from changecap.reports.changes import Change, count_of, metre_on
from changecap.reports.columns import Column, Item, Sheet
from changecap.reports.content import Report
from changecap.reports.parcels.records import Permit, Zone
from changecap.reports.sites import Site
from changecap.reports.wording import file_name
from changecap.resultfile import reviews
from changecap.resultfile.schema import KINDS
from changecap.resultfile.units import UNITS


def _m2(changes: Iterable[Change], kind: str = "") -> float:
    return sum([change.area_m2 for change in changes if kind in ("", change.kind)], 0.0)


def _square_feet(m2: float) -> int:
    return round(UNITS["us"].floor_number(m2))


def _in_metres(name: str, kind: str = "") -> Column[Site]:
    return Column(f"{name}_m2", float, lambda site: round(_m2(site.buildings, kind), 1))


def _in_feet(name: str, kind: str = "") -> Column[Site]:
    return Column(f"{name}_sqft", int, lambda site: _square_feet(_m2(site.buildings, kind)))


def _of_tile(name: str) -> Column[Site]:
    return Column(name, str, lambda site: site.tiles[0][name] if site.tiles else "")


def _stored(name: str, kind: type = str) -> Column[Change]:
    return Column(name, kind, lambda change: change.row[name])


def _caption(site: Site) -> tuple[str, str]:
    return reviews.caption_of(site.tiles[0]) if site.tiles else ("", "")


def _ids(ids: Iterable[int | None]) -> str:
    return " ".join(map(str, sorted(set(filter(None, ids)))))


def _distinct(texts: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(texts))


_FOOTPRINTS = Column[Site]("footprints", int, lambda site: count_of(site.buildings))
_ZONE_ID = Column[Site]("zone_id", str, lambda site: _distinct(z.zone_id for z in site.zones))
_KNOWN = Column[Site]("known", str, lambda site: site.known)
_GROUND = Column[Site]("ground_m2", float, lambda site: round(_m2(site.changes, "ground"), 1))


def _zone_columns(
    report: Report, others: Sequence[Column[Item]], zones_of: Callable[[Item], Sequence[Zone]]
) -> list[Column[Item]]:
    """A GeoPackage tells no field from another by case, and keeps `fid` and `geom` for itself."""
    taken = {"fid", "geom", "shape", *(other.name for other in others)}

    def column(name: str, texts: Sequence[str]) -> Column[Item]:
        name = f"zone_{name}" if name.lower() in taken else name
        return Column(name, str, lambda item: _distinct([texts[z.row] for z in zones_of(item)]))

    return [column(*own) for own in report.zones.columns.items()] if report.zones else []


def sites(report: Report) -> Sheet[Site]:
    columns: list[Column[Site]] = [
        Column("site", int, lambda site: site.number),
        Column("caption", str, lambda site: _caption(site)[0]),
        Column("caption_source", str, lambda site: _caption(site)[1]),
        _of_tile("scene_before"),
        _of_tile("scene_after"),
        Column("score", float, lambda site: round(site.score, 3)),
        _in_metres("changed"),
        _FOOTPRINTS,
        *(_in_metres(kind, kind) for kind in KINDS),
        Column("latitude", float, lambda site: site.degrees[0] if site.degrees else None),
        Column("longitude", float, lambda site: site.degrees[1] if site.degrees else None),
        Column("review", str, lambda site: site.verdict),
        Column("review_note", str, cards.notes_of),
        _ZONE_ID,
        _KNOWN,
        Column("tile_ids", str, lambda site: _ids(tile["tile_id"] for tile in site.tiles)),
        Column("site_id", str, lambda site: _ids(c.row["site_id"] for c in site.changes)),
        Column("summary", str, lambda site: cards.summary(report, site)),
        _GROUND,
    ]
    if report.options.units == "us":
        columns += [_in_feet("changed"), *(_in_feet(kind, kind) for kind in KINDS)]
    if report.permits:
        columns.append(
            Column("permits", str, lambda site: "; ".join(p.text for p in cards.permits_of(site)))
        )
    if report.options.register:
        columns += [
            Column("register", str, lambda site: _distinct(c.register for c in site.buildings)),
            Column("unrecorded_m2", float, lambda site: round(site.unrecorded_m2, 1)),
        ]
    if report.is_series:
        columns += [
            Column("first_seen", str, lambda site: cards.first_seen(report, site)),
            Column("persists", bool, lambda site: site.persists),
            Column("unconfirmed", int, lambda site: cards.unconfirmed(site.buildings)),
        ]
    if report.is_reconciled:
        columns.append(Column("register_id", str, cards.register_ids))
    return Sheet(columns + _zone_columns(report, columns, lambda site: site.zones), report.sites)


def with_sources(report: Report, sheet: Sheet[Site]) -> Sheet[Site]:
    """For a format that has no other place to say where its rows come from."""
    run, options = report.result.run, report.options
    sources = {
        "before_image": report.source_names[0],
        "after_image": report.source_names[-1],
        "before_date": report.dates[0],
        "after_date": report.dates[-1],
        "result": report.result.path.name,
        "models": "; ".join(model["name"] for model in run["models"]),
        "terms": report.terms,
    }
    files = {"zones": options.zones, "permits": options.known, "register": options.register}
    sources |= {f"{name}_file": file_name(path) for name, path in files.items() if path}
    for label, text in report.input_facts:
        if label in ("Permit columns", "Permit rows"):
            sources[label.lower().replace(" ", "_")] = text

    def column(name: str, text: str) -> Column[Site]:
        return Column(f"source_{name}" if name in sheet.fields else name, str, lambda _: text)

    return Sheet([*sheet.columns, *(column(*own) for own in sources.items())], sheet.items)


def outlines(
    report: Report, changes: Sequence[Change], id_field: str, *more: Column[Change]
) -> Sheet[Change]:
    """Of buildings or of ground. One that two zones share has a row in each."""
    columns: list[Column[Change]] = [
        _stored(id_field, int),
        Column("site", int, lambda change: report.site_of[change].number),
        _stored("tile_id", int),
        Column("kind", str, lambda change: change.kind),
        _stored("score", float),
        Column("area_m2", float, lambda change: round(change.area_m2, 2)),
        Column("zone_id", str, lambda change: change.zone.zone_id if change.zone else None),
        Column("known", bool, lambda change: change.known if report.permits else None),
        *map(_stored, ("review", "review_note")),
        _stored("site_id", int),
        *map(_stored, ("origin", "outcome", "reviewer", "reviewed_at")),
    ]
    if report.options.units == "us":
        columns.append(Column("area_sqft", int, lambda change: _square_feet(change.area_m2)))
    if report.options.register:
        columns.append(Column("register", str, lambda change: change.register))
        columns.append(Column("unrecorded_m2", float, lambda change: change.unrecorded_m2))
    if report.is_series:
        columns += [_stored("first_seen"), Column("persists", bool, lambda c: c.persists)]
    later = [*more, _stored("cover_before"), _stored("cover_after")]
    if report.is_reconciled and id_field == "change_id":
        later.append(_stored("register_id"))
    columns += _zone_columns(report, columns + later, lambda c: [c.zone] if c.zone else []) + later
    return Sheet(columns, changes)


def zones(report: Report, listed: Sequence[Site]) -> Sheet[Site]:
    unit_m2 = metre_on(report.result.grid) ** -2

    def percent(site: Site) -> float:
        return round(100 * site.area_m2 / (site.zones[0].shape.area * unit_m2), 2)

    columns = [_ZONE_ID, _FOOTPRINTS, _in_metres("changed"), *(_in_metres(k, k) for k in KINDS)]
    columns += [Column("changed_percent", float, percent), _GROUND, _KNOWN]
    if report.options.units == "us":
        columns.append(_in_feet("changed"))
    return Sheet(columns + _zone_columns(report, columns, lambda site: site.zones), listed)


def permits(listed: Sequence[Permit]) -> Sheet[Permit]:
    columns: list[Column[Permit]] = [
        Column("row", int, lambda permit: permit.row_number),
        Column("permit", str, lambda permit: permit.number),
        Column("parcel_number", str, lambda permit: permit.key),
        Column("type", str, lambda permit: permit.type),
        Column("issued", str, lambda permit: permit.issued),
        Column("zone_id", str, lambda permit: permit.zone_id),
        Column("outcome", str, lambda permit: permit.outcome),
        Column("status", str, lambda permit: permit.status),
        Column("address", str, lambda permit: permit.address),
        Column("conflict", str, lambda permit: permit.conflict),
    ]
    return Sheet(columns, listed)
