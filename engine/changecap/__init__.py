"""Says in sentences on a map what changed between aerial images."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from changecap.errors import InputError
from changecap.events import Event, Listener
from changecap.installation import VERSION as __version__
from changecap.pipeline.outcomes import Explanation, Plan, Summary
from changecap.privacy import disable_telemetry

disable_telemetry()  # before anything can load ONNX Runtime, in a Dask worker too

__all__ = [
    "Event",
    "Explanation",
    "InputError",
    "Listener",
    "Plan",
    "Summary",
    "__version__",
    "caption",
    "dataset",
    "demo",
    "describe",
    "doctor",
    "evaluate",
    "explain",
    "export",
    "merge",
    "models",
    "parcels",
    "plan",
    "reconcile",
    "report",
    "series",
    "train",
    "updates",
]
_OUTSIDE_API = {
    "dataset": "dataset_api",
    "parcels": "report_api",
    "report": "report_api",
    "evaluate": "training_api",
    "export": "training_api",
    "train": "training_api",
}

if TYPE_CHECKING:
    from changecap.api import (
        caption,
        demo,
        describe,
        doctor,
        explain,
        merge,
        models,
        plan,
        reconcile,
        series,
        updates,
    )
    from changecap.dataset_api import dataset
    from changecap.report_api import parcels, report
    from changecap.training_api import evaluate, export, train
else:

    def __getattr__(name: str) -> object:
        """The verbs load on first use, so that `changecap --help` starts at once."""
        if name not in __all__:
            raise AttributeError(f"module 'changecap' has no attribute {name!r}")
        return getattr(import_module(f"changecap.{_OUTSIDE_API.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
