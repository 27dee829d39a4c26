"""The values that a user declares to be no data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from changecap.errors import InputError
from changecap.imagery.fills import Colour

NoDataOption = float | str | Sequence[float | str | Sequence[float]] | None


@dataclass(frozen=True)
class NoData:
    colours: tuple[Colour, ...] = ()
    use_tag: bool = True

    @classmethod
    def parse(cls, option: NoDataOption) -> NoData:
        """Numbers, colours such as 255/0/255, and `none`, which sets the file's own tag aside."""
        if option is None:
            return cls()
        if isinstance(option, str):
            option = option.replace(",", " ").split()
        items = list(option) if isinstance(option, Sequence) else [option]
        values = [item for item in items if str(item).lower() != "none"]
        try:
            colours = [_colour(value) for value in values]
        except (TypeError, ValueError):
            raise InputError(
                f"The no-data value {' '.join(map(str, items))} is not usable. Give "
                "--before-nodata or --after-nodata a number, a colour such as 255/0/255, or none."
            ) from None
        # NaN is never data, declared or not.
        return cls(tuple(c for c in colours if math.isfinite(sum(c))), len(values) == len(items))

    def __str__(self) -> str:
        """As `parse` reads it."""
        colours = ["/".join(map(repr, colour)) for colour in self.colours]
        return ",".join(colours if self.use_tag else ["none", *colours])


def _colour(value: float | str | Sequence[float]) -> Colour:
    parts = value.split("/") if isinstance(value, str) else value
    numbers = tuple(map(float, parts)) if isinstance(parts, Sequence) else (float(parts),)
    if len(numbers) not in (1, 3):
        raise ValueError(value)
    return numbers * (3 // len(numbers))
