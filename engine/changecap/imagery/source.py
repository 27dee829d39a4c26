"""One date's imagery, with every guess about it made once and written down."""

from __future__ import annotations

import contextlib
import hashlib
import math
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np
import rasterio
import shapely
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from changecap.errors import ImageryChangedError, RasterError
from changecap.imagery.bands import BandLayout, layout_of, sample_windows
from changecap.imagery.delivery.archives import file_on_disk, split_zip
from changecap.imagery.delivery.deliveries import Delivery, read_delivery
from changecap.imagery.delivery.listing import Raster, describe, is_collection
from changecap.imagery.nodata import NoData, NoDataOption
from changecap.imagery.projection import crs_name
from changecap.imagery.rasters import UNREADABLE_CODE, Placement, open_raster
from changecap.imagery.stamps import Stamp
from changecap.imagery.stretch import Stretch, StretchOption

_COARSEST_M = 1000
_PHOTOGRAPH_LEVELS = 24  # a drawing or a test card has fewer
_NAMES_SHOWN = 6


@dataclass(frozen=True)
class SourceOptions:
    """What a user says about one date."""

    path: str | os.PathLike[str]
    bands: Sequence[int] | None = None
    stretch: StretchOption | None = None
    crs: str | None = None  # overrides the files' own
    fallback_crs: str | None = None  # for files that have none
    nodata: NoDataOption = None


class SourceSummary(TypedDict):
    name: str
    path: str
    files: int
    used: list[str]  # within a folder or zip
    left_out: dict[str, str]
    crs: str
    date: str | None
    bands: list[int]
    bands_reason: str
    alpha_is_imagery: bool
    band_files: bool  # each band has a file of its own
    stretch: list[list[float]]
    stretch_reason: str


class SourceRecord(SourceSummary, total=False):
    """A result of format 1 has only `bands_given` of these."""

    bands_given: list[int] | None
    crs_given: str | None
    nodata_given: str
    unit_m: float | None
    stamp: dict[str, str]


@dataclass(frozen=True)
class Part:
    path: str  # for GDAL
    name: str  # for people
    placement: Placement
    layout: BandLayout
    dtype: str
    striped: bool


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


@dataclass(frozen=True)
class Source:
    path: str  # the zip, where it lies in one
    parts: tuple[Part, ...]
    stretch: Stretch
    dates: tuple[str, ...] = ()  # of acquisition, earliest first
    options: SourceOptions = SourceOptions("")
    stamp: Stamp = Stamp()
    used: tuple[str, ...] = ()
    left_out: tuple[tuple[str, str], ...] = ()
    notes: tuple[str, ...] = ()  # warnings that its files carry
    stale: str = ""  # a warning, where it may not be what a result was made from

    @property
    def placement(self) -> Placement:
        return self.parts[0].placement

    @property
    def name(self) -> str:
        zipped = split_zip(os.fspath(self.options.path))
        return os.path.basename((zipped and zipped[1]) or self.path.rstrip("/\\"))

    @property
    def date(self) -> str | None:
        return min(self.dates, default=None)

    def footprint(
        self, crs: str | None, within: shapely.Geometry | None = None
    ) -> shapely.Geometry:
        return shapely.union_all([part.placement.outline(crs, within) for part in self.parts])

    def pixel_size(self, metres_per_unit: float) -> float:
        """Ground metres. `metres_per_unit` is for imagery without a CRS."""
        size = self.placement.pixel_size(metres_per_unit)
        if self.placement.crs and not 0.001 < size < _COARSEST_M:
            found = (
                f"pixels of {size:,.4g} m" if math.isfinite(size) else "its centre off the globe"
            )
            raise RasterError(
                f"{self.path} has {found} in {crs_name(self.placement.crs)}. Check that its CRS "
                "is right, and give aerial or satellite imagery; the model works best near 0.5 m."
            )
        return size

    def in_unit(self, unit_m: float | None) -> Source:
        parts = [replace(part, placement=part.placement.in_unit(unit_m)) for part in self.parts]
        return replace(self, parts=tuple(parts))

    def warnings(self) -> list[str]:
        doubts = dict.fromkeys(part.layout.doubt for part in self.parts if part.layout.doubt)
        warnings = [*(f"{self.name} {doubt}." for doubt in doubts), *self.notes]
        if self.left_out:
            reasons = [f"{name} ({reason})" for name, reason in self.left_out]
            warnings.append(
                f"From {self.name}, used: {_listed(self.used)}. Left out: {_listed(reasons)}."
            )
        if self.dates and self.dates[0][:4] != self.dates[-1][:4]:
            warnings.append(
                f"The sheets of {self.name} date from {self.dates[0]} to {self.dates[-1]}. "
                "Make sure that they are meant as one date."
            )
        return warnings

    def summary(self) -> SourceSummary:
        layout = self.parts[0].layout
        return {
            "name": self.name,
            "path": self.path,
            "files": len(self.used) or len(self.parts),
            "used": list(self.used),
            "left_out": dict(self.left_out),
            "crs": crs_name(self.placement.crs),
            "date": self.date,
            "bands": list(layout.bands),
            "bands_reason": layout.reason,
            "alpha_is_imagery": layout.alpha_is_imagery,
            "band_files": len(self.used) > len(self.parts),
            "stretch": [list(self.stretch.low), list(self.stretch.high)],
            "stretch_reason": self.stretch.reason,
        }

    def record(self) -> SourceRecord:
        """All that `reopen_source` needs."""
        # A position may be kept in an .aux.xml, which the stamp passes over.
        places = [[f"{term:.9g}" for term in p.placement.transform[:6]] for p in self.parts]
        place = hashlib.sha256(repr(places).encode()).hexdigest()[:16]
        return {
            **self.summary(),
            "bands_given": list(self.options.bands) if self.options.bands else None,
            "crs_given": self.options.crs,
            "nodata_given": str(NoData.parse(self.options.nodata)),
            "unit_m": self.placement.unit_m,
            "stamp": {"content": self.stamp.content, "times": self.stamp.times, "place": place},
        }


def changed_during_run(path: str) -> ImageryChangedError:
    return ImageryChangedError(
        f"{path} changed while the run was reading it, so the result would mix two versions. "
        "Wait until nothing is writing to it, and run the same command again."
    )


def is_striped(dataset: DatasetReader) -> bool:
    return bool(dataset.block_shapes[0][1] == dataset.width)


def _absolute(path: str | os.PathLike[str]) -> str:
    path = os.fspath(path)
    if zipped := split_zip(path):
        return f"{os.path.abspath(zipped[0])}/{zipped[1]}".rstrip("/")
    return os.path.abspath(path) if os.path.exists(path) else path


@contextlib.contextmanager
def reading(path: str) -> Iterator[None]:
    """Errors get the date's `path` as a fact, whichever of its files they are about."""
    try:
        yield
    except RasterError as error:
        error.facts.setdefault("path", path)
        raise
    except (RasterioError, CPLE_BaseError, OSError) as error:
        raise RasterError(
            f"{path} is damaged: its pixels cannot be read ({error.__cause__ or error}). "
            "Copy or download it again.",
            code=UNREADABLE_CODE,
            path=path,
        ) from error


def _part(path: str, raster: Raster, options: SourceOptions) -> Part:
    stacked = len(raster.names) > 1
    name = os.path.join(path, raster.name) if stacked else raster.path
    with open_raster(raster.path) as dataset:
        bands = None if stacked else options.bands
        layout = layout_of(dataset, name, bands, NoData.parse(options.nodata))
        striped = is_striped(dataset)
    if stacked:
        layout = replace(layout, reason=f"one file for each: {', '.join(raster.names)}")
    place = raster.placement
    size = place.pixel_size(place.unit_m or 1.0)
    if place.georeferenced and 0.01 <= size < _COARSEST_M:
        layout = replace(layout, pixel_m=float(f"{size:.3g}"))
    return Part(raster.path, name, place, layout, raster.dtype, striped)


def _is_photograph(parts: Sequence[Part]) -> bool:
    """The first window nearly always tells."""
    levels: set[float] = set()
    for across in (3, 16):
        for part in parts[:: math.ceil(len(parts) / 8)]:
            with open_raster(part.path) as dataset:
                for window in sample_windows(dataset, across):
                    try:
                        values = dataset.read(part.layout.bands[0], window=window)
                    except RasterioError:
                        return True
                    levels.update(np.unique(np.nan_to_num(values[::2, ::2])).tolist())
                    if len(levels) >= _PHOTOGRAPH_LEVELS:
                        return True
    return False


def _check_alike(parts: Sequence[Part]) -> None:
    for part in parts:
        if part.dtype != parts[0].dtype or bool(part.placement.crs) != bool(parts[0].placement.crs):
            raise RasterError(
                f"{part.name} and {parts[0].name} differ in bit depth or in having a CRS. "
                "Keep one kind of tile in the folder."
            )


def open_unstretched(options: SourceOptions, only: Collection[str] | None = None) -> Source:
    """Its stretch is the one given, or else still to be fitted. `only` picks files of a folder."""
    path, crs = _absolute(options.path), (options.fallback_crs, options.crs)
    # One Env for all: otherwise each file that is opened starts its own.
    with reading(os.fspath(options.path)), rasterio.Env():
        if is_collection(path):
            delivery = read_delivery(path, options.bands, *crs, only or None)
            used = tuple(name for raster in delivery.rasters for name in raster.names)
        else:
            with open_raster(path) as dataset:
                delivery, used = Delivery([describe(dataset, path, path, *crs)], {}), ()
        stamp = Stamp.of(file for raster in delivery.rasters for file in raster.files)
        parts = [_part(path, raster, options) for raster in delivery.rasters]
        _check_alike(parts)
        if not _is_photograph(parts):
            for index, part in enumerate(parts):
                fills = replace(part.layout.fills, any_colour=False)
                parts[index] = replace(part, layout=replace(part.layout, fills=fills))
    stretch = Stretch() if options.stretch is None else Stretch.given(options.stretch)
    dates = tuple(sorted({raster.date for raster in delivery.rasters if raster.date}))
    left_out = tuple(delivery.left_out.items())
    notes = tuple(dict.fromkeys(raster.warning for raster in delivery.rasters if raster.warning))
    path = file_on_disk(path)
    source = Source(path, tuple(parts), stretch, dates, options, stamp, used, left_out, notes)
    return source.in_unit(source.placement.unit_m)
