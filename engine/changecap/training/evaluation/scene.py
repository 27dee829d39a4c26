"""Scores a scene model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

import numpy as np

from changecap.arrays import Image, Mask
from changecap.events import Listener, progress
from changecap.inference.beam_search import Caption
from changecap.inference.captioners import SceneDescriber
from changecap.inference.detection import OutlineDetector
from changecap.inference.scene_claims import Shares, cover_shares, names_a_landmark
from changecap.training.data.images import read_rgb
from changecap.training.data.pairs import TILE, Pair
from changecap.training.data.scenes import Scene
from changecap.training.data.tiles import tiles_of
from changecap.training.evaluation.metrics import CaptionScorer, Scores, rate

_BATCH = 32


def _wording(
    describer: SceneDescriber, captions: Sequence[Caption], covers: Sequence[Shares] = ()
) -> Scores:
    marks = [describer.marked(one, own) != one.text for one, own in zip_longest(captions, covers)]
    return {
        "different sentences": len({caption.text for caption in captions}),
        "names a landmark": rate([names_a_landmark(caption.text) for caption in captions]),
        "marked uncertain": rate(marks),
    }


def evaluate_scenes(
    describer: SceneDescriber,
    scorer: CaptionScorer,
    name: str,
    scenes: Sequence[Scene],
    report: Listener,
) -> dict[str, Scores]:
    captions: list[Caption] = []
    for start in range(0, len(scenes), _BATCH):
        captions += describer(
            [read_rgb(scene.path, TILE) for scene in scenes[start : start + _BATCH]]
        )
        report(progress(f"scoring {name}", len(captions), len(scenes)))
    said = [caption.text for caption in captions]
    scores = scorer(said, [scene.sentences for scene in scenes])
    return {f"{name}: captions": {"model": scores, **_wording(describer, captions)}}


def single_dates(pair: Pair) -> Iterator[Image]:
    """Each tile of each date."""
    for tile in tiles_of(pair):
        yield from islice(tile.images(), 1 if pair.before == pair.after else 2)


def mapped_shares(detector: OutlineDetector, images: Sequence[Image]) -> list[Shares]:
    classes = detector.manifest.cover_classes
    valid: list[Mask] = [np.asarray(image.any(-1)) for image in images]  # what overhangs is black
    return [
        cover_shares(standing.cover, classes, mask if mask.any() else None, False)
        for standing, mask in zip(detector.standing(images), valid, strict=True)
    ]


def evaluate_ground(
    describer: SceneDescriber,
    detector: OutlineDetector,
    name: str,
    pairs: Sequence[Pair],
    report: Listener,
) -> dict[str, Scores]:
    """A change dataset has no scene captions to compare with, but hardly a landmark either."""
    alone: list[Caption] = []
    checked: list[Caption] = []
    covers: list[Shares] = []
    for done, pair in enumerate(pairs, 1):
        images = list(single_dates(pair))
        alone += describer(images)
        covers += (shares := mapped_shares(detector, images))
        checked += describer(images, shares)
        report(progress(f"scoring {name}", done, len(pairs)))
    return {
        f"{name}: scenes, held to the cover map": _wording(describer, checked, covers),
        f"{name}: scenes, by the scene model alone": _wording(describer, alone),
    }
