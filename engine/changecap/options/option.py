"""What is said of one option, and how a value for it is checked."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Optional, Union

PathLike = Union[str, os.PathLike[str]]
Kind = Literal[
    "flag",
    "number",
    "integer",
    "text",
    "choice",
    "shapes",  # a vector file
    "raster",
    "file",
    "files",  # the flag is repeated
    "settings",  # by name; the flag is repeated
    "model",
    "crs",
    "box",
    "numbers",  # several, as in 4,3,2
]
_SPELLINGS = {"parent": "from", "settings": "set"}  # flags that differ from their keywords


class BadOption(ValueError):
    def __init__(self, name: str, value: object, remedy: str) -> None:
        super().__init__(f"{flag_of(name)} {value} is not usable. {remedy}")
        self.name = name


def flag_of(name: str) -> str:
    return f"--{_SPELLINGS.get(name, name).replace('_', '-')}"


@dataclass(frozen=True)
class Option:
    """`label` captions its control in QGIS. `positive` refuses 0, which `minimum` allows."""

    kind: Kind
    label: str
    help: str
    default: Union[bool, float, str, tuple[()], None] = None
    metavar: Optional[str] = None
    choices: tuple[str, ...] = ()
    minimum: Optional[float] = None
    maximum: Optional[float] = None
    positive: bool = False
    advanced: bool = True

    def checked(self, name: str, value: Any) -> Any:
        """A plain value, as JSON can hold it. None stands for the default."""
        if value is None:
            return self.default
        if self.kind == "flag":
            return bool(value)
        if self.kind in ("number", "integer"):
            return self._number(name, value)
        if self.kind == "choice" and value not in self.choices:
            raise BadOption(name, value, f"Use one of: {', '.join(self.choices)}.")
        if self.kind in ("shapes", "raster", "file", "model"):
            if not isinstance(value, (str, os.PathLike)):
                raise BadOption(name, value, "Give a path.")
            return os.fspath(value) or None
        if self.kind == "files":
            one = isinstance(value, (str, os.PathLike))
            return list(map(os.fspath, [value] if one else value))
        if isinstance(value, float) and math.isnan(value):
            return "nan"
        return value.tolist() if hasattr(value, "tolist") else value  # numpy's numbers and arrays

    def _number(self, name: str, value: Any) -> float:
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        low = -math.inf if self.minimum is None else self.minimum
        high = math.inf if self.maximum is None else self.maximum
        whole = self.kind == "integer"
        in_range = math.isfinite(number) and low <= number <= high
        if in_range and (number > 0 or not self.positive) and (number.is_integer() or not whole):
            return int(number) if whole else number
        wanted = "a whole number" if whole else "a number"
        if self.positive:
            wanted += " above 0"
        elif self.minimum is not None:
            wanted += (
                f" of {low:g} or more" if self.maximum is None else f" from {low:g} to {high:g}"
            )
        raise BadOption(name, value, f"Give {wanted}.")


def declared(keywords: type) -> dict[str, Option]:
    """The options of a TypedDict whose every key is annotated with one."""
    return {name: hint.__metadata__[0] for name, hint in keywords.__annotations__.items()}


def checked(keywords: type, given: Mapping[str, object]) -> dict[str, Any]:
    """Every option's value, with the defaults filled in."""
    return {name: one.checked(name, given.get(name)) for name, one in declared(keywords).items()}
