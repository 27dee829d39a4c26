"""Compares each changed building with the office's own building layer."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import shapely

from changecap.errors import VectorError
from changecap.imagery.grid import Grid
from changecap.reports.changes import Change, metre_on, outline_of, shapes_of
from changecap.reports.options import ReportOptions
from changecap.reports.parcels.zones import is_substantial
from changecap.vectors.files import closed_outlines
from changecap.vectors.placing import mended, read_features

NEW, EXTENSION, RECORDED, LOSS, UNRECORDED_LOSS = (
    "new",
    "extension",
    "recorded",
    "loss",
    "unrecorded loss",
)
WORDS = {
    NEW: "not in the register",
    EXTENSION: "extending a recorded building",
    RECORDED: "already recorded",
    LOSS: "lost from the register",
    UNRECORDED_LOSS: "removed but never recorded",
}
_ADJOINS_M = 1.0
_LEAST_EXTENSION_M2 = 15
_LOST_FROM = 0.3  # of a removed outline that lies on recorded buildings


def compare(changes: Sequence[Change], path: str, grid: Grid, options: ReportOptions) -> list[str]:
    """Sets each building's `register`. Returns warnings."""
    features = read_features(
        path, grid.crs, outline_of(grid), own_crs=options.register_crs, crs_flag="--register-crs"
    )
    recorded = mended(closed_outlines(features.shapes))
    recorded = recorded[shapely.area(recorded) > 0]
    if not len(recorded):
        raise VectorError(f"{path} has no polygons. Give the outlines of the recorded buildings.")
    buildings, metre = [change for change in changes if change.is_building], metre_on(grid)
    shapes, near = shapes_of(buildings), defaultdict(list)
    pairs = shapely.STRtree(recorded).query(shapes, "dwithin", _ADJOINS_M * metre)
    for index, other in pairs.T.tolist():
        zone, outline = buildings[index].zone, recorded[other]
        # The neighbour's house across the line is not extended by this one.
        if not zone or (zone.shape & outline).area >= 0.25 * min(outline.area, shapes[index].area):
            near[index].append(outline)
    for index, outlines in near.items():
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
    return features.warnings
