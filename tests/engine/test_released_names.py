"""A program written against version 0.1 keeps working. `released.json` lists what it could use."""

import inspect
import json
import pkgutil
from dataclasses import fields
from pathlib import Path

import pyogrio
import pytest

import changecap
from changecap import errors
from changecap.cli.main import commands
from changecap.results.reading import Result

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text("utf-8"))


def accepts(function, keyword):
    parameters = inspect.signature(function).parameters
    return keyword in parameters or keyword in getattr(function, "accepted_keywords", ())


@pytest.mark.parametrize("name", RELEASED["functions"])
def test_functions_keep_their_arguments(name):
    function = pkgutil.resolve_name(name)
    positional, keywords = (names.split() for names in RELEASED["functions"][name])
    leading = list(inspect.signature(function).parameters.values())[: len(positional)]
    assert [(one.name, one.kind) for one in leading] == [
        (name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in positional
    ]
    assert [keyword for keyword in keywords if not accepts(function, keyword)] == []


@pytest.mark.parametrize("name", RELEASED["classes"])
def test_results_keep_their_class_and_fields(name):
    released = RELEASED["classes"][name].split()
    assert [field.name for field in fields(pkgutil.resolve_name(name))][: len(released)] == released


def test_errors_keep_their_bases():
    for name, base in RELEASED["errors"].items():
        assert base in [parent.__name__ for parent in getattr(errors, name).__mro__]
    assert changecap.InputError is errors.InputError


@pytest.mark.parametrize("name", RELEASED["flags"])
def test_commands_keep_their_flags_and_choices(name):
    parameters = commands.commands[name].params
    flags = {flag: one for one in parameters for flag in one.opts + one.secondary_opts}
    assert set(RELEASED["flags"][name].split()) <= set(flags)
    for flag, parameter in flags.items():
        for choice in RELEASED["choices"].get(f"{name} {flag}", "").split():
            assert parameter.type.convert(choice, parameter, None) == choice


def test_a_result_keeps_its_fields_and_settings(clean_result):
    for layer, names in RELEASED["layers"].items():
        assert set(names.split()) <= set(pyogrio.read_info(clean_result, layer)["fields"])
    assert set(RELEASED["settings"].split()) <= set(Result(clean_result).run["settings"])
    assert set(RELEASED["models"].split()) <= set(changecap.models()[0])


def test_a_listener_gets_plain_dicts_with_the_released_keys(pair, stand_in, out):
    heard = []
    changecap.caption(
        pair[0], pair[1], out, model=stand_in, scenes="none", resolution=0.9, on_event=heard.append
    )
    assert {type(event) for event in heard} == {dict}
    keys = {event["event"]: set(event) for event in json.loads(json.dumps(heard))}
    released = {
        "plan": RELEASED["classes"]["changecap.pipeline.running.Plan"],
        "done": RELEASED["classes"]["changecap.pipeline.running.Summary"],
        "progress": "stage done total",
        "tiles": "tiles",
        "warning": "message",
    }
    for name, names in released.items():
        assert set(names.split()) <= keys[name]
