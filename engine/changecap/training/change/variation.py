"""What varies in every sample, whatever its source, and is never a change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from changecap.training.augment.images import other_camera, other_season, other_survey, shingled
from changecap.training.change import crops
from changecap.training.change.cover_labels import is_of
from changecap.training.change.samples import BUILT_BEFORE, YES, Sample, oriented, shows_change
from changecap.training.language.rewriting import TURNS


def restyle(sample: Sample, classes: Sequence[str], share: float, rng: Generator) -> None:
    """Neither is a change, whether one date gets it or both."""
    level = rng.uniform(60, 130)
    for date, image in enumerate((sample.before, sample.after)):
        if rng.random() < share:
            image[:] = other_season(
                image, is_of(sample.cover[..., date], classes, "vegetation"), rng
            )
        if (
            rng.random() < share / 2
            and (roofs := sample.labels[..., BUILT_BEFORE + date] == YES).any()
        ):
            image[:] = shingled(image, roofs, level)


def finished(sample: Sample, halve: bool, classes: Sequence[str], rng: Generator) -> Sample:
    """Each date gets its own place, light and sharpness."""
    shift = crops.MARGIN * rng.random() ** 2 if rng.random() < 0.55 else 0.0
    sample = crops.without_margin(sample, shift, rng)
    strength = 1.0 if rng.random() < 0.6 else 0.3
    before, after = (other_camera(date, rng, strength) for date in (sample.before, sample.after))
    if rng.random() < 0.2:
        before, after = other_survey((before, after), rng)
    sample = replace(sample, before=before, after=after)
    if rng.random() < 0.03:
        sample = crops.with_no_data(sample, rng)
    if sample.changed is None:
        pools = np.asarray(is_of(sample.cover, classes, "pool").any(-1))
        sample = replace(sample, changed=shows_change(sample.labels, pools))
    if halve:
        sample = crops.halved(sample)
    return oriented(sample, int(rng.integers(TURNS)), rng.random() < 0.25)
