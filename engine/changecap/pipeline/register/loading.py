"""Reads a register for a run, a batch at a time."""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import shapely

from changecap.arrays import Integers, Mask, Shapes
from changecap.errors import VectorError
from changecap.imagery.grid import TILE, Grid, describe_extent
from changecap.imagery.inputs import Imagery
from changecap.pipeline.register.coverage import Coverage
from changecap.pipeline.register.ledger import Ledger
from changecap.vectors.register import read_register
from changecap.vectors.stored import Features
from changecap.vectors.tables import cells

_BUILDING = re.compile(r"b(ui)?ld|geb|bat|pand|struct|footprint|egid|toid|^bin$")
_ID = re.compile(r"^id|id$|nr$|no$|num|key|code|ref|kenn|^bin$")
_ROW_ID = re.compile(r"(object|ogcf?|f|o|g)id\d*")  # an export numbers these anew
_OTHER = re.compile(r"parcel|^[ap]pn$|^pin$|addr|owner|area|len|perim|height|^shape|date|year")
_MOSTLY_DISTINCT = 0.9  # a building in several parts repeats its id


@dataclass(frozen=True)
class RegisterRequest:
    path: str
    where: str
    id_field: str
    crs: str
    encoding: str
    covers_all: bool


class RegisterFacts(TypedDict):
    """As the result's `run` table records them."""

    name: str
    path: str
    where: str
    id_field: str  # empty where the ids are the file's own feature numbers
    buildings: int  # on the image


@dataclass(frozen=True)
class Register:
    ledger: Ledger
    coverage: Coverage
    covers_all: bool
    facts: RegisterFacts
    digest: str  # differs whenever the result could
    warnings: list[str]


def _guessed_id(features: Features) -> str:
    def rank(field: str) -> tuple[bool, bool]:
        name = cells.folded(field)
        return bool(_ROW_ID.fullmatch(name)), not _BUILDING.search(name)

    likely = [
        field
        for field, column in features.columns.items()
        if _ID.search(cells.folded(field))
        and not _OTHER.search(cells.folded(field))
        and len(set(column) - {""}) >= _MOSTLY_DISTINCT * len(column)
    ]
    return min(likely, key=rank, default="")


def _id_field(features: Features, given: str) -> tuple[str, list[str]]:
    """The field, and a warning where it is a guess."""
    if given:
        return features.field(given), []
    guess = _guessed_id(features)
    taken = f"The field {guess} was" if guess else "Each feature's number was"
    told = f"{taken} taken as the id in {features.file}. Name a field with --register-id-field."
    return guess, [told]


def _tile_ids(shapes: Shapes, grid: Grid) -> Integers:
    columns, rows = (shapely.get_coordinates(shapely.centroid(shapes)) // TILE).astype(np.int64).T
    inside = (columns >= 0) & (columns < grid.columns) & (rows >= 0) & (rows < grid.rows)
    return np.where(inside, grid.tile_id(rows, columns), 0)


def _beside(shapes: Shapes, grid: Grid, tile_ids: Integers) -> Mask:
    """Whether each reaches to within a tile of the box around those tiles."""
    places, bounds = np.column_stack(grid.position(tile_ids)[::-1]), shapely.bounds(shapes) / TILE
    after, before = bounds[:, 2:] >= places.min(0) - 1, bounds[:, :2] <= places.max(0) + 2
    return np.asarray((after & before).all(1))


def load_register(
    request: RegisterRequest, imagery: Imagery, tile_ids: Integers, ledger: Ledger
) -> Register:
    grid, coverage = imagery.grid, Coverage(imagery.grid, tile_ids)
    digest, warnings = hashlib.sha256(b"%d" % request.covers_all), []
    name, field, on_image = "", "", 0
    shapely.prepare(imagery.shared)
    reading = {"where": request.where, "own_crs": request.crs, "encoding": request.encoding}
    for features in read_register(request.path, grid.crs, imagery.shared, **reading):
        warnings += features.warnings
        if not len(features.shapes):
            continue
        if not name:
            name, (field, told) = features.file, _id_field(features, request.id_field)
            warnings += told
        on_image += int(shapely.intersects(imagery.shared, features.shapes).sum())
        shapes = grid.shapes_to_pixels(features.shapes)
        coverage.add(shapes)
        kept = _beside(shapes, grid, tile_ids)
        ids = np.array(features.columns.get(field) or features.fids, str)[kept].tolist()
        ledger.add(shapes[kept], ids, _tile_ids(shapes[kept], grid))
        digest.update(shapely.get_coordinates(shapes).tobytes() + repr(ids).encode())
    if not on_image:
        chosen = f" that --register-where {request.where} selects" if request.where else ""
        raise VectorError(
            f"No building of {request.path}{chosen} lies on the image; "
            f"{describe_extent(imagery.sources[0])}. Check that the register is of this place, or "
            "name its true CRS with --register-crs.",
            "no_overlap",
        )
    facts = RegisterFacts(
        name=name,
        path=os.path.abspath(request.path),
        where=request.where,
        id_field=field,
        buildings=on_image,
    )
    unique = list(dict.fromkeys(warnings))
    return Register(ledger, coverage, request.covers_all, facts, digest.hexdigest(), unique)
