"""The verb that makes a training set. It needs no torch."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from typing_extensions import Unpack

from changecap.errors import InputError
from changecap.events import Listener, ignore
from changecap.keywords import checked_options, with_keywords
from changecap.options import PathLike, flag_of
from changecap.options.datasets import DatasetKeywords
from changecap.results.reading import Result
from changecap.training.data.reviewed import Dataset, write_dataset
from changecap.training.own.dataset import write_own_dataset
from changecap.training.own.provenance import record_reviews
from changecap.training.own.request import DatasetRequest

# An option, and another that it is useless without.
_NEEDS = (
    ("after", "buildings"),
    ("buildings", "after"),
    ("before", "after"),
    ("year_field", "buildings"),
    ("before_buildings", "before"),
)


@with_keywords(DatasetKeywords)
def dataset(
    results: PathLike | Sequence[PathLike] = (),
    output: PathLike | None = None,
    *,
    on_event: Listener = ignore,
    **options: Unpack[DatasetKeywords],
) -> Dataset:
    """Writes a training set, split by place, into the new folder `output`.

    It is made from imagery (`after`) and its footprints (`buildings`), from the reviewed tiles of
    `results`, or from both.
    """
    chosen = checked_options(DatasetKeywords, options)
    for given, needed in _NEEDS:
        if chosen[given] and not chosen[needed]:
            raise InputError(f"{flag_of(given)} needs {flag_of(needed)}. Give both.")
    paths = [results] if isinstance(results, str | os.PathLike) else results
    if not paths and not chosen["after"]:
        raise InputError(
            "There is nothing to learn from. Give --after and --buildings, or a reviewed result."
        )
    if output is None:
        raise InputError("The dataset has no folder. Name a new one with --output.")
    reviewed = [Result(path) for path in paths]
    for result in reviewed:
        if result.run["task"] == "reconcile":
            raise InputError(
                f"{result.path} compares one image with a register, so it has no pairs to learn "
                "from. Update the register, and give it with --buildings."
            )
    if chosen["after"]:
        return write_own_dataset(DatasetRequest.of(chosen), reviewed, Path(output), on_event)
    made = write_dataset(reviewed, Path(output))
    record_reviews(Path(output), reviewed, chosen["terms"], chosen["research_only"])
    return made
