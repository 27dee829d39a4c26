"""Which bands are red, green and blue, and which pixels hold data."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.io import DatasetReader
from rasterio.windows import Window

from changecap.arrays import Mask, Samples
from changecap.errors import RasterError
from changecap.imagery.fills import Box, Colour, FillRules, find_fill, is_white
from changecap.imagery.nodata import NoData

Pixels = NDArray[Any]
GREY = "is grey, and the model learned on colour; expect more mistakes"
_COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


@dataclass(frozen=True)
class BandLayout:
    """How to read one file."""

    bands: tuple[int, ...]
    reason: str
    doubt: str = ""  # a warning, where the bands are not known to be colour
    alpha: int | None = None
    alpha_is_imagery: bool = False
    has_mask: bool = False
    palette: tuple[tuple[int, ...], ...] | None = None
    sentinels: tuple[float, ...] = ()  # no-data values that no ground could have, such as -9999
    fills: FillRules = FillRules()
    pixel_m: float = 0.5

    def read(
        self, dataset: DatasetReader, window: Window, factor: int = 1, fills: bool = True
    ) -> tuple[Samples, Mask]:
        """(height, width, 3) stored values, averaged by `factor`, and where they hold data."""
        planes = self._planes(dataset, window, factor)
        shape = planes.shape[1:]
        valid = self._not_declared(planes)
        if planes.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                valid &= (np.abs(planes) < 1e30).all(0)
        if self.alpha:
            valid &= dataset.read(self.alpha, window=window, out_shape=shape) > 0
        if self.has_mask:
            valid &= dataset.read_masks(self.bands[0], window=window, out_shape=shape) > 0
        if self.palette:
            opacity = np.array([entry[3] for entry in self.palette])
            valid &= opacity.take(planes[0], mode="clip") > 0
        values = self._values(planes)
        if fills and valid.any():
            fill = self._fill(dataset, values, window, factor)
            valid = valid if fill is None else valid & ~fill
        return values, valid

    def _planes(self, dataset: DatasetReader, window: Window, factor: int) -> Samples:
        shape = (math.ceil(window.height / factor), math.ceil(window.width / factor))
        return dataset.read(
            list(self.bands),
            window=window,
            out_shape=(len(self.bands), *shape),
            resampling=Resampling.nearest if self.palette else Resampling.average,
        )

    def _values(self, planes: Samples) -> Samples:
        if self.palette:
            return np.array(self.palette, np.uint8)[:, :3].take(planes[0], 0, mode="clip")
        return cv2.merge(list(planes)) if planes.dtype == np.uint8 else planes.transpose(1, 2, 0)

    def _not_declared(self, planes: Samples) -> Mask:
        valid = np.ones(planes.shape[1:], bool)
        for value in self.sentinels:
            valid &= (planes != np.array(value, planes.dtype)).all(0)
        return valid

    def _fill(
        self, dataset: DatasetReader, values: Samples, window: Window, factor: int
    ) -> Mask | None:
        """`window` starts at a multiple of `factor`."""

        def read(box: Box) -> Samples:
            rows = (box.top * factor, min(dataset.height, box.bottom * factor))
            columns = (box.left * factor, min(dataset.width, box.right * factor))
            return self._values(self._planes(dataset, Window.from_slices(rows, columns), factor))

        left, top = window.col_off // factor, window.row_off // factor
        box = Box(left, top, left + values.shape[1], top + values.shape[0])
        file = Box(0, 0, math.ceil(dataset.width / factor), math.ceil(dataset.height / factor))
        return find_fill(values, box, file, read, self.fills, self.pixel_m * factor, factor > 1)


def sample_windows(dataset: DatasetReader, across: int = 5, side: int = 96) -> list[Window]:
    """A fixed lattice, so that the guesses made from it never depend on the area of interest."""
    if dataset.width * dataset.height <= 4 * (across * side) ** 2:
        return [Window(0, 0, dataset.width, dataset.height)]
    width, height = min(side, dataset.width), min(side, dataset.height)
    return [
        Window(
            int((dataset.width - width) * (column + 0.5) / across),
            int((dataset.height - height) * (row + 0.5) / across),
            width,
            height,
        )
        for row in range(across)
        for column in range(across)
    ]


def _choose(
    dataset: DatasetReader, path: str, wanted: Sequence[int] | None
) -> tuple[Sequence[int], str, str]:
    if wanted:
        if len(wanted) not in (1, 3) or not all(1 <= band <= dataset.count for band in wanted):
            raise RasterError(
                f"{path} has {dataset.count} band(s), so bands {','.join(map(str, wanted))} cannot "
                f"be read. Give three numbers from 1 to {dataset.count} with --bands, or with "
                "--before-bands or --after-bands for one date."
            )
        return list(wanted) * (3 // len(wanted)), "as given", GREY if len(set(wanted)) == 1 else ""
    tags = dataset.colorinterp
    names = [set(re.findall("[a-z]+", (name or "").lower())) for name in dataset.descriptions]
    named = [
        [
            band
            for band, words in enumerate(names, 1)
            if colour.name in words and "edge" not in words
        ]
        for colour in _COLOURS
    ]
    # Names come first: a writer sets them on purpose, but tags three bands as RGB by default.
    if all(named):
        return [bands[0] for bands in named], "by their names", ""
    if all(colour in tags for colour in _COLOURS):
        return [tags.index(colour) + 1 for colour in _COLOURS], "by their colour tags", ""
    if tags[0] == ColorInterp.palette:
        return [1], "a palette", "is paletted, and the model learned on full colour"
    if dataset.count < 3:
        return [1, 1, 1], "grey", GREY
    if dataset.count > 4:
        raise RasterError(
            f"{path} has {dataset.count} bands and does not say which are red, green and blue. "
            "Give them with --bands, for instance 4,3,2 for Landsat 8 or Sentinel-2."
        )
    satellite = dataset.count == 4 and dataset.dtypes[0] != "uint8"
    doubt = "has no colour tags; if its first band is blue, give --bands 3,2,1" if satellite else ""
    return [1, 2, 3], "the first three, for want of tags", doubt


def _is_transparency(dataset: DatasetReader, band: int) -> bool:
    """NAIP tags near-infrared as alpha. Real alpha is nearly all off or fully on."""
    values = np.concatenate(
        [dataset.read(band, window=w).ravel() for w in sample_windows(dataset, 3)]
    )
    return bool(
        np.mean((values == 0) | (values == values.max())) > 0.98
        or np.mean(values[values > 0] == values.max()) > 0.8
    )


def is_lossy(dataset: DatasetReader) -> bool:
    structure = dataset.tags(ns="IMAGE_STRUCTURE")
    if "COMPRESSION_REVERSIBILITY" in structure:
        return "LOSSY" in structure["COMPRESSION_REVERSIBILITY"]
    coding = f"{dataset.driver} {structure.get('COMPRESSION', '')}".split()
    return bool({"JPEG", "WEBP", "ECW", "MrSID"} & set(coding))


def _storable(colour: Colour, dtype: str) -> bool:
    if np.dtype(dtype).kind == "f":
        return all(abs(value) <= np.finfo(dtype).max.item() for value in colour)
    limits = np.iinfo(dtype)
    return all(limits.min <= value <= limits.max and value == int(value) for value in colour)


def _with_no_data(layout: BandLayout, dataset: DatasetReader, nodata: NoData) -> BandLayout:
    """Sorts the declared values into those that ground can have too, and those that it cannot."""
    dtype, tag = dataset.dtypes[0], dataset.nodatavals[layout.bands[0] - 1]
    tagged: list[Colour] = [(tag,) * 3] if nodata.use_tag and tag is not None else []
    tagged, given = ([c for c in some if _storable(c, dtype)] for some in (tagged, nodata.colours))

    def is_sentinel(colour: Colour) -> bool:
        if len(set(colour)) > 1:
            return False
        if layout.palette or colour[0] < 0:  # an entry of a palette is set aside on purpose
            return True
        return dtype.startswith("float") and colour[0] != 0 and not is_white(colour)

    rules = FillRules(
        tuple(colour for colour in tagged if not is_sentinel(colour)),
        tuple(colour for colour in given if not is_sentinel(colour)),
        dtype == "uint8" and is_lossy(dataset),
        any_colour=not layout.palette,  # few colours make real ground flat
    )
    sentinels = tuple(colour[0] for colour in tagged + given if is_sentinel(colour))
    return replace(layout, sentinels=sentinels, fills=rules)


def layout_of(
    dataset: DatasetReader, path: str, wanted: Sequence[int] | None, nodata: NoData
) -> BandLayout:
    if "complex" in dataset.dtypes[0]:
        raise RasterError(f"{path} holds complex (radar) values. Give optical imagery.")
    bands, reason, doubt = _choose(dataset, path, wanted)
    flags = dataset.mask_flag_enums[bands[0] - 1]
    has_mask = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
    layout = BandLayout(tuple(bands), reason, doubt, has_mask=has_mask)
    if ColorInterp.alpha in dataset.colorinterp:
        band = dataset.colorinterp.index(ColorInterp.alpha) + 1
        if band not in bands and _is_transparency(dataset, band):
            layout = replace(layout, alpha=band)
        elif band not in bands:
            reason += f"; band {band} is tagged as alpha but holds imagery, so it masks nothing"
            layout = replace(layout, reason=reason, alpha_is_imagery=True)
    if dataset.colorinterp[bands[0] - 1] == ColorInterp.palette:
        table = dataset.colormap(bands[0])
        palette = tuple(tuple(table.get(index, (0, 0, 0, 0))) for index in range(max(table) + 1))
        doubt = "is paletted, and the model learned on full colour"
        layout = replace(layout, bands=(bands[0],), doubt=doubt, palette=palette)
    return _with_no_data(layout, dataset, nodata)
