"""Trains the sifter on what the finished detector sees at half scale. The detector stays as is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from changecap.arrays import TILE
from changecap.events import Listener, progress
from changecap.inference.detection import SIFTED_CELLS, OutlineDetector, halved
from changecap.nets.sifter import Sifter
from changecap.training.change.sampler import Sampler
from changecap.training.change.samples import GROUND, NO, PROBABLY_NO, YES, Sample
from changecap.training.data.cover_maps import CoverMaps
from changecap.training.data.pairs import Pair

_SAMPLES = 2400
_EPOCHS, _BATCH, _RATE = 4, 24, 6e-3
# Half is quiet, and much of the rest is a single building or pool: large changes are easy.
_MIX = {
    "quiet": 24,
    "other_quiet": 12,
    "standing": 7,
    "any_ground": 16,
    "changed": 7,
    "sharp": 7,
    "other_changed": 2,
    "pasted": 7,
    "erased": 4,
    "erased_single": 4,
    "pool": 5,
    "filled_pool": 4,
    "estate": 1,
    "developed": 1,
    "warehouse": 1,
}
_CELL = TILE // 16
_LEAST_PIXELS = 20  # of change in a cell
_CELLS_A_CHANGE, _MOST_WEIGHT = 40, 12  # a change of few cells counts as one of many


class _Example(NamedTuple):
    """Features are float16, since all the examples are held at once."""

    fine: Tensor
    middle: Tensor
    deep: Tensor
    cells: Tensor  # 1 where changed
    cell_weights: Tensor
    changed: Tensor
    labelled: Tensor


def _example(detector: OutlineDetector, sample: Sample) -> _Example:
    seen = detector.screen([halved(sample.before)], [halved(sample.after)])
    labels = sample.labels[..., GROUND].reshape(-1, _CELL, TILE // _CELL, _CELL)
    changed = (labels == YES).sum((1, 3)) >= _LEAST_PIXELS
    quiet = ((labels == NO) | (labels == PROBABLY_NO)).all((1, 3))
    weights = quiet + changed * np.clip(_CELLS_A_CHANGE / max(1, changed.sum()), 1, _MOST_WEIGHT)
    features = (torch.from_numpy(seen[name]).half() for name in ("stage_0", "stage_1", "deep"))
    targets = (changed, weights, bool(sample.changed), sample.changed is not None)
    return _Example(*features, *(torch.tensor(one, dtype=torch.float32) for one in targets))


def _loss(sifter: Sifter, examples: Sequence[_Example]) -> Tensor:
    fine, middle, deep, *targets = zip(*examples, strict=True)
    # Stacked by date, so that all the before images come first.
    features = (torch.stack(part, 1).flatten(0, 1).float() for part in (fine, middle, deep))
    cells, cell_weights, changed, labelled = map(torch.stack, targets)
    logits = sifter(*features)
    peaks = logits.flatten(1).topk(SIFTED_CELLS).values.mean(1)
    by_cell = F.binary_cross_entropy_with_logits(logits, cells, cell_weights)
    return 4 * by_cell + 0.5 * F.binary_cross_entropy_with_logits(peaks, changed, labelled)


@torch.enable_grad()
def train_sifter(
    sifter: Sifter, detector: OutlineDetector, pairs: Sequence[Pair], report: Listener
) -> None:
    """`pairs` are training pairs. The sifter is left on the CPU, ready to be saved."""
    rng, maps = np.random.default_rng(0), CoverMaps(list(detector.manifest.cover_classes))
    draw = Sampler(pairs, (), maps).mixed(_MIX, TILE, 0.0)
    examples = []
    for done in range(_SAMPLES):
        if done % 100 == 0:
            report(progress("export", done, _SAMPLES))
        examples.append(_example(detector, draw(rng)))
    order = np.concatenate([rng.permutation(_SAMPLES) for _ in range(_EPOCHS)])
    batches = np.array_split(order, len(order) // _BATCH)
    optimizer = torch.optim.AdamW(sifter.cpu().train().parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, len(batches), pct_start=0.1)
    for batch in batches:
        optimizer.zero_grad()
        _loss(sifter, [examples[row] for row in batch]).backward()
        optimizer.step()
        schedule.step()
    sifter.eval()
