"""The engine's side of the pipe to QGIS: requests in, events out, one JSON object a line.

A request is `{"verb": ..., "arguments": {...}}` and ends in one `done` or `error` event. The line
`{"verb": "cancel"}` stops the latest request. When stdin closes, the engine exits.
"""

from __future__ import annotations

import json
import os
import queue
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from changecap import api, training_api
from changecap.cli.console import Event, done_event, error_event
from changecap.errors import Cancelled, InputError
from changecap.imagery.synthetic import write_demo

_HEARTBEAT_SECONDS = 2
_LONG_VERBS: dict[str, Callable[..., Any]] = {
    "caption": api.caption,
    "describe": api.describe,
    "plan": api.plan,
}
_SHORT_VERBS: dict[str, Callable[..., Any]] = {
    "report": api.report,
    "explain": api.explain,
    "caption_point": api.caption_point,
    "dataset": training_api.dataset,
    "doctor": api.doctor,
    "demo_images": lambda folder: {"images": [str(path) for path in write_demo(Path(folder))]},
}


def _private_pipes() -> tuple[IO[str], IO[str]]:
    """A library's stray print must not land among the events; and on Windows, loading a DLL
    hangs while another thread waits on the real stdin."""
    requests, events = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return os.fdopen(requests, encoding="utf-8"), os.fdopen(events, "w", 1, "utf-8")


def _answer(request: Event, cancel: threading.Event, send: Callable[[Event], None]) -> Event:
    def forward(event: Event) -> None:
        if event["event"] != "done":
            send(event)

    verb, arguments = request["verb"], request.get("arguments", {})
    try:
        if verb in _LONG_VERBS:
            return done_event(_LONG_VERBS[verb](**arguments, on_event=forward, cancel=cancel))
        return done_event(_SHORT_VERBS[verb](**arguments))
    except Cancelled:
        return {"event": "done", "partial": True}
    except Exception as error:
        if not isinstance(error, InputError):
            traceback.print_exc()
        return error_event(error)


def serve_requests() -> None:
    requests, events = _private_pipes()
    waiting: queue.Queue[tuple[Event, threading.Event]] = queue.Queue()
    sending, busy = threading.Lock(), threading.Event()

    def send(event: Event) -> None:
        with sending:
            events.write(json.dumps(event) + "\n")

    def listen() -> None:
        cancel = threading.Event()
        try:
            for request in map(json.loads, requests):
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
