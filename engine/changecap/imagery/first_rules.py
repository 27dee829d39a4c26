"""How the imagery of a format 1 result was read, so that it still shows the pixels it was run on.

A folder was every raster in it, by name. A no-data value masked wherever it stood, and only black
and white made collars. No new run reads this way.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from changecap.arrays import Mask, Samples
from changecap.errors import RasterError
from changecap.imagery.bands import BandLayout, layout_of
from changecap.imagery.nodata import NoData
from changecap.imagery.rasters import open_raster, placement_of
from changecap.imagery.source import Part, is_striped

_SUFFIXES = ".tif .tiff .jp2 .png .jpg .jpeg .img .webp .ecw .sid".split()
_COLLAR_CORE = 15


def _collar(flat: Mask, rim: tuple[bool, bool, bool, bool]) -> Mask:
    """The flat regions that are wide somewhere, or that run along the file's rim."""
    top, bottom, left, right = (_COLLAR_CORE * at_rim for at_rim in rim)
    padded = np.pad(flat, ((top, bottom), (left, right)), mode="edge").astype(np.uint8)
    core = cv2.erode(padded, np.ones((_COLLAR_CORE, _COLLAR_CORE), np.uint8))
    _, regions = cv2.connectedComponents(padded, connectivity=4)
    inside = regions[top : top + flat.shape[0], left : left + flat.shape[1]]
    return np.isin(inside, np.unique(regions[core > 0]))


@dataclass(frozen=True)
class _FirstLayout(BandLayout):
    no_data: float | None = None
    collars: tuple[tuple[int, int], ...] = ()  # ranges of values

    def _not_declared(self, planes: Samples) -> Mask:
        if self.no_data is None:
            return np.ones(planes.shape[1:], bool)
        value = np.array(self.no_data, planes.dtype) if planes.dtype.kind == "f" else self.no_data
        blank = planes == value
        return ~(blank.all(0) if self.no_data in (0, 255) else blank.any(0))

    def _fill(self, dataset: DatasetReader, values: Samples, window: Window, factor: int) -> Mask:
        (top, bottom), (left, right) = window.toranges()
        rim = (top == 0, bottom == dataset.height, left == 0, right == dataset.width)
        stride = 2 if any(rim) else _COLLAR_CORE
        fill = np.zeros(values.shape[:2], bool)
        for low, high in self.collars:
            glimpse = values[::stride, ::stride]
            if ((glimpse >= low) & (glimpse <= high)).all(-1).any():
                fill |= _collar(np.asarray(((values >= low) & (values <= high)).all(-1)), rim)
        return fill


def _collars(dataset: DatasetReader, layout: BandLayout) -> tuple[tuple[int, int], ...]:
    if layout.palette:
        return ()
    if dataset.dtypes[0] != "uint8":
        return ((0, 0),)
    compression = dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "")
    slack = 4 if dataset.driver == "JPEG" or "JPEG" in compression else 0
    side = min(8, dataset.width, dataset.height)
    corners = [Window(column, 0, side, side) for column in (0, dataset.width - side)]
    white = any(dataset.read(list(layout.bands), window=w).min() >= 255 - slack for w in corners)
    return ((0, slack), (255 - slack, 255)) if white else ((0, slack),)


def first_parts(path: str, bands: Sequence[int] | None, crs: str | None) -> list[Part]:
    files = [path]
    if os.path.isdir(path):
        files = sorted(
            str(file)
            for file in Path(path).rglob("*")
            if file.suffix.lower() in _SUFFIXES
            and not file.name.startswith(".")
            and not file.name.endswith(".heatmap.tif")
        )
    if not files:
        raise RasterError(f"The folder {path} no longer holds rasters. Put them back.")
    parts = []
    for file in files:
        with open_raster(file) as dataset:
            placement = placement_of(dataset, file, crs)
            layout = layout_of(dataset, file, bands, NoData())
            tag = dataset.nodatavals[layout.bands[0] - 1]
            layout = _FirstLayout(**vars(layout), no_data=tag, collars=_collars(dataset, layout))
            parts.append(
                Part(file, file, placement, layout, dataset.dtypes[0], is_striped(dataset))
            )
    return parts
