"""What to install: the project's requirements, and the CUDA runtimes that suit a card."""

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


def cuda_runtimes(cards: str, python: tuple[int, int]) -> list[list[str]]:
    """The runtimes worth trying, newest first. `cards` is the answer to NVIDIA_QUERY."""
    try:
        version, capability_text = cards.splitlines()[0].split(",")  # the card that CUDA takes
        driver, capability = int(version.split(".")[0]), float(capability_text)
    except (IndexError, ValueError):
        return []
    if driver < 528 or capability < 6.0:
        return []
    if capability < 7.5:
        return [CUDA_12_OLD_CARDS]
    return [CUDA_13, CUDA_12] if driver >= 580 and python >= (3, 11) else [CUDA_12]
