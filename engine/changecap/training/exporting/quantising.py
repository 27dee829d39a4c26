"""Writes the int8 graphs that the CPU runs. They derive their weights from the model's one copy."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper
from onnxruntime import quantization

from changecap.arrays import FloatMap, Image
from changecap.inference.edges import with_edges
from changecap.inference.model_folder import ModelFolder
from changecap.inference.runtime import OnnxGraphs, import_runtime

_WEIGHT_LEVELS = 64  # seven-bit weights cannot saturate on processors without VNNI
Feeds = Mapping[str, Any]


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds: Iterable[Feeds], inputs: Sequence[str]) -> None:
        self._feeds = ({name: own[name] for name in inputs} for own in feeds)

    def get_next(self) -> Feeds | None:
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


def _folded(source: Path, scratch: Path) -> onnx.ModelProto:
    """With its constants computed, and each normalisation merged into its convolution."""
    onnxruntime = import_runtime()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(scratch)
    options.log_severity_level = 3
    whole = onnx.load(source).SerializeToString()
    onnxruntime.InferenceSession(whole, options, ["CPUExecutionProvider"])
    return onnx.load(scratch)


def _in_backbone(model: onnx.ModelProto) -> list[NodeProto]:
    """The head stays float: it is cheap, and the score comes straight from it."""
    return [
        node
        for node in model.graph.node
        if node.op_type in ("Conv", "Relu", "Add", "MaxPool")
        and ("/embedder/" in node.name or "/stages." in node.name)
    ]


def _hidden_layers(model: onnx.ModelProto) -> list[NodeProto]:
    """Logits stay float, since outlines are traced between their cells."""
    makers = {node.output[0]: node for node in model.graph.node}
    chosen: dict[str, NodeProto] = {}
    for node in model.graph.node:
        sources = [makers.get(name) for name in node.input]
        if node.op_type == "Relu" and sources[0] and sources[0].op_type == "Conv":
            chosen |= {node.input[0]: sources[0], node.output[0]: node}
        elif node.op_type in ("Add", "Resize"):
            maps = node.input if node.op_type == "Add" else node.input[:1]
            if all(name in chosen for name in maps):
                chosen[node.output[0]] = node
    return list(chosen.values())


def _derive_weights(model: onnx.ModelProto, source: Path) -> None:
    """Replaces each int8 kernel by the float graph's shared one, scaled, rounded and corrected.

    The runtime does that sum once, on loading. Few corrections are not zero, so they zip well.
    """
    plain = onnx.load(source, load_external_data=False).graph
    shared = {t.name.removesuffix(".stored"): t for t in plain.initializer if t.external_data}
    kernels = {node.name: node.input[1] for node in plain.node if node.op_type == "Conv"}
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    makers = {node.output[0]: node for node in model.graph.node}
    steps = []
    for node in model.graph.node:
        if node.name not in kernels or node.input[1] not in makers:  # it has stayed float
            continue
        stored, name = shared[kernels[node.name]], makers[node.input[1]].input[0]
        levels = numpy_helper.to_array(tensors[name])
        weight = numpy_helper.to_array(copy(stored), str(source.parent)).astype(np.float32)
        fit, size = ((weight * other).sum((1, 2, 3), keepdims=True) for other in (levels, weight))
        gain = fit / size.clip(1e-20)
        corrections = (levels - (weight * gain).round()).astype(np.int8)
        tensors[name].CopyFrom(numpy_helper.from_array(corrections, f"{name}.corrections"))
        model.graph.initializer.extend([stored, numpy_helper.from_array(gain, f"{name}.gain")])
        steps += _derivation(name, stored.name)
    nodes = steps + list(model.graph.node)
    del model.graph.node[:]
    model.graph.node.extend(nodes)


def _derivation(name: str, stored: str) -> list[NodeProto]:
    node = helper.make_node
    return [
        node("Cast", [stored], [f"{name}.float"], to=TensorProto.FLOAT),
        node("Mul", [f"{name}.float", f"{name}.gain"], [f"{name}.scaled"]),
        node("Round", [f"{name}.scaled"], [f"{name}.rounded"]),
        node("Cast", [f"{name}.corrections"], [f"{name}.added"], to=TensorProto.FLOAT),
        node("Add", [f"{name}.rounded", f"{name}.added"], [f"{name}.levels"]),
        node("Cast", [f"{name}.levels"], [name], to=TensorProto.INT8),
    ]


def _quantise_graph(folder: Path, graph: str, feeds: Iterable[Feeds]) -> str:
    source, name = folder / f"{graph}.onnx", f"{graph}.int8.onnx"
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / name
        model = _folded(source, path)
        nodes = _hidden_layers(model) if graph == "outliner" else _in_backbone(model)
        kernels = {node.input[1] for node in nodes if node.op_type == "Conv"}
        for tensor in (one for one in model.graph.initializer if one.name in kernels):
            rounded = _rounded_in_balance(numpy_helper.to_array(tensor))
            tensor.CopyFrom(numpy_helper.from_array(rounded, tensor.name))
        onnx.save(model, path)
        logging.disable(logging.WARNING)  # advice to fold the graph first, which we did
        try:
            quantization.quantize_static(
                path,
                path,
                _Calibration(feeds, [port.name for port in model.graph.input]),
                nodes_to_quantize=[node.name for node in nodes],
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                weight_type=quantization.QuantType.QInt8,
                extra_options={"CalibMovingAverage": True},
            )
        finally:
            logging.disable(logging.NOTSET)
        model = onnx.load(path)
    _derive_weights(model, source)
    (folder / name).write_bytes(model.SerializeToString())
    return name


def _screened(model: ModelFolder, pairs: Iterable[Feeds]) -> Iterator[Feeds]:
    graphs = OnnxGraphs(model, precision="fp32")
    return ({**own, **graphs.run("detector", own), "rows": np.arange(1)} for own in pairs)


def quantise(model: ModelFolder, samples: Sequence[Sequence[Image]]) -> list[str]:
    """Takes the ranges of values from `samples`: pairs, or single images. Returns the files."""
    manifest = model.manifest
    if manifest.kind == "scene":
        if manifest.network["backbone"] != "resnet18":
            return []
        side, edges = manifest.preprocessing["side"], manifest.preprocessing["edges"]
        images = ({"pixels": with_edges(image, side, edges)[None]} for (image,) in samples)
        return [_quantise_graph(model.path, "encoder", images)]
    pairs = [{"before": before[None], "after": after[None]} for before, after in samples]
    written = [_quantise_graph(model.path, "detector", pairs)]
    if manifest.has_outlines:
        written.append(_quantise_graph(model.path, "outliner", _screened(model, pairs)))
    return written
