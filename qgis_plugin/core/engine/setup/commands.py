"""Runs Python, pip and uv, and tells from their complaints why one failed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import Callable

from ..child import CERTIFICATE_FILES, Process


class Cause(Enum):
    DISK_FULL = auto()
    LONG_PATH = auto()
    SOCKS = auto()
    PROXY_LOGIN = auto()
    CERTIFICATE = auto()
    CERTIFICATE_FILE = auto()
    PROXY = auto()
    NETWORK = auto()
    NO_WHEEL = auto()
    MEDIA_FEATURES = auto()
    VISUAL_CPP = auto()
    DENIED = auto()
    NO_PYTHON = auto()
    NO_PIP = auto()
    UV = auto()
    LIBRARIES = auto()
    OLD_CARD = auto()
    OTHER = auto()


# In order: pip also says that a package does not exist when it could not ask.
_SIGNS = {
    Cause.DISK_FULL: r"No space left|not enough space|quota exceeded",
    Cause.LONG_PATH: r"Long Path support|WinError 206",
    Cause.SOCKS: r"dependencies for SOCKS",
    Cause.PROXY_LOGIN: r"failed: 407|407 (Client Error|Proxy)",
    Cause.CERTIFICATE: r"CERTIFICATE_VERIFY_FAILED|invalid peer certificate",
    Cause.CERTIFICATE_FILE: r"NO_CERTIFICATE_OR_CRL|suitable TLS CA certificate",
    Cause.PROXY: r"ProxyError",
    Cause.NETWORK: r"NewConnectionError|NameResolution|Timeout|timed out|Connection(Reset)?Error",
    Cause.NO_WHEEL: r"No matching distribution|ResolutionImpossible",
    Cause.MEDIA_FEATURES: r"DLL load failed while importing cv2",
    Cause.VISUAL_CPP: r"DLL load failed",
    Cause.DENIED: r"Permission denied|Access is denied|WinError (5|32|225|1260)\b",
}


class SetupError(Exception):
    """`detail` is the line that tells most, `output` the rest; `python` is a version."""

    def __init__(self, cause: Cause, detail: str = "", output: str = "") -> None:
        super().__init__(f"{cause.name}: {detail}")
        self.cause, self.detail, self.output = cause, detail, output
        self.python = ""


def failure_from(output: str) -> SetupError:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith("[notice]")]
    for cause, sign in _SIGNS.items():
        for line in reversed(lines):
            # A connection that failed once or twice, and then held, is not the cause.
            if re.search(sign, line) and not re.search(r"Retry\(total=[1-9]", line):
                return SetupError(cause, line, output)
    return SetupError(Cause.OTHER, lines[-1] if lines else "", output)


class Commands:
    """`on_line` gets each printed line, and "" while waiting. It may raise, to cancel."""

    def __init__(self, environment: Mapping[str, str], on_line: Callable[[str], None]) -> None:
        self._environment, self._on_line = dict(environment), on_line
        if office := environment.get("PIP_CERT"):
            self._environment.update(dict.fromkeys(CERTIFICATE_FILES, office))

    def run(self, *command: object, **variables: str) -> str:
        """Returns what it printed."""
        try:
            child = Process(command, {**self._environment, **variables})
        except OSError as error:
            raise failure_from(f"{command[0]}: {error}") from error
        printed = ""
        try:
            while (line := child.read()) is not None:
                self._on_line(line)
                printed += line
            code = child.process.wait()
        finally:
            complaints = child.stop()
        if code:
            raise failure_from(complaints or printed or f"{command[0]} ended with code {code}")
        return printed

    def attempt(self, *command: object, **variables: str) -> str | None:
        """None if it failed."""
        try:
            return self.run(*command, **variables)
        except SetupError:
            return None
