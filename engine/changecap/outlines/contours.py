"""One tile's maps as polygons: outlines, patches, land cover and attention bands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import contourpy
import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from changecap.arrays import FloatMap, Integers, Mask, Shapes
from changecap.imagery.grid import TILE
from changecap.inference.cover import NO_CLASS, Changes
from changecap.inference.regions import SIDE, Regions, sigmoid
from changecap.outlines.records import Band, Piece
from changecap.outlines.squaring import finished

_ATTENTION_LEVELS = (0.25, 0.5, 0.75)
_STAIRS = 3.0  # pixels; a step of the cells that is smaller than this is cut off
_SPECK_PIXELS = 30
_NARROWEST_GROUND = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))  # 7 m, beside a building


def _tracer(values: FloatMap, corner: tuple[int, int]) -> contourpy.ContourGenerator:
    """The rim is repeated on the tile's very edge, so that neighbours' shapes meet there."""
    nodes = np.concatenate([[0], (np.arange(len(values)) + 0.5) * TILE / len(values), [TILE]])
    return contourpy.contour_generator(
        corner[0] + nodes,
        corner[1] + nodes,
        cv2.copyMakeBorder(values, 1, 1, 1, 1, cv2.BORDER_REPLICATE),
        fill_type=contourpy.FillType.ChunkCombinedOffsetOffset,
    )


def polygons_of(shape: BaseGeometry | Shapes) -> Shapes:
    """The valid polygons in any geometry, as an array."""
    if not np.all(shapely.is_valid(shape)):
        shape = shapely.get_parts(shapely.make_valid(shape))
    parts = shapely.get_parts(shape)
    return parts[shapely.area(parts) > 0]


def touch_seams(shapes: Shapes) -> Mask:
    return (shapely.bounds(shapes) % TILE == 0).any(1)


def _between(tracer: Any, low: float, high: float) -> Shapes:
    (points,), (rings,), (outers,) = tracer.filled(low, high)
    if points is None:
        return np.empty(0, object)
    offsets = (rings.astype(np.int64), outers.astype(np.int64))
    return polygons_of(shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, offsets))


def footprint_pieces(
    change: FloatMap,
    direction: FloatMap | None,
    valid: Mask | None,
    corner: tuple[int, int],
    scores: FloatMap | None = None,
    square: bool = True,
    names: NDArray[np.object_] | None = None,
) -> tuple[Piece, ...]:
    """`corner` is the tile's top left. Contours of the logits have no staircase.

    A piece's score is the mean of `scores` over it; by default, of the probability. `names` has
    each cell's class on both dates. Pieces inside the tile are finished here, while other threads
    run the networks.
    """
    if change.max() <= 0:
        return ()
    logits = cv2.resize(change, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    if valid is not None:
        logits[~valid.reshape(SIDE, 2, SIDE, 2).all((1, 3))] = -50
    shapes = _between(_tracer(logits, corner), 0, np.inf)
    inside = logits > 0
    count, regions = cv2.connectedComponents(inside.view(np.uint8), connectivity=4)
    members = regions[inside]
    appeared = cv2.resize(change if direction is None else direction, (SIDE, SIDE))[inside] > 0
    sizes = np.bincount(members, minlength=count).clip(1)
    values = sigmoid(logits[inside]) if scores is None else scores[inside]
    means = np.bincount(members, values, count) / sizes
    shares = np.bincount(members, appeared, count) / sizes

    # A shape's inner point may lie just beside the cells that it was traced around.
    regions = np.where(inside, regions, cv2.dilate(regions.astype(np.uint16), np.ones((3, 3))))
    points = shapely.get_coordinates(shapely.point_on_surface(shapes)) - corner
    columns, rows = (points // 2).astype(int).clip(0, SIDE - 1).T
    tile = shapely.box(*corner, corner[0] + TILE, corner[1] + TILE)
    for index in np.flatnonzero(~touch_seams(shapes) & (shapely.area(shapes) > _SPECK_PIXELS)):
        shapes[index] = finished(shapes[index], tile, False, square)
    pairs = np.full((count, 2), None)
    if names is not None:
        pairs[members] = names[:, inside].T
    return tuple(
        Piece(wkb, float(means[region]), float(shares[region]), *pairs[region])
        for wkb, region in zip(shapely.to_wkb(shapes), regions[rows, columns], strict=True)
    )


def ground_pieces(
    ground: FloatMap, buildings: Mask, valid: Mask | None, corner: tuple[int, int]
) -> tuple[Piece, ...]:
    """Without a map of cover: all change, less the buildings and the rims that they leave."""
    if ground.max() <= 0:
        return ()
    logits = cv2.resize(ground, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    if buildings.any():
        rest = ((logits > 0) & ~buildings).view(np.uint8)
        wide = cv2.morphologyEx(rest, cv2.MORPH_OPEN, _NARROWEST_GROUND).view(bool)
        beside = cv2.dilate(buildings.view(np.uint8), _NARROWEST_GROUND, iterations=2).view(bool)
        logits[(logits > 0) & beside & ~wide] = -2
    return footprint_pieces(logits, None, valid, corner, square=False)


def _level_edges(padded: Integers) -> Integers:
    """The row and column of both ends of each edge between rows, from one corner to the next."""
    level, upright = padded[1:] != padded[:-1], padded[:, 1:] != padded[:, :-1]
    corners = upright[1:] | upright[:-1]
    return np.stack([np.argwhere(corners & side) for side in (level[:, 1:], level[:, :-1])], 1)


def _coverage(
    labels: Integers, valid: Mask | None, corner: tuple[int, int]
) -> tuple[Shapes, tuple[Integers, Integers]]:
    """Polygons of one label each, which fill the valid ground; and a cell within each."""
    outside, step = NO_CLASS - 1, TILE // SIDE
    if valid is not None:
        labels, step = np.where(valid, labels.repeat(step, 0).repeat(step, 1), outside), 1
    padded = np.pad(labels, 1, constant_values=outside)
    edges = np.concatenate([_level_edges(padded)[..., ::-1], _level_edges(padded.T)])
    shapes = shapely.get_parts(shapely.polygonize(shapely.linestrings(step * edges + corner)))
    x, y = (shapely.get_coordinates(shapely.point_on_surface(shapes)) - corner).astype(int).T
    seen = labels[y // step, x // step] != outside
    smooth = shapely.coverage_simplify(shapes[seen], _STAIRS, simplify_boundary=False)
    return shapely.simplify(smooth, 0), (y[seen] * SIDE // TILE, x[seen] * SIDE // TILE)


def patch_pieces(
    changes: Changes, ground: FloatMap, valid: Mask | None, corner: tuple[int, int]
) -> tuple[Piece, ...]:
    """A patch's score is the mean probability of change in it."""
    classes, patches = changes.classes, changes.patches
    if not patches.any():
        return ()
    pairs = np.where(patches, changes.before * len(classes) + changes.after, NO_CLASS)
    regions = (Regions.of(pairs == pair) for pair in np.unique(pairs[patches]))
    scores = np.sum([own.painted(own.means(sigmoid(ground))) for own in regions], 0)
    shapes, cells = _coverage(pairs, valid, corner)
    return tuple(
        Piece(shape.wkb, float(score), 1.0, *(classes[date] for date in divmod(pair, len(classes))))
        for shape, pair, score in zip(shapes, pairs[cells], scores[cells], strict=True)
        if pair != NO_CLASS
    )


def cover_pieces(
    cover: Integers, classes: Sequence[str], valid: Mask | None, corner: tuple[int, int]
) -> tuple[Piece, ...]:
    shapes, cells = _coverage(cover, valid, corner)
    return tuple(
        Piece(shape.wkb, 1.0, 1.0, cover_after=classes[index])
        for shape, index in zip(shapes, cover[cells], strict=True)
    )


def attention_bands(attention: FloatMap, corner: tuple[int, int]) -> tuple[Band, ...]:
    """`attention` peaks at 1. A band's level is its lower bound."""
    smooth = cv2.resize(attention.astype(np.float32), (32, 32), interpolation=cv2.INTER_CUBIC)
    tracer = _tracer(smooth / smooth.max(), corner)
    bands = []
    for low, high in zip(_ATTENTION_LEVELS, (*_ATTENTION_LEVELS[1:], np.inf), strict=True):
        if len(shapes := _between(tracer, low, high)):
            band = shapely.multipolygons(shapes)
            if not band.is_valid:
                band = shapely.multipolygons(polygons_of(shapely.union_all(shapes)))
            bands.append(Band(band.wkb, low))
    return tuple(bands)
