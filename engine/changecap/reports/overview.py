"""What page one says: the headline, the key figures, and what is needed to read them rightly."""

from __future__ import annotations

from collections import Counter

from changecap.reports import cards, land
from changecap.reports.changes import Change, count_of, total_m2
from changecap.reports.content import Report
from changecap.reports.parcels.records import Facts
from changecap.reports.sites import Site
from changecap.reports.wording import VERDICT_WORDS, noun_for, shortened
from changecap.resultfile.audit import read_audit
from changecap.resultfile.cover_words import NOT_DETECTED, class_name
from changecap.resultfile.schema import CHECK
from changecap.resultfile.summaries import counted

_FINDS, _MOST_FIGURES = 4, 6
_INPUTS_ON_PAGE_ONE = (
    "Permits that count",
    "Permit columns",
    "Permit rows",
    "Permits found",
    "Permit conflicts",
)
HOW_TO_READ = (
    "Counts and areas are measured from outlines; a building's area is its roof's, not floor "
    "space. Sentences in quotation marks are machine-written and can be wrong."
)


def subtitle(report: Report) -> str:
    dates = [date or name for date, name in zip(report.dates, report.source_names, strict=True)]
    if report.is_reconciled:
        image = f"The image of {dates[1]}" if report.dates[1] else dates[1]
        period = f"{image} against the register {report.source_names[0]}"
    else:
        period = ", ".join(dates) if report.is_series else " to ".join(dates)
    return " · ".join(filter(None, (period, report.options.author)))


def _places(report: Report) -> tuple[list[Site], str]:
    """What the reader counts in: parcels with a changed building or a pool, else the cards."""
    parcels = [site for site in report.changed_zones if site.is_parcel and site.structures]
    if parcels:
        return parcels, "parcel"
    return report.sites, "site" if report.noun == "parcel" else report.noun


def _structures(report: Report, noun: str) -> list[Change]:
    return [c for c in report.changes if c.is_structure and (c.zone or noun != "parcel")]


def land_leads(report: Report) -> bool:
    """Whoever gives permits asks about them, whatever else is larger."""
    ground_m2 = total_m2(cards.other_ground(report.ground))
    return not report.permits and ground_m2 > total_m2(_structures(report, ""))


def _lacking(places: list[Site]) -> int:
    return sum(site.known != "yes" for site in places)


def _where(report: Report, places: list[Site], noun: str) -> str:
    preposition = {"site": "at", "parcel": "on"}.get(noun, "in")
    districts = sum(site.is_district for site in places)
    if districts < len(places) and report.zones and noun == report.zones.noun != "parcel":
        return (
            f"in {counted(districts, noun)} and elsewhere" if districts else f"outside the {noun}s"
        )
    return f"{preposition} {counted(len(places), noun)}"


def _findings(report: Report) -> list[str]:
    """The largest first."""
    places, noun = _places(report)
    structures = _structures(report, noun)
    what = cards.structures_in_words(report, structures)
    if doubtful := cards.unconfirmed(structures):
        what += f". A later date does not confirm {doubtful:,} of them"
    patches = cards.other_ground(report.ground)
    ground = land.ground_in_words(patches, report.units) if patches else ""
    if not report.permits and land.largest_flow_m2(patches) > total_m2(_structures(report, "")):
        where = _where(report, [site for site in places if site.structures], noun)
        return [ground, f"Also found {where}: {what}"] if what else [ground]
    if noun == "building" and what:
        return [what]
    hidden = " without a permit" if report.options.hide_known else ""
    where = f"Change{hidden} {_where(report, places, noun)}"
    if what and ground:
        return [f"{where}: {what}", f"Also, {ground}"]
    return [f"{where}: {what or ground or 'none of it has an outline'}"]


def headline(report: Report) -> str:
    if not report.sites:
        what = "difference from the register" if report.is_reconciled else "change"
        ending = "is left after the reviews and filters" if report.left_out else "was found"
        return f"No {what} {ending}."
    places, noun = _places(report)
    sentences, structures = _findings(report), _structures(report, noun)
    if report.permits and not report.options.hide_known:
        if lacking := _lacking(places):
            sentences.append(f"A permit is missing for {counted(lacking, noun)}")
        else:
            sentences.append("All of it has a permit")
    if outside := count_of(report.buildings) - count_of([c for c in structures if c.is_building]):
        sentences.append(f"{counted(outside, 'more building')} changed outside the parcels")
    return " ".join(f"{sentence}." for sentence in sentences)


def land_figures(report: Report) -> Facts:
    """Net gain or loss, each with what it is of."""
    if not report.has_land:
        return []
    sums = land.flows(report.netted)
    return [
        (land.net_in_words(land.net_m2(sums, classes), report.units), name)
        for name, classes in report.balances.items()
    ]


def key_figures(report: Report) -> Facts:
    """Large numbers, each with what it counts."""
    (places, noun), options = _places(report), report.options
    counts, structures = [], _structures(report, noun)
    places = [site for site in places if site.is_district] or places
    if not (options.hide_known or land_leads(report) or noun == "building"):
        counts.append((len(places), noun + "{s} changed"))
    if report.permits:
        counts.append((_lacking(places), noun + "{s} without a permit"))
    for kind, phrase in report.phrases.items():
        count = count_of([change for change in structures if change.kind == kind])
        if count or (kind in ("appeared", "removed") and not report.filters_cover):
            counts.append((count, phrase))
    if doubtful := cards.unconfirmed(structures):
        counts.append((doubtful, "of them not confirmed by a later date"))
    if visits := sum(site.verdict == CHECK for site in places):
        counts.append((visits, "to visit"))
    figures = [(f"{count:,}", noun_for(count, phrase)) for count, phrase in counts]
    of_land = [] if report.permits else land_figures(report)
    if land_leads(report):
        area = land.area_in_words(total_m2(report.changes), report.units, True)
        return [(area, "changed in all"), *of_land, *figures][:_MOST_FIGURES]
    return [*figures, *of_land][:_MOST_FIGURES]


def largest_finds(report: Report) -> list[Site]:
    """Those without a permit come first."""
    places = report.sites if land_leads(report) else _places(report)[0]
    return sorted(places, key=lambda s: (s.doubtful, s.known == "yes", -s.size_m2))[:_FINDS]


def finds_title(report: Report) -> str:
    finds = largest_finds(report)
    if report.permits and _lacking(finds) == len(finds):
        return "Largest finds without a permit"
    if all(site.is_district for site in finds):
        return f"{report.noun.capitalize()}s that changed most"
    return "Largest finds"


def review_progress(report: Report) -> str:
    outcomes = Counter(row["outcome"] for row in {id(c.row): c.row for c in report.found}.values())
    total, unreviewed = outcomes.total(), outcomes.pop("", 0)
    verdicts = ", ".join(
        f"{count:,} {VERDICT_WORDS.get(verdict, verdict)}"
        for verdict, count in sorted(outcomes.items())
    )
    if not verdicts:
        return "nothing yet; all of this is as the model found it"
    return f"{total - unreviewed:,} of {counted(total, 'change')}: {verdicts}"


def audit_in_words(report: Report) -> str:
    """Empty where no audit was made."""
    audit = read_audit(report.result.file)
    if not audit.seen:
        return ""
    low, high = audit.interval
    return (
        f"An audit found missed change in {audit.missed:,} of {counted(audit.seen, 'tile')} that "
        f"the model calls unchanged: {audit.share:.0%} (95% interval {low:.0%} to {high:.0%}), or "
        f"about {audit.share * audit.total:,.0f} of all {audit.total:,} such tiles."
    )


def filters_in_words(report: Report) -> str:
    options, parts = report.options, []
    if report.filters_cover:
        words = "change"
        for word, classes in (("from", options.cover_before), ("to", options.cover_after)):
            if classes:
                words += f" {word} {', '.join(map(class_name, classes))}"
        parts.append(words)
    if options.buildings_only:
        parts.append("buildings and new pools" if report.has_cover else "buildings")
    if options.accepted_only:
        parts.append("what a reviewer accepted")
    if options.hide_known:
        parts.append("what has no permit")
    if options.min_score:
        parts.append(f"scores from {options.min_score:g}")
    return "; ".join(f"only {part}" for part in parts)


def key_facts(report: Report) -> Facts:
    """What page one must say, for its figures to be read rightly."""
    facts = [
        ("Listed", filters_in_words(report)),
        *(fact for fact in report.input_facts if fact[0] in _INPUTS_ON_PAGE_ONE),
        ("Reviewed", review_progress(report)),
        ("Limits", NOT_DETECTED),
    ]
    return [(label, shortened(text, 350)) for label, text in facts if text]
