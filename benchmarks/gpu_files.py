"""Captioning and training from file to file, with no GIS library: the pairs are PNG files."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import TILE, Image
from changecap.events import ignore
from changecap.inference.captioners import ChangeCaptioner
from changecap.inference.model_folder import ModelFolder
from changecap.inference.runtime import Graphs, available_cores
from changecap.training.augment.images import other_camera

Pair = tuple[Path, Path]
_GROUP = 256
_BATCH = 8


def write_pairs(folder: Path, count: int) -> None:
    """Mottled ground in `A` and `B`. One pair in twenty, the first too, gets a row of houses."""
    rng = np.random.default_rng(0)
    for index in range(count):
        before = cv2.resize(rng.integers(70, 130, (32, 32, 3), np.uint8), (TILE, TILE))
        after = cv2.add(before, rng.integers(0, 12, before.shape, np.uint8))
        if index % 20 == 0:
            for left in range(20, TILE - 40, 44):
                after[104:132, left + 4 : left + 32] = 30
                after[100:128, left : left + 28] = 190
        for date, image in (("A", before), ("B", after)):
            (folder / date).mkdir(exist_ok=True)
            cv2.imencode(".png", image)[1].tofile(folder / date / f"{index:05d}.png")


def list_pairs(folder: Path) -> list[Pair]:
    return [(path, folder / "B" / path.name) for path in sorted(folder.glob("A/*"))]


def _read(pair: Pair) -> list[Image]:
    decoded = (cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR) for path in pair)
    return [cv2.resize(cv2.cvtColor(one, cv2.COLOR_BGR2RGB), (TILE, TILE)) for one in decoded]


def caption_files(graphs: Graphs, model: ModelFolder, pairs: Sequence[Pair], output: Path) -> float:
    """Writes each pair's score and caption as a line of JSON. Returns the seconds taken."""
    captioner, started = ChangeCaptioner(graphs, model.manifest), time.perf_counter()
    threshold = model.manifest.thresholds["balanced"]
    with ThreadPoolExecutor(available_cores()) as pool, output.open("w", encoding="utf-8") as file:
        ahead = pool.map(_read, pairs[:_GROUP])
        for end in range(_GROUP, len(pairs) + _GROUP, _GROUP):
            before, after = zip(*ahead, strict=True)
            ahead = pool.map(_read, pairs[end : end + _GROUP])
            for one in captioner(before, after, threshold):
                caption = one.caption.text if one.caption else None
                print(json.dumps({"score": one.score, "caption": caption}), file=file)
    return time.perf_counter() - started


def training_steps_a_second(
    model: ModelFolder, pairs: Sequence[Pair], device: str, steps: int, folder: Path
) -> float:
    """Backbone and outliner, from the pictures to a checkpoint. Raises if they do not learn."""
    import torch

    from changecap.nets.graphs import run_graph
    from changecap.nets.weights import load_net
    from changecap.training.core.loop import Stage, Trainer

    def draw(rng: Generator) -> Image:
        chosen = (_read(pairs[index]) for index in rng.integers(len(pairs), size=_BATCH))
        return np.array([[other_camera(date, rng) for date in dates] for dates in chosen])

    def losses(rng: Generator, batch: Image) -> dict[str, Any]:
        before, after = torch.from_numpy(batch).to(device).unbind(1)
        feeds = {"before": before, "after": after, "rows": torch.arange(_BATCH, device=device)}
        feeds |= run_graph(net, "detector", feeds)
        change = run_graph(net, "outliner", feeds)["change"]
        differs = (after.float() - before.float()).abs().mean(-1)[:, ::2, ::2] > 60
        loss = torch.nn.functional.binary_cross_entropy_with_logits(change, differs.float())
        return {"change": loss}

    net = load_net(model).to(device)
    start = torch.cat([weight.detach().flatten() for weight in net.parameters()])
    trainer = Trainer(net, folder / f"{device}.safetensors", 0, ignore)
    if device != "cpu":  # whose first steps plan the kernels
        trainer.run(Stage("warming", 10, [(net, 1e-4)], losses, draw=draw))
    started = time.perf_counter()
    trainer.run(Stage("timed", steps, [(net, 1e-4)], losses, draw=draw))
    seconds = time.perf_counter() - started
    moved = torch.cat([weight.detach().flatten() for weight in net.parameters()]) - start
    if not (moved.isfinite().all() and moved.any()):
        raise RuntimeError("the weights did not move, or are not numbers")
    return steps / seconds
