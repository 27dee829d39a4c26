"""Building masks that a trained model makes for pairs that have none."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional as F

from changecap.nets.lbtcap import TILE, LBTCap
from changecap.training.augment.pasting import Cutout, cut_buildings
from changecap.training.core.loop import mixed_precision
from changecap.training.data.pairs import Pair, Pixels
from changecap.training.language.tokens import stacked


@torch.no_grad()
def _predicted_mask(net: LBTCap, before: Pixels, after: Pixels) -> Pixels:
    device = next(net.parameters()).device
    with mixed_precision(device):
        _, verdict = net.eval().detect(stacked([before], device), stacked([after], device))
    assert verdict is not None  # nosec B101
    logits = F.interpolate(verdict.change.float(), (TILE, TILE), mode="bilinear")
    return (logits[0, 0] > 0).cpu().numpy().astype(np.uint8)


def with_predicted_masks(net: LBTCap, pairs: Sequence[Pair]) -> list[Pair]:
    """Keeps the footprints alive in a fine-tuning where only quiet pairs would speak of them."""
    labelled = []
    for pair in pairs:
        mask = _predicted_mask(net, *pair.images()) if pair.changed else None
        # An empty mask on a changed pair may be the very miss that is to be unlearnt.
        labelled.append(replace(pair, mask=mask) if mask is not None and mask.any() else pair)
    return labelled


def standing_buildings(net: LBTCap, pairs: Sequence[Pair], ground: Sequence[Pair]) -> list[Cutout]:
    """Buildings of other imagery: beside bare land, every one of them looks new."""
    quiet = [pair for pair in ground if not pair.changed]
    built_up = [
        (int(m.sum()), p)
        for p in pairs
        if quiet and p.sharp and (m := p.building_mask()) is not None
    ]
    # The pairs that gained most buildings had the emptiest land before.
    bare = [pair.images()[0] for _, pair in sorted(built_up, key=lambda entry: -entry[0])[:16]]
    cutouts = []
    for index, pair in enumerate(quiet if bare else []):
        before, after = pair.images()
        land = bare[index % len(bare)]
        mask = _predicted_mask(net, land, after) & _predicted_mask(net, land, before)
        cutouts += cut_buildings(after, land, mask, again=before)
    return cutouts
