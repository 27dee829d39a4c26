"""Each option, stated once for Python, the command, Processing and the plugin's form.

The plugin loads this package by its path, inside QGIS. So it runs on Python 3.9, and imports only
the standard library and, relatively, itself.
"""

import re
from collections.abc import Mapping

from .choices import OF_ONE_RUN, load_choices, save_choices
from .datasets import DatasetKeywords
from .option import BadOption, Option, PathLike, checked, declared, flag_of
from .register import ReconcileKeywords, UpdatesKeywords
from .reports import NO_COLUMN, ROLES, ReportKeywords
from .runs import (
    DEVICES,
    CaptionKeywords,
    DescribeKeywords,
    PlanKeywords,
    ReplacingKeywords,
    SeriesKeywords,
)
from .training import EvaluateKeywords, TrainKeywords

__all__ = [
    "DEVICES",
    "NO_COLUMN",
    "OF_ONE_RUN",
    "ROLES",
    "BadOption",
    "Option",
    "PathLike",
    "checked",
    "declared",
    "flag_of",
    "load_choices",
    "name_controls",
    "options_of",
    "save_choices",
]

_KEYWORDS: dict[str, type] = {
    "train": TrainKeywords,
    "evaluate": EvaluateKeywords,
    "caption": CaptionKeywords,
    "describe": DescribeKeywords,
    "reconcile": ReconcileKeywords,
    "updates": UpdatesKeywords,
    "plan": PlanKeywords,
    "series": SeriesKeywords,
    "merge": ReplacingKeywords,
    "report": ReportKeywords,
    "dataset": DatasetKeywords,
}


def options_of(verb: str) -> dict[str, Option]:
    """A verb's options by keyword, in the order that help lists them."""
    return declared(_KEYWORDS[verb]) if verb in _KEYWORDS else {}


def name_controls(message: str, verb: str, controls: Mapping[str, str]) -> str:
    """`message` with each flag called by its label in `controls`, or else by its own."""
    labels = {
        name: option.label
        for known in (*_KEYWORDS, verb)
        for name, option in options_of(known).items()
    }
    labels.update(controls)
    words = {f"--no-{flag_of(name)[2:]}": f"“{label}” turned off" for name, label in labels.items()}
    words.update({flag_of(name): f"“{label}”" for name, label in labels.items()})
    flag = r"(?<![^\s(])--[a-z]+(?:-[a-z]+)*(?![\w-]|\.\w)"  # not inside a file's name
    return re.sub(flag, lambda found: words.get(found[0], found[0]), message)
