"""A model is a folder: `model.json`, ONNX graphs and one file of weights that they share."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from changecap.errors import ModelError
from changecap.installation import RESOURCES

FORMAT_VERSION = 1
MANIFEST = "model.json"
WEIGHTS = "weights.safetensors"
DEFAULT_MODELS = {"change": "lbtcap-compact", "scene": "scenes-compact"}


@dataclass
class Manifest:
    """The content of `model.json`; docs/formats.md describes each key."""

    kind: str
    name: str
    network: dict[str, Any]
    vocabulary: list[str]
    preprocessing: dict[str, Any]
    format_version: int = FORMAT_VERSION
    pixel_size_m: float = 0.5
    pixel_range_m: list[float] = field(default_factory=lambda: [0.35, 0.75])
    beams: int = 3
    length_penalty: float = 1.0
    no_change_sentences: list[str] = field(default_factory=list)
    calibration: dict[str, float] = field(default_factory=lambda: {"slope": 1.0, "intercept": 0.0})
    thresholds: dict[str, float] = field(
        default_factory=lambda: {"thorough": 0.2, "balanced": 0.5, "strict": 0.9}
    )
    low_confidence: float = 0.55
    training_data: list[str] = field(default_factory=list)
    terms: str = ""
    scores: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    second_looks: int = 0

    def write(self, folder: Path) -> None:
        partial = folder / f"{MANIFEST}.partial"
        partial.write_text(json.dumps(asdict(self), indent=1, ensure_ascii=False) + "\n", "utf-8")
        partial.replace(folder / MANIFEST)

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        path = folder / MANIFEST
        try:
            content = json.loads(path.read_text("utf-8-sig"))
            if content["format_version"] > FORMAT_VERSION:
                raise ModelError(
                    f"The model {folder} has format {content['format_version']}, which is newer "
                    f"than this ChangeCap reads ({FORMAT_VERSION}). Upgrade ChangeCap."
                )
            return cls(**{f.name: content[f.name] for f in fields(cls) if f.name in content})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"The model's {path} is missing or damaged ({error}). Copy the model folder again."
            ) from error


def file_hash(path: Path) -> str:
    return f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    manifest: Manifest

    @property
    def hash(self) -> str:
        """Covers the graphs and weights, through their hashes in the manifest."""
        return file_hash(self.path / MANIFEST).removeprefix("sha256:")

    def summary(self) -> dict[str, Any]:
        manifest = self.manifest
        return {
            "name": manifest.name,
            "kind": manifest.kind,
            "path": str(self.path),
            "hash": self.hash,
            "terms": manifest.terms,
            "thresholds": manifest.thresholds,
        }

    def verify(self) -> None:
        if "decoder.onnx" not in self.manifest.files:
            raise ModelError(f"{self.path} has no ONNX graphs. Run `changecap export` on it.")
        for name, expected in self.manifest.files.items():
            file = self.path / name
            if not file.is_file() or file_hash(file) != expected:
                raise ModelError(
                    f"The model {self.path} is damaged: {name} is missing or was altered. "
                    "Copy the model folder again, or reinstall ChangeCap."
                )


def _model_shelves() -> list[Path]:
    own = os.environ.get("CHANGECAP_MODELS", "").split(os.pathsep)
    return [RESOURCES / "models", *(Path(shelf) for shelf in own if shelf)]


def installed_models() -> list[Path]:
    return [
        file.parent for shelf in _model_shelves() for file in sorted(shelf.glob(f"*/{MANIFEST}"))
    ]


def find_model(name_or_folder: str | os.PathLike[str] | None, kind: str | None) -> ModelFolder:
    """Opens a model by its name or folder; None is the bundled model of that kind."""
    wanted = os.fspath(name_or_folder or DEFAULT_MODELS[kind or "change"])
    installed = {path.name: path for path in reversed(installed_models())}
    path = installed.get(wanted, Path(wanted).expanduser())
    if path.name == MANIFEST:
        path = path.parent
    if not path.is_dir():
        raise ModelError(
            f"There is no model called {wanted}. Name a model folder or one of: "
            f"{', '.join(sorted(installed))}."
        )
    manifest = Manifest.read(path)
    if kind and manifest.kind != kind:
        raise ModelError(f"{path} is a {manifest.kind} model. Name a {kind} model here.")
    return ModelFolder(path.resolve(), manifest)
