"""An office's building layer, without what is no standing building."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from changecap.arrays import Mask, Shapes
from changecap.errors import VectorError
from changecap.imagery.projection import metres_per_unit
from changecap.vectors.files import file_name, stored_layers
from changecap.vectors.filters import Where
from changecap.vectors.gdal import closed_outlines
from changecap.vectors.placing import Placer, mended
from changecap.vectors.stored import Features, StoredLayer
from changecap.vectors.tables import cells

LAND = "land, not a building"
_BUILDINGS = re.compile(r"building|geb(ä|ae|a)ude|b[aâ]timent|edifici|\bpand|bygning", re.I)
_OSM_BUILDINGS = {"yes", "house", "detached", "apartments", "garage", "shed"}
_NO = {"no", "n", "0", "false", "none", "null"}
_GONE = re.compile(
    r"demoli(shed|[dt][oa]|e?s?)\b|razed|destroyed|torn down|^removed$|abgerissen|abgebrochen|"
    r"gesloopt|detruit|derribad"
)
_GONE_FIELD = re.compile(r"demoli|\bdemo\b|razed|abbruch|abriss")
_LIFE_FIELD = re.compile(
    r"status|statut|zustand|condition|lifespan|retired|\bend\b|valid (to|until)"
)
_LAND_USE = re.compile(r"land ?(use|cover)|general surface|forest|farmland|meadow|^(road|water)$")
_LARGEST_M2 = 200_000  # larger roofs exist, a few to a continent
_REMEDY = "Choose the standing buildings with --register-where."


def holds_buildings(outlines: Shapes, buildings: Shapes, least: int) -> Mask:
    """Whether each has several buildings in it with open ground between, as only land has."""
    outer, inner = shapely.STRtree(buildings).query(outlines, "contains_properly")
    counts = np.bincount(outer, minlength=len(outlines))
    built = np.bincount(outer, shapely.area(buildings[inner]), len(outlines))
    return (counts >= least) & (built < 0.35 * shapely.area(outlines))


def _drop_land(layer: StoredLayer, where: Where, metre: float) -> None:
    """OpenStreetMap's `building` tells; without it, an outline's size and what lies in it."""
    tag = next(iter(cells.named(layer.columns, ["building"])), "")
    values = set(layer.columns.get(tag, ()))
    if tag and (values & _OSM_BUILDINGS or "osm_id" in layer.columns):
        land = np.array([not cell or cell in _NO for cell in layer.columns[tag]], bool)
        why = f"have no value in its field {tag}"
    else:
        areas = shapely.area(layer.shapes) / metre**2
        land, large = areas > _LARGEST_M2, areas > 1000
        land[large] |= holds_buildings(layer.shapes[large], layer.shapes, 3)
        why = "cover over 20 ha, or have buildings in them"
    if land.any() and not where.mentions(tag or "building"):
        layer.keep(np.flatnonzero(~land).tolist(), LAND)
        layer.warnings.append(
            f"Some polygons of {layer.file} {why}, so they were taken for land and not for "
            "buildings."
        )


def _gone_values(name: str, values: set[str]) -> set[str]:
    """`status` may say demolished, or `demolished` may hold a yes or a date."""
    if _GONE_FIELD.search(cells.plain(name)):
        return {
            value for value in values if re.fullmatch(r"y|yes|true|1|.*(19|20)\d\d.*", value, re.I)
        }
    if len(values) >= 50:
        return set()
    return {value for value in values if value.count(" ") < 3 and _GONE.search(cells.plain(value))}


def _drop_gone(layer: StoredLayer, where: Where) -> None:
    """A field that the user's filter names is theirs to judge."""
    for name in [name for name in layer.columns if not where.mentions(name)]:
        values = set(layer.columns[name]) - {""}
        if gone := _gone_values(name, values):
            rows = [row for row, cell in enumerate(layer.columns[name]) if cell not in gone]
            layer.keep(rows, "demolished")
            layer.warnings.append(
                f"The field {name} of {layer.file} marks some buildings as demolished, so they do "
                "not count as recorded. Choose otherwise with --register-where."
            )
        elif len(values) < 50 and any(_LAND_USE.search(cells.plain(value)) for value in values):
            layer.warnings.append(
                f"The field {name} of {layer.file} names kinds of land, and such polygons count as "
                f"buildings. {_REMEDY}"
            )
        elif values and _LIFE_FIELD.search(cells.plain(name)) and len(set(layer.columns[name])) > 1:
            layer.warnings.append(
                f"The field {name} of {layer.file} may tell which buildings still stand, and was "
                f"not used. {_REMEDY}"
            )


def read_register(
    path: str | os.PathLike[str],
    crs: str | None,
    ground: BaseGeometry,
    *,
    where: str = "",
    own_crs: str = "",
    encoding: str = "",
) -> Iterator[Features]:
    """The standing buildings, in `crs` and in batches, of which any may be empty."""
    chosen = Where(where, "--register-where")
    placer = Placer(file_name(path), crs, ground, own_crs, "--register-crs")
    metre = 1 / metres_per_unit(crs, *ground.centroid.coords[0]) if crs else 1.0
    rows = polygons = 0
    for layer in stored_layers(path, bool, encoding, chosen, _BUILDINGS):
        placer.place(layer)
        layer.shapes = mended(closed_outlines(layer.shapes))
        rows += len(layer.shapes)
        layer.keep(np.flatnonzero(shapely.area(layer.shapes) > 0).tolist(), "no polygon")
        polygons += len(layer.shapes)
        _drop_land(layer, chosen, metre)
        _drop_gone(layer, chosen)
        yield layer
    if not polygons and (rows or not where):
        raise VectorError(f"{path} has no polygons. Give the outlines of the recorded buildings.")
