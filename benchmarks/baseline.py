"""The `paper` preset as research code runs it: eager float32, batch 1, beam 3, no decoder cache."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from changecap.arrays import Image
from changecap.inference.model_folder import Manifest, find_model
from changecap.inference.runtime import available_cores
from changecap.inference.vocabulary import END, START
from changecap.nets.lbtcap import PRESETS, LBTCap
from changecap.training.exporting.graphs import export_model

STEPS, BEAMS = 10, 3
Images = Sequence[tuple[Image, Image]]


def random_paper_model() -> tuple[LBTCap, Manifest]:
    """Built outside `inference_mode`, where it would run far slower. It always says ten words."""
    torch.manual_seed(0)
    config, bundled = (
        replace(PRESETS["paper"], max_tokens=STEPS),
        find_model(None, "change").manifest,
    )
    net = LBTCap(config, len(bundled.vocabulary)).eval()
    net.decoder.word_scores.bias.data[END] = -50
    for name, parameter in net.backbone.named_parameters():
        if name.endswith("layer.2.normalization.weight"):
            parameter.data.fill_(0.2)  # or thirty residual blocks overflow float16
    return net, replace(bundled, name="paper-random", network=asdict(config), scores={})


@torch.no_grad()
def pairs_a_second(net: LBTCap, images: Images, device: str) -> float:
    def caption(pair: tuple[Image, Image]) -> list[int]:
        features, _ = net.detect(*(torch.from_numpy(date[None]).to(device) for date in pair))
        encoded = [
            scale.expand(BEAMS, -1, -1) for scale in net.encoder(features[:2], features[2:], None)
        ]
        tokens = torch.full((BEAMS, 1), START, device=device)
        totals = torch.tensor([0.0] + [-1e9] * (BEAMS - 1), device=device)
        for _step in range(STEPS):
            scores = net.decoder(tokens[:, None], net.decoder.memory(encoded))[0][
                :, 0, -1
            ].log_softmax(-1)
            totals, best = (totals[:, None] + scores).flatten().topk(BEAMS)
            tokens = torch.cat(
                [tokens[best // scores.shape[1]], best[:, None] % scores.shape[1]], 1
            )
        return list(tokens[0].tolist())

    torch.set_num_threads(available_cores())  # OMP_NUM_THREADS must not slow the baseline alone
    net.to(device)
    caption(images[0])
    started = time.perf_counter()
    for pair in images:
        caption(pair)
    return len(images) / (time.perf_counter() - started)


def export_paper(net: LBTCap, manifest: Manifest, folder: Path, images: Images) -> str:
    return str(export_model(net.cpu(), manifest, folder, images).path)
