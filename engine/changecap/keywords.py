"""Gives a verb the keywords that `changecap.options` declares for it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from changecap.errors import InputError
from changecap.options import BadOption, checked, declared

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def with_keywords(
    keywords: type, also: type | None = None
) -> Callable[[Callable[Arguments, Returned]], Callable[Arguments, Returned]]:
    """Spells out a verb's `**options: Unpack[keywords]` for `help`, and refuses any other.

    The keywords of `also` are let through unlisted, for a verb that once took them.
    """

    def decorate(verb: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        signature = inspect.signature(verb)
        *parameters, _ = signature.parameters.values()
        parameters += [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=option.default,
                annotation=keywords.__annotations__[name].__origin__,
            )
            for name, option in declared(keywords).items()
        ]
        listed = [parameter.name for parameter in parameters]
        accepted = {*listed, *declared(also or keywords)}

        @wraps(verb)
        def spelled_out(*arguments: Arguments.args, **given: Arguments.kwargs) -> Returned:
            if unknown := [name for name in given if name not in accepted]:
                raise TypeError(f"There is no option {unknown[0]}. Use: {', '.join(listed)}.")
            return verb(*arguments, **given)

        vars(spelled_out).update(
            __signature__=signature.replace(parameters=parameters), accepted_keywords=accepted
        )
        return spelled_out

    return decorate


def bad_option(error: BadOption) -> InputError:
    return InputError(str(error), "bad_option", option=error.name)


def checked_options(keywords: type, given: Mapping[str, object]) -> dict[str, Any]:
    """Every option's plain value, with the defaults filled in."""
    try:
        return checked(keywords, given)
    except BadOption as error:
        raise bad_option(error) from None
