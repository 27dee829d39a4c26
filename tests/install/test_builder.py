"""Building the engine's environment with real Pythons, pip and uv, from servers of our own."""

import json
import os
import platform
import shutil
import socket
import subprocess
import sys
import tarfile
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest

from qgis_plugin.core.engine.child import without_qgis
from qgis_plugin.core.engine.setup import interpreters, requirements
from qgis_plugin.core.engine.setup.builder import Builder, environment_folders
from qgis_plugin.core.engine.setup.commands import Cause, Commands, SetupError, failure_from
from qgis_plugin.core.engine.setup.environments import Environment, has_lost_its_base
from qgis_plugin.core.engine.setup.interpreters import Host
from qgis_plugin.core.engine.setup.requirements import Requirements, cuda_runtimes, torch_builds
from tests.install.packages import (
    LIBRARIES,
    Files,
    only_index,
    serving,
    write_authority,
    write_wheel,
)
from tests.platforms import require

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-in trees are for Linux")
WANTED = Requirements(["libraries"], {"cpu": ["cpu"], "webgpu": ["webgpu"], "train": ["torch"]})
DEBIAN_PYTHON = Path("/usr/bin/python3")


@pytest.fixture
def index(tmp_path):
    """The folder that `builder` installs from. It has no `webgpu`, as some systems have none."""
    write_wheel(tmp_path / "index", "libraries", modules=LIBRARIES)
    write_wheel(tmp_path / "index", "cpu")
    return tmp_path / "index"


@pytest.fixture
def builder(index, tmp_path, monkeypatch):
    """Makes builders that find no program but those in tmp_path/bin."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def make(prove=lambda python: {}, on_line=lambda line: None, variables=(), **choices):
        environment = without_qgis(os.environ, []) | only_index(address) | dict(variables)
        commands = Commands(environment | {"PIP_FIND_LINKS": str(tmp_path)}, on_line)
        choices.setdefault("host", Host(sys.base_prefix, sys.executable))
        choices.setdefault("torch_index", f"{address}/builds")
        return Builder(commands, tmp_path / "profile é", WANTED, prove, **choices)

    with serving(index) as address:
        yield make


@pytest.fixture
def lent_pip(monkeypatch):
    """Putting pip into each environment would take most of a test's time."""
    pip = (sys.executable, "-m", "pip", "--python")
    monkeypatch.setattr(Environment, "_find_pip", lambda self: (*pip, self.python))


def packages_of(python):
    found = Path(python).parents[1].glob("lib/*/site-packages/*.dist-info")
    return {one.stem for one in found if not one.name.startswith(("pip", "setuptools"))}


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.mark.usefixtures("lent_pip")
def test_a_failed_or_cancelled_build_leaves_only_the_engine_in_use(builder, index):
    def refuse(python):
        raise SetupError(Cause.OTHER, "a model is damaged")

    def cancel(line):
        if line.startswith("Collecting"):
            raise KeyboardInterrupt

    write_wheel(index, "webgpu")
    first = builder().build()
    with pytest.raises(SetupError, match="damaged"):
        builder(refuse, gpu=False).build()
    with pytest.raises(KeyboardInterrupt):
        builder(on_line=cancel).build()
    assert list(builder().home.iterdir()) == [first.python.parents[1]]
    assert packages_of(first.python) == {"libraries-1.0", "cpu-1.0", "webgpu-1.0"}


@pytest.mark.parametrize(
    ("working", "kept"),
    [("1.26", {"onnxruntime_gpu-1.26", "nvidia_cudnn_cu12-9.22"}), (None, {"cpu-1.0"})],
)
@pytest.mark.usefixtures("lent_pip")
def test_the_older_cuda_is_tried_next_and_only_what_works_stays(
    working, kept, builder, index, tmp_path
):
    def prove(python):
        tried.append(installed := packages_of(python) - {"libraries-1.0"})
        return {
            "device_kind": "cuda" if f"onnxruntime_gpu-{working}" in installed else "cpu",
            "devices": [{"device": "cuda", "status": "crashed", "reason": "it crashed"}],
        }

    if sys.version_info < (3, 11):
        pytest.skip("CUDA 13 needs Python 3.11")
    tried = []
    write_script(tmp_path / "bin/nvidia-smi", "echo 581.15, 8.6")
    for version in ("1.26", "1.32"):
        write_wheel(index, "onnxruntime-gpu", version, extras=["cuda", "cudnn"])
    for version in ("9.22", "9.23"):
        write_wheel(index, "nvidia-cudnn-cu12", version)
    built = builder(prove).build()
    assert tried[0] == {"onnxruntime_gpu-1.32"}
    assert packages_of(built.python) == kept | {"libraries-1.0"}
    assert (built.cuda_refusal and built.cuda_refusal.detail) == (None if working else "it crashed")


@pytest.mark.usefixtures("lent_pip")
def test_a_driver_too_old_to_answer_is_named(builder, tmp_path):
    write_script(tmp_path / "bin/nvidia-smi", "echo 'compute_cap is not a valid field'; exit 2")
    assert builder().build().cuda_refusal.cause is Cause.OLD_CARD


@pytest.mark.parametrize(
    ("cards", "python", "runtimes"),
    [
        ("581.15, 8.6\n", (3, 12), [requirements.CUDA_13, requirements.CUDA_12]),
        ("581.15, 8.6\n", (3, 10), [requirements.CUDA_12]),
        ("550.54.14, 7.5\n581.15, 8.6", (3, 12), [requirements.CUDA_12]),
        ("581.15, 6.1\n", (3, 12), [requirements.CUDA_12_OLD_CARDS]),
        ("581.15, 3.5\n", (3, 12), []),
        ("516.94, 8.6\n", (3, 12), []),
        ("581.15, [N/A]\n", (3, 12), []),
        ("", (3, 12), []),
    ],
)
def test_cuda_is_chosen_by_driver_card_and_python(cards, python, runtimes):
    assert cuda_runtimes(cards, python) == runtimes


@pytest.mark.parametrize(
    ("cards", "runtime", "system", "builds"),
    [
        ("581.15, 8.6", requirements.CUDA_13, "win32", ["cu130", ""]),
        ("581.15, 8.6", ["cpu"], "linux", ["cu130", "cpu", ""]),
        ("581.15, 8.6", requirements.CUDA_12, "linux", ["cu126", "cpu", ""]),
        ("581.15, 6.1", ["cpu"], "win32", ["cu126", ""]),
        ("572.16, 12.0", requirements.CUDA_12, "win32", ["cu128", ""]),
        ("516.94, 8.6", ["cpu"], "win32", [""]),
        ("", ["cpu"], "linux", ["cpu", ""]),
        ("", ["cpu"], "darwin", [""]),
    ],
)
def test_torch_is_chosen_by_the_card_and_the_runtimes_cuda(cards, runtime, system, builds):
    assert torch_builds(cards, runtime, system) == builds


@pytest.mark.parametrize(
    ("offered", "working", "on_gpu", "kept", "refusal"),
    [
        (["cu126", "cpu"], "2.13+cu126", True, "2.13+cu126", None),
        (["cu126", "cpu"], "", True, "2.13+cpu", "no kernel image"),
        (["cu126", "cpu"], "2.13+cu126", False, "2.13+cpu", None),
        ([], "2.10", True, "2.10", None),  # the usual index's last that has CUDA 12
    ],
)
@pytest.mark.usefixtures("lent_pip")
def test_training_gets_the_torch_that_works_or_the_reason(
    offered, working, on_gpu, kept, refusal, builder, index, tmp_path
):
    def prove(python):
        kind = "cuda" if f"torch-{working}" in packages_of(python) else "cpu"
        device = {"kind": kind, "reason": "no kernel image"}
        return {"device_kind": "cuda", "training_device": device}

    write_script(tmp_path / "bin/nvidia-smi", "echo 550.54, 8.6")
    write_wheel(index, "onnxruntime-gpu", "1.26", extras=["cuda", "cudnn"])
    write_wheel(index, "nvidia-cudnn-cu12", "9.10")
    write_wheel(index, "webgpu")
    modules = ["onnx", "torch", "transformers"]
    for version in ("2.10", "2.13"):
        write_wheel(index, "torch", version, modules)
    for build in offered:
        write_wheel(index / "builds" / build, "torch", f"2.13+{build}", modules)
    built = builder(prove, trains=True, train_on_gpu=on_gpu).build()
    assert {f"torch-{kept}", "onnxruntime_gpu-1.26"} < packages_of(built.python)
    assert (built.training_refusal and built.training_refusal.detail) == refusal


@pytest.mark.usefixtures("lent_pip")
def test_pip_trusts_the_offices_authority_and_not_qgiss(builder, index, tmp_path):
    def cause(**variables):
        inherited = {n: v for n, v in os.environ.items() if n != "PIP_CERT"} | of_qgis | variables
        chosen = without_qgis(inherited, [str(tmp_path / "qgis")]) | only_index(address)
        environment.commands = Commands(chosen, lambda line: None)
        try:
            environment.install(["cpu"], tmp_path / "cache")
        except SetupError as error:
            return error.cause

    (tmp_path / "qgis").mkdir()
    write_authority(bundle := tmp_path / "qgis/curl-ca-bundle.crt")
    of_qgis = {"CURL_CA_BUNDLE": str(bundle), "SSL_CERT_FILE": str(bundle)}
    assert not set(of_qgis) & set(without_qgis(of_qgis, [str(bundle.parent)]))
    assert of_qgis.items() < without_qgis(of_qgis, []).items()  # the user's own would stay
    commands = builder().commands
    base = interpreters.probe(commands, sys.executable, Host())
    environment = Environment(commands, base, tmp_path / "environment")
    environment.create()
    (tmp_path / "binary.cer").write_bytes(b"0\x82\x03")
    with serving(index, authority=write_authority(tmp_path / "office.pem")) as address:
        assert cause() is Cause.CERTIFICATE
        for wrong in ("missing.pem", "binary.cer"):
            assert cause(PIP_CERT=str(tmp_path / wrong)) is Cause.CERTIFICATE_FILE
        assert cause(PIP_CERT=str(tmp_path / "office.pem")) is None


@pytest.mark.usefixtures("lent_pip")
def test_a_library_without_a_wheel_is_named_with_the_python(builder, index):
    shutil.rmtree(index / "cpu")
    with pytest.raises(SetupError, match="NO_WHEEL.* for cpu") as raised:
        builder(python=sys.executable).build()
    assert raised.value.python == "{}.{}".format(*sys.version_info)
    assert environment_folders(builder().home) == []


@pytest.mark.usefixtures("lent_pip")
def test_pip_follows_the_proxy_and_its_failures_are_told_apart(builder, index, tmp_path):
    class Proxy(Files):
        def do_GET(self):
            if not self.headers["Proxy-Authorization"]:
                return self.send_error(407)
            self.path = self.path.removeprefix(f"http://{closed}")
            return super().do_GET()

        def do_CONNECT(self):
            self.send_error(407)

    def cause(address, **variables):
        chosen = without_qgis(os.environ, []) | only_index(address) | {"no_proxy": "", **variables}
        environment.commands = Commands(chosen, lambda line: None)
        try:
            environment.install(["cpu"], tmp_path / "cache")
        except SetupError as error:
            return error.cause

    commands = builder().commands
    base = interpreters.probe(commands, sys.executable, Host())
    environment = Environment(commands, base, tmp_path / "environment")
    environment.create()
    with socket.socket() as unanswered, serving(index, Proxy) as proxy:
        unanswered.bind(("127.0.0.1", 0))
        closed = "{}:{}".format(*unanswered.getsockname())
        assert cause(f"http://{closed}") is Cause.NETWORK
        assert cause(f"https://{closed}", https_proxy=f"http://{closed}") is Cause.PROXY
        assert cause(f"https://{closed}", https_proxy=f"socks5h://{closed}") is Cause.SOCKS
        assert cause(f"https://{closed}", https_proxy=proxy) is Cause.PROXY_LOGIN
        assert cause(f"http://{closed}", http_proxy=proxy.replace("//", "//a%40b:c@")) is None


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("ERROR: Could not install packages: [Errno 28] No space left on device", Cause.DISK_FULL),
        ("ImportError: DLL load failed while importing cv2: not found", Cause.MEDIA_FEATURES),
        ("HINT: this system does not have Windows Long Path support enabled.", Cause.LONG_PATH),
        ("Retry(total=4) after ReadTimeoutError\nNo matching distribution found", Cause.NO_WHEEL),
        ("CERTIFICATE_VERIFY_FAILED\nERROR: No matching distribution found", Cause.CERTIFICATE),
    ],
)
def test_failures_that_cannot_be_staged_here(output, cause):
    assert failure_from(output).cause is cause


@pytest.fixture
def mac_bundle(tmp_path):
    """As in QGIS 3.44 and 4: a Python that has lost its prefix, and a wrapper that supplies it."""
    require(Path("/usr/share/python-wheels").is_dir(), "Debian's python3-venv")
    program = DEBIAN_PYTHON.resolve()
    contents = tmp_path / "QGIS final.app/Contents"
    (contents / "Frameworks/lib").mkdir(parents=True)
    (contents / "Frameworks/lib" / program.name).symlink_to(f"/usr/lib/{program.name}")
    python = contents / "MacOS" / program.name
    write_script(
        python.with_name("python"), f'PYTHONHOME="{contents}/Frameworks" exec "{python}" "$@"'
    )
    python.write_bytes(program.read_bytes().replace(b"\0/usr\0", b"\0/nil\0"))
    python.chmod(0o755)
    assert b"encodings" in subprocess.run([python, "-c", ""], capture_output=True, env={}).stderr
    return Host(str(contents / "Frameworks"), str(python.with_name("QGIS")))


@pytest.fixture
def uv_variables(mac_bundle, index, tmp_path, monkeypatch):
    """Puts the real uv on the index, and has it fetch its Python from tmp_path."""
    program = Path(sys.executable).with_name("uv")
    require(program.exists(), "uv")
    version = distribution("uv").version
    write_wheel(index, "uv", version)
    with zipfile.ZipFile(next((index / "uv").iterdir()), "a") as wheel:
        wheel.write(program, f"uv-{version}.data/scripts/uv")
    (pip,) = Path("/usr/share/python-wheels").glob("pip-*.whl")
    with zipfile.ZipFile(pip) as wheel:
        name = DEBIAN_PYTHON.resolve().name
        wheel.extractall(Path(mac_bundle.prefix, f"local/lib/{name}/dist-packages"))
    printed = subprocess.check_output([DEBIAN_PYTHON, "-V"], text=True)
    major, minor, patch = map(int, printed.split()[1].split("."))
    monkeypatch.setattr(interpreters, "MANAGED_VERSION", f"{major}.{minor}")
    download = {
        "name": "cpython",
        "arch": {"family": platform.machine(), "variant": None},
        "os": "linux",
        "libc": "gnu",
        "major": major,
        "minor": minor,
        "patch": patch,
        "url": (tmp_path / "python.tar.gz").as_uri(),
    }
    (tmp_path / "downloads.json").write_text(json.dumps({"only": download}))
    return {"UV_PYTHON_DOWNLOADS_JSON_URL": str(tmp_path / "downloads.json")}


def test_the_mac_bundle_fetches_a_python_with_uv(builder, mac_bundle, uv_variables, tmp_path):
    program = DEBIAN_PYTHON.resolve()
    with tarfile.open(tmp_path / "python.tar.gz", "w:gz", compresslevel=0, dereference=True) as tar:
        tar.add(program, f"python/bin/{program.name}")
        tar.add(
            f"/usr/lib/{program.name}",
            f"python/lib/{program.name}",
            filter=lambda entry: None if "/config-" in entry.name else entry,
        )
    downloads = tmp_path / "downloads.json"
    with serving(tmp_path, authority=write_authority(tmp_path / "office.pem")) as address:
        downloads.write_text(downloads.read_text().replace(tmp_path.as_uri(), address))
        office = {"PIP_CERT": str(tmp_path / "office.pem")}  # which uv itself does not read
        built = builder(host=mac_bundle, variables=uv_variables | office).build()
    assert built.python.resolve().is_relative_to(builder().home / "tools/python")
    assert sorted(path.name for path in builder().home.iterdir()) == ["engine-1", "tools"]


def test_the_mac_bundle_installs_offline_on_its_own_python(builder, mac_bundle, index, tmp_path):
    (wheels := tmp_path / "my wheels").mkdir()
    for wheel in index.glob("*/*.whl"):
        wheel.rename(wheels / wheel.name)
    python = builder(host=mac_bundle, wheels=str(wheels)).build().python
    assert subprocess.run([python, "-c", "import cv2, sqlite3"], env={}).returncode == 0
    assert not has_lost_its_base(str(python))
    shutil.rmtree(Path(mac_bundle.prefix).parent)
    assert has_lost_its_base(str(python))


def test_where_no_python_suits_uvs_own_words_are_given(
    builder, mac_bundle, uv_variables, monkeypatch
):
    monkeypatch.setattr(interpreters, "OLDEST", (4, 0))
    with pytest.raises(SetupError, match="UV: error: .*python.tar.gz"):
        builder(host=mac_bundle, variables=uv_variables).build()
