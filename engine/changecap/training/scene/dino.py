"""Frozen DINOv2-small features, computed once and cached, on which the scene teacher is built."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional as F

from changecap.events import Listener, progress
from changecap.nets.dino import PATCH, WIDTH, load_dino
from changecap.nets.resnet import ImageNetScaling
from changecap.training.core.loop import mixed_precision
from changecap.training.data.scenes import Scene
from changecap.training.language.tokens import stacked

CHANNELS = WIDTH
_SIDE = 112  # what the compact captioner sees
_BATCH = 8


@torch.no_grad()
def dino_features(scenes: Sequence[Scene], device: torch.device, report: Listener) -> Tensor:
    """(images, 1 + 49, 384): the class token, then the pooled patch tokens."""
    listing = "\n".join(f"{scene.path} {scene.path.stat().st_size}" for scene in scenes)
    cache = Path(os.environ.get("CHANGECAP_CACHE") or Path.home() / ".cache" / "changecap")
    path = cache / f"dino-{hashlib.sha256(listing.encode()).hexdigest()[:16]}.safetensors"
    if path.exists():
        return load_file(path)["features"]
    net = torch.nn.Sequential(ImageNetScaling(), load_dino()).to(device).eval()
    features = torch.empty(len(scenes), 50, CHANNELS, dtype=torch.float16)
    for start in range(0, len(scenes), _BATCH):
        batch = [scene.pixels(_SIDE) for scene in scenes[start : start + _BATCH]]
        with mixed_precision(device):
            tokens = net(stacked(batch, device)).last_hidden_state.float()
        patches = F.interpolate(
            tokens[:, 1:].transpose(1, 2).unflatten(2, (_SIDE // PATCH, -1)),
            (7, 7),
            mode="bilinear",
        )
        pooled = torch.cat([tokens[:, :1], patches.flatten(2).transpose(1, 2)], 1)
        features[start : start + len(batch)] = pooled.cpu()
        if start % (50 * _BATCH) == 0:
            report(progress("features", start, len(scenes)))
    cache.mkdir(parents=True, exist_ok=True)
    save_file({"features": features}, path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)
    return features
