"""Child processes that inherit nothing of QGIS's Python, GDAL or PROJ."""

from __future__ import annotations

import contextlib
import os
import queue
import subprocess  # nosec B404
import sys
import threading
from collections import deque
from collections.abc import Sequence
from typing import IO, Callable
from urllib.parse import quote

from qgis.core import QgsApplication, QgsNetworkAccessManager, QgsSettings

_INHERITED = (
    "PYTHON __PYVENV VIRTUAL_ENV PROJ_ GDAL_DATA GDAL_DRIVER_PATH GDAL_PLUGIN GEOTIFF_CSV "
    "LD_LIBRARY_PATH LD_PRELOAD DYLD_ QT_ PIP_USER PIP_PREFIX PIP_TARGET"
).split()
_SHARED_PREFIXES = ("/", "/usr", "/usr/local")


def proxy_variables() -> dict[str, str]:
    settings = QgsSettings()
    host, port, user, password, kind, authcfg = (
        settings.value(f"proxy/{name}", "", str)
        for name in ("proxyHost", "proxyPort", "proxyUser", "proxyPassword", "proxyType", "authcfg")
    )
    if not settings.value("proxy/proxyEnabled", False, bool) or not host or kind == "DefaultProxy":
        return {}
    if authcfg:
        proxy = QgsNetworkAccessManager.instance().fallbackProxy()
        user, password = proxy.user(), proxy.password()
    login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
    scheme = "socks5" if kind == "Socks5Proxy" else "http"
    url = f"{scheme}://{login}{host}" + (f":{port}" if port else "")
    return dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), url)


def clean_environment() -> dict[str, str]:
    """A copy; QGIS's own is never altered."""
    clean = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(tuple(_INHERITED))
    }
    roots = (QgsApplication.prefixPath(), sys.prefix, os.environ.get("OSGEO4W_ROOT"))
    own = tuple(
        os.path.normcase(os.path.realpath(root)) + os.sep
        for root in roots
        if root and root not in _SHARED_PREFIXES
    )
    clean["PATH"] = os.pathsep.join(
        entry
        for entry in clean.get("PATH", os.defpath).split(os.pathsep)
        if not (os.path.normcase(os.path.realpath(entry)) + os.sep).startswith(own)
    )
    return {**clean, "PYTHONUTF8": "1", "PYTHONIOENCODING": "utf-8", **proxy_variables()}


class Child:
    """Its stdout is read line by line, without blocking. `tail` has its last words on stderr."""

    def __init__(
        self, command: Sequence[object], environment: dict[str, str] | None = None
    ) -> None:
        self.process = subprocess.Popen(  # nosec B603
            [str(part) for part in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment or clean_environment(),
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
