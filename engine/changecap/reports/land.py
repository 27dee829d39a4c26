"""What ground was and what it became, summed from the outlines."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from changecap.reports.changes import TILE, Change, Covers, grouped, total_m2
from changecap.reports.wording import joined
from changecap.resultfile.cover_words import NOUNS, class_name
from changecap.resultfile.units import Units

BALANCES = {"net trees": ("trees",), "net sealed ground": ("building", "paved", "pool")}
_MOST_NAMED = 2


def by_covers(changes: Iterable[Change]) -> dict[Covers, list[Change]]:
    """The largest area first."""
    groups = grouped((one for one in changes if one.kind != TILE), lambda one: one.covers)
    return dict(sorted(groups.items(), key=lambda group: -total_m2(group[1])))


def flows(changes: Iterable[Change]) -> dict[Covers, float]:
    """Square metres, the largest first."""
    return {covers: total_m2(own) for covers, own in by_covers(changes).items()}


def largest_flow_m2(changes: Iterable[Change]) -> float:
    return max(flows(changes).values(), default=0.0)


def net_m2(sums: dict[Covers, float], classes: Collection[str]) -> float:
    """Gain less loss. Ground whose class is unknown on either date may be neither."""
    known = {covers: m2 for covers, m2 in sums.items() if all(covers)}
    gained = sum(m2 for (_, after), m2 in known.items() if after in classes)
    return gained - sum(m2 for (before, _), m2 in known.items() if before in classes)


def area_in_words(m2: float, units: Units, is_land: bool = False) -> str:
    """In hectares or acres if it is large, or stands among such areas and would not read 0.00."""
    name, size = units.areas[1]
    if m2 < (size / 200 if is_land else size / 2):
        return units.floor(m2)
    return f"{m2 / size:,.{1 if m2 >= size else 2}f} {name}"


def net_in_words(m2: float, units: Units) -> str:
    if abs(m2) < 0.5:
        return "none"
    return f"{'+' if m2 > 0 else '−'}{area_in_words(abs(m2), units, True)}"


def ground_in_words(ground: Sequence[Change], units: Units, is_land: bool = False) -> str:
    """Such as `6.1 ha of trees became bare ground, and 0.80 ha of other ground changed`."""
    sums = flows(ground)
    total, clauses = sum(sums.values()), []
    is_land = is_land or total >= units.areas[1][1] / 2
    for was, became in [(was, became) for was, became in sums if was != became][:_MOST_NAMED]:
        area = area_in_words(sums.pop((was, became)), units, is_land)
        clauses.append(f"{area} of {class_name(was)} became {class_name(became)}")
    rest = sum(sums.values())
    if rest > total / 2:
        whole = f"{area_in_words(total, units, is_land)} of ground changed"
        return f"{whole}, of which {joined(clauses, ', and ')}" if clauses else whole
    if rest:
        clauses.append(f"{area_in_words(rest, units, is_land)} of other ground changed")
    return joined(clauses, ", and ")


def _nouns(cover: str | None) -> str:
    return " ".join(f"{noun}s" for noun in NOUNS.get(cover, cover).split()) if cover else ""


def search_phrases(changes: Iterable[Change]) -> list[str]:
    """Words that belong together, so that "new road" does not find a road that is gone."""
    phrases = []
    for was, became in by_covers(changes):
        if became and became != was:
            phrases.append(f"new built added appeared {_nouns(became)}")
        if was and became != was:
            cleared = "cleared clearing felled felling cut" if was == "trees" else ""
            phrases.append(f"removed demolished gone lost filled {cleared} {_nouns(was)}")
        if (was, became) == ("vegetation", "bare"):
            phrases.append(f"cleared clearing ground land {_nouns(was)}")
        phrases.append(f"from {_nouns(was)} to into became {_nouns(became)}")
    return list(dict.fromkeys(phrases))
