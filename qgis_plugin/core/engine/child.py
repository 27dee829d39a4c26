"""A child process that is read without blocking, and an environment cleared of QGIS."""

from __future__ import annotations

import contextlib
import os
import queue
import subprocess  # nosec B404
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from typing import IO, Callable

_INHERITED = (
    "PYTHON __PYVENV VIRTUAL_ENV PROJ_ GDAL_DATA GDAL_DRIVER_PATH GDAL_PLUGIN GEOTIFF_CSV "
    "LD_LIBRARY_PATH LD_PRELOAD DYLD_ QT_ PIP_USER PIP_PREFIX PIP_TARGET"
).split()
# Each of them outranks PIP_CERT in pip, or the system's own certificates in uv.
CERTIFICATE_FILES = ("CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")
_SHARED_PREFIXES = ("/", "/usr", "/usr/local")


def _as_folder(path: str) -> str:
    return os.path.normcase(os.path.realpath(path)) + os.sep


def without_qgis(environment: Mapping[str, str], prefixes: Sequence[str]) -> dict[str, str]:
    """A copy with nothing of QGIS's Python, GDAL, PROJ or certificates. It lies in `prefixes`."""
    clean = {
        name: value
        for name, value in environment.items()
        if not name.upper().startswith(tuple(_INHERITED))
    }
    osgeo4w = environment.get("OSGEO4W_ROOT", "")
    own = tuple(_as_folder(p) for p in (*prefixes, osgeo4w) if p and p not in _SHARED_PREFIXES)
    for name in (*CERTIFICATE_FILES, "SSL_CERT_DIR"):
        if clean.get(name) and _as_folder(clean[name]).startswith(own):
            del clean[name]
    entries = clean.get("PATH", os.defpath).split(os.pathsep)
    entries = [entry for entry in entries if not _as_folder(entry).startswith(own)]
    if osgeo4w and os.name == "nt":
        # Last, for a Windows without the Visual C++ runtime: QGIS's Python starts on this copy.
        entries.append(os.path.join(osgeo4w, "bin"))
    own_values = {"PYTHONUTF8": "1", "PYTHONIOENCODING": "utf-8", "ORT_DISABLE_TELEMETRY": "1"}
    return {**clean, **own_values, "PATH": os.pathsep.join(entries)}


class Process:
    """Its stdout is read line by line, without blocking. `tail` has its last words on stderr."""

    def __init__(self, command: Sequence[object], environment: Mapping[str, str]) -> None:
        self.process = subprocess.Popen(  # nosec B603
            [str(part) for part in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            cwd=os.path.expanduser("~") if os.path.isdir(os.path.expanduser("~")) else None,
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._lines: queue.Queue[str | None] = queue.Queue()
        self.tail: deque[str | None] = deque(maxlen=30)
        streams = ((self.process.stdout, self._lines.put), (self.process.stderr, self.tail.append))
        self._pumps = [threading.Thread(target=_pump, args=pair, daemon=True) for pair in streams]
        for pump in self._pumps:
            pump.start()

    def read(self) -> str | None:
        """A line; "" where none came within a moment; None once the child has ended."""
        try:
            return self._lines.get(timeout=0.05)
        except queue.Empty:
            return ""

    def write(self, line: str) -> None:
        with contextlib.suppress(OSError, ValueError):  # `read` will tell of a dead child
            print(line, file=self.process.stdin, flush=True)

    def stop(self) -> str:
        """Returns what it wrote on stderr."""
        with contextlib.suppress(OSError):
            if self.process.stdin:
                self.process.stdin.close()  # also ends an engine behind Windows' venv launcher
        self.process.kill()
        self.process.wait()
        self._pumps[1].join(0.5)
        return "".join(filter(None, list(self.tail))).strip()


def _pump(stream: IO[str], put: Callable[[str | None], None]) -> None:
    with stream:
        for line in stream:
            put(line)
    put(None)
