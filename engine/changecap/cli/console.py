"""Shows a command's events and errors, to a person or as JSON lines."""

from __future__ import annotations

import json
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import Any

import click

from changecap import events
from changecap.errors import InputError
from changecap.events import ErrorEvent, Event, ProgressEvent

_LOG_SECONDS = 10
_INTERRUPTED = 130


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(1, round(seconds))} s"
    return f"{round(seconds / 60)} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def as_line(event: Event) -> str:
    return json.dumps(event, default=str)  # a path among an error's facts or a verb's results


def error_event(error: BaseException) -> ErrorEvent:
    mendable = isinstance(error, InputError | click.UsageError)
    code, facts = "input" if mendable else "internal", {}
    if isinstance(error, InputError):
        code, facts = error.code, error.facts
    return {
        "event": "error",
        "message": str(error) if mendable else f"ChangeCap failed: {error!r}. Please report this.",
        "kind": type(error).__name__,
        "mendable": mendable,
        "code": code,
        "facts": facts,
    }


class Console(ExitStack):
    """A listener. Progress and warnings go to stderr, so that stdout holds only the outcome."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json
        self._bar: Any = None
        self._logged = time.monotonic()

    def __call__(self, event: Event) -> None:
        if self.as_json:
            click.echo(as_line(event))
        elif event["event"] == "warning":
            click.echo(f"Warning: {event['message']}", file=sys.stderr)
        elif event["event"] == "progress":
            self._progress(event)
        elif event["event"] == "plan":
            click.echo(
                f"{event['tiles']:,} tile(s), {event['area_km2']:,.2f} km² at "
                f"{event['pixel_m']:.3g} m, "
                f"on {event['device']}"
            )
            for source in event["sources"]:
                click.echo(
                    f"  {source['name']}: bands {','.join(map(str, source['bands']))} "
                    f"({source['bands_reason']}); stretch {source['stretch'][0][0]:.5g} to "
                    f"{source['stretch'][1][0]:.5g} ({source['stretch_reason']})"
                )

    def _progress(self, event: ProgressEvent) -> None:
        left = f"{duration(event['seconds_left'])} left" if event.get("seconds_left") else ""
        losses = (f"{name} {loss:.3f}" for name, loss in event.get("losses", {}).items())
        detail = "  ".join(filter(None, (f"{event['done']:,}/{event['total']:,}", left, *losses)))
        if self._bar is None and sys.stderr.isatty():
            from rich import console, progress

            columns = ("{task.description}", progress.BarColumn(), "{task.fields[detail]}")
            self._bar = progress.Progress(
                *columns, console=console.Console(stderr=True), transient=True
            )
            self.enter_context(self._bar).add_task("", detail="")
        if self._bar is not None:
            self._bar.update(
                0,
                description=event["stage"],
                completed=event["done"],
                total=event["total"],
                detail=detail,
            )
        elif time.monotonic() - self._logged > _LOG_SECONDS:
            self._logged = time.monotonic()
            click.echo(f"{event['stage']}  {detail}", err=True)

    def finish(self, outcome: Any, text: str) -> None:
        self.close()
        click.echo(as_line(events.done(outcome)) if self.as_json else text)

    def warn(self, messages: list[str]) -> None:
        for message in messages:
            self(events.warning(message))


def with_console(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--json`, hands the command a console, and turns errors into exit codes."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON event a line.")
    @wraps(command)
    def guarded(as_json: bool, **arguments: Any) -> None:
        try:
            with Console(as_json) as console:
                command(console, **arguments)
        except KeyboardInterrupt:
            click.echo("Stopped. The same command carries on from here.", err=True)
            sys.exit(_INTERRUPTED)
        except BrokenPipeError:
            raise
        except Exception as error:
            event = error_event(error)
            if not event["mendable"]:
                traceback.print_exc()
            if as_json:
                click.echo(as_line(event))
            click.echo(f"Error: {event['message']}", err=True)
            sys.exit(2 if event["mendable"] else 1)

    return guarded
