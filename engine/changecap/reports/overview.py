"""What is said of the whole: the headline, the counts, the largest finds, and the method."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from changecap.imagery.projection import crs_name
from changecap.reports import cards
from changecap.reports.cards import Facts
from changecap.reports.changes import GROUND, Change, count_of, total_m2
from changecap.reports.content import Report
from changecap.reports.parcels import matching, register
from changecap.reports.sites import Site
from changecap.reports.wording import KIND_WORDS, file_name
from changecap.resultfile.schema import CHECK
from changecap.resultfile.summaries import counted

_FINDS = 6
MOST_TABLE_ROWS = 2000  # in the HTML and the PDF


@dataclass(frozen=True)
class Listing:
    title: str
    heading: list[str]
    rows: list[list[str]]
    numeric: tuple[int, ...]  # columns
    note: str = ""


def subtitle(report: Report) -> str:
    names = [source["name"] for source in report.result.run["sources"]]
    dates = [date or name for date, name in zip(report.dates, names, strict=True)]
    period = ", ".join(dates) if report.is_series else " to ".join(dates)
    return " · ".join(filter(None, (period, report.options.author)))


def _places(report: Report) -> tuple[list[Site], str]:
    """What the reader counts in: parcels with a changed building, else the sites."""
    parcels = [site for site in report.changed_zones if site.is_parcel and site.structures]
    if parcels:
        return parcels, "parcel"
    return report.sites, "site" if report.noun == "parcel" else report.noun


def _buildings(report: Report, noun: str) -> list[Change]:
    return [change for change in report.buildings if change.zone or noun != "parcel"]


def headline(report: Report) -> str:
    if not report.sites:
        filtered = "No change is left after the reviews and filters."
        return filtered if report.left_out else "No change was found."
    places, noun = _places(report)
    buildings = _buildings(report, noun)
    what = cards.buildings_in_words(buildings, report.units)
    hidden = " without a permit" if report.options.hide_known else ""
    where = f"Change{hidden} {'at' if noun == 'site' else 'on'} {counted(len(places), noun)}"
    sentence = f"{where}: {what}." if what else f"{where}, none of it to buildings."
    if doubtful := cards.unconfirmed(buildings):
        sentence += f" A later date does not confirm {doubtful:,} of them."
    if report.permits and not hidden:
        lacking = sum(site.known != "yes" for site in places)
        sentence += f" A permit is missing for {counted(lacking, noun)}." * bool(lacking)
        sentence += " All of it has a permit." * (not lacking)
    if outside := count_of(report.buildings) - count_of(buildings):
        sentence += f" {counted(outside, 'more building')} changed outside the parcels."
    return sentence


def key_figures(report: Report) -> Facts:
    """Large numbers, each with what it counts."""
    places, noun = _places(report)
    figures, buildings = [], _buildings(report, noun)
    if not report.options.hide_known:
        figures.append((len(places), f"{noun}{'s' * (len(places) != 1)} changed"))
    if report.permits:
        lacking = sum(site.known != "yes" for site in places)
        figures.append((lacking, f"{noun}{'s' * (lacking != 1)} without a permit"))
    for kind, word in KIND_WORDS.items():
        count = count_of([change for change in buildings if change.kind == kind])
        if count or kind != "altered":
            figures.append((count, f"{word} building{'s' * (count != 1)}"))
    if doubtful := cards.unconfirmed(buildings):
        figures.append((doubtful, "of them not confirmed by a later date"))
    if visits := sum(site.verdict == CHECK for site in places):
        figures.append((visits, "to visit"))
    return [(f"{number:,}", label) for number, label in figures]


def largest_finds(report: Report) -> list[Site]:
    """Those without a permit come first."""
    places = _places(report)[0]
    return sorted(places, key=lambda s: (s.doubtful, s.known == "yes", -s.area_m2))[:_FINDS]


def finds_title(report: Report) -> str:
    lacking = report.permits and all(site.known != "yes" for site in largest_finds(report))
    return "Largest finds without a permit" if lacking else "Largest finds"


def _review_progress(report: Report) -> str:
    outcomes = Counter(row["outcome"] for row in {id(c.row): c.row for c in report.found}.values())
    total, unreviewed = outcomes.total(), outcomes.pop("", 0)
    verdicts = ", ".join(
        f"{count:,} {cards.VERDICT_WORDS.get(verdict, verdict)}"
        for verdict, count in sorted(outcomes.items())
    )
    if not verdicts:
        return "nothing yet; all of this is as the model found it"
    return f"{total - unreviewed:,} of {counted(total, 'change')}: {verdicts}"


def key_facts(report: Report) -> Facts:
    """What page one must say, for its figures to be read rightly."""
    return [
        *report.input_facts[: 3 if report.permits else 0],
        ("Reviewed", _review_progress(report)),
    ]


def summary(report: Report) -> Facts:
    (sums,) = report.result.query(
        "SELECT total(valid_m2) AS m2, total(status <> 'skipped') AS examined, "
        "total(status = 'skipped') AS skipped, total(status = 'changed') AS changed FROM tiles"
    )
    examined, skipped, changed = (int(sums[name]) for name in ("examined", "skipped", "changed"))
    grid, units = report.result.grid, report.units
    tile_m2 = (grid.tile_size * grid.pixel_m / grid.pixel) ** 2
    listed = len({change.row["tile_id"] for change in report.changes if change.tile})
    unseen = f"{units.land(skipped * tile_m2)} in {counted(skipped, 'tile')}"
    facts = [
        ("Area examined", f"{units.land(sums['m2'])} in {counted(examined, 'tile')}"),
        ("Area skipped", unseen if skipped else "none"),
        ("Changed tiles", f"{changed:,} found, {listed:,} in this report"),
    ]
    for kind in KIND_WORDS:
        own = [change for change in report.buildings if change.kind == kind]
        words = f"{counted(count_of(own), 'building')}, {units.floor(total_m2(own))}"
        facts.append((kind.capitalize(), words))
    if ground := [change for change in report.changes if change.kind == GROUND]:
        words = f"{units.land(total_m2(ground))} in {counted(count_of(ground), 'place')}"
        facts.append(("Ground changed", words))
    if zones := report.zones:
        pieces = Counter(id(change.row) for change in report.buildings if change.zone)
        shared = sum(count > 1 for count in pieces.values())
        words = f"{len(report.changed_zones):,} of {len(zones.all):,} are in this report"
        if shared:
            words += f"; {counted(shared, 'outline')} across a line, divided between them"
        if outside := count_of([c for c in report.buildings if not c.zone]):
            words += f"; {counted(outside, 'outline')} partly or wholly outside them"
        facts.append((f"{zones.noun.capitalize()}s", words))
    facts += report.input_facts
    if report.permits and not report.options.hide_known:
        known = count_of([change for change in report.buildings if change.known])
        facts.append(("Already known", f"{counted(known, 'building')} with a permit"))
    if entries := Counter(change.register for change in report.buildings if change.register):
        words = "; ".join(f"{n:,} {register.WORDS[entry]}" for entry, n in entries.items())
        facts.append(("Register", words))
    facts.append(("Reviewed", _review_progress(report)))
    left_out = "; ".join(f"{why}: {count:,}" for why, count in report.left_out.items())
    return facts + [("Left out", left_out)] * bool(left_out)


def input_files(report: Report) -> Facts:
    options = report.options
    zones = f"{report.zones.noun.capitalize()} file" if report.zones else ""
    files = {zones: options.zones, "Permit file": options.known, "Register file": options.register}
    return [("Result", report.result.path.name)] + [
        (label, file_name(path)) for label, path in files.items() if path
    ]


def method(report: Report) -> Facts:
    run, grid = report.result.run, report.result.grid
    labels = report.date_labels if report.is_series else ["Before", "After"]
    facts = []
    for label, source, date in zip(labels, run["sources"], report.dates, strict=True):
        bands = ", ".join(map(str, source["bands"]))
        reading = f"bands {bands}; stretch: {source['stretch_reason']}"
        facts.append((label, f"{source['name']}, {date or 'undated'}; {source['crs']}; {reading}"))
    facts += input_files(report)
    facts.append(
        ("Grid", f"Tiles of 256 × 256 pixels of {grid.pixel_m:.3g} m; {crs_name(grid.crs)}")
    )
    for model in run["models"]:
        text = f"{model['name']} ({model['hash'][:12]}). {model['terms']}"
        facts.append((f"{model['kind'].capitalize()} model", text))
    settings = run["settings"]
    return [
        *facts,
        (
            "Settings",
            f"A tile is changed from a score of {settings['threshold']:g}. Footprints under "
            f"{report.units.floor(settings['min_area'])} are dropped.",
        ),
        ("Run", f"{run['created'][:10]}, ChangeCap {run['changecap_version']}"),
        (
            "Reading it",
            "Counts and areas are measured from outlines of roofs, so an area is not floor space. "
            "Outlines that no one has reviewed, and captions marked machine-written, come from a "
            "model and can be wrong.",
        ),
        ("Warnings", "\n".join(report.warnings + report.notes) or "none"),
    ]


def _listing(
    title: str, heading: list[str], rows: list[list[str]], total: int, numeric: tuple[int, ...]
) -> Listing:
    note = f"The first {len(rows):,} of {total:,}; the XLSX lists all." * (total > len(rows))
    return Listing(title, heading, rows, numeric, note)


def listed_as(report: Report, site: Site) -> Site:
    """The numbered site that holds a zone's largest change."""
    return report.site_of[max(site.leading, key=lambda change: change.area_m2)]


def card_of(report: Report, site: Site) -> int | None:
    number = listed_as(report, site).number
    return number if number <= report.options.max_cards else None


def reference(report: Report, site: Site) -> str:
    number = listed_as(report, site).number
    return f"Card {number}" if card_of(report, site) else f"Site {number} in the XLSX"


def listings(report: Report) -> list[Listing]:
    """The long tables, which go last."""
    tables, units = [], report.units
    if (zones := report.zones) and report.changed_zones:
        fields = [zones.address_field] * bool(zones.address_field)
        kinds = [kind for kind in KIND_WORDS if any(c.kind == kind for c in report.buildings)]
        if any(change.kind == GROUND for change in report.changes):
            kinds.append(GROUND)
        areas = [f"{KIND_WORDS.get(k, k).capitalize()}, {units.areas[0][0]}" for k in kinds]
        heading = [zones.noun.capitalize(), *["Address"] * len(fields), "Buildings", *areas]
        numeric = (*range(1 + len(fields), len(heading)), len(heading) + bool(report.permits))
        rows = []
        for site in report.changed_zones[:MOST_TABLE_ROWS]:
            (zone,) = site.zones
            m2 = (sum(c.area_m2 for c in site.changes if c.kind == kind) for kind in kinds)
            rows.append(
                [zone.zone_id, *(zones.values(zone)[name] for name in fields)]
                + [f"{count_of(site.buildings):,}"]
                + [f"{units.floor_number(area):,.0f}" if area else "" for area in m2]
                + [cards.permit_status(site)] * bool(report.permits)
                + [str(card_of(report, site) or "")]
            )
        heading += ["Permit"] * bool(report.permits) + ["Card"]
        total = len(report.changed_zones)
        tables.append(_listing(f"Change by {zones.noun}", heading, rows, total, numeric))
    if report.permits and (missed := matching.unmatched(report.permits)):
        rows = [
            [str(p.row_number), p.key, p.text, p.outcome.partition(": ")[2]]
            for p in missed[:MOST_TABLE_ROWS]
        ]
        heading = ["Row", "Parcel", "Permit", "Why"]
        tables.append(_listing("Permits that matched nothing", heading, rows, len(missed), ()))
    return tables
