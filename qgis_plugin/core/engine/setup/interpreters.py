"""Finds the Pythons on this computer, and fetches one with uv where none will do."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .commands import Cause, Commands, SetupError

OLDEST = (3, 10)
MANAGED_VERSION = "3.12"
PIP_FLAGS = ("--disable-pip-version-check", "--no-input", "--no-user", "--only-binary", ":all:")
_PROBE = (
    "import json, sys;"
    "print(json.dumps([sys.version_info[:2], sys.maxsize > 2**32, sys.base_prefix]))"
)
# An application on macOS does not get the shell's PATH.
_MAC_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin")


class Interpreter(NamedTuple):
    path: str
    version: tuple[int, int]
    is_64_bit: bool
    prefix: Path
    variables: dict[str, str]  # that it cannot start without

    @property
    def version_text(self) -> str:
        return "{}.{}".format(*self.version)

    @property
    def suits(self) -> bool:
        return self.is_64_bit and self.version >= OLDEST


class Host(NamedTuple):
    """QGIS's `sys.prefix` and `sys.executable`; on Windows and macOS the latter is QGIS itself."""

    prefix: str = sys.prefix
    executable: str = sys.executable


def probe(commands: Commands, path: str, host: Host) -> Interpreter | None:
    """The Python in QGIS's macOS bundle starts only when PYTHONHOME tells it where it is."""
    for variables in ({}, {"PYTHONHOME": host.prefix}):
        printed = commands.attempt(path, "-c", _PROBE, **variables)
        try:
            version, is_64_bit, prefix = json.loads((printed or "").splitlines()[-1])
        except (IndexError, ValueError):
            continue
        return Interpreter(path, tuple(version), is_64_bit, Path(prefix), variables)
    return None


def _paths(host: Host) -> list[str]:
    """QGIS's own first: it is there, and an administrator has allowed it to run."""
    prefix, programs = Path(host.prefix), Path(host.executable).parent
    versioned = [f"python3.{minor}" for minor in range(14, 8, -1)]
    own = [
        str(folder / name)
        for folder in (prefix, prefix / "bin", programs, programs / "bin")
        for name in ("python.exe", "python3", *versioned, "python")
    ]
    folders = [*os.get_exec_path(), *(_MAC_FOLDERS if sys.platform == "darwin" else ())]
    others = [
        shutil.which(name, path=os.pathsep.join(folders))
        for name in ("python3", *versioned, "py", "python")
    ]
    # That one only opens a dialog which offers Apple's developer tools.
    stub = "/usr/bin/python3" if sys.platform == "darwin" else ""
    return [p for p in dict.fromkeys([*own, *others]) if p and p != stub and os.path.isfile(p)]


def installed(commands: Commands, host: Host, named: str = "") -> Iterator[Interpreter]:
    """Each Python that starts, once; or only the `named` one."""
    seen = set()
    for path in [named] if named else _paths(host):
        found = probe(commands, path, host)
        if found and (found.prefix, found.version) not in seen:
            seen.add((found.prefix, found.version))
            yield found


def fetched(commands: Commands, helper: Interpreter, folder: Path, scratch: Path) -> Interpreter:
    """Any Python with pip can fetch uv, and uv a Python that stands alone, into `folder`."""
    tools = scratch / "uv"
    install = ("-m", "pip", "install", *PIP_FLAGS, "--no-cache-dir", "--upgrade", "--target", tools)
    commands.run(helper.path, *install, "uv>=0.11", **helper.variables)
    uv = shutil.which("uv", path=os.pathsep.join(str(tools / one) for one in ("bin", "Scripts")))
    variables = {
        "UV_PYTHON_INSTALL_DIR": str(folder),
        "UV_CACHE_DIR": str(scratch / "uv-cache"),
        "UV_SYSTEM_CERTS": "1",  # an office's own certificates
    }
    try:
        commands.run(
            uv, "python", "install", "--no-bin", "--no-registry", MANAGED_VERSION, **variables
        )
        find = ("python", "find", "--managed-python", "--system", "--no-project", MANAGED_VERSION)
        path = commands.run(uv, *find, **variables).strip()
    except SetupError as error:
        if error.cause is Cause.CERTIFICATE:
            raise
        words = " ".join(error.output.split())
        raise SetupError(Cause.UV, words[max(0, words.find("error:")) :], error.output) from error
    found = probe(commands, path, Host())
    if found is None:
        raise SetupError(Cause.UV, f"{path} does not start")
    return found
