"""Runs a model folder's graphs on ONNX Runtime, on the device that is proven to work."""

from __future__ import annotations

import contextlib
import io
import shutil
import threading
from collections.abc import Callable, Mapping
from importlib import metadata
from typing import Any, Protocol

import numpy as np

from changecap.errors import DeviceError, ModelError
from changecap.inference.model_folder import ModelFolder

DEVICES = ("auto", "cpu", "cuda")
# Only these come back to the host; features and caches stay on the device between graphs.
HOST_OUTPUTS = ("score", "change", "direction", "log_probabilities", "attention", "after_map")
_CUDA = "CUDAExecutionProvider"


class Graphs(Protocol):
    """A model's named graphs, ready to run."""

    device: str
    description: str

    def run(self, graph: str, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """Outputs by name. Feeds that the graph does not take are ignored."""


GraphOpener = Callable[[ModelFolder, str, int], Graphs]


class NoCuda(Exception):
    """Why the GPU cannot be used."""


def import_runtime() -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise DeviceError(
            f"ONNX Runtime cannot be loaded ({error}). Run `pip install onnxruntime`, or "
            '`pip install "onnxruntime-gpu[cuda,cudnn]"` for an NVIDIA GPU, but not both.'
        ) from error
    return onnxruntime


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def is_out_of_memory(error: Exception) -> bool:
    signs = ("out of memory", "failed to allocate", "alloc_failed", "bad_alloc", "bad allocation")
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in signs)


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
        self.precision = precision or ("fp16" if device == "cuda" else "int8")
        self.description = "NVIDIA GPU (ONNX Runtime, float16)" if device == "cuda" else "CPU"
        self._bind = device == "cuda" if bind is None else bind
        self._runtime = import_runtime()
        self._sessions: dict[str, tuple[Any, list[str], list[str]]] = {}
        self._loading = threading.Lock()

    def session(self, graph: str) -> tuple[Any, list[str], list[str]]:
        """The session with its input and output names, loaded on first use."""
        with self._loading:
            if graph not in self._sessions:
                session = self._load(graph)
                inputs = [port.name for port in session.get_inputs()]
                outputs = [port.name for port in session.get_outputs()]
                self._sessions[graph] = session, inputs, outputs
            return self._sessions[graph]

    def _load(self, graph: str) -> Any:
        name = f"{graph}.{self.precision}.onnx"
        path = self.model.path / (name if name in self.model.manifest.files else f"{graph}.onnx")
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 3
        # Batches come in every size, and each remembered pattern holds its own memory.
        options.enable_mem_pattern = False
        providers: list[Any] = ["CPUExecutionProvider"]
        if self.device == "cuda":
            providers.insert(0, (_CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}))
        try:
            session = self._runtime.InferenceSession(str(path), options, providers)
        except Exception as error:  # the runtime's errors share no narrower base class
            raise ModelError(
                f"{path} cannot be loaded ({error}). Export the model again, "
                "or upgrade onnxruntime."
            ) from error
        session.disable_fallback()
        return session

    def run(self, graph: str, feeds: Mapping[str, Any]) -> dict[str, Any]:
        session, inputs, outputs = self.session(graph)
        if not self._bind:
            values = session.run(outputs, {name: feeds[name] for name in inputs})
            return dict(zip(outputs, values, strict=True))
        binding = session.io_binding()
        for name in inputs:
            if isinstance(feeds[name], np.ndarray):
                binding.bind_cpu_input(name, np.ascontiguousarray(feeds[name]))
            else:
                binding.bind_ortvalue_input(name, feeds[name])
        for name in outputs:
            binding.bind_output(name, "cpu" if name in HOST_OUTPUTS else self.device)
        session.run_with_iobinding(binding)
        return {
            name: value.numpy() if name in HOST_OUTPUTS else value
            for name, value in zip(outputs, binding.get_outputs(), strict=True)
        }


def prove(graphs: Graphs, model: ModelFolder) -> None:
    """One real inference: the runtime lists CUDA even where it cannot load it."""
    settings = model.manifest.preprocessing
    channels = 3 if settings.get("edges", "none") == "none" else 6
    blank = np.zeros((1, settings["side"], settings["side"], channels), np.uint8)
    first = "detector" if model.manifest.kind == "change" else "encoder"
    graphs.run(first, {"before": blank, "after": blank, "pixels": blank})


def open_cuda(model: ModelFolder) -> Graphs:
    runtime = import_runtime()
    if _CUDA not in runtime.get_available_providers():
        if installed_version("onnxruntime") and installed_version("onnxruntime-gpu"):
            raise NoCuda("onnxruntime is installed beside onnxruntime-gpu and hides it")
        if not shutil.which("nvidia-smi"):
            raise NoCuda("no NVIDIA driver was found")
        raise NoCuda("the GPU runtime, onnxruntime-gpu, is not installed")
    try:
        # The runtime prints its complaints, and stdout may be carrying events.
        with contextlib.redirect_stdout(io.StringIO()):
            getattr(runtime, "preload_dlls", bool)()
            graphs = OnnxGraphs(model, "cuda")
            providers = graphs.session("decoder")[0].get_providers()
            prove(graphs, model)
    except Exception as error:
        raise NoCuda(f"a trial inference on the GPU failed: {error}") from error
    if _CUDA not in providers:
        raise NoCuda("ONNX Runtime could not load CUDA; the NVIDIA driver may be missing or old")
    return graphs


def open_graphs(
    model: ModelFolder,
    device: str,
    threads: int,
    open_gpu: Callable[[ModelFolder], Graphs] = open_cuda,
) -> Graphs:
    """The GPU if it works; otherwise the CPU, with the reason in `description`."""
    if device not in DEVICES:
        raise DeviceError(f"There is no device {device}. Use one of: {', '.join(DEVICES)}.")
    model.verify()
    reason = "as asked"
    if device != "cpu":
        try:
            return open_gpu(model)
        except NoCuda as error:
            if device == "cuda":
                raise DeviceError(
                    f"CUDA cannot be used: {error}. Use --device cpu, or see `changecap doctor`."
                ) from error
            reason = str(error)
    graphs = OnnxGraphs(model, "cpu", threads)
    graphs.description = f"CPU ({reason})"
    return graphs
