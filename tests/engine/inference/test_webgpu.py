"""WebGPU against the CPU, on Chromium's software Vulkan, where a real pair takes minutes.

Each run is a child process: a process finds its adapter once, and other tests must not get this.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import changecap
from changecap.inference import runtime
from tests.helpers import COMMAND, ENVIRONMENT, changed_ids, rows, write_raster
from tests.platforms import require

SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
# Both devices run in float32. The trial would triple the time, and the other test goes through it.
ONE_TILE = """
import sys, changecap
from changecap.inference import devices, runtime
runtime._PRECISIONS["cpu"] = "fp32"
devices.run_trial = lambda *_: devices.Trial("webgpu", "works", "", "", 0, 1, 1)
print(changecap.caption(*sys.argv[2:], device=sys.argv[1], scenes="none", register=False).device)
"""


@pytest.fixture
def on_vulkan(tmp_path):
    installed = runtime.installed_version("onnxruntime-ep-webgpu")
    require(installed and SWIFTSHADER.exists(), "the webgpu extra and Debian's chromium")
    variables = {
        "VK_ICD_FILENAMES": str(SWIFTSHADER),
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
        "CHANGECAP_CACHE": str(tmp_path),
    }

    def run(*command):
        done = subprocess.run(command, env=ENVIRONMENT | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.splitlines()[-1]

    return run


def assert_same_findings(result, expected):
    assert changed_ids(result) == changed_ids(expected) != []
    for tile, reference in zip(rows(result), rows(expected), strict=True):
        assert tile["caption"] == reference["caption"]
        assert tile["change_score"] == pytest.approx(reference["change_score"], abs=1e-3)
    assert rows(expected, "changes")
    for own, reference in zip(rows(result, "changes"), rows(expected, "changes"), strict=True):
        assert own["kind"] == reference["kind"]
        assert (own["shape"] ^ reference["shape"]).area < 0.01 * reference["shape"].area


def test_the_command_runs_on_webgpu_and_auto_finds_it_too_slow(
    on_vulkan, pair, stand_in, clean_result, out
):
    options = ("--model", stand_in, "--scenes", "none", "--json")
    done = json.loads(on_vulkan(*COMMAND, "caption", *pair, "-o", out, *options, "--device=webgpu"))
    assert "WebGPU" in done["device"]
    assert_same_findings(out, clean_result)
    planned = json.loads(on_vulkan(*COMMAND, "plan", *pair, *options))
    assert planned["device_kind"] == "cpu" and "WebGPU: 0." in planned["device_reason"]


def test_the_bundled_model_gives_the_cpus_verdict_and_outlines(on_vulkan, images, pair, tmp_path):
    """On the demo's plainest change, which needs no second look."""
    options = {"device": "cpu", "scenes": "none", "register": False}
    changecap.caption(*pair, tmp_path / "all.gpkg", **options)
    plainest = max(rows(tmp_path / "all.gpkg"), key=lambda tile: tile["change_score"])
    top, left = (256 * index for index in divmod(plainest["tile_id"] - 1, 4))
    dates = [
        write_raster(tmp_path / f"{date}.tif", image[top : top + 256, left : left + 256])
        for date, image in enumerate(images)
    ]
    for device, name in (("cpu", "CPU"), ("webgpu", "WebGPU")):
        output = tmp_path / f"{device}.gpkg"
        assert name in on_vulkan(sys.executable, "-c", ONE_TILE, device, *dates, output)
    assert_same_findings(tmp_path / "webgpu.gpkg", tmp_path / "cpu.gpkg")
