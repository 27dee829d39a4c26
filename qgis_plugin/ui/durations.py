"""Seconds in words."""

from ..core.common import tr
from ..core.engine.protocol import Event


def duration(seconds: float) -> str:
    if seconds < 100:
        return tr("{0} s").format(max(1, round(seconds)))
    if seconds < 6000:
        return tr("{0} min").format(round(seconds / 60))
    return tr("{0:.1f} h").format(seconds / 3600)


def time_left(progress: Event) -> str:
    """A clause to append, or "" where the engine does not know yet."""
    seconds = progress.get("seconds_left")
    return tr(", {0} left").format(duration(seconds)) if seconds else ""
