"""Which land-cover classes a training has, and the maps that it learns them from."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from changecap.events import Listener, warning
from changecap.training.core.recipe import TrainingRequest
from changecap.training.data.cover_maps import OWN_MAPS, UNREVIEWED_MAPS, CoverMaps
from changecap.training.data.pairs import Kind, Pair

_FEWEST_REVIEWED = 30  # tiles, for classes to be learnt from reviews alone


def read_cover_maps(
    request: TrainingRequest, known: Sequence[str], fixed: bool, report: Listener
) -> CoverMaps:
    """`known` are a parent's classes. A `fixed` network can take no others."""
    maps = CoverMaps(list(known))
    for path in request.cover:
        maps.add(path, request.data[0].resolve().parent)
    for folder in request.folders:
        if (folder / UNREVIEWED_MAPS).exists():
            maps.add(folder / UNREVIEWED_MAPS, folder)
    given = bool(maps.pictures)
    for folder in request.folders:
        if (folder / OWN_MAPS).exists():
            maps.add(folder / OWN_MAPS, folder, reviewed=True)
    cause = ""
    if fixed:
        cause = "This network cannot take new classes. Train without --from to learn them."
    elif not known and not given and len(maps.reviewed) < 2 * _FEWEST_REVIEWED:
        cause = f"Review the land cover of {_FEWEST_REVIEWED} tiles or more to teach it."
    if cause and (left_out := maps.classes[len(known) :]):
        message = f"The model will not learn the land cover {', '.join(left_out)}. {cause}"
        report(warning(message))
        maps.keep_to(known)
    return maps


def only_mapped(maps: CoverMaps, folders: Sequence[Path]) -> list[Pair]:
    """The pictures that have a cover map and are in none of the datasets."""
    roots = {folder.resolve() for folder in folders}
    pictures = (path for path in maps.pictures if roots.isdisjoint(path.parents))
    return [Pair(path, path, False, (), kind=Kind.COVER) for path in pictures]
