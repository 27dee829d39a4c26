"""Reads a result back, with its reviews."""

from __future__ import annotations

import json
import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import shapely

from changecap.errors import InputError, RasterError, ResultError
from changecap.imagery.grid import Grid
from changecap.imagery.source import Source, open_source
from changecap.inference.model_folder import ModelFolder, find_model
from changecap.results.schema import FORMAT_VERSION, LAYERS, REVIEW_FIELDS

Row = dict[str, Any]
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)


def _connect(path: Path) -> closing[sqlite3.Connection]:
    database = sqlite3.connect(path)
    database.row_factory = sqlite3.Row
    return closing(database)


def _shape(blob: bytes | None) -> Any:
    """A GeoPackage geometry is a short header, an envelope and WKB."""
    if not blob:
        return shapely.Polygon()
    shape = shapely.from_wkb(blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :])
    return shape if shape.is_valid else shapely.make_valid(shape)  # it may have been redrawn


def reviewed_rows(layer: str) -> str:
    """An SQL condition. A cleared cell may be NULL or empty."""
    return " OR ".join(f"trim(coalesce({name}, '')) <> ''" for name in REVIEW_FIELDS[layer])


def count_reviews(path: Path) -> int:
    """Of any format version; 0 for a file that is no result."""
    total = 0
    for layer in REVIEW_FIELDS:
        try:
            with _connect(path) as database:
                query = f"SELECT count(*) FROM {layer} WHERE {reviewed_rows(layer)}"  # nosec B608
                total += database.execute(query).fetchone()[0]
        except sqlite3.DatabaseError as error:
            if "locked" in str(error):
                raise ResultError(f"{path} is being edited. Save or stop the edits.") from error
    return total


@dataclass
class Reviews:
    """Decisions made on a partial result, to be carried into the finished one."""

    tiles: dict[int, Row] = field(default_factory=dict)
    footprints: list[Row] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._points = shapely.STRtree([row["shape"].point_on_surface() for row in self.footprints])

    def of_footprint(self, shape: Any) -> Row:
        """A footprint that was cut off by the end of the partial run has grown since."""
        found = self._points.query(shape, "intersects") if self.footprints else []
        rows = [self.footprints[index] for index in sorted(found)]
        notes = dict.fromkeys(row["review_note"] for row in rows if row["review_note"])
        verdict = next((row["review"] for row in rows if row["review"]), "")
        return {"review": verdict, "review_note": "; ".join(notes)}


class Result:
    """A ChangeCap GeoPackage."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        if not self.path.is_file():
            raise ResultError(f"{path} does not exist. Name a GeoPackage that ChangeCap wrote.")
        try:
            with _connect(self.path) as database:
                run = dict(database.execute("SELECT * FROM run").fetchone())
            if run["format_version"] > FORMAT_VERSION:
                raise ResultError(
                    f"{path} has format {run['format_version']}, which is newer than this "
                    f"ChangeCap reads ({FORMAT_VERSION}). Upgrade ChangeCap."
                )
            self.run = {
                name: json.loads(run[name]) if kind in (dict, list) else run[name]
                for name, kind in LAYERS["run"].fields.items()
            }
            self.grid = Grid(**self.run["grid"])
        except (sqlite3.Error, KeyError, TypeError, ValueError) as error:
            raise self._unreadable(error) from error

    def _unreadable(self, error: Exception) -> ResultError:
        return ResultError(
            f"{self.path} is not a ChangeCap result, or is damaged ({error}). "
            "Name a GeoPackage that `changecap caption` wrote, with all its layers and fields."
        )

    def query(self, sql: str, *values: Any) -> list[Row]:
        try:
            with _connect(self.path) as database:
                return [dict(row) for row in database.execute(sql, values)]
        except sqlite3.Error as error:
            raise self._unreadable(error) from error

    def rows(self, layer: str, where: str = "1", *values: Any) -> list[Row]:
        """Rows with `shape`. Text is never None, and verdicts are in lower case."""
        fields = LAYERS[layer].fields
        sql = f"SELECT geom, {', '.join(fields)} FROM {layer} WHERE {where} ORDER BY fid"  # nosec B608
        rows = self.query(sql, *values)
        for row in rows:
            row["shape"] = _shape(row.pop("geom"))
            row |= {name: str(row[name] or "").strip() for name in fields if fields[name] is str}
            if "review" in row:
                row["review"] = row["review"].lower()
        return rows

    def reviews(self) -> Reviews:
        tiles = {
            row["tile_id"]: {name: row[name] for name in REVIEW_FIELDS["tiles"]}
            for row in self.rows("tiles", reviewed_rows("tiles"))
        }
        return Reviews(tiles, self.rows("changes", reviewed_rows("changes")))

    def open_sources(self, before: str | None = None, after: str | None = None) -> list[Source]:
        """As the run read them. They are sought where they were, then beside the result."""
        recorded, sources = self.run["sources"], []
        for source, given in zip(recorded, (before, after)[-len(recorded) :], strict=True):
            places = (source["path"], source["relative_path"], source["name"])
            found = (str(self.path.parent / p) for p in places if (self.path.parent / p).exists())
            path = given or next(found, source["path"])
            try:
                crs = self.run["settings"].get("crs")
                sources.append(open_source(path, source["bands_given"], source["stretch"], crs))
            except RasterError as error:
                if given or os.path.exists(path):
                    raise
                raise RasterError(
                    f"The imagery {path} has moved. Put it back, or beside {self.path.name}."
                ) from error
        return sources

    def open_model(self, kind: str) -> ModelFolder:
        """The very model that the run used."""
        used = next(model for model in self.run["models"] if model["kind"] == kind)
        for place in (used["path"], used["name"]):
            try:
                if (model := find_model(place, kind)).hash == used["hash"]:
                    return model
            except InputError:
                continue
        raise ResultError(
            f"The model that made {self.path.name} is no longer at {used['path']}. Put it back, "
            "or caption the imagery again."
        )
