"""The engine's options, by the names that they have in QGIS."""

from __future__ import annotations

import re

_FLAG = re.compile(r"(?<![\w/\\.-])--([a-z][a-z-]*[a-z])")
_control_titles: dict[str, str] = {}


def name_controls(titles: dict[str, str]) -> None:
    """Adds the titles of controls, by the keywords of their options."""
    _control_titles.update(titles)


def with_control_names(message: str) -> str:
    """The engine names an option by its flag, which a user of QGIS has never seen."""

    def title(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        return f"“{_control_titles.get(name) or name.replace('_', ' ').capitalize()}”"

    return _FLAG.sub(title, message)
