"""Networks to and from a model folder's weights."""

from __future__ import annotations

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from changecap.errors import ModelError
from changecap.inference.model_folder import WEIGHTS, Manifest, ModelFolder
from changecap.nets.lbtcap import LBTCap, LBTCapConfig
from changecap.nets.scene_captioner import SceneCaptioner, SceneConfig
from changecap.nets.sifter import Sifter

Net = LBTCap | SceneCaptioner


def build_net(manifest: Manifest) -> Net:
    if manifest.kind == "change":
        net = LBTCap(LBTCapConfig(**manifest.network), len(manifest.vocabulary))
        net.sifter = Sifter(net.backbone.channels) if manifest.has_sifter else None
        return net
    return SceneCaptioner(SceneConfig(**manifest.network), len(manifest.vocabulary))


def save_weights(net: Net, folder: Path) -> None:
    """Matrices are stored as float16. Vectors stay float32: variances would underflow."""
    state = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).detach().cpu().contiguous()
        for name, tensor in net.state_dict().items()
    }
    (folder / WEIGHTS).write_bytes(save(state))  # save_file would make it private to its owner


@torch.no_grad()
def load_weights(net: Net, folder: Path, partly: tuple[str, ...] = ()) -> None:
    """Where the network has more words than the file, the new words keep their random rows.

    With `partly`, only tensors whose names start so are taken, and only those that fit.
    """
    try:
        saved = load_file(folder / WEIGHTS)
        for name, own in net.state_dict().items():
            stored = saved.get(name) if partly else saved[name]
            if stored is None or (partly and not name.startswith(partly)):
                continue
            target = own[: len(stored)] if own.ndim and name.startswith("decoder.") else own
            if not partly or target.shape == stored.shape:
                target.copy_(stored)
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise ModelError(
            f"{folder / WEIGHTS} is missing, damaged or of another network ({error}). "
            "Copy the model folder again, and leave its network's settings as they are."
        ) from error


def load_net(model: ModelFolder) -> Net:
    net = build_net(model.manifest)
    load_weights(net, model.path)
    return net.eval()
