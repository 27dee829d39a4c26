"""What is said of one site or parcel. All of it is measured, but for the model's captions."""

from __future__ import annotations

from collections.abc import Sequence

from changecap.reports import land
from changecap.reports.changes import GROUND, TILE, Change, count_of, total_m2
from changecap.reports.content import Report
from changecap.reports.parcels import register
from changecap.reports.parcels.records import Facts, Permit
from changecap.reports.sites import Site
from changecap.reports.wording import (
    VERDICT_WORDS,
    capitalized,
    joined,
    noun_for,
    shortened,
    some_of,
)
from changecap.resultfile import reviews
from changecap.resultfile.cover_words import MEASURED, change_in_words
from changecap.resultfile.schema import CHANGED, REVIEWER, Row
from changecap.resultfile.summaries import counted

# A tile's sentence is about a place only if that place holds nearly all of the tile's change.
_SPEAKS_FROM = 0.8
_MOST_TITLE, _MOST_LABEL, _MOST_FACT = 100, 30, 600  # letters
_MACHINE = "machine-written"


def structures_in_words(report: Report, structures: Sequence[Change], areas: bool = True) -> str:
    """Such as `2 new buildings, 410 m²`, or with several kinds an area for each."""
    parts = []
    for kind, phrase in report.phrases.items():
        if own := [change for change in structures if change.kind == kind]:
            count = count_of(own)
            parts.append((f"{count:,} {noun_for(count, phrase)}", total_m2(own)))
    if not areas:
        return joined([words for words, _ in parts])
    if len(parts) == 1:
        return f"{parts[0][0]}, {report.units.floor(parts[0][1])}"
    return joined([f"{words} ({report.units.floor(m2)})" for words, m2 in parts])


def other_ground(changes: Sequence[Change]) -> list[Change]:
    """All but the new pools."""
    return [change for change in changes if change.kind == GROUND and not change.is_pool]


def unconfirmed(buildings: Sequence[Change]) -> int:
    return count_of([change for change in buildings if change.persists is False])


def permit_status(site: Site) -> str:
    if site.known == "partly":
        return f"{sum(not change.known for change in site.leading):,} without a permit"
    return "permitted" if site.known else "no permit"


def _doubts(site: Site) -> str:
    if site.doubtful:
        return "not confirmed by a later date"
    doubtful = unconfirmed(site.buildings)
    return f"{doubtful:,} not confirmed by a later date" if doubtful else ""


def summary(report: Report, site: Site, permit: bool = True) -> str:
    """A parcel's buildings come first; elsewhere, what is largest does."""
    ground = other_ground(site.changes)
    of_ground = land.ground_in_words(ground, report.units, site.is_district) if ground else ""
    main = structures_in_words(report, site.structures) or of_ground or "Change without outlines"
    status = permit_status(site) if permit and report.permits else ""
    main = ", ".join(filter(None, (main, status, _doubts(site))))
    if not (ground and site.structures):
        return main
    if site.is_parcel or total_m2(site.structures) >= land.largest_flow_m2(ground):
        return f"{main}; {of_ground}"
    return f"{of_ground}; {main}"


def what_changed(report: Report, site: Site) -> str:
    """For a list that has a column for the area, which one kind of change need not repeat."""
    if len({change.kind for change in site.structures}) != 1 or other_ground(site.changes):
        return summary(report, site, permit=False)
    words = structures_in_words(report, site.structures, areas=False)
    return ", ".join(filter(None, (words, _doubts(site))))


def register_ids(site: Site) -> str:
    return "; ".join(
        dict.fromkeys(filter(None, (c.row.get("register_id") for c in site.buildings)))
    )


def title(report: Report, site: Site) -> str:
    zones, own, where = report.zones, report.zones_of(site), ""
    if zones and own:
        largest = max(site.leading, key=lambda change: change.area_m2).zone
        main = largest if largest and report.has_parcels else own[0]
        where = shortened(zones.title(main), _MOST_TITLE)
        if len(own) > 1:
            where += f" and {counted(len(own) - 1, f'more {zones.noun}')}"
        if report.has_parcels or site.is_district:
            return where
        where = f", in {where}"
    elif zones and site.structures:
        where = f", outside the {zones.noun}s"
    if not (report.is_reconciled and site.buildings):
        return f"Site {site.number}{where}"
    if site.buildings[0].kind == "appeared":
        return f"Unrecorded building{where}"
    return shortened(f"Recorded building {register_ids(site)}", _MOST_TITLE) + where


def permits_of(site: Site) -> list[Permit]:
    """Those on its parcels, counting or not, and those near enough to account for a change."""
    on_parcels = [permit for zone in site.zones for permit in zone.permits]
    return list(dict.fromkeys([p for c in site.changes for p in c.permits] + on_parcels))


def notes_of(site: Site) -> str:
    rows = site.tiles + [change.row for change in site.changes]
    return "; ".join(dict.fromkeys([row["review_note"] for row in rows if row["review_note"]]))


def first_seen(report: Report, site: Site) -> str:
    labels = {change.row["first_seen"] for change in site.leading}
    in_order = [source.get("label") for source in report.result.run["sources"]]
    return ", ".join(label for label in in_order if label and label in labels)


def _own_tiles(report: Report, site: Site) -> list[Row]:
    held: dict[int, float] = dict.fromkeys((change.row["tile_id"] for change in site.changes), 0.0)
    for change in site.changes:
        held[change.row["tile_id"]] += change.area_m2
    return [
        tile
        for tile in site.tiles
        if held[tile["tile_id"]] >= _SPEAKS_FROM * report.tile_m2[tile["tile_id"]]
        # The model's words on an unchanged tile are not about what a reviewer drew there.
        and (tile["status"] == CHANGED or tile["review_caption"] or site.changes[0].kind == TILE)
    ]


def _sentences(report: Report, site: Site) -> Facts:
    """The model's are in quotation marks, which the report explains once."""
    tiles = _own_tiles(report, site)
    if site.is_large or report.is_reconciled:
        tiles = [tile for tile in tiles if tile["review_caption"]]
    captions = [
        f"“{text}”" if source == _MACHINE else f"{text} ({source})"
        for text, source in dict.fromkeys(map(reviews.caption_of, tiles))
        if text
    ]
    lines = [("Caption", "; ".join(captions))]
    if tiles and len(site.tiles) == 1 and not site.zone:
        for date in ("before", "after"):
            if scene := tiles[0][f"scene_{date}"]:
                text = scene if scene.endswith(MEASURED) else f"“{scene}”"
                lines.append((date.capitalize(), text))
    return lines


def _zone_facts(report: Report, site: Site) -> Facts:
    zones, own = report.zones, report.zones_of(site)
    if not zones or not own:
        return []
    noun, ids = zones.noun.capitalize(), [zone.zone_id for zone in own]
    if len(ids) > 1:
        return [(f"{noun}s", some_of(ids, 12))]
    values = zones.values(own[0])
    lines = [(noun, ids[0])] if values.pop(zones.address_field, "") else []
    lines += [(name.replace("_", " ").capitalize(), text) for name, text in values.items()]
    if any(change.area_m2 < change.row["area_m2"] - 1 for change in site.structures):
        lines.append(("Shared", f"only the part on this {zones.noun} is measured"))
    return lines


def _land_facts(report: Report, site: Site) -> Facts:
    """What a district's summary has no room for."""
    if not (site.is_district and report.has_land):
        return []
    sums, units = land.flows(site.changes), report.units
    parts = [
        f"{change_in_words(*covers) or 'unknown'} {land.area_in_words(m2, units, True)}"
        for covers, m2 in sums.items()
    ]
    lines = [("From and to", some_of(parts, 6, "; "))]
    for name, classes in report.balances.items():
        net = land.net_m2(report.zone_flows.get(site.zone, {}), classes)
        lines.append((capitalized(name), land.net_in_words(net, units)))
    return lines


def _permits(site: Site) -> str:
    texts = [
        f"{permit.zone_id}: {permit.text}"
        if permit.zone_id and len(site.zones) > 1
        else permit.text
        for permit in permits_of(site)
    ]
    return some_of(texts, 6, "; ") or "none on file"


def _register(report: Report, site: Site) -> str:
    words = register.in_words(site.buildings)
    unrecorded = site.unrecorded_m2
    return f"{words}; {report.units.floor(unrecorded)} to record" if unrecorded else words


def verdict_in_words(site: Site) -> str:
    return VERDICT_WORDS.get(site.verdict, site.verdict)


def _review(site: Site) -> str:
    rows = site.tiles + [change.row for change in site.changes]
    reviewers = ", ".join(dict.fromkeys(row["reviewer"] for row in rows if row["reviewer"]))
    last = max(row["reviewed_at"] for row in rows)[:10]
    who = ", ".join(filter(None, (reviewers, last))) if site.verdict != "unreviewed" else ""
    words = verdict_in_words(site) + (f" ({who})" if who else "")
    drawn = sum(change.row.get("origin") == REVIEWER for change in site.changes)
    return f"{words}; {counted(drawn, 'outline')} drawn by a reviewer" if drawn else words


def facts(report: Report, site: Site) -> Facts:
    """The lines beside a card's pictures."""
    lines = [
        *_zone_facts(report, site),
        *_land_facts(report, site),
        ("Permits", _permits(site) if report.permits else ""),
        ("Register", _register(report, site)),
        (
            "Register id",
            register_ids(site) if site.zones and (report.has_parcels or site.zone) else "",
        ),
        ("First seen", first_seen(report, site)),
        *_sentences(report, site),
        ("Review", _review(site)),
        ("Note", notes_of(site)),
    ]
    return [
        (shortened(label, _MOST_LABEL), shortened(text, _MOST_FACT))
        for label, text in lines
        if text
    ]


def place(site: Site) -> str:
    return "{:.5f}, {:.5f}".format(*site.degrees) if site.degrees else ""


def map_link(site: Site) -> str:
    if not site.degrees:
        return ""
    latitude, longitude = site.degrees
    marker = f"mlat={latitude:.6f}&mlon={longitude:.6f}"
    zoom = 15 if site.is_district else 19
    return f"https://www.openstreetmap.org/?{marker}#map={zoom}/{latitude:.6f}/{longitude:.6f}"


def small_print(site: Site) -> str:
    if site.is_district:
        return ""
    return " · ".join(filter(None, (place(site), f"score {site.score:.2f}")))


def search_phrases(site: Site) -> list[str]:
    """What finds a card although it does not stand on it. A parcel's tiles speak of neighbours."""
    tiles = [] if site.is_parcel else [tile for tile in site.tiles if reviews.shows_change(tile)]
    captions = dict.fromkeys(reviews.caption_of(tile)[0] for tile in tiles)
    return [*land.search_phrases(site.changes), *captions]
