"""Sets up, tests and packs ChangeCap. It needs nothing but Python.

python build.py demo      caption a synthetic scene
python build.py test      ruff, mypy and all tests; further arguments go to pytest
python build.py zip       the QGIS plugin, into dist/
python build.py install   the plugin, into a QGIS profile
"""

from __future__ import annotations

import argparse
import configparser
import hashlib
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PLUGIN = "changecap_qgis"
ZIP_LIMIT = 25_000_000
TESTED_TORCH = "torch==2.13.0"
CONDA_QGIS = ROOT / ".qgis"


def run(*command: object, environment: dict[str, str] | None = None) -> None:
    if subprocess.run([str(part) for part in command], cwd=ROOT, env=environment).returncode:
        sys.exit(f"Failed: {' '.join(map(str, command))}")


def install_engine(extras: str, *pinned: str) -> None:
    if sys.version_info < (3, 10):
        sys.exit("ChangeCap's engine needs Python 3.10 or later. Run this with a newer Python.")
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()[:12]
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


def test(require_qgis: bool, pytest_arguments: list[str]) -> None:
    install_engine("cpu,train,dask,dev", TESTED_TORCH)
    programs = find_qgis()
    if not programs and require_qgis:
        sys.exit("There is no QGIS to test in. Install it, or name its program in CHANGECAP_QGIS.")
    run(PYTHON, "-m", "ruff", "check", ".")
    run(PYTHON, "-m", "ruff", "format", "--check", ".")
    run(PYTHON, "-m", "mypy")
    environment = {**os.environ, "CHANGECAP_QGIS": os.pathsep.join(programs)}
    run(
        PYTHON,
        "-m",
        "pytest",
        "-n",
        "2",
        "--dist",
        "loadfile",
        *pytest_arguments,
        environment=environment,
    )
    if not programs:
        print(
            "No QGIS was found, so the plugin was NOT tested. Name its program in CHANGECAP_QGIS."
        )


def plugin_files() -> dict[str, Path]:
    """By their names in the zip."""
    files = {name: ROOT / name for name in ("metadata.txt", "LICENSE", "pyproject.toml")}
    for folder, base in (
        ("qgis_plugin", ROOT / "qgis_plugin"),
        ("engine", ROOT),
        ("resources", ROOT),
    ):
        for path in sorted((ROOT / folder).rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith("."):
                files[path.relative_to(base).as_posix()] = path
    return {f"{PLUGIN}/{name}": path for name, path in files.items()}


def make_zip(folder: Path = ROOT / "dist") -> Path:
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.read(ROOT / "metadata.txt", "utf-8")
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"{PLUGIN}-{metadata['general']['version']}.zip"
    with zipfile.ZipFile(target, "w") as archive:
        for name, path in plugin_files().items():
            entry = zipfile.ZipInfo(name, (2000, 1, 1, 0, 0, 0))  # the same bytes at every build
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    if target.stat().st_size > ZIP_LIMIT:
        sys.exit(f"{target} is over the {ZIP_LIMIT:,} bytes that the QGIS plugin repository takes.")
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


def install_plugin(profile: Path) -> None:
    plugins = profile / "python" / "plugins"
    with zipfile.ZipFile(make_zip()) as archive:
        shutil.rmtree(plugins / PLUGIN, ignore_errors=True)
        archive.extractall(plugins)
    print(f"Installed into {plugins}. Restart QGIS and tick ChangeCap under Plugins > Manage.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("command", choices=("demo", "test", "zip", "install"))
    parser.add_argument(
        "--require-qgis", action="store_true", help="test: fail where there is no QGIS"
    )
    parser.add_argument(
        "--profile", type=Path, default=default_profile(), help="install: the profile's folder"
    )
    arguments, others = parser.parse_known_args()
    if arguments.command == "test":
        test(arguments.require_qgis, others)
    elif others:
        parser.error(f"unknown arguments: {' '.join(others)}")
    elif arguments.command == "demo":
        demo()
    elif arguments.command == "zip":
        print(
            f"Wrote {make_zip()}. In QGIS: Plugins > Manage and Install Plugins > Install from ZIP."
        )
    else:
        install_plugin(arguments.profile)


if __name__ == "__main__":
    main()
