"""The models on this computer, and a copy of each that made a result, kept under its hash."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import platformdirs

from changecap.errors import ModelError
from changecap.events import ModelFacts
from changecap.inference.manifest import MANIFEST
from changecap.inference.model_folder import ModelFolder, find_model, installed_models


def kept_models() -> Path:
    """Outside the installation, so that an upgrade leaves them."""
    home = os.environ.get("CHANGECAP_HOME") or platformdirs.user_data_dir("changecap", False)
    return Path(home, "kept-models")


def list_models() -> tuple[list[ModelFacts], list[str]]:
    """The installed models, and what is wrong with each that cannot be read."""
    found, problems = [], []
    for path in installed_models():
        try:
            found.append(find_model(path, None).summary())
        except ModelError as error:
            problems.append(str(error))
    return found, problems


def keep_copy(model: ModelFolder) -> None:
    """Raises OSError where there is no room. The copy appears whole or not at all."""
    kept = kept_models() / model.hash[:16]
    if all((kept / name).is_file() for name in (MANIFEST, *model.manifest.files)):
        return
    kept.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
        copy = Path(scratch, kept.name)
        copy.mkdir()
        for name in (MANIFEST, *model.manifest.files, "MODEL_CARD.md"):
            if Path(name).name == name and (model.path / name).is_file():
                shutil.copyfile(model.path / name, copy / name)
        shutil.rmtree(kept, ignore_errors=True)
        with contextlib.suppress(OSError):  # another run has just kept it
            copy.rename(kept)


def find_used(used: ModelFacts) -> ModelFolder:
    """The very model that a run recorded, wherever it is now."""
    for place in (Path(used["path"]), kept_models() / used["hash"][:16], *installed_models()):
        with contextlib.suppress(ModelError):
            model = find_model(place, used["kind"])
            if model.hash == used["hash"]:
                model.verify()
                return model
    raise ModelError(
        f"The model {used['name']} ({used['hash'][:12]}) is no longer at {used['path']}, and this "
        "computer has no copy of it. Put it back, or caption the imagery again.",
        "model_gone",
        name=used["name"],
        hash=used["hash"],
    )
