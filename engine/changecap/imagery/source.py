"""One date's imagery, with every guess about it made once and written down."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from rasterio.errors import RasterioError
from rasterio.windows import Window

from changecap.errors import RasterError
from changecap.imagery.bands import Layout, Pixels, layout_of, read_values, sample_windows
from changecap.imagery.projection import crs_name, ground_distance
from changecap.imagery.rasters import (
    Placement,
    acquisition_date,
    apply,
    open_raster,
    placement_of,
    raster_files,
    stamp_files,
)
from changecap.imagery.stretch import Stretch, fit_stretch

_COARSEST_M = 1000
_SAMPLED_FILES = 9


@dataclass(frozen=True)
class Part:
    path: str
    placement: Placement
    layout: Layout
    dtype: str
    striped: bool
    stamp: str


@dataclass(frozen=True)
class Source:
    path: str
    parts: tuple[Part, ...]
    stretch: Stretch
    date: str | None

    @property
    def placement(self) -> Placement:
        return self.parts[0].placement

    @property
    def name(self) -> str:
        return os.path.basename(self.path.rstrip("/\\"))

    def pixel_size(self, metres_per_unit: float) -> float:
        """Ground metres. `metres_per_unit` is for imagery without a CRS."""
        place = self.placement
        if not place.crs:
            return math.sqrt(abs(place.transform.determinant)) * metres_per_unit
        column, row = place.width / 2, place.height / 2
        steps = (apply(place.transform, column + 1, row), apply(place.transform, column, row + 1))
        size = math.sqrt(math.prod(ground_distance(place.crs, place.centre, end) for end in steps))
        if not 0.001 < size < _COARSEST_M:
            found = (
                f"pixels of {size:,.4g} m" if math.isfinite(size) else "its centre off the globe"
            )
            raise RasterError(
                f"{self.path} has {found} in {crs_name(place.crs)}. Check that its CRS is right, "
                "and give aerial or satellite imagery; the model works best near 0.5 m."
            )
        return size

    def warnings(self) -> list[str]:
        doubts = dict.fromkeys(part.layout.doubt for part in self.parts if part.layout.doubt)
        return [f"{self.name} {doubt}." for doubt in doubts]

    def summary(self) -> dict[str, Any]:
        layout = self.parts[0].layout
        return {
            "name": self.name,
            "path": self.path,
            "files": len(self.parts),
            "crs": crs_name(self.placement.crs),
            "date": self.date,
            "bands": list(layout.bands),
            "bands_reason": layout.reason,
            "stretch": [list(self.stretch.low), list(self.stretch.high)],
            "stretch_reason": self.stretch.reason,
        }


def _sample(part: Part, across: int) -> Pixels:
    with open_raster(part.path) as dataset:
        pieces = [np.empty((0, 3))]
        for window in sample_windows(dataset, across):
            try:
                values, valid = read_values(dataset, part.layout, window)
            except RasterioError:
                continue  # the run will report it, tile by tile
            pieces.append(values[valid])
        if sum(map(len, pieces)) < 1000:  # the data lie between the windows
            shape = (min(512, dataset.height), min(512, dataset.width))
            whole = Window(0, 0, dataset.width, dataset.height)
            values, valid = read_values(dataset, part.layout, whole, shape)
            pieces.append(values[valid])
        return np.concatenate(pieces)


def _stretch(parts: Sequence[Part]) -> Stretch:
    first = parts[0]
    if first.dtype == "uint8" or first.layout.palette:
        return Stretch()
    chosen = parts[:: math.ceil(len(parts) / _SAMPLED_FILES)]
    sample = np.concatenate([_sample(part, 5 if len(parts) == 1 else 2) for part in chosen])
    with open_raster(first.path) as dataset:
        scales = [dataset.scales[band - 1] or 1.0 for band in first.layout.bands]
        offsets = [dataset.offsets[band - 1] for band in first.layout.bands]
    return fit_stretch(sample, scales, offsets)


def _check_alike(path: str, parts: Sequence[Part]) -> None:
    for part in parts:
        if len(parts) > 1 and not part.placement.georeferenced:
            raise RasterError(
                f"{part.path} has no georeferencing, so it cannot be placed among the tiles of "
                f"{path}. Move it out of the folder."
            )
        if part.dtype != parts[0].dtype or bool(part.placement.crs) != bool(parts[0].placement.crs):
            raise RasterError(
                f"{part.path} and {parts[0].path} differ in bit depth or in having a CRS. "
                "Keep one kind of tile in the folder."
            )


def open_source(
    path: str | os.PathLike[str],
    bands: Sequence[int] | None = None,
    stretch: Sequence[Any] | None = None,
    crs: str | None = None,
) -> Source:
    """`stretch` is (low, high), each a number or one a band. `crs` serves files that lack one."""
    path = os.fspath(path)
    path = os.path.abspath(path) if os.path.exists(path) else path
    parts, dates = [], []
    try:
        for file in raster_files(path):
            with open_raster(file) as dataset:
                placement = placement_of(dataset, file, crs)
                layout = layout_of(dataset, file, bands)
                striped = dataset.block_shapes[0][1] == dataset.width
                stamp = f"{stamp_files(dataset.files)} {dataset.nodata}"
                parts.append(Part(file, placement, layout, dataset.dtypes[0], striped, stamp))
                dates.append(acquisition_date(dataset))
        _check_alike(path, parts)
        if stretch is None:
            fitted = _stretch(parts)
        else:
            low, high = (tuple(np.broadcast_to(end, 3).astype(float).tolist()) for end in stretch)
            fitted = Stretch(low, high, "as given")
    except RasterioError as error:
        raise RasterError(
            f"{path} is damaged: its pixels cannot be read ({error.__cause__ or error}). "
            "Copy or download it again."
        ) from error
    return Source(path, tuple(parts), fitted, min(filter(None, dates), default=None))
