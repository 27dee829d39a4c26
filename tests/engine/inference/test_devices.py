"""Choosing a device. The GPUs here are the CPU in disguise; the trials run in real children."""

import os
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import pytest

import changecap
from changecap.errors import DeviceError
from changecap.inference import devices
from changecap.inference.device_trial import Trial, prove, run_trial
from changecap.inference.devices import open_graphs
from changecap.inference.kinds import MODEL_KINDS
from changecap.inference.model_folder import find_model
from changecap.inference.runtime import OnnxGraphs, padded_rows
from tests.helpers import ENVIRONMENT, ROOT


class Disguised(OnnxGraphs):
    def __init__(self, model, spoil=lambda change: change):
        super().__init__(model, precision="fp32", bind=False)
        self.spoil, self.description = spoil, "Disguised GPU"

    def run(self, graph, feeds):
        outputs = super().run(graph, feeds)
        return outputs | ({"change": self.spoil(outputs["change"])} if "change" in outputs else {})


def honest(model):
    return Disguised(model)


def mirroring(model):
    return Disguised(model, lambda change: change[..., ::-1])


def overflowing_in_batches(model):
    return Disguised(model, lambda change: change * (np.nan if len(change) > 1 else 1))


def raising(model):
    return Disguised(model, lambda change: change["no kernel image"])


def crashing(model):
    os.kill(os.getpid(), 9)


def hanging(model):
    time.sleep(600)


@pytest.fixture
def model(stand_in, tmp_path, monkeypatch):
    monkeypatch.setenv("CHANGECAP_CACHE", str(tmp_path))
    monkeypatch.setattr(devices, "_why_absent", lambda device: "")
    return find_model(stand_in, "change")


@pytest.fixture
def outcomes(monkeypatch):
    """Set a device's trial here. `calls` lists the trials that were run."""

    def opened_on(device):
        def opener(model):
            graphs = Disguised(model)
            graphs.device = device
            return graphs

        return opener

    def trial(model, device, *_):
        outcomes["calls"].append(device)
        return outcomes[device]

    outcomes = {"calls": []}
    monkeypatch.setattr(devices, "run_trial", trial)
    monkeypatch.setattr(devices, "OPENERS", {name: opened_on(name) for name in devices.OPENERS})
    return outcomes


def timed(device, rate):
    if rate is None:
        return Trial(device, "crashed", "it crashed")
    return Trial(device, "works", tiles_a_second=rate, cpu_tiles_a_second=10)


@pytest.mark.parametrize(
    ("opener", "status"),
    [
        (honest, "works"),
        (mirroring, "disagrees"),
        (overflowing_in_batches, "disagrees"),
        (raising, "failed"),
        (crashing, "crashed"),
    ],
)
def test_a_trial_finds_out_a_bad_gpu_and_outlives_it(opener, status, model):
    trial = run_trial(model, "cuda", opener, 300)
    assert trial.status == status, trial
    assert (trial.tiles_a_second > 0) == (trial.cpu_tiles_a_second > 0) == (status == "works")


def test_a_driver_that_hangs_is_given_up(model):
    assert "took over 1 seconds" in run_trial(model, "cuda", hanging, 1).reason


@pytest.mark.parametrize(
    ("asked", "cuda", "webgpu", "chosen", "why"),
    [
        ("auto", 90, 30, "cuda", "9.0 times"),
        ("auto", 20, 30, "webgpu", "3.0 times"),
        ("auto", None, 30, "webgpu", "3.0 times"),
        ("auto", None, 5, "cpu", "CUDA: it crashed; WebGPU: 0.5 times"),
        ("gpu", None, 5, "webgpu", "0.5 times"),
        ("webgpu", 90, 5, "webgpu", "0.5 times"),
        ("cpu", 90, 30, "cpu", "as asked"),
    ],
)
def test_the_fastest_device_is_kept_and_says_why(asked, cuda, webgpu, chosen, why, model, outcomes):
    outcomes |= {"cuda": timed("cuda", cuda), "webgpu": timed("webgpu", webgpu)}
    graphs = open_graphs(model, asked, 1)
    assert graphs.device == chosen and why in graphs.reason and why in graphs.description


def test_trials_are_remembered_but_a_gpu_asked_for_gets_another_chance(model, outcomes, tmp_path):
    def calls(device, **options):
        outcomes["calls"] = []
        open_graphs(model, device, 1, **options)
        return outcomes["calls"]

    outcomes |= {"cuda": timed("cuda", None), "webgpu": timed("webgpu", 30)}
    assert calls("auto") == ["cuda", "webgpu"] and calls("auto") == []
    assert calls("gpu") == ["cuda"] and calls("auto", anew=True) == ["cuda", "webgpu"]
    with pytest.raises(DeviceError, match="CUDA cannot be used.*it crashed"):
        calls("cuda")
    for file in tmp_path.glob("devices/*"):
        os.utime(file, (0, 0))
    assert calls("auto") == ["cuda"]
    next(tmp_path.glob("devices/webgpu*")).write_text("{")
    assert calls("auto") == ["webgpu"]


def test_a_gpu_that_has_gone_since_its_trial_is_passed_over(model, outcomes):
    def unplugged(model):
        raise devices.NoGpu("unplugged")

    outcomes |= {"cuda": timed("cuda", 90), "webgpu": timed("webgpu", 1)}
    devices.OPENERS["cuda"] = unplugged
    graphs = open_graphs(model, "auto", 1)
    assert graphs.device == "cpu" and "CUDA: unplugged" in graphs.reason


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_that_is_listed_but_does_not_load_is_found_out(model, monkeypatch):
    runtime = devices.import_runtime()
    if "CUDAExecutionProvider" in runtime.get_available_providers():
        pytest.skip("this machine has the GPU runtime")
    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.raises(devices.NoGpu):
        devices.open_cuda(model)


@pytest.mark.parametrize(
    ("device", "count", "rows"),
    [("cpu", 3, [0, 1, 2]), ("webgpu", 2, [0, 1, 1, 1]), ("cuda", 1, [0]), ("cuda", 0, [])],
)
def test_a_gpus_batch_is_padded_to_a_fixed_size(device, count, rows):
    assert padded_rows(device, count).tolist() == rows


@pytest.mark.parametrize("kind", MODEL_KINDS)
def test_on_cuda_each_shape_has_a_session_but_the_decoder_has_one(kind, model):
    model = model if kind == "change" else find_model(None, kind)
    graphs = OnnxGraphs(model)
    graphs._plans_by_shape = True
    for count in (1, 2, 1, 2):
        prove(graphs, model, count)
    names = [name for name in MODEL_KINDS[kind].graphs if f"{name}.onnx" in model.manifest.files]
    expected = dict.fromkeys(names, 2) | {"decoder": 1}
    assert Counter(graph for graph, _ in graphs._sessions) == expected


def test_doctor_gives_the_device_as_fields():
    facts = changecap.doctor()
    assert facts["problems"] == [] and facts["device_reason"] in facts["device"]
    working = [trial["device"] for trial in facts["devices"] if trial["status"] == "works"]
    assert facts["device_kind"] in ["cpu", *working] and len(facts["devices"]) == 2


def gpu_check(lacking, *arguments):
    """What the benchmark prints on a machine that has no GIS library, and lacks one more."""
    others = [lacking, *"rasterio shapely pyproj pyogrio contourpy platformdirs cachetools".split()]
    code = (
        f"import sys, runpy; sys.modules.update(dict.fromkeys({others}));"
        "runpy.run_module('benchmarks.gpu', run_name='__main__')"
    )
    plain = {name: value for name, value in ENVIRONMENT.items() if name != "PYTHONPATH"}
    command = [sys.executable, "-c", code, "--count", "2", *arguments]
    done = subprocess.run(command, cwd=ROOT, env=plain, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_gpu_check_runs_without_torch(stand_in):
    printed = gpu_check("torch", stand_in)
    assert all(f"of stand-in | {device} |" in printed for device in ("cpu", "cuda", "webgpu"))
    assert "| cpu (float32) | 1 of 2 pairs changed |" in printed


def test_the_gpu_check_runs_and_trains_without_onnxruntime():
    printed = gpu_check("onnxruntime")
    assert "of 2 pairs changed" in printed and "| the weights learn" in printed
    assert "| Captioning files | cuda (torch) |" in printed
