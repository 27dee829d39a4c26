"""What a tile shows on one date: a scene model's caption, or a sentence measured from its cover."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from changecap.arrays import Image
from changecap.inference.captioners import SceneDescriber
from changecap.inference.scene_claims import Shares
from changecap.resultfile.cover_words import BUILDING, MEASURED, POOL, class_name

_STEP = 5  # per cent; the map is no more exact than that
_MOST_FIGURES = 3
# The least share that is named. Of a tile at 0.5 m, these are a garage and a small pool.
_LEAST, _LEAST_OF_OTHERS = {BUILDING: 0.002, POOL: 0.001}, 0.01


class Description(NamedTuple):
    text: str
    confidence: float | None = None  # None where it is measured


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def cover_in_words(shares: Shares) -> str:
    """As in "the area is about 70% trees and 25% paving, with smaller areas of pools (measured)".

    Without a map of land cover it is empty.
    """
    seen = [name for name in shares if shares[name] >= _LEAST.get(name, _LEAST_OF_OTHERS)]
    if not seen:
        return ""
    seen.sort(key=lambda name: -shares[name])
    large = [name for name in seen[:_MOST_FIGURES] if 100 * shares[name] >= _STEP] or seen[:1]
    percents = [_STEP * round(100 * shares[name] / _STEP) for name in large]
    if percents[0] == 100:
        text = f"the area is almost all {class_name(large[0])}"
    else:
        parts = [f"{own}% {class_name(name)}" for own, name in zip(percents, large, strict=True)]
        text = f"the area is about {_listed(parts)}"
    if small := seen[len(large) :]:
        text += f", with smaller areas of {_listed(list(map(class_name, small)))}"
    return f"{text} {MEASURED}"


def descriptions(
    describer: SceneDescriber | None, images: Sequence[Image], covers: Sequence[Shares]
) -> list[Description]:
    if describer is None:
        return [Description(cover_in_words(shares)) for shares in covers]
    return [
        Description(describer.marked(caption, shares), caption.confidence)
        for caption, shares in zip(describer(images, covers), covers, strict=True)
    ]
