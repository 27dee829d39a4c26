import configparser
import json
import os
import subprocess
import sys
import zipfile

import pytest

import build
from qgis_plugin.core.engine.setup.requirements import Requirements
from tests.helpers import ROOT

OFFLINE_DEMO = """
import importlib.util, sys
def refuse(event, arguments):
    assert event != "socket.connect", arguments
sys.addaudithook(refuse)
assert importlib.util.find_spec("torch") is None
import changecap
assert "site-packages" in changecap.__file__
print(changecap.demo(sys.argv[1]).changed)
"""


def run(*command, cwd=ROOT):
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=clean, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_git_and_wheel_installs_run_outside_the_checkout(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    python = tmp_path / "env" / build.PYTHON.relative_to(build.ENVIRONMENT)
    pip = (sys.executable, "-m", "pip", "--python", python)
    address = ROOT.as_uri().replace("///", "//localhost/")  # pip before 24 insists on a host
    run(*pip, "install", "--no-compile", f"changecap[cpu] @ git+{address}")
    changed = int(run(python, "-c", OFFLINE_DEMO, "from-git", cwd=tmp_path))
    assert changed > 0
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, ROOT)
    run(*pip, "install", "--no-deps", "--force-reinstall", *tmp_path.glob("*.whl"))
    assert f"{changed} changed tile(s)" in run(python.with_name("changecap"), "demo", cwd=tmp_path)


def test_the_zip_takes_its_owner_and_says_what_an_upload_lacks(tmp_path, monkeypatch, capsys):
    def printed(*flags):
        monkeypatch.setattr(sys, "argv", ["build.py", "zip", *flags])
        build.main()
        return capsys.readouterr().out

    make_zip = build.make_zip
    monkeypatch.setattr(build, "make_zip", lambda _, *rest, **own: make_zip(tmp_path, *rest, **own))
    monkeypatch.setattr(build, "plugin_files", lambda edition: {})
    assert "your own --email, --repository, --tracker." in printed()
    assert "your own --repository, --tracker." in printed("--email", "a@example.org")
    with pytest.raises(SystemExit):
        printed("--tracker", "example.org/faults")
    assert "starts with https://" in capsys.readouterr().err
    owner = {
        "email": "a@example.org",
        "repository": "https://example.org/our%20plugin",
        "tracker": "https://example.org/faults",
    }
    assert "upload" not in printed(*(f"--{name}={text}" for name, text in owner.items()))
    metadata = configparser.ConfigParser()  # as QGIS reads it
    with zipfile.ZipFile(next(tmp_path.glob("*.zip"))) as archive:
        metadata.read_string(text := archive.read(f"{build.PLUGIN}/metadata.txt").decode())
    assert owner.items() < metadata["general"].items() and "\nqgisMinimumVersion=3.22\n" in text


def test_the_zip_suits_the_plugin_repository(tmp_path):
    path = build.make_zip(tmp_path)
    with zipfile.ZipFile(path) as archive:
        archive.extractall(tmp_path)
        for model, most in (("lbtcap-compact", 13e6), ("scenes-compact", 10e6)):
            assert (
                1e6
                < sum(e.compress_size for e in archive.infolist() if model in e.filename)
                <= most
            )
    plugin = tmp_path / build.PLUGIN
    assert path.stat().st_size <= 25_000_000 and (plugin / "LICENSE").exists()
    (plugin / "pyproject.toml").unlink()  # which QGIS's Python may be too old to read
    assert Requirements.read(plugin) == Requirements.read(ROOT)
    run(sys.executable, "-m", "bandit", "-q", "-r", plugin)
    scan = run(sys.executable, "-m", "detect_secrets", "scan", "--all-files", ".", cwd=plugin)
    assert json.loads(scan)["results"] == {}
    run(sys.executable, "-m", "flake8", "--select", "QGS1,QGS4", "qgis_plugin")
