"""Which columns of a permit table could fill each role, by their values and their names.

Values make a column a candidate, and names mostly rank the candidates. Whoever chooses must ask
the user where two of the highest rank give different lists.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import shapely

from changecap.errors import VectorError
from changecap.options.reports import NO_COLUMN, ROLES
from changecap.reports.options import ReportOptions
from changecap.reports.parcels import statuses
from changecap.reports.parcels.key_columns import is_permit_number, key_candidates
from changecap.reports.parcels.ranks import DOUBTFUL, HINT, LIKELY, Ranks, rank_of
from changecap.reports.parcels.table import OWN_SHAPES, Fields, PermitTable
from changecap.vectors.placing import near
from changecap.vectors.tables import addresses, cells, places
from changecap.vectors.tables.dates import readings

_SITE = re.compile(r"\b(site|situs|project|job|property|work)")
_ADDRESS = re.compile(r"addr|adres|situs|direccion|location")
_ISSUED = re.compile(
    r"issu|\biss\b|grant|approv|decision|decided|erteil|genehmig|delivr|otorg|verle"
)
_OTHER_EVENT = re.compile(
    r"\bexp|final|complet|clos|updat|modif|edit|export|status|occup|\b(co|end|due)\b|valid|cancel|"
    r"void|withdr|birth|ablauf|gultig"
)
_DATE = re.compile(r"date|datum|fecha|year|jahr|\b(dt|dat|data|issued)\b")
_ONLY_DATE = re.compile(r"(permit)?(date|(date)?issued?(date|on)?)")
_IN_OTHER_WORDS = re.compile(r"\d\d?\D{4,20}(19|20)\d\d\b")  # as 14 mars 2021
_NUMBER_AS_DATE = re.compile(r"\d{1,7}([.-]\d+)?|\d{9,11}|\d{13}")  # or an amount, or an id
_TYPE = re.compile(r"type|class|category|\b(kind|typ|art|tipo|soort|work)\b")
_WORK = re.compile(r"\b(new|addition|alteration|remodel|repair|demoli|fence|pool|roof|extension)")
_STATUS = re.compile(r"status|decision|outcome|disposition|statut|entscheid|\b(stat|stage|etat)\b")
_MOST_KINDS = 1000


@dataclass
class Roles:
    chosen: dict[str, Fields] = field(default_factory=dict)
    candidates: dict[str, Ranks] = field(default_factory=dict)  # of the roles that were guessed
    unplaceable: list[VectorError] = field(default_factory=list)

    def as_options(self) -> dict[str, str]:
        return {role: ",".join(fields) for role, fields in self.chosen.items()}

    def in_words(self, role: str) -> str:
        return " + ".join(self.chosen[role]) or NO_COLUMN


def _kinds(column: list[str]) -> set[str]:
    """A column's values, if they are few enough to be kinds of something."""
    values = set(column) - {""}
    return values if len(values) <= _MOST_KINDS else set()


def repeats_words(column: list[str]) -> bool:
    """Or short codes, as a column of statuses or of kinds of work does."""
    values = set(column)
    few = 1 < len(values) <= min(40, max(3, len(column) // 2))
    return few and cells.share(re.compile(r"[^\W\d]{2}|^\w\w?$").search, list(values - {""})) > 0.5


def _holding(wanted: Sequence[str], column: list[str]) -> int:
    return len(set(map(cells.folded, wanted)) & set(map(cells.folded, _kinds(column))))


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
            ranks[fields] = rank_of(
                fields, is_named, place.is_wkt, _SITE.search(cells.plain(" ".join(fields)))
            )
        on_imagery = {k: v for k, v in ranks.items() if near(table.shapes[k], table.ground).any()}
        return on_imagery or ranks

    def parcel(self) -> Ranks:
        zones, placed = self.table.zones, self.roles.chosen["place"]
        if not zones or not zones.id_field or (placed and not zones.are_parcels):
            return {}
        return key_candidates(self.table, self._free(), zones.id_field)

    def address(self) -> Ranks:
        zones, ranks = self.table.zones, Ranks()
        if not zones or not zones.address_field or not zones.are_parcels:
            return {}
        free = self._free(sharing="place")
        found: dict[Fields, int] = {(name,): self._addresses_in((name,)) for name in free}
        # The house's number may stand apart from its street.
        if not any(found.values()) and not self.roles.chosen["parcel"]:
            names = list(free)
            runs = (tuple(names[n : n + size]) for size in (2, 3, 4) for n in range(len(names)))
            best = max(runs, key=self._addresses_in, default=())
            found = {best: self._addresses_in(best)}
        for fields, count in found.items():
            if count:
                words = cells.plain(" ".join(fields))
                ranks[fields] = rank_of(fields, _SITE.search(words), _ADDRESS.search(words))
        return ranks

    def _addresses_in(self, fields: Fields) -> int:
        """How many of a sample of the rows name a parcel."""
        sample = cells.sample([" ".join(filter(None, row)) for row in self.table.sample(fields)])
        if cells.share(addresses.looks_like_one, sample) < 0.5:
            return 0
        return sum(self.table.addresses.find(cell) is not None for cell in sample)

    def date(self) -> Ranks:
        ranks, unreadable = Ranks(), Ranks()
        for name, column in self._free().items():
            sample, words = cells.sample(column, 100), cells.plain(name)
            dates, issued = list(filter(_is_recent, sample)), _ISSUED.search(words)
            if 2 * len(dates) <= len(sample):
                if _ONLY_DATE.fullmatch(cells.folded(name)):
                    unreadable[name,] = LIKELY
                elif cells.share(_IN_OTHER_WORDS.match, sample) > 0.5:
                    ranks[name,] = HINT
            elif cells.share(_NUMBER_AS_DATE.fullmatch, dates) > 0.5 and not (
                issued or _DATE.search(words)
            ):
                ranks[name,] = HINT
            elif _OTHER_EVENT.search(words):
                ranks[name,] = DOUBTFUL
            else:
                is_day = cells.share(re.compile(r"\d{4}").fullmatch, dates) < 0.5
                ranks[name,] = rank_of((name,), issued, issued and is_day)
        return ranks if max(ranks.values(), default=HINT) >= LIKELY else ranks | unreadable

    def type(self) -> Ranks:
        holding, likely = Ranks(), Ranks()
        for name, column in self._free().items():
            named = _TYPE.search(cells.plain(name))
            if self.options.known_types and (held := _holding(self.options.known_types, column)):
                holding[name,] = LIKELY + 2 * held + bool(named)
            kinds = list(map(cells.plain, _kinds(column))) if named or repeats_words(column) else []
            works = cells.share(_WORK.search, kinds) > 0.25
            if named or works:
                likely[name,] = rank_of((name,), named, works)
        # Without types to look for, or with none found, the column only serves to list its own.
        best = sorted(likely, key=lambda fields: -likely[fields])[:1]
        return holding or {fields: likely[fields] for fields in best}

    def status(self) -> Ranks:
        holding, ranks = Ranks(), Ranks()
        for name, column in self._free().items():
            kinds, named = _kinds(column), _STATUS.search(cells.plain(name))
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
                ranks[name,] = rank_of((name,), named, refuses, refuses)
        return holding or ranks

    def number(self) -> Ranks:
        """It is only shown, so its name decides."""
        names = [name for name in self._free() if is_permit_number(name)]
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
