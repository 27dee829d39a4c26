"""What the head learns from its samples' labels."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from changecap.arrays import FloatMap, Image
from changecap.nets.change_head import HeadOutput
from changecap.training.change.samples import (
    BUILT_AFTER,
    BUILT_BEFORE,
    CHANGE,
    GROUND,
    NO,
    PROBABLY_NO,
    UNKNOWN,
    YES,
    Sample,
)

_GAP_WEIGHT = 5.0
_HOUSE_PIXELS, _SHED_WEIGHT = 600, 2.5
_WEIGHTS = np.zeros(256, np.float32)
_WEIGHTS[[NO, YES, PROBABLY_NO]] = 1.0, 1.0, 0.4


def _by_size(buildings: Image) -> FloatMap:
    """A shed is a building as a house is, so each of its few pixels counts for more."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(buildings, connectivity=4)
    weights = (_HOUSE_PIXELS / stats[:, cv2.CC_STAT_AREA].clip(1)).clip(1, _SHED_WEIGHT)
    # What the edge cuts only looks small.
    weights[np.concatenate([[0], parts[0], parts[-1], parts[:, 0], parts[:, -1]])] = 1
    return np.asarray(weights[parts], np.float32)


def pixel_weights(labels: Image) -> FloatMap:
    """The gaps between neighbouring buildings count most: a missed one merges two houses."""
    marked = (labels == YES).view(np.uint8)
    gaps = cv2.morphologyEx(marked, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8)) > marked
    gaps[..., GROUND] = False
    weights = _WEIGHTS[labels]
    weights[gaps] *= _GAP_WEIGHT
    for channel in (CHANGE, GROUND):
        weights[..., channel] *= _by_size(marked[..., channel])
    return weights


def _cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    total = F.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")
    return total / weights.sum().clamp(min=1)


def map_loss(logits: Tensor, targets: Tensor, weights: Tensor, dice: float) -> Tensor:
    """The logits are enlarged as the engine enlarges them, so edges fall between their cells."""
    logits = F.interpolate(logits.float(), targets.shape[-2:], mode="bilinear")
    known = weights.clamp(max=1)
    found, wanted = logits.sigmoid() * known, targets * known
    overlap = (2 * (found * targets).sum() + 200) / (found.sum() + wanted.sum() + 200)
    return _cross_entropy(logits, targets, weights) + dice * (1 - overlap)


def cover_loss(logits: Tensor, samples: Sequence[Sample]) -> Tensor:
    """Among the classes that are no building. A class that the batch has little of counts more."""
    dates = [sample.cover[::2, ::2, date] for date in (0, 1) for sample in samples]
    known = torch.from_numpy(np.stack(dates)).to(logits.device).long()
    targets = torch.where((known == UNKNOWN) | (known == 0), -1, known - 1)
    counts = torch.bincount(targets.flatten() + 1, minlength=logits.shape[1])[1:].float()
    weights = (counts.mean() / counts.clamp(min=1)).pow(0.3).clamp(max=4)
    total = F.cross_entropy(
        logits[:, 1:].float(),
        targets,
        weights,
        ignore_index=-1,
        reduction="sum",
        label_smoothing=0.02,
    )
    return total / (weights @ counts).clamp(min=1)


def head_losses(maps: HeadOutput, samples: Sequence[Sample]) -> dict[str, Tensor]:
    def batched(layers: Sequence[FloatMap]) -> Tensor:
        stack = torch.from_numpy(np.stack(layers)).to(maps.score.device)
        return stack.permute(0, 3, 1, 2).contiguous()

    targets = batched([(sample.labels == YES).astype(np.float32) for sample in samples])
    weights = batched([pixel_weights(sample.labels) for sample in samples])

    def loss(logits: Tensor, channels: list[int], dice: float, pooling: int = 1) -> Tensor:
        wanted, known = (F.avg_pool2d(layer[:, channels], pooling) for layer in (targets, weights))
        return map_loss(logits, wanted, known, dice)

    # Only a building that is known on one date and known to be absent on the other has a direction.
    known = (weights[:, [BUILT_BEFORE]] > 0) & (weights[:, [BUILT_AFTER]] > 0)
    possible = (targets[:, [CHANGE]] > 0) | (weights[:, [CHANGE]] == 0)
    signs = (targets[:, [BUILT_AFTER]] - targets[:, [BUILT_BEFORE]]) * known * possible
    signs = F.adaptive_avg_pool2d(signs, maps.direction.shape[-1])
    direction = maps.direction.float() * signs.sign()
    # Soft targets, because a few percent of the tile labels are wrong.
    changed = targets.new_tensor([0.98 if sample.changed else 0.01 for sample in samples])
    labelled = targets.new_tensor([sample.changed is not None for sample in samples])
    losses = {
        "change": 4 * loss(maps.change, [CHANGE], 0.2),
        "direction": 0.2 * _cross_entropy(direction, torch.ones_like(direction), signs.abs()),
        "tile": 0.4 * _cross_entropy(maps.score.float(), changed, labelled),
    }
    if maps.coarse is not None:
        losses["coarse"] = 0.7 * loss(maps.coarse, [GROUND], 0.0, 16)
    if maps.ground is not None:
        losses["ground"] = 2 * loss(maps.ground, [GROUND], 0.2, 4 if maps.cover is None else 2)
    if maps.cover is not None:
        losses["cover"] = 0.8 * cover_loss(maps.cover, samples)
    if maps.buildings is not None:
        losses["buildings"] = 1.5 * loss(maps.buildings, [BUILT_BEFORE, BUILT_AFTER], 0.4)
    return losses
