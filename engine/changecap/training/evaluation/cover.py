"""Scores the maps of one date: against labelled points, and against masks of one class."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from changecap.arrays import Mask
from changecap.errors import DatasetError
from changecap.imagery.grid import TILE
from changecap.inference.detection import OutlineDetector, Standing
from changecap.inference.regions import SIDE
from changecap.training.data.images import read_rgb
from changecap.training.data.pairs import Kind, Pair, read_rows
from changecap.training.data.tiles import Tile, tiles_of, zoom_of
from changecap.training.evaluation.metrics import Scores, rate

_COLUMNS = ("dataset", "split", "file", "x", "y", "cover")
_RANDOM = "random"


class Point(NamedTuple):
    dataset: str
    file: str
    x: float
    y: float
    cover: str
    random: bool  # else it was drawn to make up a rare class's count


def read_points(path: Path, split: str, datasets: Sequence[str]) -> list[Point]:
    """Those of that split of these datasets."""
    points = []
    for number, row in read_rows(path, _COLUMNS, {}):
        if row["split"].lower() != split.lower() or row["dataset"] not in datasets:
            continue
        if not (row["cover"] and all(row[axis].replace(".", "", 1).isdecimal() for axis in "xy")):
            raise DatasetError(
                f"Row {number} of {path} is incomplete. Give it a cover, and x and y in pixels."
            )
        place = (row["file"].replace("\\", "/"), float(row["x"]), float(row["y"]))
        random = (row.get("sample") or _RANDOM).lower() == _RANDOM
        points.append(Point(row["dataset"], *place, row["cover"].lower(), random))
    if not points:
        raise DatasetError(
            f"{path} has no point in the {split} split of {', '.join(datasets)}. Its dataset "
            "column must hold the folders' names."
        )
    return points


class OneDateMaps:
    """What `describe` maps. A tile goes through the model once, however many measures need it."""

    def __init__(self, detector: OutlineDetector) -> None:
        self.detector, self.classes = detector, detector.manifest.cover_classes
        self._mapped: dict[tuple[Path, int, int], Standing] = {}

    def __call__(self, tile: Tile) -> Standing:
        """Of the date that the tile's mask follows."""
        first = tile.pair.kind is Kind.DAMAGE
        key = (tile.pair.before if first else tile.pair.after, tile.row, tile.column)
        if key not in self._mapped:
            (self._mapped[key],) = self.detector.standing([tile.before if first else tile.after])
        return self._mapped[key]

    def called(self, tile: Tile, name: str) -> Mask:
        """The tile's pixels of that class."""
        cells = np.array(self.classes)[self(tile).cover] == name
        return np.asarray(cells.repeat(TILE // SIDE, 0).repeat(TILE // SIDE, 1))

    def at_points(
        self, folder: Path, pairs: Sequence[Pair], points: Sequence[Point]
    ) -> Iterator[tuple[Point, bool]]:
        """Each point, and whether the map is right there."""
        owners = {path: pair for pair in pairs for path in (pair.before, pair.after)}
        by_file = defaultdict(list)
        for point in points:
            by_file[folder / point.file].append(point)
        for path, own in by_file.items():
            if path not in owners:
                raise DatasetError(f"A point lies in {path}, no image of this split. Correct it.")
            date = replace(owners[path], before=path, after=path, mask=None, kind=Kind.UNLABELLED)
            tiles = {(tile.row, tile.column): tile for tile in tiles_of(date)}
            height, width, _ = read_rgb(path).shape
            for point in own:
                if point.x >= width or point.y >= height:
                    raise DatasetError(
                        f"The point {point.x:g}, {point.y:g} lies outside {path}, which is "
                        f"{width} x {height}. Give it in the file's own pixels."
                    )
                x, y = (int((int(place) + 0.5) * zoom_of(date)) for place in (point.x, point.y))
                called = self.called(tiles[y // TILE, x // TILE], point.cover)
                yield point, bool(called[y % TILE, x % TILE])


def point_scores(judged: Sequence[tuple[Point, bool]]) -> Scores:
    """Points that were drawn for a rare class count in that class's row alone."""
    random = [(point, right) for point, right in judged if point.random]
    scores = {"random points": rate([right for _, right in random])}
    for name in sorted({point.cover for point, _ in judged}):
        scores[name] = rate([right for point, right in judged if point.cover == name])
    for name in sorted({point.dataset for point, _ in random}):
        scores[f"in {name}"] = rate([right for point, right in random if point.dataset == name])
    return scores
