"""Scores a scene model."""

from __future__ import annotations

from collections.abc import Sequence

from changecap.events import Listener, progress
from changecap.inference.captioners import SceneDescriber
from changecap.training.data.images import read_rgb
from changecap.training.data.pairs import TILE
from changecap.training.data.scenes import Scene
from changecap.training.evaluation.metrics import CaptionScorer, Scores, rate

_BATCH = 32


def evaluate_scenes(
    describer: SceneDescriber,
    scorer: CaptionScorer,
    name: str,
    scenes: Sequence[Scene],
    report: Listener,
) -> dict[str, Scores]:
    captions = []
    for start in range(0, len(scenes), _BATCH):
        captions += describer(
            [read_rgb(scene.path, TILE) for scene in scenes[start : start + _BATCH]]
        )
        report(progress(f"scoring {name}", len(captions), len(scenes)))
    said = [caption.text for caption in captions]
    return {
        f"{name}: captions": {
            "model": scorer(said, [scene.sentences for scene in scenes]),
            "different sentences": len(set(said)),
            "marked uncertain": rate([describer.marked(c) != c.text for c in captions]),
        }
    }
