"""An office's choices for its reports, in a file that the command and the plugin both read."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .option import BadOption, declared
from .reports import ReportKeywords

_FORMAT = "changecap_choices"
_OPTIONS = declared(ReportKeywords)
# These belong to one run or to one pair of flights, and would be wrong next year.
OF_ONE_RUN = (
    "choices save_choices overwrite before after before_date after_date known_since known_until"
).split()


def _is_chosen(name: str, value: object) -> bool:
    return value is not None and value != _OPTIONS[name].default and value not in ("", [])


def _is_file(name: str) -> bool:
    return _OPTIONS[name].kind == "shapes"


def save_choices(path: str, options: Mapping[str, Any]) -> None:
    """A file in or under the same folder is named from there, so that the folder can be moved."""
    folder, saved = Path(path).absolute().parent, dict[str, object]({_FORMAT: 1})
    for name, value in options.items():
        if name not in OF_ONE_RUN and _is_chosen(name, value):
            if _is_file(name):
                file, bar, layer = value.partition("|")
                place = Path(os.path.abspath(file))
                place = place.relative_to(folder) if place.is_relative_to(folder) else place
                value = place.as_posix() + bar + layer
            saved[name] = value
    try:
        Path(path).write_text(json.dumps(saved, indent=2, ensure_ascii=False) + "\n", "utf-8")
    except OSError as error:
        raise BadOption("save_choices", path, f"It cannot be written: {error.strerror}.") from error


def load_choices(path: str) -> dict[str, Any]:
    try:
        saved = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise BadOption("choices", path, f"It cannot be read: {error}.") from error
    if not isinstance(saved, dict) or saved.pop(_FORMAT, None) != 1:
        raise BadOption("choices", path, "Give a file that this version of ChangeCap saved.")
    for name, value in saved.items():
        if name not in _OPTIONS:
            raise BadOption("choices", path, f"There is no option {name}. Correct or remove it.")
        value = saved[name] = _OPTIONS[name].checked(name, value)
        if value and _is_file(name):
            file, bar, layer = value.partition("|")
            saved[name] = str(Path(path).absolute().parent / file) + bar + layer
    return saved


def with_choices(options: Mapping[str, Any]) -> dict[str, Any]:
    """Checked options, with the saved choice for each that was left at its default."""
    saved = load_choices(options["choices"]) if options["choices"] else {}
    unset = {name: one for name, one in saved.items() if not _is_chosen(name, options[name])}
    return {**options, **unset}
