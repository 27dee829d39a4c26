"""The models that the plugin offers, and their terms."""

from __future__ import annotations

import json
from pathlib import Path

from .common import ROOT, home, log, setting, tr
from .engine.protocol import Event

MANIFEST = "model.json"
BUNDLED = ROOT / "resources" / "models"
_LEFT_OUT = BUNDLED / "left-out.json"  # build.py lists there the models of the other edition


def model_shelf() -> Path:
    """Where the user's own models are kept."""
    return home() / "models"


def _facts(manifest: Event, name: str) -> Event:
    outlines = manifest.get("scores", {}).get("test", {}).get("levir-cc: outlines", {})
    return {
        "kind": manifest["kind"],
        "name": name,
        "terms": manifest.get("terms"),
        "research_only": manifest.get("research_only", True),
        "f1": outlines.get("F1 by building"),
    }


def read_manifest(folder: Path) -> Event:
    """What the panel shows of a model; nothing where it is damaged, which a run will report."""
    try:
        return _facts(json.loads((folder / MANIFEST).read_text("utf-8-sig")), folder.name)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        log(f"The model {folder} cannot be read: {error}")
        return {}


def _folders_in(shelf: Path) -> list[Path]:
    return sorted(file.parent for file in shelf.glob(f"*/{MANIFEST}"))


def model_folders(kind: str) -> list[Path]:
    """The bundled models of a kind, then those on the shelf."""
    folders = [*_folders_in(BUNDLED), *_folders_in(model_shelf())]
    return [folder for folder in folders if read_manifest(folder).get("kind") == kind]


def usual_model() -> Path | None:
    """The change model that was last chosen for a run, or else the edition's default."""
    if setting("run_model") and Path(setting("run_model"), MANIFEST).exists():
        return Path(setting("run_model"))
    return next(iter(model_folders("change")), None)


def open_model() -> Path | None:
    """ChangeCap's own model for any use, where it is bundled or was added."""
    names = [model["name"] for model in _published() if not model["research_only"]]
    return next((folder for folder in model_folders("change") if folder.name in names), None)


def _published() -> list[Event]:
    """The change models that ChangeCap comes with, in this edition or the other."""
    models = list(map(read_manifest, _folders_in(BUNDLED)))
    if _LEFT_OUT.exists():
        models += [_facts(one, one["name"]) for one in json.loads(_LEFT_OUT.read_bytes())]
    return [model for model in models if model.get("kind") == "change"]


def choice_in_words() -> str:
    """Which of the two published models to take; "" unless both have a score."""
    by_terms = {model["research_only"]: model for model in _published() if model["f1"] is not None}
    if len(by_terms) < 2:
        return ""
    text = tr(
        "Any office may use {0[name]}, which scores {0[f1]:.2f} out of 1 at finding changed "
        "buildings in Texas suburbs; {1[name]} scores {1[f1]:.2f}, but is for research only."
    ).format(by_terms[False], by_terms[True])
    if not open_model():
        text += " " + tr("Add {0} from its file with the + button.").format(by_terms[False]["name"])
    return text


def terms_of(models: list[Event]) -> str:
    """Models that have the same terms share a line."""
    names: dict[str, list[str]] = {}
    for model in models:
        names.setdefault(model["terms"] or tr("None stated."), []).append(model["name"])
    line = tr("Terms of {0}: {1}")
    return "\n".join(line.format(", ".join(own), terms) for terms, own in names.items())
