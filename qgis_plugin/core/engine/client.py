"""The plugin's side of the pipe to the engine. Calls block, so they belong in a task."""

from __future__ import annotations

import json
import math
import os
import threading
import time
from typing import Any

from ..common import ROOT, Stopped, UserError, log, setting, tr
from ..models import model_shelf
from ..options import control_titles
from .child import Process
from .processes import clean_environment
from .protocol import Event, EventKind, IsCancelled, Listener, Stage, Verb, ignore, warning

_START = "import sys; sys.path[0] = sys.argv.pop(1); from changecap.cli.main import main; main()"
_SILENCE_SECONDS = 180  # the engine beats every two; a virus scanner can hold up its first start
# How long a cancelled engine may go on, by stage: it has tiles to finish, or a result to save.
_GRACE_SECONDS = {Stage.TILES: 8.0, Stage.WRITING: math.inf}
_SHORT_GRACE_SECONDS = 1.5


def engine_python() -> str:
    """The interpreter that has the engine's libraries, or "" before set-up."""
    chosen = os.environ.get("CHANGECAP_PYTHON") or setting("python")
    return chosen if os.environ.get("CHANGECAP_PYTHON") or os.path.exists(chosen) else ""


def _environment() -> dict[str, str]:
    """With the profile's models, so that the engine knows them by name too."""
    shelves = filter(None, (os.environ.get("CHANGECAP_MODELS"), str(model_shelf())))
    return {**clean_environment(), "CHANGECAP_MODELS": os.pathsep.join(shelves)}


def concluded(done: Event, on_event: Listener, cancelled: IsCancelled) -> Event:
    """Passes an answer's warnings on, unless the user no longer wants it."""
    if cancelled():
        raise Stopped
    for message in done.get("warnings", ()):
        on_event(warning(message))
    return done


class Engine:
    """Starts on its first call and stays warm until `close`."""

    def __init__(self, python: str = "") -> None:
        self._python = python
        self._lock = threading.Lock()
        self.child: Process | None = None

    def __enter__(self) -> Engine:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> str:
        child, self.child = self.child, None
        return child.stop() if child else ""

    def _started(self) -> Process:
        if self.child and self.child.process.poll() is None:
            return self.child
        self.close()
        python = self._python or engine_python()
        if not python:
            raise UserError(
                tr(
                    "The engine is not set up yet. Press Install in the ChangeCap panel, "
                    "or run changecap:install."
                )
            )
        try:
            self.child = Process([python, "-c", _START, ROOT / "engine", "serve"], _environment())
        except OSError as error:
            message = tr(
                "The engine's Python, {0}, cannot be started ({1}). Press Repair under Engine."
            )
            raise UserError(message.format(python, error.strerror)) from error
        return self.child

    def call(
        self,
        verb: Verb,
        arguments: dict[str, Any],
        on_event: Listener = ignore,
        cancelled: IsCancelled = bool,
    ) -> Event:
        """Returns the `done` event. A cancelled run still returns one if it saved a part."""
        with self._lock:
            if cancelled():
                raise Stopped
            child = self._started()
            child.write(
                json.dumps({"verb": verb, "arguments": arguments, "controls": control_titles(verb)})
            )
            ending = self._listen(child, on_event, cancelled)
            if ending["event"] == EventKind.DONE:
                return ending
            if not ending["mendable"]:
                log(self.close())
            raise UserError(ending["message"], ending["code"], ending["facts"])

    def _listen(self, child: Process, on_event: Listener, cancelled: IsCancelled) -> Event:
        heard, asked, grace = time.monotonic(), 0.0, _SHORT_GRACE_SECONDS
        while (line := child.read()) is not None:
            now = time.monotonic()
            if not asked and cancelled():
                child.write(json.dumps({"verb": Verb.CANCEL}))
                asked = now
            if asked and now - asked > grace:
                break
            if line.startswith("{"):
                heard, event = now, json.loads(line)
                if event["event"] in (EventKind.DONE, EventKind.ERROR):
                    return dict(event)
                grace = max(grace, _GRACE_SECONDS.get(event.get("stage"), 0))
                on_event(event)
            elif not line and now - heard > _SILENCE_SECONDS:
                break
        last_words = self.close()
        if cancelled():
            raise Stopped
        log(last_words)
        message = tr(
            "The engine stopped unexpectedly ({0}). Finished tiles are kept: run again to carry "
            "on. If it recurs, press Repair under Engine."
        )
        cause = last_words.splitlines()[-1] if last_words else f"exit {child.process.returncode}"
        raise UserError(message.format(cause))
