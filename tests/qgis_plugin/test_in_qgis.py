"""Starts each real QGIS on a clean profile, and has `scenarios.py` drive the plugin inside it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import build
from tests.helpers import DEMO_CHANGED, changed_ids
from tests.qgis_plugin.fixtures import served, write_inputs

HERE = Path(__file__).parent
PROGRAMS = [
    path
    for path in os.environ.get("CHANGECAP_QGIS", shutil.which("qgis") or "").split(os.pathsep)
    if path
]
SCENARIOS = re.findall(
    r"^@scenario\ndef (\w+)", (HERE / "scenarios.py").read_text("utf-8"), re.MULTILINE
)
# No news feed, tips or update checks: the tests talk to no other host.
SETTINGS = """[core]
NewsFeed\\httpsfeedqgisorg\\disabled=true
[app]
news-feed\\items\\httpsfeedqgisorg\\disabled=true
[qgis]
checkVersion=false
askToSaveProjectChanges=false
"""
pytestmark = pytest.mark.skipif(not PROGRAMS, reason="there is no QGIS; set CHANGECAP_QGIS")


def environment_of(program, folder):
    environment = {
        k: v
        for k, v in os.environ.items()
        if not k.startswith(("PYTHON", "CHANGECAP_PYTHON", "VIRTUAL_ENV"))
    }
    prefix = Path(program).parents[1]
    environment["PATH"] = f"{prefix / 'bin'}{os.pathsep}{environment['PATH']}"
    if (prefix / "conda-meta").is_dir():
        environment |= {
            "QGIS_PREFIX_PATH": str(prefix),
            "PROJ_DATA": str(prefix / "share/proj"),
            "GDAL_DATA": str(prefix / "share/gdal"),
            "PYTHONPATH": str(prefix / "share/qgis/python"),
        }
    return environment | {"QGIS_CUSTOM_CONFIG_PATH": str(folder), "PROJ_NETWORK": "OFF"}


def on_screen(*command):
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1500x950x24"] if shutil.which("xvfb-run") else []
    return [*screen, *map(str, command)]


@pytest.fixture(scope="module", params=PROGRAMS)
def session(request, tmp_path_factory, images):
    program, folder = request.param, tmp_path_factory.mktemp("qgis")
    (folder / "profiles/default/QGIS").mkdir(parents=True)
    (folder / "profiles/default/QGIS/QGIS3.ini").write_text(SETTINGS)
    write_inputs(folder, images)
    job = {
        "folder": str(folder),
        "tests": str(HERE),
        "zip": str(build.make_zip(folder)),
        "python": sys.executable,
    }
    if PROGRAMS.index(program) % 2:  # the second QGIS installs offline, on a named interpreter
        job["wheels"] = str(folder / "wheels")
        needed = re.findall(
            r'"(.+)"',
            (build.ROOT / "pyproject.toml")
            .read_text()
            .split("\ndependencies = [")[1]
            .split("\n]")[0],
        )
        subprocess.run(
            [
                sys.executable,
                "-m",
                "pip",
                "download",
                "-q",
                "-d",
                job["wheels"],
                *needed,
                "onnxruntime",
            ],
            check=True,
        )
    command = on_screen(
        program,
        "--nologo",
        "--noversioncheck",
        "--profiles-path",
        folder,
        "--code",
        HERE / "start.py",
    )
    with served(folder / "xyz") as job["xyz"]:
        environment = environment_of(program, folder) | {"CHANGECAP_TEST_JOB": json.dumps(job)}
        log = subprocess.run(
            command, env=environment, capture_output=True, text=True, errors="replace", timeout=400
        )
    outcomes = folder / "outcomes.json"
    return (
        program,
        folder,
        json.loads(outcomes.read_text()) if outcomes.exists() else {},
        log.stderr[-3000:],
    )


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_in_the_window(scenario, session):
    _, _, outcomes, log = session
    assert outcomes.get(scenario) == "passed", outcomes.get(scenario, f"QGIS ended first:\n{log}")


def test_qgis_process(session, pair, out):
    program, folder, *_ = session
    environment = environment_of(program, folder) | {
        "CHANGECAP_PYTHON": sys.executable,
        "QT_QPA_PLATFORM": "offscreen",
    }
    # Debian's wrapper script adds a flag that its own qgis_process does not know.
    process = shutil.which(f"{program}_process.bin") or f"{program}_process"
    inputs = (f"BEFORE={pair[0].name}", f"AFTER={pair[1]}", f"OUTPUT={out}")
    done = subprocess.run(
        [process, "run", "changecap:caption", "--", *inputs],
        cwd=pair[0].parent,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and out.exists(), done.stdout + done.stderr
    assert changed_ids(out) == DEMO_CHANGED
