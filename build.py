"""Sets up, tests and packs ChangeCap. It needs nothing but Python.

python build.py demo      caption a synthetic scene
python build.py check     ruff and mypy
python build.py test      ruff, mypy and all tests; further arguments go to pytest
python build.py zip       the QGIS plugin, into dist/
python build.py model     the open model as a file that the panel can add, into dist/
python build.py bundle    the plugin with its libraries, for a --platform that has no internet
python build.py install   the plugin, into a QGIS profile

With --open, the plugin holds the open model and nothing that is for research only.
"""

from __future__ import annotations

import argparse
import configparser
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from qgis_plugin.core.engine.setup import requirements
from qgis_plugin.core.engine.setup.environments import python_in

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = python_in(ENVIRONMENT)
PLUGIN = "changecap_qgis"
MODELS = ROOT / "resources" / "models"
OPEN_MODEL = "lbtcap-open"
ZIP_LIMIT = 25_000_000
TESTED_TORCH = "torch==2.13.0"
MOST_TEST_WORKERS = 4  # each starts its own QGIS
CONDA_QGIS = ROOT / ".qgis"


class Platform(NamedTuple):
    uv_name: str
    wheel_tags: Sequence[str]
    macos: str = ""


PLATFORMS = {
    "windows": Platform("x86_64-pc-windows-msvc", ["win_amd64"]),
    "macos": Platform("aarch64-apple-darwin", ["macosx_14_0_arm64"], "14.0"),
    "macos-intel": Platform("x86_64-apple-darwin", ["macosx_13_0_x86_64"], "13.0"),
    "linux": Platform(
        "x86_64-manylinux_2_28",
        ["manylinux2014_x86_64", *(f"manylinux_2_{glibc}_x86_64" for glibc in range(17, 29))],
    ),
}
CUDA_RUNTIMES = {"12": requirements.CUDA_12, "13": requirements.CUDA_13}
WINDOWS_TORCH = {"12": "cu126", "13": "cu130"}  # the usual index has only the CPU's for Windows
# What each edition says of its models in QGIS's plugin manager. A bundle has them all.
EDITIONS = {
    "plain": "The bundled weights are for academic and research use only.",
    "open": "Any office may use the bundled model.",
    "whole": f"Any office may use {OPEN_MODEL}; the other models are for research only.",
}
# What plugins.qgis.org asks of a plugin's owner, and the form of each.
_ADDRESS = (r"https?://[^\s/]+\S*", "a web address that starts with https://")
OWNER_FIELDS = {
    "email": (r"[^\s@]+@[^\s@]+\.[^\s@]+", "an email address"),
    "repository": _ADDRESS,
    "tracker": _ADDRESS,
}


def run(*command: object, environment: dict[str, str] | None = None) -> None:
    if subprocess.run([str(part) for part in command], cwd=ROOT, env=environment).returncode:
        sys.exit(f"Failed: {' '.join(map(str, command))}")


def install_engine(extras: str, *pinned: str) -> None:
    if sys.version_info < (3, 10):
        sys.exit("ChangeCap's engine needs Python 3.10 or later. Run this with a newer Python.")
    asked = (ROOT / "pyproject.toml").read_bytes() + repr((ROOT, pinned)).encode()
    digest = hashlib.sha256(asked).hexdigest()[:12]
    stamp = ENVIRONMENT / f"installed-{extras.replace(',', '-')}-{digest}"
    if not stamp.exists():
        print(f"Installing ChangeCap [{extras}] into {ENVIRONMENT}", flush=True)
        run(sys.executable, "-m", "venv", ENVIRONMENT)
        quiet = ("--quiet", "--disable-pip-version-check", "--no-compile")
        run(PYTHON, "-m", "pip", "install", *quiet, *pinned, "--editable", f".[{extras}]")
        stamp.touch()


def demo() -> None:
    install_engine("cpu")
    run(PYTHON, "-m", "changecap", "demo", "demo")
    print(
        f"For your own imagery: {PYTHON.with_name('changecap')} caption BEFORE AFTER -o "
        "changes.gpkg"
    )


def find_qgis() -> list[str]:
    """Each `qgis` program to test in. Without one, it tries to install conda-forge's."""
    if named := os.environ.get("CHANGECAP_QGIS"):
        return named.split(os.pathsep)
    own = CONDA_QGIS / "bin" / "qgis"
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not shutil.which("qgis") and not own.exists() and conda and os.name != "nt":
        print(f"Installing QGIS from conda-forge into {CONDA_QGIS}", flush=True)
        subprocess.run(
            [conda, "create", "-y", "-q", "-p", str(CONDA_QGIS), "-c", "conda-forge", "qgis=3.44"]
        )
    return [path for path in (shutil.which("qgis"), shutil.which(str(own))) if path]


def check() -> None:
    install_engine("cpu,webgpu,train,dask,dev", TESTED_TORCH)
    run(PYTHON, "-m", "ruff", "check", ".")
    run(PYTHON, "-m", "ruff", "format", "--check", ".")
    run(PYTHON, "-m", "mypy")


def test(require_qgis: bool, pytest_arguments: list[str]) -> None:
    programs = find_qgis()
    if not programs and require_qgis:
        sys.exit("There is no QGIS to test in. Install it, or name its program in CHANGECAP_QGIS.")
    check()
    environment = {**os.environ, "CHANGECAP_QGIS": os.pathsep.join(programs)}
    # One more than the cores, since tests of QGIS, Wine and pip spend much of their time waiting.
    workers = min((os.cpu_count() or 1) + 1, MOST_TEST_WORKERS)
    pytest = (PYTHON, "-m", "pytest", "-n", workers, "--dist=loadfile", "--no-loadscope-reorder")
    run(*pytest, *pytest_arguments, environment=environment)
    if not programs:
        print(
            "No QGIS was found, so the plugin was NOT tested. Name its program in CHANGECAP_QGIS."
        )


def _files_in(folder: Path, base: Path) -> dict[str, Path]:
    return {
        path.relative_to(base).as_posix(): path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }


def _left_out(edition: str) -> dict[str, dict[str, Any]]:
    """The manifests of the models that an edition lacks, by their folders' names."""
    manifests = {
        file.parent.name: json.loads(file.read_bytes())
        for file in sorted(MODELS.glob("*/model.json"))
    }
    if edition == "open":
        barred = {name: one for name, one in manifests.items() if one.get("research_only", True)}
        if OPEN_MODEL not in manifests.keys() - barred.keys():
            sys.exit(f"{MODELS / OPEN_MODEL} is missing, or is marked as for research only.")
        return barred
    # The plugin repository's limit has no room for three.
    return {
        name: one for name, one in manifests.items() if (name, edition) == (OPEN_MODEL, "plain")
    }


def plugin_files(edition: str = "plain") -> dict[str, Path]:
    """By their names in the zip."""
    files = {name: ROOT / name for name in ("metadata.txt", "LICENSE", "pyproject.toml")}
    files |= _files_in(ROOT / "qgis_plugin", ROOT / "qgis_plugin") | _files_in(
        ROOT / "engine", ROOT
    )
    for folder in sorted((ROOT / "resources").iterdir()):
        if folder.name != "models":
            files |= _files_in(folder, ROOT)
    left_out = _left_out(edition)
    for folder in sorted(file.parent for file in MODELS.glob("*/model.json")):
        if folder.name not in left_out:
            own = _files_in(folder, MODELS)
            files |= {f"resources/models/{name}": path for name, path in own.items()}
    return {f"{PLUGIN}/{name}": path for name, path in files.items()}


def _scores_left_out(edition: str) -> str:
    """So that the Run tab can compare the models, though it has only one of them."""
    return json.dumps(
        [
            {key: manifest[key] for key in ("kind", "name", "research_only")}
            | {"scores": {"test": manifest["scores"].get("test", {})}}
            for manifest in _left_out(edition).values()
            if manifest["kind"] == "change"
        ]
    )


def _metadata(owner: Mapping[str, str]) -> configparser.ConfigParser:
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.optionxform = str  # type: ignore[assignment, method-assign]  # keeps their case
    metadata.read(ROOT / "metadata.txt", "utf-8")
    # QGIS reads a percent sign as the start of a reference, unless it is doubled.
    metadata["general"].update({name: text.replace("%", "%%") for name, text in owner.items()})
    return metadata


def missing_for_upload(owner: Mapping[str, str]) -> list[str]:
    return [name for name in OWNER_FIELDS if not _metadata(owner)["general"].get(name)]


def _write_zip(target: Path, contents: Mapping[str, bytes]) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w") as archive:
        for name, content in contents.items():
            entry = zipfile.ZipInfo(name, (2000, 1, 1, 0, 0, 0))  # the same bytes at every build
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return target


def _write_plugin(folder: Path, edition: str, owner: Mapping[str, str], suffix: str = "") -> Path:
    metadata, text = _metadata(owner), io.StringIO()
    metadata["general"]["about"] += f" {EDITIONS[edition]}"
    metadata.write(text, space_around_delimiters=False)
    contents = {name: path.read_bytes() for name, path in plugin_files(edition).items()}
    written = {
        "metadata.txt": text.getvalue(),
        requirements.FILE_NAME: requirements.Requirements.read(ROOT).to_json(),
        "resources/models/left-out.json": _scores_left_out(edition),
    }
    contents |= {f"{PLUGIN}/{name}": content.encode() for name, content in written.items()}
    suffix = f"-open{suffix}" if edition == "open" else suffix
    return _write_zip(folder / f"{PLUGIN}-{metadata['general']['version']}{suffix}.zip", contents)


def make_zip(folder: Path = ROOT / "dist", edition: str = "plain", **owner: str) -> Path:
    target = _write_plugin(folder, edition, owner)
    if target.stat().st_size > ZIP_LIMIT:
        sys.exit(f"{target} is over the {ZIP_LIMIT:,} bytes that the QGIS plugin repository takes.")
    return target


def make_model_file(folder: Path = ROOT / "dist") -> Path:
    _left_out("open")  # ends where there is no open model
    files = _files_in(MODELS / OPEN_MODEL, MODELS)
    contents = {name: path.read_bytes() for name, path in files.items()}
    return _write_zip(folder / f"{OPEN_MODEL}.zip", contents)


def download_wheels(
    wanted: Sequence[str],
    platform: Platform,
    version: str,
    folder: Path,
    tools: object,
    torch_build: str = "",
) -> None:
    """uv chooses the versions, because pip would read each marker for this computer."""
    with tempfile.TemporaryDirectory() as scratch:
        listed, pinned = Path(scratch, "wanted.in"), Path(scratch, "pinned.txt")
        listed.write_text("\n".join(wanted), "utf-8")
        target = ("--only-binary", ":all:", "--python-version", version)
        resolve = (tools, "-m", "uv", "pip", "compile", "--quiet", "--no-python-downloads", *target)
        macos = {"MACOSX_DEPLOYMENT_TARGET": platform.macos} if platform.macos else {}
        arguments = ("--python-platform", platform.uv_name, listed, "--output-file", pinned)
        backend = ("--torch-backend", torch_build) if torch_build else ()
        run(*resolve, *arguments, *backend, environment={**os.environ, **macos})
        tags = [f"--platform={tag}" for tag in platform.wheel_tags]
        download = [tools, "-m", "pip", "download", "--quiet", "--no-deps", *target, *tags]
        if torch_build:
            download += ["--extra-index-url", f"{requirements.TORCH_INDEX}/{torch_build}"]
        run(*download, "--dest", folder, "--requirement", pinned)


def make_bundle(
    platform: str,
    versions: Sequence[str],
    folder: Path = ROOT / "dist",
    train: bool = False,
    cuda: str | None = None,
    tools: object = PYTHON,
    edition: str = "whole",
) -> Path:
    """The plugin's zip with wheels for those Pythons. `tools` is an interpreter that has uv."""
    engine, extras = requirements.Requirements.read(ROOT)
    common = [*engine, *extras["webgpu"], *(extras["train"] if train else []), "pip"]
    runtimes = [extras["cpu"], *([CUDA_RUNTIMES[cuda]] if cuda else [])]
    if train and cuda == "12" and platform == "linux":
        common.append(requirements.TORCH_BESIDE_CUDA_12)
    torch_build = WINDOWS_TORCH[cuda] if train and cuda and platform == "windows" else ""
    with tempfile.TemporaryDirectory() as wheels:
        for version in versions:
            for runtime in runtimes:
                wanted = [*common, *runtime]
                download_wheels(
                    wanted, PLATFORMS[platform], version, Path(wheels), tools, torch_build
                )
        suffix = f"-{platform}-python{'-'.join(versions)}"
        target = _write_plugin(folder, edition, {}, suffix)
        with zipfile.ZipFile(target, "a") as archive:
            for wheel in sorted(Path(wheels).iterdir()):
                archive.write(wheel, f"{PLUGIN}/wheels/{wheel.name}")
    return target


def default_profile() -> Path:
    homes = {
        "win32": Path(os.environ.get("APPDATA", "")),
        "darwin": Path.home() / "Library/Application Support",
    }
    data = homes.get(
        sys.platform, Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    )
    return (
        data
        / "QGIS"
        / ("QGIS4" if (data / "QGIS/QGIS4").is_dir() else "QGIS3")
        / "profiles/default"
    )


def install_plugin(profile: Path, edition: str = "plain") -> None:
    plugins = profile / "python" / "plugins"
    with zipfile.ZipFile(make_zip(edition=edition)) as archive:
        shutil.rmtree(plugins / PLUGIN, ignore_errors=True)
        archive.extractall(plugins)
    print(f"Installed into {plugins}. Restart QGIS and tick ChangeCap under Plugins > Manage.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    add = parser.add_argument
    add("command", choices=("demo", "check", "test", "zip", "model", "bundle", "install"))
    add("--open", action="store_true", help="zip, bundle, install: the open edition")
    add("--require-qgis", action="store_true", help="test: fail where there is no QGIS")
    add("--profile", type=Path, default=default_profile(), help="install: the profile's folder")
    add("--email", help="zip: the owner's, for an upload")
    add("--repository", metavar="URL", help="zip: where the source is published")
    add("--tracker", metavar="URL", help="zip: where faults are reported")
    add("--platform", choices=PLATFORMS, help="bundle: the system to install on")
    add("--python", nargs="+", default=["3.12"], help="bundle: QGIS's Python there (3.12)")
    add("--train", action="store_true", help="bundle: add what training needs")
    add("--cuda", choices=CUDA_RUNTIMES, help="bundle: add the runtime for NVIDIA cards")
    return parser


def _owner(parser: argparse.ArgumentParser, given: argparse.Namespace) -> dict[str, str]:
    owner = {name: vars(given)[name].strip() for name in OWNER_FIELDS if vars(given)[name]}
    for name, text in owner.items():
        form, wanted = OWNER_FIELDS[name]
        if not re.fullmatch(form, text):
            parser.error(f"--{name} {text} is not usable. Give {wanted}.")
    return owner


def main() -> None:
    # Libraries are installed uncompiled, and every child process would compile them anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    parser = _parser()
    given, others = parser.parse_known_args()
    how = "In QGIS: Plugins > Manage and Install Plugins > Install from ZIP."
    edition = "open" if given.open else "whole" if given.command == "bundle" else "plain"
    if given.command == "test":
        test(given.require_qgis, others)
    elif others:
        parser.error(f"unknown arguments: {' '.join(others)}")
    elif given.command == "demo":
        demo()
    elif given.command == "check":
        check()
    elif given.command == "zip":
        owner = _owner(parser, given)
        print(f"Wrote {make_zip(ROOT / 'dist', edition, **owner)}. {how}")
        if missing := missing_for_upload(owner):
            flags = ", ".join(f"--{name}" for name in missing)
            print(f"To upload it to plugins.qgis.org, build it again with your own {flags}.")
    elif given.command == "model":
        print(f"Wrote {make_model_file()}. In QGIS: the + beside Model, on ChangeCap's Run tab.")
    elif given.command == "bundle":
        if not given.platform:
            parser.error(f"bundle needs --platform, one of: {', '.join(PLATFORMS)}")
        install_engine("cpu", "uv")
        bundle = make_bundle(
            given.platform, given.python, train=given.train, cuda=given.cuda, edition=edition
        )
        print(f"Wrote {bundle} ({bundle.stat().st_size / 1e6:.0f} MB). {how}")
    else:
        install_plugin(given.profile, edition)


if __name__ == "__main__":
    main()
