"""The installer and the engine under Wine, on a Python laid out as QGIS's Windows packages do."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import build
import changecap
from tests.helpers import ROOT, changed_ids, rows, write_raster
from tests.install.packages import LIBRARIES, only_index, serving, write_authority, write_wheel
from tests.platforms import require

CONDA_PYTHON = ROOT / ".windows"
OLD_RUNTIME = ROOT / ".windows-old"  # Visual C++ 14.29, on which ONNX Runtime crashes
# It does what OSGeo4W's does.
SITECUSTOMIZE = """import os
for folder in filter(os.path.isdir, os.environ["PATH"].split(";")):
    os.add_dll_directory(folder)
"""


def on_windows(path):
    return "Z:" + str(path).replace("/", "\\")


def copy_visual_cpp(source, folder):
    for library in (*source.glob("msvcp140*.dll"), *source.glob("vcruntime140*.dll")):
        (folder / library.name).unlink(missing_ok=True)
        shutil.copy(library, folder)


def lay_out_osgeo4w(root):
    """SQLite, OpenSSL, an old Visual C++ runtime and QGIS's certificates lie in bin."""
    python, programs = root / "apps/Python311", root / "bin"
    for folder in ("Lib", "DLLs"):
        shutil.copytree(CONDA_PYTHON / folder, python / folder)
    (python / "Lib/site-packages/sitecustomize.py").write_text(SITECUSTOMIZE)
    programs.mkdir()
    for library in (CONDA_PYTHON / "Library/bin").glob("*.dll"):
        if not library.name.startswith(("api-ms", "msvcp", "vcruntime")):
            shutil.copy(library, programs)
    copy_visual_cpp(OLD_RUNTIME, programs)
    write_authority(programs / "curl-ca-bundle.crt")
    # The last stands in for Windows' own C runtime, of which Wine's lacks parts.
    for name in ("python.exe", "python3.dll", "python311.dll", "ucrtbase.dll"):
        for folder in (python, programs):
            shutil.copy(CONDA_PYTHON / name, folder)


def allow_amx(folder):
    """Windows lets any program use AMX, but Linux kills one that has not asked; Wine 8 does not."""
    if "amx_tile" not in Path("/proc/cpuinfo").read_text():
        return {}
    source = """#include <sys/syscall.h>
    #include <unistd.h>
    enum { ARCH_REQ_XCOMP_PERM = 0x1023, XFEATURE_XTILEDATA = 18 };
    __attribute__((constructor)) static void ask(void) {
        syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA);
    }"""
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "amx.so"]
    subprocess.run(command, input=source, text=True, check=True)
    return {"LD_PRELOAD": str(folder / "amx.so")}


class Windows:
    def __init__(self, folder):
        self.root, self.plugins = folder / "QGIS 3.44", folder / "Zoë Muñoz"
        self.system32 = folder / "wine/drive_c/windows/system32"
        dropped = ("PYTHON", "PIP", "SSL", "REQUESTS")
        kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
        kept |= allow_amx(folder)
        self.environment = kept | {
            "WINEPREFIX": str(folder / "wine"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "ucrtbase=n,b;msvcp140,msvcp140_1=n;mscoree,mshtml,winedbg.exe=",
            "WINEPATH": on_windows(self.root / "bin"),
            "LC_ALL": "C.UTF-8",
            "OSGEO4W_ROOT": on_windows(self.root),
            "CURL_CA_BUNDLE": on_windows(self.root / "bin/curl-ca-bundle.crt"),
            "SSL_CERT_FILE": on_windows(self.root / "bin/curl-ca-bundle.crt"),
            "PYTHONHOME": on_windows(self.root / "apps/Python311"),
            "CHANGECAP_HOME": on_windows(self.plugins / "home"),
            "CHANGECAP_CACHE": on_windows(self.plugins / "cache"),
        }

    def play(self, scenario, **job):
        path = self.plugins / "job.json"
        job["plugin"] = self.plugins / build.PLUGIN
        path.write_text(json.dumps(job, default=on_windows))
        script = on_windows(Path(__file__).with_name("in_wine.py"))
        done = subprocess.run(
            ["wine", self.root / "bin/python.exe", script, scenario, on_windows(path)],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=1500,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    """With the engine installed from the offline bundle. `facts` are its doctor's."""
    require(shutil.which("wine") and CONDA_PYTHON.exists(), "Wine and a Windows Python")
    require(OLD_RUNTIME.exists(), "an old Visual C++ runtime")
    folder = tmp_path_factory.mktemp("windows")
    windows = Windows(folder)
    lay_out_osgeo4w(windows.root)
    bundle = build.make_bundle("windows", ["3.11"], folder, tools=sys.executable)
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(windows.plugins)
    try:
        subprocess.run(["wineboot", "--init"], env=windows.environment, check=True)
        copy_visual_cpp(CONDA_PYTHON, windows.system32)
        windows.facts = windows.play("install")
        yield windows
    finally:
        subprocess.run(["wineserver", "--kill"], env=windows.environment)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "Añasco, été 東京").mkdir()
    return folder


def test_the_offline_bundle_installs_on_qgiss_python_despite_its_old_runtime(windows):
    facts = windows.facts
    assert facts["problems"] == [] and facts["system"].startswith("Windows")
    assert "Zoë Muñoz" in facts["python"] and "onnxruntime-ep-webgpu" in facts
    assert [trial["device"] for trial in facts["devices"]] == ["cuda", "webgpu"]


def test_an_offices_index_serves_as_well_where_a_plain_environment_lacks_sqlite(windows, tmp_path):
    write_wheel(tmp_path, "libraries", modules=LIBRARIES)
    with serving(tmp_path, authority=write_authority(tmp_path / "office.pem")) as address:
        seen = windows.play(
            "install_online", index=only_index(address), certificate=tmp_path / "office.pem"
        )
    assert seen["without_certificate"] == "CERTIFICATE"
    assert not seen["plain_works"] and "online\\Lib\\site-packages" in seen["found"]


@pytest.mark.parametrize("in_qgis", ["old", "missing"])
def test_visual_cpp_is_named_where_windows_has_no_newer_one(in_qgis, windows):
    folders = (
        [windows.system32, windows.root / "bin"] if in_qgis == "missing" else [windows.system32]
    )
    hidden = [(one / "msvcp140.dll").rename(one / "msvcp140.hidden") for one in folders]
    try:
        assert windows.play("prove_again") == "VISUAL_CPP"
    finally:
        for library in hidden:
            library.rename(library.with_suffix(".dll"))


def test_the_main_job_gives_the_linux_result_under_accented_paths(windows, pair, folder, out):
    before, after = (Path(shutil.copy(path, folder / f"ö {path.name}")) for path in pair)
    output = folder / "résultat.gpkg"
    reports = [folder / f"informe ñ.{kind}" for kind in ("html", "pdf", "xlsx")]
    seen = windows.play(
        "main_job", caption={"before": before, "after": after, "output": output}, reports=reports
    )
    assert [event["event"] for event in (seen["done"], *seen["reports"])] == ["done"] * 4, seen
    assert all(report.stat().st_size > 1000 for report in reports)
    changecap.caption(*pair, out, device="cpu")
    assert changed_ids(output) == changed_ids(out) != []
    areas = [sum(row["area_m2"] for row in rows(path, "changes")) for path in (output, out)]
    assert areas[0] == pytest.approx(areas[1], rel=0.01)
    assert not list(folder.glob("*.changecap-*"))


def test_a_run_is_cancelled_killed_and_resumed(windows, images, stand_in, folder, out):
    quiet = np.tile(images[0][:256, :256], (4, 64, 1))
    built = quiet.copy()
    for left in range(100, quiet.shape[1], 2048):
        built[100:140, left : left + 40] = 250
    before, after = (
        write_raster(folder / name, image, tiled=True)
        for name, image in (("before.tif", quiet), ("after.tif", built))
    )
    job = {"model": stand_in, "scenes": "none", "device": "cpu", "threads": 1}
    output = folder / "long.gpkg"
    seen = windows.play(
        "cancel_kill_resume", caption={"before": before, "after": after, "output": output, **job}
    )
    cancelled, resumed = seen["cancelled"], seen["resumed"]
    assert cancelled["partial"] and resumed["event"] == "done" and not resumed["partial"], seen
    assert 0 < cancelled["changed"] + cancelled["unchanged"] < resumed["resumed"] < 256
    assert changed_ids(output) == list(range(1, 65, 8)) and len(rows(output)) == 256
    assert not list(folder.glob("*.changecap-*"))


def test_an_open_result_is_replaced_only_once_it_is_closed(windows, pair, stand_in, result):
    job = {"model": stand_in, "scenes": "none", "device": "cpu", "overwrite": True, "threshold": 1}
    seen = windows.play(
        "replace_open_result", caption={"before": pair[0], "after": pair[1], "output": result} | job
    )
    assert [refusal.get("code") for refusal in seen["refusals"]] == ["output_in_use"] * 2, seen
    assert seen["intact"] and seen["done"]["event"] == "done", seen
