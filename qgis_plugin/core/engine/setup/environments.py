"""A virtual environment that works, also on the Pythons that come with QGIS."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from . import windows
from .commands import Cause, Commands, SetupError
from .interpreters import PIP_FLAGS, Interpreter

_STANDARD_LIBRARY = "import ctypes, sqlite3, ssl, zlib"


def python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _configuration(folder: Path) -> dict[str, str]:
    lines = (folder / "pyvenv.cfg").read_text("utf-8").splitlines()
    return {key.strip(): value.strip() for key, _, value in (one.partition("=") for one in lines)}


def has_lost_its_base(python: str) -> bool:
    """On Windows each QGIS release has a folder of its own, and takes its Python with it."""
    try:
        return not os.path.isdir(_configuration(Path(python).parents[1])["home"])
    except (OSError, ValueError, KeyError, IndexError):  # not a virtual environment
        return False


class Environment:
    """`wheels` is a folder to install from in place of the network. With `pin_home`, the
    environment is told where its base's library lies, for a base that cannot find it."""

    def __init__(
        self,
        commands: Commands,
        base: Interpreter,
        folder: Path,
        wheels: str = "",
        pin_home: bool = False,
    ) -> None:
        self.commands, self.base, self.folder = commands, base, folder
        self.wheels, self.pin_home = wheels, pin_home
        self.python = python_in(folder)
        self._pip: Sequence[object] = ()

    def create(self) -> None:
        """Empty, but for pip. Whatever the folder held is gone."""
        shutil.rmtree(self.folder, ignore_errors=True)
        arguments = ("-m", "venv", "--clear", "--without-pip", self.folder)
        self.commands.run(self.base.path, *arguments, **self.base.variables)
        if self.pin_home:
            values = {**_configuration(self.folder), "home": str(self.base.prefix)}
            text = "".join(f"{key} = {value}\n" for key, value in values.items())
            (self.folder / "pyvenv.cfg").write_text(text, "utf-8")
        if os.name == "nt":
            text = "".join(f"{line}\n" for line in windows.start_up_lines(self.base))
            (self.folder / "Lib/site-packages/base_dlls.pth").write_text(text, "ascii")
        self.commands.run(self.python, "-c", _STANDARD_LIBRARY)
        self._pip = self._find_pip()

    def _find_pip(self) -> Sequence[object]:
        """Debian's Python cannot put pip into an environment, but may lend its own."""
        try:
            self.commands.run(self.python, "-m", "ensurepip")
            return (self.python, "-m", "pip")
        except SetupError as error:
            if error.cause is not Cause.OTHER:
                raise
        wheels = Path(self.wheels).glob("pip-*.whl") if self.wheels else ()
        for pip in (
            *((self.python, wheel / "pip") for wheel in wheels),
            (self.base.path, "-m", "pip", "--python", self.python),
        ):
            if self.commands.attempt(*pip, "--version"):
                return pip
        raise SetupError(Cause.NO_PIP, self.base.path)

    def install(self, requirements: Sequence[str], cache: Path, index: str = "") -> None:
        """From the wheels if there are any; otherwise from `index`, or from pip's usual one."""
        source: Sequence[str] = ("--index-url", index) if index else ()
        if self.wheels:
            source = ("--no-index", "--find-links", Path(self.wheels).as_uri())
        flags = (*PIP_FLAGS, "--no-compile", "--cache-dir", cache, *source)
        self.commands.run(*self._pip, "install", *flags, *requirements)
