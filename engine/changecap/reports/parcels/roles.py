"""Which columns of a permit table could fill each role, by their values and their names.

Values make a column a candidate, and names mostly rank the candidates. Whoever chooses must ask
the user where two of the highest rank give different lists.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import permutations

import shapely

from changecap.errors import VectorError
from changecap.options.reports import NO_COLUMN, ROLES
from changecap.reports.options import ReportOptions
from changecap.reports.parcels import statuses
from changecap.reports.parcels.table import OWN_SHAPES, Fields, PermitTable
from changecap.reports.parcels.zone_fields import is_parcel_id
from changecap.vectors.placing import near
from changecap.vectors.tables import addresses, cells, places
from changecap.vectors.tables.dates import readings

# A hint is used only if the user names it. A doubtful column may well be about something else.
HINT, DOUBTFUL, LIKELY = -1, 0, 1
Ranks = dict[Fields, int]
_OTHERS = re.compile(
    r"contractor|owner|applicant|agent|builder|architect|mail|licen[cs]e|inspect|office|"
    r"\b(old|former|previous|parent)\b"
)
_SITE = re.compile(r"\b(site|situs|project|job|property|work)")
_ISSUED = re.compile(
    r"issu|\biss\b|grant|approv|decision|decided|erteil|genehmig|delivr|otorg|verle"
)
_OTHER_EVENT = re.compile(
    r"\bexp|final|complet|clos|updat|modif|edit|export|status|occup|\b(co|end|due)\b|valid|cancel|"
    r"void|withdr|birth|ablauf|gultig"
)
_DATE = re.compile(r"date|datum|fecha|year|jahr|\b(dt|dat|data|issued)\b")
_ONLY_DATE = re.compile(r"(permit)?(date)?(issued?)?(date|on)?")
_NUMBER_AS_DATE = re.compile(r"\d{1,7}([.-]\d+)?|\d{9,11}|\d{13}")  # or an amount, or an id
_TYPE = re.compile(r"type|class|category|\b(kind|typ|art|tipo|soort|work)\b")
_WORK = re.compile(r"\b(new|addition|alteration|remodel|repair|demoli|fence|pool|roof|extension)")
_STATUS = re.compile(r"status|decision|outcome|disposition|statut|entscheid|\b(stat|stage|etat)\b")
_NUMBER = re.compile(
    r"(building)?(permit|application|record|case)(number|num|no|nr|id|ref|reference)?|"
    r"number|reference|ref|id"
)
_GENERIC_IDS = ("id", "name", "fid", "objectid")  # two tables mean different things by them
_MOST_KINDS, _MOST_PARTS = 1000, 10


@dataclass
class Roles:
    chosen: dict[str, Fields] = field(default_factory=dict)
    candidates: dict[str, Ranks] = field(default_factory=dict)  # of the roles that were guessed
    unplaceable: list[VectorError] = field(default_factory=list)

    def as_options(self) -> dict[str, str]:
        return {role: ",".join(fields) for role, fields in self.chosen.items()}

    def in_words(self, role: str) -> str:
        return " + ".join(self.chosen[role]) or NO_COLUMN


def _plain(*names: str) -> str:
    return " ".join(word for name in names for word in cells.words(name))


def _rank(fields: Fields, *evidence: object) -> int:
    """One step higher for each piece of evidence that holds."""
    return DOUBTFUL if _OTHERS.search(_plain(*fields)) else LIKELY + sum(map(bool, evidence))


def _kinds(column: list[str]) -> set[str]:
    """A column's values, if they are few enough to be kinds of something."""
    values = set(column) - {""}
    return values if len(values) <= _MOST_KINDS else set()


def repeats_words(column: list[str]) -> bool:
    """As a column of statuses or of kinds of work does."""
    values = set(column)
    few = 1 < len(values) <= min(40, max(3, len(column) // 2))
    return (
        few and cells.share(re.compile(r"[^\W\d]{2}|^[^\W\d]$").search, list(values - {""})) > 0.5
    )


def _holding(wanted: Sequence[str], column: list[str]) -> int:
    return len(set(map(cells.folded, wanted)) & set(map(cells.folded, _kinds(column))))


def _is_telling(key: str) -> bool:
    """Whether it is unlikely to be a parcel's number by chance, as a row's number can be."""
    return len(key) >= 7 or (len(key) >= 5 and (key[0] == "0" or not key.isdigit()))


class _Judge:
    """A method for each role. Each looks at the columns that no role has taken yet."""

    def __init__(self, table: PermitTable, options: ReportOptions, roles: Roles) -> None:
        self.table, self.options, self.roles = table, options, roles

    def _free(self, sharing: str = "") -> dict[str, list[str]]:
        chosen = self.roles.chosen
        taken = {name for role in chosen if role != sharing for name in chosen[role]}
        return {name: own for name, own in self.table.columns.items() if name not in taken}

    def place(self) -> Ranks:
        table, ranks = self.table, {}
        if OWN_SHAPES in table.shapes:
            return {OWN_SHAPES: LIKELY}
        for place, is_named in table.possible_places():
            try:
                table.add_place(place)
            except VectorError as error:
                if is_named:
                    self.roles.unplaceable.append(error)
                continue
            fields = place.fields
            ranks[fields] = _rank(fields, is_named, place.is_wkt, _SITE.search(_plain(*fields)))
        on_imagery = {k: v for k, v in ranks.items() if near(table.shapes[k], table.ground).any()}
        return on_imagery or ranks

    def _is_named_key(self, name: str) -> bool:
        return is_parcel_id(name) or self._is_zone_field(name)

    def _is_zone_field(self, name: str) -> bool:
        zones, folded = self.table.zones, cells.folded(name)
        return bool(zones and folded == cells.folded(zones.id_field) and folded not in _GENERIC_IDS)

    def _as_key(self, fields: Fields) -> tuple[int, float, list[list[int]]]:
        """The rank, the share of a sample of rows that name a parcel, and those parcels."""
        step = max(1, self.table.rows // 100)
        rows = list(zip(*(self.table.columns[name][::step] for name in fields), strict=True))
        found = self.table.keys.find_rows(rows)
        keys = ["".join(row) for row, own in zip(rows, found, strict=True) if own]
        share = len(keys) / max(1, sum(map(any, rows)))
        named = any(map(self._is_named_key, fields))
        telling = share >= 0.5 and cells.share(_is_telling, keys) >= 0.5
        if not named and (not telling or any(_NUMBER.fullmatch(cells.folded(f)) for f in fields)):
            return HINT, share, found
        return _rank(fields, named and telling, any(map(self._is_zone_field, fields))), share, found

    def _keys_in_parts(self) -> Iterator[Fields]:
        code = re.compile(r"[\w.-]{1,8}").fullmatch
        samples = {name: cells.sample(column, 50) for name, column in self._free().items()}
        parts = [
            name
            for name, sample in samples.items()
            if cells.share(code, sample) > 0.9 and re.search(r"\d", "".join(sample))
        ]
        yield from permutations(parts[:_MOST_PARTS], 2)
        for size in (3, 4):
            yield from (tuple(parts[n : n + size]) for n in range(len(parts) - size + 1))

    def parcel(self) -> Ranks:
        zones, placed = self.table.zones, self.roles.chosen["place"]
        if not zones or not zones.id_field or (placed and not zones.are_parcels):
            return {}
        tried: dict[Fields, tuple[int, float, list[list[int]]]] = {
            (name,): self._as_key((name,)) for name in self._free()
        }
        if not any(rank > LIKELY and share > 0.8 for rank, share, _ in tried.values()):
            for fields in self._keys_in_parts():
                rank, share, found = self._as_key(fields)
                alone = [tried[name,] for name in fields]
                is_better = all(share >= one[1] or one[0] == HINT for one in alone)
                if share >= 0.5 and is_better and all(found != one[2] for one in alone):
                    tried[fields] = rank, share, found
        best = max((share for rank, share, _ in tried.values() if rank > DOUBTFUL), default=0)
        ranks = {}
        for fields, (rank, share, _) in tried.items():
            if rank == HINT:
                if share >= 0.5 and not best:
                    ranks[fields] = HINT
            elif share >= best / 2 and self.table.homes("parcel", fields):
                ranks[fields] = rank
            elif not best:
                ranks[fields] = HINT
        return ranks

    def address(self) -> Ranks:
        zones, ranks = self.table.zones, Ranks()
        if not zones or not zones.address_field or not zones.are_parcels:
            return {}
        for name, column in self._free(sharing="place").items():
            sample = cells.sample(column, 100)
            if cells.share(addresses.looks_like_one, sample) >= 0.5 and any(
                self.table.addresses.find(cell) is not None for cell in sample
            ):
                ranks[name,] = _rank((name,), _SITE.search(_plain(name)))
        return ranks

    def date(self) -> Ranks:
        ranks, unreadable = Ranks(), Ranks()
        for name, column in self._free().items():
            sample, words = cells.sample(column, 100), _plain(name)
            dates = [cell for cell in sample if _is_recent(cell)]
            if 2 * len(dates) <= len(sample):
                if (
                    (folded := cells.folded(name))
                    and _ONLY_DATE.fullmatch(folded)
                    and folded != "permit"
                ):
                    unreadable[name,] = LIKELY
            elif cells.share(_NUMBER_AS_DATE.fullmatch, dates) > 0.5 and not _DATE.search(words):
                ranks[name,] = HINT
            elif _OTHER_EVENT.search(words):
                ranks[name,] = DOUBTFUL
            else:
                is_day = cells.share(re.compile(r"\d{4}").fullmatch, dates) < 0.5
                issued = _ISSUED.search(words)
                ranks[name,] = _rank((name,), issued, issued and is_day)
        return ranks if max(ranks.values(), default=HINT) >= LIKELY else ranks | unreadable

    def type(self) -> Ranks:
        holding, likely = Ranks(), Ranks()
        for name, column in self._free().items():
            named = _TYPE.search(_plain(name))
            if self.options.known_types and (held := _holding(self.options.known_types, column)):
                holding[name,] = LIKELY + 2 * held + bool(named)
            kinds = list(map(_plain, _kinds(column))) if named or repeats_words(column) else []
            works = cells.share(_WORK.search, kinds) > 0.25
            if named or works:
                likely[name,] = _rank((name,), named, works)
        # Without types to look for, or with none found, the column only serves to list its own.
        best = sorted(likely, key=lambda fields: -likely[fields])[:1]
        return holding or {fields: likely[fields] for fields in best}

    def status(self) -> Ranks:
        holding, ranks = Ranks(), Ranks()
        for name, column in self._free().items():
            kinds, named = _kinds(column), _STATUS.search(_plain(name))
            if len(kinds) > 60:
                continue
            if held := _holding(self.options.known_statuses, column):
                holding[name,] = LIKELY + 2 * held + bool(named)
            meant = [statuses.meaning(kind) if kind.count(" ") < 5 else "" for kind in kinds]
            refuses = statuses.REFUSED in meant and (
                named or len(kinds) == 1 or repeats_words(column)
            )
            is_dates = cells.share(_is_recent, list(kinds)) > 0.5
            if kinds and not is_dates and (named or refuses or cells.share(bool, meant) >= 0.5):
                ranks[name,] = _rank((name,), named, refuses, refuses)
        return holding or ranks

    def number(self) -> Ranks:
        """It is only shown, so its name decides."""
        names = [name for name in self._free() if _NUMBER.fullmatch(cells.folded(name))]
        return {(max(names, key=len),): LIKELY} if names else {}


def _is_recent(cell: str) -> bool:
    return any(1950 <= day.year <= 2100 for day in readings(cell).values())


def _named(table: PermitTable, role: str, given: str) -> Fields:
    if given.lower() == NO_COLUMN and given not in table.columns:
        return ()
    if role not in ("parcel", "address", "place"):
        return (table.features.field(given),)
    fields = table.features.fields(given)
    if role != "place":
        return fields
    if len(fields) == 2:
        place: places.Place | None = places.in_two_columns(table.columns, *fields)
    else:
        place = places.in_one_column(fields[0], table.columns[fields[0]])
    if place is None or len(fields) > 2 or shapely.is_missing(place.shapes).all():
        raise VectorError(
            f"{given} in {table.file} holds no places. Give --known-place-field two columns of "
            "coordinates, or one with WKT or with latitude and longitude."
        )
    table.add_place(place)
    return place.fields


def find_roles(table: PermitTable, options: ReportOptions) -> Roles:
    """The columns that the user named, and the best candidate for each other role."""
    roles = Roles()
    for role, option in ROLES.items():
        if given := getattr(options, option):
            roles.chosen[role] = _named(table, role, given)
    judge = _Judge(table, options, roles)
    # Surest first, since a column that is taken is no candidate for the later ones.
    judges: list[Callable[[], Ranks]] = [
        judge.place,
        judge.parcel,
        judge.address,
        judge.date,
        *((judge.type, judge.status) if options.known_types else (judge.status, judge.type)),
        judge.number,
    ]
    for candidates in judges:
        role = candidates.__name__
        if role not in roles.chosen:
            ranks = roles.candidates[role] = candidates()
            likely = (fields for fields in ranks if ranks[fields] >= LIKELY)
            roles.chosen[role] = max(likely, key=ranks.__getitem__, default=())
    roles.chosen = {role: roles.chosen[role] for role in ROLES}
    return roles
