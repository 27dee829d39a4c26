"""The models that the plugin offers, and their terms."""

from __future__ import annotations

import json
from pathlib import Path

from .common import ROOT, home, log, tr
from .engine.protocol import Event


def model_shelf() -> Path:
    """Where the user's own models are kept."""
    return home() / "models"


def read_manifest(folder: Path) -> Event:
    """Its `kind`, `name` and `terms`; nothing where it is damaged, which a run will report."""
    try:
        manifest = json.loads((folder / "model.json").read_text("utf-8-sig"))
        return {"kind": manifest["kind"], "name": folder.name, "terms": manifest.get("terms")}
    except (OSError, ValueError, KeyError, TypeError) as error:
        log(f"The model {folder} cannot be read: {error}")
        return {}


def model_folders(kind: str) -> list[Path]:
    """The bundled models of a kind, then those on the shelf."""
    shelves = (ROOT / "resources" / "models", model_shelf())
    folders = [file.parent for shelf in shelves for file in sorted(shelf.glob("*/model.json"))]
    return [folder for folder in folders if read_manifest(folder).get("kind") == kind]


def terms_of(models: list[Event]) -> str:
    """Models that have the same terms share a line."""
    names: dict[str, list[str]] = {}
    for model in models:
        names.setdefault(model["terms"] or tr("None stated."), []).append(model["name"])
    line = tr("Terms of {0}: {1}")
    return "\n".join(line.format(", ".join(own), terms) for terms, own in names.items())
