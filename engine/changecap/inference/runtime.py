"""Runs a model folder's graphs on ONNX Runtime: on the CPU, on CUDA or on WebGPU."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import sys
import threading
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from changecap.errors import DeviceError, ModelError
from changecap.inference.model_folder import ModelFolder
from changecap.privacy import disable_telemetry

# Only these come back to the host; features and caches stay on the device between graphs.
HOST_OUTPUTS = (
    "score",
    "change",
    "direction",
    "ground",
    "buildings",
    "cover",
    "style",
    "sifting",
    "log_probabilities",
    "attention",
    "after_map",
)
CUDA_PROVIDER = "CUDAExecutionProvider"
_PROVIDERS = {"cuda": CUDA_PROVIDER, "webgpu": "WebGpuExecutionProvider"}
# Not every WebGPU adapter has float16, and many share their memory with the screen.
_PRECISIONS = {"cpu": "int8", "cuda": "fp16", "webgpu": "fp32"}
_BATCH_SIZES = {"cpu": (1,), "cuda": (1, 4, 16, 64), "webgpu": (1, 4, 16)}
_SIZING_FEEDS = ("rows", "pixels", "before")  # the first that is given sets the batch's shape
_DESCRIPTIONS = {
    "cpu": "CPU",
    "cuda": "NVIDIA GPU (ONNX Runtime, float16)",
    "webgpu": "GPU (WebGPU, float32)",
}
_OUT_OF_MEMORY = (
    "out of memory",
    "outofmemory",
    "out_of_device_memory",
    "max buffer size",
    "failed to allocate",
    "alloc_failed",
    "bad_alloc",
    "bad allocation",
)
_webgpu_lock = threading.Lock()  # all WebGPU sessions share one command queue


class Graphs(Protocol):
    """A model's named graphs, ready to run."""

    device: str
    description: str

    def run(self, graph: str, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """Outputs by name. Feeds that the graph does not take are ignored."""


class NoGpu(Exception):
    """Why a GPU cannot be used."""


def batch_sizes(device: str) -> tuple[int, ...]:
    """A GPU compiles or plans its kernels for each shape, so it is shown only these few."""
    return _BATCH_SIZES[device]


def padded_rows(device: str, count: int) -> NDArray[np.int64]:
    """The rows 0 to count - 1, with the last repeated up to the device's next batch size."""
    size = next((size for size in batch_sizes(device) if size >= count > 0), count)
    return np.minimum(np.arange(size, dtype=np.int64), count - 1)


def available_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    try:  # a container's quota
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return max(1, min(cores, round(int(quota) / int(period))))
    except (OSError, ValueError):
        return cores


def import_runtime() -> Any:
    disable_telemetry()
    try:
        import onnxruntime
    except ImportError as error:
        remedy = (
            'Run `pip install onnxruntime`, or `pip install "onnxruntime-gpu[cuda,cudnn]"` for '
            "an NVIDIA GPU, but not both."
        )
        if "DLL load failed" in str(error):
            remedy = "Install the latest Microsoft Visual C++ Redistributable."
        raise DeviceError(f"ONNX Runtime cannot be loaded ({error}). {remedy}") from error
    onnxruntime.disable_telemetry_events()  # Windows' event tracing ignores the variable
    return onnxruntime


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def is_out_of_memory(error: Exception) -> bool:
    text = str(error).lower()
    return isinstance(error, MemoryError) or any(sign in text for sign in _OUT_OF_MEMORY)


class OnnxGraphs:
    """`precision` prefers the files `<graph>.<precision>.onnx`. Threads may share one instance."""

    def __init__(
        self,
        model: ModelFolder,
        device: str = "cpu",
        threads: int = 0,
        precision: str | None = None,
        bind: bool | None = None,
    ) -> None:
        self.model, self.device, self.threads = model, device, threads
        self.precision = precision or _PRECISIONS[device]
        self.description = _DESCRIPTIONS[device]
        self._bind = device != "cpu" if bind is None else bind
        self._runtime = import_runtime()
        self._sessions: dict[tuple[str, tuple[int, ...]], Any] = {}
        self._loading = threading.Lock()
        self._running = _webgpu_lock if device == "webgpu" else contextlib.nullcontext()
        self._plans_by_shape = device == "cuda"

    def session(self, graph: str, shape: tuple[int, ...] = ()) -> Any:
        """Loaded on first use."""
        with self._loading:
            if (graph, shape) not in self._sessions:
                self._sessions[graph, shape] = self._load(graph)
            return self._sessions[graph, shape]

    def _load(self, graph: str) -> Any:
        name = f"{graph}.{self.precision}.onnx"
        path = self.model.path / (name if name in self.model.manifest.files else f"{graph}.onnx")
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 3
        # Idle threads would otherwise spin, on the cores that read and trace.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Batches come in several sizes, and each remembered pattern holds its own memory.
        options.enable_mem_pattern = False
        providers: list[Any] = ["CPUExecutionProvider"]
        if self.device == "cuda":
            providers.insert(0, (CUDA_PROVIDER, {"cudnn_conv_algo_search": "HEURISTIC"}))
        elif self.device == "webgpu":
            providers = []
            options.add_provider_for_devices(
                [webgpu_device()], {"powerPreference": "high-performance"}
            )
        try:
            session = self._runtime.InferenceSession(str(path), options, providers or None)
        except Exception as error:  # the runtime's errors share no narrower base class
            raise ModelError(
                f"{path} cannot be loaded ({error}). Export the model again, "
                "or upgrade onnxruntime."
            ) from error
        session.disable_fallback()
        return session

    def _planned_shape(self, graph: str, feeds: Mapping[str, Any]) -> tuple[int, ...]:
        """CUDA's convolutions remember their last shape alone, so each shape has its session."""
        if not self._plans_by_shape or graph == "decoder":  # which has no convolution
            return ()
        return next((feeds[name].shape for name in _SIZING_FEEDS if name in feeds), ())

    def run(self, graph: str, feeds: Mapping[str, Any]) -> dict[str, Any]:
        with self._running:
            session = self.session(graph, self._planned_shape(graph, feeds))
            inputs = {port.name: feeds[port.name] for port in session.get_inputs()}
            outputs = [port.name for port in session.get_outputs()]
            if self._bind:
                found = self._run_bound(session, inputs, outputs)
            else:
                found = dict(zip(outputs, session.run(outputs, inputs), strict=True))
        self.model.manifest.check_outputs(graph, found)
        return found

    def _run_bound(
        self, session: Any, inputs: Mapping[str, Any], outputs: list[str]
    ) -> dict[str, Any]:
        binding = session.io_binding()
        try:
            for name, value in inputs.items():
                if isinstance(value, np.ndarray):
                    binding.bind_cpu_input(name, np.ascontiguousarray(value))
                else:
                    binding.bind_ortvalue_input(name, value)
            for name in outputs:
                binding.bind_output(name, "cpu" if name in HOST_OUTPUTS else self.device)
            session.run_with_iobinding(binding)
        except RuntimeError as error:
            raise DeviceError(
                f"The GPU failed ({error}). Update its driver, or use --device cpu."
            ) from error
        return {
            name: value.numpy() if name in HOST_OUTPUTS else value
            for name, value in zip(outputs, binding.get_outputs(), strict=True)
        }


@functools.cache
def webgpu_device() -> Any:
    """Registers the provider, which a process may do only once."""
    try:
        import onnxruntime_ep_webgpu as plugin
    except ImportError as error:
        raise NoGpu("onnxruntime-ep-webgpu is not installed") from error
    runtime = import_runtime()
    try:
        runtime.register_execution_provider_library("webgpu", plugin.get_library_path())
    except Exception as error:
        if "already registered" not in str(error):
            raise NoGpu(f"the WebGPU provider does not load: {error}") from error
    found = [one for one in runtime.get_ep_devices() if one.ep_name == _PROVIDERS["webgpu"]]
    if not found:
        needs = " with a Vulkan driver and libvulkan1" if sys.platform == "linux" else ""
        raise NoGpu(f"no graphics card{needs} was found")
    return found[0]


def _opened_on(device: str, model: ModelFolder) -> Graphs:
    """The runtime lists CUDA even where it cannot load it, and then takes the CPU unasked."""
    graphs = OnnxGraphs(model, device)
    try:
        providers = graphs.session("decoder").get_providers()
    except ModelError as error:
        raise NoGpu(str(error.__cause__)) from error
    if _PROVIDERS[device] not in providers:
        raise NoGpu("ONNX Runtime could not start it; the driver may be missing or old")
    return graphs


def open_cuda(model: ModelFolder) -> Graphs:
    runtime = import_runtime()
    if CUDA_PROVIDER not in runtime.get_available_providers():
        if installed_version("onnxruntime") and installed_version("onnxruntime-gpu"):
            raise NoGpu("onnxruntime is installed beside onnxruntime-gpu and hides it")
        raise NoGpu("onnxruntime-gpu is not installed")
    # The runtime prints its complaints, and stdout may be carrying events.
    with contextlib.redirect_stdout(io.StringIO()):
        if hasattr(runtime, "preload_dlls"):
            runtime.preload_dlls()
        return _opened_on("cuda", model)


def open_webgpu(model: ModelFolder) -> Graphs:
    with _webgpu_lock, contextlib.redirect_stdout(io.StringIO()):
        webgpu_device()
        return _opened_on("webgpu", model)
