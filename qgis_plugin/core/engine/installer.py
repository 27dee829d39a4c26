"""Installs, repairs and removes the engine's Python environment in the QGIS profile."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from qgis.PyQt.QtCore import QLockFile

from ..common import ROOT, Stopped, UserError, home, log, save_setting, setting, tr
from .client import Engine, engine_python
from .processes import clean_environment
from .protocol import Event, IsCancelled, Listener, Verb, progress
from .setup.builder import Builder, discard, environment_folders
from .setup.commands import Cause, Commands, SetupError, failure_from
from .setup.environments import has_lost_its_base
from .setup.requirements import Requirements
from .setup_messages import explain

BUNDLED_WHEELS = ROOT / "wheels"
_ARE_INSTALLED = "import sys, importlib.metadata as m; list(map(m.version, sys.argv[1:]))"


@lru_cache(maxsize=1)
def requirements() -> Requirements:
    return Requirements.read(ROOT)


def is_ready() -> bool:
    """False too after an upgrade of the plugin that needs other libraries."""
    if os.environ.get("CHANGECAP_PYTHON"):
        return True
    python, current = engine_python(), setting("requirements") == " ".join(requirements().engine)
    return bool(python) and current and not has_lost_its_base(python)


def environments() -> list[Path]:
    return environment_folders(home())


def has_training() -> bool:
    """An interpreter named in CHANGECAP_PYTHON is the user's to equip."""
    return bool(os.environ.get("CHANGECAP_PYTHON")) or "train" in setting("extras").split()


def has_nvidia_card() -> bool:
    return bool(shutil.which("nvidia-smi", path=clean_environment()["PATH"]))


def can_train_on(device: str) -> bool:
    """False where the libraries are missing, or where a GPU is named and they are the CPU's."""
    if not has_training():
        return False
    if device in ("auto", "cpu") or os.environ.get("CHANGECAP_PYTHON"):
        return True
    return setting("training_device_kind") == "cuda" or not has_nvidia_card()


def install_training(device: str, on_event: Listener, cancelled: IsCancelled) -> None:
    """Builds the engine again with torch, and otherwise as the user last chose to build it."""
    choices = (setting("base_python"), setting("wheels"), setting("gpu") != "no")
    Installer(on_event, cancelled, *choices, train_on=device)()


@contextmanager
def _alone() -> Iterator[None]:
    """Two windows on one profile would clear each other's work away."""
    try:
        home().mkdir(parents=True, exist_ok=True)
        lock = QLockFile(str(home() / "installing.lock"))
        lock.setStaleLockTime(0)  # stale only once its process has gone
        if not lock.tryLock(0) and lock.error() == QLockFile.LockError.LockFailedError:
            raise UserError(tr("The engine is already being set up. Wait for that to end."))
        try:
            yield
        finally:
            lock.unlock()
    except OSError as error:
        raise UserError(explain(failure_from(str(error)))) from error


def remove() -> None:
    with _alone():
        for folder in environments():
            if not discard(folder):
                message = tr("{0} is in use. Close other QGIS windows and try again.")
                raise UserError(message.format(folder))
        for name in ("tools", "downloads"):
            discard(home() / name)
        for name in ("python", "device", "extras", "training_device", "training_device_kind"):
            save_setting(name, "")


class Installer:
    """`python` and `wheels` are the user's own interpreter and offline folder, if any.

    `train_on` adds training, for that device. Without it, training stays as it was installed.
    """

    def __init__(
        self,
        on_event: Listener,
        cancelled: IsCancelled,
        python: str = "",
        wheels: str = "",
        gpu: bool = True,
        train_on: str = "",
    ) -> None:
        self.on_event, self.cancelled = on_event, cancelled
        self.python, self.wheels, self.gpu = python, wheels, gpu
        self.trains = bool(train_on) or "train" in setting("extras").split()
        was_on_gpu = gpu and setting("train_on_gpu") != "no"
        self.train_on_gpu = train_on != "cpu" if train_on else was_on_gpu
        self._commands = Commands(clean_environment(), self._follow)
        self._percent = 0.0

    def __call__(self) -> str:
        """Returns the device in words. The engine in use is replaced only by one that works."""
        if self.wheels and not os.path.isdir(self.wheels):
            message = tr("The wheels folder {0} does not exist. Choose another.")
            raise UserError(message.format(self.wheels))
        with _alone():
            self._advance(tr("Looking for Python"))
            python, facts = self._users_own() or self._built()
            for name, value in {
                "python": python,
                "device": facts["device"],
                "requirements": " ".join(requirements().engine),
                "extras": "train" if "torch" in facts else "",
                "base_python": self.python,
                "wheels": self.wheels,
                "gpu": "yes" if self.gpu else "no",
                **self._training_settings(facts),
            }.items():
                save_setting(name, value)
            for folder in environments():
                if not any(folder in Path(kept).parents for kept in (python, self.python)):
                    discard(folder)
        return str(facts["device"])

    def _training_settings(self, facts: Event) -> dict[str, str]:
        if not facts.get("training_device"):
            return {"training_device": "", "training_device_kind": ""}
        kind, reason = (facts["training_device"][key] for key in ("kind", "reason"))
        name = tr("NVIDIA GPU") if kind == "cuda" else tr("CPU")
        return {
            "training_device": f"{name} ({reason})",
            "training_device_kind": kind,
            "train_on_gpu": "yes" if self.train_on_gpu else "no",
        }

    def _advance(self, text: str) -> None:
        """Nobody knows how many steps there will be, so each takes a share of what is left."""
        self._percent += (98 - self._percent) / 24
        self.on_event(progress(text, self._percent, 100))

    def _follow(self, line: str) -> None:
        if self.cancelled():
            raise Stopped
        if found := re.match(r"\s*Downloading (?:\S*/)?(\w+)-\S+\.whl (\(.+\))", line):
            self._advance(tr("Downloading {0} {1}").format(*found.groups()))
        elif line.startswith("Installing collected"):
            self._advance(tr("Unpacking"))
        elif line.startswith(("Collecting", "Processing")):
            self._advance(tr("Collecting the libraries"))

    def _prove(self, python: Path) -> Event:
        self._advance(tr("Trying the models on each device"))
        try:
            with Engine(str(python)) as engine:
                facts = engine.call(Verb.DOCTOR, {}, cancelled=self.cancelled)
                if self.trains and "torch" in facts:
                    self._advance(tr("Trying a training step"))
                    tried = engine.call(Verb.TRAINING_DEVICE, {}, cancelled=self.cancelled)
                    facts["training_device"] = tried.get("device")
        except UserError as error:
            raise SetupError(Cause.LIBRARIES, str(error)) from error
        if self.cancelled():
            raise Stopped
        if facts["problems"]:
            raise SetupError(Cause.OTHER, " ".join(facts["problems"]))
        return facts

    def _users_own(self) -> tuple[str, Event] | None:
        """A named interpreter that has the libraries is used as it is."""
        if not self.python:
            return None
        # OpenCV goes by several names, and the proof will miss it if it is not there.
        wanted = [one for one in requirements().engine if not re.search("opencv|;", one)]
        names = [re.split(r"[^\w.-]", one)[0] for one in wanted]
        if self.trains:
            names.append("torch")
        try:
            self._commands.run(self.python, "-c", _ARE_INSTALLED, *names)
            return self.python, self._prove(Path(self.python))
        except SetupError as error:
            log(f"{self.python} serves only as a base: {error.detail}")
            return None

    def _offline_folder(self) -> str:
        """An offline bundle's own wheels, unless they lack the torch that is wanted."""
        if self.wheels:
            return os.path.abspath(self.wheels)
        needed = ["onnxruntime", "torch"] if self.trains else ["onnxruntime"]
        complete = all(any(BUNDLED_WHEELS.glob(f"{name}-*.whl")) for name in needed)
        return str(BUNDLED_WHEELS) if complete else ""

    def _built(self) -> tuple[str, Event]:
        wheels = self._offline_folder()
        choices = (self.python, wheels, self.gpu, self.trains, self.train_on_gpu)
        try:
            built = Builder(self._commands, home(), requirements(), self._prove, *choices).build()
        except SetupError as error:
            log(error.output or error.detail)
            raise UserError(explain(error, wheels)) from error
        facts = built.facts
        if built.cuda_refusal:
            words = tr("{0}. CUDA is left out: {1}")
            facts["device"] = words.format(facts["device"], _why(built.cuda_refusal, wheels))
        if built.training_refusal:
            words = tr("torch for CUDA is left out: {0}")
            facts["training_device"]["reason"] = words.format(_why(built.training_refusal, wheels))
        return str(built.python), facts


def _why(refusal: SetupError, wheels: str) -> str:
    log(refusal.output or refusal.detail)
    has_own_words = refusal.cause in (Cause.OTHER, Cause.LIBRARIES)
    return refusal.detail if has_own_words else explain(refusal, wheels)
