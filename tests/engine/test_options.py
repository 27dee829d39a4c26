import ast
import inspect
import pickle
import re
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import changecap
from changecap.cli.main import commands
from changecap.errors import RasterError
from changecap.events import PlanEvent
from changecap.options import flag_of, name_controls, options_of
from changecap.pipeline.options import Options
from changecap.results.reading import Result
from changecap.training.core.recipe import TrainingRequest
from tests.helpers import ROOT, rows

RUNS = (
    "caption",
    "describe",
    "plan",
    "series",
    "reconcile",
    "updates",
    "merge",
    "train",
    "evaluate",
)


@pytest.mark.parametrize("verb", RUNS)
def test_each_flag_is_a_keyword_with_the_same_default(verb):
    keywords = inspect.signature(getattr(changecap, verb)).parameters
    flags = [one for one in commands.commands[verb].params if one.expose_value]
    assert {one.name for one in flags} - {"as_json"} <= set(keywords)
    for name, option in options_of(verb).items():
        assert keywords[name].default == option.default
        assert flag_of(name) in [one.opts[0] for one in flags]


@pytest.mark.parametrize("verb", RUNS)
def test_the_manual_lists_each_flag(verb):
    manual = (ROOT / "docs" / "commands.md").read_text("utf-8")
    listed = {flag.replace("--no-", "--") for flag in re.findall(r"--[\w-]+", manual)}
    assert {flag_of(name) for name in options_of(verb)} - listed == set()


def test_the_checked_options_and_the_plan_event_follow_their_declarations():
    assert set(Options.__annotations__) <= set(options_of("caption"))
    assert set(PlanEvent.__annotations__) == {"event", *(f.name for f in fields(changecap.Plan))}


def test_the_plugin_can_load_the_declarations():
    for path in (ROOT / "engine" / "changecap" / "options").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"), feature_version=(3, 9))):
            if isinstance(node, ast.Import):
                assert node.names[0].name in sys.stdlib_module_names, path
            elif isinstance(node, ast.ImportFrom):
                root = (node.module or "").partition(".")[0]
                assert node.level == 1 or root in sys.stdlib_module_names, path


def test_numpy_values_serve_as_options(pair, stand_in, out):
    summary = changecap.caption(
        *pair,
        out,
        model=stand_in,
        scenes=np.str_("none"),
        min_area=np.int64(200),
        threshold=np.float32(0.5),
        resolution=np.float32(0.5),
        threads=np.int32(1),
        max_tiles=np.float64(1e3),
        register=np.bool_(False),
        bands=np.array([1, 2, 3]),
        after_stretch=(np.uint8(0), np.uint8(255)),
    )
    settings = Result(out).run["settings"]
    assert [settings[name] for name in ("min_area", "threads", "register", "bands")] == [
        200,
        1,
        False,
        [1, 2, 3],
    ]
    assert summary.footprints and min(row["area_m2"] for row in rows(out, "changes")) >= 200
    assert changecap.explain(out, np.int64(3)).tile_id == 3


@pytest.mark.parametrize(
    "given",
    [
        {"min_area": -1},
        {"min_area": "large"},
        {"threads": 1.5},
        {"resolution": 0},
        {"scenes": "some"},
        {"bbox": (1, 2, 3)},
        {"before_stretch": "9,1"},
        {"threshold": [0.5]},
        {"aoi": 7},
    ],
)
def test_a_bad_value_names_its_option(given, pair, out):
    with pytest.raises(changecap.InputError) as raised:
        changecap.caption(*pair, out, **given)
    assert (raised.value.code, raised.value.facts) == ("bad_option", {"option": next(iter(given))})


def test_a_training_request_takes_its_options_as_processing_gives_them(tmp_path):
    request = TrainingRequest.of((), tmp_path, settings="batch=4 side=128", sentences="a.csv")
    assert request.settings == {"batch": 4, "side": 128} and request.sentences == (Path("a.csv"),)
    assert (request.preset, request.seed, request.naip) == ("compact", 0, None)
    with pytest.raises(changecap.InputError, match="--minutes 0 is not usable"):
        TrainingRequest.of((), tmp_path, minutes=0)


def test_an_unknown_keyword_is_refused(pair, out):
    with pytest.raises(TypeError, match="no option treshold"):
        changecap.caption(*pair, out, treshold=0.4)


def test_an_error_keeps_its_code_and_facts_between_processes():
    error = pickle.loads(pickle.dumps(RasterError("Gone.", "unreadable", path="a.tif")))
    assert (str(error), error.code, error.facts) == ("Gone.", "unreadable", {"path": "a.tif"})


def test_controls_replace_flags_and_never_a_files_name():
    message = "C:/a--aoi.tif or --aoi.tif: give --aoi (--max-tiles), or --no-register, or --x."
    assert name_controls(message, "caption", {"aoi": "Area"}) == (
        "C:/a--aoi.tif or --aoi.tif: give “Area” (“Most tiles”), or “Correct a shift between the "
        "dates” turned off, or --x."
    )
