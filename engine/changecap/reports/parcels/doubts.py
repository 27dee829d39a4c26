"""Says each guess about a permit table aloud, and stops where one would decide the list."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

from changecap.errors import VectorError
from changecap.options import flag_of
from changecap.options.reports import NO_COLUMN, ROLES
from changecap.reports.changes import Change
from changecap.reports.parcels import statuses
from changecap.reports.parcels.ranks import DOUBTFUL, HINT
from changecap.reports.parcels.roles import Roles, repeats_words
from changecap.reports.parcels.table import OWN_SHAPES, Fields
from changecap.reports.parcels.trial import Trial
from changecap.reports.wording import some_of
from changecap.resultfile.summaries import counted
from changecap.vectors.filters import Where
from changecap.vectors.tables import cells

_NOUNS = {"parcel": "parcel number", "date": "date of issue", "type": "kind of work"}
_UNMARKED = ("", "n", "no", "false", "0", "null")
_MANY_CONFLICTS = 3


def _commonest(column: list[str]) -> list[str]:
    return [value for value, _ in Counter(filter(None, column)).most_common()]


def _typed(fields: Fields) -> str:
    """As the user would give them."""
    names = ",".join(fields) or NO_COLUMN
    return f'"{names}"' if " " in names else names


def _shown(*several: Fields) -> str:
    return " and ".join(" + ".join(fields) for fields in several)


def _flag(role: str) -> str:
    return flag_of(ROLES[role])


class Doubts:
    def __init__(self, trial: Trial, roles: Roles) -> None:
        self.trial, self.roles, self.chosen = trial, roles, roles.chosen
        self.table, self.options, self.file = trial.table, trial.rules.options, trial.table.file

    def warnings(self) -> list[str]:
        """Raises where only the user can decide."""
        self._need_a_location()
        self._heed_marks()
        found = [*self._types(), *self._rivals(), *self._statuses(), *self._disagreements()]
        return [*self._guesses(), *found, *self._gaps(), *self._unused()]

    def _ask(self, message: str) -> VectorError:
        """Its facts let a form offer the types and statuses to tick."""
        return VectorError(message, "permit_columns", roles=self.roles.as_options())

    @cached_property
    def _cleared(self) -> set[Change]:
        return self.trial.cleared(self.chosen)

    def _at_stake(self, role: str, fields: Fields) -> int:
        """How many changes would gain or lose their permit with other columns in this role."""
        return len(self._cleared ^ self.trial.cleared(self.chosen | {role: fields}))

    def _need_a_location(self) -> None:
        table, zones, key = self.table, self.table.zones, self.chosen["parcel"]
        names = ", ".join(table.columns)
        hints = list(self.roles.candidates.get("parcel", ()))
        if self.options.known_key and key and zones and not table.homes("parcel", key):
            example = next(filter(None, table.cells(key)), "nothing")
            raise self._ask(
                f"No {_shown(key)} in {self.file} (such as {example}) is the id of a {zones.noun} "
                f"(such as {zones.all[0].zone_id}). Check --known-key and --zone-field."
            )
        address = self.chosen["address"]
        if address and zones and not table.homes("address", address):
            theirs = f"such as {zones.address(zones.all[0])}" if zones.address_field else "none"
            raise self._ask(
                f"No {_shown(address)} in {self.file} is the address of a {zones.noun} ({theirs}). "
                "Check --known-address-field and --zone-address-field."
            )
        if key or address or self.chosen["place"]:
            return
        if self.roles.unplaceable:
            raise self.roles.unplaceable[0]
        if not zones:
            raise self._ask(
                f"{self.file} has no coordinates or WKT, so its permits can only be found by "
                "parcel number or address. Give --zones, and name the field with --known-key or "
                f"--known-address-field, from: {names}."
            )
        maybe = f" The parcel number may be {some_of(list(map(_typed, hints)))}." if hints else ""
        raise self._ask(
            f"No column of {self.file} is sure to hold coordinates, or the numbers (such as "
            f"{zones.all[0].zone_id}) or addresses of the {zones.noun}s.{maybe} Name one with "
            f"--known-key, --known-address-field or --known-place-field, from: {names}. "
            "Or correct --zone-field."
        )

    def _heed_marks(self) -> None:
        """A column such as `Voided` or `Withdrawn on` is a status that only its name tells."""
        where = Where(self.options.known_where)
        for name, column in self.table.columns.items():
            is_free = (name,) not in self.chosen.values() and not where.mentions(name)
            if is_free and statuses.meaning(name) == statuses.REFUSED:
                marked = [cell.lower() not in _UNMARKED for cell in column]
                if at_stake := len(self._cleared - self.trial.cleared(self.chosen, marked)):
                    plain = min(column, key=lambda cell: cell.lower() not in _UNMARKED)
                    raise self._ask(
                        f"The field {name} of {self.file} seems to mark applications that are no "
                        f"permits, which would list {counted(at_stake, 'more change')}. Say which "
                        f"rows count with --known-where, such as \"{name}\" = '{plain}'."
                    )

    def _missing(self, role: str) -> VectorError:
        return self._ask(
            f"No field of {self.file} looks like the permit's {_NOUNS.get(role, role)}. "
            f"Name it with {_flag(role)}, from: {', '.join(self.table.columns)}."
        )

    def _absent(self, role: str, wanted: list[str], found: list[str], flag: str) -> Iterator[str]:
        if not self.chosen[role]:
            raise self._missing(role)
        folded = set(map(cells.folded, found))
        if absent := [name for name in wanted if cells.folded(name) not in folded]:
            message = (
                f"No permit in {self.file} has the {role} {' or '.join(absent)}. "
                f"Its field {_shown(self.chosen[role])} has: {some_of(found, 20) or 'no values'}."
            )
            if len(absent) == len(wanted):
                raise self._ask(f"{message} Correct {flag}.")
            yield message

    def _types(self) -> Iterator[str]:
        types = _commonest(
            [cell or statuses.BLANK for cell in self.table.cells(self.chosen["type"])]
        )
        if self.options.known_types:
            yield from self._absent("type", self.options.known_types, types, "--known-types")
        elif len(types) > 1:
            yield (
                f"Permits of every type count: {some_of(types, 8)}. "
                "Choose those that account for a building with --known-types."
            )

    def _rivals(self) -> Iterator[str]:
        for role, ranks in self.roles.candidates.items():
            chosen, noun = self.chosen[role], _NOUNS.get(role, role)
            others = [fields for fields in ranks if fields != chosen]
            stakes = {f: self._at_stake(role, f) for f in others if ranks[f] != HINT}
            # Without any date, a permit of any age counts, which is no safer than a doubtful date.
            own = ranks.get(chosen, DOUBTFUL if role == "date" else None)
            if tied := [f for f, count in stakes.items() if count and ranks[f] == own]:
                both = list(filter(None, (chosen, *tied)))
                choices = " or ".join(f"{_flag(role)} {_typed(f)}" for f in (*both, ()))
                raise self._ask(
                    f"In {self.file}, {_shown(*both)} could be the permit's {noun}, and the choice "
                    f"clears or lists {counted(max(map(stakes.__getitem__, tied)), 'change')}. "
                    f"Give {choices}."
                )
            hints = [
                f for f in others if f not in stakes and not set(f) < set(self.chosen["address"])
            ]
            if others := [*stakes, *([] if chosen else hints)]:
                most = max(stakes.values(), default=0)
                effect = f", which would decide otherwise for {counted(most, 'change')}"
                yield (
                    f"In {self.file}, {_shown(chosen) or 'no field'} was taken as the permit's "
                    f"{noun}, but it could be {' or '.join(map(_shown, others))}"
                    f"{effect if most else ''}. Name it with {_flag(role)}."
                )

    def _statuses(self) -> Iterator[str]:
        column, wanted = self.trial.statuses(self.chosen), self.options.known_statuses
        found, field = _commonest(column), _shown(self.chosen["status"])
        meanings = statuses.meanings(set(found))
        objections = self.trial.rules.by_status(set(found))
        if wanted:
            yield from self._absent("status", wanted, found, "--known-statuses")
            granted = [s for s in found if objections[s] and meanings[s] in (statuses.GRANTED, "")]
            if granted:  # next year's export may have a new word
                yield (
                    f"In {self.file}, permits whose {field} is {some_of(granted, 12)} do not "
                    "count. If they should, add them to --known-statuses."
                )
            return
        if not self.chosen["status"]:
            return
        if unknown := [status for status in found if not meanings[status]]:
            doubt = f"It is not known whether the {field} {some_of(unknown, 12)} in {self.file} "
            remedy = f"Choose those that count with --known-statuses, from: {some_of(found, 60)}."
            rest = self.trial.cleared(self.chosen, [not meanings[status] for status in column])
            if at_stake := len(self._cleared - rest):
                decides = f"the choice clears or lists {counted(at_stake, 'change')}"
                raise self._ask(f"{doubt}means a permit, and {decides}. {remedy}")
            yield f"{doubt}means a permit; the list is the same either way. {remedy}"
        if refused := [status for status in found if objections[status]]:
            yield (
                f"In {self.file}, applications whose {field} is {some_of(refused, 12)} are no "
                "permits, and do not count. Choose otherwise with --known-statuses."
            )

    def _disagreements(self) -> Iterator[str]:
        """A guessed column that mostly contradicts another is likely about something else."""
        table, chosen = self.table, self.chosen
        is_coarse = chosen["place"] in table.coarse
        if is_coarse and table.zones and not chosen["parcel"] and not chosen["address"]:
            yield (
                f"The coordinates in {self.file} have three decimals or fewer, so a permit may lie "
                "50 m off, on a neighbour's parcel. Export them with more, or with the parcel's "
                "number."
            )
        ways = ("parcel", "address") if is_coarse else ("parcel", "address", "place")
        for role, other in combinations(ways, 2):
            homes, theirs = table.homes(role, chosen[role]), table.homes(other, chosen[other])
            apart = [set(homes[row]).isdisjoint(theirs[row]) for row in homes if row in theirs]
            is_doubtful = role in self.roles.candidates and sum(apart) >= _MANY_CONFLICTS
            if is_doubtful and 2 * sum(apart) >= len(apart) and self._at_stake(role, ()):
                raise self._ask(
                    f"In {sum(apart):,} of {counted(len(apart), 'row')} of {self.file}, "
                    f"{_shown(chosen[role], chosen[other])} name different parcels. Give "
                    f"{_flag(role)} {_typed(chosen[role])} to follow the first, or "
                    f"{_flag(role)} {NO_COLUMN} to follow the second."
                )

    def _guesses(self) -> Iterator[str]:
        deciding = [role for role in self.roles.candidates if role != "number"]
        guessed = [role for role in deciding if self.chosen[role] not in ((), OWN_SHAPES)]
        if guessed:
            taken = (f"{_shown(self.chosen[r])} as the {_NOUNS.get(r, r)}" for r in guessed)
            yield (
                f"In {self.file}, these fields were taken: {', '.join(taken)}. "
                f"Name others with {', '.join(map(_flag, guessed))}."
            )

    def _gaps(self) -> Iterator[str]:
        rules, is_guessed = self.trial.rules, "date" in self.roles.candidates
        if self.chosen["date"]:
            if not rules.since:
                yield (
                    "The first image has no date, so a permit counts however old it is. "
                    "Give --before-date or --known-since."
                )
        elif is_guessed and (self.options.known_since or self.options.known_until):
            raise self._missing("date")
        elif is_guessed and rules.window:
            yield (
                f"No field of {self.file} was taken as the date of issue, so a permit counts "
                "however old it is. Name one with --known-date-field."
            )
        if not self.chosen["place"]:
            yield from map(str, self.roles.unplaceable[:1])

    def _unused(self) -> Iterator[str]:
        """A status or a kind of work may be in any language, or in codes."""
        flags = [_flag(role) for role in ("status", "type") if role in self.roles.candidates]
        named = [*self.chosen.values(), *(f for r in self.roles.candidates.values() for f in r)]
        used, where = {name for fields in named for name in fields}, Where(self.options.known_where)
        unused = [
            f"{name} ({some_of(_commonest(column), 3)})"
            for name, column in self.table.columns.items()
            if name not in used and not where.mentions(name) and repeats_words(column)
        ]
        if unused and flags:
            yield (
                f"These fields of {self.file} sort its rows into a few kinds, and decided nothing: "
                f"{'; '.join(unused)}. If one tells which permits count, name it with "
                f"{' or '.join(flags)}, or filter by it with --known-where."
            )
