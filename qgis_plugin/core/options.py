"""The engine's own table of options, from which the form and Processing make their controls."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .common import tr
from .engine.protocol import Verb
from .engine_modules import load

if TYPE_CHECKING:
    from changecap import options as table
    from changecap.options import Option as Option
else:
    table = load("options")
    Option = table.Option

options_of = table.options_of


def results_title() -> str:
    return tr("Reviewed results")


def control_titles(verb: Verb) -> dict[str, str]:
    """By keyword, for the engine's messages: the controls that its table calls otherwise."""
    return {"results": results_title()} if verb == Verb.DATASET else {}


def in_control_words(text: str) -> str:
    return table.name_controls(text, "", {})
