"""An office's building layers, and what they say became of each building between two dates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import IntEnum

import numpy as np
import shapely

from changecap.arrays import FloatMap, Integers, Shapes
from changecap.errors import InputError, VectorError
from changecap.imagery.inputs import Imagery
from changecap.imagery.source import Source
from changecap.training.own.request import DatasetRequest
from changecap.vectors.placing import read_features
from changecap.vectors.stored import Features
from changecap.vectors.tables import dates

_LEAST_PIXELS = 16  # 4 m²
_SLACK = 6  # pixels: two surveys of one building can lie 3 m apart
_NEW_BELOW, _SAME_FROM = 0.25, 0.75  # of a building, covered by the other layer
Period = tuple[date, date]


class Fate(IntEnum):
    STANDING = 0
    APPEARED = 1
    REMOVED = 2
    UNSURE = 3  # extended, rebuilt, or built too near an image's date to tell


@dataclass(frozen=True)
class Footprints:
    shapes: Shapes  # polygons, in pixels
    fates: Integers

    def __getitem__(self, rows: Integers) -> Footprints:
        return Footprints(self.shapes[rows], self.fates[rows])

    def joined(self) -> Footprints:
        """A terrace is one roof, with no edge between its houses, and must be moved as one."""
        blocks = [
            shapely.get_parts(shapely.union_all(self.shapes[self.fates == fate], grid_size=0.25))
            for fate in Fate
        ]
        shapes, fates = np.concatenate(blocks), np.repeat(list(Fate), list(map(len, blocks)))
        solid = shapely.area(shapes) > 0
        return Footprints(shapes[solid], fates[solid])

    @property
    def changed(self) -> Shapes:
        return self.shapes[np.isin(self.fates, (Fate.APPEARED, Fate.REMOVED))]


def _polygons(features: Features, imagery: Imagery) -> tuple[Shapes, Integers]:
    """Those on the imagery, in its grid's pixels, and the row that each came from."""
    parts, rows = shapely.get_parts(features.shapes, return_index=True)
    if not shapely.area(parts).any():
        raise VectorError(
            f"{features.file} holds points or lines, not polygons. Give the buildings' outlines."
        )
    shapely.prepare(imagery.shared)
    shapes = imagery.grid.shapes_to_pixels(parts)
    kept = shapely.intersects(imagery.shared, parts) & (shapely.area(shapes) >= _LEAST_PIXELS)
    if not kept.any():
        raise VectorError(
            f"No building of {features.file} lies on the imagery. Check the CRS of both."
        )
    return shapes[kept], rows[kept]


def _taken(label: str, source: Source, flag: str) -> Period:
    if period := dates.period(str(label or source.date or "")):
        return period
    cause = f"{flag} {label} is no date" if label else f"{source.name} does not say its date"
    raise InputError(f"{cause}, and --year-field needs one. Give {flag}, as 2018 or 2018-06-30.")


def _fate_by_date(cell: str, before: Period | None, after: Period) -> Fate:
    """Assessors write 0, 9999 or nothing where the year is unknown; most of those are old."""
    built = dates.period(cell.removesuffix(".0"))
    if built is None:
        return Fate.STANDING
    if built[1] >= after[0]:
        return Fate.UNSURE
    if before is None or built[1] < before[0]:
        return Fate.STANDING
    return Fate.APPEARED if built[0] > before[1] else Fate.UNSURE


def _fates_by_date(features: Features, request: DatasetRequest, imagery: Imagery) -> Integers:
    field = features.field(request.year_field)
    column = features.columns[field]
    if not any(dates.period(cell.removesuffix(".0")) for cell in set(column)):
        raise VectorError(
            f"The field {field} of {features.file} holds no year or date. Name another with "
            "--year-field."
        )
    before, after = None, _taken(request.after_date, imagery.sources[-1], "--after-date")
    if request.before:
        before = _taken(request.before_date, imagery.sources[0], "--before-date")
        if before[0] > after[1]:
            raise InputError(
                f"The before image ({before[0].year}) is later than the after image "
                f"({after[1].year}). Check --before-date and --after-date."
            )
    fates = {cell: _fate_by_date(cell, before, after) for cell in set(column)}
    return np.array([fates[cell] for cell in column])


def covered(shapes: Shapes, others: Shapes) -> FloatMap:
    """The share of each shape that the others cover, give or take a survey's error."""
    wide = shapely.buffer(others, _SLACK, join_style="mitre")
    own, other = shapely.STRtree(wide).query(shapes)
    common = shapely.area(shapely.intersection(shapes[own], wide[other]))
    return np.bincount(own, common, len(shapes)) / shapely.area(shapes)


def _compared(current: Footprints, older: Shapes) -> Footprints:
    """Where the year built has spoken against the older layer, the fate is unsure."""
    shares = covered(current.shapes, older)
    fates = np.select(
        [shares < _NEW_BELOW, shares < _SAME_FROM], [Fate.APPEARED, Fate.UNSURE], Fate.STANDING
    )
    fates[(current.fates != Fate.STANDING) & (current.fates != fates)] = Fate.UNSURE
    shares = covered(older, current.shapes)
    gone = shares < _SAME_FROM
    ends = np.where(shares[gone] < _NEW_BELOW, Fate.REMOVED, Fate.UNSURE)
    return Footprints(np.concatenate([current.shapes, older[gone]]), np.concatenate([fates, ends]))


def read_footprints(request: DatasetRequest, imagery: Imagery) -> tuple[Footprints, Sequence[str]]:
    """The buildings of both dates, and warnings."""
    place = (imagery.grid.crs, imagery.shared)
    # All fields, so that a misspelt name can be answered with the right ones.
    fields = (lambda name: True) if request.year_field else None
    features = read_features(request.buildings, *place, fields=fields)
    shapes, rows = _polygons(features, imagery)
    fates = np.full(len(shapes), Fate.STANDING)
    if request.year_field:
        fates = _fates_by_date(features, request, imagery)[rows]
    footprints, warnings = Footprints(shapes, fates), features.warnings
    if request.before_buildings:
        older = read_features(request.before_buildings, *place)
        footprints = _compared(footprints, _polygons(older, imagery)[0])
        warnings = warnings + older.warnings
    return footprints, warnings
