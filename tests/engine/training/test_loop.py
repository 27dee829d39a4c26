"""The loop: its device, its loader workers, and its optimizer in float16."""

import multiprocessing
import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn

import changecap
from changecap.errors import DatasetError, DeviceError
from changecap.events import ignore
from changecap.training.core import devices, loader
from changecap.training.core.loop import Stage, Trainer
from changecap.training.core.optimizer import Optimizer
from tests.helpers import ENVIRONMENT

KILLED_TRAINER = """
import os, numpy
from changecap.training.core.loader import batches
drawn = batches(lambda rng: os.getpid(), map(numpy.random.default_rng, range(99)), 2)
print(next(drawn).batch, os.getpid(), flush=True)
os._exit(0)
"""


def small_net():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(16, 16), nn.Dropout(0.2), nn.Linear(16, 1))


def draw(rng):
    return rng.normal(size=(4, 16)).astype(np.float32), os.getpid()


def trained(checkpoint, workers=None, declared=True):
    """The weights, and the processes that drew."""
    net, drawers = small_net(), set()

    def losses(rng, batch=None):
        values, drawer = batch or draw(rng)
        drawers.add(drawer)
        return {"fit": (net(torch.from_numpy(values)) - rng.random()).square().mean()}

    trainer = Trainer(net, checkpoint, 7, ignore)
    if workers is not None:
        trainer.workers = workers
    trainer.run(Stage("s", 12, [(net, 0.01)], losses, draw=draw if declared else None))
    return nn.utils.parameters_to_vector(net.parameters()), drawers


@pytest.mark.parametrize(("workers", "forks"), [(1, loader.FORKS), (3, loader.FORKS), (3, False)])
def test_the_weights_do_not_depend_on_the_workers(workers, forks, tmp_path, monkeypatch):
    monkeypatch.setattr(loader, "FORKS", forks)
    in_line, _ = trained(tmp_path / "in line", declared=False)
    weights, drawers = trained(tmp_path / "ahead", workers)
    assert torch.equal(weights, in_line)
    assert (os.getpid() not in drawers) == forks and not multiprocessing.active_children()


def test_the_cpu_draws_for_itself(tmp_path):
    assert trained(tmp_path / "checkpoint")[1] == {os.getpid()}


def test_a_workers_error_arrives_as_it_was_raised():
    def damaged(rng):
        raise DatasetError("a.png is damaged.")

    with pytest.raises(DatasetError, match=r"^a\.png is damaged\.$"):
        next(loader.batches(damaged, [np.random.default_rng(0)], 1))


@pytest.mark.skipif(not loader.FORKS, reason="the workers are threads here")
def test_workers_end_with_a_trainer_that_is_killed():
    """They share its output, which therefore closes only once they have gone."""
    command = [sys.executable, "-c", KILLED_TRAINER]
    worker, trainer = subprocess.check_output(command, env=ENVIRONMENT, timeout=120).split()
    assert worker != trainer


@pytest.mark.parametrize("spoilt", ["0.weight", "0.bias"], ids=["Muon's", "AdamW's"])
def test_an_overflow_in_one_gradient_moves_no_weight(spoilt):
    net, scaler = small_net(), torch.amp.GradScaler("cpu")
    optimizer = Optimizer([(net, 0.1)], 0.05, muon=True)
    start, scale = nn.utils.parameters_to_vector(net.parameters()), scaler.get_scale()
    hook = net.get_parameter(spoilt).register_hook(lambda gradient: gradient * torch.nan)
    optimizer.descend(net(torch.ones(2, 16)).sum(), 1.0, scaler)
    assert torch.equal(nn.utils.parameters_to_vector(net.parameters()), start)
    assert scaler.get_scale() == scale / 2
    hook.remove()
    optimizer.descend(net(torch.ones(2, 16)).sum(), 1.0, scaler)
    moved = nn.utils.parameters_to_vector(net.parameters()) - start
    assert moved.isfinite().all() and moved.any()


@pytest.fixture
def nvidia_card(monkeypatch):
    """As torch and the driver would show one. Its trial steps are the CPU's."""
    steps = devices.take_trial_steps
    monkeypatch.setattr(devices.shutil, "which", lambda program: program)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Some card")

    def on_the_cpu(device):
        with mock.patch("torch.cuda.is_available", return_value=False):
            steps(torch.device("cpu"))

    monkeypatch.setattr(devices, "take_trial_steps", on_the_cpu)


@pytest.mark.usefixtures("nvidia_card")
def test_a_card_is_used_only_if_its_trial_steps_learn(monkeypatch):
    assert devices.training_device("auto") == ("cuda", "Some card", False)
    assert devices.training_device("cpu") == ("cpu", "as asked", False)
    monkeypatch.setattr(nn.BatchNorm2d, "forward", lambda self, values: values * torch.nan)
    fallen = devices.training_device("auto")
    assert fallen.kind == "cpu" and fallen.card_unused and "not numbers" in fallen.reason
    with pytest.raises(DeviceError, match="cannot use a GPU.*not numbers"):
        devices.training_device("gpu")


@pytest.mark.usefixtures("nvidia_card")
def test_training_says_why_it_leaves_a_card_unused(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.version, "cuda", None)
    heard = []
    with pytest.raises(DatasetError):
        changecap.train(tmp_path, tmp_path / "model", on_event=heard.append)
    assert "not on the NVIDIA card" in heard[0]["message"] and "without CUDA" in heard[0]["message"]
