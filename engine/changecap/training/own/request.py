"""The options of a dataset made from imagery and footprints, once they are checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from changecap.imagery.inputs import Imagery, open_imagery
from changecap.options import declared
from changecap.options.datasets import OwnDataKeywords
from changecap.pipeline.options import Options
from changecap.training.data.pairs import PIXEL_M

_SUITED_M = (0.35, 1.0)


@dataclass(frozen=True)
class DatasetRequest:
    after: str
    buildings: str
    before: str | None
    before_buildings: str | None
    year_field: str
    before_date: str
    after_date: str
    max_km2: float
    terms: str
    research_only: bool
    reading: Options  # those that it shares with `caption`

    @classmethod
    def of(cls, chosen: Mapping[str, Any]) -> DatasetRequest:
        own = {name: chosen[name] for name in declared(OwnDataKeywords)}
        shared = {name: value for name, value in chosen.items() if name not in own}
        return cls(**own, reading=Options(**shared))

    def open_imagery(self) -> Imagery:
        """Always at the model's pixel size, whatever the files' own."""
        images = [self.before, self.after] if self.before else [self.after]
        return open_imagery(
            self.reading.dates(images),
            learned_m=PIXEL_M,
            suited_m=_SUITED_M,
            resolution=PIXEL_M,
            pixel_size=self.reading.pixel_size,
            exclude=self.reading.exclude,
        )
