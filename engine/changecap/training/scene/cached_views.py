"""A frozen backbone's tokens for a few views of each image."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from changecap.events import Listener, progress
from changecap.nets.scene_captioner import GRID, SceneCaptioner
from changecap.training.core.loop import mixed_precision
from changecap.training.language.tokens import stacked
from changecap.training.scene.sampler import SceneSampler

_BATCH = 16
_MOST_VIEWS = 8


def view_counts(sizes: Sequence[int], views: int) -> list[int]:
    """For each image of datasets of these sizes. A small one is drawn more often, so gets more."""
    each = (max(views, min(_MOST_VIEWS, round(views * (max(sizes) / n) ** 0.5))) for n in sizes)
    return [count for count, size in zip(each, sizes, strict=True) for _ in range(size)]


@torch.no_grad()
def view_tokens(
    net: SceneCaptioner, sampler: SceneSampler, counts: Sequence[int], report: Listener
) -> tuple[Tensor, list[tuple[str, ...]]]:
    """(views, tokens, channels), and each view's sentences. An image's first view is plain."""
    device, rng = next(net.parameters()).device, np.random.default_rng(0)
    wanted = [(row, number) for row, count in enumerate(counts) for number in range(count)]
    tokens = torch.empty(len(wanted), GRID * GRID, net.backbone.channels, dtype=torch.float16)
    sentences = []
    for start in range(0, len(wanted), _BATCH):
        views = [
            sampler.view(row, rng) if number else sampler.plain(row)
            for row, number in wanted[start : start + _BATCH]
        ]
        with mixed_precision(device):
            seen = net.eval().backbone(stacked([view.pixels for view in views], device))
        tokens[start : start + _BATCH] = seen.cpu()
        sentences += [view.sentences for view in views]
        if start % (100 * _BATCH) == 0:
            report(progress("features", start, len(wanted)))
    return tokens, sentences


class CachedViews:
    """They take minutes, so they are kept in `path` for a run that is cut short."""

    def __init__(
        self,
        net: SceneCaptioner,
        sampler: SceneSampler,
        counts: Sequence[int],
        path: Path,
        report: Listener,
    ) -> None:
        self._starts = np.cumsum([0, *counts]).tolist()
        if path.exists():
            with safe_open(path, "pt") as file:
                self._tokens = file.get_tensor("tokens").clone()  # or Windows keeps the file open
                self._sentences = json.loads(file.metadata()["sentences"])
            return
        self._tokens, self._sentences = view_tokens(net, sampler, counts, report)
        partial = path.with_suffix(".partial")
        save_file({"tokens": self._tokens}, partial, {"sentences": json.dumps(self._sentences)})
        partial.replace(path)

    def mean_of(self, row: int) -> Tensor:
        return self._tokens[self._starts[row] : self._starts[row + 1]].float().mean((0, 1))

    def draw(self, row: int, rng: Generator) -> tuple[Tensor, Sequence[str]]:
        view = int(rng.integers(self._starts[row], self._starts[row + 1]))
        return self._tokens[view], self._sentences[view]
