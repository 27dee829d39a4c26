"""Everything that a user can choose about a run."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from changecap.errors import InputError
from changecap.results.schema import MIN_AREA_M2

SCENES = ("changed", "all", "none")
PathLike = str | os.PathLike[str]


def _numbers(name: str, value: Any, kind: type, counts: Sequence[int], example: str) -> Any:
    if value is None:
        return None
    try:
        parts = value.replace(",", " ").split() if isinstance(value, str) else list(value)
        numbers = tuple(kind(part) for part in parts)
        if len(numbers) in counts and all(map(math.isfinite, numbers)):
            return numbers
    except (TypeError, ValueError):
        pass
    raise InputError(f"{_flag(name)} {value} is not usable. Give it as in {_flag(name)} {example}.")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


@dataclass
class Options:
    """Each is the flag of the same name; docs/commands.md describes them."""

    aoi: PathLike | None = None
    bbox: Sequence[float] | None = None
    exclude: PathLike | None = None
    resolution: float | None = None
    bands: Sequence[int] | str | None = None
    before_bands: Sequence[int] | str | None = None
    after_bands: Sequence[int] | str | None = None
    before_stretch: Sequence[float] | str | None = None
    after_stretch: Sequence[float] | str | None = None
    crs: str | None = None
    pixel_size: float | None = None
    register: bool = True
    scenes: str = "changed"
    model: PathLike | None = None
    scene_model: PathLike | None = None
    threshold: float | str = "balanced"
    min_area: float = MIN_AREA_M2
    max_tiles: int = 1_000_000
    device: str = "auto"
    threads: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        for name in ("bands", "before_bands", "after_bands"):
            setattr(self, name, _numbers(name, getattr(self, name), int, (1, 3), "4,3,2"))
        for name in ("before_stretch", "after_stretch"):
            ends = _numbers(name, getattr(self, name), float, (2,), "0,3000")
            if ends and ends[0] >= ends[1]:
                raise InputError(f"{_flag(name)} is inside out. Give the low value first.")
            setattr(self, name, ends)
        self.bbox = _numbers("bbox", self.bbox, float, (4,), "WEST SOUTH EAST NORTH")
        for name in ("aoi", "exclude", "model", "scene_model"):
            setattr(self, name, os.fspath(getattr(self, name) or "") or None)
        for name in ("resolution", "pixel_size", "threads", "max_tiles"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"{_flag(name)} {value} is not usable. Give a number above 0.")
        if not 0 <= self.min_area < math.inf:
            raise InputError(f"--min-area {self.min_area} is not usable. Give 0 or more.")
        if self.scenes not in SCENES:
            raise InputError(f"--scenes {self.scenes} is unknown. Use {', '.join(SCENES)}.")

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any]) -> Options:
        """None stands for the default."""
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in keywords if name not in known]:
            raise TypeError(f"There is no option {unknown[0]}. Use: {', '.join(known)}.")
        return cls(**{name: value for name, value in keywords.items() if value is not None})

    def threshold_among(self, named: dict[str, float]) -> float:
        try:
            threshold = float(named.get(str(self.threshold), self.threshold))
        except ValueError:
            threshold = math.nan
        if not 0 <= threshold <= 1:
            raise InputError(
                f"--threshold {self.threshold} is not usable. Give a number from 0 to 1, or one "
                f"of: {', '.join(named)}."
            )
        return max(threshold, 1e-4)  # identical images score 0 and are never changed

    def recorded(self) -> dict[str, Any]:
        return asdict(self)
