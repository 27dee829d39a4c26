"""Finds a parcel by its street address, with or without the town after it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from changecap.vectors.tables import cells

_STREETS = dict(
    pair.split(":")
    for pair in "street:st road:rd avenue:ave av:ave drive:dr lane:ln court:ct boulevard:blvd "
    "place:pl circle:cir terrace:ter trail:trl parkway:pkwy highway:hwy crescent:cres square:sq "
    "cove:cv close:cl way:way loop:loop extension:ext".split()
)
_DIRECTIONS = {
    **{name: name[0] for name in ("north", "south", "east", "west")},
    **{f"{a}{b}": a[0] + b[0] for a in ("north", "south") for b in ("east", "west")},
}
_SHORT, _KINDS, _WINDS = _STREETS | _DIRECTIONS, set(_STREETS.values()), set(_DIRECTIONS.values())
_UNIT = re.compile(r"(?:\b(?:apt|apartment|unit|suite|ste|flat)\b\.? ?#?|(?<=. )#) ?(\w+)", re.I)
_COORDINATES = re.compile(r"\(?-?\d+\.\d+, ?-?\d+\.\d+\)?$")
_NUMBER = re.compile(r"[1-9]\d*")
_TOKEN = re.compile(r"(\d+)(?:(?:st|nd|rd|th)\b)?|([^\W\d]+)")
Key = tuple[tuple[str, ...], str]  # the numbers, wherever they stand, and the letters


@dataclass(frozen=True)
class _Address:
    street: list[str]  # may run on into the town, where no comma parts them
    town: list[str]
    unit: str


def looks_like_one(cell: str) -> bool:
    return " " in cell and bool(re.search(r"\d", cell) and re.search(r"[^\W\d]{3}", cell))


def names_a_street(cell: str) -> bool:
    """Surer than `looks_like_one`, but it knows the words for streets of few languages."""
    return looks_like_one(cell) and not _KINDS.isdisjoint(_tokens(cell))


def _tokens(text: str) -> list[str]:
    plain = re.sub(r"(?:strasse|str)\b", " st", cells.plain(text))
    found = (number.lstrip("0") or word for number, word in _TOKEN.findall(plain))
    return [_SHORT.get(token, token) for token in found if token]


def _parsed(cell: str) -> _Address:
    unit = _UNIT.search(cell)
    parts = _UNIT.sub("", _COORDINATES.sub("", cell)).split(",")
    street: list[str] = []
    while parts and not (any(map(str.isdigit, street)) and any(map(str.isalpha, street))):
        tokens = _tokens(parts.pop(0))
        # A house's name goes before its number, as in "Rose Cottage, 12 High St".
        is_whole = any(map(str.isdigit, tokens[:1])) and any(
            len(t) > 2 and t.isalpha() for t in tokens
        )
        street = tokens if is_whole else street + tokens
    return _Address(street, _tokens(" ".join(parts)), unit[1].casefold() if unit else "")


def _key(street: Sequence[str]) -> Key:
    return tuple(filter(str.isdigit, street)), "".join(filter(str.isalpha, street))


def _is_town(words: Sequence[str]) -> bool:
    """And not the rest of a street's name, or the letter of a house's number."""
    first = words[0]
    return len(first) > (3 if first.isdigit() else 2) and not _KINDS.intersection(words)


def _readings(address: _Address) -> Iterator[tuple[int, list[str]]]:
    """Where the street may end, the longest first, and the town that then follows."""
    street = address.street
    for end in range(len(street), 1, -1):
        if end == len(street) or _is_town(street[end:]):
            yield end, street[end:] + address.town


def _same_town(one: list[str], other: list[str]) -> bool:
    names = [{word for word in town if word.isalpha() and len(word) > 2} for town in (one, other)]
    return not all(names) or bool(names[0] & names[1])


class AddressIndex:
    """Believes only an address that fits a single parcel."""

    def __init__(self, addresses: Sequence[str]) -> None:
        self._index: dict[Key, list[tuple[int, list[str], str]]] = defaultdict(list)
        # Parsing a county's addresses is slow, so each waits until one of its numbers is sought.
        self._unparsed, self._by_number = dict(enumerate(addresses)), defaultdict(list)
        for position, address in enumerate(addresses):
            for number in _NUMBER.findall(address):
                self._by_number[number].append(position)

    def _add(self, position: int, address: _Address) -> None:
        for end, town in _readings(address):
            street = address.street[:end]
            ends_well = end == len(address.street) or street[-1] in _KINDS | _WINDS
            if ends_well and all(key := _key(street)):
                self._index[key].append((position, town, address.unit))

    def find(self, cell: str) -> int | None:
        address = _parsed(cell)
        for position in self._by_number.pop(next(filter(str.isdigit, address.street), ""), ()):
            if position in self._unparsed:
                self._add(position, _parsed(self._unparsed.pop(position)))
        for end, town in _readings(address):
            fitting = self._index.get(_key(address.street[:end]), ())
            units = [(position, unit) for position, own, unit in fitting if _same_town(own, town)]
            found = [position for position, unit in units if unit == address.unit]
            found = found or [position for position, unit in units if not (unit and address.unit)]
            if found:
                return found[0] if len(found) == 1 else None
        return None
