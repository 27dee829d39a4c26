"""What the engine reports while it works, and what the plugin asks of it.

Each is a plain dict, and one line of JSON on the command's `--json` and on `serve`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, is_dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, cast

if TYPE_CHECKING:
    from changecap.imagery.source import SourceSummary

Bounds: TypeAlias = tuple[float, float, float, float]  # west, south, east, north


class ModelFacts(TypedDict):
    name: str
    kind: str
    path: str
    hash: str
    terms: str
    research_only: bool
    thresholds: dict[str, float]
    cover_classes: list[str]


class PlanEvent(TypedDict):
    """The fields of `changecap.Plan`."""

    event: Literal["plan"]
    tiles: int
    area_km2: float
    pixel_m: float
    device: str
    threshold: float
    seconds: float | None
    warnings: list[str]
    sources: list[SourceSummary]
    grid: dict[str, Any]
    tile_runs: list[list[int]]
    boxes: list[Bounds]
    device_kind: str
    device_reason: str
    scenes: str
    models: list[ModelFacts]


class _Progress(TypedDict):
    event: Literal["progress"]
    stage: str
    done: int
    total: int


class ProgressEvent(_Progress, total=False):
    seconds_left: float
    losses: dict[str, float]


class ChangedTile(TypedDict):
    tile_id: int
    change_score: float | None
    caption: str
    bounds: Bounds


class TilesEvent(TypedDict):
    event: Literal["tiles"]
    tiles: list[ChangedTile]


class WarningEvent(TypedDict):
    event: Literal["warning"]
    message: str


class ValidationEvent(TypedDict):
    """From `train`, in a stage that scores itself on the held-out split."""

    event: Literal["validation"]
    step: int
    score: float


class DoneEvent(TypedDict):
    """Its other keys are the fields of what the verb returns."""

    event: Literal["done"]


class ErrorEvent(TypedDict):
    """`mendable` tells the user's faults from ours. `kind` is the exception's class."""

    event: Literal["error"]
    message: str
    kind: str
    mendable: bool
    code: str
    facts: dict[str, object]


class HeartbeatEvent(TypedDict):
    event: Literal["heartbeat"]


Event: TypeAlias = (
    PlanEvent
    | ProgressEvent
    | TilesEvent
    | WarningEvent
    | ValidationEvent
    | DoneEvent
    | ErrorEvent
    | HeartbeatEvent
)
Listener: TypeAlias = Callable[[Event], object]


class _Request(TypedDict):
    verb: str


class Request(_Request, total=False):
    """With `controls`, labels by keyword, the answer's messages name those and no flags."""

    arguments: dict[str, Any]
    controls: dict[str, str]


def ignore(event: Event) -> None:
    """The listener of those who gave none."""


def progress(stage: str, done: int, total: int) -> ProgressEvent:
    return {"event": "progress", "stage": stage, "done": done, "total": total}


def warning(message: str) -> WarningEvent:
    return {"event": "warning", "message": message}


def done(outcome: Any) -> DoneEvent:
    """`outcome` is a dataclass or a dict."""
    fields = asdict(outcome) if is_dataclass(outcome) and not isinstance(outcome, type) else outcome
    return cast(DoneEvent, {"event": "done", **fields})
