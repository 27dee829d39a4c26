"""Makes the commands' flags from the options that `changecap.options` declares."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

from changecap.options import Option, declared, flag_of

Decorator = Callable[[Any], Any]


def flag(name: str, option: Option, hidden: bool = False) -> Decorator:
    """A `hidden` flag is accepted and dropped. Values are checked by the verb, not here."""
    spelling = flag_of(name)
    settings: dict[str, Any] = {"help": option.help, "hidden": hidden, "expose_value": not hidden}
    if option.kind == "flag":
        if option.default:
            spelling += f"/--no-{spelling[2:]}"
        return click.option(spelling, is_flag=True, default=option.default, **settings)
    types = {"number": float, "box": float, "integer": int, "choice": click.Choice(option.choices)}
    return click.option(
        spelling,
        name,
        multiple=option.kind in ("files", "settings"),
        type=types.get(option.kind, str),
        nargs=4 if option.kind == "box" else 1,
        metavar=option.metavar,
        default=option.default,
        show_default=bool(option.default),
        **settings,
    )


def of(keywords: type, hidden: bool = False) -> Decorator:
    def decorate(command: Any) -> Any:
        for name, option in reversed(declared(keywords).items()):
            command = flag(name, option, hidden)(command)
        return command

    return decorate


output = click.option(
    "-o", "--output", required=True, metavar="OUT.gpkg", help="The GeoPackage to write."
)
