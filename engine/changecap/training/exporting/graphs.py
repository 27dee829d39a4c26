"""Writes a model folder: weights, ONNX graphs that read them in place, and an int8 detector."""

from __future__ import annotations

import io
import json
import logging
import struct
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from torch import Tensor

from changecap.arrays import FloatMap, Image
from changecap.inference.model_folder import WEIGHTS, Manifest, ModelFolder, file_hash
from changecap.inference.runtime import HOST_OUTPUTS, import_runtime
from changecap.nets.graphs import TraceableGraph, run_graph
from changecap.nets.lbtcap import TILE, LBTCap
from changecap.nets.outline_head import OutlineHead
from changecap.nets.weights import Net, load_net, save_weights

_STORED_TYPES = {"F16": TensorProto.FLOAT16, "F32": TensorProto.FLOAT}
_WEIGHT_LEVELS = 64  # seven-bit weights cannot saturate on processors without VNNI


def _example_feeds(net: Net) -> Iterator[tuple[str, dict[str, Tensor]]]:
    if isinstance(net, LBTCap):
        dates = {
            name: torch.zeros(2, TILE, TILE, 3, dtype=torch.uint8) for name in ("before", "after")
        }
        yield "detector", dates
        detected = run_graph(net, "detector", dates)
        if isinstance(net.head, OutlineHead):
            passed = {n: v for n, v in detected.items() if n not in HOST_OUTPUTS}
            candidates = dates | passed | {"rows": torch.arange(2)}
            yield "outliner", candidates
            detected = run_graph(net, "outliner", candidates)
        features = {name: value for name, value in detected.items() if name.startswith("features")}
        yield "after_map", features
        feeds = {**features, "rows": torch.arange(2)}
        if net.config.classes:
            feeds["transitions"] = torch.zeros(2, 2 * net.config.classes + 2, 16, 16)
    else:
        side, channels = net.config.side, 3 if net.config.edges == "none" else 6
        feeds = {"pixels": torch.zeros(2, side, side, channels, dtype=torch.uint8)}
    yield "encoder", feeds
    encoded = run_graph(net, "encoder", feeds)
    step = {
        "cache": encoded["cache"].repeat(1, 1, 1, 3, 1),
        "tokens": torch.ones(2, 3, dtype=torch.int64),
        "position": torch.tensor([2]),
        "parents": torch.tensor([0, 0, 0, 1, 1, 1]),
    }
    yield "decoder", encoded | step


def _in_half(feeds: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """What one graph hands to the next is float16. Most processors are slow to compute it."""
    return {
        name: value.half() if value.is_floating_point() and name != "transitions" else value
        for name, value in feeds.items()
    }


def _trace(
    net: Net, graph: str, feeds: Mapping[str, Tensor], outputs: Sequence[str]
) -> onnx.ModelProto:
    axes = {name: {0: f"{name}_rows"} for name in [*feeds, *outputs] if name != "position"}
    for name, axis in (("tokens", 1), ("cache", 3)):
        if graph == "decoder":
            axes[name][axis] = f"{name}_length"
    if graph == "detector" and "deep" in outputs:  # the first look is at half the size
        for name in ("before", "after"):
            axes[name] |= {1: "height", 2: "width"}
        for name in set(outputs) - {"score", "style"}:
            first = 1 if name == "ground" else 2
            axes[name] |= {first: f"{name}_height", first + 1: f"{name}_width"}
    buffer: Any = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Unfolded, every weight keeps its name; the runtime folds them when it loads the graph.
        torch.onnx.export(
            TraceableGraph(net, graph, list(feeds)).eval(),
            tuple(feeds.values()),
            buffer,
            input_names=list(feeds),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=17,
            do_constant_folding=False,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())


def _share_weights(model: onnx.ModelProto, weights: Path) -> None:
    """Points the graph's weights at their bytes in the safetensors file, so there is one copy."""
    with weights.open("rb") as file:
        (header_size,) = struct.unpack("<Q", file.read(8))
        stored = json.loads(file.read(header_size))
    casts = []
    for tensor in model.graph.initializer:
        entry = stored.get(tensor.name.removeprefix("net."))
        if entry is None or len(entry["shape"]) < 2:
            continue
        start, end = entry["data_offsets"]
        if tensor.data_type != _STORED_TYPES[entry["dtype"]]:
            name, tensor.name = tensor.name, f"{tensor.name}.stored"
            casts.append(helper.make_node("Cast", [tensor.name], [name], to=tensor.data_type))
            tensor.data_type = _STORED_TYPES[entry["dtype"]]
        tensor.ClearField("raw_data")
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": WEIGHTS, "offset": 8 + header_size + start, "length": end - start}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
    nodes = casts + list(model.graph.node)
    del model.graph.node[:]
    model.graph.node.extend(nodes)


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, pairs: Sequence[tuple[Image, Image]]) -> None:
        self._feeds = ({"before": before[None], "after": after[None]} for before, after in pairs)

    def get_next(self) -> dict[str, Image] | None:
        return next(self._feeds, None)


def _rounded_in_balance(weight: FloatMap) -> FloatMap:
    """Rounds to the quantiser's levels so that each kernel's errors cancel.

    Neighbouring pixels are alike, so it is the sum of a kernel's errors that reaches the output.
    """
    kernels = weight.reshape(*weight.shape[:2], -1)
    step = np.abs(kernels).max((1, 2), keepdims=True).clip(1e-12) / _WEIGHT_LEVELS
    levels = (kernels / step).round()
    errors = levels - kernels / step
    excess = errors.sum(-1, keepdims=True).round()
    worst_first = (-errors * np.sign(excess)).argsort(-1).argsort(-1)
    levels -= np.sign(excess) * (worst_first < np.abs(excess))
    return (levels * step).reshape(weight.shape)


def _quantize_detector(folder: Path, pairs: Sequence[tuple[Image, Image]]) -> None:
    onnxruntime = import_runtime()
    with tempfile.TemporaryDirectory() as scratch:
        folded = Path(scratch) / "folded.onnx"
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
        options.log_severity_level = 3
        whole = onnx.load(folder / "detector.onnx").SerializeToString()
        onnxruntime.InferenceSession(whole, options, ["CPUExecutionProvider"])
        model = onnx.load(folded)
        # The head stays float: it is cheap, and the score comes straight from it.
        nodes = [
            node
            for node in model.graph.node
            if node.op_type in ("Conv", "Relu", "Add", "MaxPool")
            and ("/embedder/" in node.name or "/stages." in node.name)
        ]
        kernels = {node.input[1] for node in nodes if node.op_type == "Conv"}
        for tensor in (one for one in model.graph.initializer if one.name in kernels):
            rounded = _rounded_in_balance(numpy_helper.to_array(tensor))
            tensor.CopyFrom(numpy_helper.from_array(rounded, tensor.name))
        onnx.save(model, folded)
        logging.disable(logging.WARNING)  # advice to fold the graph first, which we did
        try:
            quantization.quantize_static(
                folded,
                folder / "detector.int8.onnx",
                _Calibration(pairs),
                nodes_to_quantize=[node.name for node in nodes],
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                weight_type=quantization.QuantType.QInt8,
                extra_options={"CalibMovingAverage": True},
            )
        finally:
            logging.disable(logging.NOTSET)


@torch.no_grad()
def export_model(
    net: Net, manifest: Manifest, folder: Path, calibration: Sequence[tuple[Image, Image]] = ()
) -> ModelFolder:
    """`calibration` holds training pairs; without them the CPU runs the float detector."""
    folder.mkdir(parents=True, exist_ok=True)
    save_weights(net, folder)
    written = [WEIGHTS]
    stored = load_net(ModelFolder(folder, manifest))
    examples = [(*step, list(run_graph(stored, *step))) for step in _example_feeds(stored)]
    for suffix in (".onnx", ".fp16.onnx"):
        stored = stored.half() if "fp16" in suffix else stored
        for graph, feeds, outputs in examples:
            model = _trace(stored, graph, _in_half(feeds) if "fp16" in suffix else feeds, outputs)
            _share_weights(model, folder / WEIGHTS)
            (folder / f"{graph}{suffix}").write_bytes(model.SerializeToString())
            written.append(f"{graph}{suffix}")
    if calibration and isinstance(net, LBTCap):
        _quantize_detector(folder, calibration)
        written.append("detector.int8.onnx")
    manifest.files = {name: file_hash(folder / name) for name in written}
    manifest.write(folder)
    return ModelFolder(folder, manifest)
