"""The engine's side of the pipe to QGIS: requests in, events out, one JSON object a line.

Each request ends in one `done` or `error` event. The line `{"verb": "cancel"}` stops the latest
request. When stdin closes, the engine exits.
"""

from __future__ import annotations

import inspect
import json
import os
import queue
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, cast

from changecap import api, dataset_api, events, report_api, training_api
from changecap.cli.console import as_line, error_event
from changecap.errors import Cancelled, InputError
from changecap.events import Event, Listener, Request
from changecap.imagery.synthetic import parcel_options, write_demo
from changecap.options import name_controls

_HEARTBEAT_SECONDS = 2
_VERBS: dict[str, Callable[..., Any]] = {
    "caption": api.caption,
    "describe": api.describe,
    "series": api.series,
    "reconcile": api.reconcile,
    "updates": api.updates,
    "merge": api.merge,
    "plan": api.plan,
    "explain": api.explain,
    "caption_point": api.caption_point,
    "demo": api.demo,
    "demo_images": lambda folder: {
        "images": write_demo(Path(folder)),
        "parcels": parcel_options(Path(folder)),
    },
    "doctor": api.doctor,
    "models": api.models,
    "report": report_api.report,
    "parcels": report_api.parcels,
    "table_fields": report_api.table_fields,
    "atlas": report_api.atlas,
    "dataset": dataset_api.dataset,
    "train": training_api.train,
    "training_device": lambda: {"device": training_api.training_device()._asdict()},
    "evaluate": training_api.evaluate,
    "export": training_api.export,
}
# The key of `done` for a verb that returns no fields of its own, as on the command line.
_RETURNED_AS = {"models": "models", "evaluate": "scores", "export": "model"}


def _private_pipes() -> tuple[IO[str], IO[str]]:
    """A library's stray print must not land among the events; and on Windows, loading a DLL
    hangs while another thread waits on the real stdin."""
    requests, answers = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return os.fdopen(requests, encoding="utf-8"), os.fdopen(answers, "w", 1, "utf-8")


def _parse(line: str) -> Request:
    """A line that is no request gets an error in its turn, like an unknown verb."""
    try:
        request: Request = json.loads(line)
        return {**request, "verb": str(request["verb"])}
    except (ValueError, KeyError, TypeError):
        return {"verb": line.strip()}


def _in_controls(event: Event, request: Request) -> Event:
    """The event with the plugin's controls in its messages, where the request names any."""
    if "controls" not in request:
        return event

    def reworded(message: str) -> str:
        return name_controls(message, request["verb"], request["controls"])

    fields: Any = dict(event)
    if "message" in fields:
        fields["message"] = reworded(fields["message"])
    if "warnings" in fields:
        fields["warnings"] = list(map(reworded, fields["warnings"]))
    return cast(Event, fields)


def _call(request: Request, cancel: threading.Event, send: Listener) -> Event:
    name = request["verb"]
    if name not in _VERBS:
        raise InputError(f"{name} is no request. Use: {', '.join(_VERBS)}.", "unknown_verb")
    parameters = inspect.signature(_VERBS[name]).parameters

    def forward(event: Event) -> None:
        if cancel.is_set() and "cancel" not in parameters:
            raise Cancelled  # a verb that does not watch for it stops at its next event
        if event["event"] != "done":
            send(_in_controls(event, request))

    offered = {"on_event": forward, "cancel": cancel}
    taken = {key: value for key, value in offered.items() if key in parameters}
    outcome = _VERBS[name](**request.get("arguments", {}), **taken)
    return events.done({_RETURNED_AS[name]: outcome} if name in _RETURNED_AS else outcome)


def _answer(request: Request, cancel: threading.Event, send: Listener) -> Event:
    try:
        return _in_controls(_call(request, cancel, send), request)
    except Cancelled:
        return events.done({"partial": True})
    except Exception as error:
        if not isinstance(error, InputError):
            traceback.print_exc()
        return _in_controls(error_event(error), request)


def serve_requests() -> None:
    requests, answers = _private_pipes()
    waiting: queue.Queue[tuple[Request, threading.Event]] = queue.Queue()
    sending, busy = threading.Lock(), threading.Event()

    def send(event: Event) -> None:
        with sending:
            answers.write(as_line(event) + "\n")

    def listen() -> None:
        cancel = threading.Event()
        try:
            for request in map(_parse, filter(str.strip, requests)):
                if request["verb"] == "cancel":
                    cancel.set()
                else:
                    waiting.put((request, cancel := threading.Event()))
        finally:
            os._exit(0)  # QGIS is gone; finished blocks are in the store

    def beat() -> None:
        while busy.wait():
            send({"event": "heartbeat"})
            time.sleep(_HEARTBEAT_SECONDS)

    for work in (listen, beat):
        threading.Thread(target=work, daemon=True).start()
    while True:
        request, cancel = waiting.get()
        busy.set()
        ending = _answer(request, cancel, send)
        busy.clear()
        send(ending)
