"""ONNX Runtime's telemetry is off before it loads, by whichever door ChangeCap is entered."""

import os
import subprocess
import sys

import pytest

from changecap.inference.runtime import import_runtime
from tests.helpers import ENVIRONMENT

# Each process, a Dask worker or a trial too, notes the switch as the runtime's library loads. It
# then sets the switch itself, so that even a failing test sends nothing.
WITNESS = """
import os, sys
def note(event, arguments):
    if event == "import" and arguments[0].endswith("onnxruntime_pybind11_state"):
        with open(os.path.join(os.environ["WITNESSED"], str(os.getpid())), "a") as file:
            print(os.environ.get("ORT_DISABLE_TELEMETRY"), file=file)
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.addaudithook(note)
"""
CLUSTER = """
import sys
from distributed import LocalCluster
options = dict(host="127.0.0.1", dashboard_address=None, worker_dashboard_address=None)
with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
    import changecap  # only now, so that the worker inherits nothing
    changecap.caption(*sys.argv[1:4], model=sys.argv[4], scenes="none", device="cpu",
                      scheduler=cluster.scheduler_address)
"""
COMMAND = """
import sys
from changecap.cli.main import main
sys.argv[1:] = ["caption", *sys.argv[1:3], "-o", sys.argv[3], "--model", sys.argv[4]]
sys.argv += ["--scenes", "none"]
main()
"""


@pytest.mark.parametrize(
    ("code", "processes"),
    [(COMMAND, 1), (CLUSTER, 2), ("import changecap.training, onnxruntime", 1)],
    ids=["command", "dask worker", "direct import"],
)
def test_telemetry_is_off_before_the_runtime_loads(code, processes, pair, out, stand_in, tmp_path):
    for name in ("site", "witnessed", "home"):
        (tmp_path / name).mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(WITNESS)
    environment = {n: v for n, v in ENVIRONMENT.items() if not n.startswith(("ORT_", "XDG_"))} | {
        "PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), ENVIRONMENT["PYTHONPATH"]]),
        "WITNESSED": str(tmp_path / "witnessed"),
        "HOME": str(tmp_path / "home"),
    }
    command = [sys.executable, "-c", code, *pair, out, stand_in]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen = [set(file.read_text().split()) for file in (tmp_path / "witnessed").iterdir()]
    assert len(seen) >= processes and all(values == {"1"} for values in seen)
    assert not list((tmp_path / "home").iterdir())  # where it would keep its device id


def test_windows_event_tracing_is_turned_off_too(monkeypatch):
    calls = []
    monkeypatch.setattr(import_runtime(), "disable_telemetry_events", lambda: calls.append(True))
    import_runtime()
    assert calls
