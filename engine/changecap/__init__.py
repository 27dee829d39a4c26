"""Says in sentences on a map what changed between two aerial images."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from changecap.errors import InputError
from changecap.installation import VERSION as __version__

if TYPE_CHECKING:
    from changecap.api import caption, demo, describe, doctor, explain, models, plan, report
    from changecap.training_api import dataset, evaluate, export, train

__all__ = [
    "InputError",
    "__version__",
    "caption",
    "dataset",
    "demo",
    "describe",
    "doctor",
    "evaluate",
    "explain",
    "export",
    "models",
    "plan",
    "report",
    "train",
]


def __getattr__(name: str) -> Any:
    """The verbs load on first use, so that `changecap --help` starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'changecap' has no attribute {name!r}")
    trains = name in ("dataset", "evaluate", "export", "train")
    return getattr(import_module("changecap.training_api" if trains else "changecap.api"), name)
