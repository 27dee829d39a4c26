"""The words that the plugin and the engine share. docs/protocol.md describes the exchange."""

from __future__ import annotations

from enum import Enum
from typing import Any, Callable

Event = dict[str, Any]
Listener = Callable[[Event], None]
IsCancelled = Callable[[], bool]


class Verb(str, Enum):
    CAPTION = "caption"
    DESCRIBE = "describe"
    SERIES = "series"
    RECONCILE = "reconcile"
    UPDATES = "updates"
    PLAN = "plan"
    CAPTION_POINT = "caption_point"
    EXPLAIN = "explain"
    REPORT = "report"
    PARCELS = "parcels"
    TABLE_FIELDS = "table_fields"
    ATLAS = "atlas"
    MERGE = "merge"
    DATASET = "dataset"
    TRAIN = "train"
    TRAINING_DEVICE = "training_device"
    EVALUATE = "evaluate"
    EXPORT = "export"
    MODELS = "models"
    DOCTOR = "doctor"
    DEMO = "demo"
    DEMO_IMAGES = "demo_images"
    CANCEL = "cancel"


class EventKind(str, Enum):
    PLAN = "plan"
    PROGRESS = "progress"
    TILES = "tiles"
    WARNING = "warning"
    DONE = "done"
    ERROR = "error"
    DATASET = "dataset"  # the plugin's own: a training has its data


class Stage(str, Enum):
    """The stages that the plugin tells apart. Training and installing name their own."""

    DOWNLOAD = "download"
    TILES = "tiles"
    COMPARING = "comparing"
    WRITING = "writing"


class ErrorCode(str, Enum):
    """The errors that the plugin acts on. Any other is only shown."""

    OUTPUT_EXISTS = "output_exists"
    REVIEWS_AT_RISK = "reviews_at_risk"
    FLIGHTS_UNCLEAR = "flights_unclear"
    UNREADABLE = "unreadable"


def progress(stage: str, done: float, total: float) -> Event:
    return {"event": EventKind.PROGRESS, "stage": stage, "done": done, "total": total}


def warning(message: str) -> Event:
    return {"event": EventKind.WARNING, "message": message}


def ignore(event: Event) -> None:
    """The listener of callers that gave none."""


def percent_done(event: Event) -> float | None:
    """What a progress bar should show, or None if this event does not move it."""
    if event["event"] != EventKind.PROGRESS or event["stage"] == Stage.WRITING:
        return None
    return 100 * float(event["done"]) / event["total"] if event["total"] else None
