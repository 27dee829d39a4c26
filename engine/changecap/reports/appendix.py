"""What a report ends with: every sum, and how it was made."""

from __future__ import annotations

from collections import Counter

from changecap.imagery.projection import crs_name
from changecap.reports import land, overview
from changecap.reports.changes import count_of, total_m2
from changecap.reports.content import Report
from changecap.reports.parcels import register
from changecap.reports.parcels.records import Facts
from changecap.reports.wording import capitalized, file_name, for_readers, noun_for, shortened
from changecap.resultfile.schema import KINDS
from changecap.resultfile.summaries import counted

_MOST_LETTERS = 2000


def _printed(facts: Facts) -> Facts:
    return [(label, shortened(text, _MOST_LETTERS)) for label, text in facts if text]


def _coverage(report: Report) -> Facts:
    (sums,) = report.result.query(
        "SELECT total(valid_m2) AS m2, total(status <> 'skipped') AS examined, "
        "total(status = 'skipped') AS skipped, total(status = 'changed') AS changed FROM tiles"
    )
    examined, skipped, changed = (int(sums[name]) for name in ("examined", "skipped", "changed"))
    grid, units = report.result.grid, report.units
    tile_m2 = (grid.tile_size * grid.pixel_m / grid.pixel) ** 2
    listed = len({change.row["tile_id"] for change in report.changes if change.tile})
    unseen = f"{units.land(skipped * tile_m2)} in {counted(skipped, 'tile')}"
    return [
        ("Area examined", f"{units.land(sums['m2'])} in {counted(examined, 'tile')}"),
        ("Area skipped", unseen if skipped else "none"),
        ("Changed tiles", f"{changed:,} found, {listed:,} in this report"),
    ]


def _totals(report: Report) -> Facts:
    facts, units = [], report.units
    for kind in KINDS:
        own = [change for change in report.buildings if change.kind == kind]
        # The XLSX's released rows are named by kind, which says little of a register.
        label = noun_for(2, report.phrases[kind]) if report.is_reconciled else kind
        words = f"{counted(count_of(own), 'building')}, {units.floor(total_m2(own))}"
        facts.append((capitalized(label), words))
    if pools := [change for change in report.ground if change.is_pool]:
        words = f"{counted(count_of(pools), 'pool')}, {units.floor(total_m2(pools))}"
        facts.append(("New pools", words))
    if ground := report.ground:
        area = land.area_in_words(total_m2(ground), units)
        words = f"{area} in {counted(count_of(ground), 'place')}"
        facts.append(("Ground changed", f"{words}, with the pools" if pools else words))
    return facts + [(capitalized(name), net) for net, name in overview.land_figures(report)]


def _zones(report: Report) -> Facts:
    if not (zones := report.zones):
        return []
    pieces = Counter(id(change.row) for change in report.buildings if change.zone)
    words = f"{len(report.changed_zones):,} of {len(zones.all):,} are in this report"
    if shared := sum(count > 1 for count in pieces.values()):
        words += f"; {counted(shared, 'building')} across a line, listed in each and counted once"
    if outside := count_of([change for change in report.buildings if not change.zone]):
        words += f"; {counted(outside, 'building')} partly or wholly outside them"
    return [(f"{zones.noun.capitalize()}s", words)]


def _register(report: Report) -> str:
    if report.is_reconciled:
        groups = report.result.query("SELECT status, count(*) AS n FROM register GROUP BY 1")
        total = counted(sum(group["n"] for group in groups), "recorded building")
        found = "; ".join(f"{group['status']}: {group['n']:,}" for group in groups)
        return f"{total} on the examined ground. Before any review, {found}"
    return register.in_words(report.buildings)


def summary(report: Report) -> Facts:
    facts = [*_coverage(report), *_totals(report), ("Audit", overview.audit_in_words(report))]
    facts += _zones(report)
    if report.permits and not report.options.hide_known:
        known = count_of([change for change in report.buildings if change.known])
        facts.append(("Already known", f"{counted(known, 'building')} with a permit"))
    facts += [
        ("Register", _register(report)),
        *report.input_facts,
        ("Reviewed", overview.review_progress(report)),
        ("Listed", overview.filters_in_words(report)),
        ("Left out", "; ".join(f"{why}: {count:,}" for why, count in report.left_out.items())),
    ]
    return _printed(facts)


def _sources(report: Report) -> Facts:
    sources, options = report.result.run["sources"], report.options
    facts, labels = [], report.date_labels if report.is_series else ["Before", "After"]
    if report.is_reconciled:
        facts, labels = [("Compared with", report.source_names[0])], ["Image"]
    for label, source, date in zip(labels, sources, report.dates[-len(sources) :], strict=True):
        bands = ", ".join(map(str, source["bands"]))
        reading = f"bands {bands}; stretch: {for_readers(source['stretch_reason'])}"
        facts.append((label, f"{source['name']}, {date or 'undated'}; {source['crs']}; {reading}"))
    zones = f"{report.zones.noun.capitalize()} file" if report.zones else ""
    files = {zones: options.zones, "Permit file": options.known, "Register file": options.register}
    facts.append(("Result", report.result.path.name))
    return facts + [(label, file_name(path)) for label, path in files.items() if path]


def method(report: Report) -> Facts:
    run, grid = report.result.run, report.result.grid
    facts = _sources(report)
    facts.append(
        ("Grid", f"Tiles of 256 × 256 pixels of {grid.pixel_m:.3g} m; {crs_name(grid.crs)}")
    )
    for model in run["models"]:
        text = f"{model['name']} ({model['hash'][:12]}). {model['terms']}"
        facts.append((f"{model['kind'].capitalize()} model", text))
    settings = f"Outlines under {report.units.floor(run['settings']['min_area'])} are dropped."
    if not report.is_reconciled:
        settings = f"A tile is changed from a score of {run['settings']['threshold']:g}. {settings}"
    facts += [
        ("Settings", settings),
        ("Run", f"{run['created'][:10]}, ChangeCap {run['changecap_version']}"),
    ]
    notes = [*report.warnings, *map(for_readers, report.notes)]
    warnings = "\n".join(shortened(note, _MOST_LETTERS) for note in notes)
    return [*_printed(facts), ("Warnings", warnings or "none")]
