"""What is said of one site or parcel. All of it is measured, but for the model's captions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from changecap.reports.changes import GROUND, TILE, Change, count_of, total_m2
from changecap.reports.content import Report
from changecap.reports.parcels import register
from changecap.reports.parcels.records import Permit
from changecap.reports.sites import Site
from changecap.reports.wording import KIND_WORDS, some_of
from changecap.resultfile import reviews
from changecap.resultfile.schema import CHECK, MISSED, REVIEWER
from changecap.resultfile.summaries import counted
from changecap.resultfile.units import Units
from changecap.results.reading import Row

Facts = list[tuple[str, str]]
# A tile's sentence is about a place only if that place holds nearly all of the tile's change.
_SPEAKS_FROM = 0.8
VERDICT_WORDS = {CHECK: "needs a visit", MISSED: "missed by the model"}


def buildings_in_words(buildings: Sequence[Change], units: Units) -> str:
    """Such as `2 new buildings, 410 m²`, or with several kinds an area for each."""
    by_kind: dict[str, list[Change]] = {}
    for change in buildings:
        by_kind.setdefault(change.kind, []).append(change)
    parts = [
        (counted(count_of(own), f"{word} building"), units.floor(total_m2(own)))
        for kind, word in KIND_WORDS.items()
        if (own := by_kind.get(kind))
    ]
    if len(parts) == 1:
        return ", ".join(parts[0])
    return " and ".join(f"{count} ({area})" for count, area in parts)


def unconfirmed(buildings: Sequence[Change]) -> int:
    return count_of([change for change in buildings if change.persists is False])


def permit_status(site: Site) -> str:
    if site.known == "partly":
        return f"{sum(not change.known for change in site.leading):,} without a permit"
    return "permitted" if site.known else "no permit"


def summary(report: Report, site: Site) -> str:
    ground_m2 = sum([change.area_m2 for change in site.changes if change.kind == GROUND])
    ground = f"{report.units.land(ground_m2)} of ground changed" if ground_m2 else ""
    parts = [
        buildings_in_words(site.buildings, report.units) or ground or "Change without outlines"
    ]
    if report.permits:
        parts.append(permit_status(site))
    if site.doubtful:
        parts.append("not confirmed by a later date")
    elif doubtful := unconfirmed(site.buildings):
        parts.append(f"{doubtful:,} not confirmed by a later date")
    return ", ".join(parts) + (f"; {ground}" if ground and site.buildings else "")


def title(report: Report, site: Site) -> str:
    zones = report.zones
    if not zones or not site.zones:
        outside = f", outside the {zones.noun}s" if zones and site.buildings else ""
        return f"Site {site.number}{outside}"
    largest = max((c for c in site.leading if c.zone), key=lambda change: change.area_m2)
    others = len(site.zones) - 1
    more = f" and {counted(others, f'more {zones.noun}')}" if others else ""
    return zones.title(largest.zone or site.zones[0]) + more


def numbered_title(report: Report, site: Site) -> str:
    return f"{site.number}. {title(report, site)}" if site.zones else title(report, site)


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
    held = Counter[int]()
    for change in site.changes:
        held[change.row["tile_id"]] += round(change.area_m2)
    return [
        tile
        for tile in site.tiles
        if held[tile["tile_id"]] >= _SPEAKS_FROM * report.tile_m2[tile["tile_id"]]
        # The model's words on an unchanged tile are not about what a reviewer drew there.
        and (tile["status"] == "changed" or tile["review_caption"] or site.changes[0].kind == TILE)
    ]


def _register(report: Report, site: Site) -> str:
    counts = Counter(change.register for change in site.buildings if change.register)
    words = "; ".join(f"{count:,} {register.WORDS[entry]}" for entry, count in counts.items())
    unrecorded = site.unrecorded_m2
    return f"{words}; {report.units.floor(unrecorded)} to record" if unrecorded else words


def _review(site: Site) -> str:
    rows = site.tiles + [change.row for change in site.changes]
    reviewers = ", ".join(dict.fromkeys(row["reviewer"] for row in rows if row["reviewer"]))
    last = max(row["reviewed_at"] for row in rows)[:10]
    who = ", ".join(filter(None, (reviewers, last))) if site.verdict != "unreviewed" else ""
    words = VERDICT_WORDS.get(site.verdict, site.verdict) + (f" ({who})" if who else "")
    drawn = sum(change.row.get("origin") == REVIEWER for change in site.changes)
    return f"{words}; {counted(drawn, 'outline')} drawn by a reviewer" if drawn else words


def facts(report: Report, site: Site) -> Facts:
    """The lines under a card's pictures."""
    lines: Facts = []
    if (zones := report.zones) and site.zones:
        ids = [zone.zone_id for zone in site.zones]
        lines.append((zones.noun.capitalize() + "s" * (len(ids) > 1), some_of(ids, 12)))
        if len(ids) == 1:
            values = zones.values(site.zones[0])
            values.pop(zones.address_field, "")
            lines += [(name.replace("_", " ").capitalize(), text) for name, text in values.items()]
    if report.permits:
        texts = [permit.text for permit in permits_of(site)]
        if len(site.zones) > 1:
            texts = [f"{p.zone_id}: {p.text}" if p.zone_id else p.text for p in permits_of(site)]
        lines.append(("Permits", some_of(texts, 6, "; ") or "none on file"))
    lines += [("Register", _register(report, site)), ("First seen", first_seen(report, site))]
    tiles = _own_tiles(report, site)
    captions = dict.fromkeys(map(reviews.caption_of, tiles))
    lines.append(("Caption", "; ".join(f"{text} ({source})" for text, source in captions if text)))
    if tiles and not site.is_parcel:
        for date in ("before", "after"):
            scene = tiles[0][f"scene_{date}"]
            lines.append((date.capitalize(), scene and f"{scene} (machine-written)"))
    lines += [("Review", _review(site)), ("Note", notes_of(site))]
    return [(label, text) for label, text in lines if text]


def small_print(site: Site) -> str:
    place = "{:.5f}, {:.5f}".format(*site.degrees) if site.degrees else ""
    return " · ".join(filter(None, (place, f"score {site.score:.2f}")))
