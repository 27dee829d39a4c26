"""Turns reviewed results into a dataset in the LEVIR-CC layout. It needs no torch."""

from __future__ import annotations

import json
import math
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import rasterio
from rasterio.features import rasterize

from changecap.arrays import Image, Mask
from changecap.errors import DatasetError, OutputError
from changecap.imagery.grid import TILE, Grid
from changecap.imagery.projection import WGS84, project
from changecap.imagery.tiles import TileReader
from changecap.inference.vocabulary import tokenize
from changecap.resultfile import reviews
from changecap.resultfile.cover_words import BUILDING
from changecap.resultfile.schema import ACCEPTED, CHANGED, MISSED, REJECTED, REVIEWER, Row
from changecap.results.reading import Result
from changecap.training.data.cover_maps import NO_COVER, OWN_MAPS, write_cover_maps
from changecap.training.data.images import write_picture
from changecap.training.data.pairs import LEVIR_INDEX, NO_CHANGE

_HELD_OUT = 0.2
_PLACE_SIZES_M = (2000, 1000, 500, 250, 100)
_METRES_A_DEGREE = 111_000
_SLIVER_M2 = 10.0  # less of a neighbour's building is no change in this tile
_WORKED_ON = """status IN ('changed', 'unchanged') AND (outcome <> '' OR tile_id IN (
    SELECT s.tile_id FROM changecap_shares s JOIN changes ON changes.rowid = s.fid
    WHERE layer = 'changes' AND (review <> '' OR origin = 'reviewer')
    UNION SELECT tile_id FROM ground WHERE review <> '' OR origin = 'reviewer'))"""


@dataclass(frozen=True)
class Dataset:
    folder: str
    train: int
    val: int
    changed: int
    warnings: list[str]


@dataclass
class ReviewedTile:
    result: Result
    tile: Row
    changed: bool
    shapes: list[Row] | None  # the buildings that changed; None where nobody has outlined them
    dates: Sequence[Image] = ()
    split: str = "train"
    patches: Sequence[Row] = ()  # the changed ground that nobody rejected

    @property
    def sentence(self) -> str:
        """The model's own is taught only where somebody accepted the tile."""
        if not self.changed:
            return NO_CHANGE
        accepted = self.tile["status"] == CHANGED and reviews.verdict_of(self.tile) == ACCEPTED
        return str(self.tile["review_caption"] or (self.tile["caption"] if accepted else ""))

    @property
    def position(self) -> tuple[float, float]:
        """Roughly metres, the same for the same ground in any result."""
        grid, centre = self.result.grid, self.tile["shape"].centroid
        x, y = map(float, project(centre.x, centre.y, grid.crs, WGS84))
        if not grid.crs:
            return x * grid.pixel_m / grid.pixel, y * grid.pixel_m / grid.pixel
        return x * _METRES_A_DEGREE * math.cos(math.radians(round(y))), y * _METRES_A_DEGREE

    def mask(self) -> Image | None:
        if self.shapes is None:
            return None
        return _rasterized(self.shapes, self.result.grid, self.tile["tile_id"])

    def cover(self, only_drawn: bool = False) -> list[tuple[Mask, str, str]]:
        """Each outline that has both its classes, with them."""
        return [
            (_rasterized([row], self.result.grid, self.tile["tile_id"]) > 0, *classes)
            for row in [*self.patches, *(self.shapes or ())]
            if all(classes := (row["cover_before"], row["cover_after"]))
            and (row["origin"] == REVIEWER or not only_drawn)
        ]


class CoverWriter:
    """Collects the reviewed classes of a dataset's pairs, for its cover maps."""

    def __init__(self) -> None:
        self._classes, self._maps = [BUILDING], list[tuple[str, Image]]()

    def add(self, entry: Row, outlines: Sequence[tuple[Mask, str, str]]) -> None:
        for date, part in enumerate("AB" if outlines else ""):
            indices = np.full((TILE, TILE), NO_COVER, np.uint8)
            for mask, *names in outlines:
                if names[date] not in self._classes:
                    self._classes.append(names[date])
                indices[mask] = self._classes.index(names[date])
            self._maps.append((f"images/{entry['filepath']}/{part}/{entry['filename']}", indices))

    def write(self, folder: Path) -> None:
        if self._maps:
            write_cover_maps(folder / OWN_MAPS, self._classes, self._maps)


def _rasterized(rows: Sequence[Row], grid: Grid, tile_id: int) -> Image:
    if not rows:
        return np.zeros((TILE, TILE), np.uint8)
    west, _, _, north = grid.bounds(tile_id)
    transform = rasterio.Affine(grid.pixel, 0, west, 0, -grid.pixel, north)
    shapes = [(row["shape"], 255) for row in rows]
    return np.asarray(rasterize(shapes, (TILE, TILE), transform=transform, dtype="uint8"))


def _in_tile(result: Result, layer: str, tile: Row) -> list[Row]:
    """In a series, only those of the tile's own pair of dates."""
    return [
        row
        for row in result.near(layer, tile["shape"].bounds)
        if (row["shape"] & tile["shape"]).area
        and (not row["first_seen"] or result.pair_of(row) == result.pair_of(tile))
    ]


def _is_more_than_a_sliver(row: Row, tile: Row) -> bool:
    share = (row["shape"] & tile["shape"]).area / row["shape"].area
    return bool(row["tile_id"] == tile["tile_id"] or share * row["area_m2"] >= _SLIVER_M2)


def _lesson(result: Result, tile: Row) -> ReviewedTile | None:
    buildings, ground = (_in_tile(result, layer, tile) for layer in ("changes", "ground"))
    reaching = [row for row in buildings + ground if _is_more_than_a_sliver(row, tile)]
    changed = reviews.known_change(tile, reaching)
    if changed is None:
        # Every building was rejected, and the changed ground is still to be judged.
        all_wrong = {row["outcome"] for row in buildings} == {REJECTED}
        pending = not tile["outcome"] and any(not row["outcome"] for row in ground)
        return ReviewedTile(result, tile, True, []) if all_wrong and pending else None
    if not changed:
        return ReviewedTile(result, tile, False, [] if tile["status"] == CHANGED else None)
    standing = list(filter(reviews.counts, buildings))
    if reviews.sees_change(tile) and tile["outcome"] == MISSED:
        outlined = any(row["origin"] == REVIEWER for row in standing)
    else:
        found = "tile_id = ? AND layer = 'changes'"
        outlined = bool(buildings or result.file.rows("model_outlines", found, tile["tile_id"]))
    patches = list(filter(reviews.counts, ground))
    return ReviewedTile(result, tile, True, standing if outlined else None, patches=patches)


def _lessons(result: Result) -> list[ReviewedTile]:
    lessons = (_lesson(result, tile) for tile in result.rows("tiles", _WORKED_ON))
    return [lesson for lesson in lessons if lesson]


def _with_pixels(lessons: Sequence[ReviewedTile]) -> Iterator[ReviewedTile]:
    """Of one result. A tile that cannot be read is left out."""

    def pair(lesson: ReviewedTile) -> tuple[int, int]:
        return lesson.result.pair_of(lesson.tile)

    for indices, group in groupby(sorted(lessons, key=pair), pair):
        result = lessons[0].result
        sources = [result.open_source(index) for index in indices]
        with TileReader(sources, result.grid, result.run["settings"]["exclude"]) as reader:
            for lesson in group:
                shift = (lesson.tile["shift_x_px"] or 0, lesson.tile["shift_y_px"] or 0)
                if dates := reader.read_tile(lesson.tile["tile_id"], shift).dates:
                    yield replace(lesson, dates=dates)


def reviewed_tiles(result: Result) -> Iterator[ReviewedTile]:
    """Each tile that the reviews say something certain about, with its pixels."""
    return _with_pixels(_lessons(result))


def _hold_out_places(lessons: Sequence[ReviewedTile]) -> None:
    """Neighbours look alike, so whole places go to val: a fifth of the changed, then of all."""
    positions = [lesson.position for lesson in lessons]
    for size in _PLACE_SIZES_M:
        places = defaultdict(list)
        for lesson, position in zip(lessons, positions, strict=True):
            places[tuple(metres // size for metres in position)].append(lesson)
        if len(places) >= 8:
            break
    shuffled = [
        places[key] for key in sorted(places, key=lambda key: zlib.crc32(repr(key).encode()))
    ]
    for changed in (True, False):
        own = [lesson for lesson in lessons if lesson.changed == changed]
        for place in shuffled:
            if sum(lesson.split == "val" for lesson in own) >= _HELD_OUT * len(own):
                break
            taken = sum(lesson.changed and lesson.split == "train" for lesson in place)
            spared = sum(lesson.changed and lesson.split == "train" for lesson in lessons) - taken
            if spared and any(lesson.changed == changed for lesson in place):
                for lesson in place:
                    lesson.split = "val"


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """The folder appears whole or not at all, so that even a killed command can be repeated."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise OutputError(f"{folder} is not empty. Name a new folder for the dataset.")
    staging = folder.resolve().with_name(f".{folder.resolve().name}.changecap-partial")
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir(parents=True)
        yield staging
        folder.mkdir(exist_ok=True)
        for entry in staging.iterdir():
            shutil.move(entry, folder / entry.name)
    except OSError as error:
        raise OutputError(f"{folder} cannot be written ({error}). Name another folder.") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def write_pair(
    folder: Path,
    split: str,
    name: str,
    dates: Sequence[Image],
    mask: Image | None,
    changed: bool,
    sentences: Sequence[str],
) -> Row:
    """`mask` is 255 on changed buildings. Returns the pair's entry for the index."""
    for part, pixels in {"A": dates[0], "B": dates[1], "label": mask}.items():
        if pixels is not None:
            write_picture(folder / "images" / split / part / name, pixels)
    return {
        "filepath": split,
        "filename": name,
        "split": split,
        "changeflag": int(changed),
        "sentences": [
            {"raw": raw, "tokens": words} for raw in sentences if (words := tokenize(raw))
        ],
    }


def write_index(folder: Path, entries: Sequence[Row]) -> None:
    index = {"format_version": 1, "images": list(entries)}
    (folder / LEVIR_INDEX).write_text(json.dumps(index, indent=1), "utf-8")


def _write_lessons(by_result: Sequence[Sequence[ReviewedTile]], folder: Path) -> list[Row]:
    entries: list[Row] = []
    cover = CoverWriter()
    for lessons in by_result:
        for one in _with_pixels(lessons):
            name = f"{len(entries):06}.png"
            entry = write_pair(
                folder, one.split, name, one.dates, one.mask(), one.changed, [one.sentence]
            )
            cover.add(entry, one.cover())
            entries.append(entry | {"source": one.result.path.name, "tile_id": one.tile["tile_id"]})
    write_index(folder, entries)
    cover.write(folder)
    return entries


def write_dataset(results: Sequence[Result], folder: Path) -> Dataset:
    by_result = [_lessons(result) for result in {one.path: one for one in results}.values()]
    lessons = [lesson for own in by_result for lesson in own]
    if not lessons:
        raise DatasetError(
            "No tile has been reviewed. Accept, reject or mark some as missed first."
        )
    _hold_out_places(lessons)
    with staged(folder) as staging:
        entries = _write_lessons(by_result, staging)
    val, warnings = sum(entry["split"] == "val" for entry in entries), []
    if unread := len(lessons) - len(entries):
        warnings.append(f"{unread} tile(s) could not be read and were left out.")
    if unworded := sum(not entry["sentences"] for entry in entries):
        warnings.append(
            f"{unworded} tile(s) have no caption that a reviewer wrote or accepted, so they teach "
            "detection only."
        )
    if not val:
        warnings.append("Nothing could be held out to measure with. Review tiles in more places.")
    changed = sum(entry["changeflag"] for entry in entries)
    return Dataset(str(folder), len(entries) - val, val, changed, warnings)
