"""Labels that a trained model completes for pairs that lack them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from changecap.arrays import FloatMap, Image
from changecap.imagery.grid import TILE
from changecap.nets.lbtcap import LBTCap
from changecap.training.change.samples import (
    BUILT_AFTER,
    BUILT_BEFORE,
    CHANGE,
    GROUND,
    NO,
    UNKNOWN,
    YES,
    as_sample,
)
from changecap.training.core.loop import mixed_precision
from changecap.training.data.pairs import Kind, Pair
from changecap.training.language.tokens import stacked

_GUESSED_PAIRS, _SURE_COVER = 300, 0.7


def _probabilities(logits: Tensor) -> FloatMap:
    return F.interpolate(logits.float(), (TILE, TILE), mode="bilinear")[0].sigmoid().cpu().numpy()


@torch.no_grad()
def _completed(net: LBTCap, pair: Pair) -> Image:
    sample, device = as_sample(pair), next(net.parameters()).device
    with mixed_precision(device):
        _, maps = net.eval().detect(
            stacked([sample.before], device), stacked([sample.after], device)
        )
    labels = sample.labels
    if maps and pair.changed:
        mask = _probabilities(maps.change)[0] > 0.5
        # An empty mask on a changed pair may be the very miss that is to be unlearnt.
        if mask.any():
            labels[..., CHANGE], labels[mask, GROUND] = mask, YES
    elif maps and maps.buildings is not None:
        # Nothing changed, so what either date shows clearly stands on both.
        dates = _probabilities(maps.buildings)
        for channel, own in zip((BUILT_BEFORE, BUILT_AFTER), dates, strict=True):
            standing = 0.6 * own + 0.4 * dates.max(0)
            labels[standing < 0.3, channel], labels[standing > 0.55, channel] = NO, YES
    return labels


@torch.no_grad()
def guessed_cover(net: LBTCap, pairs: Sequence[Pair]) -> dict[Path, Image]:
    """The network's own maps, on which it goes on training so that it does not forget them."""
    device, guessed = next(net.parameters()).device, {}
    for pair in pairs[:: 1 + len(pairs) // _GUESSED_PAIRS]:
        dates = pair.images()
        height, width = (-(-side // 64) * 64 for side in dates[0].shape[:2])
        before, after = (stacked([cv2.resize(date, (width, height))], device) for date in dates)
        pixels = torch.cat([before, after])
        maps = net.eval().maps(pixels, net.backbone(pixels))
        if maps and maps.cover is not None:
            likelihood, classes = maps.cover.float().softmax(1).max(1)
            known = torch.where(likelihood > _SURE_COVER, classes, UNKNOWN).byte().cpu().numpy()
            guessed[pair.before], guessed[pair.after] = known
    return guessed


def pairs_to_complete(pairs: Sequence[Pair], buildings: bool) -> list[Pair]:
    """Changed pairs where the data has no masks at all; with `buildings`, other imagery too."""
    maskless = not any(pair.mask for pair in pairs)
    return [
        pair
        for pair in pairs
        if (maskless and pair.changed)
        or (buildings and pair.kind is Kind.TILE_LABEL and not pair.changed)
    ]


def predicted_labels(net: LBTCap, pairs: Sequence[Pair], kept: Path) -> dict[Pair, Image]:
    """They are `kept` in a file, so that a resumed stage has the labels that it began with."""
    if not pairs:
        return {}
    if not kept.exists():
        partial = kept.with_suffix(".partial.npy")
        np.save(partial, np.stack([_completed(net, pair) for pair in pairs]))
        partial.replace(kept)
    return dict(zip(pairs, np.load(kept), strict=True))
