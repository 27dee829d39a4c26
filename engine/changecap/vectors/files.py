"""Opens the user's vector files and tables, and gives their layers as they are stored."""

from __future__ import annotations

import os
import re
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from changecap.errors import VectorError
from changecap.vectors.filters import EVERY_ROW, Where
from changecap.vectors.gdal import gdal_layers, layer_names
from changecap.vectors.parquet import is_parquet, parquet_layers
from changecap.vectors.stored import FieldFilter, StoredLayer
from changecap.vectors.tables.reading import is_table, read_table
from changecap.vectors.unpacking import datasets_in

_BATCH = 50_000  # rows


@dataclass(frozen=True)
class _Source:
    dataset: str
    layer: str | None = None  # or a workbook's sheet

    @property
    def name(self) -> str:
        return self.layer or Path(self.dataset).stem


def file_name(path: str | os.PathLike[str]) -> str:
    return Path(os.fspath(path).partition("|")[0]).name


def _sources(datasets: list[str], chosen: str) -> list[_Source]:
    from pyogrio.errors import DataSourceError

    sources, failures = [], []
    for dataset in datasets:
        if is_table(dataset) or is_parquet(dataset):
            if not chosen or chosen == Path(dataset).stem and len(datasets) > 1:
                sources.append(_Source(dataset))
            elif len(datasets) == 1:
                sources.append(_Source(dataset, chosen))
            continue
        try:
            sources += [_Source(dataset, name) for name in layer_names(dataset, chosen)]
        except DataSourceError as error:  # a zip holds pictures and notes too
            failures.append(error)
    if failures and not sources:
        raise failures[0]
    return sources


def _best(sources: list[_Source], preferred: re.Pattern[str] | None) -> list[_Source]:
    """Beside a layer, a table is taken for its documentation, as a .txt is beside a table."""
    layers = [source for source in sources if not is_table(source.dataset)]
    tables = [source for source in sources if not source.dataset.lower().endswith(".txt")]
    named = [source for source in sources if preferred and preferred.search(source.name)]
    return named or layers or tables or sources


def _batches(source: _Source, wanted: FieldFilter | None, encoding: str) -> Iterator[StoredLayer]:
    if is_table(source.dataset):
        yield read_table(Path(source.dataset), source.layer or "", encoding)
    elif is_parquet(source.dataset):
        yield from parquet_layers(source.dataset, wanted or (lambda _: False), _BATCH)
    else:
        yield from gdal_layers(source.dataset, source.layer, wanted, encoding, _BATCH)


@contextmanager
def _in_users_words(file: str) -> Iterator[None]:
    # pyogrio brings a second GDAL, which most runs can start without.
    from pyogrio.errors import DataLayerError, DataSourceError

    damaged = (zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the open rings that from_wkb mends
            yield
    except (UnicodeError, LookupError) as error:
        raise VectorError(
            f"The text in {file} cannot be read ({error}). Name its code page with --encoding."
        ) from error
    except (DataSourceError, DataLayerError, RuntimeError, *damaged) as error:
        raise VectorError(
            f"{file} is not a vector file that can be read ({error}). "
            "Give a GeoPackage, Shapefile, GeoJSON, GML, KML, DXF, GeoParquet, CSV or XLSX."
        ) from error


def _choice_in_words(file: str, used: list[_Source], sources: list[_Source]) -> list[str]:
    notes = (".txt",)  # a readme is not worth a word
    unused = [one for one in sources if one not in used and not one.dataset.lower().endswith(notes)]
    if len(used) + len(unused) < 2:
        return []
    names, others = (", ".join(source.name for source in own) for own in (used, unused))
    what = f"All the layers of {file} were used: {names}."
    if others:
        what = f"Of {file}, {names} was used, and not {others}."
    return [f"{what} Name one as {file}|layername=NAME."]


def stored_layers(
    path: str | os.PathLike[str],
    wanted: FieldFilter | None = None,
    encoding: str = "",
    where: Where = EVERY_ROW,
    preferred: re.Pattern[str] | None = None,
) -> Iterator[StoredLayer]:
    """Each layer, a long one in several batches. Only `wanted` fields are sure to come.

    `FILE|layername=NAME` picks one layer or sheet. Otherwise, if any have a `preferred` name,
    only those are read.
    """
    file, _, chosen = os.fspath(path).partition("|layername=")
    if not os.path.exists(file):
        raise VectorError(f"{file} does not exist. Check the file's name and folder.")

    def needed(name: str) -> bool:
        return where.mentions(name) or bool(wanted and wanted(name))

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        with _in_users_words(file):
            sources = _sources(datasets_in(file, scratch), chosen)
        if not sources:
            lacking = f"no layer {chosen}" if chosen else "no layer or table"
            raise VectorError(f"{file} has {lacking}. Check what is in it.")
        used = _best(sources, preferred)
        said = _choice_in_words(file_name(file), used, sources)
        for source in used:
            batches = _batches(source, needed if wanted or where.sql else None, encoding)
            while True:
                with _in_users_words(file):  # not around the yield, where the caller's code runs
                    layer = next(batches, None)
                if layer is None:
                    break
                layer.file = file_name(file)
                layer.warnings += said
                where.apply(layer)
                yield layer
