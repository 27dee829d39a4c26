"""Which columns of a permit table hold the parcel's number, alone or together."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

from changecap.reports.parcels.ranks import DOUBTFUL, HINT, LIKELY, Ranks, rank_of
from changecap.reports.parcels.table import Fields, PermitTable
from changecap.reports.parcels.zone_fields import is_parcel_id
from changecap.vectors.stored import Columns
from changecap.vectors.tables import cells

_PERMIT_NUMBER = re.compile(
    r"(building)?(permit|application|record|case)(number|num|no|nr|id|ref|reference)?|"
    r"number|reference|ref|id"
)
_GENERIC_IDS = ("id", "name", "fid", "objectid")  # two tables mean different things by them
_PART = re.compile(r"[\w.-]{1,8}")
_MOST_PARTS = 10  # columns that are tried in pairs


@dataclass(frozen=True)
class _Tried:
    """On a sample of the rows."""

    rank: int
    share: float  # of the filled rows, that name a parcel
    parcels: list[list[int]]


def is_permit_number(name: str) -> bool:
    return bool(_PERMIT_NUMBER.fullmatch(cells.folded(name)))


def _is_telling(key: str) -> bool:
    """Whether it is unlikely to be a parcel's number by chance, as a row's number can be."""
    return len(key) >= 7 or (len(key) >= 5 and (key[0] == "0" or not key.isdigit()))


def _try(table: PermitTable, fields: Fields, id_field: str) -> _Tried:
    rows = table.sample(fields)
    parcels = table.keys.find_rows(rows)
    keys = ["".join(row) for row, own in zip(rows, parcels, strict=True) if own]
    share = len(keys) / max(1, sum(map(any, rows)))
    same_name = cells.folded(id_field) in set(map(cells.folded, fields)).difference(_GENERIC_IDS)
    telling = share >= 0.5 and cells.share(_is_telling, keys) >= 0.5
    if same_name or any(map(is_parcel_id, fields)):
        return _Tried(rank_of(fields, telling, same_name), share, parcels)
    is_key = telling and not any(map(is_permit_number, fields))
    return _Tried(rank_of(fields) if is_key else HINT, share, parcels)


def _in_parts(columns: Columns) -> Iterator[Fields]:
    samples = {name: cells.sample(column, 50) for name, column in columns.items()}
    parts = [
        name
        for name, sample in samples.items()
        if cells.share(_PART.fullmatch, sample) > 0.9 and re.search(r"\d", "".join(sample))
    ]
    yield from permutations(parts[:_MOST_PARTS], 2)
    for size in (3, 4):
        yield from (tuple(parts[n : n + size]) for n in range(len(parts) - size + 1))


def _adds_something(together: _Tried, alone: list[_Tried]) -> bool:
    return together.share >= 0.5 and all(
        together.parcels != one.parcels and (together.share >= one.share or one.rank == HINT)
        for one in alone
    )


def key_candidates(table: PermitTable, columns: Columns, id_field: str) -> Ranks:
    """Those of the `columns` whose values are the parcels' `id_field`."""
    tried: dict[Fields, _Tried] = {(name,): _try(table, (name,), id_field) for name in columns}
    if not any(one.rank > LIKELY and one.share > 0.8 for one in tried.values()):
        for fields in _in_parts(columns):
            together = _try(table, fields, id_field)
            if _adds_something(together, [tried[name,] for name in fields]):
                tried[fields] = together
    best = max((one.share for one in tried.values() if one.rank > DOUBTFUL), default=0)
    ranks = {}
    for fields, one in tried.items():
        if one.rank != HINT and one.share >= best / 2 and table.homes("parcel", fields):
            ranks[fields] = one.rank
        elif not best and (one.rank != HINT or one.share >= 0.5):
            ranks[fields] = HINT
    return ranks
