"""Areas and lengths in the reader's units."""

from __future__ import annotations

import math
from dataclasses import dataclass

_FOOT = 0.3048


@dataclass(frozen=True)
class Units:
    areas: tuple[tuple[str, float], ...]  # for a building, a field and a district, with their m²
    lengths: tuple[tuple[str, float], ...]  # short and long, with their metres

    def floor_number(self, m2: float) -> float:
        return m2 / self.areas[0][1]

    def floor(self, m2: float) -> str:
        return f"{self.floor_number(m2):,.0f} {self.areas[0][0]}"

    def land(self, m2: float) -> str:
        if m2 < self.areas[1][1] / 2:
            return self.floor(m2)
        name, size = self.areas[2 if m2 >= self.areas[2][1] else 1]
        return f"{m2 / size:,.1f} {name}"

    def round_length(self, metres: float) -> tuple[float, str]:
        """The longest round length up to `metres`, in metres and in words."""
        name, size = self.lengths[1 if metres >= self.lengths[1][1] else 0]
        power = 10.0 ** math.floor(math.log10(metres / size))
        length = max(step * power for step in (1, 2, 5) if step * power <= 1.000001 * metres / size)
        return length * size, f"{length:,g} {name}"


UNITS = {
    "metric": Units((("m²", 1), ("ha", 1e4), ("km²", 1e6)), (("m", 1), ("km", 1000))),
    "us": Units(
        (("sq ft", _FOOT**2), ("acres", 43560 * _FOOT**2), ("sq mi", (5280 * _FOOT) ** 2)),
        (("ft", _FOOT), ("mi", 5280 * _FOOT)),
    ),
}
