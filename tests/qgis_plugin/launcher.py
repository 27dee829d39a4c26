"""Starts a real QGIS on a profile of its own, and has it play scenarios one at a time."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import build

WINDOW = Path(__file__).with_name("window")
PROGRAMS = [
    path
    for path in os.environ.get("CHANGECAP_QGIS", shutil.which("qgis") or "").split(os.pathsep)
    if path
]
OUTCOME = "scenario outcome: "
# No news feed, tips or update checks: the tests talk to no other host.
SETTINGS = """[core]
NewsFeed\\httpsfeedqgisorg\\disabled=true
[app]
news-feed\\items\\httpsfeedqgisorg\\disabled=true
[qgis]
checkVersion=false
askToSaveProjectChanges=false
"""


def make_profile(folder, installed=True):
    profile = folder / "profiles/default"
    (profile / "QGIS").mkdir(parents=True)
    enabled = f"[PythonPlugins]\n{build.PLUGIN}=true\n" if installed else ""
    (profile / "QGIS/QGIS3.ini").write_text(SETTINGS + enabled)
    for name, source in build.plugin_files().items() if installed else ():
        target = profile / "python/plugins" / name
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


def environment_of(program, folder, installed=True):
    """With `installed`, the engine runs on the tests' own interpreter."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PYTHON", "CHANGECAP_PYTHON", "VIRTUAL_ENV"))
    }
    prefix = Path(program).parents[1]
    environment["PATH"] = f"{prefix / 'bin'}{os.pathsep}{environment['PATH']}"
    if (prefix / "conda-meta").is_dir():
        environment |= {
            "QGIS_PREFIX_PATH": str(prefix),
            "PROJ_DATA": str(prefix / "share/proj"),
            "GDAL_DATA": str(prefix / "share/gdal"),
            "PYTHONPATH": str(prefix / "share/qgis/python"),
        }
    if installed:
        environment["CHANGECAP_PYTHON"] = sys.executable
    return environment | {"QGIS_CUSTOM_CONFIG_PATH": str(folder), "PROJ_NETWORK": "OFF"}


class Qgis:
    """It starts for the first scenario, and again after one that killed it."""

    def __init__(self, program, folder, installed=True):
        self.program, self.folder, self.installed = program, folder, installed
        self.process = None
        make_profile(folder, installed)

    def _start(self):
        screen = ["xvfb-run", "-a", "-s", "-screen 0 1920x1080x24"]
        command = [self.program, "--nologo", "--noversioncheck", "--profiles-path", self.folder]
        self.process = subprocess.Popen(
            [
                *(screen if shutil.which("xvfb-run") else []),
                *command,
                "--code",
                WINDOW / "start.py",
            ],
            env=environment_of(self.program, self.folder, self.installed)
            | {"CHANGECAP_TEST_WINDOW": str(WINDOW)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )

    def play(self, module, name, folder, inputs):
        """Returns what went wrong, or "" where the scenario passed."""
        if self.process is None:
            self._start()
        request = {"module": module, "name": name, "folder": folder, "inputs": inputs}
        request["installed"] = self.installed
        encoded = json.dumps(request, default=lambda path: {"__path__": os.fspath(path)})
        print(encoded, file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if OUTCOME in line:
                return json.loads(line.partition(OUTCOME)[2])
            print(line, end="")
        self.close()
        return "QGIS ended or hung; its last words are in the captured output."

    def close(self):
        process, self.process = self.process, None
        if process:
            process.communicate(timeout=120)  # it leaves when its input closes
