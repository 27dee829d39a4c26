"""The Windows side of test_windows.py: it plays QGIS, on QGIS's Python, and prints what it saw."""

import json
import os
import sqlite3
import sys
from contextlib import closing, contextmanager
from pathlib import Path

JOB = json.loads(Path(sys.argv[2]).read_text("utf-8"))
PLUGIN = Path(JOB["plugin"])
sys.path.insert(0, str(PLUGIN.parent))

from changecap_qgis.core.engine.child import Process, without_qgis  # noqa: E402
from changecap_qgis.core.engine.protocol import ignore  # noqa: E402
from changecap_qgis.core.engine.setup.builder import Builder  # noqa: E402
from changecap_qgis.core.engine.setup.commands import Cause, Commands, SetupError  # noqa: E402
from changecap_qgis.core.engine.setup.environments import Environment  # noqa: E402
from changecap_qgis.core.engine.setup.interpreters import Host, installed  # noqa: E402
from changecap_qgis.core.engine.setup.requirements import Requirements  # noqa: E402

HOME = PLUGIN.with_name("changecap")
ENGINE_PYTHON = HOME / "engine-1/Scripts/python.exe"
CLEAN = without_qgis(os.environ, [sys.prefix])
COMMANDS = Commands(CLEAN, ignore)
HOST = Host(sys.prefix, os.path.join(os.environ["OSGEO4W_ROOT"], "bin", "qgis-bin.exe"))


@contextmanager
def engine(python=ENGINE_PYTHON):
    paths = {"PYTHONPATH": str(PLUGIN / "engine")}
    child = Process([python, "-m", "changecap", "serve"], CLEAN | paths)
    try:
        yield child
    finally:
        child.stop()


def events(child, verb, **arguments):
    child.write(json.dumps({"verb": verb, "arguments": arguments}))
    while (line := child.read()) is not None:
        if line:
            yield (event := json.loads(line))
            if event["event"] in ("done", "error"):
                return
    raise RuntimeError(child.stop())


def call(child, verb, **arguments):
    return list(events(child, verb, **arguments))[-1]


def doctor(python):
    try:
        with engine(python) as child:
            return call(child, "doctor")
    except RuntimeError as error:  # as the plugin's installer has it
        raise SetupError(Cause.LIBRARIES, str(error)) from error


def builder():
    wheels = str(PLUGIN / "wheels")
    return Builder(COMMANDS, HOME, Requirements.read(PLUGIN), doctor, wheels=wheels, host=HOST)


def cause_of(step, *arguments):
    try:
        step(*arguments)
    except SetupError as error:
        return error.cause.name


def install():
    return builder().build().facts


def install_online():
    base = next(installed(COMMANDS, HOST))
    COMMANDS.run(base.path, "-m", "venv", "--without-pip", HOME / "plain")
    plain = COMMANDS.attempt(HOME / "plain/Scripts/python.exe", "-c", "import sqlite3")
    # `install` has put pip into an environment, which is slow.
    Environment._find_pip = lambda self: (ENGINE_PYTHON, "-m", "pip", "--python", self.python)
    environment = Environment(Commands(CLEAN | JOB["index"], ignore), base, HOME / "online")
    environment.create()
    refusal = cause_of(environment.install, ["libraries"], HOME / "cache")
    environment.commands = Commands(CLEAN | JOB["index"] | {"PIP_CERT": JOB["certificate"]}, ignore)
    environment.install(["libraries"], HOME / "cache")
    found = COMMANDS.run(environment.python, "-c", "import sqlite3, cv2; print(cv2.__file__)")
    return {"plain_works": plain is not None, "found": found, "without_certificate": refusal}


def prove_again():
    """The last step of an install, on the libraries that are there."""
    environment = Environment(COMMANDS, next(installed(COMMANDS, HOST)), HOME / "engine-1")
    return cause_of(builder().proved, environment, "import onnxruntime")


def main_job():
    with engine() as child:
        done = call(child, "caption", **JOB["caption"])
        reports = [
            call(child, "report", result=JOB["caption"]["output"], output=name)
            for name in JOB["reports"]
        ]
        return {"done": done, "reports": reports}


def _is_under_way(event):
    return event["event"] == "progress" and event["stage"] == "tiles" and event["done"] > 0


def cancel_kill_resume():
    with engine() as child:
        for event in events(child, "caption", **JOB["caption"]):
            if _is_under_way(event):
                child.write(json.dumps({"verb": "cancel"}))
        cancelled = event
        kept = cancelled["changed"] + cancelled["unchanged"]
        for event in events(child, "caption", **JOB["caption"]):
            if _is_under_way(event) and event["done"] > kept:
                child.process.kill()
                break
    with engine() as child:
        return {"cancelled": cancelled, "resumed": call(child, "caption", **JOB["caption"])}


def replace_open_result():
    output = Path(JOB["caption"]["output"])
    original = output.read_bytes(), output.with_suffix(".heatmap.tif").read_bytes()
    refusals = []
    with engine() as child:
        with closing(sqlite3.connect(output)) as database:
            database.execute("SELECT count(*) FROM tiles").fetchone()
            refusals.append(call(child, "caption", **JOB["caption"]))
        with output.with_suffix(".heatmap.tif").open("rb"):
            refusals.append(call(child, "caption", **JOB["caption"]))
        now = output.read_bytes(), output.with_suffix(".heatmap.tif").read_bytes()
        done = call(child, "caption", **JOB["caption"])
    return {"refusals": refusals, "intact": now == original, "done": done}


print(json.dumps(globals()[sys.argv[1]]()))
