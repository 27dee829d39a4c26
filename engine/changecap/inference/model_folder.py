"""A model is a folder: `model.json`, ONNX graphs and one file of weights that they share."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from changecap.errors import ModelError
from changecap.events import ModelFacts
from changecap.inference.kinds import MODEL_KINDS
from changecap.inference.manifest import MANIFEST, Manifest
from changecap.installation import RESOURCES

WEIGHTS = "weights.safetensors"
BUNDLED = RESOURCES / "models"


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

    @property
    def bundled(self) -> bool:
        return self.path.is_relative_to(BUNDLED.resolve())

    def summary(self) -> ModelFacts:
        manifest = self.manifest
        return {
            "name": manifest.name,
            "kind": manifest.kind,
            "path": str(self.path),
            "hash": self.hash,
            "terms": manifest.terms,
            "research_only": manifest.research_only,
            "thresholds": manifest.thresholds,
            "cover_classes": manifest.cover_classes,
        }

    def verify(self) -> None:
        needed = {"outliner": self.manifest.has_outlines, "sifter": self.manifest.has_sifter}
        for graph in MODEL_KINDS[self.manifest.kind].graphs:
            if needed.get(graph, True) and f"{graph}.onnx" not in self.manifest.files:
                raise ModelError(
                    f"{self.path} has no ONNX graph of its {graph}. Run `changecap export` on it."
                )
        for name, expected in self.manifest.files.items():
            file = self.path / name
            if not file.is_file() or file_hash(file) != expected:
                raise ModelError(
                    f"The model {self.path} is damaged: {name} is missing or was altered. "
                    "Copy the model folder again, or reinstall ChangeCap."
                )


def installed_models() -> list[Path]:
    """The bundled folders, then those in or at each folder that CHANGECAP_MODELS lists."""
    listed = os.environ.get("CHANGECAP_MODELS", "").split(os.pathsep)
    folders = [BUNDLED, *(Path(folder).expanduser() for folder in listed if folder)]
    manifests = [
        file
        for folder in folders
        for file in (*folder.glob(MANIFEST), *sorted(folder.glob(f"*/{MANIFEST}")))
    ]
    return list(dict.fromkeys(file.parent for file in manifests))


def _locate(name_or_folder: str) -> Path:
    """A model folder of that name, where there is one, comes before an installed model."""
    path = Path(name_or_folder).expanduser()
    path = path.parent if path.name == MANIFEST else path
    if (path / MANIFEST).is_file():
        return path
    installed = {folder.name: folder for folder in reversed(installed_models())}
    if name_or_folder not in installed and not path.is_dir():
        raise ModelError(
            f"There is no model called {name_or_folder}. Name a model folder or one of: "
            f"{', '.join(sorted(installed))}.",
            "no_model",
        )
    return installed.get(name_or_folder, path)


def bundled_models(kind: str) -> Iterator[ModelFolder]:
    """Those that this edition has, the default first. The open edition has no scene model."""
    folders = (BUNDLED / name for name in MODEL_KINDS[kind].bundled)
    return (find_model(folder, kind) for folder in folders if folder.is_dir())


def find_model(name_or_folder: str | os.PathLike[str] | None, kind: str | None) -> ModelFolder:
    """Opens a model by its folder or name; None is the default model of that kind."""
    if not name_or_folder:
        kind = kind or "change"
        if default := next(bundled_models(kind), None):
            return default
        raise ModelError(
            f"This copy of ChangeCap has no {kind} model. Name one, or install the plain edition.",
            "no_model",
        )
    path = _locate(os.fspath(name_or_folder))
    manifest = Manifest.read(path)
    if kind and manifest.kind != kind:
        raise ModelError(f"{path} is a {manifest.kind} model. Name a {kind} model here.")
    return ModelFolder(path.resolve(), manifest)
