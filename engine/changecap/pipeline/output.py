"""Guards the output: nothing is replaced without a yes, and nothing is left half-written."""

from __future__ import annotations

import contextlib
import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from changecap.errors import OutputError, OutputExistsError, ResultError, ReviewsAtRiskError
from changecap.options import PathLike
from changecap.resultfile.database import count_reviews, is_open_elsewhere, signature
from changecap.resultfile.replacing import check_replacing
from changecap.resultfile.schema import heatmap_path
from changecap.resultfile.tables import FileError
from changecap.results.reading import Result, result_errors
from changecap.results.shapes import ShapelyGeometry

if TYPE_CHECKING:
    from changecap.results.merging import Merged


def spare_inputs(outputs: Iterable[Path], inputs: Sequence[object]) -> None:
    """An input may be None, or carry a layer's name after a bar."""
    for written in outputs:
        for read in (str(one).partition("|")[0] for one in inputs if one):
            if written.exists() and os.path.exists(read) and written.samefile(read):
                raise OutputError(f"{written} is also an input. Choose another output.")


def output_path(output: str | os.PathLike[str], inputs: Sequence[object] = ()) -> Path:
    path = Path(os.path.abspath(os.path.expanduser(output)))
    if path.suffix.lower() != ".gpkg" or path.is_dir():
        raise OutputError(f"{output} is not a GeoPackage's name. Give a file that ends in .gpkg.")
    spare_inputs((path, heatmap_path(path)), inputs)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(
            f"The folder of {output} cannot be made ({error.strerror}). Choose another."
        ) from error
    return path


@dataclass(frozen=True)
class Output:
    path: Path
    fingerprint: str
    overwrite: bool
    discard_reviews: bool
    reviews_from: PathLike | Sequence[PathLike] | None = None
    flights: str = "auto"

    def existing(self) -> Result | None:
        try:
            return Result(self.path)
        except ResultError:
            return None

    def is_own_partial(self) -> bool:
        existing = self.existing()
        return bool(
            existing and existing.run["partial"] and existing.run["fingerprint"] == self.fingerprint
        )

    def check(self) -> list[Result]:
        """Raises unless the file may be replaced. Returns the results whose reviews go into it."""
        earlier = [Result(path) for path in self._sources()]
        if not self.path.exists() or self.path.stat().st_size == 0:
            return earlier
        own, named = self.is_own_partial(), any(self.path.samefile(one.path) for one in earlier)
        settled = own or named or self.discard_reviews
        with result_errors():
            try:
                check_replacing(self.path, ShapelyGeometry(), own or self.overwrite, settled)
            except FileError as error:
                if error.code == OutputExistsError.code:
                    raise OutputExistsError(str(error)) from error
                if error.code == ReviewsAtRiskError.code:
                    reviews = count_reviews(self.path)
                    raise ReviewsAtRiskError(str(error), reviews=reviews) from error
                raise
        self._refuse_if_open()
        return [Result(self.path), *earlier] if own and not named else earlier

    def _refuse_if_open(self) -> None:
        for file in filter(Path.exists, (self.path, heatmap_path(self.path))):
            try:
                file.replace(file)  # fails on Windows while it is open
                in_use = is_open_elsewhere(file)
            except PermissionError:
                in_use = True
            if in_use:
                raise OutputError(
                    f"{file} is open in another program, such as QGIS. Close it there and run "
                    "the same command again, or choose another name.",
                    "output_in_use",
                )

    def _sources(self) -> list[Path]:
        given = self.reviews_from or ()
        paths = [given] if isinstance(given, str | os.PathLike) else given
        return [Path(path).expanduser() for path in paths]

    @contextlib.contextmanager
    def writing(self, reassurance: str = "") -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError, RasterioError, CPLE_BaseError) as error:
            raise OutputError(
                f"{self.path} cannot be written ({error}). Free some disk space, or close the file "
                f"where it is open. {reassurance}".rstrip(),
                "unwritable",
            ) from error

    @contextlib.contextmanager
    def staged(self) -> Iterator[Path]:
        """A name to write to. What is written there, and its heatmap, is renamed into place."""
        scratch = self.path.with_name(f"{self.path.name}.changecap-writing")
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            staged = scratch / "result.gpkg"
            untouched = signature(self.path)
            yield staged
            if signature(self.path) != untouched:
                raise OutputError(
                    f"{self.path} was altered while its successor was being written, and has "
                    "been left as it is. Run the same command again.",
                    "output_in_use",
                )
            files = [(heatmap_path(staged), heatmap_path(self.path)), (staged, self.path)]
            files = [(new, old) for new, old in files if new.exists()]
            for new, _ in files:
                with new.open("r+b") as file:
                    os.fsync(file.fileno())
            self._refuse_if_open()
            for new, old in files:
                # What an earlier file of this name left behind would be applied to the new one.
                for suffix in (".aux.xml", "-wal", "-shm", "-journal"):
                    Path(f"{old}{suffix}").unlink(missing_ok=True)
                new.replace(old)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def merge(
    results: Sequence[PathLike],
    output: PathLike,
    overwrite: bool = False,
    discard_reviews: bool = False,
    flights: str = "auto",
) -> Merged:
    """The output may be one of the results."""
    from changecap.results.merging import merge_results  # a second GDAL, which a run loads late

    paths = list(dict.fromkeys(Path(path).expanduser().resolve() for path in results))
    if not paths:
        raise ResultError("No result was named. Name the GeoPackages to merge.")
    guarded = Output(output_path(output), "", overwrite, discard_reviews, paths)
    with guarded.writing():
        guarded.check()
        with guarded.staged() as staged:
            merged = merge_results(guarded.check(), staged, guarded.path, flights)
            guarded.check()  # again: somebody may have opened it meanwhile
    return merged
