"""The engine's own table of options, from which the form and Processing make their controls."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .engine.protocol import Verb
from .engine_modules import load

if TYPE_CHECKING:
    from changecap import options as _table
    from changecap.options import Option as Option
else:
    _table = load("options")
    Option = _table.Option

_control_titles: dict[Verb | None, dict[str, str]] = {}


def options_of(verb: str) -> dict[str, Option]:
    return _table.options_of(verb)


def name_controls(titles: dict[str, str], verb: Verb | None = None) -> None:
    """Adds, by keyword, the titles of controls that are not called as the engine's table says."""
    _control_titles.setdefault(verb, {}).update(titles)


def control_titles(verb: Verb) -> dict[str, str]:
    """Sent with each request, so that the engine's messages name controls instead of flags."""
    return {**_control_titles.get(None, {}), **_control_titles.get(verb, {})}


def in_control_words(text: str) -> str:
    return _table.name_controls(text, "", {})
