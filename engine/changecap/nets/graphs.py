"""The networks cut into a model folder's graphs. Export traces these; torch runs them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from changecap.inference.device_trial import prove
from changecap.inference.model_folder import ModelFolder
from changecap.inference.runtime import HOST_OUTPUTS, Graphs, NoGpu
from changecap.nets.lbtcap import LBTCap
from changecap.nets.outline_head import OutlineHead, Screening
from changecap.nets.weights import Net, load_net


def _numbered(name: str, tensors: Sequence[Tensor]) -> dict[str, Tensor]:
    return {f"{name}_{index}": tensor for index, tensor in enumerate(tensors)}


def _series(name: str, feeds: Mapping[str, Tensor]) -> list[Tensor]:
    count = sum(key.startswith(f"{name}_") for key in feeds)
    return [feeds[f"{name}_{index}"] for index in range(count)]


def _decoder(net: Net, feeds: Mapping[str, Tensor]) -> dict[str, Tensor]:
    # The cache starts with one dummy position, because a GPU cannot bind an empty tensor.
    cache = feeds["cache"].index_select(0, feeds["parents"])
    logits, grown, attention = net.decoder.step(
        feeds["tokens"], feeds["position"], cache[:, :, :, 1:], _series("memory", feeds)
    )
    return {
        "log_probabilities": logits.float().log_softmax(-1),
        "attention": attention.float(),
        "next_cache": torch.cat([cache[:, :, :, :1], grown], 3),
    }


def _encoder(net: Net, features: Sequence[Tensor]) -> dict[str, Tensor]:
    memory = net.encode(features)
    kinds, heads, size = net.decoder.cache_shape
    cache = memory[0].new_zeros(memory[0].shape[0], kinds, heads, 1, size)
    return {**_numbered("memory", memory), "cache": cache}


def _whole_detector(net: LBTCap, feeds: Mapping[str, Tensor]) -> dict[str, Tensor]:
    features, maps = net.detect(feeds["before"], feeds["after"])
    outputs = _numbered("features", features)
    if maps is not None:
        outputs["score"] = maps.score.float()
        outputs["change"] = maps.change.float().squeeze(1)
        outputs["direction"] = maps.direction.float().squeeze(1)
    return outputs


def _detector(net: LBTCap, head: OutlineHead, feeds: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """For tiles of any size. A stage holds the before images, then the after images."""
    stages = net.backbone(torch.cat([feeds["before"], feeds["after"]]))
    deep, coarse, score = head.screen(stages)
    return {
        **_numbered("stage", stages),
        "deep": deep,
        "coarse": coarse,
        "ground": coarse.float().squeeze(1),
        "score": score.float(),
        "style": head.style(stages[0]).reshape(2, -1).T,
    }


def _outliner(net: LBTCap, head: OutlineHead, feeds: Mapping[str, Tensor]) -> dict[str, Tensor]:
    rows = feeds["rows"]
    both = torch.cat([rows, rows + feeds["deep"].shape[0]])
    stages = [stage.index_select(0, both) for stage in _series("stage", feeds)]
    # Scaled first, because WebGPU cannot gather 8-bit values.
    pixels = net.backbone.scaling(torch.cat([feeds["before"], feeds["after"]])).index_select(
        0, both
    )
    deep, coarse = (feeds[name].index_select(0, rows) for name in ("deep", "coarse"))
    maps = head.outline(pixels, stages, Screening(deep, coarse, torch.empty(0)))
    layers = {"change": maps.change, "ground": maps.ground, "buildings": maps.buildings}
    if maps.cover is not None:
        layers["cover"] = torch.stack(maps.cover.chunk(2), 1)
    return _numbered("features", net.features(stages, maps)) | {
        name: layer.float().squeeze(1) if name in ("change", "ground") else layer.float()
        for name, layer in layers.items()
        if layer is not None
    }


def run_graph(net: Net, graph: str, feeds: Mapping[str, Tensor]) -> dict[str, Tensor]:
    if graph == "decoder":
        return _decoder(net, feeds)
    if not isinstance(net, LBTCap):
        return _encoder(net, [net.backbone(feeds["pixels"])])
    features = _series("features", feeds)
    if graph == "encoder":
        chosen = [part.index_select(0, feeds["rows"]) for part in features]
        if net.config.classes:
            chosen.append(feeds["transitions"].to(chosen[0].dtype))
        return _encoder(net, chosen)
    if graph == "sifter" and net.sifter:
        return {"sifting": net.sifter(feeds["stage_0"], feeds["stage_1"], feeds["deep"]).float()}
    if graph == "after_map":
        return {"after_map": net.after_map(features).float()}
    if not isinstance(net.head, OutlineHead):
        return _whole_detector(net, feeds)
    return (_detector if graph == "detector" else _outliner)(net, net.head, feeds)


class TraceableGraph(nn.Module):
    def __init__(self, net: Net, graph: str, inputs: Sequence[str]) -> None:
        super().__init__()
        self.net, self.graph, self.inputs = net, graph, list(inputs)

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        feeds = dict(zip(self.inputs, values, strict=True))
        return tuple(run_graph(self.net, self.graph, feeds).values())


class TorchGraphs:
    """The reference for the exported graphs, and the GPU path where only torch has CUDA."""

    def __init__(self, net: Net) -> None:
        self.net = net.eval()
        self._device = next(net.parameters()).device
        self.device = self._device.type
        self.description = "NVIDIA GPU (torch)" if self.device == "cuda" else "CPU (torch)"

    @torch.no_grad()
    def run(self, graph: str, feeds: Mapping[str, Any]) -> dict[str, Any]:
        tensors = {
            name: torch.from_numpy(np.array(value)).to(self._device)
            if isinstance(value, np.ndarray)
            else value
            for name, value in feeds.items()
        }
        return {
            name: value.cpu().numpy() if name in HOST_OUTPUTS or self.device == "cpu" else value
            for name, value in run_graph(self.net, graph, tensors).items()
        }


def open_torch_cuda(model: ModelFolder) -> Graphs:
    if not torch.cuda.is_available():
        raise NoGpu("torch finds no GPU")
    try:
        graphs = TorchGraphs(load_net(model).half().cuda())
        prove(graphs, model)
    except RuntimeError as error:
        raise NoGpu(f"a trial inference with torch failed: {error}") from error
    return graphs
