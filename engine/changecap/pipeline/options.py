"""A run's options once they are checked. `changecap.options` declares them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from changecap.imagery.source import SourceOptions
from changecap.keywords import bad_option, checked_options
from changecap.options import BadOption, PathLike, flag_of
from changecap.options.runs import CaptionKeywords, SeriesImage

Number = TypeVar("Number", int, float)


def _numbers(
    name: str, value: Any, kind: Callable[[Any], Number], counts: Sequence[int], example: str
) -> tuple[Number, ...] | None:
    if value is None:
        return None
    try:
        parts = value.replace(",", " ").split() if isinstance(value, str) else list(value)
        numbers = tuple(kind(part) for part in parts)
        if len(numbers) in counts and all(map(math.isfinite, numbers)):
            return numbers
    except (TypeError, ValueError):
        pass
    raise bad_option(BadOption(name, value, f"Give it as in {flag_of(name)} {example}."))


def parse_bands(name: str, value: object) -> tuple[int, ...] | None:
    return _numbers(name, [value] if isinstance(value, int) else value, int, (1, 3), "4,3,2")


def parse_stretch(name: str, value: object) -> tuple[float, ...] | None:
    ends = _numbers(name, value, float, (2,), "0,3000")
    if ends and ends[0] >= ends[1]:
        raise bad_option(BadOption(name, value, "It is inside out. Give the low value first."))
    return ends


_PARSERS = {"bands": parse_bands, "stretch": parse_stretch}


class Options:
    """Takes the keywords of `caption`. Its attributes are their plain, parsed values."""

    overwrite: bool
    discard_reviews: bool
    reviews_from: str | None
    flights: str
    aoi: str | None
    bbox: tuple[float, ...] | None
    exclude: str | None
    resolution: float | None
    bands: tuple[int, ...] | None
    crs: str | None
    pixel_size: float | None
    min_area: float
    model: str | None
    device: str
    threads: int | None
    max_tiles: int
    scheduler: str | None
    threshold: float | str
    scenes: str
    scene_model: str | None
    register: bool

    def __init__(self, **keywords: object) -> None:
        values = checked_options(CaptionKeywords, keywords)
        del values["dates"]  # labels, which alter no tile
        for name in values:
            if parse := _PARSERS.get(name.removeprefix("before_").removeprefix("after_")):
                values[name] = parse(name, values[name])
        values["bbox"] = _numbers("bbox", values["bbox"], float, (4,), "WEST SOUTH EAST NORTH")
        vars(self).update(values)

    def _date(self, image: PathLike | SeriesImage, prefix: str) -> SourceOptions:
        own = {name: vars(self)[f"{prefix}_{name}"] for name in (*_PARSERS, "crs", "nodata")}
        given: dict[str, Any] = dict(image) if isinstance(image, dict) else {"path": image}
        for name, value in given.items():
            if value is not None:
                own[name] = _PARSERS[name](name, value) if name in _PARSERS else value
        own["bands"] = own["bands"] or self.bands
        return SourceOptions(**own, fallback_crs=self.crs)

    def dates(self, images: Sequence[PathLike | SeriesImage]) -> list[SourceOptions]:
        """The `before_` options are for the first of several images; the `after_`, for the rest."""
        prefixes = ["before" if len(images) > 1 else "after", *["after"] * (len(images) - 1)]
        return list(map(self._date, images, prefixes))

    def threshold_among(self, named: dict[str, float]) -> float:
        try:
            threshold = float(named.get(str(self.threshold).strip().lower(), self.threshold))
        except (TypeError, ValueError):
            threshold = math.nan
        if not 0 <= threshold <= 1:
            remedy = f"Give a number from 0 to 1, or one of: {', '.join(named)}."
            raise bad_option(BadOption("threshold", self.threshold, remedy))
        return max(threshold, 1e-4)  # identical images score 0 and are never changed

    def recorded(self) -> dict[str, Any]:
        return dict(vars(self))
