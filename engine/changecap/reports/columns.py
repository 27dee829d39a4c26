"""A table, declared by its columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Cell = str | float | int | bool | None
Item = TypeVar("Item")


@dataclass(frozen=True)
class Column(Generic[Item]):
    name: str
    type: type
    value: Callable[[Item], Cell]
    # For a table that people read:
    digits: int = 0
    signed: bool = False
    link: Callable[[Item], str] | None = None

    @property
    def is_numeric(self) -> bool:
        return self.type in (int, float)


@dataclass(frozen=True)
class Sheet(Generic[Item]):
    columns: Sequence[Column[Item]]
    items: Sequence[Item]  # a row each

    @property
    def fields(self) -> dict[str, type]:
        return {column.name: column.type for column in self.columns}

    @property
    def rows(self) -> Iterator[list[Cell]]:
        return ([column.value(item) for column in self.columns] for item in self.items)
