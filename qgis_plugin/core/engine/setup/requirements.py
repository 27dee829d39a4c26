"""What to install: the project's requirements, and the CUDA runtime and torch that suit a card."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import NamedTuple

FILE_NAME = "requirements.json"
NVIDIA_QUERY = (
    "nvidia-smi",
    "--query-gpu=driver_version,compute_cap",
    "--format=csv,noheader",
)
_ONNXRUNTIME_GPU = "onnxruntime-gpu[cuda,cudnn]"
CUDA_13 = [f"{_ONNXRUNTIME_GPU}>=1.27"]
# These runtimes do not load a library that cuDNN needs from 9.23 on.
CUDA_12 = [f"{_ONNXRUNTIME_GPU}>=1.21,<1.27", "nvidia-cudnn-cu12<9.23"]
# cuDNN 9.11 dropped the cards before Turing, such as the GTX 10 series.
CUDA_12_OLD_CARDS = [CUDA_12[0], "nvidia-cudnn-cu12<9.11"]
TORCH_INDEX = "https://download.pytorch.org/whl"  # has a folder for each build
# The usual index's torch brings CUDA 13 on Linux from here on, and its cuDNN overwrites CUDA 12's.
TORCH_BESIDE_CUDA_12 = "torch<2.11"


class Requirements(NamedTuple):
    engine: list[str]
    extras: dict[str, list[str]]

    @classmethod
    def read(cls, root: Path) -> Requirements:
        """The zip carries them as JSON, because QGIS's Python may be too old to read TOML."""
        if (root / FILE_NAME).exists():
            return cls(**json.loads((root / FILE_NAME).read_text("utf-8")))
        if sys.version_info >= (3, 11):
            import tomllib
        else:
            from pip._vendor import tomli as tomllib
        project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]
        return cls(project["dependencies"], project["optional-dependencies"])

    def to_json(self) -> str:
        return json.dumps(self._asdict(), indent=1)


class Card(NamedTuple):
    driver: int
    capability: float

    @classmethod
    def first_of(cls, cards: str) -> Card:
        """The one that CUDA takes. `cards` is the answer to NVIDIA_QUERY."""
        try:
            version, capability = cards.splitlines()[0].split(",")
            return cls(int(version.split(".")[0]), float(capability))
        except (IndexError, ValueError):
            return cls(0, 0.0)

    @property
    def takes_cuda_12(self) -> bool:
        return self.driver >= 528 and self.capability >= 6.0

    @property
    def takes_cuda_13(self) -> bool:
        return self.driver >= 580 and self.capability >= 7.5


def cuda_runtimes(cards: str, python: tuple[int, int]) -> list[list[str]]:
    """The runtimes worth trying, newest first."""
    card = Card.first_of(cards)
    if not card.takes_cuda_12:
        return []
    if card.capability < 7.5:
        return [CUDA_12_OLD_CARDS]
    return [CUDA_13, CUDA_12] if card.takes_cuda_13 and python >= (3, 11) else [CUDA_12]


def is_cuda_12(runtime: list[str]) -> bool:
    return runtime in (CUDA_12, CUDA_12_OLD_CARDS)


def torch_builds(cards: str, runtime: list[str], system: str = sys.platform) -> list[str]:
    """Those to try in turn, beside that ONNX runtime. "" is the usual index's.

    That one has CUDA on Linux alone, where it is gigabytes larger than the CPU's.
    """
    card, builds = Card.first_of(cards), []
    if card.takes_cuda_13 and not is_cuda_12(runtime):
        builds.append("cu130")
    elif card.takes_cuda_12:
        builds.append("cu128" if card.capability >= 10 else "cu126")  # 12.6 ends before Blackwell
    if system == "linux":
        builds.append("cpu")
    return [*builds, ""]
