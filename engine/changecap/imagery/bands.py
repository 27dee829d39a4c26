"""Which bands are red, green and blue, and which pixels hold data."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.windows import Window

from changecap.errors import RasterError

Pixels = NDArray[Any]
_COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_COLLAR_CORE = 15  # pixels; shadows and roofs are not this wide and perfectly flat


@dataclass(frozen=True)
class Layout:
    """How to read one file."""

    bands: tuple[int, ...]
    reason: str
    doubt: str = ""  # a warning, where the bands are not known to be colour
    alpha: int | None = None
    has_mask: bool = False
    palette: tuple[tuple[int, ...], ...] | None = None
    collars: tuple[tuple[int, int], ...] = ()  # value ranges that mean no data when in bulk


def sample_windows(dataset: Any, across: int = 5, side: int = 96) -> list[Window]:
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
    dataset: Any, path: str, wanted: Sequence[int] | None
) -> tuple[Sequence[int], str, str]:
    grey = "is grey, and the model learned on colour; expect more mistakes"
    if wanted:
        if len(wanted) not in (1, 3) or not all(1 <= band <= dataset.count for band in wanted):
            raise RasterError(
                f"{path} has {dataset.count} band(s), so bands {','.join(map(str, wanted))} cannot "
                f"be read. Give three numbers from 1 to {dataset.count} with --bands, or with "
                "--before-bands or --after-bands for one date."
            )
        return list(wanted) * (3 // len(wanted)), "as given", grey if len(set(wanted)) == 1 else ""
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
        return [1, 1, 1], "grey", grey
    if dataset.count > 4:
        raise RasterError(
            f"{path} has {dataset.count} bands and does not say which are red, green and blue. "
            "Give them with --bands, for instance 4,3,2 for Landsat 8 or Sentinel-2."
        )
    satellite = dataset.count == 4 and dataset.dtypes[0] != "uint8"
    doubt = "has no colour tags; if its first band is blue, give --bands 3,2,1" if satellite else ""
    return [1, 2, 3], "the first three, for want of tags", doubt


def _is_transparency(dataset: Any, band: int) -> bool:
    """NAIP tags near-infrared as alpha. Real alpha is nearly all off or fully on."""
    values = np.concatenate(
        [dataset.read(band, window=w).ravel() for w in sample_windows(dataset, 3)]
    )
    return bool(
        np.mean((values == 0) | (values == values.max())) > 0.98
        or np.mean(values[values > 0] == values.max()) > 0.8
    )


def _collars(dataset: Any, bands: Sequence[int]) -> tuple[tuple[int, int], ...]:
    if dataset.dtypes[0] != "uint8":
        return ((0, 0),)
    lossy = dataset.driver == "JPEG" or "JPEG" in dataset.tags(ns="IMAGE_STRUCTURE").get(
        "COMPRESSION", ""
    )
    slack, side = 4 if lossy else 0, min(8, dataset.width, dataset.height)
    top_corners = [Window(column, 0, side, side) for column in (0, dataset.width - side)]
    # White is a collar only where a corner shows it, because roofs saturate too.
    white = any(dataset.read(list(bands), window=w).min() >= 255 - slack for w in top_corners)
    return ((0, slack), (255 - slack, 255)) if white else ((0, slack),)


def layout_of(dataset: Any, path: str, wanted: Sequence[int] | None) -> Layout:
    if "complex" in dataset.dtypes[0]:
        raise RasterError(f"{path} holds complex (radar) values. Give optical imagery.")
    bands, reason, doubt = _choose(dataset, path, wanted)
    alpha = None
    if ColorInterp.alpha in dataset.colorinterp:
        band = dataset.colorinterp.index(ColorInterp.alpha) + 1
        if band not in bands and _is_transparency(dataset, band):
            alpha = band
        elif band not in bands:
            reason += f"; band {band} is tagged as alpha but holds imagery, so it masks nothing"
    flags = dataset.mask_flag_enums[bands[0] - 1]
    has_mask = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
    if dataset.colorinterp[bands[0] - 1] == ColorInterp.palette:
        table = dataset.colormap(bands[0])
        palette = tuple(tuple(table.get(index, (0, 0, 0, 0))) for index in range(max(table) + 1))
        doubt = "is paletted, and the model learned on full colour"
        return Layout((bands[0],), reason, doubt, alpha, has_mask, palette)
    return Layout(tuple(bands), reason, doubt, alpha, has_mask, None, _collars(dataset, bands))


def _collar(flat: Pixels, rim: tuple[bool, bool, bool, bool]) -> Pixels:
    """The flat regions that are wide somewhere, or that run along the file's rim."""
    top, bottom, left, right = (_COLLAR_CORE * at_rim for at_rim in rim)
    padded = np.pad(flat, ((top, bottom), (left, right)), mode="edge").astype(np.uint8)
    core = cv2.erode(padded, np.ones((_COLLAR_CORE, _COLLAR_CORE), np.uint8))
    _, regions = cv2.connectedComponents(padded, connectivity=4)
    inside = regions[top : top + flat.shape[0], left : left + flat.shape[1]]
    return np.isin(inside, np.unique(regions[core > 0]))


def read_values(
    dataset: Any, layout: Layout, window: Window, shape: tuple[int, int] | None = None
) -> tuple[Pixels, Pixels]:
    """(height, width, 3) stored values, averaged down to `shape`, and where they hold data."""
    shape = shape or (window.height, window.width)
    resampling = Resampling.nearest if layout.palette else Resampling.average
    planes = dataset.read(
        list(layout.bands),
        window=window,
        out_shape=(len(layout.bands), *shape),
        resampling=resampling,
    )
    valid = np.ones(shape, bool)
    no_data = dataset.nodatavals[layout.bands[0] - 1]
    if no_data is not None:
        blank = planes == (planes.dtype.type(no_data) if planes.dtype.kind == "f" else no_data)
        # One channel of a real pixel may well be 0 or 255.
        valid &= ~(blank.all(0) if no_data in (0, 255) else blank.any(0))
    if planes.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            valid &= (np.abs(planes) < 1e30).all(0)
    if layout.alpha:
        valid &= dataset.read(layout.alpha, window=window, out_shape=shape) > 0
    if layout.has_mask:
        valid &= dataset.read_masks(layout.bands[0], window=window, out_shape=shape) > 0
    if layout.palette:
        colours = np.array(layout.palette, np.uint8).take(planes[0], 0, mode="clip")
        return np.ascontiguousarray(colours[..., :3]), valid & (colours[..., 3] > 0)
    (top, bottom), (left, right) = window.toranges()
    rim = (top == 0, bottom == dataset.height, left == 0, right == dataset.width)
    for low, high in layout.collars:
        glimpse = planes[:, ::2, ::2] if any(rim) else planes[:, ::_COLLAR_CORE, ::_COLLAR_CORE]
        if ((glimpse >= low) & (glimpse <= high)).all(0).any():
            valid &= ~_collar(((planes >= low) & (planes <= high)).all(0), rim)
    values = cv2.merge(list(planes)) if planes.dtype == np.uint8 else planes.transpose(1, 2, 0)
    return values, valid
