"""Builds a new environment beside the one in use, and returns it only once it is proved."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, NamedTuple

from . import interpreters, windows
from .commands import Cause, Commands, SetupError
from .environments import Environment
from .interpreters import Host
from .requirements import (
    NVIDIA_QUERY,
    TORCH_BESIDE_CUDA_12,
    TORCH_INDEX,
    Card,
    Requirements,
    cuda_runtimes,
    is_cuda_12,
    torch_builds,
)

Facts = dict[str, Any]
_IMPORTS = "import numpy, onnxruntime, cv2, rasterio, pyogrio, pyproj, shapely"
_TRAINING_IMPORTS = "import onnx, torch, transformers"
_ANOTHER_PYTHON_MAY_DO = (Cause.NO_WHEEL, Cause.LIBRARIES)


class Built(NamedTuple):
    python: Path
    facts: Facts
    cuda_refusal: SetupError | None  # why an NVIDIA card is not used, where there is one
    training_refusal: SetupError | None = None  # and why training does not use it


def environment_folders(home: Path) -> list[Path]:
    return sorted(path for name in ("engine", "engine-*") for path in home.glob(name))


def discard(folder: Path) -> bool:
    """Windows refuses to rename a folder that is in use, so a running engine stays whole."""
    with contextlib.suppress(OSError):
        trash = Path(tempfile.mkdtemp(prefix="engine-old-", dir=folder.parent))
        try:
            folder.rename(trash / "old")
        finally:
            shutil.rmtree(trash, ignore_errors=True)
    return not folder.exists()


@dataclass
class Builder:
    """`prove` runs `doctor` on an interpreter, and raises SetupError if it finds a problem.

    Where torch is installed, its facts also have the `training_device`.
    """

    commands: Commands
    home: Path
    requirements: Requirements
    prove: Callable[[Path], Facts]
    python: str = ""
    wheels: str = ""
    gpu: bool = True
    trains: bool = False
    train_on_gpu: bool = True
    host: Host = Host()
    torch_index: str = TORCH_INDEX

    def build(self) -> Built:
        """After a failure or a cancel, nothing of the attempt is left."""
        self.home.mkdir(parents=True, exist_ok=True)
        taken = environment_folders(self.home)
        names = (self.home / f"engine-{number}" for number in range(1, len(taken) + 2))
        folder = next(name for name in names if name not in taken)
        # The downloads are cached here and not in pip's own cache, which would keep gigabytes.
        scratch = self.home / "downloads"
        try:
            return self._build_on_any_python(folder, scratch)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _build_on_any_python(self, folder: Path, scratch: Path) -> Built:
        unusable: list[SetupError] = []
        unfilled: list[SetupError] = []
        for environment in self._candidates(folder, scratch, unusable):
            version = environment.base.version_text
            if any(one.python == version and one.cause is Cause.NO_WHEEL for one in unfilled):
                continue
            try:
                environment.create()
            except SetupError as error:
                unusable.append(error)
                continue
            try:
                return self._fill(environment, scratch)
            except SetupError as error:
                error.python = version
                if error.cause not in _ANOTHER_PYTHON_MAY_DO:
                    raise
                unfilled.append(error)
        named = [error for error in unusable if error.cause is not Cause.OTHER]
        last_words = unusable[0].detail if unusable else ""
        raise (unfilled or named or [SetupError(Cause.NO_PYTHON, last_words)])[0]

    def _candidates(
        self, folder: Path, scratch: Path, failures: list[SetupError]
    ) -> Iterator[Environment]:
        found = []
        for base in interpreters.installed(self.commands, self.host, self.python):
            found.append(base)
            if base.suits:
                yield Environment(self.commands, base, folder, self.wheels)
        for helper in [] if self.python or self.wheels else found:
            try:
                base = interpreters.fetched(
                    self.commands, helper, self.home / "tools" / "python", scratch
                )
            except SetupError as error:
                if error.cause in (Cause.OTHER, Cause.NO_WHEEL):  # this one has no pip, or is old
                    continue
                failures.append(error)
            else:
                yield Environment(self.commands, base, folder)
            break
        for base in found:
            if base.suits:
                yield Environment(self.commands, base, folder, self.wheels, pin_home=True)

    def _nvidia_cards(self) -> str:
        try:
            return self.commands.run(*NVIDIA_QUERY)
        except SetupError as error:  # a driver before 510 does not know the question
            return error.output if "compute_cap" in error.output else ""

    def _fill(self, environment: Environment, scratch: Path) -> Built:
        cards = self._nvidia_cards() if self.gpu or (self.trains and self.train_on_gpu) else ""
        runtime, built = self._with_runtime(environment, cards if self.gpu else "", scratch)
        if not self.trains:
            return built
        cards = cards if self.train_on_gpu else ""
        facts, refusal = self._with_torch(environment, runtime, cards, scratch)
        return built._replace(facts=facts, training_refusal=refusal)

    def _with_runtime(
        self, environment: Environment, cards: str, scratch: Path
    ) -> tuple[list[str], Built]:
        """Installs the first ONNX runtime that is worth keeping."""
        refusal = SetupError(Cause.OLD_CARD, output=cards) if cards else None
        for runtime in cuda_runtimes(cards, environment.base.version):
            cuda: Facts = {}
            try:
                self._install(environment, runtime, scratch)
                facts = self.proved(environment, _IMPORTS)
                if facts["device_kind"] == "cuda":
                    return runtime, Built(environment.python, facts, None)
                cuda = next(trial for trial in facts["devices"] if trial["device"] == "cuda")
                refusal = SetupError(Cause.OTHER, cuda["reason"])
            except SetupError as error:
                refusal, error.python = error, environment.base.version_text
            environment.create()  # which frees the gigabytes of that runtime
            if cuda.get("status") == "works":  # but another device is faster
                refusal = None
                break
        runtime = self.requirements.extras["cpu"]
        self._install(environment, runtime, scratch)
        return runtime, Built(environment.python, self.proved(environment, _IMPORTS), refusal)

    def _with_torch(
        self, environment: Environment, runtime: list[str], cards: str, scratch: Path
    ) -> tuple[Facts, SetupError | None]:
        """Adds the first build of torch that trains where it should. Also why not on the card."""
        wanted = self.requirements.extras["train"]
        torch = [one for one in wanted if one.startswith("torch")]
        *builds, _ = [""] if environment.wheels else torch_builds(cards, runtime)
        refusals: list[SetupError] = []
        for build in builds:
            try:
                environment.install(torch, scratch, f"{self.torch_index}/{build}")
            except SetupError as error:  # an office may reach only the usual index
                refusals.append(error)
                continue
            try:
                environment.install([*runtime, *wanted], scratch)
                facts = self.proved(environment, _TRAINING_IMPORTS)
                if build == "cpu" or facts["training_device"]["kind"] == "cuda":
                    break
                refusals.append(SetupError(Cause.OTHER, facts["training_device"]["reason"]))
            except SetupError as error:
                refusals.append(error)
            environment.create()  # which frees the gigabytes of that build
            self._install(environment, runtime, scratch)
        else:
            if sys.platform == "linux" and is_cuda_12(runtime) and not environment.wheels:
                wanted = [*wanted, TORCH_BESIDE_CUDA_12]
            environment.install([*runtime, *wanted], scratch)
            facts = self.proved(environment, _TRAINING_IMPORTS)
        if not cards or facts["training_device"]["kind"] == "cuda":
            return facts, None
        if not Card.first_of(cards).takes_cuda_12:
            return facts, SetupError(Cause.OLD_CARD, output=cards)
        for refusal in refusals:
            refusal.python = environment.base.version_text
        return facts, refusals[0] if refusals else None

    def _install(self, environment: Environment, runtime: Sequence[str], scratch: Path) -> None:
        environment.install([*self.requirements.engine, *runtime], scratch)
        if self.gpu:
            with contextlib.suppress(SetupError):  # not every system has a wheel
                environment.install(self.requirements.extras["webgpu"], scratch)

    def proved(self, environment: Environment, imports: str) -> Facts:
        try:
            self._import(environment, imports)
            return self.prove(environment.python)
        except SetupError as error:
            crashed = error.cause is Cause.LIBRARIES
            if crashed and os.name == "nt" and windows.has_old_visual_cpp(environment.base):
                error.cause = Cause.VISUAL_CPP
            raise

    def _import(self, environment: Environment, imports: str) -> None:
        try:
            self.commands.run(environment.python, "-c", imports)
        except SetupError as error:
            if error.cause is Cause.OTHER:
                error.cause = Cause.LIBRARIES
            raise
