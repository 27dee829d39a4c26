"""From a trained network to a model that runs quickly and gives calibrated scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from changecap.arrays import Image
from changecap.events import Listener
from changecap.inference.detection import OutlineDetector
from changecap.inference.model_folder import ModelFolder
from changecap.inference.runtime import OnnxGraphs
from changecap.nets.lbtcap import LBTCap
from changecap.nets.sifter import Sifter
from changecap.nets.weights import Net
from changecap.training.data.images import read_rgb
from changecap.training.data.pairs import read_pairs
from changecap.training.data.scenes import read_scenes
from changecap.training.data.tiles import spread_tiles
from changecap.training.exporting.calibration import calibrate, held_out_tiles, shows_enough_change
from changecap.training.exporting.graphs import export_model, export_sifter
from changecap.training.exporting.sifting import train_sifter

_QUANTISING_SAMPLES = 48
_LEAST_SIFTING_PAIRS = 150


def _scene_samples(folders: Sequence[Path], each: int) -> list[tuple[Image]]:
    datasets = (read_scenes(folder, "train") for folder in folders)
    chosen = (one for scenes in datasets for one in scenes[:: 1 + len(scenes) // each])
    return [(read_rgb(scene.path),) for scene in chosen]


def finish(
    net: Net, model: ModelFolder, folders: Sequence[Path], report: Listener, hurried: bool = False
) -> ModelFolder:
    """Writes the graphs. With data, a model is quantised on train, and calibrated on val.

    A change model also gets a sifter, unless the data is scant or its training was `hurried`.
    """
    manifest, each = replace(model.manifest), max(4, _QUANTISING_SAMPLES // max(1, len(folders)))
    if not isinstance(net, LBTCap):
        return export_model(net, manifest, model.path, _scene_samples(folders, each))
    datasets = [read_pairs(folder, "train") for folder in folders]
    samples = [tile.images() for pairs in datasets for tile in spread_tiles(pairs, each)]
    held_out = held_out_tiles([own for folder in folders if (own := read_pairs(folder, "val"))])
    if not held_out or not net.head:
        return export_model(net, manifest, model.path, samples)
    pairs = [pair for dataset in datasets for pair in dataset]
    enough = len(pairs) >= _LEAST_SIFTING_PAIRS and shows_enough_change(held_out)
    manifest.has_sifter = manifest.has_outlines and enough and not hurried
    torch.manual_seed(0)
    net.sifter = Sifter(net.backbone.channels) if manifest.has_sifter else None
    model = export_model(net, manifest, model.path, samples)
    if net.sifter:
        train_sifter(net.sifter, OutlineDetector(OnnxGraphs(model), manifest), pairs, report)
        export_sifter(net, model)
    model = replace(model, manifest=calibrate(OnnxGraphs(model), manifest, held_out))
    model.manifest.write(model.path)
    return model
