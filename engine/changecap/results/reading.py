"""Reads a result back as it stands now: in today's format, with every review and edit counted."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from changecap.errors import OutputError, RasterError, ResultError
from changecap.imagery.grid import Grid
from changecap.imagery.recorded import reopen_source
from changecap.imagery.source import Source
from changecap.resultfile.database import opened, read_run
from changecap.resultfile.editing import ResultFile
from changecap.resultfile.measuring import displaced_layers
from changecap.resultfile.schema import LAYERS, Box, Row
from changecap.resultfile.tables import FileError
from changecap.results.reprojecting import put_back
from changecap.results.shapes import ShapelyGeometry, from_wkb


@contextmanager
def result_errors() -> Iterator[None]:
    """The modules that the plugin shares know nothing of the engine's errors."""
    try:
        yield
    except FileError as error:
        if error.code == "unwritable":
            raise OutputError(str(error), error.code) from error
        raise ResultError(str(error), reason=error.code) from error


def relative_path(path: str, output: Path) -> str:
    """As a result records its imagery, so that the two can be moved together."""
    try:
        return Path(os.path.relpath(path, output.parent)).as_posix()
    except ValueError:  # on another drive
        return path


class Result:
    """A ChangeCap GeoPackage. Rows come from a copy, which is made when they are first needed.

    A report therefore sees one state of the file, even while somebody goes on reviewing.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self._file: ResultFile | None = None
        with result_errors():
            self.run = read_run(self.path)
        self.grid = Grid(**self.run["grid"])

    @property
    def file(self) -> ResultFile:
        if self._file is None:
            with result_errors():
                self._file = ResultFile(self.path, ShapelyGeometry(), put_back)
        return self._file

    def query(self, sql: str, *values: object) -> list[Row]:
        with result_errors():
            return self.file.query(sql, *values)

    def _with_shapes(self, layer: str, rows: list[Row]) -> list[Row]:
        if rows and LAYERS[layer].geometry:
            import pyogrio  # a second GDAL: a run's first tile need not wait for it

            fids = [row["fid"] for row in rows]
            wkbs = pyogrio.raw.read(self.file.readable, layer, columns=[], fids=fids)[2]
            for row, shape in zip(rows, from_wkb(wkbs), strict=True):
                row["shape"] = shape
        return rows

    def rows(self, layer: str, where: str = "1", *values: object) -> list[Row]:
        """Rows with a valid `shape`. Verdicts and classes are in lower case."""
        with result_errors():
            return self._with_shapes(layer, self.file.rows(layer, where, *values))

    def near(self, layer: str, bounds: Box) -> list[Row]:
        """The rows whose bounding boxes reach into `bounds`."""
        with result_errors():
            return self._with_shapes(layer, self.file.near(layer, bounds))

    def _stored(self, layer: str, tile_id: int) -> list[Row]:
        with result_errors(), opened(self.path) as database:
            if displaced_layers(database, ShapelyGeometry()):
                return self.rows(layer, "tile_id = ?", tile_id)
            rows = database.rows(layer, "tile_id = ?", tile_id, wkb=True)
        shapes = from_wkb([row.pop("wkb") for row in rows])
        return [row | {"shape": shape} for row, shape in zip(rows, shapes, strict=True)]

    def tile(self, tile_id: int) -> Row | None:
        """What the model said of one tile. It is quick, and its derived fields may lag."""
        return next(iter(self._stored("tiles", tile_id)), None)

    def attention(self, tile_id: int) -> list[Row]:
        return self._stored("attention", tile_id)

    def locate(self, source: Row) -> str:
        """One of `run["sources"]` is sought where it was, then beside the result."""
        places = (self.path.parent / source[key] for key in ("path", "relative_path", "name"))
        return next((str(place) for place in places if place.exists()), source["path"])

    def open_source(self, index: int, given: str | None = None) -> Source:
        """One date as the run read it."""
        record = self.run["sources"][index]
        path = given or self.locate(record)
        try:
            return reopen_source(record, path, self.run["settings"].get("crs"), bool(given))
        except RasterError as error:
            if given or os.path.exists(path):
                raise
            raise RasterError(
                f"The imagery {path} has moved. Put it back, or beside {self.path.name}.",
                "imagery_moved",
                path=path,
            ) from error

    def pair_of(self, row: Row) -> tuple[int, int]:
        """The indices of the two dates that a tile or a shape speaks of."""
        dates, last = self.run["dates"], len(self.run["sources"]) - 1
        later = dates.index(row["first_seen"]) if row["first_seen"] in dates else last
        return later - 1, later
