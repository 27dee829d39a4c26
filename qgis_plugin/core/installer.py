"""Builds the engine's own Python environment in the QGIS profile."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Callable

from .common import ROOT, Event, Stopped, UserError, home, log, save_setting, setting, tr
from .engine import Engine, engine_python, python_in
from .processes import Child, proxy_variables

_CPU_RUNTIME = "onnxruntime>=1.20"
# The oldest driver for CUDA 13, and for CUDA 12, with the runtimes built on each.
_GPU_RUNTIMES = ((580, ">=1.27"), (528, ">=1.21,<1.27"))
_SUITABLE = (
    "import sys, ssl, sqlite3, ctypes, venv;"
    "sys.exit(sys.version_info < (3, 10) or sys.maxsize < 2**32)"
)


def environment_folder() -> Path:
    return home() / "engine"


def requirements() -> list[str]:
    listing = (ROOT / "pyproject.toml").read_text("utf-8").split("\ndependencies = [")[1]
    return re.findall(r'"(.+)"', listing.split("\n]")[0])


def is_ready() -> bool:
    """False too after an upgrade of the plugin that needs other libraries."""
    current = os.environ.get("CHANGECAP_PYTHON") or setting("requirements") == " ".join(
        requirements()
    )
    return bool(engine_python() and current)


def runtime_for(driver: str) -> tuple[str, str]:
    """The requirement that suits an NVIDIA driver's version, and why if it is the CPU's."""
    found = re.match(r"\s*(\d+)\.", driver)
    if not found:
        return _CPU_RUNTIME, tr("no NVIDIA driver was found")
    for oldest, versions in _GPU_RUNTIMES:
        if int(found[1]) >= oldest:
            return f"onnxruntime-gpu[cuda,cudnn]{versions}", ""
    return _CPU_RUNTIME, tr("NVIDIA driver {0} is too old; 528 or later is needed").format(
        driver.split()[0]
    )


def _interpreters() -> Iterator[str]:
    """Never `sys.executable`: on Windows and macOS that is QGIS itself."""
    folders = (
        Path(sys.prefix),
        Path(sys.prefix, "bin"),
        Path(sys.executable).parent,
        Path(sys.executable).parent / "bin",
    )
    names = ("python.exe", "python3", f"python3.{sys.version_info.minor}")
    own = [str(folder / name) for folder in folders for name in names]
    others = ["python3", *(f"python3.{minor}" for minor in range(14, 9, -1)), "py", "python"]
    yield from dict.fromkeys(
        p for p in (*own, *map(shutil.which, others)) if p and os.path.isfile(p)
    )


def remove() -> None:
    save_setting("python", "")
    for folder in (environment_folder(), home() / "tools"):
        shutil.rmtree(folder, ignore_errors=True)
    if environment_folder().exists():
        raise UserError(
            tr("{0} is in use. Close other QGIS windows and try again.").format(
                environment_folder()
            )
        )


class Installer:
    """`python` and `wheels` are the user's own interpreter and offline folder, if any."""

    def __init__(
        self,
        on_event: Callable[[Event], None],
        cancelled: Callable[[], bool],
        python: str = "",
        wheels: str = "",
        gpu: bool = True,
    ) -> None:
        self.on_event, self.cancelled = on_event, cancelled
        self.python, self.wheels, self.gpu = python, wheels, gpu
        self._percent, self._complaint = 0.0, ""

    def _say(self, text: str, percent: float) -> None:
        self._percent = percent
        self.on_event({"event": "progress", "stage": text, "done": percent, "total": 100})

    def _run(self, *command: object, environment: dict[str, str] | None = None) -> str | None:
        """What it printed, or None if it failed."""
        try:
            child = Child(command, environment)
        except OSError as error:
            self._complaint = str(error)
            return None
        printed = ""
        try:
            while (line := child.read()) is not None:
                if self.cancelled():
                    raise Stopped
                printed += line
                if found := re.match(r"(Collecting|Installing) [\w-]+", line):
                    text = tr("Unpacking") if found[1] == "Installing" else found[0]
                    self._say(text, self._percent + (85 - self._percent) / 16)
            failed = child.process.wait()
        finally:
            self._complaint = child.stop()
        if failed:
            log(self._complaint)
        return None if failed else printed

    def _pip_flags(self) -> list[str]:
        flags = ["--disable-pip-version-check", "--no-input", "--only-binary", ":all:"]
        return flags + (["--no-index", "--find-links", self.wheels] if self.wheels else [])

    def _create(self) -> list[object]:
        """Makes the empty environment, and returns the pip command that installs into it."""
        folder, candidates = (
            environment_folder(),
            [self.python] if self.python else list(_interpreters()),
        )
        for base in candidates:
            if self._run(base, "-c", _SUITABLE) is None:
                continue
            if self._run(base, "-m", "venv", "--clear", folder) is not None:
                return [python_in(folder), "-m", "pip"]
            # Debian's Python cannot put pip into an environment, but may have one of its own.
            borrowed = [base, "-m", "pip", "--python", python_in(folder)]
            if self._run(
                base, "-m", "venv", "--clear", "--without-pip", folder
            ) is not None and self._run(*borrowed, "--version"):
                return list(borrowed)
        if not self.python and not self.wheels and any(map(self._provision, candidates)):
            return [python_in(folder), "-m", "pip"]
        raise UserError(
            tr(
                "{0} is not a 64-bit Python 3.10 or later with venv and pip. "
                "Install one (on Debian and "
                "Ubuntu, the package python3-venv), and name it under Advanced if it is not found."
            ).format(self.python or tr("The Python on this computer"))
        )

    def _provision(self, old_python: str) -> bool:
        """An old QGIS's Python can still fetch uv, and uv a newer Python."""
        tools = home() / "tools"
        own = {**os.environ, **proxy_variables(), "UV_PYTHON_INSTALL_DIR": str(tools / "python")}
        self._run(
            old_python,
            "-m",
            "pip",
            "install",
            *self._pip_flags(),
            "--target",
            tools,
            "uv",
            environment=own,
        )
        uv = shutil.which(
            "uv", path=os.pathsep.join(str(tools / name) for name in ("bin", "Scripts"))
        )
        own = {name: value for name, value in own.items() if not name.startswith("PYTHON")}
        arguments = ("venv", "--clear", "--seed", "--python", "3.12", environment_folder())
        return bool(uv) and self._run(uv, *arguments, environment=own) is not None

    def _install(self, pip: Sequence[object], *packages: str) -> None:
        if self._run(*pip, "install", *self._pip_flags(), "--no-compile", *packages) is None:
            remedy = tr(
                "Check the connection, the disk's free space and QGIS's proxy settings, "
                "then try again."
            )
            if self.wheels:
                remedy = tr(
                    "Put wheels of all requirements, for this Python and system, in the folder."
                )
            cause = (self._complaint.splitlines() or [""])[-1]
            raise UserError(
                tr("The engine's libraries could not be installed ({0}). {1}").format(cause, remedy)
            )

    def _prove(self, python: object) -> Event:
        self._say(tr("Trying the models"), 90)
        with Engine(str(python)) as engine:
            facts = engine.call("doctor", {}, cancelled=self.cancelled)
        if facts["problems"]:
            raise UserError(" ".join(facts["problems"]))
        return facts

    def _build(self) -> str:
        self._say(tr("Looking for Python"), 2)
        remove()
        pip = self._create()
        self._say(tr("Downloading"), 10)
        self._install(pip, *requirements())
        runtime, why_cpu = _CPU_RUNTIME, tr("as asked")
        if self.gpu:
            driver = self._run("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")
            runtime, why_cpu = runtime_for(driver or "")
        if not why_cpu:
            try:
                self._install(pip, runtime)
                device = str(self._prove(python_in(environment_folder()))["device"])
                if not device.startswith("CPU"):
                    return device
                why_cpu = device[len("CPU (") : -1]
            except UserError as error:
                why_cpu = str(error)
            self._run(*pip, "uninstall", "--yes", "onnxruntime-gpu")
        self._install(pip, _CPU_RUNTIME)
        self._prove(python_in(environment_folder()))
        return f"CPU ({why_cpu})"

    def __call__(self) -> str:
        """Returns the device in words. An interpreter that has the libraries is used as it is."""
        if self.wheels and not os.path.isdir(self.wheels):
            raise UserError(
                tr("The wheels folder {0} does not exist. Choose another.").format(self.wheels)
            )
        python, device = self.python, ""
        try:
            device = self._prove(python)["device"] if python else ""
        except UserError as error:
            log(str(error))
        if not device:
            python, device = str(python_in(environment_folder())), self._build()
        for name, value in (
            ("python", python),
            ("device", device),
            ("requirements", " ".join(requirements())),
        ):
            save_setting(name, value)
        return str(device)
