"""A training example for the detector, and the labels that each kind of dataset gives it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from changecap.arrays import Image, Mask
from changecap.training.augment.images import turn_image
from changecap.training.data.pairs import LEAST_GROUND_PIXELS, Kind, Pair
from changecap.training.language.rewriting import (
    reversed_in_time,
    says_built,
    says_removed,
    turned,
)

# The channels of a sample's labels: changed buildings, change of any kind, each date's buildings.
CHANGE, GROUND, BUILT_BEFORE, BUILT_AFTER = range(4)
NO, YES, PROBABLY_NO, UNKNOWN = 0, 1, 2, 255
_LEAST_BUILDING_PIXELS, _LEAST_POOL_PIXELS = 80, 40
_OTHER_CHANGE = re.compile(r"road|street|path|tree|wood|forest|veget|plant|grass|park|lake|pool")


@dataclass(frozen=True)
class Sample:
    before: Image
    after: Image
    labels: Image  # (height, width, 4)
    cover: Image  # (height, width, 2): each date's index into the model's classes, or UNKNOWN
    changed: bool | None  # None where nobody knows, or augmentation may have hidden the change
    sentences: tuple[str, ...] = ()


def any_of(pairs: Sequence[Pair], rng: Generator) -> Pair:
    return pairs[int(rng.integers(len(pairs)))]


def grown(mask: Mask, reach: int) -> Mask:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)
    return cv2.dilate(np.ascontiguousarray(mask).view(np.uint8), disc).view(bool)


def _rim(mask: Mask, reach: int) -> Mask:
    return grown(mask, reach) & grown(~mask, reach)


def blank_labels(shape: Sequence[int], change: int = UNKNOWN, ground: int = UNKNOWN) -> Image:
    labels = np.full((*shape[:2], 4), UNKNOWN, np.uint8)
    labels[..., CHANGE], labels[..., GROUND] = change, ground
    return labels


def _change_labels(pair: Pair, shape: Sequence[int]) -> Image:
    marked = pair.building_mask()
    labels = blank_labels(shape, UNKNOWN if marked is None else NO, UNKNOWN if pair.changed else NO)
    if marked is None or not marked.any():
        return labels
    mask = marked > 0
    if pair.changed and not any(map(_OTHER_CHANGE.search, pair.sentences)):
        labels[~grown(mask, 24), GROUND] = PROBABLY_NO
    labels[mask, CHANGE] = labels[mask, GROUND] = YES
    built, removed = (any(map(says, pair.sentences)) for says in (says_built, says_removed))
    if not (built and removed):
        present, absent = (BUILT_BEFORE, BUILT_AFTER) if removed else (BUILT_AFTER, BUILT_BEFORE)
        labels[grown(mask, 4), present] = NO
        labels[mask, present], labels[mask, absent] = YES, NO
    if not pair.sharp:
        labels[_rim(mask, 1)] = UNKNOWN
    return labels


def _damage_labels(grades: Image) -> Image:
    """The outlines follow the roofs before the event, and can lie a little off after it."""
    labels, standing = blank_labels(grades.shape, NO, PROBABLY_NO), grades > 0
    labels[..., BUILT_BEFORE] = labels[..., BUILT_AFTER] = standing
    labels[_rim(standing, 3), BUILT_AFTER] = UNKNOWN
    labels[grown(grades >= 3, 4), :BUILT_BEFORE] = UNKNOWN
    labels[grades == 3, BUILT_AFTER] = PROBABLY_NO
    labels[grades == 4] = (YES, YES, YES, NO)
    return labels


def labels_of(pair: Pair, shape: Sequence[int]) -> Image:
    if pair.kind in (Kind.CHANGE, Kind.TILE_LABEL):
        return _change_labels(pair, shape)
    marks = pair.marks()
    if marks is None:
        return blank_labels(shape, NO, NO if pair.before == pair.after else UNKNOWN)
    if pair.kind is Kind.FEATURE:
        labels = blank_labels(shape, NO, NO)
        labels[marks == YES, BUILT_BEFORE:] = NO
        return labels
    if pair.kind is Kind.DAMAGE:
        return _damage_labels(marks)
    if pair.kind is Kind.GROUND:
        # Buildings may have changed outside the mask, which marks one use of land only.
        labels = blank_labels(shape, UNKNOWN if pair.unmarked else PROBABLY_NO, NO)
        built = pair.unmarked or {"building", "demolished"} & set(pair.topics)
        unbuilt = bool(pair.topics) and not built
        labels[grown(marks > 0, 4), CHANGE] = NO if unbuilt else UNKNOWN
        labels[marks > 0, GROUND] = YES
        if unbuilt:
            labels[marks > 0, BUILT_BEFORE:] = NO
        return labels
    labels = blank_labels(shape, NO, NO if pair.before == pair.after else PROBABLY_NO)
    labels[..., BUILT_BEFORE] = labels[..., BUILT_AFTER] = marks
    if pair.before != pair.after:
        labels[_rim(marks == YES, 3), BUILT_BEFORE] = UNKNOWN
        labels[marks == UNKNOWN] = UNKNOWN
    return labels


def as_sample(pair: Pair) -> Sample:
    before, after = pair.images()
    labels, cover = (
        labels_of(pair, before.shape),
        np.full((*before.shape[:2], 2), UNKNOWN, np.uint8),
    )
    return Sample(before, after, labels, cover, pair.changed, pair.sentences)


def shows_change(labels: Image, pools: Mask | None = None) -> bool | None:
    """The tile label that the maps imply, if they do. A pool counts however small it is."""
    if pools is not None and (labels[pools, GROUND] == YES).sum() >= _LEAST_POOL_PIXELS:
        return True
    buildings, ground = (np.count_nonzero(labels[..., layer] == YES) for layer in (CHANGE, GROUND))
    if buildings >= _LEAST_BUILDING_PIXELS or ground >= LEAST_GROUND_PIXELS:
        return True
    return None if buildings or ground or (labels[..., GROUND] == UNKNOWN).mean() > 0.01 else False


def rewritten(sentences: Sequence[str], turn: int, swap: bool) -> tuple[str, ...]:
    timed = filter(None, map(reversed_in_time, sentences)) if swap else sentences
    return tuple(filter(None, (turned(sentence, turn) for sentence in timed)))


def oriented(sample: Sample, turn: int, swap: bool = False) -> Sample:
    if swap:
        labels = np.ascontiguousarray(
            sample.labels[..., [CHANGE, GROUND, BUILT_AFTER, BUILT_BEFORE]]
        )
        cover = cv2.merge(cv2.split(sample.cover)[::-1])
        sample = replace(
            sample, before=sample.after, after=sample.before, labels=labels, cover=cover
        )
    layers = (sample.before, sample.after, sample.labels, sample.cover)
    before, after, labels, cover = (turn_image(layer, turn) for layer in layers)
    sentences = rewritten(sample.sentences, turn, swap)
    return Sample(before, after, labels, cover, sample.changed, sentences)
