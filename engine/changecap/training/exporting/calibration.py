"""Makes the scores of tiles and outlines probabilities, and places the early exits; all on val."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from changecap.arrays import FloatMap, Image, Mask
from changecap.imagery.grid import TILE
from changecap.inference.captioners import open_detector
from changecap.inference.cover import NO_CLASS
from changecap.inference.detection import Detection, Detector, Maps, OutlineDetector
from changecap.inference.manifest import Manifest
from changecap.inference.regions import OUTLINE_TERMS, TILE_TERMS, UNCALIBRATED, sigmoid
from changecap.inference.runtime import Graphs
from changecap.training.change.sampler import Sampler
from changecap.training.change.samples import CHANGE, YES
from changecap.training.data.pairs import Kind, Pair
from changecap.training.data.tiles import spread_tiles

_TILES = 240  # of each dataset
_ENOUGH_CHANGES = 30
_LOST_TO_AN_EXIT = 0.005  # of the real changes that the full look finds
_EXIT_MARGIN = 0.15  # in logits: val is only a sample
_FAMILIAR = 0.98


@dataclass(frozen=True)
class HeldOutTile:
    before: Image
    after: Image
    changed: bool
    buildings: Mask | None  # those that changed, where that is known


def fit_logistic(evidence: ArrayLike, truth: ArrayLike, neutral: Sequence[float]) -> list[float]:
    """Pulled toward `neutral`, so that a few examples cannot bend the score.

    The last term is the bias. No other may count against a change.
    """
    terms, pull = np.reshape(evidence, (-1, len(neutral))), 2 * np.eye(len(neutral))
    # The logistic loss curves no more than this, so each step is safe.
    bound = terms.T @ terms / 4 + pull
    fit = np.array(neutral, float)
    for _ in range(1500):
        gradient = terms.T @ (sigmoid(terms @ fit) - np.asarray(truth)) + pull @ (fit - neutral)
        free = (fit > 0) | (gradient < 0)
        free[-1] = True
        fit[free] -= np.linalg.solve(bound[free][:, free], gradient[free])
        fit[:-1] = fit[:-1].clip(0)
    return list(fit.round(4).tolist())


def fit_scaling(logits: ArrayLike, changed: ArrayLike) -> dict[str, float]:
    """Platt's."""
    terms = np.column_stack([logits, np.ones(np.size(logits))])
    slope, intercept = fit_logistic(terms, changed, (1.0, 0.0))
    return {"slope": max(0.1, slope), "intercept": intercept}


def held_out_tiles(datasets: Sequence[Sequence[Pair]]) -> list[HeldOutTile]:
    """Where real changes are too few, erased buildings stand in for them."""
    held = []
    for tile in (tile for pairs in datasets for tile in spread_tiles(pairs, _TILES)):
        if tile.changed is None:
            continue
        buildings = None
        if tile.pair.kind is Kind.CHANGE and tile.marks is not None:
            buildings = tile.marks > 127
        elif not tile.changed and tile.pair.kind is not Kind.GROUND:
            buildings = np.zeros((TILE, TILE), bool)
        held.append(HeldOutTile(*tile.images(), tile.changed, buildings))
    mapped = [p for pairs in datasets for p in pairs if p.kind in (Kind.DAMAGE, Kind.BUILDINGS)]
    if mapped and not shows_enough_change(held):
        mix = {"erased": 1.0, "erased_single": 1.0, "standing": 0.0 if held else 1.0}
        draw, rng = Sampler(mapped).mixed(mix, TILE, 0.0), np.random.default_rng(0)
        for sample in (draw(rng) for _ in range(min(2 * _ENOUGH_CHANGES, 10 * len(mapped)))):
            if sample.changed is not None:
                mask = sample.labels[..., CHANGE] == YES
                held.append(HeldOutTile(sample.before, sample.after, sample.changed, mask))
    return held


def fit_scores(detector: Detector, tiles: Sequence[HeldOutTile], maps: Sequence[Maps]) -> None:
    """Into the detector's own manifest: outlines first, since a tile's score rests on them."""
    changed, fit = [tile.changed for tile in tiles], detector.manifest.calibration
    fit |= fit_scaling([own.screen for own in maps], changed)
    if not isinstance(detector, OutlineDetector):
        return
    evidence: list[FloatMap] = []
    true: list[bool] = []
    for tile, own in zip(tiles, maps, strict=True):
        if tile.buildings is not None:
            regions, rows = detector.outline_evidence(own)
            evidence += list(rows[regions.large])
            true += list(regions.means(tile.buildings)[regions.large] > 0.5)
    neutral = [UNCALIBRATED[term] for term in OUTLINE_TERMS]
    fit |= zip(OUTLINE_TERMS, fit_logistic(evidence, true, neutral), strict=True)
    labelled = [
        (detector.tile_evidence(own), tile.changed)
        for tile, own in zip(tiles, maps, strict=True)
        if _can_judge(tile, detector.detection(own, 0.5))
    ]
    neutral = [UNCALIBRATED[term] for term in TILE_TERMS]
    weights = fit_logistic([row for row, _ in labelled], [label for _, label in labelled], neutral)
    fit |= zip(TILE_TERMS, weights, strict=True)


def _can_judge(tile: HeldOutTile, found: Detection) -> bool:
    if found.changes and (found.changes.after == NO_CLASS).all():
        return False  # without a shape it is unchanged, whatever its score would be
    # A mask of one land use says little about buildings, so it cannot contradict an outline.
    outlined = found.changed_buildings is not None and found.changed_buildings.mask.any()
    return tile.changed or tile.buildings is not None or not outlined


def shows_enough_change(tiles: Sequence[HeldOutTile]) -> bool:
    """Whether these could place the early exits."""
    return sum(tile.changed for tile in tiles) >= _ENOUGH_CHANGES


def _exits(
    detector: OutlineDetector, tiles: Sequence[HeldOutTile], first: Sequence[Maps], found: Mask
) -> dict[str, float]:
    """`found` marks the real changes that the full look finds."""
    cut, output = ("sifting", "sifted") if detector.manifest.has_sifter else ("first_look", "score")
    glances = (detector.glance([tile.before], [tile.after]) for tile in tiles)
    scores, styles = np.array([(out[output][0], out["style"][0].max()) for out in glances]).T
    exits = {"unfamiliar": round(1.1 * float(np.quantile(styles, _FAMILIAR)), 3)}
    if found.sum() >= _ENOUGH_CHANGES:
        for name, logits in ((cut, scores), ("screening", [maps.screen for maps in first])):
            lowest = np.quantile(np.asarray(logits)[found], _LOST_TO_AN_EXIT, method="lower")
            # Never a pair that the look itself finds likely.
            exits[name] = round(min(float(lowest) - _EXIT_MARGIN, -1.0), 3)
    return exits


def second_looks_help(changed: Mask, by_first: Mask, by_all: Mask) -> bool:
    """Whether they put more tiles right than wrong, by more than chance would."""
    moved = by_first != by_all
    mended = int((by_all == changed)[moved].sum())
    return bool(2 * mended - moved.sum() > np.sqrt(moved.sum()))


def calibrate(graphs: Graphs, manifest: Manifest, tiles: Sequence[HeldOutTile]) -> Manifest:
    """A first fit tells which pairs are doubtful; the second includes their second looks.

    Each of those costs as much as the first, so they are given up where they do not help.
    """
    detector = open_detector(
        graphs, replace(manifest, calibration={"slope": 1.0, "intercept": 0.0})
    )

    def flagged(maps: Sequence[Maps]) -> Mask:
        return np.array([detector.logit(own) > 0 for own in maps])

    first = [
        detector.outline(detector.screen([tile.before], [tile.after]), np.arange(1))[0][0]
        for tile in tiles
    ]
    fit_scores(detector, tiles, first)
    maps = detector.with_second_looks([t.before for t in tiles], [t.after for t in tiles], first)
    changed, by_first = np.array([tile.changed for tile in tiles]), flagged(first)
    if shows_enough_change(tiles) and not second_looks_help(changed, by_first, flagged(maps)):
        detector.manifest.second_looks, found = 0, changed & by_first
    else:
        fit_scores(detector, tiles, maps)
        found = changed & flagged(maps)
    if isinstance(detector, OutlineDetector):
        detector.manifest.calibration |= _exits(detector, tiles, first, found)
    return detector.manifest
