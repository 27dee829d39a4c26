"""Compares each changed building with the office's own building layer."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import shapely

from changecap.arrays import Shapes
from changecap.imagery.grid import Grid
from changecap.reports.changes import Change, metre_on, shapes_of
from changecap.reports.options import ReportOptions
from changecap.reports.parcels.records import Facts
from changecap.reports.parcels.zones import is_substantial
from changecap.resultfile.summaries import counted
from changecap.vectors.files import file_name
from changecap.vectors.placing import near
from changecap.vectors.register import LAND, holds_buildings, read_register
from changecap.vectors.stored import rows_in_words

NEW, EXTENSION, RECORDED, LOSS, UNRECORDED_LOSS = (
    "new",
    "extension",
    "recorded",
    "loss",
    "unrecorded loss",
)
_WORDS = {
    NEW: "not in the register",
    EXTENSION: "extending a recorded building",
    RECORDED: "already recorded",
    LOSS: "lost from the register",
    UNRECORDED_LOSS: "removed but never recorded",
}
_ADJOINS_M = 1.0
_LEAST_EXTENSION_M2 = 15
_LAND_FROM = 4  # new buildings in one polygon
_LOST_FROM = 0.3  # of a removed outline that lies on recorded buildings


def in_words(buildings: Sequence[Change]) -> str:
    """Such as `2 not in the register; 1 already recorded`."""
    counts = Counter(change.register for change in buildings if change.register)
    return "; ".join(f"{count:,} {_WORDS[entry]}" for entry, count in counts.items())


def _recorded(
    path: str, grid: Grid, options: ReportOptions, appeared: Shapes
) -> tuple[Shapes, Facts, list[str]]:
    """The standing buildings on the imagery, how the file was read, and warnings."""
    ground, file, where = grid.outline(), file_name(path), options.register_where
    parts, used, set_aside, warnings = [], 0, Counter[str](), list[str]()
    batches = read_register(
        path, grid.crs, ground, where=where, own_crs=options.register_crs, encoding=options.encoding
    )
    for batch in batches:
        parts.append(batch.shapes[near(batch.shapes, ground)])
        used, set_aside = used + len(batch.shapes), set_aside + batch.set_aside
        warnings += batch.warnings
    recorded = np.concatenate(parts)
    if used and not len(recorded):
        warnings.append(f"Nothing in {file} lies on the imagery. Check its CRS.")
    land = holds_buildings(recorded, appeared, _LAND_FROM)
    if count := int(land.sum()):
        used, set_aside = used - count, set_aside + Counter({LAND: count})
        warnings.append(
            f"In {counted(count, 'polygon')} of {file}, several new buildings stand apart, so "
            "they were taken for land and not for buildings."
        )
    facts = [("Register rows", rows_in_words(file, used, set_aside))]
    if where:
        facts.append(("Register filter", where))
    return recorded[~land], facts, list(dict.fromkeys(warnings))


def compare(
    changes: Sequence[Change], path: str, grid: Grid, options: ReportOptions
) -> tuple[Facts, list[str]]:
    """Sets each building's `register`. Returns how the file was read, and warnings."""
    appeared = shapes_of([change for change in changes if change.kind == "appeared"])
    recorded, facts, warnings = _recorded(path, grid, options, appeared)
    buildings, metre = [change for change in changes if change.is_building], metre_on(grid)
    shapes, adjoining = shapes_of(buildings), defaultdict(list)
    pairs = shapely.STRtree(recorded).query(shapes, "dwithin", _ADJOINS_M * metre)
    for index, other in pairs.T.tolist():
        zone, outline = buildings[index].zone, recorded[other]
        # The neighbour's house across the line is not extended by this one.
        if not zone or (zone.shape & outline).area >= 0.25 * min(outline.area, shapes[index].area):
            adjoining[index].append(outline)
    for index, outlines in adjoining.items():
        buildings[index].recorded = shapely.union_all(outlines)
    covers = np.array([change.recorded or shapely.Polygon() for change in buildings], object)
    beyond = shapely.difference(shapes, covers)
    shares = shapely.area(beyond) / shapely.area(shapes)
    grown = (shares > 0.5) | is_substantial(beyond, _LEAST_EXTENSION_M2, metre)
    for change, share, has_grown in zip(buildings, shares.tolist(), grown, strict=True):
        if change.kind == "removed":
            change.register = LOSS if 1 - share >= _LOST_FROM else UNRECORDED_LOSS
        else:
            change.register = NEW if not change.recorded else EXTENSION if has_grown else RECORDED
            change.unrecorded_m2 = round(share * change.area_m2, 1) if has_grown else 0.0
    return facts, warnings
