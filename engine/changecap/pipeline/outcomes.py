"""What the verbs return. With `--json`, the `done` event has the same fields."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from changecap.events import Bounds, ModelFacts

if TYPE_CHECKING:
    from changecap.imagery.source import SourceSummary

Map = list[list[float]]


@dataclass(frozen=True)
class Plan:
    """What a run would do. `seconds` is None where no estimate was asked for.

    `tile_runs` has the first id and the count of each unbroken stretch of a row of tiles, and
    `boxes` its bounds.
    """

    tiles: int
    area_km2: float
    pixel_m: float
    device: str
    threshold: float
    seconds: float | None
    warnings: list[str]
    sources: list[SourceSummary] = field(repr=False)
    grid: dict[str, Any] = field(repr=False)
    tile_runs: list[list[int]] = field(repr=False)
    boxes: list[Bounds] = field(default_factory=list, repr=False)
    device_kind: str = "cpu"
    device_reason: str = ""
    scenes: str = "none"
    models: list[ModelFacts] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Summary:
    """What a run did. A cancelled run is `partial`, and may have written no `output`."""

    output: str | None
    heatmap: str | None
    tiles: int
    changed: int
    unchanged: int
    skipped: int
    skip_reasons: dict[str, int]
    footprints: int
    changed_m2: float
    resumed: int
    partial: bool
    seconds: float
    device: str
    warnings: list[str]
    ground_patches: int = 0
    ground_m2: float = 0.0
    sites: int = 0
    buildings: int = 0
    reviews_carried: int = 0
    reviews_unmatched: int = 0
    dates: list[str] = field(default_factory=list)
    models: list[ModelFacts] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Explanation:
    """Maps are square, north-up, and peak at 1. `word_maps` follows the caption's words.

    Where the result's model is gone, `stored` is true, `reason` says so, and the only map is
    `attention`: the bands that the result holds.
    """

    tile_id: int
    bounds: Sequence[float]
    crs: str | None = field(repr=False)
    status: str
    caption: str
    change_score: float | None = None
    scene_before: str = ""
    scene_after: str = ""
    word_maps: list[Map] = field(default_factory=list, repr=False)
    after_map: Map = field(default_factory=list, repr=False)
    attention: Map = field(default_factory=list, repr=False)
    stored: bool = False
    reason: str = ""
