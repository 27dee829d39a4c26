"""QGIS runs this with --code. It plays the scenarios in order and writes down how each ended."""

import json
import os
import sys
import traceback
from pathlib import Path

from qgis.core import QgsSettings
from qgis.PyQt.QtCore import QTimer


def play():
    job = json.loads(os.environ["CHANGECAP_TEST_JOB"])
    sys.path.insert(0, job["tests"])
    sys.dont_write_bytecode = True
    outcomes, stray = {}, []
    sys.excepthook = lambda *error: stray.append("".join(traceback.format_exception(*error)))
    try:
        import analyst
        import scenarios

        user = analyst.Analyst(job)
        for scenario in scenarios.ALL:
            try:
                scenario(user)
            except Exception:
                stray.append(traceback.format_exc() + "\n".join(user.messages))
            outcomes[scenario.__name__] = "\n".join(stray) or "passed"
            Path(job["folder"], "outcomes.json").write_text(json.dumps(outcomes))
            stray.clear()
            user.messages.clear()
        QgsSettings().sync()
    except Exception:
        traceback.print_exc(file=sys.__stderr__)
    os._exit(0)


QTimer.singleShot(300, play)
