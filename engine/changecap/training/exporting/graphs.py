"""Writes a model folder: weights, ONNX graphs that read them in place, and their int8 forms."""

from __future__ import annotations

import io
import json
import struct
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import TensorProto, helper
from torch import Tensor

from changecap.arrays import Image
from changecap.inference.model_folder import WEIGHTS, Manifest, ModelFolder, file_hash
from changecap.inference.runtime import HOST_OUTPUTS
from changecap.nets.graphs import TraceableGraph, run_graph
from changecap.nets.lbtcap import TILE, LBTCap
from changecap.nets.outline_head import OutlineHead
from changecap.nets.weights import Net, load_net, save_weights
from changecap.training.exporting.quantising import quantise

_STORED_TYPES = {"F16": TensorProto.FLOAT16, "F32": TensorProto.FLOAT}


def _example_feeds(net: Net) -> Iterator[tuple[str, dict[str, Tensor]]]:
    if isinstance(net, LBTCap):
        dates = {
            name: torch.zeros(2, TILE, TILE, 3, dtype=torch.uint8) for name in ("before", "after")
        }
        yield "detector", dates
        detected = run_graph(net, "detector", dates)
        if net.sifter:
            yield "sifter", {name: detected[name] for name in ("stage_0", "stage_1", "deep")}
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
    if graph == "sifter":
        for name in axes:
            first = 1 if name in outputs else 2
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


@torch.no_grad()
def _write_graphs(net: Net, model: ModelFolder, only: str | None = None) -> list[str]:
    """Saves the weights too. Returns the files' names."""
    save_weights(net, model.path)
    written, stored = [WEIGHTS], load_net(model)
    steps = [step for step in _example_feeds(stored) if only in (None, step[0])]
    examples = [(*step, list(run_graph(stored, *step))) for step in steps]
    for suffix in (".onnx", ".fp16.onnx"):
        stored = stored.half() if "fp16" in suffix else stored
        for graph, feeds, outputs in examples:
            traced = _trace(stored, graph, _in_half(feeds) if "fp16" in suffix else feeds, outputs)
            _share_weights(traced, model.path / WEIGHTS)
            (model.path / f"{graph}{suffix}").write_bytes(traced.SerializeToString())
            written.append(f"{graph}{suffix}")
    return written


def _record(model: ModelFolder, files: Iterable[str]) -> None:
    model.manifest.files = {name: file_hash(model.path / name) for name in files}
    model.manifest.write(model.path)


def export_model(
    net: Net, manifest: Manifest, folder: Path, calibration: Sequence[Sequence[Image]] = ()
) -> ModelFolder:
    """`calibration` holds training pairs or single images; without them the CPU runs in float."""
    folder.mkdir(parents=True, exist_ok=True)
    model = ModelFolder(folder, manifest)
    written = _write_graphs(net, model)
    if calibration:
        written += quantise(model, calibration)
    _record(model, written)
    return model


def export_sifter(net: LBTCap, model: ModelFolder) -> None:
    """Once it has been trained. Every weight keeps its place, so the other graphs still hold."""
    _write_graphs(net, model, "sifter")
    _record(model, model.manifest.files)
