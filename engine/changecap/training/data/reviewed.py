"""Turns reviewed results into a dataset in the LEVIR-CC layout. It needs no torch."""

from __future__ import annotations

import json
import math
import shutil
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import rasterio
from rasterio.features import rasterize

from changecap.errors import DatasetError, OutputError
from changecap.imagery.grid import TILE
from changecap.imagery.projection import WGS84, project
from changecap.imagery.tiles import TileReader
from changecap.inference.vocabulary import tokenize
from changecap.results.database import reviewed_rows
from changecap.results.reading import Result, Row
from changecap.results.schema import ACCEPTED, CHANGED, MISSED, REJECTED
from changecap.training.data.pairs import LEVIR_INDEX, NO_CHANGE, Pixels

_HELD_OUT = 0.2
_PLACE_SIZES_M = (2000, 1000, 500, 250, 100)
_METRES_A_DEGREE = 111_000


@dataclass(frozen=True)
class Dataset:
    folder: str
    train: int
    val: int
    changed: int
    warnings: list[str]


@dataclass
class _Lesson:
    result: Result
    tile: Row
    changed: bool
    position: tuple[float, float]  # roughly metres, the same for the same ground in any result
    split: str = "train"

    @property
    def sentence(self) -> str:
        if not self.changed:
            return NO_CHANGE
        return str(
            self.tile["review_caption"] or self.tile["caption"] * (self.tile["status"] == CHANGED)
        )


def _lessons(result: Result) -> list[_Lesson]:
    lessons, grid = [], result.grid
    for tile in result.rows(
        "tiles", f"status IN ('changed', 'unchanged') AND ({reviewed_rows('tiles')})"
    ):
        said_changed = tile["status"] == CHANGED
        verdicts = {ACCEPTED: said_changed, REJECTED: not said_changed, MISSED: True}
        if tile["review"] in verdicts or tile["review_caption"]:
            centre = tile["shape"].centroid
            x, y = map(float, project(centre.x, centre.y, grid.crs, WGS84))
            across = (
                _METRES_A_DEGREE * math.cos(math.radians(round(y)))
                if grid.crs
                else grid.pixel_m / grid.pixel
            )
            position = (x * across, y * (_METRES_A_DEGREE if grid.crs else across))
            lessons.append(_Lesson(result, tile, verdicts.get(tile["review"], True), position))
    return lessons


def _hold_out_places(lessons: Sequence[_Lesson]) -> None:
    """Neighbours look alike, so whole places go to val: a fifth of the changed, then of all."""
    for size in _PLACE_SIZES_M:
        places = defaultdict(list)
        for lesson in lessons:
            places[tuple(metres // size for metres in lesson.position)].append(lesson)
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


def _mask(lesson: _Lesson) -> Pixels | None:
    """The footprints that survived the review. A miss has none, and trains without a mask."""
    result, tile = lesson.result, lesson.tile
    if not lesson.changed or tile["status"] != CHANGED:
        return None
    west, south, east, north = result.grid.bounds(tile["tile_id"])
    near = (
        "fid IN (SELECT id FROM rtree_changes_geom "
        "WHERE maxx > ? AND maxy > ? AND minx < ? AND miny < ?)"
    )
    shapes = [
        row["shape"]
        for row in result.rows("changes", near, west, south, east, north)
        if row["review"] != REJECTED
    ]
    transform = rasterio.Affine(result.grid.pixel, 0, west, 0, -result.grid.pixel, north)
    return (
        255 * rasterize(shapes, (TILE, TILE), transform=transform, dtype="uint8")
        if shapes
        else None
    )


def _write_pair(
    folder: Path, name: str, lesson: _Lesson, dates: Sequence[Pixels]
) -> dict[str, Any]:
    images = {"A": dates[0][..., ::-1], "B": dates[1][..., ::-1], "label": _mask(lesson)}
    for part, pixels in images.items():
        if pixels is not None:
            path = folder / "images" / lesson.split / part / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
    words = tokenize(lesson.sentence)
    return {
        "filepath": lesson.split,
        "filename": name,
        "split": lesson.split,
        "changeflag": int(lesson.changed),
        "sentences": [{"raw": lesson.sentence, "tokens": words}] if words else [],
        "source": lesson.result.path.name,
        "tile_id": lesson.tile["tile_id"],
    }


def write_dataset(results: Sequence[Result], folder: Path) -> Dataset:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise OutputError(f"{folder} is not empty. Name a new folder for the dataset.")
    by_result = [
        _lessons(result) for result in {result.path: result for result in results}.values()
    ]
    lessons = [lesson for own in by_result for lesson in own]
    if not lessons:
        raise DatasetError(
            "No tile has been reviewed. Accept, reject or mark some as missed first."
        )
    _hold_out_places(lessons)
    entries: list[dict[str, Any]] = []
    try:
        for own in filter(None, by_result):
            result = own[0].result
            with TileReader(
                result.open_sources(), result.grid, result.run["settings"]["exclude"]
            ) as reader:
                for lesson in own:
                    shift = (lesson.tile["shift_x_px"] or 0, lesson.tile["shift_y_px"] or 0)
                    if dates := reader.read_tile(lesson.tile["tile_id"], shift).dates:
                        entries.append(_write_pair(folder, f"{len(entries):06}.png", lesson, dates))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / LEVIR_INDEX).write_text(
            json.dumps({"format_version": 1, "images": entries}, indent=1), "utf-8"
        )
    except BaseException as error:
        shutil.rmtree(
            folder / "images", ignore_errors=True
        )  # so that the same command can be repeated
        if isinstance(error, OSError):
            raise OutputError(
                f"{folder} cannot be written ({error}). Name another folder."
            ) from error
        raise
    val = sum(entry["split"] == "val" for entry in entries)
    unworded = sum(not entry["sentences"] for entry in entries)
    doubts = {
        f"{len(lessons) - len(entries)} tile(s) could not be read and were left out.": len(lessons)
        - len(entries),
        f"{unworded} missed tile(s) have no caption, so they teach detection only.": unworded,
        "Nothing could be held out to measure with. Review tiles in more places.": not val,
    }
    changed = sum(entry["changeflag"] for entry in entries)
    return Dataset(
        str(folder),
        len(entries) - val,
        val,
        changed,
        [text for text, holds in doubts.items() if holds],
    )
