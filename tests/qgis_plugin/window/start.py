"""QGIS runs this with --code. It plays each scenario that stdin names, and prints how it ended."""

import faulthandler
import json
import os
import reprlib
import sys
import traceback
from importlib import import_module
from pathlib import Path

from qgis.PyQt.QtCore import QTimer

LONGEST_SECONDS = 900


def describe(error):
    """Asserts are not rewritten in here, so the variables of the scenario's frames are shown."""
    short = reprlib.Repr()
    short.maxstring = short.maxother = 300
    lines = traceback.format_exception(type(error), error, error.__traceback__)
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if Path(frame.f_code.co_filename).name.startswith("test_"):
            lines += [f"  {name} = {short.repr(value)}\n" for name, value in frame.f_locals.items()]
    return "".join(lines)


def play(request):
    from analyst import Analyst

    failures = []
    sys.excepthook = lambda kind, error, trace: failures.append(describe(error))
    user = Analyst(request["folder"])
    try:
        user.arrive(request["installed"])
        getattr(import_module(request["module"]), request["name"])(user, **request["inputs"])
    except Exception as error:
        failures.append(describe(error))
    try:
        user.leave()
    except Exception as error:
        failures.append(describe(error))
    return "\n".join([*failures, "Messages:", *user.messages]) if failures else ""


def with_paths(value):
    return Path(value["__path__"]) if "__path__" in value else value


def serve():
    sys.path.insert(0, os.environ["CHANGECAP_TEST_WINDOW"])
    sys.dont_write_bytecode = True
    faulthandler.enable(2)
    try:
        with open(0, encoding="utf-8") as requests, open(1, "w", encoding="utf-8") as outcomes:
            for line in requests:
                faulthandler.dump_traceback_later(LONGEST_SECONDS, file=2, exit=True)
                outcome = play(json.loads(line, object_hook=with_paths))
                faulthandler.cancel_dump_traceback_later()
                print("scenario outcome:", json.dumps(outcome), file=outcomes, flush=True)
    except Exception:
        traceback.print_exc(file=sys.__stderr__)
    os._exit(0)


QTimer.singleShot(300, serve)
