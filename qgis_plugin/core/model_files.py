"""Copies a model into the profile, from a zip of its folder or from its `model.json`."""

from __future__ import annotations

import hashlib
import json
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from itertools import count
from pathlib import Path, PurePosixPath, PureWindowsPath

from .common import UserError, home, tr
from .models import BUNDLED, MANIFEST, model_shelf

Read = Callable[[str], bytes]  # a file of the model, by its name
_CARD = "MODEL_CARD.md"
# What zipfile raises for a file that is cut short, locked with a password, or oddly packed.
_UNREADABLE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


def _no_model(file: Path) -> UserError:
    message = tr("{0} holds no ChangeCap model. Choose a model's zip, or its model.json.")
    return UserError(message.format(file.name))


def _folder_in(archive: zipfile.ZipFile, file: Path) -> PurePosixPath:
    """A folder that `train` wrote has a second manifest further in."""
    paths = map(PurePosixPath, archive.namelist())
    folders = [path.parent for path in paths if path.name == MANIFEST]
    outermost = [one for one in folders if not any(other in one.parents for other in folders)]
    if not outermost:
        raise _no_model(file)
    if len(outermost) > 1:
        message = tr("{0} holds several models. Unpack it, and choose the model.json of one.")
        raise UserError(message.format(file.name))
    return outermost[0]


def _contents(read: Read, file: Path, kind: str) -> tuple[str, dict[str, bytes]]:
    """The model's name, and its files once they are known to be whole."""
    contents = {MANIFEST: read(MANIFEST)}
    try:
        manifest = json.loads(contents[MANIFEST])
        name, own_kind, hashes = str(manifest["name"]), manifest["kind"], {**manifest["files"]}
    except (ValueError, KeyError, TypeError):
        raise _no_model(file) from None
    if not hashes or any(PureWindowsPath(part).name != part for part in hashes):
        raise _no_model(file)
    if own_kind != kind:
        message = tr("{0} is a {1} model. Choose a {2} model here.")
        raise UserError(message.format(name, own_kind, kind))
    for part in (*hashes, _CARD):
        try:
            contents[part] = read(part)
        except (KeyError, FileNotFoundError):
            continue
    for part, expected in hashes.items():
        if f"sha256:{hashlib.sha256(contents.get(part, b'')).hexdigest()}" != expected:
            message = tr("The model {0} is damaged: {1} is missing or was altered. Get a new copy.")
            raise UserError(message.format(name, part))
    return re.sub(r"[^\w-]+", "-", name).strip("-")[:60] or "model", contents


def _read_model(file: Path, kind: str) -> tuple[str, dict[str, bytes]]:
    try:
        if file.name == MANIFEST:
            return _contents(lambda name: (file.parent / name).read_bytes(), file, kind)
        if file.suffix.lower() != ".zip":
            raise _no_model(file)
        with zipfile.ZipFile(file) as archive:
            folder = _folder_in(archive, file)
            return _contents(lambda name: archive.read(str(folder / name)), file, kind)
    except _UNREADABLE as error:
        message = tr("{0} cannot be read ({1}). Get a new copy.")
        raise UserError(message.format(file.name, error)) from error


def _holds(folder: Path, contents: dict[str, bytes]) -> bool:
    files = {folder / name: content for name, content in contents.items() if name != _CARD}
    return all(file.is_file() and file.read_bytes() == content for file, content in files.items())


def _store(contents: dict[str, bytes], folder: Path) -> None:
    """It appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home()) as scratch:
        copy = Path(scratch, "model")
        copy.mkdir()
        for name, content in contents.items():
            (copy / name).write_bytes(content)
        copy.rename(folder)


def add_model(file: Path, kind: str) -> Path:
    """Returns its folder. A model that is here already is not copied, and none is replaced."""
    first_name, contents = _read_model(file, kind)
    try:
        for number in count(1):
            name = first_name if number == 1 else f"{first_name}-{number}"
            taken = [shelf / name for shelf in (BUNDLED, model_shelf()) if (shelf / name).exists()]
            if not taken:
                break
            if _holds(taken[0], contents):
                return taken[0]
        _store(contents, model_shelf() / name)
    except OSError as error:
        message = tr("The model cannot be copied into {0} ({1}). Make room there, and try again.")
        raise UserError(message.format(model_shelf(), error)) from error
    return model_shelf() / name
